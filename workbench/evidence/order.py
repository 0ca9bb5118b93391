"""The order in which a dataset's rows are run."""

import random


class RowOrder:
    """Each pass takes every row once, in a new random order, since files are often sorted."""

    def __init__(self, seed: int, rows: int) -> None:
        self._seed, self.rows = seed, rows
        self._passes: dict[int, list[int]] = {}

    def row_at(self, place: int) -> int:
        """The row of the pair of runs at this place. Both count from 0."""
        number, within = divmod(place, self.rows)
        if number not in self._passes:
            draw = random.Random(f"{self._seed} {number}")
            # Unlike `shuffle`, `random` is promised to give the same numbers in every Python.
            self._passes[number] = sorted(range(self.rows), key=lambda _: draw.random())
        return self._passes[number][within]
