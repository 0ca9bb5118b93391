"""`--receipts`, and the free check of them."""

import json
import shutil

import pytest

from tests.support.project import NO_BAD, fixed_by_proposed
from tests.support.server import refusal

QUICK = 'rule = "contracts"\nruns = 5'
GUARD = '[[case]]\nname = "guard"\nprompt = "Write."\ngraders = [{ min_length = 2 }]\n'
EARN = ("compare", "s.toml", "--receipts", "receipts")


@pytest.fixture(autouse=True)
def scenario(project, server):
    server.answer = fixed_by_proposed
    project.scenario(QUICK, NO_BAD + GUARD, fix=True)


def checked(project, path="fix.md"):
    ran = project.json("receipts", path)
    prompt = ran.json["prompts"][-1]
    assert ran.json["passed"] == (ran.code == 0)
    return ran.code, prompt["status"], prompt["why"]


def verdicts(project):
    files = (project.root / "receipts").rglob("*.json")
    return {json.loads(file.read_text())["verdict"] for file in files}


def test_a_receipt_holds_until_the_prompt_is_edited(project, server):
    assert checked(project)[:2] == (1, "missing")
    assert project.run(*EARN).code == 0
    paid = len(server.received)
    shutil.rmtree(project.root / ".workbench")
    project.write("fix.md", b"\xef\xbb\xbfFIX\r\n")
    assert checked(project, "s.toml") == (0, "pass", "passed in s.toml")
    project.write("fix.md", "FIX more\n")
    project.write("prompts/new.md", "New.")
    ran = project.run("receipts", "s.toml", "prompts")
    assert (ran.code, len(server.received)) == (1, paid)
    assert ran.out.splitlines()[:3] == [
        "✓ base.md: passed in s.toml",
        "✗ fix.md: it changed after s.toml tested it",
        "✗ prompts/new.md: no receipt in receipts names it",
    ]


def test_receipts_outlast_a_stop_and_hypotheses_keep_their_own(project, server):
    project.write("notebook.toml", 'format = 1\nquestion = "Why?"\n')
    project.write("other.md", "Other.")
    project.write("t.toml", 'extends = "s.toml"\n[proposed]\nsystem = ["base.md", "other.md"]')
    for file in ("s.toml", "t.toml"):
        project.run("add", f"{file} helps", "--scenario", file)
    server.answer = lambda _: refusal(401)
    assert project.run("test", "H1", "H2", "--receipts", "receipts").code == 3
    assert verdicts(project) == {"none"}
    server.answer = fixed_by_proposed
    assert [project.json("resume", x).verdicts[0] for x in ("B1", "B2")] == ["better", "no_gain"]
    assert checked(project)[0] == 0
    assert checked(project, "other.md")[2] == "in t.toml, the verdict on `clean` was no_gain"


@pytest.mark.parametrize("rule", ["contracts", "sequential"])
def test_a_target_that_never_reproduced_proves_nothing_though_its_guard_held(project, server, rule):
    server.answer = lambda got: f"good {got.number}"
    project.run(*EARN, "--rule", rule, "--runs", 20)
    assert "`clean` never reproduced" in checked(project)[2]
    (project.root / "receipts/s.receipts/clean.receipt.json").unlink()
    assert checked(project) == (1, "not_passed", "in s.toml, only 1 of its 2 cases have a receipt")


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ((*EARN, "--case", "clean"), "left out 1 case, such as `guard`"),
        ((*EARN, "--runs", 1), "noise could explain"),
        (("measure", *EARN[1:], "--arm", "proposed"), "only one arm"),
    ],
)
def test_a_lesser_batch_earns_no_pass(project, command, why):
    project.run(*command)
    code, status, said = checked(project)
    assert (code, status) == (1, "not_passed") and why in said


def test_an_exploratory_regrade_earns_no_pass(project):
    project.scenario(QUICK, NO_BAD.replace('not_contains = "bad"', 'contains = "x"'), fix=True)
    project.run(*EARN)
    project.scenario(QUICK, fix=True)
    assert project.json("regrade", "s.toml").verdicts == ["better"]
    assert verdicts(project) == {"fail"}
    project.run("resume", "B1")
    assert verdicts(project) == {"none"} and "exploratory" in checked(project)[2]


def test_the_baseline_alone_earns_no_pass(project):
    project.write("s.toml", (project.root / "s.toml").read_text().replace('"base.md", ', ""))
    project.run(*EARN)
    assert checked(project, "base.md") == (1, "not_passed", "in s.toml, it was only the baseline")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("receipts", "typo.md"), "typo.md does not exist"),
        (("receipts", "empty"), "no prompt files"),
        (("receipts", "fix.md", "--receipts", "broken"), "a.receipt.json is not a receipt"),
        (("receipts", "fix.md", "--receipts", "fix.md"), "is a file"),
        ((*EARN[:3], "fix.md/out"), "cannot be written"),
    ],
)
def test_bad_input_is_named_and_costs_nothing(project, server, command, message):
    (project.root / "empty").mkdir()
    project.write("broken/a.receipt.json", "<<<<<<< HEAD")
    ran = project.run(*command)
    assert (ran.code, server.received) == (2, []) and message in ran.err


def test_a_scenario_is_checked_with_its_cases_prompt_files(project):
    project.write("ask.md", "Write {{thing}}.")
    case = NO_BAD.replace('prompt = "Write."', 'prompt_file = "ask.md"\nvars = { thing = "it" }')
    project.scenario(QUICK, case, fix=True)
    project.run(*EARN)
    assert checked(project, "s.toml")[0] == 0
    project.write("ask.md", "Sing {{thing}}.")
    assert checked(project, "s.toml") == (1, "changed", "it changed after s.toml tested it")
