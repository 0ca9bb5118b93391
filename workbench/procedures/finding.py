"""Writes a batch's conclusion as a finding, which carries it to every clone, and reads it back."""

from collections import Counter
from dataclasses import replace
from typing import Any

from workbench.evidence.decisions import Decision, Measured, RowChanges
from workbench.evidence.design import BASELINE, OUTCOMES, PROPOSED, CaseDesign, Design
from workbench.evidence.figures import rate_ruled_out
from workbench.notebook.entries import CaseFinding, Finding, now
from workbench.procedures.cases import CaseResult
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.private_text import PrivateText
from workbench.procedures.result import BatchResult
from workbench.procedures.rows import with_counted_checks
from workbench.store.batch_runs import Tally

# Keeps the notebook readable. The cases that did not hold are listed first.
CASES_LISTED = 100


def finding_of(result: BatchResult) -> Finding:
    """The notebook's entry for a result."""
    batch, spend, conclusion = result.batch, result.batch.spend, result.conclusion
    cases = conclusion.cases
    if len(cases) > CASES_LISTED:
        cases = sorted(cases, key=lambda x: (x.verdict in ("held", "met"), bool(x.design.group)))
    finding = Finding(
        hypothesis=batch.hypothesis,
        status=conclusion.status,
        summary=result.summary_to_commit,
        batch=batch.name,
        command=batch.command,
        arm=conclusion.arm,
        broad_drop=conclusion.broad_drop,
        scenario=batch.account,
        stop=batch.stop or "interrupted",
        exploratory=batch.exploratory,
        rules=batch.design.rules,
        doubts=list(conclusion.doubts),
        runs=spend.runs,
        cost_usd=spend.cost,
        unconfirmed_usd=spend.unconfirmed,
        notional_usd=spend.notional,
        at=now(),
        uid=batch.uid,
        race=batch.race,
        fingerprint=batch.fingerprint,
        cases=[_written(result, case) for case in cases[:CASES_LISTED]],
        totals=[_written(result, total) for total in conclusion.totals],
        files=batch.files,
        **result.more_to_record(),
    )
    return PrivateText(batch).left_out_of(finding)


def conclusion_of(finding: Finding, alpha: float = Design.alpha) -> Conclusion:
    """What a finding showed. `alpha` gives the bounds that findings of format 1 do not hold."""
    return Conclusion(
        [_read(case, alpha) for case in finding.cases],
        [_read(total, alpha, is_total=True) for total in finding.totals],
        finding.status,
        finding.stop,
        finding.runs,
        finding.exploratory,
        finding.arm,
        finding.broad_drop,
    ).doubted(finding.doubts)


def counted_of(case: CaseResult) -> dict[str, list[int]] | None:
    """`CaseResult.counted`, as the notebook and JSON give it."""
    return {arm: list(counted) for arm, counted in case.counted.items()} if case.counted else None


def checks_of(result: BatchResult, case: CaseResult) -> dict[str, dict[str, list[int]]] | None:
    """`CaseResult.checks`, as the notebook and JSON give it."""
    checks = with_counted_checks(result, case).checks
    return {name: {arm: list(x) for arm, x in its.items()} for name, its in checks.items()} or None


def row_figures(case: CaseResult) -> dict[str, Any]:
    """What a comparison of rows found, under the names that the notebook and JSON give it."""
    if not (rows := case.decision.rows):
        return {}
    seen = {"rows_seen": rows.rows_seen, "improved": rows.improved, "worsened": rows.worsened}
    return seen | {"speaks_for": rows.speaks_for} | _gain_figures(case)


def metric_figures(case: CaseResult) -> dict[str, Any]:
    """What a case with a `metric` measured, under the names that the notebook and JSON give it."""
    if not case.design.metric:
        return {}
    means = {arm: significant(mean) for arm, mean in case.means.items()}
    return {"metric": case.design.metric, **_gain_figures(case), "means": means}


def size_figures(case: CaseResult) -> dict[str, Any]:
    """Whether the size of the change is known, and its interval, as JSON and receipts give them."""
    interval = case.gain_range and [round(end, 4) for end in case.gain_range]
    return {"size_known": case.size_known, "gain_interval": interval}


def try_figures(case: CaseResult) -> dict[str, Any]:
    """Which try it was and how its screening went, as the notebook and JSON give them."""
    screening = {arm: list(each) for arm, each in (case.screening or {}).items()}
    return {"try_number": case.design.try_number, "screening": screening or None}


def significant(number: float) -> float:
    return float(f"{number:.6g}")


def _gain_figures(case: CaseResult) -> dict[str, Any]:
    return {"gain": case.gain[0], "gain_interval": list(case.gain[1])} if case.gain else {}


def _written(result: BatchResult, case: CaseResult) -> CaseFinding:
    design = result.batch.design
    arms: dict[str, Any] = {
        arm: [tally.outcomes[each] for each in OUTCOMES] for arm, tally in case.arms.items()
    }
    return CaseFinding(
        name=case.name,
        kind=case.design.kind,
        group=case.design.group,
        verdict=case.verdict,
        within_noise=None if case.decision.justified else True,
        ran_in_full=case.ran_in_full and (len(case.arms) > 1 or bool(case.design.min_pass)),
        min_pass=case.design.min_pass,
        margin=case.margin,
        reused=case.reused,
        question=design.question(case.design) if case.verdict else None,
        wealth=case.decision.wealth,
        contest=case.design.contest or None,
        sent=case.design.input if case.design.contest and case.verdict else None,
        held_back_use=case.design.held_back_use if case.design.side == "held_back" else 0,
        defect_under=case.defect_under,
        rows=case.design.rows,
        pasted=case.pasted,
        effective_rows=case.effective_rows,
        only_held_back=case.only_held_back,
        counted=counted_of(case),
        # The rows of a `cases_file` leave theirs to its total.
        checks=None if case.design.group and result.totals else checks_of(result, case),
        **row_figures(case) | metric_figures(case) | try_figures(case),
        **arms,
    )


def _read(case: CaseFinding, alpha: float, *, is_total: bool = False) -> CaseResult:
    outcomes = {BASELINE: case.baseline, PROPOSED: case.proposed}
    defect_under = case.defect_under
    if case.verdict == "not_reproduced" and not defect_under:
        defect_under = rate_ruled_out(case.baseline[0] or 1, alpha)
    design = CaseDesign(
        case.name, case.kind, "", rows=case.rows, metric=case.metric, group=case.group
    )
    return CaseResult(
        replace(design, try_number=case.try_number, min_pass=case.min_pass),
        _decision(case),
        case.verdict,
        {
            arm: Tally(Counter(dict(zip(OUTCOMES, each, strict=True))), checks=_checks(case, arm))
            for arm, each in outcomes.items()
            if each
        },
        reused=case.reused,
        is_total=is_total,
        margin=case.margin,
        defect_under=defect_under,
        means=case.means or {},
        ran_in_full=case.ran_in_full,
        pasted=case.pasted,
        effective_rows=case.effective_rows,
        only_held_back=case.only_held_back,
    )


def _checks(case: CaseFinding, arm: str) -> Counter[tuple[str, bool]]:
    checks: Counter[tuple[str, bool]] = Counter()
    for name, its in (case.checks or {}).items():
        passes, graded = its.get(arm, (0, 0))
        checks[name, True], checks[name, False] = passes, graded - passes
    return checks


def _decision(case: CaseFinding) -> Decision:
    counts = {arm: (passes, graded) for arm, (passes, graded) in (case.counted or {}).items()}
    rows = measured = None
    if case.gain is not None and case.gain_interval:
        low, high = case.gain_interval
        pairs = max((graded for _, graded in counts.values()), default=0)
        if case.metric:
            measured = Measured(pairs, case.means or {}, case.gain, (low, high))
        if seen := case.rows_seen:
            changed = case.improved or 0, case.worsened or 0
            speaks_for = case.speaks_for or "these_rows"
            rows = RowChanges(seen, *changed, case.gain, (low, high), pairs > seen, speaks_for)
    screened = {arm: (passes, graded) for arm, (passes, graded) in (case.screening or {}).items()}
    return Decision(
        case.verdict,
        counts=counts,
        justified=not case.within_noise,
        wealth=case.wealth,
        rows=rows,
        measured=measured,
        screening=Decision(counts=screened) if screened else None,
    )
