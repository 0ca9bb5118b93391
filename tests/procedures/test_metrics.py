"""A case can be judged by a number, and "no worse" can be a hypothesis's claim."""

import random

import pytest

from tests.procedures.test_verdicts import hypothesis
from tests.support.datasets import DATASET, answering, row_in, tickets
from tests.support.models import skip_http
from tests.support.server import PRICE, chat, refusal

PAID = f"max_tokens = 1000\n{PRICE}\nbudget_usd = 500\nconcurrency = 1\n"
GUARD = DATASET.replace('"target"', '"regression"')


@pytest.fixture(autouse=True)
def _seeded_order():
    random.seed(1)


def case(metric, keys="min_effect = 0.2", kind="target"):
    return f'[[case]]\nname = "c"\nkind = "{kind}"\nprompt = "Go."\nmetric = "{metric}"\n{keys}\n'


def sized(before, after):
    def answer(received):
        size = after if "FIX" in received.system else before
        return chat("x" * size, tokens=size)

    return answer


@pytest.mark.parametrize(
    ("metric", "said"),
    [
        ("cost", "% lower on this input"),
        ("output_tokens", "the typical output was 9% to 74% lower"),
        ("length", "the typical length was 9% to 74% lower"),
    ],
)
def test_a_halved_metric_is_better_as_soon_as_it_may_be(project, server, metric, said):
    server.answer = sized(100, 50)
    hypothesis(project, PAID, case(metric), fix=True)
    ran = project.json("test", "H1")
    assert (ran.code, ran.json["status"]) == (0, "supported")
    assert len(server.received) <= (2 * 61 if metric == "cost" else 24)
    assert ran.json["cases"][0]["gain"] == 0.5 and said in ran.json["summary"]
    assert said in project.run("notebook").out


def test_an_early_stop_gives_no_mean_of_a_metric(project, server):
    server.answer = sized(100, 50)
    project.scenario(PAID, case("length"), fix=True)
    stopped = project.run("compare", "s.toml").out
    assert "range of length" in stopped and "mean" not in stopped
    assert "mean length" in project.run("measure", "s.toml", "--arm", "both").out


@pytest.mark.parametrize(
    ("kind", "after", "verdict"),
    [
        ("target", 97, "no_gain"),
        ("regression", 200, "worse"),
        ("regression", 100, "held"),
        ("compare", 200, "worse"),
        ("compare", 100, "same"),
    ],
)
def test_each_kind_of_case_has_its_usual_verdicts(project, server, kind, after, verdict):
    server.answer = sized(100, after)
    project.scenario(PAID, case("cost", "", kind), fix=True)
    assert project.json("compare", "s.toml").json["cases"][0]["verdict"] == verdict


def test_a_metric_on_a_dataset_is_paired_by_row(project, server):
    tickets(project, 100)
    server.answer = lambda x: "x" * (1 + row_in(x.prompt)) * (6 if "FIX" in x.system else 10)
    rows = case("length").replace('"Go."', '"{{ticket}}"\ndataset = "tickets.csv"')
    hypothesis(project, "concurrency = 1", rows, fix=True)
    ran = project.json("test", "H1")
    assert "the typical length was 14% to 59% lower on these 100 rows" in ran.json["summary"]
    assert (ran.json["cases"][0]["gain"], ran.json["cases"][0]["rows_seen"]) == (0.4, 9)


def test_a_score_is_the_graders_mean(project, server):
    graders = 'graders = [{ contains = "a" }, { contains = "b" }, { contains = "c" }]'
    server.answer = lambda received: "a b" if "FIX" in received.system else "a"
    hypothesis(project, "concurrency = 1", case("score", f"min_effect = 0.2\n{graders}"), fix=True)
    ran = project.json("test", "H1")
    assert ran.json["summary"].startswith("Supported: the mean score changed by +0.")
    assert ran.json["cases"][0]["gain"] == pytest.approx(1 / 3, abs=0.001)


def test_time_leaves_out_failed_attempts_and_the_wait_after_them(project, server):
    answers = iter([refusal(429, {"retry-after": "1"}), "fine"])
    server.answer = lambda received: next(answers)
    project.scenario("runs = 1", case("seconds"))
    assert "had a mean time of" in project.json("measure", "s.toml").json["summary"]
    ((seconds, value, began, graded),) = project.rows(
        "SELECT seconds, value, started, at FROM run JOIN grade ON grade.run = run.id"
    )
    assert value == seconds <= graded - began - 1


def test_a_reply_that_says_nothing_is_no_saving(project, server):
    server.answer = lambda received: chat("", tokens=1) if "FIX" in received.system else "long"
    hypothesis(project, PAID, case("cost"), fix=True)
    assert project.json("test", "H1").json["status"] == "eliminated"


def test_a_run_whose_bill_is_unknown_gives_no_signal(project, server):
    server.answer = lambda received: chat("fine", usage=False)
    project.scenario(PAID + "runs = 2", case("cost"))
    assert project.json("measure", "s.toml").counts() == [0, 0, 2, 0]


def test_totals_that_disagree_with_the_typical_run_give_no_verdict(project, server):
    sizes = iter([900] + [10] * 99)
    server.answer = lambda x: "x" * (next(sizes) if "FIX" in x.system else 20)
    hypothesis(project, "concurrency = 1", case("length"), fix=True)
    ran = project.json("test", "H1")
    assert (ran.code, ran.verdicts) == (3, ["unclear"])
    assert "a few unusual runs keep the total" in ran.json["summary"]


def test_stored_runs_can_be_regraded_by_a_metric(project, server):
    server.answer = sized(100, 40)
    project.scenario(PAID, case("length", ""), fix=True)
    name = project.json("compare", "s.toml", "--rule", "sequential").json["cases"][0]["name"]
    project.scenario(PAID, case("output_tokens", ""), fix=True)
    ran = project.json("regrade", "s.toml")
    assert ran.json["exploratory"]
    assert f"{name}: " in ran.json["summary"] and " was 29% to 78% lower" in ran.json["summary"]


@pytest.mark.parametrize(
    ("command", "keys", "cases", "said"),
    [
        ("compare", "", case("cost"), "these runs are free"),
        ("compare", "", case("steps"), "every run is one step"),
        ("compare", "", case("score"), "has no graders"),
        ("compare", 'rule = "contracts"', case("length"), "only from the sequential rule"),
        ("blame", "", case("length"), "has a `metric`"),
    ],
)
def test_what_cannot_be_measured_is_refused(project, server, command, keys, cases, said):
    project.scenario(keys, cases, fix=True)
    ran = project.run(command, "s.toml")
    assert (ran.code, server.received) == (2, [])
    assert said in ran.err


@pytest.mark.parametrize(
    ("proposed", "status"), [(lambda row: True, "supported"), (lambda row: row % 2, "eliminated")]
)
def test_no_worse_is_a_claim(project, server, proposed, status):
    tickets(project, 200)
    server.answer = answering(lambda row: True, proposed)
    hypothesis(project, "", GUARD, fix=True)
    ran = project.json("test", "H1")
    assert (ran.code, ran.json["status"]) == (0, status)
    if status == "supported":
        assert ran.json["summary"].startswith("Supported: no worse, because a drop of")
        assert "a drop of 10 points or more is ruled out" in ran.json["summary"]


def test_a_case_without_a_kind_is_not_taken_for_a_claim_of_no_worse_in_silence(project, server):
    hypothesis(project, "", fix=True, cases=case("length", "").replace('kind = "target"\n', ""))
    assert "tests only that the proposed arm is no worse" in project.run("test", "H1").err


def test_plan_offers_a_margin_that_the_rows_and_the_budget_can_reach(project, server):
    tickets(project, 200)
    offered = []
    for budget in ("", "budget_runs = 120"):
        project.scenario(budget, GUARD, fix=True)
        offered += project.json("plan", "s.toml").json["margins"]
    assert [each["pairs"] for each in offered] == [400, 60]
    assert 0.05 < offered[0]["max_drop"] < 0.1 < offered[1]["max_drop"] < 0.3
    assert f"max_drop = {offered[1]['max_drop']}" in project.run("plan", "s.toml").out


def test_a_saving_from_replies_that_were_cut_short_is_warned_of(project, server):
    server.answer = lambda x: chat("x", finish="length") if "FIX" in x.system else "x" * 50
    hypothesis(project, "concurrency = 1", case("length"), fix=True)
    assert any("counts as a saving" in x for x in project.json("test", "H1").json["warnings"])


@pytest.mark.parametrize(("metric", "stale"), [("cost", True), ("output_tokens", False)])
def test_only_a_finding_on_cost_rests_on_the_price(project, server, metric, stale):
    server.answer = sized(100, 50)
    hypothesis(project, PAID + "budget_runs = 4", case(metric), fix=True)
    assert project.json("test", "H1").json["stop"] == "budget"
    project.scenario(PAID.replace("output = 1000", "output = 1"), case(metric), fix=True)
    assert project.json("notebook").json["hypotheses"][0]["stale"] == stale
    # Going on would compare bills at two prices.
    assert project.run("resume").code == (2 if stale else 0)
    assert (len(server.received) == 4) == stale
    project.run("regrade", "s.toml")
    assert project.json("notebook").json["hypotheses"][0]["stale"] == stale


def test_a_stopped_test_of_a_metric_resumes_to_the_same_finding(project, server):
    server.answer = sized(100, 50)
    hypothesis(project, PAID, case("cost"), fix=True)
    whole = project.json("test", "H1").json
    assert project.json("test", "H1", "--budget-usd", "1.3").json["stop"] == "budget"
    resumed = project.json("resume", "--budget-usd", "12").json
    assert (resumed["summary"], resumed["runs"]) == (whole["summary"], whole["runs"])
    assert project.json("regrade", "s.toml").json["summary"] == whole["summary"]


def test_a_verdict_on_cost_at_another_models_price_is_warned_of(project):
    project.scenario(PAID + '[proposed]\nmodel = "small"', case("cost"))
    assert "as dear per token as the baseline's" in project.run("plan", "s.toml").out


@pytest.mark.parametrize("metric", ["cost", "seconds"])
def test_stored_runs_are_no_baseline_for_cost_or_time(project, server, metric):
    project.scenario(PAID, case(metric), fix=True)
    ran = project.run("compare", "s.toml", "--reuse-baseline")
    assert (ran.code, server.received) == (2, []) and "other prices" in ran.err


@pytest.mark.parametrize(
    ("metric", "after", "said"),
    [
        ("score", "abc", "the mean score got worse"),
        ("length", "abcde", "the typical length got worse"),
    ],
)
def test_a_metric_that_gets_a_little_worse_in_many_cases_fails(
    project, server, monkeypatch, metric, after, said
):
    skip_http(monkeypatch, server)
    tickets(project, 20)
    graders = ", ".join(f'{{ contains = "{letter}" }}' for letter in "abcd")
    keys = f"max_drop = 0.9\ngraders = [{graders}]"
    rows = case(metric, keys, "regression").replace(
        '"Go."', '"{{ticket}}"\ncases_file = "tickets.csv"'
    )
    server.answer = lambda received: after if "FIX" in received.system else "abcd"
    # With no runs in flight at a verdict, the test has the fewest pairs, and the same each time.
    project.scenario("concurrency = 1", rows, fix=True)
    ran = project.json("compare", "s.toml")
    assert (ran.code, set(ran.verdicts), ran.json["broad_drop"]) == (1, {"held"}, True)
    assert said in ran.json["summary"]


def test_a_judge_that_only_passes_or_fails_is_warned_of_in_a_case_of_scores(project):
    judge = 'graders = [{ name = "kind", rubric = "Is it kind?", model = "gpt-6-luna" }]'
    project.scenario(PAID, case("score", judge), fix=True)
    assert "so it scores 1 or 0" in project.run("plan", "s.toml").out
