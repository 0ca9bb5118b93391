"""Calculates what a judge's mistakes do to the rules. Exits 1 if a target is missed.

Run it with `python -m benchmarks.judges`. All but the figures on length are exact.
"""

import random
import sys
from itertools import product

from scipy.stats import binom

from benchmarks.verdicts import design_of
from workbench.engine.judge_margins import narrowed
from workbench.evidence.forecast import Forecast, forecast
from workbench.graders.report_card import EXAMPLES_NEEDED, sharpness, sorted_by_length

ACCURACY = 0.9
TRIALS = 20_000
DESIGN = design_of("target")
BASELINES = [points / 100 for points in range(0, 71, 5)]


def coin_passes(examples: int) -> float:
    """The chance that a coin is accurate enough on so many examples of each kind."""
    enough = [right for right in range(examples + 1) if right / examples >= ACCURACY]
    return float(sum(binom.pmf(enough, examples, 0.5)) ** 2)


def judged(baseline: float, proposed: float, sharp: float) -> Forecast:
    """How a target ends at these true rates, if calibration found the judge to be so sharp."""
    case = narrowed(DESIGN, DESIGN.cases[0], sharp)
    before, after = (x * ACCURACY + (1 - x) * (1 - ACCURACY) for x in (baseline, proposed))
    return forecast(DESIGN.for_case(case), "target", before, after)


def false_no_gain(sharpnesses: dict[float, float]) -> float:
    """At its worst baseline, for a real gain of `min_effect`. Each sharpness has its chance."""
    return max(
        sum(
            chance * judged(x, x + DESIGN.min_effect, s).no_gain
            for s, chance in sharpnesses.items()
        )
        for x in BASELINES
    )


def as_calibrated(examples: int) -> dict[float, float]:
    """The chance of each sharpness that a calibration may find, given that it passes."""
    shares = [right for right in range(examples + 1) if right / examples >= ACCURACY]
    weights = {right: binom.pmf(right, examples, ACCURACY) for right in shares}
    found: dict[float, float] = {}
    for good, bad in product(shares, repeat=2):
        sharp = sharpness([(good, examples), (bad, examples)])
        chance = weights[good] * weights[bad] / sum(weights.values()) ** 2
        found[sharp] = found.get(sharp, 0) + chance
    return found


def objections(times_as_long: float) -> float:
    """How often calibration objects, if good examples are typically so many times as long."""
    chance = random.Random(1)

    def lengths(typical: float) -> list[int]:
        return [round(typical * chance.lognormvariate(0, 0.4)) for _ in range(EXAMPLES_NEEDED)]

    tried = ((lengths(200 * times_as_long), lengths(200)) for _ in range(TRIALS))
    return sum(bool(sorted_by_length(*each, ACCURACY)) for each in tried) / TRIALS


def main() -> int:
    sharp = 2 * ACCURACY - 1
    figures = [  # Each with the least and the most that it may be.
        ("A coin passes on one example of each kind", coin_passes(1), 0.25, 0.25),
        ("A coin passes on enough for a verdict", coin_passes(EXAMPLES_NEEDED), 0, 0.001),
        ("False no_gain, margin as written", false_no_gain({1: 1}), DESIGN.beta, 1),
        *(
            (
                f"False no_gain, calibrated on {n} of each",
                false_no_gain(as_calibrated(n)),
                0,
                DESIGN.beta,
            )
            for n in (EXAMPLES_NEEDED, 20, 50)
        ),
        ("False better", max(judged(x, x, sharp).gain for x in BASELINES), 0, DESIGN.alpha),
        ("Objects to examples of like length", objections(1), 0, 0.01),
        ("Objects when good ones are four times as long", objections(4), 0.9, 1),
    ]
    met = [least <= round(figure, 9) <= most for _, figure, least, most in figures]
    for (name, figure, *_), ok in zip(figures, met, strict=True):
        print(f"{name}: {figure:.2%}{'' if ok else '  MISSED'}")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
