"""From runs to a verdict per case, and from verdicts to a hypothesis's status."""

from collections.abc import Mapping
from typing import get_args

from workbench.evidence import fixed, sequential
from workbench.evidence.design import (
    CaseDesign,
    Decision,
    Design,
    Kind,
    Observed,
    Status,
    StoppingRule,
    Verdict,
)

FAILED: tuple[Verdict, ...] = ("worse", "no_gain", "not_reproduced")
# If the status is the same whichever of these the open cases end in, it is settled.
_EXTREMES: tuple[Verdict, ...] = ("better", "worse", "unclear")
_ONE_ARM_EXTREMES: tuple[Verdict, ...] = ("reproduced", "not_reproduced", "unclear")


def rule_for(design: Design, case: CaseDesign) -> StoppingRule:
    """The rule that gives this case its verdict. The case must be one that gets a verdict."""
    if design.fixed_size:
        return fixed.FixedRuns(design, case)
    if design.contrast:
        return sequential.TwoArms(design, case, design.contrast)
    return sequential.OneArm(design)


def decide(design: Design, case: CaseDesign, observed: Observed) -> Decision:
    """Where a case stands after these runs."""
    return rule_for(design, case).decide(observed) if design.has_verdict(case) else Decision()


def status(design: Design, decisions: Mapping[str, Decision]) -> Status | None:
    """The hypothesis's status, or None while a case that is still open could change it."""
    known = {(case.kind, _standing(case.kind, decisions[case.name])) for case in design.cases}
    known |= {(kind, "unclear") for kind in design.left_out}
    one_arm = design.contrast is None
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
