"""The search among pieces that can be mixed freely, such as the differences between two arms."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from workbench.evidence.blame.search import Search
from workbench.evidence.blame.suspicion import NO_PIECES, Explanation, Mix
from workbench.evidence.blame.unordered import Prior, Unordered
from workbench.evidence.figures import fisher_p

_TRIES = 50
_WORKS_ALONE_P = 0.1


class AmongDifferences(Search):
    """Confirms its suspects on the baseline, with nothing else changed."""

    @cached_property
    def suspicion(self) -> Unordered:
        return Unordered(self.pieces, self._prior())

    def _prior(self) -> Prior:
        return Prior.of_differences(self._design.min_effect)

    def _most_telling(self, random: np.random.Generator, pending: Sequence[Mix]) -> Mix:
        """If the best mix cannot be run, it takes one that differs from it more and more."""
        mix = self.suspicion.most_telling(random)
        for _ in range(_TRIES):
            if self.can_run(mix):
                return mix
            mix ^= {int(random.integers(self.pieces))}
        return self.whole

    def _rest(self, explanation: Explanation) -> Mix:
        return NO_PIECES

    def _is_worth_confirming(self, explanation: Explanation, chance: float) -> bool:
        return chance >= self.sure or self._each_works_alone(explanation)

    def _each_works_alone(self, explanation: Explanation) -> bool:
        """Whether both pieces of an `either` explanation seem to have the effect alone.

        It is then worth confirming early: if a third piece is enough too, no pair ever grows sure,
        and more runs would only rank them.
        """
        if explanation.relation != "either" or self.attempts:
            return False
        mixes = [NO_PIECES, *(frozenset([piece]) for piece in explanation.pieces)]
        without, *alone = ((self.runs[mix].count("pass"), len(self.runs[mix])) for mix in mixes)
        tables = [(without, each) if explanation.helps else (each, without) for each in alone]
        return all(fisher_p(*table, "less") < _WORKS_ALONE_P for table in tables)
