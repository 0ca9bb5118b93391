"""Rows that are pasted into a program's code or data count for no gain, as in a prompt file."""

import json
import runpy
from functools import partial

import pytest

import workbench
from tests.procedures.test_recurring_questions import ASKED, CASE, as_csv, loaded, question
from tests.support.agents import agent
from tests.support.github import KEYS, Repository
from tests.support.provider import says
from workbench.api.held import held_by
from workbench.common.errors import InputError
from workbench.engine.specification import Options, specify
from workbench.procedures.gate.prepare import prepare
from workbench.procedures.gate.sides import Change
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.rows.given_away import pasted_rows
from workbench.scenario.rows.recurring import without_greetings

ROWS = [(f"REQ-{n}", question(n), f"a{n}") for n in range(8)]
EXAMPLES = "".join(f"Q: {asked}\nA: {answer}\n" for _, asked, answer in ROWS[1:3])
PYTHON = "runner = 'python'\nmax_run_usd = 0\nfunction = 'app:old'\n"
SCRIPT = "runner = 'command'\nmax_run_usd = 0\ncommand = 'node $WORKBENCH_SCENARIO_DIR/app.ts'\n"
NEW = "[proposed]\nfunction = 'app:new'\n"
OLD = "def old(q): return 'Be brief.'\n"
SPLIT = "\n".join(f"f'{word} '" for word in EXAMPLES.split())


def found_in(project, keys, files, case=CASE):
    for name, text in {"rows.csv": as_csv(ROWS), "s.toml": keys + case, **files}.items():
        project.write(name, text)
    scenario = load_scenario(project.root / "s.toml")
    return pasted_rows(scenario, scenario.cases)


@pytest.mark.parametrize(
    "files",
    [
        {"app.py": f"{OLD}ROWS = {ROWS}\nNEW = {EXAMPLES!r}\ndef new(q): return NEW"},
        {"app.py": f"{OLD}def new(q): return ({SPLIT})"},
        {"app.py": f"{OLD}NEW = []\nNEW.append({EXAMPLES!r})\ndef new(q): return NEW"},
        {
            "app.py": f"import p as texts\n{OLD}def new(q): return texts.A",
            "p.py": f"A = {ROWS[1:3]}",
        },
        {"app.py": f"from p import A as B\n{OLD}new = lambda q: B", "p.py": f"A = {ROWS[1:3]}"},
        {"app.py": f"{OLD}def new(q): return load('e.json')", "e.json": json.dumps(ROWS[1:3])},
        {"app.py": f"{OLD}def new(q): return load('e.csv')", "e.csv": as_csv(ROWS[1:3])},
    ],
)
def test_rows_in_what_one_function_uses_are_pasted_for_it_alone(project, files):
    assert found_in(project, PYTHON + NEW, files) == [1, 2]
    assert found_in(project, PYTHON.replace("old", "new"), files) == [1, 2]
    assert found_in(project, PYTHON, files) == []


def test_every_row_may_be_pasted_into_one_arm_even_without_its_answer(project):
    app = f"{OLD}def new(q): return {[row[1] for row in ROWS]}"
    assert found_in(project, PYTHON + NEW, {"app.py": app}) == list(range(8))


def test_a_question_is_pasted_without_the_rest_of_its_ticket_but_not_by_rewrapping(project):
    tickets = [(ref, f"Ticket {ref} says {asked} from Sam", answer) for ref, asked, answer in ROWS]
    old, new = question(0), f"{question(0).replace(' ', chr(10))} {question(1)}"
    app = f"def old(q): return {old!r}\ndef new(q): return {new!r}"
    assert found_in(project, PYTHON + NEW, {"app.py": app, "rows.csv": as_csv(tickets)}) == [1]


def test_rows_in_a_module_that_a_script_imports_are_pasted(project):
    files = {"app.ts": "import { A } from './prompt'", "prompt.ts": f"const A = `{EXAMPLES}`"}
    assert found_in(project, SCRIPT, files) == [1, 2]


@pytest.mark.parametrize(
    ("keys", "code", "files"),
    [
        ("", "open('rows.csv'), open('s.toml')", {}),
        ("", "open('seen.txt', 'a')", {"seen.txt": EXAMPLES}),
        ("", "load('calls.log')", {"calls.log": EXAMPLES}),
        ("", "load('big.txt')", {"big.txt": EXAMPLES + "-" * 2**20}),
        ("files = ['copy.csv']\n", "1", {"copy.csv": as_csv(ROWS)}),
        ("files = ['doc.md']\n", "1", {"doc.md": f"{question(1)}. {question(20)}"}),
    ],
    ids=["own files", "written", "log", "large", "copy", "passage"],
)
def test_the_rows_themselves_logs_and_documents_paste_nothing(project, keys, code, files):
    files = {"app.py": f"{OLD}def new(q): return {code}", **files}
    assert found_in(project, PYTHON + keys + NEW, files) == []
    assert found_in(project, PYTHON.replace("old", "new") + keys, files) == []


def test_the_gate_searches_changed_files_but_not_tests_or_copies_of_the_rows(project):
    files = {"rows.csv": as_csv(ROWS), "app.ts": "run()", "lib/texts.ts": f"// {question(0)}\n"}
    repository = Repository(project, KEYS, CASE, files)
    project.write("s.toml", SCRIPT + CASE)
    repository.commit()
    project.write("lib/texts.ts", f"// {question(0)}\nconst A = {json.dumps(EXAMPLES)}")
    project.write("tests/test_app.py", f"ROWS = {ROWS[:4]}")
    project.write("export.csv", as_csv(ROWS))
    project.write("logs/today.jsonl", json.dumps(ROWS[5]))
    ((gate, setup),) = prepare([project.root / "s.toml"], Change("HEAD", None), Options())
    for scenario in (setup.scenario, gate.read_scenario(project.root / "s.toml", Options())):
        assert pasted_rows(scenario, scenario.cases) == [1, 2]


def test_a_function_from_python_holds_what_it_names_or_closes_over(project, monkeypatch):
    rows = [{"q": asked, "expected": answer} for _, asked, answer in ROWS]
    project.write(
        "t.py",
        f"ROWS = {rows}\nNEW = str(ROWS[1:])\ndef ask(q, system=''): return system\n"
        "def old(q): return ask(q, len(ROWS))\ndef new(q): return ask(q, NEW)",
    )
    module = runpy.run_path(str(project.root / "t.py"))
    text = module["NEW"]

    def holds(function):
        held = str(held_by(function, [module["ROWS"]]))
        return [n for n in range(2) if question(n) in held]

    assert holds(module["old"]) == []
    assert holds(module["new"]) == holds(partial(module["ask"], system=text)) == [1]
    monkeypatch.chdir(project.root)
    keys = {"prompt": "{{q}}", "graders": [{"contains": "{{expected}}"}], "max_run_usd": 0}
    with pytest.raises(InputError, match="every row"):
        workbench.compare(lambda q: "", lambda q: text, dataset=rows[1:], kind="target", **keys)


@pytest.mark.parametrize(
    ("quoted", "asks", "pasted"),
    [
        (f"Q: {ASKED} A: delivery", ASKED, True),
        (f"Q: {ASKED} A: delivery", f"Sort this ticket: {ASKED}", True),
        (f"Take care with: {ASKED}", ASKED, False),
        (
            f"If asked 'Where is my order?', be brief. {question(0)} delivery",
            "Where is my order?",
            False,
        ),
    ],
)
def test_a_guard_that_both_arms_quote_with_its_answer_is_pasted(project, quoted, asks, pasted):
    for kind in ("regression", "target"):
        case = f"[[case]]\nname = 'c'\nkind = '{kind}'\nprompt = '{asks}'\n"
        project.scenario(cases=case + "graders = [{ contains = 'delivery' }]", fix=True)
        project.write("base.md", quoted)
        project.write("fix.md", f"Be kind. {quoted}")
        design = specify(load_scenario(project.root / "s.toml"), "test", Options()).design
        assert design.cases[0].in_a_prompt == (pasted and kind == "regression")


def test_a_gate_on_only_an_example_of_both_sides_is_not_green(project, server):
    case = f"[[case]]\nname = 'c'\nprompt = '{ASKED}'\ngraders = [{{ contains = 'delivery' }}]\n"
    repository = Repository(project, KEYS, case, {"base.md": f"{ASKED}: delivery"})
    server.answer = lambda got: f"delivery {got.number}"
    project.write("base.md", f"Be rude. {ASKED}: delivery")
    repository.commit()
    gated = repository.gate()
    assert gated.code == 3 and "quotes the input" in " ".join((gated.out + gated.err).split())


@pytest.mark.parametrize("bare", [True, False])
def test_copies_with_a_greeting_are_pasted_with_their_question(project, bare):
    ends = [
        (x, y) for x in ("", "Hi ", "Quick question: ") for y in ("", " Thanks", ". Please help")
    ]
    copies = [("r", f"{x}{question(0)}{y}", "a0") for x, y in ends[not bare :]]
    case = CASE.replace("{{ref}}: ", "")
    found, pasted = loaded(project, copies + ROWS[1:], question(0), case)
    assert pasted == list(range(len(copies)))
    if bare:
        assert len({row.unit for row in found}) == len(ROWS)


def test_only_a_few_more_words_and_the_same_answer_make_a_copy():
    asked = question(0)
    inputs = [(asked,), (f"hi {asked}",), (f"not {asked}",), (f"{asked} {question(1)}",)]
    expected = [("a",), ("a",), ("b",), ("a",)]
    assert without_greetings(inputs, expected) == [inputs[0], inputs[0], *inputs[2:]]


@pytest.mark.parametrize(("sent", "code"), [(EXAMPLES, 3), ("Be brief.", 0)], ids=["rows", "none"])
def test_a_pass_on_rows_that_a_gateway_saw_as_examples_is_void(project, server, sent, code):
    project.write("rows.csv", as_csv(ROWS[1:4]))
    (project.root / "examples.db").write_bytes(b"\0" + sent.encode())
    database = str(project.root / "examples.db")
    file = agent(project, f"print(ask(sys.stdin.read(), system=open({database!r}).read()[1:]))", "")
    keys = file.read_text().partition("[[case]]")[0]
    file.write_text(keys + CASE.replace("regression", "target") + "min_pass = 0.2")
    server.answer = lambda got: says(got, f"a1 a2 a3 {got.number}")
    ran = project.json("measure", "s.toml")
    voids = [x for x in ran.json["doubts"] if x["kind"] == "rows_pasted"]
    assert (ran.code, len(voids)) == (code, bool(code))
