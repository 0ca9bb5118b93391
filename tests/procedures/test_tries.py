"""One fix after another on the same baseline: later wins are confirmed, and screening is cheap."""

import itertools
import random
import re
import shutil
import sqlite3
import time
from contextlib import closing
from unittest.mock import patch

import pytest

from benchmarks.tries import ever_supported
from tests.procedures.test_race import ONE_INPUT, PAID, always, arm_of, right_on, rivals
from tests.procedures.test_verdicts import hypothesis, in_turn
from tests.support.datasets import DATASET, answering, row_in, tickets
from tests.support.models import skip_http
from workbench.evidence import tries
from workbench.store.runs import STORED_FOR_S

ONE_AT_A_TIME = "concurrency = 1"
HELD_BACK = DATASET + "hold_back = 0.5\n"


@pytest.fixture(autouse=True)
def _seeded_order():
    random.seed(1)


def lucky_for(runs):
    """An arm that is right in its first runs, and from then on no better than the baseline."""
    made = itertools.count()
    return lambda row: next(made) < runs or row % 2


def sent_since(server, start, arm):
    return [row_in(each.prompt) for each in server.received[start:] if arm_of(each) == arm]


def case_of(ran):
    return ran.json["cases"][0]


def test_the_fifteenth_edit_that_does_nothing_is_not_supported_by_luck(project, server):
    rivals(project, "a", ONE_AT_A_TIME, ONE_INPUT)
    server.answer = right_on()
    for edit in range(14):
        project.write("a.md", f"<a> {edit}")
        assert project.json("test", "H1").json["status"] == "eliminated"
    project.write("a.md", "<a> the last")
    server.answer = right_on(a=lucky_for(4))
    ran = project.json("test", "H1")
    assert (ran.code, ran.json["status"], ran.verdicts) == (3, "inconclusive", ["unclear"])
    assert case_of(ran)["screening"] == {"baseline": [0, 4], "proposed": [4, 4]}
    assert case_of(ran)["try_number"] == 15
    assert "fresh runs did not confirm a gain" in ran.json["summary"]
    assert project.run("adopt", "H1", "--yes").code == 2


@pytest.fixture
def second_try(project, server):
    """H1 did nothing on one input. H2 always works."""
    rivals(project, "ab", f"{PAID}{ONE_AT_A_TIME}", ONE_INPUT)
    server.answer = right_on(b=always)
    assert project.json("test", "H1").json["status"] == "eliminated"
    return project


@pytest.mark.parametrize("forgotten", [None, ".workbench", "finding"])
def test_a_second_win_is_confirmed_on_fresh_runs(second_try, forgotten):
    if forgotten == ".workbench":
        shutil.rmtree(second_try.root / forgotten)
    elif forgotten:
        text = (second_try.root / "notebook.toml").read_text()
        second_try.write("notebook.toml", text.partition("[[finding]]")[0])
    ran = second_try.json("test", "H2")
    assert (ran.json["status"], ran.json["runs"]) == ("supported", 16)
    assert (ran.counts("baseline"), ran.counts("proposed")) == ([0, 4, 0, 0], [4, 0, 0, 0])
    assert "try 2 on this baseline" in ran.json["summary"]
    assert second_try.json("test", "H2").json["runs"] == 8  # A win that stands is only checked.


def test_another_baseline_starts_the_count_again(second_try):
    second_try.write("base.md", "You write well.")
    assert second_try.json("test", "H2").json["runs"] == 8


def test_compare_counts_as_a_try_and_is_confirmed_too(project, server):
    rivals(project, "abc", ONE_AT_A_TIME, ONE_INPUT)
    server.answer = right_on(b=lucky_for(4), c=always)
    project.run("compare", "a.toml")
    lucky = project.json("compare", "b.toml")
    assert (lucky.code, lucky.verdicts) == (3, ["unclear"])
    assert case_of(project.json("test", "H3"))["try_number"] == 3


def test_hypotheses_named_in_one_command_count_each_other(project, server):
    rivals(project, "abc", ONE_AT_A_TIME, ONE_INPUT)
    server.answer = right_on(a=always, c=always)
    each = project.json("test", "H1", "H2", "H3").json
    assert [(x["cases"][0]["try_number"], x["status"]) for x in each] == [
        (1, "supported"),
        (2, "eliminated"),
        (3, "supported"),
    ]


def test_a_later_race_confirms_its_winner(project, server):
    rivals(project, "abc", ONE_AT_A_TIME, ONE_INPUT)
    server.answer = right_on(b=always, c=lucky_for(5))
    project.run("test", "H1")
    project.run("race", "H2", "H3")
    statuses = [each["status"] for each in project.json("notebook").json["hypotheses"]]
    assert statuses == ["eliminated", "supported", "inconclusive"]


@pytest.mark.parametrize("cap", ["0.06", "0.085", "0.12"])
def test_the_cap_stops_either_stage_and_resume_and_regrade_come_to_the_same(second_try, cap):
    stopped = second_try.json("test", "H2", "--budget-usd", cap)
    assert (stopped.json["stop"], stopped.json["status"]) == ("budget", "inconclusive")
    for command in (["resume", "--budget-usd", "5"], ["regrade", "b.toml"]):
        ran = second_try.json(*command)
        assert (ran.json["status"], ran.json["runs"]) == ("supported", 16)
        assert case_of(ran)["screening"]["proposed"] == [4, 4]


def test_fast_runs_of_the_screening_never_enter_the_confirmation(second_try, server):
    server.answer = right_on(b=lucky_for(0))
    assert second_try.json("test", "H2", "--fast", "--concurrency", 8).json["status"] != "supported"
    second_try.write("b.md", "<c>")
    server.answer = right_on(c=always)
    assert second_try.json("test", "H2", "--fast", "--concurrency", 8).code == 0
    stages = second_try.rows("SELECT confirms FROM run WHERE batch = 3 ORDER BY id")
    assert stages == sorted(stages) and stages.count((1,)) >= 8


def test_the_plan_has_the_cost_of_confirming(second_try):
    second = second_try.json("plan", "b.toml").json
    assert "try 2 on this baseline" in second_try.run("plan", "b.toml").out
    second_try.write("base.md", "You write well.")
    first = second_try.json("plan", "b.toml").json
    assert (first["try_number"], second["try_number"]) == (1, 2)
    assert all(second[runs] > 1.5 * first[runs] for runs in ("expected_runs", "most_runs"))


def test_a_win_on_a_reused_baseline_is_confirmed_on_fresh_pairs(project, server):
    rivals(project, "a", ONE_AT_A_TIME, ONE_INPUT)
    server.answer = right_on()
    project.run("measure", "base.toml")
    server.answer = right_on(baseline=always, a=always)  # The model has drifted.
    ran = project.json("test", "H1", "--reuse-baseline")
    assert case_of(ran)["screening"] == {"baseline": [0, 4], "proposed": [4, 4]}
    assert ran.json["status"] == "inconclusive"


@pytest.fixture
def on_rows(project, server):
    """H1 did nothing on 200 rows, and left its baseline's runs in the store."""
    rivals(project, "ab", ONE_AT_A_TIME)
    server.answer = right_on()
    assert project.json("test", "H1").json["status"] == "eliminated"
    return len(server.received)


def test_a_useless_second_fix_pays_only_for_its_own_arm(project, server, on_rows):
    ran = project.json("test", "H2")
    assert (ran.json["status"], ran.json["runs"]) == ("eliminated", on_rows / 2)
    assert sent_since(server, on_rows, "b") == sent_since(server, 0, "a")
    assert "came from earlier batches" in ran.json["summary"]
    assert "if the model has not changed since the baseline ran, a real" in ran.json["summary"]
    assert project.json("test", "H2").json["runs"] == on_rows  # A retest is all fresh.


@pytest.mark.parametrize("form", ["dataset", "cases_file"])
def test_other_arms_that_were_measured_on_the_rows_count_as_tries(
    project, server, monkeypatch, form
):
    rivals(project, "abc", "", DATASET.replace("dataset", form))
    tickets(project, 24)
    project.write("c.md", "FIX")
    server.answer = answering(lambda row: row < 2, always)
    skip_http(monkeypatch, server)
    for name, arm in (("a", "proposed"), ("a", "both"), ("b", "both"), ("c", "proposed")):
        assert project.run("measure", f"{name}.toml", "--arm", arm, "--runs", 1).code == 0
    assert "It was try 3 on this baseline" in project.json("test", "H3").json["summary"]


def test_stored_runs_expire(project, on_rows):
    with patch("time.time", return_value=time.time() + STORED_FOR_S):
        assert project.json("test", "H2").json["runs"] == on_rows


def test_drift_since_the_stored_runs_is_no_win(project, server, on_rows):
    server.answer = right_on(baseline=lambda row: row % 8, b=lambda row: row % 8)
    ran = project.json("test", "H2")
    assert (ran.json["status"], ran.verdicts) == ("inconclusive", ["unclear"])
    assert case_of(ran)["screening"]


def test_a_real_second_fix_on_rows_is_confirmed_with_no_stored_run(project, server, on_rows):
    server.answer = right_on(b=always)
    ran = project.json("test", "H2")
    assert ran.json["status"] == "supported" and "earlier batches" not in ran.json["summary"]
    copies = "SELECT DISTINCT confirms FROM run WHERE origin IS NOT NULL"
    assert project.rows(copies) == [(0,)]


def test_only_a_fix_that_passed_its_screening_meets_the_held_back_rows(project, server):
    rivals(project, "abc", ONE_AT_A_TIME, HELD_BACK)
    server.answer = right_on(b=always, c=always)
    useless, real, another = (project.json("test", f"H{number}") for number in (1, 2, 3))
    assert (useless.json["status"], case_of(useless)["speaks_for"]) == ("eliminated", "these_rows")
    assert (real.json["status"], case_of(real)["speaks_for"]) == ("supported", "new_inputs")
    shown, held = ({*project.rows("SELECT row FROM run WHERE confirms = ?", x)} for x in (0, 1))
    assert shown and held and not shown & held
    assert "held-back rows were already used by 1 earlier test" in another.json["summary"]


def test_a_fix_that_fits_only_the_shown_rows_is_not_supported(project, server):
    rivals(project, "a", ONE_AT_A_TIME, HELD_BACK)
    in_screening = "SELECT max(confirms) FROM run"
    server.answer = right_on(a=lambda row: row % 2 or project.rows(in_screening) == [(0,)])
    ran = project.json("test", "H1")
    assert ran.json["status"] == "inconclusive"
    assert "the held-back rows did not confirm a gain" in ran.json["summary"]


def test_a_prompt_that_holds_many_shown_rows_goes_straight_to_the_held_back_ones(project, server):
    rivals(project, "a", ONE_AT_A_TIME, HELD_BACK)
    project.write("a.md", "<a>\n" + "".join(f"Ticket {row}.\n" for row in range(0, 60, 2)))
    server.answer = right_on(a=always)
    ran = project.json("test", "H1")
    assert (ran.json["status"], case_of(ran)["speaks_for"]) == ("supported", "new_inputs")
    assert case_of(ran)["screening"] is None


def status_now(project):
    return project.json("notebook").json["hypotheses"][0]


@pytest.mark.parametrize("cases", [ONE_INPUT, DATASET], ids=["one input", "rows"])
def test_a_retest_can_overturn_an_elimination(project, server, cases):
    rivals(project, "a", ONE_AT_A_TIME, cases)
    server.answer = right_on()
    first = project.json("test", "H1")
    server.answer = right_on(a=always)
    assert (first.json["status"], project.json("test", "H1").code) == ("eliminated", 0)
    assert status_now(project)["status"] == "supported"
    assert "outweighs B1" in status_now(project)["summary"]
    assert project.run("adopt", "H1", "--yes").code == 0


def test_a_support_that_was_contradicted_needs_more_evidence_to_come_back(project, server):
    hypothesis(project, ONE_AT_A_TIME, fix=True)
    runs, statuses = [], []
    for proposed in "+-+":
        server.answer = in_turn("-", proposed)
        runs.append(project.json("test", "H1").json["runs"])
        statuses.append(status_now(project)["status"])
    assert statuses == ["supported", "inconclusive", "supported"] and runs[2] > runs[0]


def test_harm_to_a_guard_is_overturned_only_by_support_that_is_two_batches_ahead(project, server):
    guard = '[[case]]\nname = "g"\nprompt = "Ticket 1."\ngraders = [{ equals = "shipping" }]\n'
    rivals(project, "a", ONE_AT_A_TIME, ONE_INPUT + guard)
    server.answer = right_on(a=lambda row: row == 0)
    assert project.json("test", "H1").json["status"] == "eliminated"
    server.answer, statuses = right_on(a=always), []
    for _ in range(3):
        assert project.json("test", "H1").json["status"] == "supported"
        statuses.append(status_now(project)["status"])
    assert statuses == ["inconclusive", "inconclusive", "supported"]


def as_an_earlier_release_left_it(project):
    text = (project.root / "notebook.toml").read_text()
    project.write("notebook.toml", re.sub(r'contest = "\w+",? ?', "", text).encode())
    with closing(sqlite3.connect(project.root / ".workbench/store.sqlite")) as store, store:
        store.execute("UPDATE batch_record SET design = json_remove(design, '$.cases[0].contest')")


def test_the_tries_of_an_earlier_release_count(second_try):
    as_an_earlier_release_left_it(second_try)
    assert case_of(second_try.json("test", "H2"))["try_number"] == 2


def test_an_earlier_release_s_win_after_other_tries_is_doubted_until_it_is_repeated(second_try):
    def doubted():
        shown = second_try.json("notebook").json["hypotheses"][1]
        return "many_tries" in [doubt["kind"] for doubt in shown["doubts"]]

    second_try.run("test", "H2")
    assert not doubted()
    as_an_earlier_release_left_it(second_try)
    assert doubted()
    second_try.run("test", "H2")
    assert not doubted()


def test_adding_and_sorting_rows_does_not_start_the_count_again(project, on_rows):
    head, *rows = (project.root / "tickets.csv").read_text().splitlines()
    project.write("tickets.csv", "\n".join([head, "Ticket 200.,billing,chat", *rows[::-1]]))
    assert project.json("plan", "b.toml").json["try_number"] == 2


def test_each_further_claim_of_no_worse_takes_more_evidence(project, server):
    rivals(project, "abcd", ONE_AT_A_TIME, ONE_INPUT.replace("target", "regression"))
    server.answer = right_on(baseline=always, a=always, b=always, c=always, d=always)
    each = [project.json("test", name).json for name in ("H1", "H2", "H3", "H1")]
    assert {x["status"] for x in each} == {"supported"}
    first, second, third, again = (x["runs"] for x in each)
    assert again == first < second < third
    assert "“no worse” took more evidence" in each[2]["summary"]
    shutil.rmtree(project.root / ".workbench")
    assert project.json("test", "H4").json["runs"] > third
    project.scenario(ONE_AT_A_TIME, ONE_INPUT, name="base.toml")
    assert project.json("plan", "a.toml").json["try_number"] == 1


@pytest.mark.parametrize(
    "cases",
    [DATASET.replace("dataset", "cases_file"), DATASET.replace("target", "regression")],
    ids=["cases_file", "guard"],
)
def test_a_claim_that_has_no_confirmation_takes_no_stored_run(project, server, cases):
    rivals(project, "a", "", cases)
    tickets(project, 30)
    server.answer = right_on(baseline=lambda row: row % 3 == 0)
    project.run("measure", "base.toml", "--runs", 4)
    # The model has drifted, and the change does harm.
    server.answer = right_on(baseline=always, a=lambda row: row % 3 < 2)
    assert project.json("test", "H1", "--reuse-baseline").json["status"] == "eliminated"


def test_ten_useless_edits_are_seldom_supported():
    assert ever_supported(1, False, edits=10, trials=200) <= 0.1
    assert ever_supported(20, False, edits=10, trials=40) <= 0.1


def test_the_shares_of_all_tries_together_stay_within_their_bounds():
    later = range(2, 10_000)
    assert sum(map(tries.share_of_try, later)) < 0.5
    for alpha in (0.01, 0.05, 0.2):
        assert sum(alpha * tries.share_to_confirm(number, alpha) for number in later) < 1
