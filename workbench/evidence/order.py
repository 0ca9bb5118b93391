"""The order in which a dataset's rows are run."""

import random
from functools import lru_cache

from workbench.evidence.design import CaseDesign, Design


class RowOrder:
    """Each pass takes every row once, in a new random order, since files are often sorted.

    Every row is equally likely at each place, whether or not it has copies. So the pairs up to any
    stop are a fair sample of the rows, and an input weighs as much as it has rows.
    """

    def __init__(self, seed: int, case: CaseDesign) -> None:
        # A fix may fit the rows that earlier tries began with, so a confirmation has its own order.
        self._seed, self._case = f"{seed} {case.input}" if case.confirming else seed, case
        self.rows = len(case.rows_run)
        self._passes: dict[int, list[int]] = {}

    def row_at(self, place: int) -> int:
        """The row of the pair of runs at this place. Both count from 0."""
        number, within = divmod(place, self.rows)
        if number not in self._passes:
            self._passes[number] = self._pass(f"{self._seed} {number}")
        return self._passes[number][within]

    def _pass(self, seed: str) -> list[int]:
        # All rows are shuffled, so that leaving some out does not reorder the others.
        shuffled = _shuffled(seed, self._case.rows or 1)
        if self.rows == len(shuffled):
            return shuffled
        run = set(self._case.rows_run)
        return [row for row in shuffled if row in run]


def order_of(design: Design, case: CaseDesign) -> RowOrder:
    return RowOrder(design.seed, case)


@lru_cache(maxsize=4)  # Whatever starts the runs and whatever decides on them ask for the same.
def _shuffled(seed: str, rows: int) -> list[int]:
    draw = random.Random(seed).random
    # Unlike `shuffle`, `random` is promised to give the same numbers in every Python.
    ranks = [draw() for _ in range(rows)]
    return sorted(range(rows), key=ranks.__getitem__)
