"""Keeps a run of several steps from starting when it is unlikely to have the money to finish.

Such a run reserves each call as it comes, so nothing in the ledger stands for its later steps.
"""

from decimal import Decimal

from workbench.common.money import ZERO
from workbench.engine.resources import Slot
from workbench.store import steps
from workbench.store.database import Store


class Allowances:
    def __init__(self, store: Store, batch: int) -> None:
        self._store, self._batch = store, batch
        self._most_needed: dict[str, Decimal | None] = {}  # By arm.
        self._in_flight: dict[int, Slot] = {}

    def room_for(self, slot: Slot) -> Decimal:
        """What must be left under the cap for this run to start, beside those in flight."""
        others = sum(map(self._expected, self._in_flight.values()), ZERO)
        if not (self._in_flight or self._seen(slot) is not None):
            return ZERO  # Its limit may be far above what it takes, which only a run can show.
        return others + self._expected(slot)

    def started(self, run: int, slot: Slot) -> None:
        self._in_flight[run] = slot

    def ended(self, run: int) -> None:
        if slot := self._in_flight.pop(run, None):
            known = (self._seen(slot), steps.most_needed(self._store, self._batch, slot.arm, run))
            self._most_needed[slot.arm] = max((x for x in known if x is not None), default=None)

    def _expected(self, slot: Slot) -> Decimal:
        seen = self._seen(slot)
        return slot.worst if seen is None else min(seen, slot.worst or seen)

    def _seen(self, slot: Slot) -> Decimal | None:
        if slot.arm not in self._most_needed:
            self._most_needed[slot.arm] = steps.most_needed(self._store, self._batch, slot.arm)
        return self._most_needed[slot.arm]
