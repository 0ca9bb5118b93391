"""The notebook and the ledger, for a terminal and as JSON. No field is ever renamed or removed."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from workbench.common.doubts import doubts_json
from workbench.common.money import Spend, usd
from workbench.common.text import words
from workbench.engine.budget import NO_CAP
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.labels import count_labels
from workbench.investigation.sizes import Size
from workbench.investigation.state import Account, Investigation
from workbench.pages.glyphs import GLYPHS
from workbench.pages.terminal import indented, table, text, toned
from workbench.procedures.presenting.as_json import Json, spend_json
from workbench.report.labels import label_totals
from workbench.report.standings import (
    cap_in_words,
    ledger_total,
    limit_json,
    look_harder,
    mark_of,
    spent_on,
    standing_lines,
    status_in_words,
)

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


def status_text(standing: Standing) -> Text:
    return toned(status_in_words(standing), standing.status)


def notebook_lines(investigation: Investigation) -> Iterator[RenderableType]:
    yield text(investigation.notebook.question or investigation.root.name, "bold")
    for note in investigation.notebook.loose_notes:
        yield text(
            f"Note on {note.hypothesis}: {note.text}" if note.hypothesis else f"Note: {note.text}"
        )
    if labels := investigation.notebook.labels:
        yield text(label_totals(count_labels(labels.values())))
    if not investigation.standings:
        yield 'No hypotheses yet. Add one: workbench add "CLAIM" --scenario FILE'
    for standing in investigation.standings:
        hypothesis, mark = standing.hypothesis, mark_of(standing)
        yield ""
        yield Text.assemble(
            text(f"{GLYPHS[standing.status]} {hypothesis.id} ", "bold"),
            status_text(standing),
            (f" ({words(mark)})" if mark else "", "green" if standing.adopted else "yellow"),
            text(f"  {hypothesis.claim}"),
        )
        spent = ", ".join(spent_on(standing, investigation.batches))
        yield from (indented(text(line)) for line in standing_lines(standing).in_order)
        if standing.defect_under and not standing.stale:
            yield indented(text(look_harder(standing)))
        yield indented(text(spent, "dim"))


def ledger_lines(investigation: Investigation) -> Iterator[RenderableType]:
    if cap := cap_in_words(investigation):
        yield from (text(cap, "bold"), "")
    if not investigation.accounts:
        yield "Nothing has been spent yet."
        return
    scenarios = table("scenario", "runs", "cost", "cap", "left", "eliminated", right=(1, 5))
    for account in investigation.accounts:
        scenarios.add_row(text(account.scenario), *_account_cells(account), _eliminated(account))
    yield scenarios
    if investigation.standings:
        hypotheses = table("hypothesis", "runs", "cost", "status", right=(1,))
        for each in investigation.standings:
            hypotheses.add_row(*_standing_cells(each))
        yield ""
        yield hypotheses
    yield ""
    yield text(ledger_total(investigation), "bold")
    if not cap:
        yield text(NO_CAP)


def _eliminated(account: Account) -> str:
    clean = f", {account.not_seen} not seen" if account.not_seen else ""
    return f"{account.eliminated - account.not_seen}{clean}"


def _account_cells(account: Account) -> list[str]:
    cap, spend = account.cap, account.spend
    runs = f"{spend.runs:,}" + (f" of {cap.runs:,}" if cap.runs is not None else "")
    if cap.usd is None:
        return [runs, _cost(spend), "–", "–"]
    notional = spend.is_all_notional
    over = cap.passed_by(spend)
    left = f"{usd(over, notional)} over" if over else usd(cap.left(spend), notional)
    return [runs, _cost(spend), usd(cap.usd, notional), left]


def _standing_cells(standing: Standing) -> list[RenderableType]:
    spend = standing.spend
    return [text(standing.hypothesis.id), f"{spend.runs:,}", _cost(spend), status_text(standing)]


def _cost(spend: Spend) -> str:
    return str(spend) + (f" + {usd(spend.reserved)} reserved" if spend.reserved else "")


def ledger_json(investigation: Investigation) -> Json:
    return {
        **limit_json(investigation.limit),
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


def _size_known(standing: Standing) -> bool:
    """Whether each case that its claim is about was run in full."""
    claims = [case for case in standing.cases if case.design.kind != "regression"] or standing.cases
    return bool(claims) and all(x.size_known or x.name in standing.sizes for x in claims)


def _size(size: Size) -> Json:
    case = size.case
    figures = {"counted": case.counts, "means": case.means, "gain_interval": case.gain_range}
    return {"batches": size.batches, **figures}


def _standing(standing: Standing) -> Json:
    return {
        **standing.hypothesis.model_dump(),
        "status": standing.status,
        "defect_under": standing.defect_under,
        "stale": standing.stale,
        "changed": standing.changed,
        "adopted": standing.adopted,
        "adoption": standing.fate.name if standing.fate else None,
        "to_adopt": standing.left_to_do,
        "overtaken_by": [x.hypothesis for x in standing.overtaken_by if x.hypothesis],
        "summary": standing.summary,
        "size_known": _size_known(standing),
        "sizes": {name: _size(size) for name, size in standing.sizes.items()},
        **doubts_json(standing.doubts),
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
