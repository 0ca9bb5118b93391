"""Figures that describe counts. After an early stop they are not the verdict's guarantee.

SciPy is imported only when a figure is asked for, since that takes longer than most commands do.
"""

import math
from functools import lru_cache
from importlib import import_module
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


def gain_interval(first: tuple[float, int], second: tuple[float, int]) -> tuple[float, float]:
    """A 95% interval of the second rate minus the first, by Newcombe's sum of squares."""
    a, b = first[0] / first[1], second[0] / second[1]
    (a_low, a_high), (b_low, b_high) = interval(*first), interval(*second)
    return b - a - math.hypot(b - b_low, a_high - a), b - a + math.hypot(b_high - b, a - a_low)


@lru_cache(maxsize=4096)
def gain_at_any_stop(first: Count, second: Count) -> tuple[float, float]:
    """A 95% interval of the second rate minus the first, which holds whenever the runs stop.

    It keeps each pair of rates under which the runs are at least a twentieth as likely as they
    are on average over all rates. The true pair ever fails that with a chance of at most 5%
    (Ville's inequality).
    """
    floor = _log_mean_chance(*first) + _log_mean_chance(*second) + math.log(0.05)

    def furthest(sign: int) -> float:
        # Pulling the rates apart ever harder leads along the likeliest pair for each gain.
        kept, lost = -20.0, 20.0
        for _ in range(40):
            middle = (kept + lost) / 2
            pull = sign * math.exp(middle)
            before, after = _pulled(*first, -pull), _pulled(*second, pull)
            if _log_chance(*first, before) + _log_chance(*second, after) >= floor:
                kept = middle
            else:
                lost = middle
        return round(after - before, 4)

    return furthest(-1), furthest(1)


def _log_mean_chance(passes: int, graded: int) -> float:
    """Of these runs, over all rates as Jeffreys's prior weighs them."""
    ways = math.lgamma(passes + 0.5) + math.lgamma(graded - passes + 0.5)
    return ways - math.lgamma(graded + 1) - math.log(math.pi)


def _log_chance(passes: int, graded: int, rate: float) -> float:
    rate = min(max(rate, 1e-12), 1 - 1e-12)
    return passes * math.log(rate) + (graded - passes) * math.log1p(-rate)


def _pulled(passes: int, graded: int, pull: float) -> float:
    """The rate with the highest `_log_chance(rate) + pull * rate`."""
    root = math.sqrt(max((graded - pull) ** 2 + 4 * pull * passes, 0))
    return (
        2 * passes / (graded - pull + root) if pull < graded else (pull - graded + root) / 2 / pull
    )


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


def load_fishers_test() -> None:
    """Imports it now. That takes a second, which would count toward any run in flight."""
    import_module("scipy.stats")


def rate_ruled_out(clean_runs: int, alpha: float) -> float:
    """The defect rate above which so many clean runs in a row have a chance below alpha."""
    return float(1 - alpha ** (1 / clean_runs))


def clean_runs_needed(rate: float, alpha: float) -> int:
    """How many clean runs in a row rule out a defect rate of `rate` or more."""
    return math.ceil(math.log(alpha) / math.log(1 - rate) - 1e-9)
