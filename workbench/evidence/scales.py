"""How much better one run is than another: in passes, in score, or in what it uses up."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

from workbench.evidence.betting import Bettor
from workbench.evidence.decisions import Observation
from workbench.evidence.design import Metric


class Scale(ABC):
    """Gives each run a level. A pair's gain is the second run's level minus the first's."""

    best: ClassVar[float | None] = None  # The level that no run can beat, if there is one.
    worst: ClassVar[float]  # The level of a dropped run, wherever that is taken as a failure.
    # An interval is looked for within this far of no change, in steps of this size.
    reach: ClassVar[float]
    step: ClassVar[float]

    def level(self, run: Observation) -> float:
        return self.worst if run.dropped else self._level(run)

    @abstractmethod
    def _level(self, run: Observation) -> float: ...

    @abstractmethod
    def gain(self, share: float) -> float:
        """A change as users write it, such as 0.2 or -0.1, in levels."""

    @abstractmethod
    def share(self, gain: float) -> float:
        """The reverse of `gain`."""

    @abstractmethod
    def bettor(self, goal: float, margin: float, above: float = 0) -> Bettor:
        """Bets that gains lie above a level, by about `margin`. Give it `gain - above`."""


class Passes(Scale):
    best, worst, reach, step = 1.0, 0.0, 1.0, 0.005

    def _level(self, run: Observation) -> float:
        return int(run.outcome == "pass")

    def gain(self, share: float) -> float:
        return share

    def share(self, gain: float) -> float:
        return gain

    def bettor(self, goal: float, margin: float, above: float = 0) -> Bettor:
        return Bettor(goal, margin, most_loss=1 + above, most_win=1 - above)


class Scores(Passes):
    def _level(self, run: Observation) -> float:
        return run.value or 0.0


class Savings(Scale):
    """For cost, time and size, where less is better. One level up is half as much.

    A pair counts as at most twice or half of whatever is bet against, so one runaway run cannot
    decide a verdict. That makes it a verdict on the typical run, and not on the total.
    """

    worst, reach, step = -1000.0, 8.0, 0.02
    _NOTHING = 1e-12  # Stands for 0, which has no logarithm.

    def _level(self, run: Observation) -> float:
        return -math.log2(max(run.value or 0.0, self._NOTHING))

    def gain(self, share: float) -> float:
        return -math.log2(1 - share)

    def share(self, gain: float) -> float:
        return 1 - 2 ** -min(max(gain, -self.reach), self.reach)

    def bettor(self, goal: float, margin: float, above: float = 0) -> Bettor:
        # When runs vary widely, cutting the pairs leaves only about a third of their mean.
        return Bettor(goal, margin / 3)


def scale_of(metric: Metric | None) -> Scale:
    return Passes() if metric is None else Scores() if metric == "score" else Savings()
