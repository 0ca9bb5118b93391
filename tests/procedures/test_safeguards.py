"""By default, a pass rules out a modest drop, and an elimination spares a fix near the ceiling."""

import random
from collections import Counter

import pytest

from benchmarks import safeguards
from tests.procedures.test_metrics import PAID, case, sized
from tests.procedures.test_verdicts import hypothesis
from tests.support.datasets import DATASET, answering, tickets
from tests.support.github import Repository
from tests.support.project import NO_BAD
from tests.support.server import chat

ONE_AT_A_TIME = "concurrency = 1\n"
GRADED = 'graders = [{ contains = "good" }]'


@pytest.fixture(autouse=True)
def _seeded_order():
    random.seed(1)


def guards(number):
    return "".join(
        f'[[case]]\nname = "g{n}"\nprompt = "Go {n}."\n{GRADED}\n' for n in range(number)
    )


def failing(every, marker):
    """The arm with the marker fails every so many runs of each input. The other never does."""
    seen = Counter()

    def answer(received):
        seen[received.prompt] += marker in received.system
        fails = marker in received.system and seen[received.prompt] % every == 0
        return f"{'bad' if fails else 'good'} {received.number}"

    return answer


@pytest.mark.parametrize("cases", [1, 3, 5])
def test_cases_that_fall_from_95_to_75_percent_seldom_hold(cases):
    ended = safeguards.guards(cases, 0.95, 0.75, trials=40)
    assert ended.share["held"] <= 0.1
    assert ended.share["worse"] >= 0.85


def test_unchanged_cases_hold_within_the_reference_runs():
    assert safeguards.guards(1, 1, 1, trials=1).runs == 38
    assert safeguards.guards(5, 0.95, 0.95, trials=60).share["held"] >= 0.95


@pytest.mark.parametrize(("cases", "verdicts"), [(1, ["worse"]), (3, ["unclear"] * 3)])
def test_a_drop_that_no_case_shows_alone_fails_the_gate(project, server, cases, verdicts):
    repository = Repository(project, ONE_AT_A_TIME, guards(cases))
    server.answer = failing(5, "BROKEN")
    repository.break_prompt()
    ran = repository.gate()
    assert (ran.code, ran.verdicts) == (1, verdicts)


def test_the_gate_stops_at_a_broad_drop_but_names_a_broken_case(project, server):
    repository = Repository(project, ONE_AT_A_TIME, guards(6))
    slightly = failing(2, "BROKEN")
    server.answer = lambda x: "bad" if "BROKEN" in x.system and "0" in x.prompt else slightly(x)
    repository.break_prompt()
    ran = repository.gate()
    assert (ran.code, ran.verdicts) == (1, ["worse", *["unclear"] * 5])
    assert len(server.received) <= 70


def test_the_same_drop_eliminates_a_hypothesis_unless_max_drop_allows_it(project, server):
    for keys, status in (("", "eliminated"), ("max_drop = 0.5", "supported")):
        server.answer = failing(7, "FIX") if keys else failing(5, "FIX")
        name = f"{status}.toml"
        project.scenario(ONE_AT_A_TIME + keys, guards(2), fix=True, name=name)
        project.run("add", status, "--scenario", name)
        assert project.json("test", "H2" if keys else "H1").json["status"] == status


@pytest.mark.parametrize(
    ("keys", "cases", "said", "most"),
    [
        ("runs = 12", 1, "That rules out a drop of 15 points.", 38),
        ("", 3, "a mean drop of 15 points, and a drop of 50 points in any one.", 44),
        ("max_drop = 0.5", 1, "That rules out a drop of 50 points.", 14),
    ],
)
def test_a_passing_gate_names_what_it_ruled_out(project, server, keys, cases, said, most):
    Repository(project, ONE_AT_A_TIME + keys, guards(cases))
    project.write("base.md", "You write well.\n")
    ran = project.run("gate", "s.toml", "--base", "main")
    assert ran.code == 0
    assert said in " ".join(ran.out.split())
    assert len(server.received) <= most


def test_guards_that_stop_at_the_cap_have_not_held_and_resume(project, server):
    server.answer = lambda received: f"good {received.number}"
    project.scenario("budget_runs = 24", guards(2), fix=True)
    ran = project.json("compare", "s.toml")
    assert (ran.code, ran.verdicts) == (3, ["unclear"] * 2)
    project.scenario("budget_runs = 99", guards(2), fix=True)
    resumed = project.json("resume")
    assert (resumed.code, resumed.verdicts) == (0, ["held"] * 2)
    assert "a mean drop of 15 points" in resumed.json["summary"]
    assert project.json("regrade", "s.toml").verdicts == ["held"] * 2


def test_the_plan_shows_what_the_guards_cost(project):
    project.scenario("", guards(2), fix=True)
    plan = project.json("plan", "s.toml").json
    assert (plan["most_runs"], plan["mean_drop"]["drop"]) == (800, 0.15)
    assert 50 <= plan["expected_runs"] <= 75
    assert "a mean drop of 15 points" in " ".join(project.run("plan", "s.toml").out.split())


@pytest.mark.parametrize(
    ("keys", "own", "every", "verdict"),
    [
        ("defect_rate = 0.05", "", 20, "worse"),
        ("", "defect_rate = 0.05", 20, "worse"),
        ("", "defect_rate = 0.05", 999, "held"),
    ],
)
def test_the_gate_looks_as_hard_as_the_defect_rate_asks(project, server, keys, own, every, verdict):
    repository = Repository(project, keys, NO_BAD + own)
    server.answer = failing(every, "BROKEN")
    repository.break_prompt()
    ran = repository.gate()
    assert (ran.code, ran.verdicts) == (int(verdict == "worse"), [verdict])


def short_and_wrong(marker):
    return lambda x: f"no {x.number}" if marker in x.system else f"good {x.number} " * 9


def test_a_saving_whose_graders_fail_is_eliminated_and_not_adopted(project, server):
    server.answer = short_and_wrong("FIX")
    hypothesis(project, "", case("length", GRADED), fix=True)
    ran = project.json("test", "H1")
    assert (ran.json["status"], ran.verdicts) == ("eliminated", ["worse"])
    assert "its graders passed less often" in ran.json["summary"]
    refused = project.run("adopt", "H1")
    assert (refused.code, "eliminated" in refused.err) == (2, True)


def test_a_saving_whose_graders_fail_does_not_pass_the_gate(project, server):
    repository = Repository(project, "", case("length", GRADED))
    server.answer = short_and_wrong("BROKEN")
    repository.break_prompt()
    ran = repository.gate()
    assert (ran.code, ran.verdicts) == (1, ["worse"])


def test_a_saving_whose_graders_hold_is_supported(project, server):
    server.answer = lambda x: f"good {x.number} " * (1 if "FIX" in x.system else 9)
    hypothesis(project, "", case("length", GRADED), fix=True)
    ran = project.json("test", "H1")
    assert ran.json["status"] == "supported"
    assert "15 points in its graders' passes" in ran.json["summary"]


def test_a_perfect_fix_is_supported_though_the_first_rows_all_pass(project, server):
    tickets(project, 200)
    server.answer = answering(lambda row: row % 20, lambda row: True)
    hypothesis(project, "", DATASET, fix=True)
    assert project.json("test", "H1").json["status"] == "supported"


@pytest.mark.parametrize("keys", ["", "min_effect = 0.1"])
def test_a_dataset_that_fails_at_times_is_never_called_clean(keys):
    ended = safeguards.target(0.95, 1, trials=30, on_rows=True, keys=keys)
    assert ended.share["not_reproduced"] == ended.share["no_gain"] == 0


def test_a_dataset_is_clean_only_after_a_whole_pass(project, server):
    tickets(project, 60)
    server.answer = answering(lambda row: True, lambda row: True)
    hypothesis(project, "", DATASET, fix=True)
    ran = project.json("test", "H1")
    assert ran.verdicts == ["not_reproduced"]
    assert "60 of 60 rows" in ran.json["summary"]


@pytest.mark.parametrize(("before", "after", "on_rows"), [(0.95, 0.99, True), (0.9, 0.95, False)])
def test_a_fix_that_halves_rare_failures_is_not_eliminated(before, after, on_rows):
    assert safeguards.target(before, after, trials=60, on_rows=on_rows).share["no_gain"] <= 0.1


def test_an_arm_that_is_mostly_cheap_but_dearer_in_all_is_seldom_better():
    assert safeguards.half_price(0.05, trials=200).share["better"] <= 0.2


def test_the_first_run_of_each_arm_is_not_counted(project, server):
    usual = sized(100, 50)
    server.answer = lambda x: chat("x", tokens=900) if x.number <= 2 else usual(x)
    hypothesis(project, PAID.replace("concurrency = 1", "runs = 12"), case("cost"), fix=True)
    ran = project.json("test", "H1")
    assert ran.json["status"] == "supported"
    assert ran.json["cases"][0]["means"] == {"baseline": 0.1, "proposed": 0.05}
