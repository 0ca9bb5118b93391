"""Plays a dataset with known pass rates through the shipped rule."""

import math
import random
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from statistics import mean
from unittest.mock import patch

from workbench.engine.specification import DATASET_PAIRS
from workbench.evidence.dataset import LowerBound
from workbench.evidence.decisions import Decision, Observation, Verdict
from workbench.evidence.design import BASELINE, PROPOSED, CaseDesign, Design, Kind, Outcome, Units
from workbench.evidence.order import order_of
from workbench.evidence.verdicts import decide

_PASS, _FAIL = Observation("pass", 1.0), Observation("fail")


@dataclass(frozen=True)
class Rows:
    """Each arm's chance of passing each row, in the file's order."""

    baseline: Sequence[float]
    proposed: Sequence[float]
    # The share of the proposed arm's failures that it drops instead, and how it does so.
    dropping: float = 0.0
    dropped_as: Outcome = "error"
    copies: Sequence[Sequence[int]] = ()  # Each set of rows that are one unit.

    @property
    def gain(self) -> float:
        return mean(self.proposed) - mean(self.baseline)


def design_for(rows: Rows, kind: Kind, effect: float = 0.1, passes: int | None = None) -> Design:
    """A test of one dataset, by default with as many passes as a scenario gets."""
    count = len(rows.baseline)
    passes = passes or math.ceil(DATASET_PAIRS / count)
    case = CaseDesign(
        "rows", kind, "", runs=passes, rows=count, effect=effect, units=Units(rows.copies)
    )
    return Design("test", (BASELINE, PROPOSED), (case,), min_effect=effect, max_drop=effect)


class Runs(Sequence[Observation]):
    """One arm's runs. Each is made when it is first read, since the rule mostly stops early."""

    def __init__(self, most: int, run_at: Callable[[int], Observation]) -> None:
        self._most, self._run_at = most, cache(run_at)

    def __len__(self) -> int:
        return self._most

    def __getitem__(self, place: int) -> Observation:
        if not 0 <= place < self._most:
            raise IndexError(place)
        return self._run_at(place)


def replay(design: Design, rows: Rows, draw: random.Random) -> Decision:
    """One batch, in a new order of rows."""
    design, (case,) = replace(design, seed=draw.getrandbits(32)), design.cases
    order, dropped = order_of(design, case), Observation(rows.dropped_as)

    def baseline(place: int) -> Observation:
        return _PASS if draw.random() < rows.baseline[order.row_at(place)] else _FAIL

    def proposed(place: int) -> Observation:
        if draw.random() < rows.proposed[order.row_at(place)]:
            return _PASS
        return dropped if draw.random() < rows.dropping else _FAIL

    most = design.runs_for(case)
    return decide(design, case, {BASELINE: Runs(most, baseline), PROPOSED: Runs(most, proposed)})


def replays(design: Design, rows: Rows, trials: int, *, intervals: bool = False) -> list[Decision]:
    draw = random.Random(1)
    with nullcontext() if intervals else without_intervals():
        return [replay(design, rows, draw) for _ in range(trials)]


def without_intervals() -> AbstractContextManager[object]:
    """Skips the search for the interval, which takes most of the time and moves no verdict."""
    return patch.object(LowerBound, "of", lambda self, differences: -1.0)


def share(decisions: Sequence[Decision], verdict: Verdict) -> float:
    return mean(decision.verdict == verdict for decision in decisions)
