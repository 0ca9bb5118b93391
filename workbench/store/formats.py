"""Brings a database to today's format. A new store takes the same steps, from nothing."""

import json
import sqlite3
from functools import cache
from pathlib import Path
from typing import Any

from workbench.store.checks import passes_column

FORMAT = 4

# Only a measurement's parameters said that it ran the proposed arm.
_NAME_ONLY_ARMS = """UPDATE batch_record SET design = json_set(design, '$.only_arm', 'proposed')
WHERE batch IN (SELECT id FROM batch WHERE json_extract(parameters, '$.arm') = 'proposed')"""


def upgrade(db: sqlite3.Connection, found: int) -> None:
    """Upgrades from the format that was found, in one transaction: a kill leaves it as it was."""
    if found or db.execute("SELECT 1 FROM sqlite_master").fetchall():
        _take_steps(db, found)
    else:
        _empty_store().backup(db)


@cache
def _empty_store() -> sqlite3.Connection:
    """A store to copy. The steps are slow, since each reads the whole schema again."""
    db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    _take_steps(db, 0)
    return db


def _take_steps(db: sqlite3.Connection, found: int) -> None:
    steps = [Path(__file__).with_name(f"schema_{n}.sql") for n in range(found + 1, FORMAT + 1)]
    with db:
        db.executescript("BEGIN IMMEDIATE;" + "".join(step.read_text() for step in steps))
        if found == 1:
            for batch in db.execute(
                "SELECT * FROM batch JOIN batch_record ON batch = id"
            ).fetchall():
                columns = {k: json.dumps(v) for k, v in _columns_of_format_2(batch).items()}
                record = [columns.pop("result"), columns.pop("details"), batch["id"]]
                db.execute(
                    "UPDATE batch_record SET result = ?, details = ? WHERE batch = ?", record
                )
                settings = ", ".join(f"{name} = ?" for name in columns)
                values = [*columns.values(), batch["id"]]
                db.execute(f"UPDATE batch SET {settings} WHERE id = ?", values)
        if found < 3:
            _rewrite_for_format_3(db)
        db.execute(_NAME_ONLY_ARMS)
        db.execute(f"PRAGMA user_version = {FORMAT}")


def _rewrite_for_format_3(db: sqlite3.Connection) -> None:
    for number, stored in db.execute("SELECT batch, result FROM batch_record").fetchall():
        result = json.dumps(_result_of_format_3(json.loads(stored)))
        db.execute("UPDATE batch_record SET result = ? WHERE batch = ?", [result, number])
    db.create_function("fired_of_format_3", 1, _fired_of_format_3)
    db.execute("UPDATE grade SET fired = fired_of_format_3(checks) WHERE fired != '[]'")
    db.create_function("passes_of", 2, passes_column)
    db.execute("UPDATE grade SET passes = passes_of(checks, value)")


def _result_of_format_3(result: dict[str, Any]) -> dict[str, Any]:
    """Makes a record of each sentence. Nothing is guessed from its words."""
    doubts = [{"kind": "earlier_release", "text": text} for text in result.pop("warnings", [])]
    stop_advice = {"text": result.pop("why_stopped", "")}
    return {**result, "doubts": doubts, "stop_advice": stop_advice}


def _fired_of_format_3(checks: str) -> str:
    """Lists each grader apart from its lines, which were stored as "grader: line"."""
    failed = [check for check in json.loads(checks) if check["outcome"] == "fail"]
    fired = [(check["grader"], None) for check in failed]
    fired += [(check["grader"], line) for check in failed for line in check["lines"]]
    return json.dumps(list(dict.fromkeys(fired)))


def _columns_of_format_2(batch: sqlite3.Row) -> dict[str, Any]:
    """Sorts out what format 1 kept, for every command alike, in `source` and `extra`."""
    options, result = json.loads(batch["options"]), json.loads(batch["result"])
    source, extra = options.pop("source"), result.pop("extra", {})
    arm, own_budget = options.pop("arm"), options.pop("own_budget")
    if "promptdiff" in source:
        without_file = source.get("flags_only", False)
        options["flags"] = {"keys": source["promptdiff"], "without_file": without_file}

    parameters, details = {}, {}
    match batch["command"]:
        case "measure":
            parameters = {"arm": arm}
        case "gate":
            parameters = {"change": source["gate"]}
        case "blame":
            parameters = {**source["blame"], "commits": source.get("gate")}
            details = extra.get("blame", {})
        case "calibrate" if extra:
            # Only the summary has this number, as in "Calibrated 1,200 examples, …".
            examples = int(extra["summary"].split()[1].replace(",", ""))
            details = {"examples": examples, "problems": extra["problems"]}

    places = source.get("exports", {})
    exports = {"receipts": places.pop("receipts", None)}
    if "title" in source:
        exports["promptdiff"] = {"title": source["title"], **places}
    return {
        "options": options,
        "result": result,
        "parameters": parameters,
        "details": details,
        "exports": exports,
        "own_budget": int(own_budget),
        "in_notebook": int(batch["hypothesis"] is not None),
    }
