"""Notices runs that keep breaking, or that take far longer than the others."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import replace
from statistics import median
from typing import Any

from workbench.engine.resources import Slot
from workbench.runners.base import RunError

# Errors in a row: before anything has worked, and after.
_UNPROVEN, _PROVEN = 3, 8
# Before an arm is given up, other inputs are tried: a few, or many if they are refused for free.
_PROBES, _FREE_PROBES = 4, 30
# A run is slow once it has taken this long, and this many times as long as most of the latest.
_LEAST_S, _TIMES_THE_USUAL = 5.0, 3
_LATEST = 50
_ON_HELD_BACK_ROWS = (
    "The errors were on held-back rows, so their text is not shown. To read it, run the scenario "
    "without `hold_back`, after which those rows cannot confirm a fix."
)

Key = tuple[str, str | None]  # An arm, and one of its inputs or all of them.


def without_its_quote(error: RunError) -> RunError:
    """An error that stops the batch on a held-back row, with only Workbench's own words."""
    if not error.quoted:
        return error
    hidden = "(hidden, since it may quote a held-back row)"
    return replace(error, message=error.message.replace(error.quoted, hidden, 1), quoted="")


class Health:
    """Stops a batch after a few broken runs, instead of paying for all."""

    def __init__(self, inputs: Iterable[str]) -> None:
        """`inputs` are in the scenario's order."""
        self._places = {each: place for place, each in enumerate(dict.fromkeys(inputs))}
        self._errors: Counter[Key] = Counter()
        self._in_flight: Counter[Key] = Counter()
        self._proven: set[Key] = set()
        self._held: set[tuple[str, str]] = set()  # Wanted, but not allowed because of their arm.
        # By arm, since its last run that worked: the probes made, and those that cost money.
        self._probes: Counter[str] = Counter()
        self._paid_probes: Counter[str] = Counter()
        self._probe: str | None = None
        self.last_error: RunError | None = None
        self.error_to_show: RunError | None = None

    def allows(self, slot: Slot) -> bool:
        """Whether the run may start. A run in flight that succeeds lifts the hold on its arm."""
        if slot.row is not None:
            return not self._holds_dataset((slot.arm, slot.input))
        if self._holds((slot.arm, slot.input)):
            return False
        if not self._holds((slot.arm, None)):
            return True
        if slot.input == self._probe:
            return not self._in_flight[slot.arm, slot.input]
        self._held.add((slot.arm, slot.input))
        return False

    def probe(self) -> bool:
        """Allows one more input, if one is worth trying. Call it when nothing else can start.

        Errors in a row may be due to their inputs, and inputs that break tend to lie together. So
        it picks the one that lies farthest from all that have broken.
        """
        if self._probe:  # The strategy had no use for the last one.
            del self._places[self._probe]
        held, self._held, self._probe = self._held, set(), None
        candidates = [
            (arm, input_)
            for arm, input_ in sorted(held)
            if input_ in self._places and not self._errors[arm, input_] and self._may_probe(arm)
        ]
        if not candidates:
            return False
        broken = [
            self._places[input_]
            for (_, input_), errors in self._errors.items()
            if errors and input_ in self._places
        ]

        def distance(candidate: tuple[str, str]) -> tuple[int, int]:
            place = self._places[candidate[1]]
            return min((abs(place - other) for other in broken), default=0), place

        self._probe = max(candidates, key=distance)[1]
        return True

    def started(self, slot: Slot) -> None:
        self._in_flight.update(_keys(slot))

    def ended(self, slot: Slot, error: RunError | None) -> None:
        self._in_flight.subtract(_keys(slot))
        if error:
            self._note(slot, error)
        if slot.input == self._probe:
            self._probe = None
        if not error:
            self._probes[slot.arm] = self._paid_probes[slot.arm] = 0
        elif self._is_broken((slot.arm, None)) and not self._in_flight[slot.arm, None]:
            self._probes[slot.arm] += 1
            if not error.about_input:
                self._paid_probes[slot.arm] += 1
        for key in _keys(slot):
            self._errors[key] = self._errors[key] + 1 if error else 0
            if not error:
                self._proven.add(key)

    def abandoned(self, slot: Slot) -> None:
        """Forgets a run that ended with no outcome, since it shows nothing about its arm."""
        self._in_flight.subtract(_keys(slot))
        self._probe = None

    def _note(self, slot: Slot, error: RunError) -> None:
        """Keeps the error to show, unless its row is held back: it might quote that row."""
        self.last_error = error
        if not slot.held_back:
            self.error_to_show = error
        elif not self.error_to_show:
            self.error_to_show = type(error)(_ON_HELD_BACK_ROWS)

    def _may_probe(self, arm: str) -> bool:
        return self._probes[arm] < _FREE_PROBES and self._paid_probes[arm] < _PROBES

    def _is_broken(self, key: Key) -> bool:
        return self._errors[key] >= (_PROVEN if key in self._proven else _UNPROVEN)

    def _holds_dataset(self, key: Key) -> bool:
        """Whether a dataset's next run must wait or not start, because of its errors.

        Its rows come in random order, so each further row tests whether the errors depend on the
        input.
        """
        free = self.last_error is not None and self.last_error.about_input
        doubtful = self._errors[key] > 0 and key not in self._proven
        too_many = self._errors[key] >= (_FREE_PROBES if free else _PROVEN)
        return too_many or (doubtful and self._in_flight[key] > 0)

    def _holds(self, key: Key) -> bool:
        """Whether the next run of this arm or input must wait or not start, because of its errors.

        After an error, its runs go one at a time until it has shown that it works.
        """
        doubtful = self._errors[key] > 0 and key not in self._proven
        return self._is_broken(key) or (doubtful and self._in_flight[key] > 0)


def _keys(slot: Slot) -> list[Key]:
    return [(slot.arm, None), (slot.arm, slot.input)]


class SlowRuns:
    def __init__(self) -> None:
        self._in_flight: dict[int, tuple[Slot, float]] = {}  # By run, in starting order.
        self._took: deque[float] = deque(maxlen=_LATEST)

    def follow(self, run: int, slot: Slot, task: "asyncio.Task[Any]") -> None:
        self._in_flight[run] = slot, time.monotonic()
        task.add_done_callback(lambda _: self._ended(run))

    def _ended(self, run: int) -> None:
        self._took.append(self._seconds(run))
        del self._in_flight[run]

    def sentence(self, *, room_for_more: bool) -> str:
        """Names the oldest run in flight, if slow runs hold the batch up. It is otherwise empty.

        Unless there is `room_for_more` that goes unused, they do so only if all in flight are slow.
        """
        if not (self._in_flight and self._took):
            return ""
        oldest, newest = next(iter(self._in_flight)), next(reversed(self._in_flight))
        if not self._is_slow(oldest if room_for_more else newest):
            return ""
        case = self._in_flight[oldest][0].cases[0].name
        return (
            f"Waiting for R{oldest} of `{case}`: {self._seconds(oldest):.0f} s so far, where most "
            f"runs take {median(self._took):.1f} s."
        )

    def _is_slow(self, run: int) -> bool:
        seconds = self._seconds(run)
        return seconds >= _LEAST_S and seconds >= _TIMES_THE_USUAL * median(self._took)

    def _seconds(self, run: int) -> float:
        return time.monotonic() - self._in_flight[run][1]
