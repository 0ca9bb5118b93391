"""What the sequential rule will do at given pass rates, by exact calculation."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache

import numpy as np

from workbench.evidence.boundary import Ints
from workbench.evidence.design import POWER, Design, Kind
from workbench.evidence.figures import clean_runs_needed, fisher_p
from workbench.evidence.gain_tests import pairs_to_prove_a_guard, too_seldom
from workbench.evidence.sequential import boundary_for


@dataclass(frozen=True)
class Forecast:
    """The chance of each answer of the rule, and the mean number of runs per arm.

    For a regression case the arms are swapped, so `gain` is "worse" and `no_gain` is "held".
    """

    gain: float
    no_gain: float
    unclear: float
    runs: float


def forecast(design: Design, kind: Kind, baseline: float, proposed: float) -> Forecast:
    """Works out how a case will end if the arms' true pass rates are these."""
    rates = (proposed, baseline) if kind == "regression" else (baseline, proposed)
    chance, runs = dict.fromkeys(("gain", "no_gain", "unclear"), 0.0), 0.0
    in_the_mean = (case.drop_in_passes or 1 for case in design.cases if case.joins_guards)
    drop = min([design.max_drop, *in_the_mean])

    @cache
    def wait(passes: int, pairs: int) -> tuple[float, float]:
        """The chance that a guard's baseline is never proven, and the mean pairs of waiting."""
        if not too_seldom(passes, pairs, drop):
            return 0.0, 0.0
        if pairs >= pairs_to_prove_a_guard(passes, design.runs):
            return 1.0, 0.0
        passed, failed = wait(passes + 1, pairs + 1), wait(passes, pairs + 1)
        never, more = (
            baseline * x + (1 - baseline) * y for x, y in zip(passed, failed, strict=True)
        )
        return never, 1 + more

    for answer, states in boundary_for(design, kind).endings.items():
        chances = states.chances(np.array(rates[:1]), np.array(rates[1:]))[0]
        never, waits = np.zeros((2, len(chances)))
        if kind == "regression" and answer != "gain" and len(chances):
            never, waits = np.array(
                list(map(wait, states.second.tolist(), states.pairs.tolist()))
            ).T
        chance[answer] += float(chances @ (1 - never))
        chance["unclear"] += float(chances @ never)
        runs += float(chances @ (states.pairs + waits))
    return Forecast(**chance, runs=runs)


def expected_runs(design: Design, kind: Kind, baseline: float, proposed: float) -> float:
    """The mean number of runs per arm at these pass rates.

    For a `compare` case it is close, not exact, because the slower direction decides.
    """
    if len(design.arms) == 1:
        most = min(design.runs, clean_runs_needed(design.min_effect, design.alpha))
        return sum(baseline**run for run in range(most))
    rates = sorted((baseline, proposed)) if kind == "compare" else (baseline, proposed)
    return forecast(design, kind, *rates).runs


def fewest_runs(design: Design, kind: Kind) -> tuple[int | None, int | None]:
    """The fewest runs per arm that can show a change, and that can rule one out."""
    if len(design.arms) == 1:
        needed = clean_runs_needed(design.min_effect, design.alpha)
        return 1, needed if needed <= design.runs else None
    endings = boundary_for(design, kind).endings
    # Ruling a change out because it went far the other way is no answer to plan for.
    no_gain = endings["no_gain"]
    level = no_gain.pairs[no_gain.first == no_gain.second]
    return _least(endings["gain"].pairs), _least(level)


def _least(pairs: Ints) -> int | None:
    return int(pairs.min()) if len(pairs) else None


def smallest_effect(design: Design, kind: Kind, baseline: float | None) -> float | None:
    """The least change in pass rate that the rule finds 80% of the time, or None.

    If the baseline's rate is unknown, the change is taken around 0.5, where it is hardest to find.
    """
    sign = -1 if kind == "regression" else 1
    for change in (points / 100 for points in range(1, 101)):
        start = 0.5 - sign * change / 2 if baseline is None else baseline
        end = start + sign * change
        if 0 <= end <= 1 and forecast(design, kind, start, end).gain >= POWER:
            return change
    return None


def smallest_significant(runs: int, alpha: float) -> float | None:
    """For the fixed rules: the least difference around 0.5 at which Fisher's p reaches alpha."""

    def significant(lead: int) -> bool:
        low = (runs - lead) // 2
        return fisher_p((low, runs), (low + lead, runs)) <= alpha

    lead = bisect_left(range(runs + 1), True, key=significant)
    return lead / runs if lead <= runs else None
