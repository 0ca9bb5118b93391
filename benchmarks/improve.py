"""Measures what `workbench improve` confirms, when it is known what each proposal is worth.

The searches go through the shipped screening and the shipped rule of the confirmation. A few also
go through the whole engine, with a mock model, and must come out alike.
"""

import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean

from benchmarks.simulated_rows import Rows, replay, without_intervals
from workbench.evidence import screening as rules
from workbench.evidence.design import BASELINE, PROPOSED, CaseDesign, Design, Units
from workbench.evidence.screening import Screening

ROWS, RATE, GAIN, HELD_BACK = 300, 0.6, 0.12, 2 / 3
BUDGETS = (600, 1500)
# What the reference's one round confirms, and the least that is asked for, by budget.
REFERENCE, TARGETS = {600: 0.54, 1500: 0.91}, {600: 0.50, 1500: 0.88}


@dataclass(frozen=True)
class Prompt:
    """What a simulated prompt is worth."""

    gain: float = 0
    memorised: frozenset[int] = frozenset()  # Rows that it always passes.

    def chance(self, row: int, usual: float) -> float:
        if row in self.memorised:
            return 1
        if self.gain < 0:
            return usual * (1 + self.gain / RATE)
        return usual + (1 - usual) * min(self.gain / (1 - RATE), 1)


# From the leader and the shown rows that it failed, a new prompt.
Proposing = Callable[[Prompt, list[int], random.Random], Prompt]


def useless(leader: Prompt, failed: list[int], draw: random.Random) -> Prompt:
    return leader


def harmful(leader: Prompt, failed: list[int], draw: random.Random) -> Prompt:
    return replace(leader, gain=leader.gain - 0.03)


def memorising(leader: Prompt, failed: list[int], draw: random.Random) -> Prompt:
    """It learns the failures in words of its own, so nothing can tell that it quotes them."""
    return replace(leader, memorised=leader.memorised | set(failed))


def one_in_five(leader: Prompt, failed: list[int], draw: random.Random) -> Prompt:
    return replace(leader, gain=GAIN) if draw.random() < 0.2 else leader


def stacking(leader: Prompt, failed: list[int], draw: random.Random) -> Prompt:
    return replace(leader, gain=leader.gain + 0.08) if draw.random() < 0.2 else leader


def uneven_rows(draw: random.Random) -> list[float]:
    """Some rows are easy and some hard. Two runs of a row disagree about a third of the time."""
    return [draw.betavariate(2 * RATE, 2 * (1 - RATE)) for _ in range(ROWS)]


def even_rows(draw: random.Random) -> list[float]:
    """The noisiest rows that there can be at this rate."""
    return [RATE] * ROWS


@dataclass(frozen=True)
class Searched:
    leader: Prompt | None
    confirmed: bool
    runs: int


def search(
    usual: list[float], proposing: Proposing, total: int, rounds: int, draw: random.Random
) -> Searched:
    sides = [draw.random() < HELD_BACK for _ in usual]
    shown, held = ([row for row, x in enumerate(sides) if x == side] for side in (False, True))
    order = [row for _ in range(12) for row in draw.sample(shown, len(shown))]
    screening, prompts = Screening(len(shown), most_rounds=rounds), {BASELINE: Prompt()}
    passed: dict[str, dict[int, bool]] = defaultdict(dict)
    spent = 0
    while screening.phase != "over":
        for arm in screening.arms:
            for place in (x for x in screening.places if x not in passed[arm]):
                chance = prompts[arm].chance(order[place], usual[order[place]])
                passed[arm][place] = draw.random() < chance
                spent += 1
        left = total - rules.runs_to_confirm(total, len(held)) - spent
        if screening.phase != "proposing":
            screening.advance(passed, {}, left)
            continue
        failed = [order[place] for place, x in passed[screening.leader].items() if not x]
        names = [str(len(prompts) + number) for number in range(screening.room_for(left))]
        prompts |= {x: proposing(prompts[screening.leader], failed, draw) for x in names}
        screening.enter(dict.fromkeys(names, (0, 0)), left)
    if screening.leader == BASELINE:
        return Searched(None, False, spent)
    leader = prompts[screening.leader]
    pairs = rules.pairs_to_confirm(total - spent, len(held), screening.gain)
    case = CaseDesign("rows", "target", "", rows=ROWS, effect=0.1, units=Units(held_back=held))
    case = replace(case, side="held_back", pairs=pairs, rules_out_halving=True)
    rows = Rows(usual, [leader.chance(*each) for each in enumerate(usual)])
    decision = replay(Design("test", (BASELINE, PROPOSED), (case,)), rows, draw)
    return Searched(leader, decision.verdict == "better", spent + 2 * decision.seen)


def searches(
    rows: Callable[[random.Random], list[float]],
    proposing: Proposing,
    total: int,
    trials: int,
    rounds: int = rules.MOST_ROUNDS,
) -> list[Searched]:
    draw = random.Random(1)
    with without_intervals():
        return [search(rows(draw), proposing, total, rounds, draw) for _ in range(trials)]


def true_gain(found: Searched) -> float:
    return found.leader.gain if found.leader else 0


def confirmed_gain(found: list[Searched]) -> float:
    return fmean(true_gain(each) * each.confirmed for each in found)
