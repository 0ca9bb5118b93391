"""Figures that describe counts. After an early stop they are not the verdict's guarantee.

SciPy is not used here, because every command that prints a result would wait for its import.
"""

import math
from functools import lru_cache
from typing import Literal

from workbench.evidence import beta

Count = tuple[int, int]  # Passes, and graded runs.
# Splits that are equally likely may differ by this factor, through rounding.
_AS_LIKELY = 1 + 1e-7


@lru_cache(maxsize=4096)
def interval(passes: float, graded: int) -> tuple[float, float]:
    """The exact (Clopper-Pearson) 95% interval of a rate."""
    fails = graded - passes
    low = beta.quantile(passes, fails + 1, 0.025) if passes else 0.0
    high = beta.quantile(passes + 1, fails, 0.975) if fails else 1.0
    return low, high


def gain_interval(first: Count, second: Count) -> tuple[float, float]:
    """A 95% interval of the second rate minus the first, by Newcombe's sum of squares."""
    a, b = first[0] / first[1], second[0] / second[1]
    (a_low, a_high), (b_low, b_high) = interval(*first), interval(*second)
    return b - a - math.hypot(b - b_low, a_high - a), b - a + math.hypot(b_high - b, a - a_low)


@lru_cache(maxsize=4096)
def fisher_p(
    first: Count, second: Count, alternative: Literal["two-sided", "less"] = "two-sided"
) -> float:
    """Fisher's exact p. With "less", the claim is that the first rate is the lower."""
    (passes, graded), (other_passes, other_graded) = first, second
    all_passes = passes + other_passes
    all_ways = _log_choose(graded + other_graded, all_passes)
    # The chance of each way to split those passes between the two.
    chances = {
        own: math.exp(
            _log_choose(graded, own) + _log_choose(other_graded, all_passes - own) - all_ways
        )
        for own in range(max(all_passes - other_graded, 0), min(all_passes, graded) + 1)
    }
    if alternative == "less":
        p = sum(chance for own, chance in chances.items() if own <= passes)
    else:
        p = sum(chance for chance in chances.values() if chance <= chances[passes] * _AS_LIKELY)
    # Rounded, so that a p of exactly alpha does not land a hair above it.
    return min(float(f"{p:.10g}"), 1.0)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def rate_ruled_out(clean_runs: int, alpha: float) -> float:
    """The defect rate above which so many clean runs in a row have a chance below alpha."""
    return float(1 - alpha ** (1 / clean_runs))


def clean_runs_needed(rate: float, alpha: float) -> int:
    """How many clean runs in a row rule out a defect rate of `rate` or more."""
    return math.ceil(math.log(alpha) / math.log(1 - rate) - 1e-9)
