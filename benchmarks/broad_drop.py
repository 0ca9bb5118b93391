"""Simulates suites of regression cases, with the test for a broad drop beside their own.

Run it with `python -m benchmarks.broad_drop`. It exits 1 if a target is missed.
"""

import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from statistics import mean

from benchmarks.simulated_rows import Rows, design_for, replays
from benchmarks.verdicts import SUITE, Targets, design_of, report, table
from workbench.evidence.broad_drop import BroadDrop
from workbench.evidence.decisions import Observation
from workbench.evidence.design import Design
from workbench.evidence.verdicts import decide
from workbench.procedures.lanes import SPARE

HUNDRED_FALL = Rows([1] * 100, [0.85] * 100)
_RUNS = {True: Observation("pass", 1.0), False: Observation("fail")}
Pairs = tuple[tuple[bool, bool], ...]


@dataclass(frozen=True)
class Alarms:
    """How often a suite is found worse, and the mean runs that it takes."""

    by_a_case: float
    by_either: float
    runs: float


def suite_alarms(baseline: Sequence[float], proposed: Sequence[float], trials: int) -> Alarms:
    """The cases take turns, as in a batch, and each has a spare pair in flight at its verdict."""
    design, draw = design_of("regression", len(baseline)), random.Random(1)

    @cache
    def stands(pairs: Pairs) -> tuple[str | None, int]:
        decision = decide(design, design.cases[0], _observed(design, pairs))
        return decision.verdict, decision.soonest

    def run_case(before: float, after: float) -> tuple[str, Pairs]:
        pairs: Pairs = ()
        verdict, more = stands(pairs)
        while not verdict:
            pairs += tuple((draw.random() < before, draw.random() < after) for _ in range(more))
            verdict, more = stands(pairs)
        spare = range(min(SPARE, design.runs - len(pairs)))
        return verdict, pairs + tuple(
            (draw.random() < before, draw.random() < after) for _ in spare
        )

    by_a_case = by_either = runs = 0
    for _ in range(trials):
        verdicts, series = zip(*map(run_case, baseline, proposed), strict=True)
        together = BroadDrop(design)
        for turn in zip_longest(*series):
            for before, after in filter(None, turn):
                together.add([(_RUNS[before], _RUNS[after])])
        by_a_case += int("worse" in verdicts)
        by_either += int("worse" in verdicts or together.found)
        runs += 2 * sum(map(len, series))
    return Alarms(by_a_case / trials, by_either / trials, runs / trials)


def _observed(design: Design, pairs: Pairs) -> dict[str, list[Observation]]:
    return {arm: [_RUNS[pair[side]] for pair in pairs] for side, arm in enumerate(design.arms)}


def as_dataset(rows: Rows, most_runs: int, trials: int) -> tuple[float, float]:
    """How often the rows are `worse` within so many runs as one dataset, and the mean runs."""
    decisions = replays(design_for(rows, "regression"), rows, trials)
    found = mean(each.verdict == "worse" and 2 * each.seen <= most_runs for each in decisions)
    return found, 2 * mean(each.seen for each in decisions)


def main() -> int:
    unchanged = suite_alarms(SUITE, SUITE, 20_000)
    fallen = suite_alarms(HUNDRED_FALL.baseline, HUNDRED_FALL.proposed, 300)
    found, runs = as_dataset(HUNDRED_FALL, 250, 2000)
    suites = {
        "The ten cases above, unchanged": unchanged,
        "100 cases, each 1 → 0.85": fallen,
    }
    lines = [
        [name, f"{each.by_a_case:.2%}", f"{each.by_either:.2%}", f"{each.runs:,.0f}"]
        for name, each in suites.items()
    ]
    table(["Suite", "A case is `worse`", "That, or a broad drop", "Mean runs"], lines)
    print(f"As one dataset, those rows are `worse` within 250 runs {found:.1%} of the time.")
    print(f"It takes {runs:.0f} runs on average.\n")
    targets: Targets = {
        "Ten unchanged cases raise a false alarm at most 2% of the time": (
            unchanged.by_either <= 0.02
        ),
        "The fall is found at least 90% of the time, both ways": min(fallen.by_either, found)
        >= 0.9,
    }
    return report(targets)


if __name__ == "__main__":
    sys.exit(main())
