"""Notices a run that takes far longer than the others, so that the user can be told of it."""

import asyncio
import time
from collections import deque
from statistics import median
from typing import Any

from workbench.engine.resources import Slot

# A run is slow once it has taken this long, and this many times as long as most of the latest.
_LEAST_S, _TIMES_THE_USUAL = 5.0, 3
_LATEST = 50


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
