"""Tests whether a change harmed single checks, which a rise in the total can hide.

Both tests are bets, so they hold wherever the runs stopped. Each takes a check's gain on
independent pairs of runs: 1 if only the proposed arm passed it, -1 if only the baseline did.
"""

from collections.abc import Iterable

from workbench.evidence.betting import Bettor

# The first bets are those that suit a check which breaks four times for each time it is mended.
_EFFECT = 0.4
_WIDEST_MARGIN = 0.99


def got_worse(gains: Iterable[int], alpha: float) -> bool:
    """Whether the check broke more often than it was mended. By chance, at most `alpha` does."""
    bettor = Bettor(1 / alpha, _EFFECT, usual_square=1)
    for gain in filter(None, gains):
        bettor.add(-gain)
    return bettor.won


def drop_ruled_out(gains: Iterable[int], margin: float, alpha: float) -> bool:
    """Whether the check's pass rate is shown to have fallen by less than `margin`."""
    margin = min(margin, _WIDEST_MARGIN)
    bettor = Bettor(1 / alpha, margin, most_loss=1 - margin, most_win=1 + margin)
    for gain in gains:
        bettor.add(gain + margin)
    return bettor.won
