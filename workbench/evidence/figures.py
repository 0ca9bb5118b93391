"""Figures that describe counts. After an early stop they are not the verdict's guarantee.

SciPy is imported only when a figure is asked for, since that takes longer than most commands do.
"""

import math
from functools import lru_cache
from typing import Literal

Count = tuple[int, int]  # Passes, and graded runs.


@lru_cache(maxsize=4096)
def interval(passes: float, graded: int) -> tuple[float, float]:
    """The exact (Clopper-Pearson) 95% interval of a rate."""
    from scipy.special import betaincinv

    fails = graded - passes
    low = betaincinv(passes, fails + 1, 0.025) if passes else 0.0
    high = betaincinv(passes + 1, fails, 0.975) if fails else 1.0
    return float(low), float(high)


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
    from scipy.stats import fisher_exact

    table = [(passes, graded - passes) for passes, graded in (first, second)]
    p = fisher_exact(table, alternative).pvalue
    # Rounded, so that a p of exactly alpha does not land a hair above it.
    return float(f"{p:.10g}")


def rate_ruled_out(clean_runs: int, alpha: float) -> float:
    """The defect rate above which so many clean runs in a row have a chance below alpha."""
    return float(1 - alpha ** (1 / clean_runs))


def clean_runs_needed(rate: float, alpha: float) -> int:
    """How many clean runs in a row rule out a defect rate of `rate` or more."""
    return math.ceil(math.log(alpha) / math.log(1 - rate) - 1e-9)
