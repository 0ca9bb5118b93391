"""No claim rests on rows that a prompt holds, on leaving out empty replies, or on one input."""

import random
import shutil
from dataclasses import replace

import pytest

from benchmarks.simulated_rows import Rows, design_for, replays, share
from tests.procedures.test_datasets import AS_CASES, GUARD, always
from tests.procedures.test_rows_count_once import paste
from tests.support.datasets import DATASET, KINDS, answering, row_in, tickets
from tests.support.models import skip_http
from workbench.evidence.checks import CheckTest
from workbench.evidence.decisions import Observation
from workbench.evidence.design import BASELINE, CaseDesign, Design, Units
from workbench.evidence.order import order_of
from workbench.evidence.standings import RowCounts, standings
from workbench.evidence.verdicts import decide
from workbench.evidence.weightings import weightings
from workbench.procedures.arm_table import ArmLine

GUARD_AS_CASES = AS_CASES.replace('"target"', '"regression"')


@pytest.fixture(autouse=True)
def _in_process(monkeypatch, server):
    random.seed(1)
    skip_http(monkeypatch, server)


def guarded(rows, pasted=(), trials=20):
    design = design_for(rows, "regression")
    case = replace(*design.cases, units=Units(rows.copies, pasted=pasted))
    return replays(replace(design, cases=(case,)), rows, trials)


def test_pasted_rows_neither_offset_nor_dilute_harm():
    offset = guarded(Rows([0] * 30 + [1] * 70, [1] * 30 + [0.67] * 70), range(30))
    assert share(offset, "worse") == 1 and not any(x.rows.improved for x in offset)
    diluted = guarded(Rows([1] * 100, [1] * 70 + [0.8] * 30), range(70))
    assert share(diluted, "held") <= 0.1
    only_pasted = guarded(Rows([0.9] * 20, [1] * 20), range(20), trials=3)
    assert {(x.verdict, x.reason) for x in only_pasted} == {("unclear", "pasted")}
    unchanged = guarded(Rows([0.9] * 100, [0.9] * 100), range(20))
    assert share(unchanged, "held") >= 0.8 and share(unchanged, "worse") <= 0.05


def test_held_must_hold_over_the_distinct_inputs_and_an_ordinary_file_pays_nothing():
    copies = [range(160)]
    hidden = guarded(Rows([0.9] * 200, [1] * 160 + [0.5] * 40, copies=copies), trials=10)
    assert {(x.verdict, x.reason) for x in hidden} == {("unclear", "copies")}
    assert all(x.rows.worsened > x.rows.improved for x in hidden)
    assert share(guarded(Rows([1] * 200, [1] * 200, copies=copies), trials=3), "held") == 1
    a_few_copies = [(0, 1), (2, 3), *((row,) for row in range(4, 100))]
    assert not weightings(a_few_copies, ()) and not weightings([range(10), range(10, 20)], ())


def test_a_check_holds_only_on_the_rows_that_no_prompt_holds():
    alike, apart = CheckTest(0.1, 0.1), CheckTest(0.1, 0.1, ways=1)
    for gain in [1, -1, 0] * 130:
        alike.add(max(gain, 0))
        apart.add(gain, [gain < 1])
    assert alike.drop_ruled_out and not apart.drop_ruled_out and apart.leans_worse


@pytest.mark.parametrize("cases", [GUARD, GUARD_AS_CASES], ids=["dataset", "cases_file"])
def test_a_comparison_does_not_pass_on_pasted_failures(project, server, cases):
    tickets(project, 30)
    project.scenario(cases=cases, fix=True)
    paste(project, range(12))
    server.answer = answering(lambda row: row >= 12, lambda row: row < 22)
    assert project.json("compare", "s.toml").code == 1


def test_a_pasted_row_of_a_cases_file_shows_no_gain_and_cannot_hold_alone(project, server):
    tickets(project, 2)
    project.scenario(cases=AS_CASES, fix=True)
    paste(project, [0])
    server.answer = answering(lambda row: False, always)
    assert project.json("compare", "s.toml").verdicts == ["unclear", "better"]
    project.scenario(cases=GUARD_AS_CASES, fix=True)
    paste(project, [0, 1])
    server.answer = answering(always, always)
    ran = project.json("compare", "s.toml")
    assert (ran.code, ran.verdicts) == (3, ["unclear", "unclear"])


def test_a_required_rate_is_not_met_by_pasted_rows_or_by_one_input():
    def verdict(units, passes):
        case = CaseDesign("c", "target", "", runs=4, rows=100, min_pass=0.8, units=units)
        design = Design("measure", (BASELINE,), (case,))
        order = order_of(design, case)
        runs = [Observation("pass" if passes(order.row_at(x)) else "fail") for x in range(400)]
        decision = decide(design, case, {BASELINE: runs})
        return decision.verdict, decision.reason

    assert verdict(Units(pasted=range(31)), always) == ("unclear", "pasted")
    assert verdict(Units(pasted=range(3)), always) == ("met", None)
    assert verdict(Units(pasted=range(50)), lambda row: row >= 50) == ("missed", None)
    assert verdict(Units([range(80)]), lambda row: row < 90) == ("unclear", "copies")
    assert verdict(Units([range(80)]), always) == ("met", None)


def test_a_measurement_says_that_a_prompt_holds_rows(project, server):
    tickets(project, 30)
    project.scenario(cases=DATASET, fix=True)
    paste(project, range(12))
    server.answer = answering(lambda row: row >= 12, always)
    project.run("measure", "s.toml")
    ran = project.json("measure", "s.toml", "--arm", "proposed")
    assert "30/30 on 30 rows, of which a prompt holds 12" in ran.json["summary"]
    assert "rows_pasted" in [doubt["kind"] for doubt in ran.json["doubts"]]
    moved = project.json("rows", "B2", "--against", "B1").json
    assert (moved["mended"], moved["beyond_noise"]) == (12, False)


@pytest.mark.parametrize("pasted", [0, 4])
def test_the_reports_pass_rate_says_if_it_counts_pasted_rows(project, server, pasted):
    tickets(project, 8)
    project.write("notebook.toml", "format = 1\n")
    project.scenario(cases=DATASET)
    paste(project, range(pasted))
    project.write("base.md", (project.root / "fix.md").read_text())
    server.answer = answering(always, always)
    project.run("measure", "s.toml")
    assert ("counting inputs that the prompt holds" in project.run("report").out) == bool(pasted)


def silent_when_wrong(received):
    """The baseline gets 28 of 40 right. The fix gets 20, and says nothing on the rest."""
    row = row_in(received.prompt)
    if "FIX" in received.system:
        return KINDS[row % 4] if row >= 20 else ""
    return KINDS[(row + (row >= 28)) % 4]


def test_empty_replies_give_no_measured_gain(project, server):
    tickets(project, 40)
    project.scenario(cases=DATASET, fix=True)
    server.answer = silent_when_wrong
    ran = project.json("measure", "s.toml", "--arm", "both")
    (case,) = ran.json["cases"]
    assert "70% to 100% of graded runs, but from 70% to 50% if" in ran.json["summary"]
    assert case["gain_interval"][0] < -0.2 and not case["size_known"]
    moved = project.json("rows", "B1", "--against", "B1:baseline").json
    assert (moved["broke"], moved["mended"], moved["beyond_noise"]) == (0, 12, False)
    assert "With ungraded runs as failures, 20 and 12 did" in moved["summary"]


def test_a_cell_is_not_best_by_its_empty_replies():
    silent = [1] * 100 + [0] * 50
    arms = {
        "silent": RowCounts(silent, silent, [1] * 150),
        "sound": RowCounts([0] * 20 + [1] * 130, [1] * 150, [1] * 150),
    }
    places = standings(arms, 0.1, 0.05)
    assert {name: x.rank for name, x in places.items()} == {"sound": "best", "silent": "unclear"}
    line = ArmLine("silent", {}, 100, 100, (0.96, 1)).failing(50)
    assert line.rate == 100 / 150 and line.interval[1] < 0.75


def test_one_input_that_fills_the_file_gives_no_measured_gain(project, server):
    rows = [f"Ticket {n}.,{KINDS[n % 4]}" for n in [0] * 30 + list(range(1, 11))]
    project.write("tickets.csv", "\n".join(["Ticket,Expected", *rows]))
    project.scenario(cases=DATASET, fix=True)
    server.answer = answering(lambda row: row > 0, lambda row: row < 8)
    ran = project.json("measure", "s.toml", "--arm", "both")
    assert ran.json["cases"][0]["gain_interval"][0] < 0 and "a gain of" not in ran.json["summary"]


def test_adopt_takes_this_stores_batch_where_two_clones_have_one_of_that_name(project, server):
    server.answer = answering(lambda row: False, always)
    tickets(project, 20)
    project.write("notebook.toml", "")
    file = project.scenario('[grid]\nsystem = [["base.md"], ["fix.md"]]', DATASET)
    store, other = project.root / ".workbench", project.root / "elsewhere"
    project.run("measure", file)
    theirs = (project.root / "notebook.toml").read_text()
    store.rename(other)
    project.write("notebook.toml", "")
    project.run("measure", file)
    ours = (project.root / "notebook.toml").read_text()
    project.write("notebook.toml", f"{ours}\n{theirs[theirs.index('[[') :]}")
    store.rename(project.root / "aside")
    assert "Several clones have a B1. Name one: B1-" in project.run("adopt", "B1", "--yes").err
    shutil.rmtree(store, ignore_errors=True)
    (project.root / "aside").rename(store)
    assert project.json("adopt", "B1", "--yes").json["cell"] == "fix.md"
