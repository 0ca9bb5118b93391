"""Simulates arms that drop runs, and identical arms that are retested, through the shipped rule.

Run it with `python -m benchmarks.dropped_and_retested`. It exits 1 if a promise is broken.
"""

import random
import sys
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace
from typing import Any

from benchmarks.verdicts import Targets, report, table
from workbench.evidence.decisions import Decision, Observation
from workbench.evidence.design import CaseDesign, Design, Outcome
from workbench.evidence.verdicts import decide

_ARMS = ("baseline", "proposed")
_OUTCOMES: tuple[Outcome, ...] = ("pass", "fail", "error")
# The arms' pass rates, and the share of the proposed arm's failures that crash.
_CRASHES = (((0.5, 0.5), 0.3), ((0.5, 0.5), 1), ((0.7, 0.7), 1), ((0.25, 0.83), 0))
_OUTAGES = (0, 0.1, 0.3)
RETESTS: list[dict[str, Any]] = [{}, {"runs": 6}, {"min_effect": 0.1}]


def one_test(design: Design, draw: random.Random, *chances: tuple[float, ...]) -> Decision:
    """Each arm's chances are those of a pass, a failure and an error."""
    runs = [Observation(outcome) for outcome in _OUTCOMES]
    observed = [draw.choices(runs, each, k=3 * design.runs) for each in chances]
    return decide(design, design.cases[0], dict(zip(_ARMS, observed, strict=True)))


def share_better(rates: tuple[float, float], crashing: float, outage: float, trials: int) -> float:
    """`crashing` is the share of the proposed arm's failures that become errors."""
    design, draw = Design("test", _ARMS, (CaseDesign("c", "target", ""),)), random.Random(1)
    chances = []
    for rate, crashes in zip(rates, (0, crashing), strict=True):
        passes, failures = rate * (1 - outage), (1 - rate) * (1 - crashes) * (1 - outage)
        chances.append((passes, failures, 1 - passes - failures))
    return sum(one_test(design, draw, *chances).verdict == "better" for _ in range(trials)) / trials


def ever_better(rates: tuple[float, float], attempts: int, trials: int, **keys: Any) -> float:
    """How often any of so many attempts says `better`. A user goes on even after `no_gain`."""
    draw, chances, wins = random.Random(1), [(rate, 1 - rate, 0) for rate in rates], 0
    for _ in range(trials):
        case = CaseDesign("c", "target", "")
        for _ in range(attempts):
            decision = one_test(Design("test", _ARMS, (case,), **keys), draw, *chances)
            if decision.verdict == "better":
                wins += 1
                break
            case = replace(case, carried=(case.carried or 1) * (decision.wealth or 1))
    return wins / trials


def crashes(pool: Executor) -> Targets:
    """Prints how often an arm is `better` when its failures crash, with and without an outage."""
    pending = {
        (rates, crashing): [pool.submit(share_better, rates, crashing, x, 10_000) for x in _OUTAGES]
        for rates, crashing in _CRASHES
    }
    lines, false = [], []
    for ((before, after), crashing), cells in pending.items():
        shares = [cell.result() for cell in cells]
        lines.append([f"{before} → {after}", f"{crashing:.0%}", *(f"{x:.1%}" for x in shares)])
        if before == after:
            false.append(shares[0])
    headings = ["Pass rates", "Failures that crash", "`better`, no outage"]
    table([*headings, "With 10%", "With 30%"], lines)
    return {"Crashes do not help": max(false) <= Design.alpha}


def retests(pool: Executor) -> Targets:
    """Prints how often retesting ends in `better`, for identical arms and for a real gain."""
    false = [pool.submit(ever_better, (0.5, 0.5), 20, 4000, **keys) for keys in RETESTS]
    real = [pool.submit(ever_better, (0.3, 0.7), 5, 4000, **keys) for keys in RETESTS]
    lines = []
    for keys, *cells in zip(RETESTS, false, real, strict=True):
        named = ", ".join(f"`{key} = {value}`" for key, value in keys.items()) or "Defaults"
        lines.append([named, *(f"{cell.result():.1%}" for cell in cells)])
    table(["Keys", "Identical arms, ever `better` in 20 tests", "0.3 → 0.7, within 5"], lines)
    return {"Retests do not help": max(cell.result() for cell in false) < 1.5 * Design.alpha}


def main() -> int:
    # Each cell has its own seed, so the figures are the same on any number of cores.
    with ProcessPoolExecutor() as pool:
        return report(crashes(pool) | retests(pool))


if __name__ == "__main__":
    sys.exit(main())
