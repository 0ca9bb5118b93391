"""Tests many features for going with failure, and corrects for how many were tested.

Each feature gets an exact one-sided test in each direction: Fisher's, or its sum over groups that
are compared only within themselves. The correction is Bonferroni's for discrete tests. A p-value
is replaced by the sum, over every test, of that test's own chance of one as small. So a feature
too rare ever to reach it costs nothing, and pure noise gives a lead at most `ALPHA` of the time.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

ALPHA = 0.05
Feature = TypeVar("Feature", bound=Hashable)
Chances = NDArray[np.float64]
# For each group in which a feature occurs: its units, its bad units, and the units that have it.
_Shape = tuple[tuple[int, int, int], ...]
_ROUNDING = 1 + 1e-9


@dataclass(frozen=True)
class Unit(Generic[Feature]):
    """One independent observation."""

    bad: bool
    features: Collection[Feature]


@dataclass(frozen=True)
class Tested(Generic[Feature]):
    feature: Feature
    present: bool  # Whether the bad units have it, or else lack it.
    p: float
    corrected: float


def find_leads(
    comparisons: Sequence[Sequence[Sequence[Unit[Feature]]]],
) -> tuple[list[Tested[Feature]], int]:
    """The features that go with failure, the surest first, and how many were looked at.

    Each comparison is a list of groups of units. The correction covers all comparisons.
    """
    # Features that exactly the same units have are one test, however many they are.
    tests = [each for groups in comparisons for each in _tests(groups)]
    looked_at = len({feature for features, _, _ in tests for feature in features})
    if not tests:
        return [], 0
    tails: dict[_Shape, tuple[Chances, Chances]] = {}
    weights = []
    for shape, times in Counter(shape for _, shape, _ in tests).items():
        chances = reduce(np.convolve, (_hypergeometric(*each) for each in shape))
        tails[shape] = np.cumsum(chances[::-1])[::-1], np.cumsum(chances)
        weights += [chances * times] * 2
    possible = np.concatenate([tail for both in tails.values() for tail in both])
    order = np.argsort(possible)
    possible, summed = possible[order], np.cumsum(np.concatenate(weights)[order])
    leads = []
    for features, shape, bad in tests:
        for present, tail in zip((True, False), tails[shape], strict=True):
            if (p := float(tail[bad])) > ALPHA:
                continue
            corrected = float(summed[np.searchsorted(possible, p * _ROUNDING, "right") - 1])
            if corrected <= ALPHA:
                leads += [Tested(feature, present, p, corrected) for feature in features]
    return sorted(leads, key=lambda each: each.p), looked_at


def _tests(groups: Sequence[Sequence[Unit[Feature]]]) -> list[tuple[list[Feature], _Shape, int]]:
    """For each set of units that some features mark: those, its shape, and its bad units."""
    sizes = [(len(group), sum(unit.bad for unit in group)) for group in groups]
    units = [
        (number, unit)
        for number, (size, bad) in enumerate(sizes)
        if 0 < bad < size
        for unit in groups[number]
    ]
    holders: dict[Feature, list[int]] = defaultdict(list)
    for place, (_, unit) in enumerate(units):
        for feature in unit.features:
            holders[feature].append(place)
    alike: dict[tuple[int, ...], list[Feature]] = defaultdict(list)
    for feature, marked in holders.items():
        if 1 < len(marked) < len(units):
            alike[tuple(marked)].append(feature)
    tests = []
    for places, features in alike.items():
        within = Counter(units[place][0] for place in places)
        shape = tuple(sorted((*sizes[number], having) for number, having in within.items()))
        tests.append((features, shape, sum(units[place][1].bad for place in places)))
    return tests


@lru_cache(maxsize=4096)
def _hypergeometric(units: int, bad: int, having: int) -> Chances:
    """The chance that 0, 1, 2... of the units with a feature are bad, if it means nothing."""
    from scipy.stats import hypergeom  # It is slow to import.

    chances: Chances = np.exp(hypergeom.logpmf(np.arange(min(bad, having) + 1), units, bad, having))
    return chances
