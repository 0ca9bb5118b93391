"""The JSON that scripts read. A field may be added here, but never renamed or removed."""

from typing import Any

from workbench.common.money import Spend
from workbench.evidence.design import OUTCOMES
from workbench.evidence.figures import interval
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.calibrate import Calibration
from workbench.procedures.cases import CaseResult
from workbench.procedures.finding import row_figures
from workbench.procedures.result import BatchResult
from workbench.procedures.sentences import case_sentence
from workbench.report.blame import blame_json
from workbench.report.standings import warnings_of
from workbench.store.batch_runs import Tally

Json = dict[str, Any]

_OF_AN_ATTEMPT = {
    "batch",
    "status",
    "stop",
    "summary",
    "exploratory",
    "warnings",
    "runs",
    "cost_usd",
    "at",
}


def batch_json(result: BatchResult) -> Json:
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
        "warnings": batch.result.warnings,
        **_findings(result),
    }


def _findings(result: BatchResult) -> Json:
    if isinstance(result, BlameResult):
        return blame_json(result)
    found: Json = {"cases": [_case(result, case) for case in result.cases]}
    found["totals"] = [_case(result, total) for total in result.totals]
    found["broad_drop"] = bool(result.broad_drop)
    if isinstance(result, Calibration):
        problems = result.checked.problems
        found |= {"failed": bool(problems), "problems": [vars(each) for each in problems]}
    return found


def _case(result: BatchResult, case: CaseResult) -> Json:
    return {
        "name": case.name,
        "kind": case.design.kind,
        "verdict": case.verdict,
        "summary": case_sentence(result.batch, case),
        "fisher_p": case.fisher_p,
        "arms": {arm: _tally(tally) for arm, tally in case.arms.items()},
        **(_of_rows(result, case) if case.design.rows else {}),
    }


def _of_rows(result: BatchResult, case: CaseResult) -> Json:
    compared = case.decision.rows
    return {
        "rows": case.design.rows,
        "rows_seen": result.rows_seen(case),
        **dict.fromkeys(("gain", "gain_interval", "improved", "worsened")),
        **row_figures(case),
        "only_these_rows": compared.repeated if compared else None,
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
    }


def spend_json(spend: Spend) -> Json:
    return {
        "runs": spend.runs,
        "cost_usd": spend.cost,
        "unconfirmed_usd": spend.unconfirmed,
        "notional_usd": spend.notional,
    }


def _tally(tally: Tally) -> Json:
    return {
        **{outcome: tally.outcomes[outcome] for outcome in OUTCOMES},
        "fired": dict(tally.fired.most_common()),
        "cut": tally.cut,
        "refused": tally.refused,
        "interval": [round(end, 4) for end in interval(*tally.count)] if tally.count[1] else None,
        "cost_usd": tally.cost,
        "cost_per_run_usd": tally.cost_per_run,
        "cost_per_pass_usd": tally.cost_per_pass,
    }


def _standing(standing: Standing) -> Json:
    return {
        **standing.hypothesis.model_dump(),
        "status": standing.status,
        "stale": standing.stale,
        "changed": standing.changed,
        "summary": standing.summary,
        "warnings": warnings_of(standing),
        "error": standing.current.error,
        "running": standing.live and standing.live.name,
        **spend_json(standing.spend),
        "attempts": [attempt.model_dump(include=_OF_AN_ATTEMPT) for attempt in standing.attempts],
        "pooled": standing.pooled,
        "notes": [note.text for note in standing.notes],
    }
