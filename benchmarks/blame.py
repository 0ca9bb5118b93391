"""Drives the search of `blame` with simulated runs. Exits 1 if a target is missed.

Runs include the confirmation, the measuring of the smallest input, and those in flight at the end.
"Right" means exactly the true pieces (any two, of three), relation and direction.
"""

import math
import random
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import median, quantiles

from benchmarks.verdicts import design_of, table
from workbench.evidence.blame.among_differences import AmongDifferences
from workbench.evidence.blame.in_order import AmongSteps, InOrder
from workbench.evidence.blame.search import AHEAD, Search
from workbench.evidence.blame.suspicion import Explanation, Mix, Relation
from workbench.evidence.blame.within_input import WithinInput
from workbench.evidence.design import CaseDesign, Design, Units
from workbench.evidence.order import order_of

TRIALS = 200
_MOST_FALSE = 0.05
_ROWS_DIFFER = 1.0  # The standard deviation of the logarithm of a row's odds of passing.


@dataclass(frozen=True)
class World:
    """Simulated pieces: how many there are, and how the guilty ones move the pass rate."""

    name: str
    search: type[Search]
    pieces: int
    without: float  # The pass rate of a mix that lacks the effect, and of one that has it.
    with_: float
    relation: Relation = "alone"
    guilty: int = 1
    in_flight: int = AHEAD
    rows: int = 0  # Set for a dataset. The two rates are then those of a middling row.
    # The least share of right answers, and the most runs at the median.
    target: tuple[float, int] | None = None
    # Gives a mix's pass rate where that is not the usual one. It takes the mix and the culprits.
    twist: Callable[[Mix, list[int]], float | None] = lambda mix, culprits: None

    @property
    def has_culprit(self) -> bool:
        return self.with_ != self.without

    def design(self, seed: int) -> Design:
        """On a dataset, that of a gate: two passes over the rows, and a margin of 10 points."""
        if not self.rows:
            return design_of("target")
        case = CaseDesign("0", "regression", "0", runs=2, rows=self.rows, effect=0.1, units=Units())
        return replace(design_of("target"), cases=(case,), seed=seed).for_case(case)


@dataclass(frozen=True)
class Score:
    """The shares of searches that were right, wrong or named nothing, and each one's runs."""

    right: float
    false: float  # It named a piece that does nothing.
    unnamed: float
    runs: list[int]


def _needs_the_next_line(mix: Mix, culprits: list[int]) -> float | None:
    return None if (culprits[0] + 1) % 16 in mix else 0.0


def _was_mended_before(mix: Mix, culprits: list[int]) -> float | None:
    """Failure is likely after an earlier step too, until the step after that one mends it."""
    return 0.4 if len(mix) == culprits[0] // 2 and culprits[0] > 3 else None


ONE_OF_16 = World("One difference of 16", AmongDifferences, 16, 0.95, 0.2, target=(0.9, 60))
EQUAL = World("No difference matters", AmongDifferences, 16, 0.5, 0.5)
ANY_OF_3 = World("Any of 3 is enough", AmongDifferences, 3, 0.1, 0.8, "either", 3)
INPUT_LINE = World("One input line of 16", WithinInput, 16, 1, 0.4, target=(0.95, 60))
NEEDS_A_LINE = World(
    "The same, and cutting another breaks it", WithinInput, 16, 1, 0.4, twist=_needs_the_next_line
)
COMMIT = World("One commit of 64", InOrder, 64, 0.95, 0.2, target=(0.9, 55))
STEP = World("One step of 12", AmongSteps, 12, 0.9, 0.1, target=(0.9, 45))
NO_STEP = World("No step matters", AmongSteps, 12, 0.1, 0.1)
ON_ROWS = World(
    "One of 3, on a dataset", AmongDifferences, 3, 0.76, 0.52, rows=125, target=(0.9, 400)
)
WORLDS = [
    ONE_OF_16,
    replace(ONE_OF_16, name="The same, one run at a time", in_flight=1),
    World("One of 64", AmongDifferences, 64, 0.95, 0.2, target=(0.9, 75)),
    World("One of 16 that helps", AmongDifferences, 16, 0.2, 0.95),
    World("One of 16, weaker", AmongDifferences, 16, 0.8, 0.4),
    World("One of 10 suspects", AmongDifferences, 10, 0.98, 0.5, target=(0.9, 70)),
    World("Two of 16, needed together", AmongDifferences, 16, 0.95, 0.2, "together", 2),
    World("Two of 16, either is enough", AmongDifferences, 16, 0.95, 0.2, "either", 2),
    ANY_OF_3,
    EQUAL,
    replace(EQUAL, without=0.9, with_=0.9),
    ON_ROWS,
    replace(ON_ROWS, name="No difference matters, on a dataset", with_=0.76, target=None),
    INPUT_LINE,
    NEEDS_A_LINE,
    World("One input line of 16, rare", WithinInput, 16, 1, 0.85, target=(0.85, 220)),
    World("No input line matters", WithinInput, 16, 0.4, 0.4),
    World("No input line matters", WithinInput, 16, 0.85, 0.85),
    COMMIT,
    World("No commit matters", InOrder, 64, 0.5, 0.5),
    STEP,
    World(
        "The same, after a slip that was mended", AmongSteps, 12, 0.9, 0.1, twist=_was_mended_before
    ),
    NO_STEP,
    replace(NO_STEP, without=0.5, with_=0.5),
]


def trial(world: World, seed: int) -> tuple[Explanation, Search, int]:
    """Simulates one search, and returns the truth, the ended search and the runs paid for.

    Runs that are in flight at the end count too.
    """
    chance = random.Random(f"{world.name} {world.without} {seed}")
    culprits = sorted(chance.sample(range(world.pieces), world.guilty))
    enough = any if world.relation == "either" else all
    # An input cannot be empty.
    can_be_made = bool if world.search is WithinInput else lambda _: True
    design = world.design(seed)
    search, runs = world.search(world.pieces, design, seed, can_be_made), 0
    order = order_of(design, design.cases[0])
    ease = [math.exp(chance.gauss(0, _ROWS_DIFFER)) for _ in range(world.rows)]
    pending: deque[Mix] = deque()
    places: deque[int] = deque()
    while not search.ending:
        while len(pending) < world.in_flight and (mix := search.next(pending)) is not None:
            places.append(search.place_for(mix, pending))
            pending.append(mix)
            runs += 1
        mix, place = pending.popleft(), places.popleft()
        if (rate := world.twist(mix, culprits)) is None:
            rate = world.with_ if enough(piece in mix for piece in culprits) else world.without
        if world.rows:
            passing = rate * ease[order.row_at(place)]
            rate = passing / (passing + 1 - rate)
        search.add(mix, "pass" if chance.random() < rate else "fail")
    return Explanation(world.relation, tuple(culprits), world.with_ > world.without), search, runs


def _is_right(answer: Explanation, truth: Explanation) -> bool:
    """Whether the answer names the guilty pieces, or two of them if there are more."""
    named = combinations(truth.pieces, min(len(truth.pieces), 2))
    return any(answer == replace(truth, pieces=pieces) for pieces in named)


def score(world: World, trials: int = TRIALS) -> Score:
    """Simulates many searches in one world."""
    right = false = unnamed = 0
    runs = []
    for seed in range(trials):
        truth, search, paid_for = trial(world, seed)
        runs.append(paid_for)
        if not search.confirmation:
            unnamed += 1
            continue
        answer = search.confirmation.explanation
        if world.has_culprit and _is_right(answer, truth):
            right += 1
        elif not (world.has_culprit and set(answer.pieces) <= set(truth.pieces)):
            false += 1
    return Score(right / trials, false / trials, unnamed / trials, runs)


def main() -> int:
    scores = {world: score(world) for world in WORLDS}
    table(
        ["Truth", "Pass rates", "Right", "Other piece", "None named", "Median runs", "90% within"],
        [
            (
                world.name,
                f"{world.without} → {world.with_}",
                f"{each.right:.1%}" if world.has_culprit else "–",
                f"{each.false:.1%}",
                f"{each.unnamed:.1%}",
                f"{median(each.runs):.0f}",
                f"{quantiles(each.runs, n=10)[-1]:.0f}",
            )
            for world, each in scores.items()
        ],
    )
    targets = {}
    for world, each in scores.items():
        if world.target:
            right, most = world.target
            target = f"{world.name} is found {right:.0%} of the time, in a median of {most} runs"
            targets[target] = each.right >= right and median(each.runs) <= most
    targets["Another piece is named at most 5% of the time, also when none matters"] = all(
        each.false <= _MOST_FALSE for each in scores.values()
    )
    for target, met in targets.items():
        print("met:   " if met else "MISSED:", target)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
