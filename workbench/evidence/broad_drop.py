"""Finds a drop that is too small to show in any one regression case, but is there in many."""

from workbench.evidence.betting import Bettor
from workbench.evidence.design import Design, Observation

# Of `alpha`, besides what the cases have for themselves.
_SHARE_OF_ALPHA = 0.25
_USUAL_DROP = 0.1


class BroadDrop:
    """Bets on the pairs that the cases make anyway, so it can only add a `worse`.

    If no case is worse, no pair is expected to show a drop, whichever cases are still running.
    """

    def __init__(self, design: Design) -> None:
        self._bettor = Bettor(1 / (design.alpha * _SHARE_OF_ALPHA), _USUAL_DROP)
        self.pairs = 0

    @property
    def found(self) -> bool:
        return self._bettor.won

    def add(self, pairs: list[tuple[Observation, Observation]]) -> None:
        """Takes one pair of runs, as each of the cases that share them graded it."""
        # A baseline that dropped its run gets no credit. The cases watch the other arm's drops.
        drops = [
            int(baseline.outcome == "pass") - int(proposed.outcome == "pass")
            for baseline, proposed in pairs
            if not proposed.dropped
        ]
        if drops and not self.found:
            self._bettor.add(sum(drops) / len(drops))
            self.pairs += 1
