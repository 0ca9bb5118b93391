"""Tests whether a change harmed single checks, which a rise in the total can hide.

Both tests are bets, so they hold wherever the runs stopped. Each takes a check's gain on
independent pairs of runs: 1 if only the proposed arm passed it, -1 if only the baseline did.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from workbench.evidence.betting import Bettor

# The first bets are those that suit a check which breaks four times for each time it is mended.
_EFFECT = 0.4
_WIDEST_MARGIN = 0.99
# A lean is clear from this many standard deviations, squared: three breaks if none was mended.
_CLEAR = 3
# Beside a verdict, all checks together get this part of `alpha`. The verdict's test stops early,
# and so leaves about that much of its own unused.
SHARE_BESIDE_A_VERDICT = 0.2


class CheckTest:
    """Both tests of one check, a pair at a time."""

    def __init__(self, margin: float, alpha: float, share: float = 1, ways: int = 0) -> None:
        """`share` is its part of `alpha` for a false alarm.

        The rows have so many other `ways` to be weighed, and a drop must be ruled out in each.
        """
        self._margin = margin = min(margin, _WIDEST_MARGIN)
        self._worse = Bettor(1 / (alpha * share), _EFFECT, usual_square=1)
        held = Bettor(1 / alpha, margin, most_loss=1 - margin, most_win=1 + margin)
        self._held = [held, *(replace(held) for _ in range(ways))]
        self.pairs = self.broke = self.mended = 0

    def add(self, gain: int, weights: Sequence[float] = ()) -> None:
        self.pairs += 1
        self.broke += gain < 0
        self.mended += gain > 0 and all(weights)
        for weight, held in zip((1, *weights), self._held, strict=True):
            held.add(gain + self._margin, weight)
        if gain:
            self._worse.add(-gain)

    def fed(self, gains: Iterable[int]) -> "CheckTest":
        for gain in gains:
            self.add(gain)
        return self

    @property
    def got_worse(self) -> bool:
        """Whether the check broke more often than it was mended, beyond chance."""
        return self._worse.won

    @property
    def drop_ruled_out(self) -> bool:
        """Whether its pass rate is shown to have fallen by less than the margin."""
        return all(each.won for each in self._held)

    @property
    def leans_worse(self) -> bool:
        """Whether it broke more often than it was mended, and neither test has an answer."""
        return self.broke > self.mended and not (self.got_worse or self.drop_ruled_out)

    @property
    def leans_clearly(self) -> bool:
        lead, changes = self.broke - self.mended, self.broke + self.mended
        return self.leans_worse and lead * lead >= _CLEAR * changes

    @property
    def soonest(self) -> int:
        """The fewest further pairs that could end its lean."""
        return min(self.broke - self.mended, self.soonest_to_fail, self.soonest_to_hold)

    @property
    def soonest_to_fail(self) -> int:
        return self._worse.soonest

    @property
    def soonest_to_hold(self) -> int:
        return max(each.soonest for each in self._held)


class ChecksOfGuard:
    """The tests of every check of a regression case, which passes only if all of them hold.

    So a real drop in any one slips through at most `beta` of the time, however many there are.
    """

    def __init__(self, margin: float, alpha: float, beta: float, held_after: int) -> None:
        """`alpha` is for each check. The total's verdict rests on the first `held_after` pairs."""
        self.margin, self._alpha, self._beta, self._held_after = margin, alpha, beta, held_after
        self._tests: dict[str, CheckTest] = {}
        # A check that never did worse than the total would have held by the total's own test.
        self._below_the_total: set[str] = set()
        self.pairs = 0

    def add(self, gains: Mapping[str, int], of_total: int, weights: Sequence[float] = ()) -> None:
        self.pairs += 1
        for name, gain in gains.items():
            if name not in self._tests:
                share = self._alpha / self._beta
                self._tests[name] = CheckTest(self.margin, self._beta, share, len(weights))
            self._tests[name].add(gain, weights)
            if gain < of_total and self.pairs <= self._held_after:
                self._below_the_total.add(name)

    @property
    def worse(self) -> dict[str, CheckTest]:
        return {name: test for name, test in self._tests.items() if test.got_worse}

    @property
    def open(self) -> dict[str, CheckTest]:
        """The checks in which a drop is not ruled out, though the total has held."""
        unsure = (name for name in self._tests if name in self._below_the_total)
        return {name: self._tests[name] for name in unsure if not self._tests[name].drop_ruled_out}

    @property
    def soonest(self) -> int:
        """The fewest further pairs that could bring an answer, or 0 if it has one."""
        if self.worse or not (tests := self.open.values()):
            return 0
        to_hold = max(test.soonest_to_hold for test in tests)
        return max(min(to_hold, *(test.soonest_to_fail for test in tests)), 1)


def drop_ruled_out(gains: Iterable[int], margin: float, alpha: float) -> bool:
    """Whether the check's pass rate is shown to have fallen by less than `margin`."""
    return CheckTest(margin, alpha).fed(gains).drop_ruled_out
