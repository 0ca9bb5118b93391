"""The `contracts` and `noise-floor` rules, which judge a fixed number of runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from workbench.evidence.design import (
    CaseDesign,
    Decision,
    Design,
    Kind,
    Observation,
    Observed,
    StoppingRule,
    Verdict,
)
from workbench.evidence.figures import Count, clean_runs_needed, fisher_p, gain_interval

_BEST_LAST: tuple[Verdict, ...] = ("worse", "unclear", "held", "better")
_HAIR = 1e-9


@dataclass(frozen=True)
class FixedRuns(StoppingRule):
    """Waits for all the planned runs, and then judges them once."""

    design: Design
    case: CaseDesign

    def decide(self, observed: Observed) -> Decision:
        runs, seen = self.design.runs_for(self.case), min(map(len, observed.values()))
        if seen < runs:
            return Decision(seen=seen, soonest=runs - seen, room=runs - seen)
        return _judge(self.design, self.case.kind, {arm: observed[arm][:runs] for arm in observed})


def _judge(design: Design, kind: Kind, observed: Observed) -> Decision:
    graded = {arm: [o for o in observed[arm] if o.outcome in ("pass", "fail")] for arm in observed}
    counts = {arm: _count(runs) for arm, runs in graded.items()}
    so_far = Decision(counts=counts, seen=len(observed[design.arms[0]]))
    if not (arms := design.contrast):
        return replace(so_far, verdict=_one_arm(design, counts[design.arms[0]]))

    before, after = (_silent(observed[arm]) for arm in design.arms)
    if after[0] and (p := fisher_p(before, after, "less")) <= design.alpha:
        justified = p <= design.alpha_for(kind)
        return replace(so_far, verdict="worse", reason="silent", justified=justified)
    if any(2 * len(graded[arm]) < len(observed[arm]) for arm in design.arms):
        return replace(so_far, verdict="unclear", reason="few_graded")
    baseline, proposed = graded[arms.baseline], graded[arms.proposed]
    verdict = _verdict(design, kind, baseline, proposed)
    as_failures = [Observation("fail")] * (after[0] - before[0])
    if verdict != _verdict(design, kind, baseline, proposed + as_failures):
        return replace(so_far, verdict="unclear", reason="silent")
    if verdict == "held" and not any(run.outcome == "pass" for run in baseline):
        return replace(so_far, verdict="unclear", reason="guards_nothing")
    justified = _justified(design, kind, verdict, counts[arms.baseline], counts[arms.proposed])
    return replace(so_far, verdict=verdict, justified=justified)


def _verdict(
    design: Design, kind: Kind, baseline: Sequence[Observation], proposed: Sequence[Observation]
) -> Verdict:
    (a, n), (b, m) = _count(baseline), _count(proposed)
    if design.rule == "noise-floor":
        move = _beyond_noise(baseline, proposed)
    else:
        move = "held" if a * m == b * n else "better" if b * n > a * m else "worse"
        if (kind, move) in (("target", "worse"), ("regression", "better")):
            move = "held"
    if move != "held" or kind == "regression":
        return move
    return "same" if kind == "compare" else "not_reproduced" if a == n else "no_gain"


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


def _count(graded: Sequence[Observation]) -> Count:
    return sum(run.outcome == "pass" for run in graded), len(graded)


def _silent(observed: Sequence[Observation]) -> Count:
    outcomes = [run.outcome for run in observed if run.outcome != "error"]
    return outcomes.count("no_signal"), len(outcomes)
