"""The JSON that scripts read. A field may be added here, but never renamed or removed."""

from typing import Any

from workbench.common.doubts import doubts_json
from workbench.common.money import Spend
from workbench.evidence.design import OUTCOMES
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.calibrate import Calibration
from workbench.procedures.cases import CaseResult
from workbench.procedures.finding import counted_of, metric_figures, row_figures, significant
from workbench.procedures.presenting.breakdown.as_json import breakdown_json, interval_json
from workbench.procedures.presenting.breakdown.tables import Breakdown, Breakdowns
from workbench.procedures.result import BatchResult
from workbench.procedures.sentences import case_sentence
from workbench.report.blame import blame_json
from workbench.report.standings import doubts_of
from workbench.store.batch_runs import Tally

Json = dict[str, Any]

_OF_AN_ATTEMPT = {
    "batch",
    "status",
    "stop",
    "summary",
    "exploratory",
    "runs",
    "cost_usd",
    "at",
}


def batch_json(result: BatchResult, breakdowns: Breakdowns) -> Json:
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
        **_findings(result, breakdowns),
    }


def _findings(result: BatchResult, breakdowns: Breakdowns) -> Json:
    if isinstance(result, BlameResult):
        return blame_json(result)
    found: Json = {"cases": [_case(result, case, breakdowns) for case in result.cases]}
    found["totals"] = [_case(result, total, breakdowns) for total in result.totals]
    found["broad_drop"] = bool(result.broad_drop)
    if isinstance(result, Calibration):
        problems = result.checked.problems
        found |= {"failed": bool(problems), "problems": [vars(each) for each in problems]}
    return found


def _case(result: BatchResult, case: CaseResult, breakdowns: Breakdowns) -> Json:
    rows = result.rows_seen(case) if case.design.rows else None
    return {
        "name": case.name,
        "kind": case.design.kind,
        "verdict": case.verdict,
        "summary": case_sentence(result.batch, case),
        "fisher_p": None if case.design.bets else case.fisher_p,
        "arms": {arm: _tally(tally, rows) for arm, tally in case.arms.items()},
        **(_of_rows(case, rows, breakdowns[case.name]) if case.design.rows else {}),
        **_of_metric(case),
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
        "only_these_rows": compared.repeated if compared else None,
        **breakdown_json(breakdown),
    }


def ledger_json(investigation: Investigation) -> Json:
    return {
        **spend_json(investigation.spend),
        "reserved_usd": investigation.spend.reserved,
        "eliminated": len(investigation.having("eliminated")),
        "set_aside": len(investigation.having("set_aside")),
        "scenarios": [
            {
                "scenario": account.scenario,
                "cap_usd": account.cap.usd,
                "cap_runs": account.cap.runs,
                **spend_json(account.spend),
                "eliminated": account.eliminated,
            }
            for account in investigation.accounts
        ],
        "hypotheses": [
            {"id": each.hypothesis.id, "status": each.status, **spend_json(each.spend)}
            for each in investigation.standings
        ],
    }


def notebook_json(investigation: Investigation) -> Json:
    return {
        "question": investigation.notebook.question,
        "notes": [note.text for note in investigation.notebook.loose_notes],
        "hypotheses": [_standing(standing) for standing in investigation.standings],
        "labels": [each.model_dump() for each in investigation.notebook.labels.values()],
    }


def spend_json(spend: Spend) -> Json:
    return {
        "runs": spend.runs,
        "cost_usd": spend.cost,
        "unconfirmed_usd": spend.unconfirmed,
        "notional_usd": spend.notional,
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
        "fired": dict(tally.fired.most_common()),
        "cut": tally.cut,
        "refused": tally.refused,
        "interval": interval_json(tally.count, rows),
        "cost_usd": tally.cost,
        "cost_per_run_usd": tally.cost_per_run,
        "cost_per_pass_usd": tally.cost_per_pass,
        **{name: mean and significant(mean) for name, mean in means.items()},
    }


def _standing(standing: Standing) -> Json:
    return {
        **standing.hypothesis.model_dump(),
        "status": standing.status,
        "defect_under": standing.defect_under,
        "stale": standing.stale,
        "changed": standing.changed,
        "adopted": standing.adopted,
        "to_adopt": standing.left_to_do,
        "overtaken_by": standing.overtaken_by,
        "summary": standing.summary,
        **doubts_json(doubts_of(standing)),
        "error": standing.current.error,
        "running": standing.live and standing.live.name,
        **spend_json(standing.spend),
        "attempts": [
            attempt.model_dump(include=_OF_AN_ATTEMPT) | doubts_json(attempt.doubts)
            for attempt in standing.attempts
        ],
        "pooled": standing.pooled,
        "notes": [note.text for note in standing.notes],
    }
