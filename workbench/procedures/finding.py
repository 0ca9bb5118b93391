"""A batch's result as the notebook keeps it, which carries it and its cost to every clone."""

from typing import Any

from workbench.evidence.design import OUTCOMES, Design
from workbench.evidence.figures import rate_ruled_out
from workbench.notebook.entries import CaseFinding, Finding, now
from workbench.procedures.cases import CaseResult
from workbench.procedures.counted import has_own_counts
from workbench.procedures.measure import measured_arm
from workbench.procedures.result import BatchResult

# Keeps the notebook readable. The cases that did not hold are listed first.
CASES_LISTED = 100


def finding_of(result: BatchResult, *, whole: bool = False) -> Finding:
    """The notebook's entry for a result. With `whole`, it lists every case, however many."""
    batch, spend, cases = result.batch, result.batch.spend, result.cases
    if len(cases) > CASES_LISTED and not whole:
        cases = sorted(cases, key=lambda x: (x.verdict == "held", bool(x.design.group)))
        cases = cases[:CASES_LISTED]
    return Finding(
        hypothesis=batch.hypothesis,
        status=result.status,
        summary=result.summary,
        batch=batch.name,
        command=batch.command,
        arm=measured_arm(batch),
        scenario=batch.account,
        stop=batch.stop or "interrupted",
        why_stopped=batch.result.why_stopped,
        exploratory=batch.exploratory,
        doubts=batch.result.doubts,
        runs=spend.runs,
        cost_usd=spend.cost,
        unconfirmed_usd=spend.unconfirmed,
        notional_usd=spend.notional,
        at=now(),
        uid=batch.uid,
        race=batch.race,
        fingerprint=batch.fingerprint,
        cases=[_case(batch.design, case) for case in cases],
        totals=[_case(batch.design, total) for total in result.totals],
        files=batch.files,
    )


def _case(design: Design, case: CaseResult) -> CaseFinding:
    arms: dict[str, Any] = {
        str(arm): [t.outcomes[each] for each in OUTCOMES] for arm, t in case.arms.items()
    }
    margin = design.for_case(case.design).effect(case.design.kind)
    return CaseFinding(
        name=case.name,
        kind=case.design.kind,
        verdict=case.verdict,
        within_noise=None if case.decision.justified else True,
        margin=margin if case.decision.rows else None,
        reused=case.reused,
        question=design.question(case.design) if case.verdict else None,
        wealth=case.decision.wealth,
        defect_under=defect_under(design, case),
        rows=case.design.rows,
        counted=_verdict_counts(case),
        **row_figures(case) | metric_figures(case),
        **arms,
    )


def defect_under(design: Design, case: CaseResult) -> float | None:
    """For a case whose baseline never failed, the defect rate that its runs rule out."""
    _, graded = case.decision.counts.get(design.arms[0], (0, 0))
    if case.verdict != "not_reproduced" or not graded:
        return None
    return round(rate_ruled_out(graded, design.alpha), 5)


def counted_of(case: CaseResult) -> dict[str, list[int]] | None:
    """For rows, each arm's passes and graded runs up to the verdict, as its sentence gives them."""
    # A verdict with a reason of its own is told with the counts of all runs.
    if not (case.design.rows and case.decision.counts) or case.decision.reason:
        return None
    return {str(arm): list(counted) for arm, counted in case.decision.counts.items()}


def row_figures(case: CaseResult) -> dict[str, Any]:
    """What a comparison of rows found, under the names that the notebook and JSON give it."""
    if not (rows := case.decision.rows):
        return {}
    return {
        "rows_seen": rows.rows_seen,
        "improved": rows.improved,
        "worsened": rows.worsened,
        "gain": round(rows.gain, 4),
        "gain_interval": list(rows.interval),
    }


def metric_figures(case: CaseResult) -> dict[str, Any]:
    """What a case with a `metric` measured, under the names that the notebook and JSON give it."""
    if not case.design.metric:
        return {}
    figures: dict[str, Any] = {"metric": case.design.metric}
    means = {arm: x.mean_value for arm, x in case.arms.items() if x.mean_value is not None}
    if measured := case.decision.measured:
        figures |= {"gain": round(measured.gain, 4), "gain_interval": list(measured.interval)}
        means = measured.means  # Up to the verdict, as its sentence gives them.
    return figures | {"means": {arm: significant(mean) for arm, mean in means.items()}}


def significant(number: float) -> float:
    return float(f"{number:.6g}")


def _verdict_counts(case: CaseResult) -> dict[str, list[int]] | None:
    if case.design.rows or case.design.metric or not has_own_counts(case):
        return counted_of(case)
    return {str(arm): list(counted) for arm, counted in case.decision.counts.items()}
