"""Simulates the rule for a dataset where each of its promises is hardest to keep.

Run it with `python -m benchmarks.dataset_promises`. It exits 1 if a promise is broken.
"""

import math
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import mean

from benchmarks.simulated_rows import Rows, design_for, replay, replays, share, without_intervals
from benchmarks.verdicts import Targets, report, table
from workbench.evidence import betting_forecast, tries
from workbench.evidence.decisions import Verdict
from workbench.evidence.design import Design, Kind, Outcome

EFFECT = 0.1
_TRIALS = 500


@dataclass(frozen=True)
class Shape:
    """A kind of dataset, which can be made with any mean gain."""

    name: str
    with_gain: Callable[[float], Rows]
    passes: int | None = None


def coins(count: int) -> Callable[[float], Rows]:
    """Rows that are as noisy as can be."""
    return lambda gain: Rows([0.5 - gain / 2] * count, [0.5 + gain / 2] * count)


def fixed_and_broken(count: int) -> Callable[[float], Rows]:
    """Rows without noise. The change fixes half of them, and breaks all or most of the rest."""

    def with_gain(gain: float) -> Rows:
        half, spared = count // 2, round(gain * count)
        return Rows([0] * half + [1] * half, [1] * (half + spared) + [0] * (half - spared))

    return with_gain


def sorted_by_kind(gain: float) -> Rows:
    """The first 100 rows of 400 point to the wrong answer, and the rest make up for them."""
    lead = -0.3 if gain else 0.3
    rest = (4 * gain - lead) / 3
    return Rows([0.5] * 400, [0.5 + lead] * 100 + [0.5 + rest] * 300)


def one_large_unit(gain: float) -> Rows:
    """The 150 distinct inputs point to the wrong answer, and one with 50 rows makes up for them."""
    lead = -0.1 if gain else 0.2
    large = 4 * gain - 3 * lead
    return Rows(
        [0.5 - large / 2] * 50 + [0.5] * 150,
        [0.5 + large / 2] * 50 + [0.5 + lead] * 150,
        copies=[range(50)],
    )


ONE_LARGE_UNIT = Shape("150 rows, and one more 50 times", one_large_unit)
SHAPES = (
    Shape("100 rows at about 0.5", coins(100)),
    Shape("10 rows at about 0.5", coins(10)),
    Shape("10,000 rows at about 0.5", coins(10_000)),
    Shape("400 rows, sorted by kind", sorted_by_kind),
    Shape("400 rows, half fixed and half broken", fixed_and_broken(400)),
    Shape("40 rows, half fixed and half broken, 50 passes", fixed_and_broken(40), passes=50),
    ONE_LARGE_UNIT,
)
# The verdicts that can be false: the kind of case, the size of the true change, and the limit.
ERRORS: dict[Verdict, tuple[Kind, float, float]] = {
    "better": ("target", 0, Design.alpha),
    "no_gain": ("target", EFFECT, Design.beta),
    "worse": ("regression", 0, Design.alpha),
    "held": ("regression", EFFECT, Design.beta),
}


def false_share(shape: Shape, verdict: Verdict, trials: int) -> float:
    """How often the verdict is given where it is only just false."""
    kind, change, _ = ERRORS[verdict]
    rows = shape.with_gain(change)
    if kind == "regression":
        rows = replace(rows, baseline=rows.proposed, proposed=rows.baseline)
    return share(replays(design_for(rows, kind, EFFECT, shape.passes), rows, trials), verdict)


def interval_misses(gain: float, trials: int) -> tuple[float, float]:
    """How often a target's interval, at its verdict, lies above the true gain and below it."""
    rows = coins(400)(gain)
    decisions = replays(design_for(rows, "target"), rows, trials, intervals=True)
    ends = [decision.rows.interval for decision in decisions]
    return mean(low > gain for low, _ in ends), mean(high < gain for _, high in ends)


def better_by_dropping(dropping: float, dropped_as: Outcome, trials: int) -> float:
    """How often an arm is `better` that only drops this share of the runs that it would fail."""
    rows = replace(coins(100)(0), dropping=dropping, dropped_as=dropped_as)
    return share(replays(design_for(rows, "target"), rows, trials), "better")


def ever_better(rows: Rows, passes: int | None, attempts: int, trials: int) -> float:
    """How often any of so many attempts says `better`. A user goes on even after `no_gain`."""
    draw, first, wins = random.Random(1), design_for(rows, "target", EFFECT, passes), 0
    cases = [tries.as_try(first, first.cases[0], number) for number in range(1, attempts + 1)]
    designs = [replace(first, cases=(case,)) for case in cases]
    with without_intervals():
        for _ in range(trials):
            wins += any(replay(design, rows, draw).verdict == "better" for design in designs)
    return wins / trials


def usual_rows(gain: float, count: int) -> Rows:
    """Rows as `plan` imagines them: some are fixed, and on the rest the arms disagree as usual."""
    rate = (1 + math.sqrt(1 - 2 * betting_forecast.USUAL_DISAGREEMENT)) / 2
    fixed = round(gain * count)
    rest = [rate] * (count - fixed)
    return Rows([0] * fixed + rest, [1] * fixed + rest)


def forecast_pairs(gain: float, effect: float, trials: int) -> tuple[float, float]:
    """The pairs that `plan` expects a verdict to take, and the mean that it does take."""
    rows = usual_rows(gain, 1000)
    design = design_for(rows, "target", effect)
    expected = betting_forecast.pairs_to_answer(design.for_case(*design.cases), "target", gain)
    return expected, mean(decision.seen for decision in replays(design, rows, trials))


def forecast_reach(count: int, effect: float, trials: int) -> tuple[float, float]:
    """The gain that `plan` says one pass finds 80% of the time, and how often it is found."""
    design = design_for(usual_rows(0, count), "target", effect, passes=1)
    gain = betting_forecast.smallest_change(design, "target", count)
    # The rows stand for inputs like them, so each batch draws its own from a larger file.
    rows = usual_rows(gain, 2000)
    (case,) = design_for(rows, "target", effect).cases
    decisions = replays(replace(design, cases=(case,)), rows, trials)
    return gain, mean(each.verdict == "better" and each.seen <= count for each in decisions)


def main() -> int:
    targets: Targets = {}
    lines = []
    for shape in SHAPES:
        shares = {verdict: false_share(shape, verdict, _TRIALS) for verdict in ERRORS}
        targets[shape.name] = all(shares[verdict] <= ERRORS[verdict][2] for verdict in ERRORS)
        lines.append([shape.name, *(f"{each:.1%}" for each in shares.values())])
    table(["Dataset", *(f"False `{verdict}`" for verdict in ERRORS)], lines)

    misses = {gain: interval_misses(gain, _TRIALS) for gain in (0, 0.05, EFFECT, 0.3)}
    lines = [[gain, f"{above:.1%}", f"{below:.1%}"] for gain, (above, below) in misses.items()]
    table(["True gain", "Interval lies above it", "Below it"], lines)
    targets["The interval covers the gain"] = all(
        above <= Design.alpha and below <= (Design.beta if gain >= EFFECT else Design.alpha)
        for gain, (above, below) in misses.items()
    )

    crashing = {part: better_by_dropping(part, "error", _TRIALS) for part in (0.1, 0.3, 1)}
    retested = ever_better(coins(100)(0), None, 20, _TRIALS)
    lines = [[f"{part:.0%} of one's failures crash", f"{x:.1%}"] for part, x in crashing.items()]
    table(["Equal arms on 100 rows", "`better`"], [*lines, ["Tested 20 times", f"{retested:.1%}"]])
    targets["Crashes do not help"] = max(crashing.values()) <= Design.alpha
    targets["Retests do not help"] = retested < 1.5 * Design.alpha
    return report(targets)


if __name__ == "__main__":
    sys.exit(main())
