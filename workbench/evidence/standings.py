"""Ranks several arms that ran on the same rows, and says which are safe to choose.

An arm is safe if a drop of the margin is ruled out from every other arm, and so from the one that
is truly best, whichever that is. Holm's method shares `alpha` among the arms, so the chance that
any arm is wrongly called safe is at most `alpha`, however the choice among them is made.

Where rows count as one, a claim must hold both ways: with every row weighing alike, as in the pass
rate, and with each unit counting once.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import NormalDist, fmean
from typing import TYPE_CHECKING, Literal

from workbench.evidence.design import ArmName

if TYPE_CHECKING:  # It is slow to import.
    from numpy import float64
    from numpy.typing import NDArray

Rank = Literal["best", "as_good", "worse", "unclear"]
# By how much one arm led another on a unit, from -1 to 1, and on how many units it did so.
Leads = tuple[tuple[float, int], ...]

# Leads are rounded to this many steps, which keeps halves to sixths exact.
_STEPS = 60
# With more units than this, the normal distribution stands in for the exact one.
_MOST_EXACT = 500
# At an unplanned stop, the evidence is the mean wealth of bettors who stake these shares.
_STAKES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class RowCounts:
    """One arm's runs on each row. Every arm lists the same rows, in the same order."""

    passes: Sequence[int]
    graded: Sequence[int]
    runs: Sequence[int]  # With those that broke or gave no signal.

    @property
    def is_sound(self) -> bool:
        """Whether most of its runs were graded."""
        return 2 * sum(self.graded) > sum(self.runs)

    def on(self, rows: Sequence[int]) -> "RowCounts":
        return RowCounts(*([x[at] for at in rows] for x in (self.passes, self.graded, self.runs)))

    def by_unit(self, unit_of: Sequence[int]) -> "RowCounts":
        import numpy as np

        counts = (self.passes, self.graded, self.runs)
        return RowCounts(*(np.bincount(unit_of, each).astype(int).tolist() for each in counts))


@dataclass(frozen=True)
class Placing:
    rank: Rank
    safe: bool = False  # A drop of the margin from every other arm is ruled out.
    falls_in: str | None = None  # A case in which it is clearly behind, whatever its total.


def standings(
    arms: Mapping[ArmName, RowCounts],
    margin: float,
    alpha: float,
    *,
    in_full: bool = True,
    cases: Mapping[str, Sequence[int]] | None = None,
    unit_of: Sequence[int] = (),
) -> dict[ArmName, Placing]:
    """Each arm's place, best first, with dropped runs as failures. Of equals, the earlier leads.

    Unless the runs were made `in_full`, it uses a weaker test that holds at any stop. `cases` has
    the rows of each case, and `unit_of` numbers each row's unit. An arm that is not sound comes
    last, and is compared with none.
    """
    rates = {name: _RowRates(each) for name, each in arms.items() if each.is_sound}
    order = sorted(rates, key=lambda name: -round(rates[name].mean, 9))
    test, rivals = (drop_p if in_full else drop_p_at_any_stop), max(len(order) - 1, 1)

    ways = [rates]
    if len(set(unit_of)) < len(unit_of):
        ways.append({name: _RowRates(arms[name].by_unit(unit_of)) for name in rates})

    def worst_p(name: ArmName) -> float:
        worst = 0.0 if len(order) > 1 else 1.0
        for other in (each for each in order if each != name):
            if worst <= alpha:
                worst = max(worst, *(test(x[name].behind(x[other]), margin) for x in ways))
        return worst

    def rank(name: ArmName) -> Rank:
        if name == order[0]:
            return "best"
        if name in safe:
            return "as_good"
        # Any two arms might have come first and last by luck.
        best = order[0]
        p = max(test(x[best].behind(x[name], on_graded=True), 0) for x in ways)
        if arms[best].graded != arms[best].runs:
            p = max(p, *(test(x[best].behind(x[name]), 0) for x in ways))
        return "worse" if p <= alpha / rivals / len(order) else "unclear"

    safe = _by_holm({name: worst_p(name) for name in order}, alpha)
    places = {name: Placing(rank(name), name in safe) for name in order}
    several = cases if cases and len(cases) > 1 and safe else {}
    for case, rows in several.items():
        level = alpha / rivals / len(several)
        for name in _falling({x: arms[x].on(rows) for x in order}, margin, level) & safe:
            kept: Rank = "best" if name == order[0] else "unclear"
            places[name] = replace(places[name], rank=kept, safe=False, falls_in=case)
    return places | {name: Placing("unclear") for name in arms if name not in places}


def _by_holm(p: Mapping[ArmName, float], alpha: float) -> set[ArmName]:
    """The arms whose p is low enough. One arm is truly best, so it takes no share of `alpha`."""
    passed: set[ArmName] = set()
    for name in sorted(p, key=p.__getitem__):
        if p[name] > alpha / max(len(p) - max(len(passed), 1), 1):
            break
        passed.add(name)
    return passed


def _falling(arms: Mapping[ArmName, RowCounts], margin: float, alpha: float) -> set[ArmName]:
    """The arms that are shown to be more than the margin behind the best of them."""
    rates = {name: _RowRates(each) for name, each in arms.items() if any(each.graded)}
    if not rates:
        return set()
    top = max(rates.values(), key=lambda each: each.mean)
    return {x for x in rates if drop_p(top.behind(rates[x], on_graded=True), -margin) <= alpha}


class _RowRates:
    """One arm's pass rate on each row, or on each unit."""

    def __init__(self, scores: RowCounts) -> None:
        import numpy as np

        passes, graded = np.array(scores.passes), np.array(scores.graded)
        self._seen = graded > 0
        self._of_graded: NDArray[float64] = passes / np.maximum(graded, 1)
        self._of_all: NDArray[float64] = passes / np.maximum(scores.runs, 1)
        self._dropped = np.array(scores.runs) - graded
        self.mean = float(self._of_all[np.array(scores.runs) > 0].mean())

    def behind(self, other: "_RowRates", *, on_graded: bool = False) -> Leads:
        """The other's lead on each unit, which is left out if the other has no grade there.

        An arm may break on just the hard rows. So where it dropped more runs than the other, those
        count as failures, unless the two are compared only `on_graded` runs.
        """
        import numpy as np

        own, units = self._of_graded, other._seen & self._seen
        if not on_graded:
            own, units = np.where(self._dropped > other._dropped, self._of_all, own), other._seen
        steps = np.rint((other._of_graded - own)[units] * _STEPS).astype(int) + _STEPS
        counts = np.bincount(steps)
        return tuple(((int(x) - _STEPS) / _STEPS, int(counts[x])) for x in np.flatnonzero(counts))


@lru_cache(maxsize=4096)
def drop_p(leads: Leads, margin: float) -> float:
    """The chance of so low a mean lead, if the true mean were the margin.

    The chance is taken under the likeliest distribution that has this mean. That may put weight on
    a whole lost unit though none was seen, so a few rows without a difference prove nothing.
    """
    units, total = sum(n for _, n in leads), sum(lead * n for lead, n in leads)
    if total >= margin * units:
        return 1.0
    chances = _likeliest(leads, margin)
    if units > _MOST_EXACT:
        variance = sum(chance * (lead - margin) ** 2 for lead, chance in chances.items())
        return NormalDist().cdf((total + 0.5 - margin * units) / math.sqrt(variance * units))
    import numpy as np

    steps = 1 if all(lead == int(lead) for lead in chances) else _STEPS
    one = np.zeros(1 << (2 * steps * units).bit_length())
    for lead, chance in chances.items():
        one[round((lead + 1) * steps)] += chance
    of_sum = np.fft.irfft(np.fft.rfft(one) ** units)
    return max(float(of_sum[: round((total + units) * steps) + 1].sum()), 0.0)


def _likeliest(leads: Leads, mean: float) -> dict[float, float]:
    """The chance of each lead, in the likeliest distribution with a mean above the one seen."""
    units, low, high = sum(n for _, n in leads), 0.0, 1 / (1 - mean)
    for _ in range(40):
        tilt = (low + high) / 2
        if sum(n * (mean - lead) / (1 + tilt * (mean - lead)) for lead, n in leads) > 0:
            low = tilt
        else:
            high = tilt
    chances = {lead: n / units / (1 + low * (mean - lead)) for lead, n in leads}
    return chances | {1.0: chances.get(1.0, 0.0) + max(1 - sum(chances.values()), 0.0)}


def drop_p_at_any_stop(leads: Leads, margin: float) -> float:
    """As `drop_p`, and it holds however often one looks and goes on (Ville's inequality)."""
    logs = (
        sum(n * math.log1p(stake * (margin - lead) / (1 - margin)) for lead, n in leads)
        for stake in _STAKES
    )
    return 1 / max(fmean(math.exp(min(each, 700)) for each in logs), 1)


def fewest_to_choose(arms: int, margin: float, alpha: float) -> int:
    """The units that it takes to call an arm safe, if others agree with it on every one."""
    return math.ceil(math.log(alpha / max(arms - 1, 1)) / math.log1p(-margin))
