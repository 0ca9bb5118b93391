"""Replays real results through the shipped rule for a dataset. Exits 1 if a target is missed.

Run it with `python -m benchmarks.datasets RESULTS.csv`. The results are CRUXEval's, for output
prediction at temperature 0.8: 800 items, with ten trials of each. They come from
`evaluation_results/` in crux-eval/crux-eval.github.io at bbca815 (MIT licence, © 2023 CRUXEval
Team), and are not part of this project.

The file has a row for each item and a column for each arm. A cell has a digit for each trial, 1 for
a pass.
"""

import argparse
import csv
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Self

import numpy as np
from numpy.typing import NDArray

from benchmarks.simulated_rows import Rows, design_for, replays, share
from benchmarks.verdicts import table
from workbench.evidence.decisions import Verdict
from workbench.evidence.design import Design

GPT_4, GPT_35, COT = "gpt-4-0613", "gpt-3.5-turbo-0613", "+cot"
MOST_RUNS, MOST_SHORTFALL = 1.1, 0.02


@dataclass(frozen=True)
class Change:
    """Two columns of the results, and how the reference rule does on them."""

    name: str
    baseline: str
    proposed: str
    min_effect: float
    right_verdict: Verdict
    reference_right: float
    reference_runs: int


CHANGES = (
    Change("gpt-3.5 → gpt-4", GPT_35, GPT_4, 0.1, "better", 0.99, 85),
    Change("gpt-4 → with chain of thought", GPT_4, GPT_4 + COT, 0.05, "better", 0.99, 301),
    Change("gpt-3.5 → with chain of thought", GPT_35, GPT_35 + COT, 0.05, "better", 0.98, 487),
    Change("gpt-4 unchanged", GPT_4, GPT_4, 0.1, "no_gain", 1.00, 78),
    Change("gpt-3.5 unchanged", GPT_35, GPT_35, 0.1, "no_gain", 0.98, 129),
    Change("gpt-4 with chain of thought → plain", GPT_4 + COT, GPT_4, 0.1, "no_gain", 1.00, 63),
)


def read_pass_rates(path: Path, *more_arms: str) -> dict[str, list[float]]:
    """Each arm's pass rate on each item. Raises ValueError if the file is not as described."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        items = list(csv.DictReader(file))
    rates = {}
    for arm in (GPT_4, GPT_4 + COT, GPT_35, GPT_35 + COT, *more_arms):
        cells = [item.get(arm) or "" for item in items]
        if not cells or not all(cell and set(cell) <= {"0", "1"} for cell in cells):
            raise ValueError(f"it needs a column `{arm}` whose cells are digits, 1 for a pass")
        rates[arm] = [cell.count("1") / len(cell) for cell in cells]
    return rates


@dataclass(frozen=True)
class KnownTruth:
    """The likelihood ratio of a pair's difference, for a test that is told its distribution.

    The ratio is against the nearest distribution under which the right verdict would be an error.
    It equals the factor by which the best fixed bet multiplies the wealth.
    """

    chances: NDArray[np.float64]  # Of a difference of -1, 0 and 1.
    log_ratios: NDArray[np.float64]
    error: float  # The chance allowed to the verdict where it would be wrong.

    @classmethod
    def of(cls, rows: Rows, design: Design, verdict: Verdict) -> Self:
        before, after = np.array(rows.baseline), np.array(rows.proposed)
        up, down = np.mean(after * (1 - before)), np.mean(before * (1 - after))
        chances, differences = np.array([down, 1 - up - down, up]), np.array([-1, 0, 1])
        if verdict == "better":
            values, error = differences, design.alpha
        else:
            values, error = design.min_effect - differences, design.beta
        bets = np.linspace(0, -1 / values.min(), 10_000, endpoint=False)
        log_ratios = np.log1p(np.outer(bets, values))
        return cls(chances, log_ratios[(log_ratios @ chances).argmax()], error)

    def mean_runs(self, most_pairs: int, trials: int) -> float:
        """What it takes to bring the ratio to one over the error."""
        steps = np.random.default_rng(1).choice(
            self.log_ratios, (trials, most_pairs), p=self.chances
        )
        reached = steps.cumsum(axis=1) >= -math.log(self.error)
        return 2 * np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, most_pairs).mean()

    def fewest_runs(self, right: float) -> float:
        """Wald's bound on the mean runs of any valid test that is right with this chance."""
        outcomes = ((right, self.error), (1 - right, 1 - self.error))
        needed = sum(true * math.log(true / wrong) for true, wrong in outcomes if true)
        growth = self.log_ratios @ self.chances
        # No bet gains where the results make the right verdict an error.
        return 2 * needed / growth if growth > 0 else math.inf


def compare_with_reference(rates: Mapping[str, Sequence[float]], trials: int) -> list[str]:
    """Prints the table, and returns the names of the changes that miss a target."""
    lines, ratios, missed = [], [], []
    for change in CHANGES:
        rows = Rows(rates[change.baseline], rates[change.proposed])
        design = design_for(rows, "target", change.min_effect)
        decisions = replays(design, rows, trials)
        right, runs = share(decisions, change.right_verdict), 2 * mean(x.seen for x in decisions)
        truth = KnownTruth.of(rows, design, change.right_verdict)
        floors = truth.mean_runs(design.runs_for(*design.cases), trials), truth.fewest_runs(right)
        ratios.append([each / change.reference_runs for each in (runs, *floors)])
        too_slow = runs > MOST_RUNS * change.reference_runs
        if too_slow or right < change.reference_right - MOST_SHORTFALL:
            missed.append(change.name)
        passes = f"{mean(rows.baseline):.3f} → {mean(rows.proposed):.3f}"
        accuracy = [f"{right:.3f}", f"{change.reference_right:.2f}"]
        cost = [f"{runs:.0f}", change.reference_runs, *(f"{each:.0f}" for each in floors)]
        lines.append([change.name, passes, change.min_effect, *accuracy, *cost])
    headings = ["Change", "Pass rates", "`min_effect`", "Right verdict", "Reference"]
    ours, *floors = (f"{mean(column):.2f}" for column in zip(*ratios, strict=True))
    lines.append(["**Mean share of the reference**", "", "", "", "", f"**{ours}**", "", *floors])
    table([*headings, "Mean runs", "Reference", "Told the truth", "Wald's bound"], lines)
    return missed


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("--replays", type=int, default=2000)
    options = parser.parse_args(arguments)
    if options.replays < 1:
        parser.error("--replays must be at least 1")
    try:
        rates = read_pass_rates(options.results)
    except (OSError, ValueError, csv.Error) as error:
        parser.error(f"cannot read {options.results}: {error}")
    missed = compare_with_reference(rates, options.replays)
    for name in missed:
        print("MISSED:", name)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
