"""What a search believes, whatever its pieces are."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from workbench.evidence.boundary import Floats

# The pieces that a run has, counted from 0. With pieces in order, it has the first so many.
Mix = frozenset[int]
# How several culprits have the effect: only together, either by itself, or just one of them does.
Relation = Literal["alone", "together", "either", "one_of"]
Flags = NDArray[np.bool_]

NO_PIECES: Mix = frozenset()


@dataclass(frozen=True)
class Explanation:
    """A claim about which pieces have the effect."""

    relation: Relation
    pieces: tuple[int, ...]
    helps: bool  # Whether the effect raises the pass rate.


class Suspicion(Protocol):
    """A posterior over explanations. It only chooses runs and suspects, and proves nothing."""

    def add(self, mix: Mix, passed: bool) -> None:
        """Updates the chances with one run, by Bayes' rule."""

    @property
    def no_difference(self) -> float:
        """The chance that there is no effect to explain."""

    def of_pieces(self) -> list[float]:
        """For each piece, the chance that it has a part in the effect."""

    def likeliest(self) -> tuple[Explanation, float]:
        """The likeliest explanation, and its chance given that there is an effect."""


def first(pieces: int) -> Mix:
    """The mix of the first so many pieces."""
    return frozenset(range(pieces))


def entropy(rates: Floats) -> Floats:
    """How uncertain an event is at each of these chances, in nats."""
    rates = np.clip(rates, 1e-9, 1 - 1e-9)
    return np.asarray(-rates * np.log(rates) - (1 - rates) * np.log(1 - rates))


def pass_rates(min_effect: float) -> Floats:
    """The pass rates that a posterior weighs.

    They lie about as close as the effect is small. Otherwise two true rates may both be nearest to
    one of them, and every further run would seem to show that there is no difference.
    """
    if min_effect >= 0.2:
        return np.array([0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98])
    return np.array([0.02, *np.arange(1, 10) / 10, 0.95, 0.98, 0.998])


def is_an_effect(change: Floats, min_effect: float) -> Flags:
    """Whether each rise in the pass rate is one that the search looks for."""
    return change > min(min_effect, 0.3) * 0.95
