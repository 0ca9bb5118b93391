"""Sequential tests of whether the second of two series does better. A first answer stands."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from workbench.evidence.betting import Bettor
from workbench.evidence.scales import Scale

if TYPE_CHECKING:  # NumPy is slow to import.
    from workbench.evidence.boundary import Answer, Boundary

# The share of the pairs that an answer is expected to take which is worth starting at once.
_WORTH_STARTING = 0.5


class GainTest(ABC):
    def __init__(self, most_pairs: int) -> None:
        self.most_pairs = most_pairs
        self.pairs = 0
        self.first = self.second = 0.0  # The sums of each series' levels.
        self.answer: Answer | None = None

    @property
    def open(self) -> bool:
        return self.answer is None and self.pairs < self.most_pairs

    @property
    def leans_to_gain(self) -> bool:
        return self.open and self.second > self.first

    @property
    @abstractmethod
    def soonest(self) -> int:
        """The fewest further pairs that could bring an answer."""

    @property
    def likely(self) -> int:
        """Further pairs that an answer will very likely need."""
        return self.soonest

    def add(self, first: float, second: float) -> None:
        if self.open:
            self.pairs += 1
            self.first += first
            self.second += second
            self.answer = self._answer(second - first)

    @abstractmethod
    def _answer(self, difference: float) -> "Answer | None":
        """The answer now that one more pair, with this difference, has been counted."""


class ExactTest(GainTest):
    """For repeats of one input: it follows a boundary whose error rates are exact."""

    def __init__(self, boundary: "Boundary", retest: Bettor | None = None) -> None:
        """On a `retest`, only the wealth that all retests share can show a gain."""
        super().__init__(boundary.pairs)
        self._boundary, self._retest = boundary, retest

    @property
    def soonest(self) -> int:
        return self._boundary.soonest(self.pairs, int(self.first), int(self.second))

    def _answer(self, difference: float) -> "Answer | None":
        answer = self._boundary.answer(self.pairs, int(self.first), int(self.second))
        if not self._retest:
            return answer
        self._retest.add(difference)
        if self._retest.won:
            return "gain"
        return "no_gain" if answer == "no_gain" else None


class BettingTest(GainTest):
    """For pairs on different inputs: one bet is on a gain, and one on its being too small."""

    def __init__(
        self, most_pairs: int, scale: Scale, margin: float, gain: Bettor, beta: float
    ) -> None:
        """`margin` is the gain to rule out, in the scale's levels."""
        super().__init__(most_pairs)
        self._gain, self._margin = gain, margin
        self._no_gain = scale.bettor(1 / beta, margin, above=-margin)

    @property
    def soonest(self) -> int:
        return min(self._gain.soonest, self._no_gain.soonest, self.most_pairs - self.pairs)

    @property
    def likely(self) -> int:
        expected = min(self._gain.expected, self._no_gain.expected, self.most_pairs - self.pairs)
        return max(self.soonest, int(expected * _WORTH_STARTING))

    def _answer(self, difference: float) -> "Answer | None":
        self._gain.add(difference)
        self._no_gain.add(self._margin - difference)
        return "gain" if self._gain.won else "no_gain" if self._no_gain.won else None
