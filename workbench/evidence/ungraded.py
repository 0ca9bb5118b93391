"""Watches for an arm that gives ever more runs with no grade, however long a case runs."""

from collections.abc import Sequence

from workbench.evidence.betting import Bettor
from workbench.evidence.decisions import Observation
from workbench.evidence.design import Design, Outcome

# Of `alpha`, besides what the cases have for themselves.
_SHARE_OF_ALPHA = 0.25
# Only pairs that differ are bet on, and a real rise makes most of those go one way.
_USUAL_RISE = 0.6


class MoreUngraded:
    """Bets on every pair of one case that the proposed arm has more runs with some outcome.

    A case's own tests end once they rule out its margin, though its runs may go on long after.
    """

    def __init__(self, design: Design, outcome: Outcome) -> None:
        alpha = design.alpha * _SHARE_OF_ALPHA / max(len(design.cases), 1)
        self._bettor = Bettor(1 / alpha, _USUAL_RISE)
        self._outcome, self._pairs = outcome, 0

    def found_in(
        self, baseline: Sequence[Observation], proposed: Sequence[Observation], pairs: int
    ) -> bool:
        """Whether the first `pairs` show it. A later call must start with the same runs."""
        while not self._bettor.won and self._pairs < pairs:
            before = baseline[self._pairs].outcome == self._outcome
            after = proposed[self._pairs].outcome == self._outcome
            if before != after:
                self._bettor.add(int(after) - int(before))
            self._pairs += 1
        return self._bettor.won
