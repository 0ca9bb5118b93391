"""Rules are filled with each run's own values, and text that reads the same matches."""

import json
import unicodedata

import pytest

from tests.graders.test_judge import FAIL, PASS, is_judge
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario

DECOMPOSED = unicodedata.normalize("NFD", "café")
VALUES = """vars.rival = "Acme"
vars.signs = "C++ (v1.0)"
vars.rivals = ["Acme", "Globex"]
vars.flags = [true, false]
vars.n = 3
vars.price = 12.50
vars.quoted = 'a "b" \\ c'
vars.key = "label"
vars.policy = { file = "policy.txt" }"""
ROWS = "Ticket,Expected answer\nrefund me,billing\nit crashes,bug\n"


def outcome(ran):
    (found,) = [key for key in ("pass", "fail", "no_signal", "error") if ran.arm()[key]]
    return found


def on_rows(project, grader, rows=ROWS, file="rows.csv"):
    project.write(file, rows)
    case = f'[[case]]\nname = "c"\nprompt = "{{{{ticket}}}}"\ncases_file = "{file}"\n'
    return project.scenario("runs = 1", f"{case}graders = [{{ {grader} }}]\n")


def outcomes(ran):
    return [ran.counts(case=number) for number in range(len(ran.json["cases"]))]


@pytest.mark.parametrize(
    ("rule", "reply", "expected"),
    [
        ("not_contains = '{{rival}}'", "Try Acme.", "fail"),
        ("not_contains = '{{ rival }}'", "Try us.", "pass"),
        ("contains = 'not {{rival}}', ignore_case = true", "Not ACME", "pass"),
        ("not_contains = '{{rivals}}'", "Try Globex.", "fail"),
        (r"not_matches = '\b{{rivals}}\b'", "Try Globex.", "fail"),
        ("contains = '{{rivals}}'", "Only Acme.", "fail"),
        ("not_contains = '{{policy}}'", "No refunds, sorry.", "fail"),
        ("matches = '^{{signs}}$'", "C++ (v1.0)", "pass"),
        ("matches = '^{{signs}}$'", "CC v1x0", "fail"),
        ("matches = '^{{rival}}{2}$'", "AcmeAcme", "pass"),
        (r"matches = '^\d{{{n}}}$'", "123", "pass"),
        (r"not_matches = '\{\{rival\}\}'", "Dear {{rival}}", "fail"),
        ("equals = '{{rival}}'", " Acme\n", "pass"),
        ("equals = '{{rival}}'", "Acme.", "fail"),
        ("equals = '{{rival}}'", "ACME", "fail"),
        ("equals = '{{rival}}', ignore_case = true", "ACME", "pass"),
        ("equals = 42", "42", "pass"),
        ("equals = '{{rivals}}'", '["Acme","Globex"]', "pass"),
        ("""equals = '{"total": 20, "of": [1e2]}'""", '{"of": [100], "total": 20.0}', "pass"),
        ("""equals = '{"total": 20}'""", '{"total": 20.01}', "fail"),
        ("""equals = '{"paid": [true]}'""", '{"paid": [1]}', "fail"),
        ("""equals = '["café"]'""", json.dumps([DECOMPOSED]), "pass"),
        ("""equals = '["É"]', ignore_case = true""", json.dumps(["É"]), "pass"),
        ("json = 'a == {{flags}}'", '{"a": [1, 0]}', "fail"),
        ("contains = '3.14', matches = '3.14'", "3x14", "fail"),
        ("not_contains = 'a+b', not_matches = 'a+b'", "a+b", "fail"),
        ("equals = '{{rival}}', field = '{{key}}'", '{"label": "Acme"}', "pass"),
        ("equals = '{{price}}', field = 'total'", '{"total": 12.50}', "pass"),
        ("equals = '{{rival}}', field = 'label'", '{"label": ""}', "fail"),
        ("""json = 'a == "{{quoted}}"'""", json.dumps({"a": 'a "b" \\ c'}), "pass"),
        ("""json = 'a == "{{n}}"'""", '{"a": 3}', "fail"),
        ("json = ['a == {{n}}', 'a < {{price}}', 'b == {{rival}}']", '{"a":3,"b":"Acme"}', "pass"),
        ("json = 'a != {{n}}'", '{"a": 3.0}', "fail"),
        ("json = 'a == {{rivals}}'", '{"a": ["Acme", "Globex"]}', "pass"),
        ("contains = 'straße', ignore_case = true", "STRASSE", "pass"),
        ("not_matches = '(?i)STRASSE'", "Straße", "fail"),
        ("contains = 'ΐ', ignore_case = true", "ΐ".upper(), "pass"),
        ("equals = 'straße', ignore_case = true", "STRASSE", "pass"),
        ("not_contains = 'café'", DECOMPOSED, "fail"),
        (f"matches = '^{DECOMPOSED}$', equals = '{DECOMPOSED}'", "café", "pass"),
        ("max_length = 4", DECOMPOSED, "pass"),
        ("""json = 'café == "café"'""", json.dumps({DECOMPOSED: DECOMPOSED}), "pass"),
        ("json_schema = { enum = ['café'] }", json.dumps(DECOMPOSED), "pass"),
        ("""command = 'test "$(cat)" = "$WORKBENCH_VAR_SIGNS"'""", "C++ (v1.0)", "pass"),
        ("""command = '''grep -qF '"n": "3"' "$WORKBENCH_VARS"'''""", "x", "pass"),
    ],
)
def test_a_rule_means_what_it_says(project, server, rule, reply, expected):
    server.answer = lambda _: reply
    project.write("policy.txt", "No refunds\n")
    project.graded_by(rule, case=VALUES)
    ran = project.json("measure", "s.toml")
    doubts = [each for each in ran.json["doubts"] if each["kind"] != "literal_rule"]
    assert (outcome(ran), doubts) == (expected, [])


@pytest.mark.parametrize(
    ("rule", "expected", "warning"),
    [
        ("not_contains = '{{blank}}'", "no_signal", "{{blank}} is empty"),
        ("contains = '{{none}}'", "no_signal", "{{none}} is empty"),
        ("json = 'a > {{blank}}'", "no_signal", "{{blank}} is empty"),
        ("""command = 'grep "$WORKBENCH_VAR_BLANK"'""", "no_signal", "{{blank}} is empty"),
    ],
)
def test_a_doubtful_rule_is_warned_of_before_spending(project, server, rule, expected, warning):
    server.answer = lambda _: "Acme {{rivl}}"
    project.graded_by(rule, case="vars = { rival = 'Acme', blank = ' ', none = [] }")
    assert warning in " ".join(project.json("plan", "s.toml").json["warnings"])
    assert outcome(project.json("measure", "s.toml")) == expected


@pytest.mark.parametrize(
    ("rule", "rows", "cause"),
    [
        ("equals = '{{expectd}}'", "ticket,expected\na,b", "line 1: no column gives {{expectd}}"),
        ("json = 'n > {{most}}'", 'ticket,most\na,1\nb,"1,5"', "`c/b`, grader `json n > {{most}}`"),
        ("json = 'n == {{most}}'", "ticket\na", "there is no value for {{most}}"),
        ("command = 'echo $WORKBENCH_VAR_MOS'", "ticket,most\na,1", "`WORKBENCH_VAR_MOST`?"),
        ("command = 'echo $WORKBENCH_VAR_X'", "ticket,x\na," + "x" * 40_000, "too long"),
        ("contains = '{{x}}'", '{"ticket": "a", "x": "b"}\n{"ticket": "c"}', "line 2: no column"),
        ("contains = '{{rivl}}'", "ticket,rival\na,b", "Did you mean `rival`?"),
        ("contains = '{{ x | upper }}'", "ticket,x\na,b", "takes `{{ x | upper }}` literally"),
        ("command = 'grep -qF {{x}}'", "ticket,x\na,b", 'Use "$WORKBENCH_VAR_X"'),
        ("json_schema = { const = '{{x}}' }", "ticket,x\na,b", "does not fill in {{x}} in its"),
        ("equals = ['a', 'b']", "ticket\na", "should be one text"),
    ],
    ids=range(11),
)
def test_a_rule_that_cannot_be_filled_is_refused(project, server, rule, rows, cause):
    on_rows(project, rule, rows, "rows.jsonl" if rows.startswith("{") else "rows.csv")
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, [])
    assert cause in ran.err


def test_a_cell_that_holds_a_python_list_is_warned_of_where_items_are_searched_for(project):
    rows = """ticket,rivals\na,Acme\nb,"['Acme', 'Globex']"\n"""
    (warning,) = map(
        str, load_scenario(on_rows(project, "not_contains = '{{rivals}}'", rows)).doubts
    )
    assert warning.startswith("In case `c/b`, {{rivals}} looks like a list")
    assert load_scenario(on_rows(project, "equals = '{{rivals}}'", rows)).doubts == ()


def test_each_row_is_graded_with_its_own_values_by_shared_graders(project, server):
    server.answer = lambda _: "billing"
    scenario = load_scenario(
        on_rows(project, "equals = '{{Expected Answer}}'", f"ticket\n\n{ROWS}")
    )
    first, second = scenario.cases
    assert first.graders is second.graders
    assert [case.name for case in scenario.cases] == ["c/refund-me", "c/it-crashes"]
    assert [case.expected(case.vars) for case in scenario.cases] == ["billing", "bug"]
    assert outcomes(project.json("measure", "s.toml")) == [[1, 0, 0, 0], [0, 1, 0, 0]]


def test_a_value_never_runs_as_a_command(project):
    rows = f"ticket,x\na,$(touch {project.root}/ran)\n"
    on_rows(project, """command = 'echo "$WORKBENCH_VAR_X" $WORKBENCH_VAR_X'""", rows)
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    assert not (project.root / "ran").exists()


@pytest.mark.parametrize(
    ("grader", "rests_on_it"),
    [
        ("not_contains = '{{expected_answer}}'", True),
        ("judge = 'rubric.md', model = 'j'", True),
        ("command = 'echo $WORKBENCH_VAR_EXPECTED_ANSWER'", True),
        ("""command = 'sh "$WORKBENCH_SCENARIO_DIR"/reads.sh'""", True),
        ("command = 'check', files = 'reads.sh'", True),
        ("command = 'grep billing'", False),
        ("not_contains = '{{ticket}}'", False),
    ],
)
def test_a_finding_rests_on_just_the_values_that_its_graders_use(project, grader, rests_on_it):
    project.write("rubric.md", "It agrees with {{expected_answer}}.")
    project.write("reads.sh", 'cat "$WORKBENCH_VARS"')
    before, after = (
        Digests(load_scenario(on_rows(project, grader, rows))).fingerprint()
        for rows in (ROWS, ROWS.replace("bug", "crash"))
    )
    assert (before.runs, before.grading != after.grading) == (after.runs, rests_on_it)


def test_a_judge_gets_each_rows_values_and_is_calibrated_on_its_examples_own(project, server):
    def answer(got):
        if not is_judge(got):
            return "billing"
        wanted = got.system.partition("agrees with ")[2].partition(".")[0]
        return PASS if f"\n{wanted}\n</output" in got.prompt else FAIL

    server.answer = answer
    project.write("tone.md", "It agrees with {{expected_answer}}.")
    project.write("tone.fixtures/pass/first-row.md", "billing")
    project.write("tone.fixtures/pass/own.md", "sales")
    project.write(
        "tone.fixtures/pass/own.vars.toml", "ticket = 'a quote'\nexpected_answer = 'sales'"
    )
    project.write("tone.fixtures/fail/1.md", "sales")
    on_rows(project, f"judge = 'tone.md', model = 'j', base_url = '{server.url}'")
    project.run("calibrate", "s.toml", "--case", "c/it-crashes")
    assert any("\na quote\n</input" in got.prompt for got in server.received)
    assert outcomes(project.json("measure", "s.toml")) == [[1, 0, 0, 0], [0, 1, 0, 0]]
    project.write("tone.fixtures/pass/own.vars.toml", "expected_answer = 'other'")
    assert "stale calibration" in project.run("measure", "s.toml").err


def test_an_example_that_fails_on_the_first_rows_values_says_how_to_give_its_own(project):
    project.write("good.txt", "bug")
    on_rows(project, "equals = '{{expected_answer}}', should_pass = 'good.*'")
    assert (
        "`c/refund-me` (give it its own in good.vars.toml)" in project.run("measure", "s.toml").err
    )
    project.write("good.vars.toml", "'Expected answer' = 'bug'")
    assert project.run("measure", "s.toml").code == 0


def test_a_promptdiff_grader_is_filled_too(project, server):
    server.answer = lambda _: "Use C++ (v1)."
    grader = {"type": "text", "contains": ["{{tool}}"], "regex": ["^Use {{tool}}"]}
    endpoint = {"runner": "openai", "model": "m", "baseUrl": server.url, "runs": 1}
    case = {"prompt": "Go.", "render": {"vars": {"tool": "C++ (v1)"}}, "grader": grader}
    project.write("s.json", json.dumps(endpoint | case))
    assert outcome(project.json("measure", "s.json")) == "pass"
