"""An early stop gives a range and no size. A full measurement of both arms gives the size."""

import json
import random
import re

import pytest

from benchmarks import sizes
from benchmarks.simulated_rows import Rows
from tests.procedures.test_verdicts import hypothesis
from tests.support.datasets import DATASET, answering, tickets
from tests.support.models import skip_http
from tests.support.project import NO_BAD, fixed_by_proposed
from workbench.evidence.figures import gain_at_any_stop
from workbench.scenario.loading.load import load_scenario
from workbench.tui.follower import Follower
from workbench.tui.snapshot import Pick

BOTH = ("measure", "s.toml", "--arm", "both")
OFFER = "workbench measure s.toml --arm both"
GUARD = NO_BAD.replace("clean", "guard").replace("target", "regression").replace("Write", "Read")


def words(text):
    return " ".join(text.split())


def standing(project):
    return project.json("notebook").json["hypotheses"][0]


def in_the_app(project):
    follower = Follower(project.root)
    shown, _ = follower.look(Pick(hypothesis="H1"))
    follower.close()
    return shown


def report(project, name="r.md"):
    project.run("report", "-o", name)
    return (project.root / name).read_text()


@pytest.fixture
def supported_on_rows(project, server):
    tickets(project, 40)
    server.answer = answering(lambda row: row < 10, lambda row: row < 36)
    hypothesis(project, "", DATASET, fix=True)
    return project.run("test", "H1")


def test_no_view_of_an_early_stop_has_a_pass_rate(project, supported_on_rows):
    printed = words(supported_on_rows.out)
    assert re.search(
        r"Supported: passes rose by between \d+ and \d+ points on these 40 rows", printed
    )
    assert "size of the change is not known" in printed and OFFER in printed
    views = [printed, project.run("notebook").out, project.run("rows", "B1").out, report(project)]
    for view in views:
        assert not re.search(r"\d%", view.replace("95% interval", ""))
    assert '<circle class="mark"' not in report(project, "r.html")
    shown = in_the_app(project)
    assert "%" not in shown.hypotheses[0].lead
    assert shown.evidence.cases[0].dataset.gain.mean is None
    assert any("Press M" in line for line, _ in shown.evidence.caveats)
    assert standing(project)["size_known"] is False


def test_measuring_every_row_gives_the_size_everywhere(project, supported_on_rows):
    before = standing(project)
    measured = project.json(*BOTH)
    assert (measured.code, measured.json["runs"], measured.verdicts) == (0, 80, [None])
    assert measured.json["cases"][0]["size_known"] is True
    now, said = standing(project), "passes went from 25% to 90% on all 40 rows"
    assert (now["status"], now["attempts"]) == ("supported", before["attempts"])
    assert now["size_known"] and now["sizes"]["triage"]["counted"]["proposed"] == [36, 40]
    assert said in now["summary"] and "not known" not in now["summary"]
    assert said in report(project) and "| 90% (76–97) | 40 |" in report(project)
    assert in_the_app(project).hypotheses[0].lead == "B1: The fix works: 25% → 90% pass"
    assert OFFER not in words(project.run("notebook").out)
    assert said in words(project.run("adopt", "H1", "--yes").out)


def test_a_gain_on_held_back_rows_speaks_for_new_inputs(project, server):
    tickets(project, 80)
    server.answer = answering(lambda row: row % 3 == 0, lambda row: True)
    hypothesis(project, "", f"{DATASET}hold_back = 0.5", fix=True)
    ran = project.json("test", "H1").json
    seen = ran["cases"][0]["rows_seen"]
    said = f"on new inputs like these, confirmed on {seen} rows that you were never shown"
    assert said in ran["summary"]
    assert project.json(*BOTH).json["runs"] == 160
    assert "on all 80 rows" in standing(project)["summary"]


def test_a_measurement_of_each_arm_serves_too(project, supported_on_rows):
    project.run("measure", "s.toml")
    assert not standing(project)["size_known"]
    project.run("measure", "s.toml", "--arm", "proposed")
    assert "by B2 and B3, passes went from 25% to 90%" in standing(project)["summary"]


def test_a_measurement_of_other_arms_is_not_the_size(project, supported_on_rows):
    project.write("fix.md", "FIX, and more\n")
    project.run(*BOTH)
    project.write("fix.md", "FIX\n")
    assert standing(project)["sizes"] == {}


def test_a_measurement_leaves_out_the_rows_that_a_prompt_holds(project, server):
    rows = [f"Ticket {n}. It has been lost for a whole week now." for n in range(12)]
    project.write("tickets.csv", "Ticket,Expected\n" + "".join(f"{x},billing\n" for x in rows))
    project.scenario("", DATASET, fix=True)
    project.write("fix.md", "\n".join(rows[:2]))
    assert project.json(*BOTH).json["runs"] == 20


def test_a_cases_file_with_pasted_rows_is_given_no_size(project, server, monkeypatch):
    skip_http(monkeypatch, server)
    tickets(project, 40)
    server.answer = answering(lambda row: row % 2, lambda row: True)
    hypothesis(project, "", DATASET.replace("dataset", "cases_file"), fix=True)
    rows = [case.row.text for case in load_scenario(project.root / "s.toml").cases]
    project.write("fix.md", "FIX\n" + "\n".join(rows[:6:2]))
    assert project.json("test", "H1").json["status"] == "supported"
    assert project.json(*BOTH).code == 0
    assert not standing(project)["sizes"]
    assert OFFER not in words(project.run("notebook").out)


def test_one_input_gets_100_new_pairs_under_the_cap_and_resumes(project, server):
    server.answer = fixed_by_proposed
    hypothesis(project, "budget_runs = 60", NO_BAD, fix=True)
    tested = project.json("test", "H1", "--receipts", "receipts").json
    (case,) = tested["cases"]
    assert case["size_known"] is False and 0 < case["gain_interval"][0] < 0.1
    (receipt,) = project.root.glob("receipts/*/*.json")
    receipt = json.loads(receipt.read_text())
    assert (receipt["size_known"], receipt["doubts"]) == (False, tested["doubts"])
    stopped = project.json(*BOTH)
    assert (stopped.code, stopped.json["runs"] + tested["runs"]) == (3, 60)
    assert not standing(project)["size_known"]
    finished = project.json("topup", "s.toml", 0, "--runs", 200, "--resume")
    assert (finished.counts(), finished.counts("proposed")) == ([0, 100, 0, 0], [100, 0, 0, 0])
    assert "from 0% to 100% on 100 pairs of runs" in standing(project)["summary"]


def test_a_cases_file_shares_the_pairs_and_guards_are_not_run(project):
    tickets(project, 50)
    project.scenario("", DATASET.replace("dataset", "cases_file") + GUARD, fix=True)
    measured = project.json(*BOTH).json
    assert measured["runs"] == 200 and "guard" not in [x["name"] for x in measured["cases"]]


def test_one_arm_cannot_be_measured_as_two(project, server):
    project.scenario()
    assert project.run(*BOTH).code == 2 and not server.received


def test_an_elimination_names_its_margin_and_its_risk_and_offers_the_size(project, server):
    server.answer = lambda received: f"bad {received.number}"
    hypothesis(project, "beta = 0.08", NO_BAD, fix=True)
    printed = words(project.run("test", "H1").out)
    assert "Eliminated: a gain of 30 points or more is ruled out on this input" in printed
    assert "missed at most 8% of the time" in printed and OFFER in printed


@pytest.mark.parametrize("rates", [(0.5, 0.5), (0.1, 0.6), (0.95, 0.99)])
def test_the_interval_holds_at_every_look(rates):
    draw, missed = random.Random(1), 0
    for _ in range(200):
        passes, ever = [0, 0], False
        for runs in range(1, 31):
            passes = [n + (draw.random() < rate) for n, rate in zip(passes, rates, strict=True)]
            low, high = gain_at_any_stop(*((n, runs) for n in passes))
            ever |= not low <= rates[1] - rates[0] <= high
        missed += ever
    assert missed <= 0.05 * 200
    assert high - low < 1


def test_the_measured_gain_is_right_where_the_early_one_is_not():
    (_, true, early, *_), targets = sizes.check("One input", Rows([0.5], [0.7]), 200)
    assert all(targets.values()) and float(early) > float(true) + 10


@pytest.mark.parametrize("keys", ["", "hold_back = 0.5"])
def test_pasted_failures_give_a_size_only_on_held_back_rows(project, server, keys):
    tickets(project, 80)
    server.answer = answering(lambda row: row % 2, lambda row: True)
    hypothesis(project, "", f"{DATASET}\n{keys}", fix=True)
    rows = [case.row for case in load_scenario(project.root / "s.toml").cases]
    pasted = [row.text for row in rows[::2] if not row.held_back][:15]
    project.write("fix.md", "FIX\n" + "\n".join(pasted))
    assert project.json("test", "H1").json["status"] == "supported"
    measured, held_back = project.json(*BOTH).json, sum(row.held_back for row in rows)
    now = standing(project)
    assert measured["cases"][0]["size_known"] == now["size_known"] == bool(keys)
    assert ("Measured in full" in now["summary"]) == bool(keys)
    if keys:
        assert f"on {held_back} pairs of runs on the held-back rows" in now["summary"]
        assert measured["runs"] == 2 * held_back
    else:
        assert "overstates the baseline and understates a gain" in measured["summary"]
        assert OFFER not in words(project.run("notebook").out)


def test_a_test_that_its_cap_stopped_does_not_say_that_it_stopped_at_the_verdict(project, server):
    server.answer = fixed_by_proposed
    project.scenario("budget_runs = 14\nconcurrency = 1", NO_BAD + GUARD, fix=True)
    project.run("add", "It helps", "--scenario", "s.toml")
    ran = project.json("test", "H1")
    assert (ran.json["stop"], ran.verdicts[0]) == ("budget", "better")
    assert "at the verdict" not in ran.json["summary"] + project.run("resume", "B1").out
