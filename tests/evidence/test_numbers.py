"""The error promises of a score, of a heavy-tailed cost, and of a claim of no worse."""

import random
from collections import Counter

import pytest

from benchmarks.simulated_rows import Runs, without_intervals
from workbench.evidence.decisions import Observation
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.head_to_head import beats
from workbench.evidence.verdicts import decide

ARMS = ("baseline", "proposed")
TRIALS = 200


def designed(metric, kind="target", effect=0.2, runs=300, **more):
    case = CaseDesign("c", kind, "i", metric=metric, effect=effect, **more)
    return Design("test", ARMS, (case,), runs=runs), case


def decided(design, case, draw_pair, draw):
    most = design.runs_for(case)
    pairs = Runs(most, lambda place: draw_pair(draw))
    baseline, proposed = Runs(most, lambda at: pairs[at][0]), Runs(most, lambda at: pairs[at][1])
    return decide(design, case, {"baseline": baseline, "proposed": proposed})


def verdicts(design, case, draw_pair):
    draw = random.Random(5)
    with without_intervals():
        found = Counter(decided(design, case, draw_pair, draw).verdict for _ in range(TRIALS))
    return Counter({verdict: times / TRIALS for verdict, times in found.items()})


def valued(*values):
    return [Observation("pass", value=value) for value in values]


def costs(factor, alpha=1.2):
    """Pareto costs, whose variance is infinite."""
    return lambda draw: valued(draw.paretovariate(alpha), factor * draw.paretovariate(alpha))


def scores(gain):
    return lambda draw: valued(*(draw.betavariate(2 * x, 2 * (1 - x)) for x in (0.5, 0.5 + gain)))


@pytest.mark.parametrize(
    ("metric", "equal", "gained"),
    [("cost", costs(1), costs(0.8)), ("score", scores(0), scores(0.2))],
)
def test_both_error_promises_hold(metric, equal, gained):
    assert verdicts(*designed(metric), equal)["better"] <= 0.05
    found = verdicts(*designed(metric), gained)
    assert found["no_gain"] <= 0.10
    assert found["better"] >= 0.7


def test_a_rise_of_the_margin_is_seldom_said_to_hold():
    assert verdicts(*designed("cost", "regression"), costs(1.2))["held"] <= 0.05
    assert verdicts(*designed("cost", "regression"), costs(1))["worse"] <= 0.05


def test_a_halved_cost_that_varies_is_better_within_twelve_pairs():
    draw = random.Random(2)

    def halved(draw):
        return valued(draw.lognormvariate(0, 0.25), 0.5 * draw.lognormvariate(0, 0.25))

    found = [decided(*designed("cost", runs=30), halved, draw) for _ in range(100)]
    assert sum(each.verdict == "better" and each.seen <= 12 for each in found) >= 95
    covering = [each.measured.interval[0] <= 0.5 <= each.measured.interval[1] for each in found]
    assert sum(covering) >= 90


def test_dropping_the_dear_runs_is_no_saving():
    def hides(draw):
        before, after = costs(1)(draw)
        return before, Observation("error") if after.value > 1.5 else after

    assert verdicts(*designed("cost"), hides)["better"] <= 0.05


def test_retesting_does_not_make_a_real_drop_hold():
    draw, held = random.Random(3), 0

    def dropped(draw):
        return [Observation("pass" if draw.random() < rate else "fail") for rate in (0.9, 0.6)]

    for _ in range(150):
        carried = None
        for _ in range(10):
            design, case = designed(None, "regression", 0.3, rows=30, carried=carried)
            with without_intervals():
                decision = decided(design, case, dropped, draw)
            if decision.verdict == "held":
                held += 1
                break
            carried = (carried or 1) * (decision.wealth or 1)
    assert held / 150 <= 0.075


def test_an_equal_rival_is_seldom_said_to_beat_another():
    draw, (design, case) = random.Random(4), designed("score")
    wins = [beats(design, case, [scores(0)(draw) for _ in range(100)]) for _ in range(TRIALS)]
    assert sum(wins) / TRIALS <= 0.05
    assert beats(design, case, [scores(0.3)(draw) for _ in range(100)])
