"""A gain counts each row once, and rests on no row that a prompt gives away."""

import itertools
import math
import random
from collections import Counter
from dataclasses import replace

import pytest

from benchmarks import dataset_promises
from benchmarks import rows as benchmark
from benchmarks.simulated_rows import Rows, design_for, replays, share
from tests.procedures.test_datasets import AS_CASES, GUARD, PAID, always, half, rows_sent
from tests.procedures.test_verdicts import hypothesis
from tests.support.datasets import DATASET, KINDS, answering, row_in, tickets
from tests.support.models import skip_http
from workbench.engine.specification import Options, specify
from workbench.evidence.design import CaseDesign, Units
from workbench.evidence.order import RowOrder
from workbench.evidence.units import sign_flip_p, wins_show_a_gain
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.rows.given_away import pasted_rows


@pytest.fixture(autouse=True)
def _seeded_order():
    random.seed(1)


def never(row):
    return False


def paste(project, rows):
    lines = (f'- "ticket {n}" -> {KINDS[n % 4]}' for n in rows)
    project.write("fix.md", "\n".join(["FIX. Examples:", *lines]))


def sides(project):
    return {x.row.input: x.row.held_back for x in load_scenario(project.root / "s.toml").cases}


def test_rows_that_are_pasted_into_the_prompt_are_left_out_and_named(project, server):
    tickets(project, 30)
    server.answer = answering(never, lambda row: row < 20)
    hypothesis(project, cases=DATASET, fix=True)
    paste(project, range(20))
    ran = project.json("test", "H1")
    (case,) = ran.json["cases"]
    assert (ran.json["status"], case["verdict"]) == ("eliminated", "no_gain")
    assert (case["rows_left_out"], case["speaks_for"]) == (20, "these_rows")
    assert set(rows_sent(server, "proposed")) == set(range(20, 30))
    (doubt,) = (x for x in ran.json["doubts"] if x["kind"] == "rows_left_out")
    assert "`ticket-19`" in doubt["text"] and "`ticket-20`" not in doubt["text"]
    assert "leaves out 20 rows" in ran.json["summary"]
    assert project.json("measure", "s.toml").json["cases"][0]["rows_seen"] == 30


def test_a_row_in_the_turns_is_left_out_with_its_cluster_and_a_shared_cell_is_not_enough(project):
    rows = [f"the long manual,what is part {n} for,{n // 2}" for n in range(8)]
    project.write("rows.csv", "\n".join(["doc,question,customer", *rows]))
    project.scenario(
        fix=True,
        cases="""[[case]]
name = "c"
kind = "target"
dataset = "rows.csv"
cluster = "Customer"
prompt = "Read the long manual. {{doc}} {{question}}"
turns = [{ role = "user", content = "What is part 3 for?" }, { role = "assistant", content = "X" }]
graders = [{ contains = "X" }]
""",
    )
    scenario = load_scenario(project.root / "s.toml")
    (case,) = specify(scenario, "compare", Options()).design.cases
    left_out = {scenario.inputs_of["c"][row].row.cells["question"] for row in case.left_out}
    assert left_out == {"what is part 2 for", "what is part 3 for"}


@pytest.mark.parametrize(
    ("fix", "prompt", "said"),
    [
        ("FIX. Say {{expected}}.", "{{ticket}}", "has {{expected}}"),
        ("FIX. Copy the hint.", "{{ticket}} Hint: {{expected}}", "has {{expected}}"),
        (" ".join(f"Ticket {n}." for n in range(8)), "{{ticket}}", "every row of `triage`"),
    ],
)
def test_a_prompt_that_gives_every_row_away_is_refused(project, server, fix, prompt, said):
    tickets(project, 8)
    hypothesis(project, cases=DATASET.replace("{{ticket}}", prompt), fix=True)
    project.write("fix.md", fix)
    ran = project.run("test", "H1")
    assert (ran.code, server.received) == (2, []) and said in ran.err


def test_a_rule_may_look_for_a_part_of_the_input(project):
    tickets(project, 8)
    cases = DATASET.replace("{{ticket}}", "{{ticket}} {{channel}}")
    project.scenario(cases=cases.replace("{{expected}}", "{{channel}}"), fix=True)
    assert project.run("plan", "s.toml").code == 0


@pytest.mark.parametrize("cases", [DATASET, AS_CASES], ids=["dataset", "cases_file"])
def test_one_question_thirty_times_is_one_input(project, server, cases):
    project.write("tickets.csv", "Ticket,Expected\n" + "Ticket 0.,billing\n" * 30)
    server.answer = answering(never, always)
    hypothesis(project, cases=cases, fix=True)
    ran = project.json("test", "H1")
    assert (ran.code, ran.json["status"]) == (3, "inconclusive")
    assert "count as one input" in ran.json["summary"] and "got better" not in ran.json["summary"]


@pytest.mark.parametrize("metric", ["", 'metric = "score"'])
def test_sixty_fixed_pairs_with_nine_better_and_four_worse_show_no_gain(
    project, server, monkeypatch, metric
):
    skip_http(monkeypatch, server)
    tickets(project, 60)
    server.answer = answering(lambda row: row >= 9, lambda row: not 9 <= row < 13)
    hypothesis(project, cases=DATASET + metric, fix=True)
    ran = project.json("test", "H1")
    assert (ran.code, ran.verdicts) == (3, ["unclear"]) and ran.json["runs"] <= 244
    assert "add rows)" in ran.json["summary"] and ran.json["cases"][0]["gain_interval"][0] <= 0


@pytest.mark.parametrize(("key", "verdict"), [("", "better"), ('cluster = "channel"', "unclear")])
def test_the_rows_of_a_cluster_count_as_one(project, server, key, verdict):
    tickets(project, 40)
    server.answer = answering(half, always)
    project.scenario(cases=DATASET + key, fix=True)
    assert project.json("compare", "s.toml").verdicts == [verdict]


@pytest.mark.parametrize(("baseline", "told"), [(never, True), (lambda row: row % 4, False)])
def test_a_file_of_failures_says_that_harm_was_not_tested(project, server, baseline, told):
    tickets(project, 50)
    server.answer = answering(baseline, always)
    hypothesis(project, cases=DATASET, fix=True)
    ran = project.json("test", "H1").json
    assert (ran["status"], "was not tested" in ran["summary"]) == ("supported", told)


def test_a_sorted_cases_file_that_stops_at_the_cap_is_a_fair_sample_and_says_so(project, server):
    tickets(project, 200)
    server.answer = answering(lambda row: row < 100)
    project.scenario("budget_runs = 60", AS_CASES)
    ran = project.json("measure", "s.toml", "--runs", 1).json
    assert "/60 on 60 of 200 rows" in ran["summary"]
    assert 20 < ran["totals"][0]["arms"]["baseline"]["pass"] < 40


def test_a_long_cases_file_is_tested_at_the_cost_of_a_dataset(project, server):
    tickets(project, 200)
    server.answer = answering(lambda row: row < 56, lambda row: row < 92)
    hypothesis(project, cases=AS_CASES, fix=True)
    plan = project.json("plan", "s.toml").json
    project.write("d.toml", (project.root / "s.toml").read_text().replace("cases_file", "dataset"))
    as_dataset = project.json("plan", "d.toml").json
    assert (plan["expected_runs"], plan["most_runs"]) == (as_dataset["expected_runs"], 800)
    ran = project.json("test", "H1").json
    assert (ran["status"], ran["totals"][0]["verdict"]) == ("supported", "better")
    assert ran["runs"] < 200 and "of at most 800" in ran["why_stopped"]
    assert set(Counter((row_in(x.prompt), x.system) for x in server.received).values()) == {1}


def test_a_long_cases_file_resumes_after_the_cap(project, server):
    tickets(project, 40)
    server.answer = answering(half, half)
    hypothesis(
        project, f"budget_usd = 0.25\n{PAID}", AS_CASES.replace("target", "regression"), fix=True
    )
    assert project.json("test", "H1").json["stop"] == "budget"
    assert project.json("topup", "s.toml", 5, "--resume").json["status"] == "supported"
    assert project.run("show", "B1").code == project.run("report").code == 0


def test_a_row_keeps_its_side_whatever_the_file_the_change_and_the_graders(project):
    tickets(project, 200)
    project.scenario(cases=DATASET + "hold_back = 0.5")
    before = sides(project)
    assert 80 < sum(before.values()) < 120
    tickets(project, 400)
    project.scenario(
        cases=GUARD.replace("{{ticket}}", "Q: {{ticket}}") + "hold_back = 0.5", fix=True
    )
    project.write("fix.md", "It came by {{channel}}.")
    assert before.items() <= sides(project).items()


def test_a_cluster_is_held_back_together_and_a_shared_input_joins_two(project):
    rows = [f"Ticket {n}.,x,c{n % 20}" for n in range(100)] + ["ticket  0.,x,c1"]
    project.write("tickets.csv", "\n".join(["Ticket,Expected,Customer", *rows]))
    project.scenario(cases=DATASET + 'hold_back = 0.5\ncluster = "customer"')
    rows = [case.row for case in load_scenario(project.root / "s.toml").cases]
    assert len({(x.cells["customer"], x.held_back) for x in rows}) == 20
    assert len({(x.unit, x.held_back) for x in rows}) == 19
    assert {x.held_back for x in rows} == {False, True}


@pytest.mark.parametrize(
    ("cases", "said"),
    [
        (DATASET + 'cluster = "chanel"', "Did you mean `channel`?"),
        (DATASET + "hold_back = 1", "hold_back"),
        (AS_CASES + "hold_back = 0.5", "is for the rows of a `dataset`"),
        (DATASET + "hold_back = 0.5" + GUARD.replace("triage", "g"), "the same `hold_back`"),
    ],
)
def test_keys_that_cannot_work_are_refused(project, server, cases, said):
    tickets(project, 20)
    project.scenario(cases=cases, fix=True)
    ran = project.run("compare", "s.toml")
    assert (ran.code, server.received) == (2, []) and said in ran.err


def test_every_row_is_as_likely_to_come_first_and_a_pass_keeps_to_its_side():
    units = Units([[0, 1, 2], [5, 6]], held_back=[3, 5, 6], left_out=[4])
    case = CaseDesign("c", "target", "", runs=2, rows=8, units=units)
    for seed in range(20):
        first = [RowOrder(seed, case).row_at(place) for place in range(7)]
        assert sorted(first) == [0, 1, 2, 3, 5, 6, 7]
    firsts = Counter(RowOrder(seed, case).row_at(0) for seed in range(1400))
    assert len(firsts) == 7 and all(160 < times < 240 for times in firsts.values())
    assert (case.on("shown").rows_run, case.held_back) == ([0, 1, 2, 7], [3, 5, 6])
    stages = case, case.on("shown", 1), case.on("held_back"), case.on("held_back", 1)
    assert [x.speaks_for == "new_inputs" for x in stages] == [False, False, False, True]


def test_the_sign_flip_test_gives_the_share_of_all_flips_that_sum_as_high():
    draw = random.Random(1)
    for _ in range(30):
        quarters = [draw.randint(-4, 4) for _ in range(8)]
        flips = itertools.product(*((x, -x) for x in quarters))
        exact = sum(sum(each) >= sum(quarters) for each in flips) / 2**8
        assert sign_flip_p(x / 4 for x in quarters) == pytest.approx(exact)
    assert sign_flip_p([1] * 325 + [-1] * 275) == pytest.approx(0.0227, abs=0.001)


@pytest.mark.parametrize(("pairs", "alpha"), [(24, 0.05), (50, 0.05), (36, 0.05 / 6)])
def test_counting_wins_errs_at_most_alpha_at_every_rate_of_disagreement(pairs, alpha):
    def gains(won, lost):
        return [1] * won + [-1] * lost + [0] * (pairs - won - lost)

    counts = [(won, lost) for won in range(pairs + 1) for lost in range(pairs + 1 - won)]
    shown = [each for each in counts if wins_show_a_gain(gains(*each), alpha)]

    def chance(win, loss):
        return sum(
            math.comb(pairs, won)
            * math.comb(pairs - won, lost)
            * win**won
            * loss**lost
            * (1 - win - loss) ** (pairs - won - lost)
            for won, lost in shown
        )

    errors = [chance(rate / 100, rate / 100) for rate in range(1, 51)]
    assert alpha / 2 < max(errors) <= alpha
    assert chance(0.2, 0.22) < chance(0.21, 0.21)
    assert (4, 0) not in shown


@pytest.mark.parametrize(("rows", "copies"), [(8, 1), (20, 1), (10, 5)])
def test_rows_from_a_population_with_no_gain_seldom_show_one(rows, copies):
    fixed_or_broken = benchmark.without_gain(Rows([0.1], [0.9]))
    assert share(benchmark.samples(fixed_or_broken, rows, 200, copies), "better") <= 0.05
    assert share(benchmark.samples(Rows([0.1], [0.9]), rows, 50, copies), "better") >= 0.9


@pytest.mark.parametrize(("clusters", "most_pairs"), [(2, 10), (20, 400)])
def test_a_few_large_clusters_are_not_run_to_their_end(clusters, most_pairs):
    one_gains = Rows([0] * 100 * clusters, [1] * 100 + [0] * 100 * (clusters - 1))
    units = Units([range(100 * n, 100 * (n + 1)) for n in range(clusters)])
    design = design_for(one_gains, "target", effect=0.05)
    design = replace(design, cases=(replace(*design.cases, units=units),))
    (decision,) = replays(design, one_gains, 1)
    assert (decision.verdict, decision.seen) == ("unclear", most_pairs)


@pytest.mark.parametrize("verdict", dataset_promises.ERRORS)
def test_one_input_with_many_rows_weighs_as_much_as_they_do(verdict):
    limit = dataset_promises.ERRORS[verdict][2]
    assert dataset_promises.false_share(dataset_promises.ONE_LARGE_UNIT, verdict, 30) <= limit


def test_a_gain_on_most_inputs_is_found_unless_the_commonest_one_loses_more():
    kept, broken = (benchmark.beside_a_large_unit(rate, 40) for rate in (0.8, 0))
    assert share(kept, "better") >= 0.9 and share(broken, "better") == 0


@pytest.mark.parametrize(
    ("command", "cases"),
    [("test", GUARD), ("test", AS_CASES), ("compare", AS_CASES)],
    ids=["dataset", "cases_file together", "cases_file alone"],
)
def test_a_guard_does_not_hold_when_its_commonest_input_falls(
    project, server, monkeypatch, command, cases
):
    skip_http(monkeypatch, server)
    tickets(project, 8)
    project.write(
        "tickets.csv", (project.root / "tickets.csv").read_text() + "Ticket 0.,billing,chat\n" * 16
    )
    turns = itertools.cycle([True, True, False])
    server.answer = answering(always, lambda row: row or next(turns))
    hypothesis(project, cases=cases.replace("target", "regression"), fix=True)
    ran = project.json(command, "H1" if command == "test" else "s.toml")
    assert ran.json["status"] == "eliminated" if command == "test" else ran.code == 1


@pytest.mark.parametrize(
    "cases",
    [GUARD, DATASET.replace("target", "compare"), DATASET + GUARD.replace("triage", "guard")],
    ids=["regression", "compare", "beside a target"],
)
def test_pasted_rows_can_show_harm_but_no_gain(project, server, monkeypatch, cases):
    skip_http(monkeypatch, server)
    tickets(project, 30)
    project.scenario(cases=cases, fix=True)
    paste(project, range(12))
    server.answer = answering(always, lambda row: row >= 12)
    assert project.json("compare", "s.toml").verdicts[-1] == "worse"
    server.answer = answering(lambda row: row >= 12, always)
    ran = project.json("compare", "s.toml")
    assert "better" not in ran.verdicts
    said = next(x for x in ran.json["warnings"] if "12 of its 30 rows can show harm but no" in x)
    assert said.endswith("but no gain, because a prompt holds their input.")


def test_a_long_stretch_of_a_row_gives_it_away_if_it_is_its_own(project):
    draw, stock = random.Random(1), "please read the following question and answer it with care"
    own = [" ".join(f"w{draw.randrange(10**4):04}" for _ in range(30)) for _ in range(20)]
    project.write("tickets.csv", "\n".join(["Ticket,Expected", *(f"{stock} {x},x" for x in own)]))
    project.scenario(cases=DATASET, fix=True)
    # Both arms hold the end of row 4, as they would a policy that it quotes.
    project.write("base.md", f"{own[4][-90:]}. {stock} {own[5][:79]}")
    opening, middle, short = own[0][:79], own[1][50:130], own[2][:25]
    project.write("fix.md", f"{opening}… is x. {middle}. {stock} {short}. {stock} {own[3][:79]}")
    scenario = load_scenario(project.root / "s.toml")
    rows = scenario.inputs_of["triage"]
    found = {rows[number].row.cells["ticket"] for number in pasted_rows(scenario, rows)}
    assert found == {f"{stock} {own[number]}" for number in (0, 1, 3, 5)}


def test_adopt_stresses_a_drop_that_a_full_measurement_shows(project, server, monkeypatch):
    skip_http(monkeypatch, server)
    tickets(project, 30)
    server.answer = answering(half, always)
    hypothesis(project, cases=DATASET, fix=True)
    assert project.json("test", "H1").json["status"] == "supported"
    server.answer = answering(always, half)
    project.run("measure", "s.toml", "--arm", "both")
    assert "made `triage` worse" in project.run("report").out
    said = " ".join(project.run("adopt", "H1", "--yes").out.split())
    assert "made `triage` worse when B2 measured it in full" in said and "shown to do harm" in said


def test_a_full_measurement_disputes_an_unlucky_elimination(project, server, monkeypatch):
    skip_http(monkeypatch, server)
    tickets(project, 30)
    server.answer = answering(always, half)
    hypothesis(project, cases=DATASET, fix=True)
    assert project.json("test", "H1").json["status"] == "eliminated"

    def doubts_once_measured(baseline, proposed):
        server.answer = answering(baseline, proposed)
        project.run("measure", "s.toml", "--arm", "both")
        (found,) = project.json("notebook").json["hypotheses"]
        return [doubt["kind"] for doubt in found["doubts"]]

    assert "measured_gain" not in doubts_once_measured(half, half)
    assert "measured_gain" in doubts_once_measured(half, always)
    assert "`workbench test H1`" in " ".join(project.run("notebook").out.split())


def test_blame_on_one_row_of_a_clustered_dataset_adds_a_case_that_loads(project, server):
    tickets(project, 8)
    server.answer = answering(never, always, marker="Cite")
    project.write("notebook.toml", "")
    project.scenario(cases=DATASET + 'cluster = "channel"', fix=True)
    project.write("fix.md", "Be kind.\nCite it.")
    assert project.run("blame", "s.toml", "--case", "triage/ticket-3", "--add").code == 0
    (added,) = project.json("notebook").json["hypotheses"]
    assert (added["status"], added["stale"]) == ("supported", False)
