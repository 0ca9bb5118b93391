"""Rival fixes share their baseline's runs, and the best is named only on evidence."""

import random
import signal
from collections import Counter
from decimal import Decimal

import pytest

from tests.support.datasets import DATASET, KINDS, row_in, tickets
from tests.support.project import finish, until
from tests.support.server import PRICE, chat

PAID = f"max_tokens = 10\n{PRICE}\nbudget_usd = 50\n"
ONE_INPUT = """
[[case]]
name = "c"
kind = "target"
prompt = "Ticket 0."
graders = [{ equals = "billing" }]
"""


@pytest.fixture(autouse=True)
def _seeded_order():
    random.seed(1)


def rivals(project, names, keys=PAID, cases=DATASET, own=None):
    """A hypothesis for each name, whose proposed arm has that name in its system prompt."""
    tickets(project, 200)
    project.scenario(keys, cases, name="base.toml")
    project.run("init", "--question", "Which?")
    for name in names:
        project.write(f"{name}.md", f"<{name}>\n")
        arm = f'[proposed]\nsystem = ["base.md", "{name}.md"]\n'
        project.write(f"{name}.toml", f'extends = "base.toml"\n{(own or {}).get(name, "")}\n{arm}')
        assert project.run("add", f"{name} helps", "--scenario", f"{name}.toml").code == 0


def arm_of(received):
    return received.system.partition("<")[2].partition(">")[0] or "baseline"


def right_on(tokens=None, delay=0.0, **arms):
    """Each arm is a function from a row's number to whether it is right. The default is half."""

    def answer(received):
        row, arm = row_in(received.prompt), arm_of(received)
        right = arms.get(arm, lambda row: row % 2)(row)
        reply = KINDS[(row if right else row + 1) % 4]
        return chat(reply, tokens=(tokens or {}).get(arm, 10), delay=delay)

    return answer


def always(row):
    return True


def statuses(ran):
    return [each["status"] for each in ran.json["hypotheses"]]


def sent(server):
    return Counter((arm_of(each), row_in(each.prompt)) for each in server.received)


def test_each_baseline_run_is_made_and_charged_once_and_each_rival_gets_a_finding(project, server):
    rivals(project, "abc")
    server.answer = right_on(b=always)
    ran = project.json("race", "H1", "H2", "H3")
    assert (ran.code, ran.json["best"]) == (0, "H2")
    assert statuses(ran) == ["eliminated", "supported", "eliminated"]
    assert [each["id"] for each in ran.json["hypotheses"]] == ["H1", "H2", "H3"]
    assert set(sent(server).values()) == {1}
    assert ran.json["runs"] == len(server.received)
    assert Decimal(str(ran.json["cost_usd"])) == Decimal("0.01") * len(server.received)
    arms = Counter(arm for arm, _ in sent(server))
    assert arms["b"] < arms["a"] <= arms["baseline"] < arms["a"] + arms["c"]
    assert not any(each["warnings"] for each in ran.json["hypotheses"])
    listed = project.run("notebook").out
    assert (listed.count("Supported:"), listed.count("Eliminated:")) == (1, 2)
    assert "earlier batches" not in listed


def test_rivals_on_one_input_share_its_runs(project, server):
    rivals(project, "ab", cases=ONE_INPUT)
    server.answer = right_on(a=always)
    ran = project.run("race", "H1", "H2")
    assert ran.out.startswith("Only H1 is supported. It was not shown to be better than H2.")
    assert " to +100 " in ran.out and "best" not in ran.out.lower()
    runs = sent(server)
    assert runs["baseline", 0] == max(runs["a", 0], runs["b", 0])


def test_equal_winners_are_tied_and_the_cheapest_is_named(project, server):
    rivals(project, "abc")
    server.answer = right_on({"b": 4}, a=always, b=always)
    ran = project.json("race", "H1", "H2", "H3")
    assert [ran.json[key] for key in ("best", "tied", "cheapest")] == [None, ["H1", "H2"], "H2"]
    assert ran.json["hypotheses"][1]["cost_per_run_usd"] == 0.004


def at_rates(**rates):
    """Each arm is right with its own chance, on any row."""
    draws = {arm: random.Random(arm) for arm in rates}
    return right_on(**{x: lambda _, x=x: draws[x].random() < rates[x] for x in rates})


@pytest.mark.parametrize("cases", [ONE_INPUT, DATASET, DATASET.replace("dataset", "cases_file")])
def test_supported_rivals_play_on_until_the_better_is_named(project, server, cases):
    rivals(project, "ab", PAID + "concurrency = 1", cases)
    server.answer = at_rates(baseline=0.1, a=0.7, b=1)
    ran = project.json("race", "H1", "H2")
    assert (statuses(ran), ran.json["best"]) == (["supported", "supported"], "H2")
    arms = Counter(arm_of(each) for each in server.received)
    assert arms["baseline"] < arms["b"] <= 60
    before = len(server.received)
    assert project.json("regrade", "b.toml").json["stop"] == "decided"
    assert len(server.received) == before


def test_of_eleven_unequal_rivals_none_is_called_tied_or_recommended(project, server):
    rates = {arm: 0.65 + 0.032 * step for step, arm in enumerate("abcdefghijk")}
    rivals(project, rates, PAID + "concurrency = 1", ONE_INPUT)
    server.answer = at_rates(baseline=0.1, **rates)
    ran = project.json("race", *(f"H{n}" for n in range(1, 12))).json
    assert [ran[key] for key in ("best", "tied", "cheapest")] == [None, [], None]
    assert "H11" in ran["not_separated"] and "H1" not in ran["not_separated"]
    assert "not yet separated, so none is recommended" in project.run("report").out


def test_a_race_that_met_its_cap_while_playing_on_still_has_its_findings(project, server):
    rivals(project, "ab", PAID.replace("= 50", "= 0.25") + "concurrency = 1", ONE_INPUT)
    server.answer = right_on(a=always, b=always)
    ran = project.json("race", "H1", "H2")
    assert (statuses(ran), ran.json["not_separated"]) == (["supported"] * 2, ["H1", "H2"])
    assert ran.code == 0 and ran.json["cost_usd"] <= 0.5
    project.run("topup", "b.toml", "5")
    again = project.json("topup", "a.toml", "5", "--resume")
    assert [each["stop"] for each in again.json["hypotheses"]] == ["decided"] * 2
    assert statuses(again) == ["supported"] * 2 and again.json["runs"] > ran.json["runs"]


def test_a_rival_that_beats_the_other_supported_one_is_best(project, server):
    rivals(project, "ab", "concurrency = 1", DATASET + 'metric = "output_tokens"')
    server.answer = right_on({"baseline": 100, "a": 50, "b": 10})
    ran = project.json("race", "H1", "H2")
    assert (statuses(ran), ran.json["best"]) == (["supported", "supported"], "H2")


def test_a_beaten_rival_that_is_slow_to_settle_leaves_the_race(project, server):
    rivals(project, "ab", "concurrency = 1", DATASET + "min_effect = 0.01")
    server.answer = right_on(b=always)
    ran = project.json("race", "H1", "H2")
    assert (ran.code, statuses(ran), ran.json["best"]) == (0, ["inconclusive", "supported"], "H2")
    slow = ran.json["hypotheses"][0]
    assert (slow["beaten_by"], slow["stop"]) == ("H2", "decided")
    assert slow["cases"][0]["rows_seen"] == 100
    assert "H1 left early" in ran.json["summary"]
    assert "it left the race because H2 did better" in project.run("notebook").out
    assert project.json("regrade", "a.toml").json["summary"] == slow["summary"]


def test_a_rival_stops_at_its_own_cap_and_the_others_go_on(project, server):
    rivals(project, "ab", own={"a": "budget_usd = 0.05"})
    server.answer = right_on(b=always)
    ran = project.json("race", "H1", "H2")
    first = ran.json["hypotheses"][0]
    assert (first["stop"], first["status"], ran.json["best"]) == ("budget", "inconclusive", "H2")
    assert first["cost_usd"] <= 0.05
    assert "H1 could not be settled" in ran.json["summary"]
    again = project.json("topup", "a.toml", "5", "--resume")
    assert statuses(again) == ["eliminated", "supported"]
    assert set(sent(server).values()) == {1}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_race_resumes_as_a_whole_and_pays_for_no_stored_run_again(project, server, how):
    rivals(project, "abc", PAID + "concurrency = 2")
    server.answer = right_on(delay=0.05, b=always)
    process = project.start("race", "H1", "H2", "H3")
    until(lambda: len(server.received) > 14)
    process.send_signal(how)
    finish(process)
    # A reply that was still streaming has some text too, but it was never finished.
    whole = "origin IS NULL AND state IN ('replied', 'graded')"
    stored = len(project.rows(f"SELECT 1 FROM run WHERE {whole}"))
    before, server.answer = len(server.received), right_on(b=always)
    ran = project.json("resume")
    assert (statuses(ran), ran.json["best"]) == (["eliminated", "supported", "eliminated"], "H2")
    assert sum(sent(server).values()) - len(sent(server)) <= before - stored <= 2


def test_the_rivals_together_keep_to_one_concurrency_and_take_turns(project, server):
    rivals(project, "abc", PAID + "concurrency = 2")
    server.answer = right_on(delay=0.01)
    assert project.json("race", "H1", "H2", "H3").json["best"] is None
    assert server.most_in_flight == 2
    assert {arm_of(each) for each in server.received[:12]} == {"baseline", "a", "b", "c"}


def test_a_rival_can_be_regraded(project, server):
    rivals(project, "ab")
    server.answer = right_on(b=always)
    project.run("race", "H1", "H2")
    before = len(server.received)
    ran = project.json("regrade", "b.toml")
    assert (ran.json["status"], ran.json["exploratory"]) == ("supported", False)
    assert len(server.received) == before


@pytest.mark.parametrize(
    ("own", "names", "said"),
    [
        ("max_tokens = 9", ["H1", "H2"], "they share no baseline"),
        (DATASET.replace("triage", "other"), ["H1", "H2"], "only one of them has the case"),
        (DATASET.replace("true", "false"), ["H1", "H2"], "they grade `triage` differently"),
        ("", ["H1", "H1"], "needs two hypotheses"),
    ],
)
def test_rivals_that_cannot_be_compared_are_refused(project, server, own, names, said):
    rivals(project, "ab", own={"b": own})
    ran = project.run("race", *names)
    assert (ran.code, server.received) == (2, [])
    assert said in ran.err


def test_rivals_on_cost_must_price_their_baseline_alike(project, server):
    own = {"b": "price = { input = 0, output = 1 }"}
    rivals(project, "ab", cases=DATASET + 'metric = "cost"', own=own)
    ran = project.run("race", "H1", "H2")
    assert (ran.code, server.received) == (2, []) and "another `price`" in ran.err


def test_the_report_has_the_race_and_its_rivals_count_as_tries(project, server):
    rivals(project, "abc", cases=ONE_INPUT)
    server.answer = right_on(a=always)
    project.run("race", "H1", "H2")
    for form in ("markdown", "html"):
        page = project.run("report", "--format", form).out
        assert "Only H1 is supported" in page and "$/1,000" in page
    assert project.json("test", "H3").json["cases"][0]["try_number"] == 3
    project.write("a.md", "<changed>\n")
    assert "Stale since then: H1." in project.run("report").out
