"""Simulates the rule for a metric, and the margin that `plan` offers for "no worse".

Run it with `python -m benchmarks.metrics`. It exits 1 if a target is missed.
"""

import random
import sys
from collections.abc import Callable
from dataclasses import replace
from statistics import mean

from benchmarks.dataset_promises import usual_rows
from benchmarks.simulated_rows import design_for, replays, share, without_intervals
from benchmarks.verdicts import Targets, report, table
from workbench.evidence.betting_forecast import smallest_margin
from workbench.evidence.decisions import Decision, Observation
from workbench.evidence.design import BASELINE, PROPOSED, CaseDesign, Design, Metric
from workbench.evidence.verdicts import decide

EFFECT, MOST_PAIRS, _TRIALS = 0.2, 300, 1000
Value = Callable[[random.Random, float], float]  # One run's, in an arm with this true gain.
SHAPES: dict[str, tuple[Metric, Value]] = {
    "A score, spread evenly": (
        "score",
        lambda draw, gain: draw.betavariate(1 + 2 * gain, 1 - 2 * gain),
    ),
    "A cost that varies by a quarter": (
        "cost",
        lambda draw, gain: (1 - gain) * draw.lognormvariate(0, 0.25),
    ),
    "A heavy-tailed cost (Pareto, shape 1.2)": (
        "cost",
        lambda draw, gain: (1 - gain) * draw.paretovariate(1.2),
    ),
}


def decisions(metric: Metric, value: Value, gain: float) -> list[Decision]:
    draw, case = random.Random(1), CaseDesign("c", "target", "", metric=metric, effect=EFFECT)
    design = Design("test", (BASELINE, PROPOSED), (case,), runs=MOST_PAIRS)

    def runs(its_gain: float) -> list[Observation]:
        return [Observation("pass", value=value(draw, its_gain)) for _ in range(MOST_PAIRS)]

    with without_intervals():
        return [
            decide(design, case, {BASELINE: runs(0), PROPOSED: runs(gain)}) for _ in range(_TRIALS)
        ]


def offered_margin(count: int) -> tuple[float, float]:
    """The margin that `plan` offers for one pass, and how often equal arms then hold."""
    rows = usual_rows(0, count)

    def claim(margin: float) -> Design:
        return replace(design_for(rows, "regression", margin, 1), mode="test")

    margin = smallest_margin(claim(EFFECT), count)
    assert margin
    return margin, share(replays(claim(margin), rows, _TRIALS), "held")


def main() -> int:
    targets: Targets = {}
    lines = []
    for name, (metric, value) in SHAPES.items():
        false = share(decisions(metric, value, 0), "better")
        missed = share(decisions(metric, value, EFFECT), "no_gain")
        targets[f"{name}: both promises"] = false <= Design.alpha and missed <= Design.beta
        soon = ""
        if metric == "cost":
            halved = decisions(metric, value, 0.5)
            soon = f"{mean(x.verdict == 'better' and x.seen <= 12 for x in halved):.1%}"
        lines.append([name, f"{false:.1%}", f"{missed:.1%}", soon])
    table(["Metric", "False `better`", "False `no_gain`", "Halved: `better` in 12 pairs"], lines)
    margins = {count: offered_margin(count) for count in (30, 60, 400)}
    lines = [[str(count), f"{x:g}", f"{held:.0%}"] for count, (x, held) in margins.items()]
    table(["Rows", "Offered `max_drop`", "Equal arms hold"], lines)
    return report(targets)


if __name__ == "__main__":
    sys.exit(main())
