"""The table of docs/blame.md: the real search on simulated runs. Exits 1 if a target is missed."""

import random
import sys
from collections import deque
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import median, quantiles

from benchmarks.verdicts import design_of, table
from workbench.evidence.blame import AHEAD, Search
from workbench.evidence.pieces import Mix
from workbench.evidence.suspicion import Explanation, Relation

TRIALS = 200


@dataclass(frozen=True)
class World:
    """A simulated prompt: how many pieces it has, and how the guilty ones move its pass rate."""

    name: str
    pieces: int
    relation: Relation
    without: float  # The pass rate of a mix that lacks the effect, and of one that has it.
    with_: float
    in_flight: int = AHEAD
    guilty: int = 2  # How many pieces, unless it is one alone.


@dataclass(frozen=True)
class Score:
    """The shares of searches that were right, wrong or named nothing, and each one's runs."""

    right: float
    false: float  # It named a piece that does nothing.
    unnamed: float
    runs: list[int]


ONE_OF_16 = World("One piece of 16", 16, "alone", 0.95, 0.2)
ONE_OF_64 = World("One piece of 64", 64, "alone", 0.95, 0.2)
EQUAL = [World("Equal arms, 16 pieces", 16, "alone", rate, rate) for rate in (0.5, 0.9)]
ANY_OF_3 = World("Any of 3 is enough", 3, "either", 0.1, 0.8, guilty=3)
WORLDS = [
    ONE_OF_16,
    World("The same, one run at a time", 16, "alone", 0.95, 0.2, in_flight=1),
    ONE_OF_64,
    World("One piece of 16 that helps", 16, "alone", 0.2, 0.95),
    World("One piece of 16, weaker", 16, "alone", 0.8, 0.4),
    World("Two of 16, needed together", 16, "together", 0.95, 0.2),
    World("Two of 16, either is enough", 16, "either", 0.95, 0.2),
    ANY_OF_3,
    *EQUAL,
]


def trial(world: World, seed: int) -> tuple[Explanation, Explanation | None, int]:
    """Simulates one search, and returns the truth, the answer and the runs paid for.

    Runs that are in flight at the end count too.
    """
    chance, alone = random.Random(f"{world}{seed}"), world.relation == "alone"
    culprits = sorted(chance.sample(range(world.pieces), 1 if alone else world.guilty))
    enough = any if world.relation == "either" else all
    search, runs = Search(world.pieces, design_of("target"), seed), 0
    pending: deque[Mix] = deque()
    while not search.ending:
        while len(pending) < world.in_flight and (mix := search.next(pending)) is not None:
            pending.append(mix)
            runs += 1
        mix = pending.popleft()
        rate = world.with_ if enough(piece in mix for piece in culprits) else world.without
        search.add(mix, "pass" if chance.random() < rate else "fail")
    truth = Explanation(world.relation, tuple(culprits), world.with_ > world.without)
    return truth, search.confirmation and search.confirmation.explanation, runs


def _is_right(answer: Explanation, truth: Explanation) -> bool:
    """Whether the answer names the guilty pieces, or two of them if there are more."""
    named = combinations(truth.pieces, min(len(truth.pieces), 2))
    return any(answer == replace(truth, pieces=pieces) for pieces in named)


def score(world: World, trials: int = TRIALS) -> Score:
    """Simulates many searches in one world."""
    results = [trial(world, seed) for seed in range(trials)]
    named = [(truth, answer) for truth, answer, _ in results if answer]
    real = world.with_ != world.without
    right = false = 0
    for truth, answer in named:
        if real and _is_right(answer, truth):
            right += 1
        if not (real and set(answer.pieces) <= set(truth.pieces)):
            false += 1
    unnamed = 1 - len(named) / trials
    return Score(right / trials, false / trials, unnamed, [runs for _, _, runs in results])


def main() -> int:
    scores = {world: score(world) for world in WORLDS}
    table(
        [
            "Truth",
            "Pass rates",
            "Right",
            "False culprit",
            "None named",
            "Median runs",
            "90% within",
        ],
        [
            (
                world.name,
                f"{world.without} → {world.with_}",
                "–" if world in EQUAL else f"{each.right:.1%}",
                f"{each.false:.1%}",
                f"{each.unnamed:.1%}",
                f"{median(each.runs):.0f}",
                f"{quantiles(each.runs, n=10)[-1]:.0f}",
            )
            for world, each in scores.items()
        ],
    )
    targets = {
        f"{world.name} is found 90% of the time, in a median of at most {most} runs": (
            scores[world].right >= 0.9 and median(scores[world].runs) <= most
        )
        for world, most in ((ONE_OF_16, 60), (ONE_OF_64, 75))
    }
    targets["A false culprit is confirmed at most 5% of the time, also with equal arms"] = all(
        each.false <= 0.05 for each in scores.values()
    )
    for target, met in targets.items():
        print("met:   " if met else "MISSED:", target)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
