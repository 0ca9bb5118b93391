"""A gain on a few rows says no more than was shown, when scores are skewed or rows cluster."""

import random

from benchmarks.simulated_rows import Runs, without_intervals
from workbench.evidence.decisions import Observation
from workbench.evidence.design import BASELINE, PROPOSED, CaseDesign, Design, Units
from workbench.evidence.verdicts import decide


def decided(case, before, after):
    design = Design("test", (BASELINE, PROPOSED), (case,))
    most = design.runs_for(case)
    return decide(design, case, {BASELINE: Runs(most, before), PROPOSED: Runs(most, after)})


def on_scores(gain):
    case = CaseDesign("c", "target", "", runs=50, rows=8, effect=0.1, metric="score", units=Units())
    with without_intervals():
        return decided(
            case,
            lambda _: Observation("pass", value=0.76),
            lambda _: Observation("pass", value=0.76 + gain()),
        ).verdict


def test_a_score_that_rises_a_little_and_at_times_collapses_is_seldom_better():
    draw = random.Random(1)
    verdicts = [on_scores(lambda: -0.76 if draw.random() < 0.05 else 0.04) for _ in range(60)]
    assert verdicts.count("better") <= 3


def test_a_score_that_rises_on_each_of_a_few_rows_is_better():
    assert on_scores(lambda: 0.2) == "better"


def on_held_back_clusters(proposed):
    units = Units([range(n, n + 20) for n in range(0, 120, 20)], held_back=range(120))
    case = CaseDesign("c", "target", "", runs=1, rows=120, effect=0.1, units=units)
    return decided(case.on("held_back"), lambda _: Observation("fail"), lambda _: proposed)


def test_a_few_clusters_show_a_gain_on_new_inputs_but_not_its_size():
    decision = on_held_back_clusters(Observation("pass"))
    assert (decision.verdict, decision.rows.speaks_for) == ("better", "new_inputs")
    assert 0 < decision.rows.interval[0] < 0.01


def test_a_few_clusters_rule_out_a_gain_only_on_their_own_rows():
    decision = on_held_back_clusters(Observation("fail"))
    assert (decision.verdict, decision.rows.speaks_for) == ("no_gain", "these_rows")
