"""From runs to a verdict per case, and from verdicts to a hypothesis's status."""

from collections.abc import Mapping
from typing import get_args

from workbench.evidence import fixed, sequential
from workbench.evidence.design import CaseDesign, Decision, Design, Kind, Observed, Status, Verdict

FAILED: tuple[Verdict, ...] = ("worse", "no_gain", "not_reproduced")
# If the status is the same whichever of these the open cases end in, it is settled.
_EXTREMES: tuple[Verdict, ...] = ("better", "worse", "unclear")
_ONE_ARM_EXTREMES: tuple[Verdict, ...] = ("reproduced", "not_reproduced", "unclear")


def decide(design: Design, case: CaseDesign, observed: Observed) -> Decision:
    """`observed` holds each arm's finished runs, up to the first that is still in flight."""
    if not design.has_verdict(case):
        return Decision()
    if design.fixed_size:
        runs = design.runs_for(case)
        seen = min(map(len, observed.values()))
        if seen < runs:
            return Decision(seen=seen, soonest=runs - seen, room=runs - seen)
        return fixed.decide(design, case.kind, {arm: observed[arm][:runs] for arm in observed})
    if len(design.arms) == 1:
        return sequential.one_arm(design, observed["baseline"])
    return sequential.two_arms(design, case.kind, observed)


def status(design: Design, decisions: Mapping[str, Decision]) -> Status | None:
    """The hypothesis's status, or None while a case that is still open could change it."""
    known = {(case.kind, _standing(case.kind, decisions[case.name])) for case in design.cases}
    known |= {(kind, "unclear") for kind in design.left_out}
    one_arm = len(design.arms) == 1
    possible = {
        _status({(kind, verdict or ending) for kind, verdict in known}, one_arm)
        for ending in (_ONE_ARM_EXTREMES if one_arm else _EXTREMES)
    }
    return possible.pop() if len(possible) == 1 else None


def _standing(kind: Kind, decision: Decision) -> Verdict | None:
    """What a verdict is worth to a claim. A guard need not show that it improved."""
    if kind == "regression" and decision.verdict == "better":
        return "held"
    return decision.verdict if decision.justified else "unclear"


def _status(verdicts: set[tuple[Kind, Verdict]], one_arm: bool) -> Status:
    targets, guards, compared = (
        {verdict for kind, verdict in verdicts if kind == wanted} for wanted in get_args(Kind)
    )
    if one_arm:
        supported, eliminated = "reproduced" in targets, targets == {"not_reproduced"}
        return "supported" if supported else "eliminated" if eliminated else "inconclusive"
    if targets:
        gained, refuted = targets == {"better"}, bool(targets & {"no_gain", "worse"})
    else:
        gained = "better" in compared and "worse" not in compared
        refuted = not gained and "unclear" not in compared
    if refuted or "worse" in guards:
        return "eliminated"
    return "supported" if gained and "unclear" not in guards else "inconclusive"
