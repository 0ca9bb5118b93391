"""Writes the report, or exports the runs or the ledger as CSV or JSON Lines."""

import csv
import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, TextIO

from workbench.common.errors import InputError
from workbench.common.text import printable, shown
from workbench.evidence.design import Metric
from workbench.investigation.actions import open_report
from workbench.investigation.labels import labels_of_runs
from workbench.investigation.limiting import limited_to
from workbench.investigation.state import Investigation
from workbench.pages import html, markdown
from workbench.report.labels import label_json
from workbench.report.write_up.contents import title_of, write_up
from workbench.store import grades, input_rows, ledger, runs
from workbench.store.batch_runs import INPUT_TOKENS
from workbench.store.database import Store
from workbench.store.grades import Grade
from workbench.store.input_rows import InputRow
from workbench.store.runs import StoredRun

Format = Literal["markdown", "html", "csv", "jsonl"]

_SUFFIXES: dict[str, Format] = {
    ".md": "markdown",
    ".html": "html",
    ".csv": "csv",
    ".jsonl": "jsonl",
}
Table = Literal["runs", "ledger"]
Row = dict[str, Any]

_BATCH = ["batch", "hypothesis", "scenario", "run", "at"]
COLUMNS: dict[Table, list[str]] = {
    "runs": [
        *_BATCH,
        "arm", "case", "outcome", "fired", "cut", "model", "seconds", "cost_usd", "notional",
        "prompt", "reply", "error", "refused", "label", "label_note", "scenario_arm",
        "input_tokens", "output_tokens", "metric", "value",
    ],
    "ledger": [*_BATCH, "purpose", "reserved_usd", "cost_usd", "confirmed", "notional"],
}  # fmt: skip
_FORMULA_STARTS = ("=", "+", "-", "@")


def save(
    investigation: Investigation,
    path: Path,
    kind: Format | None = None,
    table: Table = "runs",
    names: Sequence[str] = (),
) -> None:
    limited_to(investigation, names)  # A wrong name must not cost the file that is there.
    if not (kind := kind or _SUFFIXES.get(path.suffix.lower())):
        raise InputError(
            f"{shown(path)}: name it {', '.join(_SUFFIXES)}, or give `--format`.", file=path
        )
    # Excel reads a CSV file as UTF-8 only if it starts with a byte-order mark.
    with open_report(investigation, path, "utf-8-sig" if kind == "csv" else "utf-8") as out:
        write(investigation, out, kind, table, names)


def write(
    investigation: Investigation, out: TextIO, kind: Format, table: Table, names: Sequence[str] = ()
) -> None:
    """Writes the report or the export. Given `names`, it covers only those."""
    if kind in ("markdown", "html"):
        page = html.page if kind == "html" else markdown.page
        out.write(page(title_of(investigation), write_up(investigation, names)))
        return
    investigation = limited_to(investigation, names)
    with closing(Store(investigation.root, create=False)) as store:
        columns = _columns_of(store, investigation, table)
        found = _runs(store, investigation) if table == "runs" else _calls(store, investigation)
        rows = ({column: row.get(column) for column in columns} for row in found)
        if kind == "csv":
            writer = csv.writer(out)
            writer.writerow(map(_cell, columns))
            writer.writerows(map(_cell, row.values()) for row in rows)
        else:
            out.writelines(json.dumps(row, default=float) + "\n" for row in rows)


def _columns_of(store: Store, investigation: Investigation, table: Table) -> list[str]:
    """The table's own columns, and for runs those of every file of rows that was run."""
    if table != "runs":
        return COLUMNS[table]
    rows = (row for batch in investigation.batches for row in input_rows.of_batch(store, batch.id))
    return [*COLUMNS[table], *dict.fromkeys(name for row in rows for name in _of_row(row))]


def _cell(value: object) -> object:
    if isinstance(value, Decimal):
        return f"{value:f}"
    if not isinstance(value, str | list):
        return value
    text = printable(value if isinstance(value, str) else "; ".join(value))
    # The apostrophe makes a spreadsheet show a formula instead of running it.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _runs(store: Store, investigation: Investigation) -> Iterator[Row]:
    """A row per run and case. Cost and tokens stand on a run's first row, so that they add up."""
    for batch in investigation.batches:
        metrics = {case.name: case.metric for case in batch.design.cases}
        labels = labels_of_runs(store, batch.id, investigation.notebook.labels)
        for number in runs.ids_in(store, batch.id):
            run = runs.get(store, number)
            row = {
                **vars(run),
                **_origin(batch.name, batch.hypothesis, batch.scenario, run.id, run.started),
                "outcome": grades.worst_outcome(run.state, ()),
                "scenario_arm": batch.design.true_arm(run.arm),
                "cost_usd": run.cost,
                "notional": bool(batch.spend.notional),
                "prompt": run.request["turns"][-1]["content"],
                **label_json(labels.get(number)),
            }
            newest = {grade.case: grade for grade in grades.of_run(store, number)}.values()
            graded = [_of_grade(grade, metrics.get(grade.case)) for grade in newest]
            inputs = input_rows.of_run(store, batch.id, run.input, run.row)
            for index, cells in enumerate(graded or [{}]):
                # A run that no case graded takes the row as the first case has it.
                own = [each for each in inputs if cells.get("case") in (each.case, None)]
                cells.update(_of_row(own[0]) if own else {})
                yield row | cells | ({"cost_usd": None} if index else _tokens(run))


def _of_grade(grade: Grade, metric: Metric | None) -> Row:
    cells = {"case": grade.case, "outcome": grade.outcome, "fired": list(map(str, grade.fired))}
    return cells | {"metric": metric, "value": grade.value}


def _tokens(run: StoredRun) -> Row:
    """A run's tokens. Those sent include those read from a cache or written to it."""
    tokens = run.details.get("tokens") or {}
    sent = sum(tokens.get(kind) or 0 for kind in INPUT_TOKENS)
    return {"input_tokens": sent, "output_tokens": tokens.get("output")} if tokens else {}


def _of_row(row: InputRow) -> Row:
    """An input row's cells, prefixed so that they cannot clash with the export's own columns."""
    cells = {f"row.{column}": value for column, value in row.cells.items()}
    return {"row": row.name, "expected": row.expected, **cells}


def _calls(store: Store, investigation: Investigation) -> Iterator[Row]:
    """A row per call; and one per batch that only the notebook knows."""
    stored = {x.id: x for x in (*investigation.batches, *investigation.recorders)}
    uids = {batch.uid for batch in stored.values()}
    for finding in (each for each in investigation.notebook.findings if each.uid not in uids):
        ended = finding.at.timestamp()
        yield {
            **_origin(finding.batch, finding.hypothesis, finding.scenario, None, ended),
            "purpose": "batch",
            "cost_usd": finding.cost_usd,
            "confirmed": not finding.unconfirmed_usd,
            "notional": bool(finding.notional_usd),
        }
    for call in ledger.calls(store):
        if batch := stored.get(call.batch):
            unsettled = None if batch.alive else call.reserved
            yield {
                **vars(call),
                **_origin(batch.name, batch.hypothesis, batch.account, call.run, call.at),
                "reserved_usd": call.reserved,
                "cost_usd": unsettled if call.cost is None else call.cost,
            }


def _origin(batch: str, hypothesis: str | None, scenario: str, run: int | None, at: float) -> Row:
    """The cells that every row starts with."""
    when = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
    return dict(zip(_BATCH, (batch, hypothesis, scenario, run, when), strict=True))
