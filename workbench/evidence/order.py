"""The order in which a dataset's rows are run."""

import random
from functools import lru_cache


class RowOrder:
    """Each pass takes every row once, in a new random order, since files are often sorted."""

    def __init__(self, seed: int, rows: int) -> None:
        self._seed, self.rows = seed, rows
        self._passes: dict[int, list[int]] = {}

    def row_at(self, place: int) -> int:
        """The row of the pair of runs at this place. Both count from 0."""
        number, within = divmod(place, self.rows)
        if number not in self._passes:
            self._passes[number] = _shuffled(f"{self._seed} {number}", self.rows)
        return self._passes[number][within]


@lru_cache(maxsize=4)  # Whatever starts the runs and whatever decides on them ask for the same.
def _shuffled(seed: str, rows: int) -> list[int]:
    draw = random.Random(seed).random
    # Unlike `shuffle`, `random` is promised to give the same numbers in every Python.
    ranks = [draw() for _ in range(rows)]
    return sorted(range(rows), key=ranks.__getitem__)
