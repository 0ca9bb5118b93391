"""What a rule that bets will do, from how fast its wealth grows on average."""

import math
from statistics import NormalDist

from workbench.evidence.betting import MOST_AT_STAKE
from workbench.evidence.design import POWER, CaseDesign, Design, Kind

# With nothing to go by, the share of rows on which two runs of one prompt disagree.
USUAL_DISAGREEMENT = 0.2
# On one input it is at most this, at a pass rate of a half.
_MOST_DISAGREEMENT = 0.5
# The best bet is not known in advance, and learning it takes about this many more pairs.
_LEARNING = 1.15


def disagreement(case: CaseDesign) -> float:
    """How often the two runs of a pair are taken to differ by chance alone."""
    if case.defect_rate:  # The hope is a fix that never fails.
        return 0
    return USUAL_DISAGREEMENT if case.bets else _MOST_DISAGREEMENT


def pairs_to_answer(
    design: Design, kind: Kind, change: float, noise: float = USUAL_DISAGREEMENT
) -> float:
    """About how many pairs a verdict takes, if the pass rate really changes by this much."""
    effect = design.effect(kind)
    if change > effect / 2:
        pairs = math.log(1 / design.alpha_for(kind)) / _growth(change, change, noise)[0]
    else:
        pairs = math.log(1 / design.beta_for(kind)) / _growth(effect - change, change, noise)[0]
    return min(_LEARNING * pairs, design.runs)


def smallest_change(
    design: Design, kind: Kind, pairs: int, noise: float = USUAL_DISAGREEMENT
) -> float | None:
    """The least change that so many pairs find 80% of the time. It is never below the effect."""
    for points in range(math.ceil(design.effect(kind) * 100 - 1e-9), 101):
        if _reaches(1 / design.alpha_for(kind), pairs, *_growth(points / 100, points / 100, noise)):
            return points / 100
    return None


def smallest_margin(design: Design, pairs: int) -> float | None:
    """The least `max_drop` at which so many pairs show equal arms to hold, 80% of the time."""
    margins = (points / 100 for points in range(1, 100))
    goal = 1 / design.beta_for("regression")
    return next((each for each in margins if _reaches(goal, pairs, *_growth(each, 0))), None)


def pairs_to_hold(design: Design, margin: float, rate: float) -> float:
    """About how many pairs rule out a drop of `margin`, if both arms pass at this rate."""
    growth, _ = _growth(margin, 0, 2 * rate * (1 - rate))
    return math.log(1 / design.beta_for("regression")) / growth


def pairs_to_rule_out_halving(design: Design, rate: float) -> float:
    """About how many pairs show that failures were not halved, if both arms pass at this rate."""
    excess, variance = (1 - rate) / 2, 1.25 * rate * (1 - rate)
    growth = excess**2 / (variance + excess**2) / 2
    return math.log(1 / design.beta_for("target")) / growth if growth else math.inf


def _reaches(goal: float, pairs: int, growth: float, spread: float) -> bool:
    useful, sure = pairs / _LEARNING, NormalDist().inv_cdf(POWER)
    return useful * growth - sure * spread * math.sqrt(useful) >= math.log(goal)


def _growth(edge: float, change: float, noise: float = USUAL_DISAGREEMENT) -> tuple[float, float]:
    """The mean and the standard deviation of what a pair adds to the logarithm of the wealth.

    `edge` is how far the true change lies from the one that is bet against.
    """
    differing = abs(change) + noise * (1 - abs(change))
    variance = differing - change**2
    bet = min(edge / (variance + edge**2), MOST_AT_STAKE)
    growth = math.log1p(bet * edge) - (bet / (1 + bet * edge)) ** 2 * variance / 2
    return growth, bet / (1 + bet * edge) * math.sqrt(variance)
