"""A batch as JSON. A field may be added here, but never renamed or removed."""

from typing import Any

from workbench.common.doubts import doubts_json
from workbench.common.money import Spend
from workbench.evidence.design import OUTCOMES
from workbench.evidence.figures import Count
from workbench.procedures.cases import CaseResult
from workbench.procedures.finding import (
    checks_of,
    counted_of,
    metric_figures,
    row_figures,
    significant,
    size_figures,
    try_figures,
)
from workbench.procedures.presenting.arms import rate_ends
from workbench.procedures.presenting.breakdown import Breakdown, Breakdowns, Example
from workbench.procedures.result import BatchResult
from workbench.procedures.rows import RowResult, Slice
from workbench.procedures.sentences import case_sentence
from workbench.store.batch_runs import Tally

Json = dict[str, Any]


def batch_json(result: BatchResult) -> Json:
    """The fields that every batch has."""
    batch = result.batch
    tested = {"hypothesis": batch.hypothesis, "status": result.status} if result.status else {}
    return {
        "batch": batch.name,
        "scenario": batch.scenario,
        **tested,
        "stop": batch.stop,
        **spend_json(batch.spend),
        "summary": result.summary,
        "why_stopped": batch.result.why_stopped,
        "exploratory": batch.exploratory,
        **doubts_json(result.conclusion.doubts),
    }


def cases_json(result: BatchResult, breakdowns: Breakdowns) -> Json:
    return {
        "cases": [_case(result, case, breakdowns) for case in result.cases],
        "totals": [_case(result, total, breakdowns) for total in result.totals],
        "broad_drop": bool(result.broad_drop),
    }


def one_or_all(each: list[Json]) -> Json | list[Json]:
    return each[0] if len(each) == 1 else each


def spend_json(spend: Spend) -> Json:
    return {
        "runs": spend.runs,
        "cost_usd": spend.cost,
        "unconfirmed_usd": spend.unconfirmed,
        "notional_usd": spend.notional,
    }


def _case(result: BatchResult, case: CaseResult, breakdowns: Breakdowns) -> Json:
    rows = result.rows_seen(case) if case.design.rows else None
    return {
        "name": case.name,
        "kind": case.design.kind,
        "verdict": case.verdict,
        "summary": case_sentence(result.batch, case),
        "min_pass": case.design.min_pass or case.design.required_rate,
        "fisher_p": None if case.design.bets else case.fisher_p,
        "arms": {arm: _tally(tally, rows) for arm, tally in case.arms.items()},
        **(_of_rows(case, rows, breakdowns[case.name]) if case.design.rows else {}),
        "checks": checks_of(result, case) or {},
        **_of_metric(case),
        **try_figures(case),
        **size_figures(case),
    }


def _of_metric(case: CaseResult) -> Json:
    if not case.design.metric:
        return {}
    return {"gain": None, "gain_interval": None, **metric_figures(case)}


def _of_rows(case: CaseResult, seen: int | None, breakdown: Breakdown) -> Json:
    compared = case.decision.rows
    return {
        "rows": case.design.rows,
        "rows_seen": seen,
        **dict.fromkeys(("gain", "gain_interval", "improved", "worsened")),
        **row_figures(case),
        "counted": counted_of(case),
        "only_these_rows": compared.speaks_for == "these_rows" if compared else None,
        "speaks_for": compared.speaks_for if compared else "these_rows",
        "rows_held_back": case.design.rows_held_back,
        "rows_left_out": len(case.design.left_out),
        **breakdown_json(breakdown),
    }


def _tally(tally: Tally, rows: int | None) -> Json:
    sent, written = tally.mean_tokens or (None, None)
    means = {
        "input_tokens_per_run": sent,
        "output_tokens_per_run": written,
        "seconds_per_run": tally.mean_seconds,
    }
    return {
        **{outcome: tally.outcomes[outcome] for outcome in OUTCOMES},
        "fired": {str(rule): times for rule, times in tally.fired.most_common()},
        "cut": tally.cut,
        "refused": tally.refused,
        "interval": interval_json(tally.count, rows),
        "cost_usd": tally.cost,
        "cost_per_run_usd": tally.cost_per_run,
        "cost_per_pass_usd": tally.cost_per_pass,
        **{name: mean and significant(mean) for name, mean in means.items()},
    }


def breakdown_json(breakdown: Breakdown) -> Json:
    rows, tested = breakdown.rows, breakdown.tested
    found: Json = {
        "slices": {name: list(map(_slice, slices)) for name, slices in breakdown.slices.items()},
        "answers": {arm: breakdown.telling_answers(arm) for arm in rows.arms},
        "answers_of": breakdown.answers_of,
        "all_pass": {
            arm: {tries: round(chance, 4) for tries, chance in rows.all_pass(arm).items()}
            for arm in rows.arms
        },
    }
    if breakdown.case.is_total:  # Its rows are in `cases`.
        return found
    if rows.metric:
        found["worst_rows"] = list(map(_example, breakdown.worst))
    return found | {
        "worsened_rows": list(map(_example, breakdown.worsened)),
        "failing": len(rows.failing(tested)),
        "failing_rows": list(map(_example, breakdown.failing)),
        "flickering_rows": list(map(_row, rows.flickering(tested))),
    }


def interval_json(counted: Count, rows: int | None) -> list[float] | None:
    return [round(end, 4) for end in rate_ends(counted, rows)] if counted[1] else None


def _counts(counted: Count, mean: float | None) -> Json:
    counts = {"pass": counted[0], "fail": counted[1] - counted[0]}
    return counts if mean is None else counts | {"mean": significant(mean)}


def _slice(part: Slice) -> Json:
    arms = {
        arm: _counts(counted, part.means[arm]) | {"interval": interval_json(counted, part.rows)}
        for arm, counted in part.counts.items()
    }
    return {"value": part.value, "rows": part.rows, "arms": arms}


def _row(result: RowResult) -> Json:
    row = result.row
    arms = {arm: _counts(result.count(arm), result.mean(arm)) for arm in result.runs}
    return {"name": row.name, "input": row.text, "expected": row.expected, "arms": arms}


def _example(example: Example) -> Json:
    row = _row(example.result)
    for arm, reply in example.replies.items():
        row["arms"][arm] |= {"run": f"R{example.runs[arm]}", "reply": reply}
    failed = [
        {"check": name, "expected": x.expected, "given": x.given, "detail": x.detail}
        for name, x in example.failed.items()
    ]
    return row | {"failed_checks": failed}
