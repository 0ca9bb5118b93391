"""Finds a drop that is too small to show in any one regression case, but is there in many."""

from workbench.evidence.betting import Bettor
from workbench.evidence.design import Design, Metric, Observation
from workbench.evidence.scales import scale_of

# Of `alpha`, besides what the cases have for themselves.
_SHARE_OF_ALPHA = 0.25
_USUAL_DROP = 0.1


class BroadDrop:
    """Bets on the pairs that the cases make anyway, so it can only add a `worse`.

    If no case is worse, no pair is expected to show a drop, whichever cases are still running.
    """

    def __init__(self, design: Design, metric: Metric | None = None, tests: int = 1) -> None:
        """Passes and each metric get a test of their own, so a saving cannot hide failures."""
        self._bettor = Bettor(tests / (design.alpha * _SHARE_OF_ALPHA), _USUAL_DROP)
        self._level = scale_of(metric).level
        self.pairs = 0

    @property
    def found(self) -> bool:
        return self._bettor.won

    def add(self, pairs: list[tuple[Observation, Observation]]) -> None:
        """Takes one pair of runs, as each of the cases that share them graded it."""
        # A baseline that dropped its run gets no credit. The cases watch the other arm's drops.
        drops = [
            min(max(self._level(baseline) - self._level(proposed), -1), 1)
            for baseline, proposed in pairs
            if not proposed.dropped
        ]
        if drops and not self.found:
            self._bettor.add(sum(drops) / len(drops))
            self.pairs += 1
