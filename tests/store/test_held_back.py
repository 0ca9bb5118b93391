"""Held-back rows count in totals, and nothing else of them comes out."""

import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import workbench
from tests.support.github import GitHub, Repository
from tests.support.server import refusal
from tests.tui.conftest import opened  # noqa: F401 (a fixture)
from workbench.investigation.authoring import answers
from workbench.investigation.authoring.columns import read_columns
from workbench.investigation.authoring.first_scenario import ArmAnswers, first_scenario
from workbench.investigation.authoring.label_examples import judges_of, write_examples
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.rows.units import units_of
from workbench.store import printed, runs, steps
from workbench.store.database import Store

MARKER = "zebra"
CASE = """
[[case]]
name = "triage"
kind = "target"
dataset = "rows.csv"
hold_back = 0.5
prompt = "{{ticket}}"
graders = [{ equals = "{{expected}}" }]
"""
# Both print the reply, and the program keeps it in a file too.
PROGRAM = """
import sys
asked = sys.stdin.read()
print("thinking about", asked, file=sys.stderr)
open("notes.txt", "w").write(asked)
print("wrong", asked)
"""
GRADER = """
def grade(output):
    reply = output.text
    print("reading", reply)
    assert "wrong" not in reply, reply
    return True
"""


def write_rows(project, rows=24):
    """Every cell of a held-back row has the marker, and no other row has it."""
    lines = ["ticket,expected,kind"]
    for number in range(rows):
        word = MARKER if number % 2 else "plain"
        tickets = (f"{word} ticket {number} take {take}" for take in range(99))
        ticket = next(x for x in tickets if is_held_back(x) == (word == MARKER))
        lines.append(f"{ticket},{word}-{number},{word}")
    project.write("rows.csv", "\n".join(lines) + "\n")


def is_held_back(ticket):
    return units_of([{"ticket": ticket}], ["ticket"], None, 0.5, [()])[0].held_back


def right_with_the_fix(received):
    word, _, number, *_ = received.prompt.split()
    return f"{word}-{number}" if "FIX" in received.system else f"wrong {received.prompt}"


def everything_written(project):
    """All that lies in the user's folder, but for the store and the dataset itself."""
    files = (x for x in project.root.rglob("*") if x.is_file() and x.name != "rows.csv")
    own = (x for x in files if not {".workbench", ".git"} & set(x.parts))
    return "\n".join(f"{x}\n{x.read_text()}" for x in own)


def said(project, *arguments):
    ran = project.run(*arguments)
    assert "Traceback" not in ran.err and "No such option" not in ran.err, ran.err
    assert MARKER not in (ran.out + ran.err).lower(), arguments
    return ran.out + ran.err


@pytest.fixture
def tested(project, server):
    write_rows(project)
    server.answer = right_with_the_fix
    project.scenario("", CASE, fix=True)
    project.run("init", "--question", "Why?")
    project.run("add", "The fix helps", "--scenario", "s.toml")
    said(project, "plan", "s.toml")
    assert "12 rows are held back" in said(project, "measure", "s.toml")
    assert "Supported" in said(project, "test", "H1", "--receipts", "receipts")
    assert any(MARKER in reply for reply in project.replies())


def test_no_command_or_file_shows_a_held_back_row(tested, project):
    ((held,),) = project.rows("SELECT min(id) FROM run WHERE held_back")
    for batch in ("B1", "B2"):
        for command in (["show"], ["rows", "--all"], ["rows", "--by", "kind"], ["patterns"]):
            said(project, *command, batch)
            said(project, *command, batch, "--json")
    assert "plain ticket" in said(project, "rows", "B1", "--all")
    assert "Not listed: 12 runs on held-back rows" in said(project, "show", "B1")
    assert "12 runs on held-back rows" in said(project, "patterns", "B1")
    for refused in (
        ["show", f"R{held}"],
        ["label", f"R{held}", "bad"],
        ["blame", "--run", f"R{held}"],
        ["capture", "--run", f"R{held}", "--step", "1"],
        ["blame", "s.toml", "--input", "--case", "triage/(held back, line 3)"],
    ):
        assert "held-back row" in said(project, *refused)
    said(project, "measure", "s.toml", "--case", "triage/ticket")
    said(project, "blame", "s.toml", "--input")
    for command in (["regrade"], ["compare"], ["calibrate"], ["blame"]):
        said(project, *command, "s.toml", "--json")
    assert not project.rows(
        "SELECT 1 FROM run JOIN batch ON batch.id = batch WHERE command = 'blame' AND held_back"
    )
    for command in (["notebook"], ["notebook", "--json"], ["ledger"], ["receipts", "s.toml"]):
        said(project, *command)
    for name in ("report.md", "report.html", "runs.csv", "runs.jsonl"):
        said(project, "report", "-o", name)
        assert "plain ticket" in (project.root / name).read_text()
    assert MARKER not in everything_written(project)


def test_held_back_rows_count_in_the_totals(tested, project):
    case = project.json("rows", "B1").json["cases"][0]
    assert (case["rows_seen"], case["rows_held_back"], case["failing"]) == (24, 12, 12)
    assert case["arms"]["baseline"]["fail"] == 24
    assert project.json("rows", "B2").json["cases"][0]["speaks_for"] == "new_inputs"
    screened = project.json("rows", "B2", "--by", "kind").json["cases"][0]["slices"]["kind"]
    assert [each["value"] for each in screened] == ["plain"]


async def test_no_screen_shows_a_held_back_row(tested, project, opened):  # noqa: F811
    async def look(*keys):
        for key in keys:
            await user.press(key)
            await user.sees_no("Loading")
            await user.pilot.pause()
            assert MARKER not in user.screen.lower(), user.screen

    async with opened((160, 50)) as user:
        await user.sees("(held back)")  # The latest replies.
        await look(
            "i",
            "escape",
            "ctrl+p Ledger",
            "escape",
            "c",
            "escape",
            "ctrl+p Patterns",
            "escape",
            "v",
        )
        await user.sees("12 held back")
        await look("j", "j", "j", "l", "j", "l", "escape", "o")
        await user.sees("plain ticket", "held back")
        await look("l", "l", "l", "G", "f", "escape", "slash")
        await user.type(MARKER)
        await user.sees("0 runs")


def test_what_programs_and_graders_print_and_write_stays_hidden(project):
    write_rows(project, 4)
    project.write("agent.py", PROGRAM)
    project.write("grader.py", GRADER)
    case = CASE.replace('equals = "{{expected}}"', 'python = "grader.py"')
    agent = f'"{sys.executable} {project.root}/agent.py"'
    project.write("s.toml", f'runner = "command"\nmax_run_usd = 0\ncommand = {agent}\n{case}')
    assert "plain ticket" in said(project, "measure", "s.toml")
    assert project.rows("SELECT 1 FROM printed WHERE text LIKE '%plain%'")
    for column in ("text FROM printed", "checks FROM grade", "cells FROM input_row"):
        assert MARKER not in str(project.rows(f"SELECT {column}"))
    said(project, "report", "--format", "jsonl")
    assert project.json("regrade", "s.toml").counts() == [0, 4, 0, 0]


def test_a_held_back_runs_steps_are_stored_but_not_given_out(project, server):
    write_rows(project, 2)
    server.answer = lambda received: f"About {received.prompt}"
    case = (
        CASE.replace('equals = "{{expected}}"', 'not_contains = "More"') + 'follow_ups = ["More."]'
    )
    project.scenario("", case)
    assert project.json("measure", "s.toml").counts() == [0, 2, 0, 0]
    ((held,),) = project.rows("SELECT id FROM run WHERE held_back")
    with closing(Store(project.root)) as store:
        assert MARKER in str(steps.of_run(store, runs.get_to_grade(store, held)))
        run = runs.get(store, held)
        assert MARKER not in str([run, steps.of_run(store, run), printed.reply_end(store, held)])
        assert held not in dict(steps.failed_runs(store, 1, "triage", 9))


def test_a_gate_quotes_no_held_back_row(project, server):
    def git(*words):
        who = ("-c", "user.name=t", "-c", "user.email=t@example.com")
        subprocess.run(["git", *who, *words], cwd=project.root, check=True, capture_output=True)

    write_rows(project)
    server.answer = right_with_the_fix
    project.scenario("", CASE.replace("target", "regression"))
    project.write("base.md", "FIX\n")
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Start")
    project.write("base.md", "You write.\n")
    assert "plain ticket" in said(project, "gate", "s.toml", "--base", "main", "--junit", "j.xml")
    assert "plain ticket" in said(project, "gate", "s.toml", "--base", "main", "--json")
    assert "triage" in (project.root / "j.xml").read_text()
    assert MARKER not in everything_written(project)


def test_an_error_that_quotes_a_held_back_row_is_not_shown(project, server):
    write_rows(project, 40)
    project.scenario("", CASE.replace("0.5", "0.999"))
    server.answer = lambda received: refusal(400, message=f"Not allowed: {received.prompt}")
    assert "errors were on held-back rows" in said(project, "measure", "s.toml")
    said(project, "report", "--format", "csv")


@pytest.mark.parametrize(("status", "advice"), [(403, "Check the API key"), (402, "out of credit")])
def test_an_error_that_stops_the_batch_keeps_its_advice_alone(project, server, status, advice):
    write_rows(project, 40)
    project.scenario("", CASE.replace("0.5", "0.999"))
    server.answer = lambda received: refusal(status, message=f"Not allowed: {received.prompt}")
    printed = " ".join(said(project, "measure", "s.toml").split())
    assert advice in printed and " ticket " not in printed
    assert " ticket " not in everything_written(project)


def test_rows_that_were_shown_before_confirm_nothing(project, server):
    write_rows(project)
    server.answer = right_with_the_fix
    project.scenario("", CASE.replace("hold_back = 0.5", ""), fix=True)
    project.run("measure", "s.toml")
    project.scenario("", CASE, fix=True)
    ran = project.json("compare", "s.toml").json
    assert ran["cases"][0]["speaks_for"] == "these_rows"
    (doubt,) = (each for each in ran["doubts"] if each["kind"] == "shown_before")
    assert "show 12 of the 12 rows" in doubt["text"]
    assert MARKER in project.run("show", "B1").out


def test_only_the_engine_reads_a_held_back_run():
    source = Path(workbench.__file__).parent
    reading = re.compile(r"get_to_grade|\bFROM (run|step|request)\b")
    readers = (x for x in source.rglob("*.py") if reading.search(x.read_text()))
    assert {x.relative_to(source).parts[0] for x in readers} == {"engine", "store"}


@pytest.mark.parametrize(("rows", "share"), [(199, None), (200, 0.5)])
def test_a_new_case_on_a_long_dataset_holds_half_back(project, server, rows, share):
    write_rows(project, rows)
    arm = ArmAnswers(runner="openai", model="m", base_url=server.url, dataset="rows.csv")
    case = answers.CaseAnswers("{{ticket}}", answers.ANSWER, "expected")
    file = project.root / first_scenario(project.root, arm, case).scenario
    keys = ("second", "regression", read_columns(project.root, "rows.csv"), case)
    answers.add_new_case(load_scenario(file), *keys)
    scenario = load_scenario(file)
    assert {each.hold_back for each in scenario.cases} == {share}
    shown = next(each.row for each in scenario.cases if not each.held_back)
    assert answers.row_as_case(scenario, "rows", shown.name, "It fails")


def test_a_posted_comment_quotes_no_held_back_row(project, server, monkeypatch):
    write_rows(project)
    repository = Repository(project, cases=CASE.replace("target", "regression"))
    server.answer = lambda x: (
        f"wrong {x.prompt}" if "BROKEN" in x.system else "{0}-{2}".format(*x.prompt.split())
    )
    repository.break_prompt()
    github = GitHub(repository, monkeypatch)
    with closing(github.server):
        said(project, "gate", "s.toml", "--pr", "7")
    (comment,) = github.comments
    assert "plain ticket" in comment["body"] and MARKER not in comment["body"]
    assert any(MARKER in reply for reply in project.replies())


def test_a_race_shows_no_held_back_row(project, server):
    write_rows(project, 40)
    server.answer = right_with_the_fix
    project.scenario("", CASE)
    project.run("init", "--question", "Which?")
    for name in ("FIX", "other"):
        project.write(f"{name}.md", name)
        project.write(f"{name}.toml", f'extends = "s.toml"\n[proposed]\nsystem = "{name}.md"\n')
        project.run("add", f"{name} helps", "--scenario", f"{name}.toml")
    assert '"best": "H1"' in said(project, "race", "H1", "H2", "--json")
    assert any(MARKER in reply for reply in project.replies())
    for command in (["show", "B1"], ["rows", "B1", "--all"], ["report", "-o", "report.html"]):
        said(project, *command)
    assert MARKER not in everything_written(project)


def test_a_label_on_a_row_that_is_now_held_back_is_no_judges_example(project, server):
    write_rows(project, 4)
    project.write("tone.md", "Pass a polite reply.\n")
    server.answer = lambda x: f"About {x.prompt}"
    project.scenario("", CASE.replace("hold_back = 0.5", ""))
    project.run("init", "--question", "Why?")
    project.run("measure", "s.toml")
    for run in range(1, 5):
        assert project.run("label", f"R{run}", "bad").code == 0
    judge = f'judge = "tone.md", model = "judge", base_url = "{server.url}"'
    file = project.scenario("", CASE.replace('equals = "{{expected}}"', judge))
    scenario = load_scenario(file)
    written = write_examples(scenario, *judges_of(scenario))
    examples = "".join(x.read_text() for x in written.folder.rglob("*") if x.is_file())
    assert (written.bad, "plain ticket" in examples, MARKER in examples) == (2, True, False)
