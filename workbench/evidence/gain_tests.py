"""Sequential tests of whether one series does better than another, and the verdict they give."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Protocol

from workbench.evidence.betting import Bettor
from workbench.evidence.decisions import Reason, Verdict
from workbench.evidence.design import Kind
from workbench.evidence.scales import Scale

if TYPE_CHECKING:  # NumPy is slow to import.
    from workbench.evidence.boundary import Answer, Boundary

# The share of the pairs that an answer is expected to take which is worth starting at once.
_WORTH_STARTING = 0.5
# After this many runs per arm with nothing to grade, or with a guard whose baseline has not
# passed, more of the same is a waste of money.
PATIENCE = 10


class GainEvidence(Protocol):
    """What shows a gain: a `Bettor`, or the test that counts each row of a dataset once."""

    @property
    def won(self) -> bool: ...
    @property
    def soonest(self) -> int: ...
    @property
    def expected(self) -> float: ...
    def add(self, value: float) -> None: ...


class GainTest(ABC):
    """Asks whether the second of two series does better. A first answer stands."""

    def __init__(self, most_pairs: int) -> None:
        self.most_pairs = most_pairs
        self.pairs = 0
        self.first = self.second = 0.0  # The sums of each series' levels.
        self.answer: Answer | None = None
        self.below_margin = False  # Whether a gain as large as its margin is ruled out.
        self._not_halved: Bettor | None = None

    def rule_out_halving(self, beta: float) -> None:
        """Makes "no_gain" also rule out that the second series fails only half as often.

        Near a pass rate of 100% a gain of the margin is impossible, so ruling it out says nothing.
        """
        # The bet is sized for about the least excess over half that its pairs can show.
        # The rarer failures are, the smaller the values' squares.
        excess = math.sqrt(math.log(1 / beta) / 3 / self.most_pairs)
        self._not_halved = Bettor(1 / beta, excess, most_loss=0.5, usual_square=1.5 * excess)

    @property
    def _soonest_not_halved(self) -> int:
        return self._not_halved.soonest if self._not_halved else 0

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
            answer = self._answer(second - first)
            self.below_margin = self.below_margin or answer == "no_gain"
            if self._not_halved:
                self._not_halved.add((1 - second) - (1 - first) / 2)
            if answer != "no_gain" or not self._not_halved or self._not_halved.won:
                self.answer = answer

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
        if self.below_margin:
            return min(self._soonest_not_halved, self.most_pairs - self.pairs)
        return self._boundary.soonest(self.pairs, int(self.first), int(self.second))

    def _answer(self, difference: float) -> "Answer | None":
        counts = self.pairs, int(self.first), int(self.second)
        # The boundary's promises end at its first answer.
        answer = "no_gain" if self.below_margin else self._boundary.answer(*counts)
        if not self._retest:
            return answer
        self._retest.add(difference)
        if self._retest.won:
            return "gain"
        return "no_gain" if answer == "no_gain" else None


class BettingTest(GainTest):
    """For pairs on different inputs: one bet is on a gain, and one on its being too small."""

    def __init__(
        self, most_pairs: int, scale: Scale, margin: float, gain: GainEvidence, beta: float
    ) -> None:
        """`margin` is the gain to rule out, in the scale's levels."""
        super().__init__(most_pairs)
        self._gain, self._margin = gain, margin
        self._no_gain = scale.bettor(1 / beta, margin, above=-margin)

    @property
    def soonest(self) -> int:
        no_gain = max(self._no_gain.soonest, self._soonest_not_halved)
        return min(self._gain.soonest, no_gain, self.most_pairs - self.pairs)

    @property
    def likely(self) -> int:
        expected = min(self._gain.expected, self._no_gain.expected, self.most_pairs - self.pairs)
        return max(self.soonest, int(expected * _WORTH_STARTING))

    def _answer(self, difference: float) -> "Answer | None":
        self._gain.add(difference)
        self._no_gain.add(self._margin - difference)
        return "gain" if self._gain.won else "no_gain" if self._no_gain.won else None


def too_seldom(passes: float, pairs: int, drop: float) -> bool:
    """Whether a baseline with these passes has no room to fall by `drop`."""
    return not passes or passes < drop * pairs


def pairs_to_prove_a_guard(passes: float, most_pairs: int) -> int:
    """How long a regression case waits for a baseline that passes too seldom."""
    return min(3 * PATIENCE if passes else PATIENCE, most_pairs)


class PairedLevels:
    """The levels of two arms, pair by pair."""

    def __init__(
        self,
        kind: Kind,
        scale: Scale,
        up: GainTest,
        down: GainTest,
        clean_pairs: int = 0,
        one_pass: int = 0,
        least_drop: float = 0,
    ) -> None:
        """`up` asks whether the proposed arm does better, and `down` whether the baseline does.

        A target's baseline is not called clean before it has passed `clean_pairs` runs, nor before
        `one_pass` over a dataset's rows. A regression case guards nothing while its baseline's pass
        rate is under `least_drop`, the smallest drop that it is to rule out.
        """
        self.kind, self.up, self.down = kind, up, down
        self.tests = {"target": [up], "regression": [down], "compare": [up, down]}[kind]
        self.pairs = 0
        self.baseline = self.proposed = 0.0  # The sums of their levels, such as their passes.
        self._best = scale.best
        self._clean_pairs, self._one_pass = clean_pairs, one_pass
        self._least_drop = least_drop

    @property
    def soonest(self) -> int:
        return min((test.soonest for test in self.tests if test.open), default=1)

    @property
    def likely(self) -> int:
        return min((test.likely for test in self.tests if test.open), default=1)

    @property
    def open(self) -> bool:
        if self.up.answer == "gain" or self.down.answer == "gain":
            return False
        # There are at most two tests, and `any` would be slow for what every pair asks.
        if (self.tests[0].open or self.tests[-1].open) and not self._nothing_to_halve:
            return True
        # A baseline that merely began badly must not be taken for one that never passes.
        patience = pairs_to_prove_a_guard(self.baseline, self.up.most_pairs)
        unproven = self.kind == "regression" and self._cannot_drop and self.pairs < patience
        may_yet_fail = self._clean_too_briefly and self.pairs < self.up.most_pairs
        return unproven or may_yet_fail

    @property
    def _nothing_to_halve(self) -> bool:
        """Whether the margin is ruled out, and the baseline has had its chance to fail."""
        if self.kind != "target" or not self.up.below_margin:
            return False
        return self._is_perfect(self.baseline) and not self._clean_too_briefly

    @property
    def _clean_too_briefly(self) -> bool:
        clean = self.kind == "target" and self._is_perfect(self.baseline)
        # A change that only does harm needs no search for the rows on which the baseline fails.
        harmful = self.up.answer == "no_gain" and self.proposed < self.baseline
        return clean and self.pairs < max(self._clean_pairs, 0 if harmful else self._one_pass)

    @property
    def _cannot_drop(self) -> bool:
        """Whether the baseline passes so seldom that even a fall to zero would be let through."""
        return self._best is not None and too_seldom(self.baseline, self.pairs, self._least_drop)

    def _is_perfect(self, levels: float) -> bool:
        return self._best is not None and levels == self.pairs * self._best

    def add(self, baseline: float, proposed: float) -> None:
        self.pairs += 1
        self.baseline += baseline
        self.proposed += proposed
        if self.kind != "regression":
            self.up.add(baseline, proposed)
        if self.kind != "target":
            self.down.add(proposed, baseline)

    def verdict(self) -> tuple[Verdict, Reason | None]:
        if self.up.answer == "gain":
            return "better", None
        if self.down.answer == "gain":
            return "worse", None
        ruled_out = all(test.answer == "no_gain" for test in self.tests)
        if self.kind == "compare":
            return "same" if ruled_out else "unclear", None
        if self.kind == "regression":
            if self._cannot_drop and (ruled_out or not self.baseline):
                return "unclear", "guards_nothing"
            return "held" if ruled_out else "unclear", None
        if self._clean_too_briefly:
            return "unclear", "too_few_clean"
        if self._is_perfect(self.baseline):
            return "not_reproduced", None
        if self.up.below_margin and self._is_perfect(self.proposed):
            return "unclear", "rare_defect"
        if self.up.below_margin and not ruled_out:
            return "unclear", "near_ceiling"
        return "no_gain" if ruled_out else "unclear", None
