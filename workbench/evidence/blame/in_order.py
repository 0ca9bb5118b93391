"""The search among pieces that come one after another, such as commits or steps."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from workbench.evidence.blame.ordered import Ordered
from workbench.evidence.blame.search import Search
from workbench.evidence.blame.suspicion import Explanation, Mix, first


class InOrder(Search):
    """Runs only the first so many pieces, and confirms a suspect on all that come before it."""

    sure = 0.9

    @cached_property
    def suspicion(self) -> Ordered:
        suspicion = Ordered(self.pieces, self._design.min_effect, only_harm=self.only_harm)
        suspicion.leave_out(self._cannot_be_made)
        return suspicion

    @cached_property
    def _cannot_be_made(self) -> set[int]:
        return {place for place in range(self.pieces) if not self._can_be_made(first(place))}

    def _most_telling(self, random: np.random.Generator, pending: Sequence[Mix]) -> Mix | None:
        # A place may turn out to be broken, so it gets no second run until its first has landed.
        untried = [len(mix) for mix in pending if not self.runs.get(mix)]
        place = self.suspicion.most_telling(random, untried)
        return None if place is None else first(place)

    def _rest(self, explanation: Explanation) -> Mix:
        return first(explanation.pieces[0])

    def _choose_stage(self) -> None:
        broken = {len(mix) for mix in self._errors if not self.can_run(mix)}
        self.suspicion.leave_out(self._cannot_be_made | broken)
        super()._choose_stage()


class AmongSteps(InOrder):
    """Looks only for a step after which failure is likelier."""

    only_harm = True
