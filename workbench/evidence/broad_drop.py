"""Finds, or rules out, a drop that is too small for any regression case's own test."""

from dataclasses import replace

from workbench.evidence.betting import Bettor
from workbench.evidence.decisions import Observation
from workbench.evidence.design import Design, Metric
from workbench.evidence.scales import Passes, Scale, scale_of
from workbench.evidence.two_arms import Drops, is_outage

# Of `alpha`, besides what the cases have for themselves.
_SHARE_OF_ALPHA = 0.25
_USUAL_DROP = 0.1
# Guards that sometimes fail are the costly ones, and a smaller stake recovers sooner from a loss.
_MOST_AT_STAKE_ON_NO_DROP = 0.75


def bettor_on_a_drop(design: Design, tests: int) -> Bettor:
    """One of so many bets that share the extra chance of a false alarm."""
    return Bettor(tests / (design.alpha * _SHARE_OF_ALPHA), _USUAL_DROP)


class BroadDrop:
    """Bets on every pair that the cases make, and can only add a `worse`.

    If no case is worse, no pair is expected to show a drop, whichever cases are still running.
    """

    def __init__(self, design: Design, metric: Metric | None = None, tests: int = 1) -> None:
        """Passes and each metric get a test of their own, so a saving cannot hide failures."""
        self._bettor = bettor_on_a_drop(design, tests)
        self._level = scale_of(metric).level
        self.pairs = 0

    @property
    def found(self) -> bool:
        return self._bettor.won

    def add(self, pairs: list[tuple[Observation, Observation]], weight: float = 1) -> None:
        """Takes one pair of runs, as each of the cases that share them graded it."""
        # A baseline that dropped its run gets no credit. The cases watch the other arm's drops.
        drops = [
            min(max(self._level(baseline) - self._level(proposed), -1), 1)
            for baseline, proposed in pairs
            if not proposed.dropped
        ]
        if drops and weight and not self.found:
            self._bettor.add(sum(drops) / len(drops), weight)
            self.pairs += 1


class NoMeanDrop:
    """Bets that passes, or the levels of another scale, fell by less than a margin on average.

    The cases or rows must take turns, so that each counts by its weight alone.
    """

    def __init__(
        self, margin: float, beta: float, most_pairs: int | None, scale: Scale | None = None
    ) -> None:
        self._margin, self._scale, self._drops = margin, scale or Passes(), Drops()
        bettor = self._scale.bettor(1 / beta, margin, above=-margin)
        bettor = replace(bettor, most_values=most_pairs, most_at_stake=_MOST_AT_STAKE_ON_NO_DROP)
        # The second takes every dropped run as a failure.
        self._graded, self._strict = bettor, replace(bettor)
        self.won = False

    @property
    def won_on_graded_runs(self) -> bool:
        return self._graded.won

    @property
    def likely(self) -> int:
        """Further pairs that a win will very likely need."""
        return max(self._graded.soonest, 1)

    def add(self, pairs: list[tuple[Observation, Observation]], weight: float = 1) -> None:
        """Takes one pair of runs, as each of the cases that share them graded it."""
        pairs = [pair for pair in pairs if weight and not is_outage(*pair)]
        for pair in pairs:
            self._drops.add(*pair)
        self._bet(self._graded, [(x, y) for x, y in pairs if not (x.dropped or y.dropped)], weight)
        self._bet(self._strict, pairs, weight)
        stands = self._strict.won or not self._drops.could_explain("held")
        self.won = self.won or (self._graded.won and stands)

    def _bet(
        self, bettor: Bettor, pairs: list[tuple[Observation, Observation]], weight: float
    ) -> None:
        if pairs:
            level = self._scale.level
            gain = sum(level(y) - level(x) for x, y in pairs) / len(pairs)
            bettor.add(gain + self._margin, weight)
