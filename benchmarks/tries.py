"""Tests one fix after another on the same baseline, through the shipped stages and rules.

Run it with `python -m benchmarks.tries`. It exits 1 if a target is missed.
"""

import math
import random
import sys
from collections.abc import Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace
from statistics import mean

from benchmarks.simulated_rows import Runs, without_intervals
from benchmarks.verdicts import Targets, report, table
from workbench.engine.specification import DATASET_PAIRS
from workbench.evidence import tries
from workbench.evidence.decisions import Decision, Observation
from workbench.evidence.design import BASELINE, PROPOSED, CaseDesign, Design, Units
from workbench.evidence.order import order_of
from workbench.evidence.verdicts import decide

_PASS, _FAIL = Observation("pass", 1.0), Observation("fail")
# As on real results, most rows nearly always pass or nearly always fail.
_ROWS_SHAPE = (0.15, 0.15)
# Any edit changes the chance of this share of the rows, for better or worse alike.
_STIRRED = 0.25
_MOST_FALSE, _LEAST_POWER, _MOST_RUNS, _MOST_WITH_DRIFT = 0.10, 0.80, 0.75, 0.05
# By the rows in all: how often one pass over half of them shows 17 points, with no screening.
_HELD_BACK_POWER = {100: 0.45, 200: 0.73, 400: 0.96}


class Tinkerer:
    """Tries fixes in turn on one baseline, and keeps what the notebook and the store would."""

    def __init__(self, rows: int, seed: int, *, held_back: bool = False) -> None:
        self._draw = draw = random.Random(seed)
        self._chances = [draw.betavariate(*_ROWS_SHAPE) for _ in range(rows)] if rows > 1 else [0.5]
        self._case = CaseDesign("c", "target", "")
        if rows > 1:
            units = Units(held_back=range(0, rows, 2) if held_back else ())
            passes = math.ceil(DATASET_PAIRS / rows)
            self._case = replace(self._case, runs=passes, rows=rows, effect=0.1, units=units)
        self.runs = 0
        self.forget()

    def forget(self) -> None:
        """Starts afresh on the same rows, as a separate investigation would."""
        self._seed, self.tries, self._uses = self._draw.getrandbits(32), 0, 0
        self._stored: dict[int, list[Observation]] = {}

    def drift(self, rise: float) -> None:
        """The model gets better by this much, whatever its prompt."""
        self._chances = self._raised(self._chances, rise)

    def is_supported(self, gain: float = 0) -> bool:
        """Tests a new fix, whose true gain this is."""
        self.tries += 1
        case = replace(
            self._case,
            input=f"fix {self.tries}",
            on_stored=bool(self._case.rows and self._stored),
            held_back_use=self._uses + 1 if self._case.held_back else 0,
        )
        design = Design("test", (BASELINE, PROPOSED), (case,), seed=self._seed)
        case, fixed = tries.as_try(design, case, self.tries), self._edited(gain)
        decision = self._run(design, case.stages[0], fixed)
        if tries.passed_screening(design, case, decision):
            self._uses += 1
            confirmation = self._run(design, case.stages[1], fixed)
            decision = tries.after_screening(case, decision, confirmation)
        return decision.verdict == "better"

    def _edited(self, gain: float) -> list[float]:
        if not self._case.rows:
            return [self._chances[0] + gain]
        draw = self._draw
        stirred = [
            draw.betavariate(*_ROWS_SHAPE) if draw.random() < _STIRRED else chance
            for chance in self._chances
        ]
        return self._raised(stirred, gain)

    def _raised(self, chances: list[float], rise: float) -> list[float]:
        share = rise / (1 - mean(chances)) if rise else 0
        return [1.0 if self._draw.random() < share else chance for chance in chances]

    def _run(self, design: Design, stage: CaseDesign, fixed: Sequence[float]) -> Decision:
        order = order_of(design, stage)
        unused = {row: list(runs) for row, runs in self._stored.items() if stage.on_stored}

        def paid(chances: Sequence[float], place: int) -> Observation:
            self.runs += 1
            return _PASS if self._draw.random() < chances[order.row_at(place)] else _FAIL

        def baseline(place: int) -> Observation:
            if stored := unused.get(row := order.row_at(place)):
                return stored.pop()
            self._stored.setdefault(row, []).append(run := paid(self._chances, place))
            return run

        most = design.runs_for(stage)
        runs = {BASELINE: Runs(most, baseline), PROPOSED: Runs(most, lambda at: paid(fixed, at))}
        with without_intervals():
            return decide(design, stage, runs)


def ever_supported(rows: int, held_back: bool, edits: int, trials: int) -> float:
    """How often any of so many useless edits is supported."""
    users = (Tinkerer(rows, seed, held_back=held_back) for seed in range(trials))
    return mean(any(user.is_supported() for _ in range(edits)) for user in users)


def supported_after_drift(rows: int, held_back: bool, trials: int) -> float:
    """How often any of four useless edits is supported, once the model has risen 5 points."""

    def trial(user: Tinkerer) -> bool:
        user.is_supported()
        user.drift(0.05)
        return any(user.is_supported() for _ in range(4))

    return mean(trial(Tinkerer(rows, seed, held_back=held_back)) for seed in range(trials))


def supported_as_try(rows: int, held_back: bool, number: int, gain: float, trials: int) -> float:
    """How often a real fix is supported as that try. It follows one useless edit, if any."""

    def trial(user: Tinkerer) -> bool:
        if number > 1:
            user.is_supported()
            user.tries = number - 1
        return user.is_supported(gain)

    return mean(trial(Tinkerer(rows, seed, held_back=held_back)) for seed in range(trials))


def share_of_runs(rows: int, held_back: bool, gains: Sequence[float], trials: int) -> float:
    """The runs of these fixes in turn, over those of a separate test of each."""
    in_turn = separate = 0
    for seed in range(trials):
        together, apart = (Tinkerer(rows, seed, held_back=held_back) for _ in range(2))
        for gain in gains:
            together.is_supported(gain)
            apart.is_supported(gain)
            apart.forget()
        in_turn, separate = in_turn + together.runs, separate + apart.runs
    return in_turn / separate


def _named(rows: int, held_back: bool) -> str:
    return f"{rows} rows{', half held back' if held_back else ''}" if rows > 1 else "One input"


def ten_edits(pool: Executor) -> Targets:
    cases = [(1, False), (20, False), (50, False), (200, False), (200, True)]
    trials = {case: 2000 if case[0] == 1 else 200 for case in cases}
    false = [pool.submit(ever_supported, *case, 10, trials[case]) for case in cases]
    real = [
        pool.submit(supported_as_try, *case, 10, 0.4 if case[0] == 1 else 0.25, trials[case])
        for case in cases
    ]
    lines = [
        [_named(*case), *(f"{cell.result():.1%}" for cell in cells)]
        for case, *cells in zip(cases, false, real, strict=True)
    ]
    table(["Case", "Ten useless edits: any supported", "A real tenth fix: supported"], lines)
    return {
        "Ten useless edits seldom win": max(cell.result() for cell in false) <= _MOST_FALSE,
        "A real fix wins as the tenth try": real[0].result() >= _LEAST_POWER,
    }


def five_fixes(pool: Executor) -> Targets:
    cases = [(200, False), (800, False), (400, True)]
    useless = [pool.submit(share_of_runs, *case, [0] * 5, 300) for case in cases]
    one_real = [pool.submit(share_of_runs, *case, [0, 0, 0, 0, 0.2], 300) for case in cases]
    drifted = [pool.submit(supported_after_drift, *case, 300) for case in cases]
    lines = [
        [_named(*case), *(f"{cell.result():.1%}" for cell in cells)]
        for case, *cells in zip(cases, useless, one_real, drifted, strict=True)
    ]
    headings = ["Runs, all useless", "Runs, the last real", "Any supported after a drift"]
    table(["Five fixes in turn", *headings], lines)
    return {
        # Stored runs can only save on screenings. A real fix goes on to a confirmation, which has
        # fresh runs in both arms and a smaller `alpha`, so that column is shown and has no target.
        "Stored runs save a quarter": max(cell.result() for cell in useless) <= _MOST_RUNS,
        "Drift seldom wins": max(cell.result() for cell in drifted) <= _MOST_WITH_DRIFT,
    }


def held_back_power(pool: Executor) -> Targets:
    """The screening must not cost the held-back rows more than 3 points of their power."""
    found = {x: pool.submit(supported_as_try, x, True, 1, 0.17, 500) for x in _HELD_BACK_POWER}
    lines = [[_named(rows, True), f"{cell.result():.1%}"] for rows, cell in found.items()]
    table(["A first try that gains 17 points", "Supported"], lines)
    enough = all(found[rows].result() >= power - 0.03 for rows, power in _HELD_BACK_POWER.items())
    return {"Screening keeps the power of held-back rows": enough}


def main() -> int:
    # Each trial has its own seed, so the figures are the same on any number of cores.
    with ProcessPoolExecutor() as pool:
        return report(ten_edits(pool) | five_fixes(pool) | held_back_power(pool))


if __name__ == "__main__":
    sys.exit(main())
