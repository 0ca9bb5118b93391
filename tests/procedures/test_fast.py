"""How far ahead of its verdict a batch runs, with and without `--fast`."""

import re
import threading
from collections import Counter
from decimal import Decimal

import pytest

from tests.procedures.test_datasets import half
from tests.procedures.test_verdicts import GUARD, hypothesis
from tests.support.datasets import DATASET, answering, tickets
from tests.support.project import NO_BAD, fixed_by_proposed, until
from tests.support.server import PRICE, chat
from workbench.engine import health
from workbench.evidence import verdicts
from workbench.runners.api.http import Endpoint
from workbench.runners.base import Runner

PAID = f"max_tokens = 10\n{PRICE}\n"


def test_it_starts_as_many_runs_as_concurrency_and_reaches_the_same_verdict(project, server):
    project.scenario("concurrency = 24", fix=True)
    server.answer = fixed_by_proposed
    (usual,) = project.json("compare", "s.toml").json["cases"]
    all_asked, before = threading.Event(), len(server.received)

    def answer(received):
        if received.number == before + 24:
            all_asked.set()
        return chat(fixed_by_proposed(received), wait_for=all_asked)

    server.answer = answer
    ran = project.json("compare", "s.toml", "--fast")
    (fast,) = ran.json["cases"]
    assert server.most_in_flight == 24
    assert fast["verdict"] == usual["verdict"] == "better"
    assert all("4/4 against the baseline's 0/4" in each["summary"] for each in (fast, usual))
    assert f"{ran.json['runs'] - 8} runs already in flight" in ran.json["why_stopped"]


def test_a_slow_first_run_lets_it_waste_no_more_than_the_plan_says(project, server):
    project.scenario("concurrency = 12", fix=True)
    plan = project.json("plan", "s.toml", "--fast").json
    others_stored = threading.Event()

    def answer(received):
        if received.number == 12:
            threading.Timer(0.3, others_stored.set).start()
        return chat(fixed_by_proposed(received), wait_for=received.number == 1 and others_stored)

    server.answer = answer
    ran = project.json("compare", "s.toml", "--fast")
    assert 2 < ran.json["runs"] - 8 <= plan["most_wasted_runs"] == 12


def test_the_first_runs_do_not_wait_for_the_rule_and_are_kept_if_it_breaks(
    project, server, monkeypatch
):
    def build_rules(design):
        until(lambda: len(server.received) == 8)
        raise MemoryError

    monkeypatch.setattr(verdicts, "build_rules", build_rules)
    server.answer = lambda received: chat(fixed_by_proposed(received), delay=0.05)
    project.scenario(fix=True)
    project.json("compare", "s.toml", "--fast")
    assert project.rows("SELECT state FROM run") == [("graded",)] * 8


def test_the_cap_holds_and_resume_stays_fast_until_it_is_told_not_to(project, server):
    server.answer = fixed_by_proposed
    project.scenario(f"{PAID}concurrency = 20\nbudget_usd = 1", fix=True)
    ran = project.json("compare", "s.toml", "--fast", "--budget-usd", "0.03")
    assert (ran.json["stop"], server.billed) == ("budget", Decimal("0.03"))
    assert project.json("resume", "--budget-usd", 1).json["runs"] > 20
    project.json("compare", "s.toml", "--fast", "--budget-usd", "0.03")
    assert project.json("resume", "--budget-usd", 1, "--no-fast").json["runs"] <= 10
    project.json("compare", "s.toml", "--budget-usd", "0.03")
    assert project.json("resume", "--budget-usd", 1, "--fast").json["runs"] > 20


def test_resume_adds_nothing_to_a_verdict_that_is_already_stored(project, server):
    server.answer = fixed_by_proposed
    project.scenario(fix=True)
    runs = project.json("compare", "s.toml").json["runs"]
    assert project.json("resume", "B1", "--fast").json["runs"] == runs == len(server.received)


def test_one_arm_makes_all_the_runs_that_could_show_its_defect_at_once(project, server):
    server.answer = lambda received: f"bad {received.number}"
    hypothesis(project, "concurrency = 16")
    ran = project.json("test", "H1", "--fast")
    assert (ran.verdicts, ran.json["runs"]) == (["reproduced"], 9)


def test_rivals_still_share_their_baseline_runs(project, server):
    server.answer = fixed_by_proposed
    hypothesis(project, "concurrency = 20", fix=True)
    project.write("other.md", "FIX it.\n")
    project.write("t.toml", 'extends = "s.toml"\n[proposed]\nsystem = ["other.md"]\n')
    project.run("add", "So does this.", "--scenario", "t.toml")
    assert project.run("race", "H1", "H2", "--fast").code == 0
    by_batch = project.rows("SELECT count(*) FROM run WHERE arm = 'baseline' GROUP BY batch")
    assert min(by_batch) >= (10,)
    assert sum("FIX" not in each.system for each in server.received) == max(by_batch)[0]


@pytest.mark.parametrize(
    ("keys", "cases", "runs"),
    [
        ("concurrency = 8", NO_BAD, 8),
        ("concurrency = 8", NO_BAD + GUARD, 16),
        ("concurrency = 64", NO_BAD, 54),
        ('rule = "contracts"', NO_BAD, 0),
    ],
)
def test_plan_says_what_it_may_waste(project, keys, cases, runs):
    project.scenario(f"{PAID}budget_usd = 5\n{keys}", cases, fix=True)
    usual, fast = (project.json("plan", "s.toml", *flag).json for flag in ([], ["--fast"]))
    assert (usual["most_wasted_runs"], fast["most_wasted_runs"]) == (0, runs)
    assert fast["most_wasted_usd"] == pytest.approx(0.01 * runs, abs=0.001)
    assert (fast["expected_runs"] > usual["expected_runs"]) == bool(runs)
    assert (f"up to {runs} runs" in project.run("plan", "s.toml", "--fast").out) == bool(runs)


def test_a_dataset_goes_past_a_slow_pair_by_no_more_than_concurrency(project, server):
    """The rule takes 30 pairs of equal runs. The last is slow, until a dozen more have begun."""
    tickets(project, 100)
    right, more_asked = answering(half, half), threading.Event()

    def answer(received):
        if received.number == 72:
            more_asked.set()
        last = project.rows("SELECT text FROM input_row JOIN run ON row = number AND place = 29")
        slow = any(received.prompt in text for (text,) in last)
        return chat(right(received), wait_for=slow and more_asked)

    server.answer = answer
    project.scenario("concurrency = 12", DATASET, fix=True)
    ran = project.json("compare", "s.toml", "--fast")
    assert "of 30 rows run" in ran.json["summary"]
    assert ran.json["runs"] == 72


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_slow_run_that_holds_up_a_verdict_is_named(project, server, monkeypatch, concurrency):
    monkeypatch.setattr(health, "_LEAST_S", 0)
    said = []

    def wait_until_it_is_named():
        ((run,),) = until(lambda: only(project.rows("SELECT id FROM run WHERE state = 'running'")))
        query = f"SELECT progress FROM batch WHERE progress LIKE '% R{run} %'"
        said.extend(until(lambda: project.rows(query))[0])

    def only(rows):
        return len(rows) == 1 and rows

    def answer(received):
        reply = chat(fixed_by_proposed(received))
        if received.number == 3:
            reply.body.insert(1, wait_until_it_is_named)
        return reply

    server.answer = answer
    project.scenario(fix=True)
    assert project.json("compare", "s.toml", "--concurrency", concurrency).verdicts == ["better"]
    words = r"Waiting for R\d+ of `clean`: \d+ s so far, where most runs take \d+\.\d s\."
    assert re.fullmatch(words, said[0])
    assert project.rows("SELECT progress FROM batch") == [("",)]


def test_a_broad_drop_in_the_runs_that_land_last_takes_back_the_support(
    project, server, monkeypatch
):
    """Each case holds on its first 6 pairs, and then the proposed arm fails slowly on them all."""
    asked, post = Counter(), Endpoint.post

    def post_with_its_turn(endpoint, body, reader):
        """Requests that are sent together reach the server in any order."""
        asked[messages := str(body["messages"])] += 1
        return post(endpoint, body, reader, {"x-turn": str(asked[messages])})

    monkeypatch.setattr(Endpoint, "post", post_with_its_turn)

    def answer(received):
        late = int(received.headers["x-turn"]) > 6 and "FIX" in received.system
        return chat(f"{'bad' if late else 'good'} {received.number}", delay=0.4 * late)

    server.answer = answer
    guards = "".join(GUARD.replace("uard", f"uard{number}") for number in range(2))
    hypothesis(project, "concurrency = 64\nmax_drop = 0.5", guards, fix=True)
    ran = project.json("test", "H1", "--fast")
    assert (ran.json["broad_drop"], ran.json["status"]) == (True, "eliminated")
    assert ran.verdicts == ["held", "held"]


def test_a_runner_that_takes_few_runs_at_once_limits_the_waste_with_no_warning(
    project, server, monkeypatch
):
    monkeypatch.setattr(Runner, "most_at_once", 2)
    server.answer = fixed_by_proposed
    project.scenario("concurrency = 64", fix=True)
    assert project.json("plan", "s.toml", "--fast").json["most_wasted_runs"] == 2
    assert project.json("compare", "s.toml", "--fast").json["warnings"] == []
