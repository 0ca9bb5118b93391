"""The notebook and the ledger as JSON. A field may be added, but never renamed or removed."""

from workbench.common.doubts import doubts_json
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation
from workbench.procedures.presenting.as_json import Json, spend_json
from workbench.report.standings import doubts_of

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
