"""Checks what is said of the size of a gain: after an early stop, and after a full measurement.

Run it with `python -m benchmarks.sizes`. It exits 1 on a miss.
"""

import argparse
import random
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import mean

from benchmarks.simulated_rows import Rows, design_for, replay
from benchmarks.verdicts import Targets, design_of, report, table
from workbench.evidence.decisions import Decision, Observation
from workbench.evidence.design import BASELINE, PROPOSED, Design
from workbench.evidence.verdicts import decide
from workbench.procedures.cases import CaseResult
from workbench.procedures.measure import PAIRS_TO_MEASURE
from workbench.store.batch_runs import NOT_RUN, Tally

ONE_INPUT = ((0.5, 0.7), (0.3, 0.7), (0.25, 0.95))
ROWS, GAINS_ON_ROWS = 200, (0.05, 0.2)
MOST_BIAS = 0.01


def _decided(design: Design, decision: Decision) -> CaseResult:
    (case,), arms = design.cases, dict.fromkeys(design.arms, NOT_RUN)
    return CaseResult(case, decision, decision.verdict, arms, margin=design.min_effect)


def _tested_on_one_input(rates: Rows, draw: random.Random) -> CaseResult:
    design, observed = design_of("target"), {}
    for arm, (rate,) in ((BASELINE, rates.baseline), (PROPOSED, rates.proposed)):
        passed = (draw.random() < rate for _ in range(design.runs))
        observed[arm] = [Observation("pass" if each else "fail") for each in passed]
    return _decided(design, decide(design, design.cases[0], observed))


def _tested_on_rows(rates: Rows, draw: random.Random) -> CaseResult:
    design = design_for(rates, "target")
    return _decided(design, replay(design, rates, draw))


def _measured(tested: CaseResult, rates: Rows, draw: random.Random) -> CaseResult:
    """The runs of `measure --arm both`, which are all new."""
    times, arms = 1 if tested.design.rows else PAIRS_TO_MEASURE, {}
    for arm, by_row in ((BASELINE, rates.baseline), (PROPOSED, rates.proposed)):
        passed = (draw.random() < rate for rate in by_row for _ in range(times))
        arms[arm] = Tally(Counter("pass" if each else "fail" for each in passed))
    return CaseResult(tested.design, Decision(), None, arms, ran_in_full=True)


def _gain(case: CaseResult) -> float:
    before, after = (passes / graded for passes, graded in case.counts.values())
    return after - before


def _covers(case: CaseResult, gain: float) -> bool:
    return case.gain_range is None or case.gain_range[0] <= gain <= case.gain_range[1]


def changes() -> Iterator[tuple[str, Rows]]:
    for before, after in ONE_INPUT:
        yield f"One input, {before:.0%} → {after:.0%}", Rows([before], [after])
    draw = random.Random(1)
    baseline = [draw.betavariate(0.5, 0.5) for _ in range(ROWS)]
    for gain in GAINS_ON_ROWS:
        mended = gain / (1 - mean(baseline))
        proposed = [rate + (1 - rate) * mended for rate in baseline]
        yield f"{ROWS} rows, {gain * 100:+.0f} points", Rows(baseline, proposed)


def check(name: str, rates: Rows, trials: int) -> tuple[list[str], Targets]:
    """A line of the table, and its targets. Each supported test is measured, as a user would."""
    draw = random.Random(1)
    test = _tested_on_rows if len(rates.baseline) > 1 else _tested_on_one_input
    tested = [test(rates, draw) for _ in range(trials)]
    won = [case for case in tested if case.verdict == "better"]
    # Measuring is cheap here, and this keeps the mean's own noise well under a point.
    measured = [_measured(case, rates, draw) for case in draw.choices(won, k=2000)]
    covered = [mean(_covers(x, rates.gain) for x in each) for each in (tested, measured)]
    gains = rates.gain, mean(map(_gain, won)), mean(map(_gain, measured))
    line = [name, *(f"{gain * 100:+.1f}" for gain in gains), *(f"{x:.1%}" for x in covered)]
    return line, {
        f"{name}: the measured gain is right to a point": abs(gains[2] - gains[0]) <= MOST_BIAS,
        f"{name}: the measured interval holds": covered[1] >= 0.95,
        # The verdict's own mistakes take their share of it.
        f"{name}: the test's interval holds": covered[0] >= 1 - Design.alpha - Design.beta,
    }


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    trials = parser.parse_args(arguments).trials
    checked = [check(name, rates, trials) for name, rates in changes()]
    gains = ["True gain", "Counts at a `better`", "Measured after it"]
    held = ["The test's interval holds", "The measurement's holds"]
    table(["Change", *gains, *held], [line for line, _ in checked])
    return report({name: met for _, targets in checked for name, met in targets.items()})


if __name__ == "__main__":
    sys.exit(main())
