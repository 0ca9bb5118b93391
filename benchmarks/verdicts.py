"""Calculates exactly how the rules for one input do. Exits 1 if a target is missed.

Run it with `python -m benchmarks.verdicts`. The figures are the rule's own, with no runs in flight.
The references come from a separate implementation of the method.
"""

import math
import sys
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from statistics import mean

import numpy as np
from scipy.stats import binom

from workbench.evidence.boundary import build
from workbench.evidence.decisions import Observation, Verdict
from workbench.evidence.design import CaseDesign, Design, Kind, Rule
from workbench.evidence.figures import fisher_p, rate_ruled_out
from workbench.evidence.forecast import forecast
from workbench.evidence.verdicts import decide

# Baseline rate, proposed rate, and the reference rule's chance of a right verdict.
ROWS = (
    (0.02, 0.98, 1.00),
    (0.25, 0.98, 1.00),
    (0.25, 0.83, 1.00),
    (0.50, 0.95, 0.97),
    (0.50, 0.83, 0.73),
    (0.30, 0.70, 0.87),
    (0.50, 0.50, 0.79),
    (0.25, 0.25, 0.84),
    (0.90, 0.90, 0.95),
    (0.02, 0.02, 0.99),
)
SUITE = (1, 1, 1, 1, 0.98, 0.98, 0.95, 0.9, 0.75, 0.67)
Targets = dict[str, bool]


@dataclass(frozen=True)
class Suite:
    """How a rule does on a suite of regression cases.

    The `catches` are the chances of noticing a drop to 0.4 from 0.98 and from 0.9. The rest are for
    a prompt that has not changed.
    """

    false_alarms: float
    catches_from_98: float
    catches_from_90: float
    runs: float
    exits_0: float


def design_of(kind: Kind, cases: int = 1, rule: Rule = "sequential", runs: int = 30) -> Design:
    """A comparison of two arms on so many cases of one kind."""
    each = tuple(CaseDesign(str(n), kind, str(n)) for n in range(cases))
    return Design("compare", ("baseline", "proposed"), each, runs, rule)


def verdict_chances(design: Design, baseline: float, proposed: float) -> Counter[Verdict | None]:
    """The chance of each verdict under a fixed rule with one grader, over all pairs of counts."""
    n, chances = design.runs, Counter()
    weights = np.outer(*(binom.pmf(range(n + 1), n, rate) for rate in (baseline, proposed)))
    for a, b in product(range(n + 1), repeat=2):
        observed = {"baseline": _runs(a, n), "proposed": _runs(b, n)}
        chances[decide(design, design.cases[0], observed).verdict] += weights[a, b]
    return chances


def _runs(passes: int, runs: int) -> list[Observation]:
    return [Observation("pass", 1.0)] * passes + [Observation("fail", 0.0)] * (runs - passes)


def suite_under(design: Design, rates: Sequence[float] = SUITE) -> Suite:
    """Works out how a design does on regression cases with these pass rates."""

    @cache
    def case(baseline: float, proposed: float) -> tuple[float, float, float]:
        """The chance of `worse`, the chance of a verdict that exits 0, and the mean runs."""
        if design.fixed_size:
            chances = verdict_chances(design, baseline, proposed)
            return chances["worse"], chances["held"] + chances["better"], 2 * design.runs
        ahead = forecast(design, "regression", baseline, proposed)
        return ahead.gain, ahead.no_gain, 2 * ahead.runs

    worse, fine, runs = zip(*(case(rate, rate) for rate in rates), strict=True)
    alarms = 1 - math.prod(1 - chance for chance in worse)
    return Suite(alarms, case(0.98, 0.4)[0], case(0.9, 0.4)[0], sum(runs), math.prod(fine))


def fisher_power(pairs: int, baseline: float, proposed: float) -> float:
    """The chance that Fisher's one-sided test finds the gain with a fixed number of pairs."""
    counts = range(pairs + 1)
    found = [[fisher_p((a, pairs), (b, pairs), "less") <= 0.05 for b in counts] for a in counts]
    return binom.pmf(counts, pairs, baseline) @ np.array(found) @ binom.pmf(counts, pairs, proposed)


def peeking_alarms(pairs: int) -> float:
    """The chance of a false alarm if Fisher's test is tried after every pair, at rates of 0.5."""
    going = np.ones((1, 1))
    for n in range(1, pairs + 1):
        going = sum(np.pad(going, ((a, 1 - a), (b, 1 - b))) for a in (0, 1) for b in (0, 1)) / 4
        for a in range(n + 1):
            # p falls as the lead grows, so the first significant lead marks the rest.
            for b in range(a + 1, n + 1):
                if fisher_p((a, n), (b, n)) <= 0.05:
                    going[a, b:] = going[b:, a] = 0
                    break
    return 1 - going.sum()


def usual_rules() -> None:
    """Prints how often the rules in common use give a false verdict."""
    counts = verdict_chances(design_of("compare", rule="contracts", runs=6), 0.5, 0.5)
    medians = suite_under(design_of("regression", 10, "noise-floor", 3), [0.8] * 10)
    rows = {
        "Any higher or lower count wins (6 runs per arm, rate 0.5)": (
            f"{counts['better']:.0%} better, {counts['worse']:.0%} worse"
        ),
        "A median below the baseline's range (3 runs, ten cases at 0.8)": (
            f"{medians.false_alarms:.0%} of suites"
        ),
        "Fisher's test at 0.05 after every pair (up to 50 pairs, rate 0.5)": (
            f"{peeking_alarms(50):.1%}"
        ),
    }
    table(["Rule, with the same prompt in both arms", "False verdicts"], rows.items())
    print(f"Four clean runs rule out only defect rates above {rate_ruled_out(4, 0.05):.0%}.\n")


def one_target() -> Targets:
    """Prints the sequential rule's accuracy and runs on one target case."""
    rows, runs, shortfalls = [], [], []
    for baseline, proposed, their_right in ROWS:
        ahead = forecast(design_of("target"), "target", baseline, proposed)
        gained = proposed > baseline
        right = ahead.gain if gained else ahead.no_gain
        runs.append(2 * ahead.runs)
        shortfalls.append(their_right - right)
        rates = f"{baseline:.2f} → {proposed:.2f}" if gained else f"{baseline:.2f}, no change"
        fixed = f"{fisher_power(30, baseline, proposed):.2f}" if gained else ""
        rows.append([rates, f"{right:.2f}", f"{runs[-1]:.1f}", fixed])
    rows.append(["**Mean**", "", f"**{mean(runs):.1f}**", ""])
    table(["True pass rates", "Right verdict", "Mean runs", "Right with Fisher, 60 runs"], rows)
    return {
        "The mean is at most 25 runs": mean(runs) <= 25,
        "No row is more than 0.03 below the reference": max(shortfalls) <= 0.03,
    }


def ten_cases() -> Targets:
    """Prints how each rule does on a suite of ten regression cases."""
    sequential = design_of("regression", 10)
    suites = {
        "`contracts`, 5 runs": suite_under(replace(sequential, rule="contracts", runs=5)),
        "`noise-floor`, 3 runs": suite_under(replace(sequential, rule="noise-floor", runs=3)),
        "`sequential`": (shipped := suite_under(sequential)),
        "`sequential`, `max_drop = 0.3`": suite_under(replace(sequential, max_drop=0.3)),
    }
    rows = []
    for name, each in suites.items():
        catches = [f"{each.catches_from_98:.0%}", f"{each.catches_from_90:.0%}"]
        rows.append(
            [name, f"{each.false_alarms:.1%}", *catches, f"{each.runs:.0f}", f"{each.exits_0:.0%}"]
        )
    headings = ["Rule", "False alarms in a case", "Catches 0.98 → 0.4", "Catches 0.9 → 0.4"]
    table([*headings, "Runs if unchanged", "Exits 0 if unchanged"], rows)
    return {
        "The cases' own false alarms are at most 1%": shipped.false_alarms <= 0.01,
        "Unchanged, it exits 0 at least 97% of the time": shipped.exits_0 >= 0.97,
        "It catches 0.98 → 0.4 at least 95% of the time": shipped.catches_from_98 >= 0.95,
    }


def build_time() -> Targets:
    """Prints how long the sequential rule takes to build."""
    seconds = {}
    for runs in (30, 100):
        began = time.perf_counter()
        build.__wrapped__(runs, 0.05, 0.10, 0.3)
        seconds[runs] = time.perf_counter() - began
    table(["`runs`", "Seconds to build"], [(runs, f"{s:.2f}") for runs, s in seconds.items()])
    return {"The default rule is built in under 1 s": seconds[30] < 1}


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table."""
    for row in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def report(targets: Targets) -> int:
    """Prints which targets were met, and returns the exit code."""
    for target, met in targets.items():
        print("met:   " if met else "MISSED:", target)
    return 0 if all(targets.values()) else 1


def main() -> int:
    usual_rules()
    return report(one_target() | ten_cases() | build_time())


if __name__ == "__main__":
    sys.exit(main())
