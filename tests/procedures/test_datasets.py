"""A dataset gets one verdict, through every command."""

import random
import shutil
import threading
from collections import Counter

import pytest

from tests.procedures.test_verdicts import hypothesis
from tests.support.datasets import DATASET, KINDS, answering, row_in, tickets
from tests.support.github import Repository
from tests.support.models import skip_http
from tests.support.project import finish, until
from tests.support.server import PRICE, chat, refusal
from workbench.procedures.gate.hypothesis import hypothesis_from
from workbench.procedures.rows import answers_given, read_rows
from workbench.procedures.table import read_result
from workbench.store import batches
from workbench.store.database import Store

PAID = f"max_tokens = 10\n{PRICE}\n"
AS_CASES = DATASET.replace("dataset =", "cases_file =")
GUARD = DATASET.replace('"target"', '"regression"')


def always(row):
    return True


def half(row):
    return row % 2 == 0


@pytest.fixture(autouse=True)
def _seeded_order():
    random.seed(1)


def rows_sent(server, arm):
    return [row_in(x.prompt) for x in server.received if ("FIX" in x.system) == (arm == "proposed")]


def test_measure_makes_one_pass_and_gives_the_accuracy(project, server):
    tickets(project, 40)
    server.answer = answering(lambda row: row % 4 == 0)
    project.scenario(cases=DATASET)
    ran = project.json("measure", "s.toml")
    (case,) = ran.json["cases"]
    assert (ran.code, ran.counts(), case["rows"], case["rows_seen"]) == (0, [10, 30, 0, 0], 40, 40)
    assert ran.json["summary"] == "Measured: triage passed 25% (10/40 on 40 rows)."
    assert sorted(rows_sent(server, "baseline")) == list(range(40))
    assert project.json("resume", "B1", "--runs", 3).counts() == [30, 90, 0, 0]
    assert set(Counter(rows_sent(server, "baseline")).values()) == {3}


def test_a_gain_is_found_on_a_part_of_the_rows_and_one_row_cannot_veto_it(project, server):
    tickets(project, 200)
    server.answer = answering(half, lambda row: row % 40 != 0)
    hypothesis(project, "concurrency = 1", DATASET, fix=True)
    ran = project.json("test", "H1")
    (case,) = ran.json["cases"]
    assert (ran.json["status"], case["verdict"], case["rows"]) == ("supported", "better", 200)
    seen = rows_sent(server, "baseline")
    assert seen == rows_sent(server, "proposed") != sorted(seen)
    assert case["rows_seen"] == len(set(seen)) == len(seen) < 60
    assert case["improved"] == sum(row % 2 for row in seen)
    assert case["worsened"] == sum(row % 40 == 0 for row in seen)
    assert 0 < case["gain_interval"][0] < case["gain"] < case["gain_interval"][1]
    assert f"(of {len(seen)} rows run, " in ran.json["summary"]
    assert "on these 200 rows" in ran.json["summary"] and case["only_these_rows"]


def test_rows_that_went_both_ways_are_not_said_to_have_done_better(project, server):
    tickets(project, 20)
    server.answer = answering(lambda row: row > 3, lambda row: row < 17)
    project.scenario(cases=DATASET, fix=True)
    (case,) = project.json("compare", "s.toml").json["cases"]
    assert (case["verdict"], case["improved"], case["worsened"]) == ("unclear", 4, 3)
    assert "neither show" in case["summary"] and case["summary"].endswith("add rows)")


def test_two_rows_that_got_better_show_no_gain_however_often_they_are_run(project, server):
    tickets(project, 10)
    server.answer = answering(lambda row: row > 1, always)
    project.scenario(cases=DATASET, fix=True)
    (case,) = project.json("compare", "s.toml").json["cases"]
    assert (case["verdict"], case["improved"], case["only_these_rows"]) == ("unclear", 2, True)
    assert "on so few that it could be chance" in case["summary"]


@pytest.mark.parametrize(
    ("cases", "proposed", "verdict", "code"),
    [
        (DATASET, half, "no_gain", 1),
        (GUARD, half, "held", 0),
        (GUARD, lambda row: row % 4 == 0, "worse", 1),
        (DATASET.replace("target", "compare"), half, "same", 0),
    ],
)
def test_each_kind_of_case_gets_its_verdict(
    project, server, monkeypatch, cases, proposed, verdict, code
):
    skip_http(monkeypatch, server)
    tickets(project, 200)
    server.answer = answering(half, proposed)
    project.scenario(cases=cases, fix=True)
    ran = project.json("compare", "s.toml")
    assert (ran.code, ran.verdicts) == (code, [verdict])
    low, high = ran.json["cases"][0]["gain_interval"]
    assert {"no_gain": high < 0.1, "held": low > -0.1, "worse": high < 0}.get(verdict, low > -0.1)


def test_it_fills_concurrency_while_a_verdict_is_far_off(project, server):
    tickets(project, 200)
    full, right = threading.Event(), answering(half, half)

    def answer(received):
        if received.number == 32:
            full.set()
        return chat(right(received), wait_for=full)

    server.answer = answer
    project.scenario("concurrency = 32", DATASET, fix=True)
    assert project.json("compare", "s.toml").verdicts == ["no_gain"]
    assert server.most_in_flight == 32


def test_failures_that_answer_faster_do_not_move_the_verdict(project, server):
    tickets(project, 60)
    right, decided = answering(half, lambda row: row % 4 != 1), []
    project.scenario("concurrency = 16", DATASET, fix=True)
    for delay in (0, 0.05):
        random.seed(1)

        def answer(received, delay=delay):
            reply = right(received)
            return chat(reply, delay=delay if reply == KINDS[row_in(received.prompt) % 4] else 0)

        server.answer = answer
        decided.append(project.json("compare", "s.toml").json["cases"][0]["summary"])
    assert decided[0] == decided[1]


def test_the_cap_holds_and_resume_keeps_the_order_even_if_the_file_is_sorted(project, server):
    tickets(project, 100)
    server.answer = answering(half, half)
    project.scenario(f"budget_usd = 0.25\n{PAID}", DATASET, fix=True)
    assert project.json("compare", "s.toml").json["stop"] == "budget"
    assert server.billed <= 0.25
    header, *lines = (project.root / "tickets.csv").read_text().splitlines()
    project.write("tickets.csv", "\n".join([header, *lines[::-1]]))
    assert project.json("topup", "s.toml", 5, "--resume").verdicts == ["no_gain"]
    for arm in ("baseline", "proposed"):
        assert len(set(rows_sent(server, arm))) == len(rows_sent(server, arm))
    pairs = project.rows("SELECT count(DISTINCT row) FROM run GROUP BY place")
    assert set(pairs) == {(1,)}


def test_a_killed_batch_runs_again_only_what_was_in_flight(project, server):
    tickets(project, 30)
    stuck, right = threading.Event(), answering(half)
    server.answer = lambda got: chat(right(got), wait_for=stuck if got.number in (3, 9) else None)
    project.scenario("concurrency = 4", DATASET)
    process = project.start("measure", "s.toml")
    until(lambda: len(server.received) == 30)
    until(lambda: project.rows("SELECT count(*) FROM grade") == [(28,)])
    process.kill()
    finish(process)
    stuck.set()
    assert (project.json("resume").counts(), len(server.received)) == ([15, 15, 0, 0], 32)


def test_rows_that_a_filter_refuses_are_errors_and_the_rest_run(project, server):
    tickets(project, 40)
    right = answering(always)
    server.answer = lambda got: refusal(400) if row_in(got.prompt) < 15 else right(got)
    project.scenario(cases=DATASET)
    assert project.json("measure", "s.toml").counts() == [25, 0, 0, 15]
    server.answer = right
    assert (project.json("resume").counts(), len(server.received)) == ([40, 0, 0, 0], 55)


def test_an_arm_that_crashes_on_the_rows_it_would_fail_is_not_better(project, server):
    tickets(project, 100)
    right = answering(half, half)
    server.answer = lambda got: (
        refusal(400) if "FIX" in got.system and row_in(got.prompt) % 2 else right(got)
    )
    project.scenario(cases=GUARD, fix=True)
    assert project.json("compare", "s.toml").verdicts == ["unclear"]


def test_mending_an_expected_value_is_stale_and_regrades_for_free(project, server):
    tickets(project, 8)
    server.answer = answering(lambda row: False, always)
    hypothesis(project, cases=DATASET, fix=True)
    project.run("test", "H1")
    paid, text = len(server.received), (project.root / "tickets.csv").read_text()
    header, *lines = text.splitlines()
    project.write("tickets.csv", "\n".join([header, *lines[::-1]]))
    assert not project.json("notebook").json["hypotheses"][0]["stale"]
    project.write("tickets.csv", text.replace("billing", "sales"))
    assert project.json("notebook").json["hypotheses"][0]["changed"] == ["tickets.csv"]
    ran = project.json("regrade", "s.toml")
    assert ran.json["exploratory"] and ran.counts("proposed")[1] > 0
    assert len(server.received) == paid
    project.write("tickets.csv", text.replace("Ticket 7.", "Another ticket."))
    assert "tickets.csv changed" in project.run("resume", "B1").err
    assert "none of its cases has runs" in project.run("regrade", "s.toml").err


@pytest.mark.parametrize(
    ("keys", "case", "effect"),
    [("", "", 10), ("min_effect = 0.3", "", 30), ("min_effect = 0.3", "min_effect = 0.2", 20)],
)
def test_a_margin_comes_from_the_case_then_the_scenario(project, server, keys, case, effect):
    tickets(project, 40)
    server.answer = answering(half, half)
    project.scenario(keys, DATASET + case, fix=True)
    assert f"a gain of {effect} points or more" in project.json("compare", "s.toml").json["summary"]


def test_a_case_of_one_input_can_have_its_own_margin_which_a_finding_rests_on(project):
    guard = '[[case]]\nname = "g"\nprompt = "Go."\ngraders = [{ contains = "fine" }]\n'
    project.scenario(cases=guard + "max_drop = 0.25", fix=True)
    assert "a drop of 25 points" in project.json("compare", "s.toml").json["cases"][0]["summary"]
    project.scenario(cases=guard + "min_effect = 0.25", fix=True)
    assert "so it uses `max_drop`" in project.run("compare", "s.toml").err
    assert len(project.rows("SELECT DISTINCT fingerprint FROM batch")) == 2


def test_a_slice_and_a_row_can_each_be_a_case(project, server):
    tickets(project, 40)
    server.answer = answering(always)
    project.scenario(
        cases=DATASET + 'where = { Channel = "chat", expected = ["billing", "other"] }'
    )
    assert project.json("measure", "s.toml").json["cases"][0]["rows"] == 10
    (row,) = project.json("measure", "s.toml", "--case", "triage/ticket-20").json["cases"]
    assert (row["name"], row["arms"]["baseline"]["pass"]) == ("triage/ticket-20", 12)


@pytest.mark.parametrize(
    ("case", "flags", "said"),
    [
        ("", ["--rule", "contracts"], "only from the sequential rule"),
        ('cases_file = "tickets.csv"', [], "has both `dataset` and `cases_file`"),
        ('where = { chanel = "chat" }', [], "Did you mean `channel`?"),
        ('where = { channel = "Chat" }', [], "Did you mean `chat`?"),
        (DATASET, [], "2 cases are named `triage`"),
    ],
)
def test_what_cannot_work_is_refused_before_spending(project, server, case, flags, said):
    tickets(project, 8)
    project.scenario(cases=DATASET + case, fix=True)
    ran = project.run("compare", "s.toml", *flags)
    assert (ran.code, server.received) == (2, []) and said in ran.err


def test_plan_says_what_so_many_rows_can_find(project):
    found = []
    for rows in (10, 100, 2000):
        tickets(project, rows)
        project.scenario(cases=DATASET, fix=True)
        plan = project.json("plan", "s.toml").json
        found += [(plan["most_runs"], plan["datasets"][0]["smallest_effect"])]
    assert [runs for runs, _ in found] == [800, 800, 4000]
    assert (found[0][1] or 1) > 0.6 > found[1][1] > found[2][1] == 0.1
    assert "2,000 rows show a gain of about 10 points" in project.run("plan", "s.toml").out


def test_one_arm_reproduces_on_a_dataset_and_calibrate_lets_some_rows_fail(project, server):
    tickets(project, 20)
    server.answer = answering(lambda row: row != 7)
    hypothesis(project, cases=DATASET + GUARD.replace("triage", "guard"))
    assert project.json("test", "H1").json["status"] == "supported"
    assert project.json("calibrate", "s.toml").json["problems"] == []
    server.answer = answering(lambda row: False)
    assert project.json("calibrate", "s.toml").json["problems"][0]["kind"] == "always_fails"


def test_blame_finds_the_line_that_helps_a_dataset(project, server):
    tickets(project, 120)
    server.answer = answering(half, lambda row: row % 10 != 3, marker="Cite")
    project.write("notebook.toml", "")
    project.scenario(cases=DATASET, fix=True)
    project.write("fix.md", "Be kind.\nStay short.\nCite it.\nAvoid puns.")
    ran = project.json("blame", "s.toml", "--add")
    assert [piece["text"] for piece in ran.json["pieces"]] == ["Cite it."]
    # Four passes over 120 rows.
    assert "At worst it takes 4,816 runs and $" in ran.err.splitlines()[0]
    (added,) = project.json("notebook").json["hypotheses"]
    assert (added["status"], added["stale"]) == ("supported", False)


def test_where_it_fails(project, server):
    tickets(project, 8)
    turns = Counter()

    def flaky(row):
        turns[row] += 1
        return row >= 4 and (row != 5 or turns[row] % 2)

    server.answer = answering(flaky)
    project.scenario("runs = 2", DATASET)
    project.run("measure", "s.toml")
    store = Store(project.root)
    result = read_result(store, 1)
    rows = read_rows(store, result, *result.cases)
    assert rows.categories == ["channel", "expected"]  # The failures go by channel.
    assert [(x.value, x.counts["baseline"]) for x in rows.by_column("channel")] == [
        ("e-mail", (0, 8)),
        ("chat", (7, 8)),
    ]
    assert [each.row.text for each in rows.flickering("baseline")] == ["Ticket 5."]
    assert rows.all_pass("baseline") == {1: 3.5 / 8, 2: 3 / 8}
    assert answers_given(store, rows, "baseline")["shipping"] == {"account": 3, "shipping": 1}


@pytest.mark.parametrize("cases", [DATASET, AS_CASES], ids=["dataset", "cases_file"])
def test_a_hundred_rows_that_each_fall_fifteen_points_fail_the_gate(
    project, server, monkeypatch, cases
):
    if cases == AS_CASES:
        skip_http(monkeypatch, server)
    tickets(project, 100)
    repository = Repository(project, "", cases)
    repository.break_prompt()
    draw = random.Random(1)
    server.answer = answering(always, lambda row: draw.random() < 0.85, marker="BROKEN")
    ran = repository.gate("--junit", "j.xml", "--receipts", "out", "--concurrency", 1)
    assert (ran.code, ran.json["passed"]) == (1, False)
    assert "<failure" in (project.root / "j.xml").read_text()
    assert project.run("receipts", "base.md", "--receipts", "out").code == 1
    if cases == AS_CASES:
        assert ran.json["broad_drop"] and "100 regression cases together" in ran.json["summary"]
        return
    assert ran.json["runs"] <= 250 and ran.verdicts == ["worse"]
    (case,) = ran.json["cases"]
    assert KINDS.index(case["failing_reply"]) == (KINDS.index(case["passing_reply"]) + 1) % 4
    added = hypothesis_from(project.root, batches.get(Store(project.root), 1), "triage")
    shutil.rmtree(project.root / ".git")
    server.answer = answering(always, half, marker="BROKEN")
    assert project.json("test", added.id).json["cases"][0]["rows"] == 100


def test_a_cases_file_keeps_its_verdicts_but_its_rows_give_the_status_together(project, server):
    tickets(project, 12)
    server.answer = answering(lambda row: False, lambda row: row != 5)
    hypothesis(project, cases=AS_CASES, fix=True)
    assert "write `dataset` in place of `cases_file`" in project.run("plan", "s.toml").out
    ran = project.json("test", "H1")
    assert (ran.json["status"], Counter(ran.verdicts)) == (
        "supported",
        {"better": 11, "no_gain": 1},
    )
    (total,) = ran.json["totals"]
    assert (total["name"], total["rows"], total["verdict"]) == ("triage", 12, "better")
    assert total["arms"]["baseline"]["fail"] == sum(ran.counts(case=n)[1] for n in range(12))
    assert "write `dataset`" in ran.err


@pytest.mark.parametrize("rule", ["sequential", "contracts"])
@pytest.mark.parametrize(("proposed", "status"), [(half, "eliminated"), (always, "supported")])
def test_rows_that_never_failed_do_not_keep_the_rest_from_a_status(
    project, server, monkeypatch, rule, proposed, status
):
    skip_http(monkeypatch, server)
    tickets(project, 12)
    server.answer = answering(half, proposed)
    hypothesis(project, f'rule = "{rule}"\nruns = 8', AS_CASES, fix=True)
    assert project.json("test", "H1").json["status"] == status


def test_a_cases_file_is_totalled(project, server):
    tickets(project, 8)
    server.answer = answering(half, always)
    project.scenario(cases=AS_CASES, fix=True)
    measured = project.json("measure", "s.toml", "--runs", 1).json["summary"]
    assert measured == "Measured: triage passed 50% (4/8 on 8 rows)."
    assert "4 better" in project.json("compare", "s.toml").json["summary"]


def test_the_column_that_tells_most_about_the_failures_comes_first(project, server):
    rows = "".join(f"{n},{'ab'[n % 2]},{'xy'[n < 10]}\n" for n in range(20))
    project.write("rows.csv", f"number,noise,cause\n{rows}")
    case = "[[case]]\nname = 'c'\ndataset = 'rows.csv'\nprompt = '{{number}}'\n"
    project.scenario(cases=case + "graders = [{ contains = 'good' }]")
    server.answer = lambda got: "good" if int(got.prompt) < 10 else "bad"
    said = project.run("measure", "s.toml").out.partition("by column")[2]
    assert said.index("cause") < said.index("noise")
