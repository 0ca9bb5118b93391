"""Measures what `workbench improve` confirms, when it is known what each proposal is worth.

The searches go through the shipped screening and the shipped rule of the confirmation. A few also
go through the whole engine, with a mock model, and must come out alike.
"""

import argparse
import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from statistics import fmean
from typing import ClassVar
from unittest.mock import patch

from scipy.stats import binomtest

from benchmarks.simulated_rows import Rows, replay, without_intervals
from benchmarks.verdicts import Targets, report, table
from workbench.evidence import screening as rules
from workbench.evidence.design import BASELINE, PROPOSED, CaseDesign, Design, Units
from workbench.evidence.screening import Screening
from workbench.evidence.tries import as_confirmation
from workbench.investigation.running.carry_out import carry_out
from workbench.investigation.running.orders import RunFile
from workbench.procedures.improve.procedure import Improve
from workbench.procedures.improve.proposals import table as proposals
from workbench.procedures.improve.proposals.brief import Brief
from workbench.procedures.improve.proposals.candidate import ArmChange, Candidate
from workbench.procedures.improve.result import ImproveResult
from workbench.runners.base import Call, Runner
from workbench.scenario.model import Request
from workbench.scenario.runner_table import RUNNERS
from workbench.scenario.settings import Settings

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
    case = as_confirmation(
        replace(case, side="held_back", pairs=pairs, rules_out_halving=True), 1, 1
    )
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


# Through the engine.

_SCENARIO = """
runner = "simulated"
system = ["prompt.md"]
budget_runs = {runs}

[[case]]
name = "rows"
dataset = "rows.csv"
prompt = "{{{{number}}}}"
graders = [{{ contains = "right" }}]
"""


class SimulatedRunner(Runner):
    """Its system prompt says what it gains, and its prompt names a row."""

    usual: ClassVar[list[float]] = []
    draw: ClassVar[random.Random] = random.Random()

    def __init__(self, settings: Settings) -> None:
        """It has no settings."""

    def worst_case(self, request: Request) -> Decimal:
        return Decimal(0)

    async def run(self, call: Call) -> None:
        row = int(call.request.prompt)
        chance = _prompt_in(call.request.system).chance(row, self.usual[row])
        call.reply.write("right" if self.draw.random() < chance else "wrong")


def _prompt_in(system: str) -> Prompt:
    return Prompt(float(system.split()[1]))


def by_engine(proposing: Proposing, total: int, seed: int) -> Searched:
    """A whole search, in which only the model and the source of proposals are simulated."""
    draw = random.Random(seed)

    def propose(brief: Brief) -> Iterator[Candidate]:
        for _ in range(40):
            name = f"{draw.getrandbits(32):08x}"
            gain = proposing(_prompt_in(brief.arm.system), [], draw).gain
            yield Candidate(name, "It helps", ArmChange(system=f"Gain {gain:+.2f} {name}"))

    random.seed(seed)  # For the order of the rows.
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(RUNNERS, simulated=f"{__name__}:SimulatedRunner"),
        patch.multiple(SimulatedRunner, usual=uneven_rows(draw), draw=draw),
        patch.object(proposals, "PROPOSERS", (propose,)),
    ):
        file = Path(folder, "s.toml")
        file.write_text(_SCENARIO.format(runs=total))
        file.with_name("prompt.md").write_text("Gain +0.00 baseline")
        file.with_name("rows.csv").write_text("number\n" + "".join(f"{x}\n" for x in range(ROWS)))
        (result,) = carry_out(RunFile(Improve(), file).prepare())
    assert isinstance(result, ImproveResult)
    assert result.batch.ran_to_its_end, result.batch.result.why_stopped
    leader = result.details.leader
    found = _prompt_in(leader.change.system or "") if leader else None
    return Searched(found, result.confirmed, result.batch.spend.runs)


def found_the_fix(found: Sequence[Searched]) -> float:
    return fmean(each.confirmed and true_gain(each) > 0 for each in found)


def check_errors(trials: int) -> Targets:
    lines, targets = [], {}
    for proposing in (useless, harmful, memorising):
        found = [searches(uneven_rows, proposing, total, trials) for total in BUDGETS]
        shares = [fmean(each.confirmed for each in its) for its in found]
        lines.append([proposing.__name__, *(f"{share:.1%}" for share in shares)])
        targets[f"{proposing.__name__} proposals confirmed at most 5%"] = max(shares) <= 0.05
    table(["Confirmed, if every proposal is", *(f"{x:,} runs" for x in BUDGETS)], lines)
    return targets


def check_power(trials: int, through_the_engine: int) -> Targets:
    lines, targets = [], {}
    for total in BUDGETS:
        found = {
            "uneven rows": searches(uneven_rows, one_in_five, total, trials),
            "even rows": searches(even_rows, one_in_five, total, trials),
            "uneven rows, in the engine": [
                by_engine(one_in_five, total, seed) for seed in range(through_the_engine)
            ],
        }
        for name, its in ((name, its) for name, its in found.items() if its):
            shares = fmean(true_gain(x) > 0 for x in its), found_the_fix(its), REFERENCE[total]
            runs = f"{fmean(each.runs for each in its):,.0f}"
            lines.append([f"{total:,}", name, len(its), *(f"{x:.1%}" for x in shares), runs])
        share, target = found_the_fix(found["uneven rows"]), TARGETS[total]
        for rows in ("uneven rows", "even rows"):
            wanted = f"on {rows}, the good one confirmed {target:.0%} of the time in {total:,} runs"
            targets[wanted] = found_the_fix(found[rows]) >= target
        targets[f"no search makes more than its {total:,} runs"] = all(
            each.runs <= total for its in found.values() for each in its
        )
        if real := found["uneven rows, in the engine"]:
            wins = sum(each.confirmed and true_gain(each) > 0 for each in real)
            is_alike = binomtest(wins, len(real), share).pvalue > 0.01
            targets[f"the engine confirms as often in {total:,} runs"] = is_alike
    table(["Runs", "Rows", "Searches", "It leads", "Confirmed", "Reference", "Mean runs"], lines)
    return targets


def check_rounds(trials: int) -> Targets:
    one, several = (
        confirmed_gain(searches(uneven_rows, stacking, BUDGETS[-1], trials, rounds))
        for rounds in (1, rules.MOST_ROUNDS)
    )
    gains = [["one", f"{100 * one:.1f}"], ["several", f"{100 * several:.1f}"]]
    table(["Rounds, with gains of 8 points that stack", "Mean confirmed gain"], gains)
    return {"with gains that stack, several rounds beat one": several > one}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--engine", type=int, default=10, help="Searches through the engine.")
    given = parser.parse_args(arguments)
    power = check_power(given.trials, given.engine)
    # The true rates lie only about a point under their limit, which takes more trials to see.
    errors = check_errors(3 * given.trials)
    return report(power | errors | check_rounds(given.trials))


if __name__ == "__main__":
    sys.exit(main())
