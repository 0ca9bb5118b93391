"""From runs to a verdict per case, and from verdicts to a hypothesis's status."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from workbench.evidence import fixed, min_pass, sequential
from workbench.evidence.dataset import PairedNumbers, PairedRows
from workbench.evidence.decisions import Decision, Observed, StoppingRule, Verdict
from workbench.evidence.design import CaseDesign, Design, Kind, Status

FAILED: tuple[Verdict, ...] = ("worse", "no_gain", "not_reproduced", "missed")
# If the status is the same whichever of these the open cases end in, it is settled.
_EXTREMES: tuple[Verdict, ...] = ("better", "worse", "unclear")
_UNANIMOUS: tuple[Verdict, ...] = ("better", "held", "no_gain", "same", "worse", "not_reproduced")
_ONE_ARM_EXTREMES: tuple[Verdict, ...] = ("reproduced", "not_reproduced", "unclear")


def rule_for(design: Design, case: CaseDesign) -> StoppingRule:
    """The rule that gives this case its verdict. The case must be one that gets a verdict."""
    if case.min_pass:
        on_a_rate = min_pass.EveryReply if case.has_fixed_replies else min_pass.UntilMetOrMissed
        return on_a_rate(design, case)
    rule = _on_changes(design, case)
    return _NoGainByCopying(rule) if case.in_a_prompt and case.kind != "regression" else rule


@dataclass(frozen=True)
class _NoGainByCopying(StoppingRule):
    """Turns `better` into `unclear`, for a row of a `cases_file` that a prompt holds."""

    rule: StoppingRule

    def decide(self, observed: Observed) -> Decision:
        decision = self.rule.decide(observed)
        if decision.verdict == "better":
            return replace(decision, verdict="unclear", reason="pasted")
        return decision


def _on_changes(design: Design, case: CaseDesign) -> StoppingRule:
    if design.fixed_size and not case.rows:
        return fixed.FixedRuns(design.for_case(case), case)
    if not design.contrast:
        return sequential.OneArm(design.for_case(case))
    rule = PairedNumbers if case.metric else PairedRows if case.rows else sequential.Repeats
    return rule(design.for_case(case), case, design.contrast)


def build_rules(design: Design) -> None:
    """Does the slow work that the rules need, so that a caller can do it in a thread."""
    for case in (stage for whole in design.cases for stage in whole.stages):
        if design.is_exact(case):
            sequential.boundary_for(design.for_case(case), case.kind)


def decide(design: Design, case: CaseDesign, observed: Observed) -> Decision:
    """Where a case stands after these runs."""
    return rule_for(design, case).decide(observed) if design.has_verdict(case) else Decision()


def status(
    design: Design,
    decisions: Mapping[str, Decision],
    groups: Mapping[str, Decision] = {},
    *,
    broad_drop: bool = False,
) -> Status | None:
    """The hypothesis's status, or None while a case that is still open could change it.

    The rows of a `cases_file` count once, by their decision in `groups`.
    """
    alone = [case for case in design.cases if case.group not in groups]
    known = {(case.kind, _standing(case.kind, decisions[case.name])) for case in alone}
    known |= {(each.kind, _standing(each.kind, groups[each.name])) for each in design.groups}
    if broad_drop:
        known.add(("regression", "worse"))
    known |= {(kind, "unclear") for kind in design.left_out}
    one_arm = design.contrast is None
    possible = {
        _status({(kind, verdict or ending) for kind, verdict in known}, one_arm)
        for ending in (_ONE_ARM_EXTREMES if one_arm else _EXTREMES)
    }
    return possible.pop() if len(possible) == 1 else None


def of_group(together: Decision, rows: Sequence[Decision]) -> Decision:
    """The decision for a `cases_file`: that of its rows together, unless they all agree alone."""
    if together.verdict not in (None, "unclear") or together.reason == "pasted":
        return together
    alone = {row.verdict if row.justified else "unclear" for row in rows}
    for verdict in _UNANIMOUS:
        if alone == {verdict}:
            return replace(together, verdict=verdict, reason="every_row")
    # While a row is open, they may yet agree.
    return replace(together, verdict=None) if None in alone else together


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
        if "reproduced" in targets:
            return "supported"
        return "eliminated" if targets == {"not_reproduced"} else "inconclusive"
    if targets:
        gained, refuted = targets == {"better"}, bool(targets & {"no_gain", "worse"})
    elif not compared:  # The claim is only that nothing got worse.
        gained, refuted = True, False
    else:
        gained = "better" in compared and "worse" not in compared
        refuted = not gained and "unclear" not in compared
    if refuted or "worse" in guards:
        return "eliminated"
    return "supported" if gained and "unclear" not in guards else "inconclusive"
