"""The slot that runs each mix, and the mix that each stored run had."""

from dataclasses import replace
from itertools import groupby

from workbench.common.errors import InputError
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.evidence.blame.suspicion import NO_PIECES, Mix, first
from workbench.procedures.blame.pieces import Pieces, mix_of, numbers_of
from workbench.store.batch_runs import Run

# The arm of a run that is none of the scenario's own. Its input lists its pieces.
MIX = "mix"


class MixSlots:
    def __init__(self, setup: Setup, pieces: Pieces) -> None:
        self._setup, self._pieces = setup, pieces
        (self._case,) = setup.design.cases
        self._rows = setup.scenario.inputs_of[self._case.name]
        ends = (NO_PIECES, first(len(pieces.listed)))
        self._own = {pieces.own_arm(mix): mix for mix in ends}
        self._made: dict[tuple[Mix, int | None], Slot] = {}

    def slot(self, mix: Mix, row: int | None) -> Slot:
        """Raises InputError if the mix cannot be run."""
        if arm := self._pieces.own_arm(mix):
            return self._setup.resources.row_slots[self._case.input, arm][row or 0]
        if (mix, row) not in self._made:
            self._made[mix, row] = self._new_slot(mix, row)
        return self._made[mix, row]

    def can_be_made(self, mix: Mix) -> bool:
        try:
            self.slot(mix, 0 if self._case.rows else None)
        except InputError:
            return False
        return True

    def mix_in(self, run: Run | Slot) -> Mix:
        if run.arm != MIX:
            return self._own[run.arm]
        spans = ([int(end) for end in each.split("-")] for each in run.input.split())
        return mix_of(number for span in spans for number in range(span[0], span[-1] + 1))

    def _new_slot(self, mix: Mix, row: int | None) -> Slot:
        arm, case = self._pieces.mixed(mix, self._rows[row or 0])
        scenario = replace(self._setup.scenario, arms={MIX: arm})
        slot = self._setup.resources.slot(MIX, _listed(mix), (case,), row, scenario)
        self._setup.require_cap(slot.worst_graded)
        return slot


def _listed(mix: Mix) -> str:
    """Such as "1-4 7"."""
    spans = groupby(enumerate(numbers_of(mix)), key=lambda each: each[1] - each[0])
    numbers = ([number for _, number in span] for _, span in spans)
    return " ".join(f"{x[0]}-{x[-1]}" if len(x) > 1 else str(x[0]) for x in numbers)
