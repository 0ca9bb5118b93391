"""An interval for a mean gain that holds at any stop: the means that no bet has ruled out."""

import math
from collections.abc import Sequence

from workbench.evidence.betting import Bettor
from workbench.evidence.scales import Scale


class LowerBound:
    """The least mean of some gains that no bet has ruled out."""

    def __init__(self, scale: Scale, goal: float, margin: float) -> None:
        self._scale, self._goal, self._margin = scale, goal, margin
        self._last_step = round(scale.reach / scale.step) - 1
        self._step = -self._last_step  # The mean that is being bet against, in steps from 0.
        self._bettor, self._fed = self._new_bettor(), 0

    def of(self, gains: Sequence[float]) -> float:
        """A later call must start with the same gains."""
        while self._fed < len(gains) and self._step < self._last_step:
            self._bettor.add(gains[self._fed] - self._step * self._scale.step)
            self._fed += 1
            if self._bettor.won:
                self._step = min(self._next_step(gains[: self._fed]), self._last_step)
                self._bettor, self._fed = self._new_bettor(), 0
        # The truth may lie anywhere above the last mean that was ruled out.
        return (self._step - 1) * self._scale.step

    def _next_step(self, won_on: Sequence[float]) -> int:
        """Skips the means for which these gains are all cut to the same value, and so win alike."""
        alike = math.floor((min(won_on) - self._bettor.most_win) / self._scale.step)
        return max(self._step + 1, alike)

    def _new_bettor(self) -> Bettor:
        return self._scale.bettor(self._goal, self._margin, self._step * self._scale.step)
