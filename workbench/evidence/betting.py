"""Tests a mean by betting against it. The test is valid whenever it is stopped.

If the mean of x is at most 0, no way of betting can expect to gain. So the chance that a wealth
of 1 ever reaches 1/alpha is at most alpha (Ville's inequality).
"""

import math
from dataclasses import dataclass

# Bets are chosen as if this many values had been seen already, with this mean square and a mean
# of this many times the effect. Any choice is valid; these were the quickest on real results.
_IMAGINED, _IMAGINED_SQUARE, _IMAGINED_MEAN = 16, 0.25, 1.5
# The largest share of the wealth that one value may take away.
MOST_AT_STAKE = 0.8
# Keeps a wealth that is just enough from falling a rounding error short.
_HAIR = 1e-9


@dataclass(slots=True)
class Bettor:
    """Bets that values between `-most_loss` and `most_win` have a mean above 0.

    A value beyond those limits is cut to them.
    """

    goal: float  # The wealth at which it has won.
    effect: float  # The least mean that is worth finding.
    most_loss: float = 1.0
    most_win: float = 1.0
    wealth: float = 1.0
    usual_square: float = _IMAGINED_SQUARE
    most_at_stake: float = MOST_AT_STAKE
    most_values: int | None = None  # Set if it is known, and the bets are to make the most of it.
    _count: float = 0
    _sum: float = 0.0
    _squares: float = 0.0

    @property
    def won(self) -> bool:
        return self.wealth >= self.goal - _HAIR

    def add(self, value: float, weight: float = 1) -> None:
        """Settles a bet that was chosen from the earlier values alone. A win stands for good.

        With a `weight` from 0 to 1, only that share of the bet is made, and the mean is weighted.
        """
        if self.wealth >= self.goal - _HAIR:  # As `won`, whose call would slow every rule.
            return
        if value < -self.most_loss:
            value = -self.most_loss
        elif value > self.most_win:
            value = self.most_win
        self.wealth *= 1 + self._bet() * value * weight
        self._count += weight
        self._sum += value * weight
        self._squares += value * value * weight

    @property
    def soonest(self) -> int:
        """The fewest further values that could bring a win."""
        best = math.log1p(self.most_at_stake / self.most_loss * self.most_win)
        return max(math.ceil(self._distance / best - _HAIR), 0)

    @property
    def expected(self) -> float:
        """About how many further values a win will take, if they are like those so far."""
        bet = self._bet()
        growth = bet * self._mean - bet * bet * self._mean_square / 2
        return self._distance / growth if growth > 0 else math.inf

    @property
    def _distance(self) -> float:
        return math.log(self.goal / max(self.wealth, 1e-300))

    @property
    def _mean(self) -> float:
        return (self._sum + _IMAGINED * _IMAGINED_MEAN * self.effect) / (self._count + _IMAGINED)

    @property
    def _mean_square(self) -> float:
        return (self._squares + _IMAGINED * self.usual_square) / (self._count + _IMAGINED)

    def _bet(self) -> float:
        # This is the innermost loop of every rule, so it calls neither properties nor `min`.
        count = self._count + _IMAGINED
        mean = (self._sum + _IMAGINED * _IMAGINED_MEAN * self.effect) / count
        square = (self._squares + _IMAGINED * self.usual_square) / count
        # While the values look poor, it bets on the least mean that could still win in time.
        least = self.effect
        if self.most_values is not None:
            left = max(self.most_values - self._count, 1)
            least = math.sqrt(2 * max(self._distance, 0) * square / left)
        best, most = (mean if mean > least else least) / square, self.most_at_stake / self.most_loss
        return best if best < most else most
