"""An arm that crashes, refuses or says nothing in place of failing has not improved."""

from collections import Counter
from itertools import count

import pytest

from tests.procedures.blame.test_lines import PAID, with_rules
from tests.procedures.test_verdicts import GUARD, hypothesis, in_turn
from tests.support.github import Repository
from tests.support.models import use_seeded
from tests.support.project import NO_BAD, WITH_FIX
from tests.support.server import refusal

SEEDED = 'runner = "seeded"\nsystem = ["base.md"]\nconcurrency = 1\n'


def statuses(project, trials, cases=NO_BAD):
    """Each trial has a prompt of its own, so that none is a retest of another."""
    project.write("base.md", "You write.")
    project.write("fix.md", "FIX")
    found = Counter()
    for trial in range(trials):
        project.write(
            "notebook.toml", '[[hypothesis]]\nid = "H1"\nclaim = "c"\nscenario = "s.toml"'
        )
        project.write("s.toml", SEEDED + WITH_FIX + cases.replace('."', f' {trial}."'))
        ran = project.json("test", "H1").json
        if ran["stop"] == "errors":
            ran = project.json("resume").json
        found[ran["status"]] += 1
    return found


@pytest.mark.parametrize("instead", ["crash", "refuse"])
def test_turning_failures_into_dropped_runs_is_supported_at_most_alpha_of_the_time(
    project, monkeypatch, instead
):
    def behave(request, draw):
        if draw.random() < 0.6:
            return "pass"
        return instead if "FIX" in request.system else "fail"

    use_seeded(monkeypatch, behave)
    assert statuses(project, 60)["supported"] <= 60 * 0.05


@pytest.mark.parametrize("outage", ["scattered", "in one stretch"])
@pytest.mark.parametrize(("fix_works", "status"), [(True, "supported"), (False, "eliminated")])
def test_an_outage_in_both_arms_changes_no_verdict(project, monkeypatch, outage, fix_works, status):
    calls = count()

    def behave(request, draw):
        if draw.random() < 0.15 if outage == "scattered" else next(calls) % 23 in range(8, 12):
            return "crash"
        fixed = fix_works and "FIX" in request.system
        return "pass" if fixed or "Guard" in request.prompt else "fail"

    use_seeded(monkeypatch, behave, seed=2)
    found = statuses(project, 10, NO_BAD + GUARD)
    assert found == {status: 10}


@pytest.mark.parametrize("rule", ["sequential", "contracts", "noise-floor"])
def test_resuming_until_the_errors_are_gone_does_not_make_an_arm_better(project, server, rule):
    server.answer = in_turn("+-", "+!")
    hypothesis(project, f'rule = "{rule}"\nconcurrency = 1', fix=True)
    ran = project.json("test", "H1")
    for _ in range(6):
        assert (ran.json["status"], ran.verdicts) == ("inconclusive", ["unclear"])
        ran = project.json("resume", "B1")


@pytest.mark.parametrize("rule", ["sequential", "contracts", "noise-floor"])
def test_a_change_that_crashes_half_of_its_runs_passes_nowhere(project, server, rule):
    repository = Repository(project)
    repository.break_prompt()
    turns = count()
    server.answer = lambda got: refusal(400) if "BROKEN" in got.system and next(turns) % 2 else "ok"
    flags = [
        "--rule",
        rule,
        "--runs",
        6,
        "--allow-unclear",
        "--receipts",
        "out",
        "--junit",
        "j.xml",
    ]
    ran = repository.gate(*flags)
    assert (ran.code, ran.json["passed"]) == (3, False)
    assert project.run("receipts", "base.md", "--receipts", "out").code == 1
    assert "<error" in (project.root / "j.xml").read_text()


def test_a_bad_key_in_one_arm_is_not_held_against_it(project, server):
    server.answer = lambda got: refusal(401) if "FIX" in got.system else "bad"
    hypothesis(project, "concurrency = 1", fix=True)
    assert project.json("test", "H1").json["stop"] == "errors"
    server.answer = in_turn("-")
    ran = project.json("resume")
    assert (ran.json["status"], ran.counts("proposed")) == ("supported", [4, 0, 0, 0])


def test_blame_does_not_credit_a_line_that_only_turns_failures_into_errors(project, server):
    with_rules(project, bool, PAID + "concurrency = 1")
    turns = count()

    def answer(got):
        if next(turns) * 7 % 5 < 2:
            return f"good {got.number}"
        return refusal(400) if "Cite" in got.system else f"bad {got.number}"

    server.answer = answer
    assert not project.json("blame", "s.toml").json["confirmed"]


def test_a_finding_keeps_its_warnings_wherever_it_is_shown(project, server):
    server.answer = in_turn("+-", "+!")
    hypothesis(project, "concurrency = 1", fix=True)
    (warning,) = project.json("test", "H1").json["warnings"]
    (project.root / ".workbench").rename(project.root.parent / "store")
    (shown,) = project.json("notebook").json["hypotheses"]
    assert shown["warnings"] == shown["attempts"][0]["warnings"] == [warning]
    for command in (["notebook"], ["report"], ["report", "--format", "html"]):
        assert "The proposed arm had 10 errors" in project.run(*command).out
