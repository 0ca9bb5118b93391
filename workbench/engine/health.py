"""Notices when runs keep breaking, so that a batch stops after a few instead of paying for all."""

from collections import Counter

from workbench.engine.resources import Slot
from workbench.runners.base import RunError

# Errors in a row: before anything has worked, and after.
_UNPROVEN, _PROVEN = 3, 8

Key = tuple[str, str | None]  # An arm, and one of its inputs or all of them.


class Health:
    def __init__(self) -> None:
        self._errors: Counter[Key] = Counter()
        self._in_flight: Counter[Key] = Counter()
        self._proven: set[Key] = set()
        self.last_error: RunError | None = None

    def allows(self, slot: Slot) -> bool:
        """A run in flight that succeeds lifts the hold."""
        for key in _keys(slot):
            errors, proven = self._errors[key], key in self._proven
            if errors >= (_PROVEN if proven else _UNPROVEN):
                return False
            if errors and not proven and self._in_flight[key]:
                return False
        return True

    def started(self, slot: Slot) -> None:
        self._in_flight.update(_keys(slot))

    def ended(self, slot: Slot, error: RunError | None) -> None:
        self._in_flight.subtract(_keys(slot))
        self.last_error = error or self.last_error
        for key in _keys(slot):
            self._errors[key] = self._errors[key] + 1 if error else 0
            if not error:
                self._proven.add(key)


def _keys(slot: Slot) -> list[Key]:
    return [(slot.arm, None), (slot.arm, slot.input)]
