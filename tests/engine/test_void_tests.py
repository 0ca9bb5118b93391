"""A test whose preconditions do not hold gets no verdict, and a sound one keeps its own."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.agents import agent
from tests.support.project import NO_BAD, fixed_by_proposed
from tests.support.server import chat, json_answer

PYTHON = f"{sys.executable} -S"


def run_test(project):
    project.run("init")
    project.write(
        "notebook.toml", '[[hypothesis]]\nid = "H1"\nclaim = "It helps"\nscenario = "s.toml"\n'
    )
    return project.json("test", "H1")


def voiding(ran):
    return [doubt["kind"] for doubt in ran.json["doubts"] if doubt["voids"]]


def completion(text, finish="stop", tool=None):
    message = {"role": "assistant", "content": text}
    if tool:
        call = {"id": "1", "type": "function", "function": {"name": tool, "arguments": "{}"}}
        message["tool_calls"] = [call]
    usage = {"prompt_tokens": 5, "completion_tokens": 5}
    return json_answer({"choices": [{"message": message, "finish_reason": finish}], "usage": usage})


def replacing(old):
    return f'[proposed.gateway]\nreplace = [{{ old = "{old}", new = "FIX" }}]'


def test_a_replace_that_matches_nothing_stops_at_once_and_stays_void(project, server):
    server.answer = lambda got: completion(fixed_by_proposed(got))
    agent(project, "print(ask('a'))", "concurrency = 1", replacing("Be breif."))
    ran = run_test(project)
    assert (ran.code, ran.json["status"]) == (3, "inconclusive")
    assert (voiding(ran), len(server.received)) == (["change_not_applied"], 2)
    assert voiding(project.json("regrade", "s.toml")) == ["change_not_applied"]
    assert (project.run("resume").code, len(server.received)) == (3, 4)


def test_a_later_run_that_reaches_the_replaced_prompt_lifts_the_doubt(project, server):
    server.answer = lambda got: completion(fixed_by_proposed(got))
    code = "print(ask('a', system=os.environ.get('SYSTEM', 'Other.')))"
    agent(project, code, "concurrency = 1", replacing("Be brief."))
    assert run_test(project).code == 3
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYSTEM", "Be brief.")
        ran = project.json("resume")
    assert (ran.json["status"], voiding(ran)) == ("supported", [])


def test_a_change_of_model_that_the_program_bypasses_is_void(project):
    agent(
        project, "print('bad')", "concurrency = 1", '[proposed.gateway]\nmodel = "other"', price=""
    )
    ran = run_test(project)
    assert (ran.code, voiding(ran), len(project.replies())) == (3, ["change_not_applied"], 2)


def test_a_void_search_names_no_culprit(project, server):
    server.answer = lambda got: completion("good" if got.body["model"] == "other" else "bad")
    agent(project, "print(ask('a'))", "", replacing("Absent") + '\nmodel = "other"')
    ran = project.json("blame", "s.toml")
    assert (ran.code, voiding(ran)) == (3, ["change_not_applied"])
    assert "No culprit is named: the search is void" in ran.json["summary"]


@pytest.mark.parametrize(
    "rule", ["not_contains = '{{baned}}'", "not_matches = '{{baned}}'", "equals = '{{baned}}'"]
)
def test_a_typo_in_a_rules_name_is_refused(project, server, rule):
    project.graded_by(rule, case="vars.banned = 'bad'")
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, [])
    assert "no value for {{baned}}" in ran.err and "`banned`" in ran.err


def test_a_rule_can_still_ban_the_braces_themselves(project, server):
    server.answer = lambda _: "Dear {{name}}"
    project.graded_by("not_contains = '{{name}}'", case="vars.name = '{{name}}'")
    assert project.json("measure", "s.toml").counts() == [0, 1, 0, 0]


def case(prompt="Write.", rule="not_contains = 'bad'", more=""):
    head = f"[[case]]\nname = 'c'\nkind = 'target'\nprompt = '{prompt}'\n{more}"
    return f"{head}\ngraders = [{{ {rule} }}]"


@pytest.mark.parametrize(
    ("keys", "cases", "fix"),
    [
        ('[proposed]\nsystem = ["base.md"]', NO_BAD, False),
        (
            "vars.x = 'a'\n[proposed]\nvars.x = 'b'",
            case("{{x}}", more="vars.x = 'own'") + "\n" + NO_BAD.replace("Write.", "{{x}}"),
            False,
        ),
        ("params.seed = 1", NO_BAD, True),
        ("", case(rule="not_contains = '<think>'"), True),
        ("vars.city = 'Rome'", case("In {city}"), True),
        ("vars.city = 'Rome'", case("In {{ city | upper }}"), True),
        ("vars.x = 'bad'", case(rule="not_contains = '{{ x | lower }}'"), True),
        ("vars.x = 'bad'", case(rule="command = '! grep -q {{x}}'"), True),
        ("vars.x = \"['bad', 'worse']\"", case(rule="not_contains = '{{x}}'"), True),
        ("", case("file://prompt.md"), True),
    ],
    ids=range(10),
)
def test_a_test_that_is_known_to_be_void_is_refused(project, server, keys, cases, fix):
    project.scenario(keys, cases, fix=fix)
    ran = run_test(project)
    assert (ran.code, server.received) == (2, [])
    assert "the test would be void" in ran.err


@pytest.mark.parametrize(
    ("keys", "cases"),
    [
        ("params = { seed = 1, temperature = 0 }", NO_BAD),
        ("params.seed = 1", case("{{x}}", more="dataset = 'rows.csv'")),
        ("", case("Explain {% if vip %} in Jinja.")),
    ],
    ids=range(3),
)
def test_what_only_looks_void_gets_its_verdict(project, server, keys, cases):
    server.answer = lambda got: "good" if "FIX" in got.system else "bad"
    project.write("rows.csv", "x\n" + "".join(f"row {n}\n" for n in range(40)))
    project.scenario(keys, cases, fix=True)
    ran = run_test(project)
    assert (ran.json["status"], voiding(ran)) == ("supported", [])


def test_identical_arms_may_be_compared_on_purpose(project):
    project.scenario('[proposed]\nsystem = ["base.md"]', NO_BAD.replace("target", "compare"))
    ran = project.json("compare", "s.toml")
    assert (ran.code, ran.verdicts) == (0, ["same"])


@pytest.mark.parametrize(("tool", "code"), [("refnd", 3), ("refund", 0)])
def test_a_ban_on_a_tool_that_no_run_had_is_void(project, server, tool, code):
    keys = 'concurrency = 1\nparams.tools = [{ type = "function", function.name = "refund" }]'
    project.scenario(
        keys, case(rule=f"not_calls = '{tool}'").replace("target", "regression"), fix=True
    )
    ran = project.json("compare", "s.toml")
    assert (ran.code, len(server.received) == 2) == (code, bool(code))


def graded_by_script(project, script, **keys):
    project.write("check.py", script)
    command = f'{PYTHON} "$WORKBENCH_SCENARIO_DIR/check.py"'
    project.graded_by(f"command = {json.dumps(command)}", **keys)
    return project.json("measure", "s.toml")


@pytest.mark.parametrize(
    "script",
    [
        "import sqlite3; sqlite3.connect('/no/such/folder/db')",
        "raise ConnectionRefusedError(111, 'Connection refused')",
        "raise RuntimeError('the database is down')",
        "import os; os.environ['DATABASE_URL']",
        "chek()",
        "import sys; sys.exit('psql: error: could not connect to server')",
    ],
)
def test_a_command_grader_that_breaks_by_itself_gives_an_error(project, script):
    assert graded_by_script(project, script).counts() == [0, 0, 0, 1]


def test_a_grader_that_has_only_ever_crashed_voids_the_batch_and_stops_it(project, server):
    ran = graded_by_script(project, "{}['answer']", keys="runs = 30\nconcurrency = 1")
    assert (ran.code, voiding(ran), len(server.received)) == (3, ["crashing_grader"], 8)


def test_a_grader_that_only_malformed_replies_crash_still_counts(project, server):
    server.answer = lambda got: "{}" if got.number % 2 else "no JSON"
    ran = graded_by_script(project, "import json, sys; json.load(sys.stdin)", keys="runs = 4")
    assert (ran.code, ran.counts(), voiding(ran)) == (0, [2, 2, 0, 0], [])


@pytest.mark.parametrize(
    ("rules", "outcome"),
    [
        (["not_contains = 'bad'"], "no_signal"),
        (["not_matches = 'b.d'"], "no_signal"),
        (["max_length = 100"], "no_signal"),
        (["contains = 'This', at_most = 1"], "no_signal"),
        (["not_calls = 'refund'"], "no_signal"),
        (["command = '! grep -q bad'"], "no_signal"),
        (["not_contains = 'This'"], "fail"),
        (["not_contains = 'bad'", "contains = 'sorry'"], "fail"),
        (["contains = 'This'"], "pass"),
        (["equals = 'This is'"], "pass"),
    ],
)
def test_a_cut_reply_cannot_pass_a_ban(project, server, rules, outcome):
    server.answer = lambda _: chat("This is", finish="length")
    project.graded_by(*rules)
    assert project.json("measure", "s.toml").arm()[outcome] == 1
    assert project.json("regrade", "s.toml").arm()[outcome] == 1


def test_a_program_cannot_pass_off_a_cut_reply_as_whole(project, server):
    server.answer = lambda _: completion("This is", "length")
    agent(project, "print(ask('a'))")
    assert project.json("measure", "s.toml").counts() == [0, 0, 1, 0]


def test_a_saving_that_comes_from_cutting_is_void(project, server):
    def answer(got):
        return chat("This", finish="length") if "FIX" in got.system else chat("This is all of it")

    server.answer = answer
    cases = "[[case]]\nname = 'c'\nkind = 'target'\nprompt = 'Go.'\nmetric = 'length'"
    project.scenario("", cases, fix=True)
    ran = run_test(project)
    assert (ran.json["status"], voiding(ran)) == ("inconclusive", ["saved_by_cutting"])


@pytest.mark.parametrize(
    ("command", "outcome"), [("echo done", "no_signal"), ("echo good >out.md", "pass")]
)
def test_an_artifact_counts_only_if_the_run_wrote_it(project, command, outcome):
    project.write("fixture/out.md", "good\n")
    head = f"runner = 'command'\ncommand = '{command}'\nmax_run_usd = 0\nruns = 1\n"
    project.write("s.toml", head + case(more="fixture = 'fixture'\nartifact = 'out.md'"))
    assert project.json("measure", "s.toml").arm()[outcome] == 1
    assert project.json("regrade", "s.toml").arm()[outcome] == 1


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("assert not output.tool_calls", "fail"),
        ("assert not helper.calls_of(output)", "fail"),
        ("assert 'bad' not in output.text  # Not output.steps.", "no_signal"),
    ],
)
def test_steps_are_graded_however_a_function_reaches_them(project, server, body, outcome):
    server.answer = lambda _: completion("", "tool_calls", "refund")
    project.write("helper.py", "def calls_of(run):\n    return run.steps[0]['tool_calls']\n")
    project.write("checks.py", f"import helper\ndef grade(output):\n    {body}\n")
    agent(project, "ask('a')", case="graders = [{ python = 'checks.py' }]")
    assert project.json("measure", "s.toml").arm()[outcome] == 1


def test_a_masked_reply_is_never_graded_as_the_original(project, server, monkeypatch):
    monkeypatch.setenv("JWT_SECRET", "password7")
    server.answer = lambda _: "Reset your password7."
    project.graded_by("contains = 'password7'", keys="runs = 3")
    assert project.json("measure", "s.toml").counts() == [3, 0, 0, 0]
    for _ in range(2):
        assert project.json("regrade", "s.toml").counts() == [3, 0, 0, 0]
    project.graded_by("not_contains = 'password7'", keys="runs = 3")
    assert project.json("regrade", "s.toml").counts() == [0, 0, 3, 0]


def test_a_masked_file_is_never_graded_as_the_original(project, monkeypatch):
    monkeypatch.setenv("JWT_SECRET", "password7")
    head = "runner = 'command'\ncommand = 'echo password7 >out.md'\nmax_run_usd = 0\nruns = 1\n"
    project.write("s.toml", head + case(more="artifact = 'out.md'"))
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    project.write("s.toml", head + case(rule="not_contains = 'pass'", more="artifact = 'out.md'"))
    assert project.json("regrade", "s.toml").counts() == [0, 0, 1, 0]


def test_a_masked_tool_call_cannot_pass_a_ban(project, server, monkeypatch):
    monkeypatch.setenv("JWT_SECRET", "password7")
    server.answer = lambda _: completion("Done.", "tool_calls", "reset_password7")
    agent(project, "print(ask('a'))", case="graders = [{ not_calls = 'reset_password7' }]")
    assert project.json("measure", "s.toml").counts() == [0, 0, 1, 0]


def keeps_access_times():
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_text("x")
        os.utime(file.name, (1, 2))
        Path(file.name).read_text()
        return Path(file.name).stat().st_atime != 1


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("echo bad", "inconclusive"),
        ('grep -q FIX "$WORKBENCH_SYSTEM" && echo good || echo bad', "supported"),
    ],
)
@pytest.mark.skipif(not keeps_access_times(), reason="the disk keeps no access times")
def test_a_system_prompt_that_the_program_never_reads_is_void(project, command, status):
    project.write("fix.md", "FIX")
    head = f"runner = 'command'\ncommand = '{command}'\nmax_run_usd = 0\n"
    project.write("s.toml", f"{head}[proposed]\nsystem = ['fix.md']\n{NO_BAD}")
    ran = run_test(project)
    assert ran.json["status"] == status
    assert voiding(ran) == ["change_not_applied"] * (status == "inconclusive")


def test_a_replay_that_never_asks_the_model_is_void(project, server):
    server.answer = fixed_by_proposed
    tool = "[[tool]]\nname = 'look'\nresult = 'ok'\n"
    project.scenario(f"runs = 1\n{tool}")
    project.run("measure", "s.toml")
    project.run("capture", "--run", "R1", "--step", "1")
    (recording,) = (x for x in project.root.rglob("*.json*") if ".workbench" not in x.parts)
    replayed = f"recording = '{recording}'\nlive_from = 2"
    project.scenario(tool, case(more=replayed), fix=True)
    ran = run_test(project)
    assert (ran.code, voiding(ran), len(server.received)) == (3, ["change_not_applied"], 1)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_an_assert_that_cannot_fail_is_refused(project, server):
    project.write("checks.py", "def grade(output):\n    assert ('bad' not in output.text, 'no')\n")
    project.graded_by("python = 'checks.py'")
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, []) and "line 2" in ran.err
