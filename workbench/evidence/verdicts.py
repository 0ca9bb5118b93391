"""From runs to a verdict per case, and from verdicts to a hypothesis's status."""

from collections.abc import Mapping

from workbench.evidence import fixed, sequential
from workbench.evidence.design import CaseDesign, Decision, Design, Kind, Observed, Status, Verdict

FAILED: tuple[Verdict, ...] = ("worse", "no_gain", "not_reproduced")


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
    verdicts: dict[Kind, list[Verdict | None]] = {"target": [], "regression": [], "compare": []}
    for case in design.cases:
        decision = decisions[case.name]
        verdicts[case.kind].append(decision.verdict if decision.justified else "unclear")
    for kind in design.left_out:
        verdicts[kind].append("unclear")
    targets, guards = verdicts["target"], verdicts["regression"]
    if len(design.arms) == 1:
        if "reproduced" in targets:
            return "supported"
        if None in targets:
            return None
        return "eliminated" if set(targets) == {"not_reproduced"} else "inconclusive"

    claims = targets or verdicts["compare"]
    if "no_gain" in targets or "worse" in targets + guards:
        return "eliminated"
    if None in claims + guards:
        return None
    gained = set(targets) == {"better"} if targets else "better" in claims and "worse" not in claims
    if gained:
        return "supported" if set(guards) <= {"held"} else "inconclusive"
    return "inconclusive" if targets or "unclear" in claims else "eliminated"
