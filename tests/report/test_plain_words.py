"""Totals come first, figures agree with each other, and names are the true ones."""

import csv
import io
import re
import shutil
import threading

import pytest
from typer.main import get_command

from tests.graders.test_judge import Judged
from tests.graders.test_python import only_check
from tests.graders.test_python import write as python_grader
from tests.procedures.test_verdicts import hypothesis, in_turn
from tests.support.datasets import DATASET, KINDS, row_in, tickets
from tests.support.github import Repository
from tests.support.project import fixed_by_proposed
from tests.support.server import PRICE, chat, refusal
from workbench.cli import app
from workbench.runners.openai import OpenAIRunner
from workbench.store import batches
from workbench.store.database import Store

PRICED = f"budget_usd = 5\nmax_tokens = 20\n{PRICE}\n"
AS_CASES = DATASET.replace("dataset =", "cases_file =").replace("{{expected}}", "right")


def numbered_cases(how_many):
    return "".join(
        f'[[case]]\nname = "t{n:02}"\nkind = "target"\nprompt = "Ticket {n}."\n'
        'graders = [{ equals = "right" }]\n'
        for n in range(how_many)
    )


def right_if(holds):
    return lambda got: "right" if holds(row_in(got.prompt), "FIX" in got.system) else "wrong"


def said(ran):
    return " ".join(ran.out.split())


def markdown(project):
    return project.run("report", "--format", "markdown").out.replace("\u2060", "").replace("\\", "")


def test_a_verdict_has_one_set_of_counts_though_later_runs_are_stored(project, server):
    """The baseline's fifth run starts while the fix's fourth is held up."""
    fifth = threading.Event()

    def answer(received):
        same_arm = sum(each.system == received.system for each in server.received)
        if same_arm == 5:
            fifth.set()
        late = "FIX" in received.system and same_arm == 4
        return chat(fixed_by_proposed(received), wait_for=fifth if late else None)

    server.answer = answer
    hypothesis(project, "concurrency = 16", fix=True)
    out = said(project.run("test", "H1"))
    assert (
        len(project.replies()) > 8
        and "4/4 against the baseline's 0/4" in out
        and "Fisher" not in out
    )
    for page in (out, markdown(project).partition("## H1")[2]):
        counts = set(re.findall(r"\b\d+/\d+\b", page)) - {"5/10"}  # Those are its tokens.
        assert counts == {"0/4", "4/4"}


@pytest.mark.parametrize("cases", [numbered_cases(40), AS_CASES], ids=["cases", "cases_file"])
def test_a_measurement_of_many_gives_its_total_first_on_one_screen(project, server, cases):
    project.write("tickets.csv", "ticket\n" + "".join(f"Ticket {n}.\n" for n in range(40)))
    server.answer = right_if(lambda row, _: row < 10)
    project.scenario("runs = 1", cases)
    lines = project.run("measure", "s.toml").out.splitlines()
    assert re.match(r"Measured: (40 cases|triage) passed 25% .*10/40[^;]*$", lines[1])
    assert len(lines) <= 24 and any("Left out: 3" in line for line in lines)


def test_runs_that_went_wrong_are_told_apart_from_the_rate(project, server):
    tickets(project, 8)
    endings = {0: refusal(400), 1: chat("ship", finish="length"), 2: chat("acc", finish="length")}
    server.answer = lambda got: endings.get(row_in(got.prompt)) or KINDS[row_in(got.prompt) % 4]
    project.scenario("runs = 1", DATASET)
    assert project.json("measure", "s.toml").json["summary"] == (
        "Measured: triage passed 71% (5/7 on 7 of 8 rows), with 1 error and 2 replies cut short."
    )


def test_the_compare_table_adds_up_every_target(project, server):
    server.answer = right_if(lambda row, fixed: row != 3 if fixed else row == 0)
    hypothesis(project, 'rule = "contracts"\nruns = 1', numbered_cases(4), fix=True)
    project.run("test", "H1")
    assert re.search(r"\| H1 \| [^|]+ \| 75% \(\d+–\d+\) \| 4 \|", markdown(project))


def test_a_report_puts_deciding_cases_first_and_says_what_it_left_out(project, server):
    server.answer = right_if(lambda row, fixed: fixed != (row == 33))
    hypothesis(project, 'rule = "contracts"\nruns = 1', numbered_cases(35), fix=True)
    project.run("test", "H1")
    report = markdown(project)
    assert re.findall(r"^\| (t\d\d) ", report, re.MULTILINE)[0] == "t33"
    assert "Left out: 5 more cases." in report


def test_a_measurement_is_reported_and_exported_under_its_true_arm(project, server):
    server.answer = fixed_by_proposed
    project.scenario("runs = 2", fix=True)
    project.write("notebook.toml", "format = 1\n")
    out = project.run("measure", "s.toml", "--arm", "proposed").out
    assert "proposed" in out and "baseline" not in out + project.run("show", "B1").out
    project.run("report", "-o", "runs.csv")
    rows = csv.DictReader(io.StringIO((project.root / "runs.csv").read_text("utf-8-sig")))
    assert [row["scenario_arm"] for row in rows] == ["proposed"] * 2
    for _ in ("here", "in a clone"):
        assert re.search(r"## B1: measure s.toml.*\| proposed \| 2/2", markdown(project), re.DOTALL)
        assert "B1: measure s.toml" in project.run("report", "--format", "html").out
        shutil.rmtree(project.root / ".workbench", ignore_errors=True)


@pytest.mark.parametrize(
    ("baseline", "fix", "status", "word"),
    [
        ("-", True, "supported", "supported"),
        ("-", False, "supported", "reproduced"),
        ("+", False, "eliminated", "not seen"),
    ],
)
def test_a_defect_that_exists_reads_unlike_a_fix_that_works(
    project, server, baseline, fix, status, word
):
    server.answer = in_turn(baseline)
    hypothesis(project, fix=fix)
    pages = [project.run(*command).out for command in (["test", "H1"], ["notebook"], ["ledger"])]
    for page in (*pages, markdown(project)):
        assert word in page.lower()
        assert ("supported" in page.lower()) == fix
    assert project.json("notebook").json["hypotheses"][0]["status"] == status


def test_a_regrade_leaves_a_batchs_duration_and_its_runs_seconds_alone(project):
    def times():
        store = Store(project.root)
        seconds = batches.get(store, 1).seconds
        store.close()
        return seconds, project.rows("SELECT seconds FROM run")

    project.graded_by('contains = "fine"')
    project.run("measure", "s.toml")
    before = times()
    project.graded_by('contains = "good"')
    assert project.json("regrade", "s.toml").counts() == [0, 1, 0, 0]
    assert times() == before and before[0] > 0


def test_no_call_waits_in_its_runners_own_queue(project, server, monkeypatch):
    """Such a wait would count as the call's time."""
    monkeypatch.setattr(OpenAIRunner, "most_at_once", 1)
    server.answer = lambda _: chat("fine", delay=0.02)
    project.scenario("runs = 4\nconcurrency = 4")
    assert project.json("measure", "s.toml").counts() == [4, 0, 0, 0]
    assert server.most_in_flight == 1


def test_a_baseline_that_never_fails_is_explained_in_plain_words(project):
    project.scenario(fix=True)
    compared = said(project.run("compare", "s.toml"))
    assert "no fix can be tested on this input" in compared and "fixture" not in compared
    assert re.search(
        r"Finds probably nothing: the baseline passes about \d+% of runs already",
        said(project.run("plan", "s.toml")),
    )


def test_a_plan_does_not_take_reservations_for_past_bills(project, server):
    server.answer = lambda _: chat("fine", usage=False)
    project.scenario(f"{PRICED}runs = 2")
    project.run("measure", "s.toml")
    plan = project.json("plan", "s.toml").json
    assert (plan["past_runs"], plan["by_reservations"]) == (0, True)
    assert "this goes by reservations" in said(project.run("plan", "s.toml"))


def test_a_plan_counts_judge_calls(project):
    Judged(project).write(top='rule = "contracts"', fix=True)
    assert project.json("plan", "s.toml").json["most_judge_calls"] == 2
    assert "Judge calls 2; the cost includes them" in said(project.run("plan", "s.toml"))


@pytest.mark.parametrize("message", ["too long", r"too long\nby far"])
def test_a_python_asserts_message_is_given_once(project, message):
    python_grader(project, f"def grade(output):\n    assert False, '{message}'\n")
    assert project.run("measure", "s.toml").out.count("too long") == 1
    assert len(only_check(project)["lines"]) == 1


def test_a_gates_calibration_error_names_the_users_path(project, server):
    judge = f'judge = "tone.md", model = "judge", base_url = "{server.url}"'
    cases = f'[[case]]\nname = "c"\nprompt = "Greet."\ngraders = [{{ {judge} }}]\n'
    files = {"tone.md": "Polite.", "tone.fixtures/pass/1.md": "Hi", "tone.fixtures/fail/1.md": "No"}
    Repository(project, cases=cases, files=files).break_prompt()
    ran = project.run("gate", "s.toml", "--base", "main")
    assert ran.code == 2 and "`workbench calibrate s.toml`" in ran.out + ran.err
    assert not re.search(r"/\S*(tone\.md|s\.toml)", ran.out + ran.err)


def test_help_lists_every_command_once_under_a_task(project):
    out = project.run("--help").out
    listed = re.findall(r"^  ([a-z][a-z-]+)  ", out, re.MULTILINE)
    assert sorted(listed) == sorted(get_command(app).commands)
    assert re.search(r"Test a fix:\n(  .*\n)*  race ", out) and "..." not in out.split("Start:")[1]
