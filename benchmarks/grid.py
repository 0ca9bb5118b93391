"""Checks how often a grid of twelve cells chooses badly, and how often it chooses at all.

Run it with `python -m benchmarks.grid`. It exits 1 on a miss.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from benchmarks.verdicts import Targets, report, table
from workbench.evidence.design import Design
from workbench.evidence.standings import RowCounts, standings
from workbench.scenario.model import DATASET_EFFECT

CELLS = 12
JUST_PAST = DATASET_EFFECT + 0.001
LOOKS = 8


@dataclass(frozen=True)
class World:
    """The true pass rates of the cells, cheapest first, and how their runs hang together."""

    name: str
    rates: Sequence[float]
    rows: Sequence[int]
    shared: float = 0.5  # How much of a run's luck is its row's, and so the same in every cell.
    cluster: int = 1  # So many rows pass or fail together.
    dodged: float = 0.0  # The share of a bad cell's failures that end as errors.
    stops: bool = False  # It is looked at `LOOKS` times, and the first choice is taken.

    @property
    def bad(self) -> list[bool]:
        return [rate < max(self.rates) - DATASET_EFFECT for rate in self.rates]


def one_good(best: float, gap: float = JUST_PAST, cells: int = CELLS) -> list[float]:
    return [best - gap] * (cells - 1) + [best]


SPREAD = [0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.88, 0.78, 0.89, 0.85, 0.9]
WORLDS = [
    World("11 cheaper cells just past the margin, best 70%", one_good(0.7), (10, 30, 100, 400), 0),
    World("The same, best 95%", one_good(0.95), (30, 100, 400, 1000), 0),
    World("The same, best 100%", one_good(1), (30, 52, 100, 400, 1000), 0),
    World("The same, best 90%, alike on each row", one_good(0.9), (30, 100, 400), 0.95),
    World("The same, best 100%, clusters of 5", one_good(1), (100, 500), 0, cluster=5),
    World("The same, best 95%, failures end as errors", one_good(0.95), (200,), dodged=0.8),
    World("The same, best 100%, stopped at a choice", one_good(1), (400,), 0, stops=True),
    World("Two cells, one just past the margin", one_good(0.9, cells=2), (30, 100, 400, 1000)),
    World("One cell 30 points ahead", one_good(0.9, 0.3), (30, 100)),
    World("From 40% to 90%, a cheap one at 88%", SPREAD, (50, 100, 200, 400)),
    World("All at 90%", [0.9] * CELLS, (100, 200, 400)),
]


def runs_of(
    world: World, rows: int, draw: np.random.Generator
) -> list[tuple[list[int], list[int]]]:
    """For each cell, whether it passed each row and whether that run was graded."""
    units = rows // world.cluster
    of_row, cells = draw.normal(size=units), []
    for rate, is_bad in zip(world.rates, world.bad, strict=True):
        luck = world.shared**0.5 * of_row + (1 - world.shared) ** 0.5 * draw.normal(size=units)
        passed = np.repeat(
            luck < (NormalDist().inv_cdf(rate) if rate < 1 else np.inf), world.cluster
        )
        graded = passed | (draw.random(rows) >= world.dodged * is_bad)
        cells.append((passed.astype(int).tolist(), graded.astype(int).tolist()))
    return cells


def trial(world: World, rows: int, draw: np.random.Generator) -> tuple[int | None, bool]:
    """The number of the chosen cell, and whether one that is truly best was called worse."""
    cells = runs_of(world, rows, draw)
    for seen in range(rows // LOOKS, rows + 1, rows // LOOKS) if world.stops else [rows]:
        places = standings(
            {str(n): RowCounts(x[:seen], y[:seen], [1] * seen) for n, (x, y) in enumerate(cells)},
            DATASET_EFFECT,
            Design.alpha,
            in_full=seen == rows,
            unit_of=[row // world.cluster for row in range(seen)],
        )
        if safe := [int(name) for name, place in places.items() if place.safe]:
            break
    worse = [world.rates[int(name)] for name, place in places.items() if place.rank == "worse"]
    return min(safe, default=None), max(world.rates) in worse


def check(world: World, rows: int, trials: int) -> tuple[list[object], Targets]:
    draw = np.random.default_rng(1)
    found = [trial(world, rows, draw) for _ in range(trials)]
    chosen = [cell for cell, _ in found if cell is not None]
    bad = sum(world.bad[cell] for cell in chosen) / trials
    cheapest = chosen.count(world.bad.index(False)) / trials
    wronged = sum(each for _, each in found) / trials
    shares = (bad, len(chosen) / trials, cheapest, wronged)
    name = f"{world.name}, {rows} rows"
    return [world.name, rows, *(f"{share:.1%}" for share in shares)], {
        f"{name}: a bad choice or a false `worse` at most 5% of the time": max(bad, wronged)
        <= Design.alpha
    }


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args(arguments).trials
    checked = [check(world, rows, trials) for world in WORLDS for rows in world.rows]
    shares = ["Bad choice", "Any choice", "The cheapest good cell", "The best called `worse`"]
    table(["Cells", "Rows", *shares], [line for line, _ in checked])
    return report({name: met for _, targets in checked for name, met in targets.items()})


if __name__ == "__main__":
    sys.exit(main())
