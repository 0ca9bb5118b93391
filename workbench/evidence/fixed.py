"""The `contracts` and `noise-floor` rules, which judge a fixed number of runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from workbench.evidence import retests
from workbench.evidence.decisions import Decision, Observation, Observed, StoppingRule, Verdict
from workbench.evidence.design import CaseDesign, Design, Kind
from workbench.evidence.figures import Count, clean_runs_needed, fisher_p, gain_interval
from workbench.evidence.scales import Passes

_BEST_LAST: tuple[Verdict, ...] = ("worse", "unclear", "held", "better")
_HAIR = 1e-9


@dataclass(frozen=True)
class FixedRuns(StoppingRule):
    """Waits for all the planned runs, and then judges them once."""

    design: Design
    case: CaseDesign

    def decide(self, observed: Observed) -> Decision:
        runs = self.design.runs_for(self.case)
        planned = {arm: [o for o in each if not o.retried][:runs] for arm, each in observed.items()}
        seen = min(map(len, planned.values()))
        if seen < runs:
            return Decision(seen=seen, soonest=runs - seen, room=runs - seen)
        counts = {arm: _count(each) for arm, each in planned.items()}
        if not (arms := self.design.contrast):
            return Decision(_one_arm(self.design, *counts.values()), None, counts, seen)
        baseline, proposed = (
            _Arm(planned[arm], sum(run.retried for run in observed[arm])) for arm in arms
        )
        return replace(self._compare(baseline, proposed), counts=counts, seen=seen)

    def _compare(self, baseline: "_Arm", proposed: "_Arm") -> Decision:
        design, kind = self.design, self.case.kind
        if (p := _p_of_rise(baseline.silent, proposed.silent)) <= design.alpha:
            return Decision("worse", "silent", justified=p <= design.alpha_for(kind))
        if _p_of_rise(baseline.broken, proposed.broken) <= design.alpha:
            return Decision("unclear", "errors")
        if any(2 * len(arm.graded) < len(arm.runs) for arm in (baseline, proposed)):
            return Decision("unclear", "few_graded")
        verdict = _verdict(design, kind, baseline.graded, proposed.graded)
        more_silent = proposed.silent[0] - baseline.silent[0]
        if verdict != _verdict(design, kind, baseline.graded, proposed.failing(more_silent)):
            return Decision("unclear", "silent")
        # Errors in both arms are an outage. Those that `resume` has made good are forgiven.
        own_errors = 0 if baseline.broken[0] else proposed.broken[0] - proposed.retried
        if verdict != _verdict(design, kind, baseline.graded, proposed.failing(own_errors)):
            return Decision("unclear", "dropped")
        if verdict == "held" and not any(run.outcome == "pass" for run in baseline.graded):
            return Decision("unclear", "guards_nothing")
        # To count as more than noise, a change must show with the winner's extra drops as failures.
        extra = proposed.dropped - baseline.dropped
        before = baseline.failing(-extra) if verdict == "worse" else baseline.graded
        after = proposed.failing(extra) if verdict == "better" else proposed.graded
        justified = _justified(design, kind, verdict, _count(before), _count(after))
        if not (bettor := retests.bettor_for_claim(design, self.case, Passes())):
            return Decision(verdict, justified=justified)
        for old, new in zip(baseline.graded, proposed.graded, strict=False):
            bettor.add(int(new.outcome == "pass") - int(old.outcome == "pass"))
        wealth = retests.own_wealth(self.case, bettor)
        if verdict == "better" and justified and not bettor.won:
            return Decision("unclear", "retest", wealth=wealth)
        return Decision(verdict, justified=justified, wealth=wealth)


@dataclass(frozen=True)
class _Arm:
    runs: Sequence[Observation]  # Those that were planned.
    retried: int  # Errors besides, whose place other runs have taken.

    @property
    def graded(self) -> list[Observation]:
        return [run for run in self.runs if not run.dropped]

    @property
    def dropped(self) -> int:
        return len(self.runs) - len(self.graded) + self.retried

    @property
    def silent(self) -> Count:
        """The runs that gave nothing to grade, out of those that did not break."""
        outcomes = [run.outcome for run in self.runs if run.outcome != "error"]
        return outcomes.count("no_signal"), len(outcomes)

    @property
    def broken(self) -> Count:
        """The errors, out of all runs."""
        errors = sum(run.outcome == "error" for run in self.runs)
        return errors + self.retried, len(self.runs) + self.retried

    def failing(self, more: int) -> list[Observation]:
        """Its graded runs, and that many more failures."""
        return self.graded + [Observation("fail") for _ in range(more)]


def _p_of_rise(before: Count, after: Count) -> float:
    return fisher_p(before, after, "less") if after[0] else 1.0


def _verdict(
    design: Design, kind: Kind, baseline: Sequence[Observation], proposed: Sequence[Observation]
) -> Verdict:
    (a, n), (b, m) = _count(baseline), _count(proposed)
    if design.rule == "noise-floor":
        move = _beyond_noise(baseline, proposed)
    else:
        lead = b * n - a * m  # The difference in pass rates, kept in whole numbers.
        move = "better" if lead > 0 else "worse" if lead < 0 else "held"
        if (kind, move) in (("target", "worse"), ("regression", "better")):
            move = "held"
    if move != "held" or kind == "regression":
        return move
    if kind == "compare":
        return "same"
    return "not_reproduced" if a == n else "no_gain"


def _beyond_noise(baseline: Sequence[Observation], proposed: Sequence[Observation]) -> Verdict:
    moves = [_move([run.score for run in baseline], [run.score for run in proposed])]
    judged = [[run.judged for run in arm if run.judged is not None] for arm in (baseline, proposed)]
    if all(judged):
        moves.append(_move(*judged))
    return min(moves, key=_BEST_LAST.index)


def _move(before: list[float], after: list[float]) -> Verdict:
    shift = median(after) - median(before)
    if abs(shift) < _HAIR:
        return "held"
    if abs(shift) < max(before) - min(before) + _HAIR:
        return "unclear"
    return "better" if shift > 0 else "worse"


def _justified(
    design: Design, kind: Kind, verdict: Verdict, baseline: Count, proposed: Count
) -> bool:
    if verdict in ("better", "worse"):
        # Among many cases some would reach `alpha` by chance. This p counts both directions.
        return fisher_p(baseline, proposed) <= min(design.alpha, 2 * design.alpha_for(kind))
    if verdict in ("no_gain", "same"):
        low, high = gain_interval(baseline, proposed)
        return high < design.min_effect and (verdict == "no_gain" or low > -design.min_effect)
    return True


def _one_arm(design: Design, count: Count) -> Verdict:
    if count[0] < count[1]:
        return "reproduced"
    enough = count[1] >= clean_runs_needed(design.min_effect, design.alpha)
    return "not_reproduced" if enough else "unclear"


def _count(runs: Sequence[Observation]) -> Count:
    return sum(run.outcome == "pass" for run in runs), sum(not run.dropped for run in runs)
