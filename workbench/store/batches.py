"""Writes and reads batches.

A use of `workbench record` has a row here too, for the ledger and the caps. It has no design and no
runs, and its id is negative, so that it takes no batch's number. `select` leaves those rows out.
"""

import json
import shlex
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, TypeVar, cast, get_args

from pydantic import TypeAdapter

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError, suggest
from workbench.common.fingerprints import Fingerprint
from workbench.common.money import Spend
from workbench.common.next_steps import Advice
from workbench.evidence.decisions import Decision
from workbench.evidence.design import Design, Metric, Status, Stop
from workbench.store import locks
from workbench.store.database import Store, dollars

# "wait" lets runs in flight finish; "now" cuts them off.
StopRequest = Literal["wait", "now"]
# The columns that hold a typed record, as JSON.
RecordColumn = Literal["result", "options", "parameters", "details", "exports", "scripts"]
_Stored = TypeVar("_Stored")

RECORD = "record"  # The command, and the one account that all its uses spend from.
# The gate goes on checking changes long after an investigation, so it spends outside that cap.
GATE = "gate"

_JSON = ("design", "files", *get_args(RecordColumn))
_IN_RECORD = ("design", "files", "result", "details")
_SELECT = """SELECT *, (
    SELECT coalesce(sum(call.reserved), 0) FROM call
    WHERE call.batch = batch.id AND call.cost IS NULL AND call.notional
) AS notional_in_flight FROM batch LEFT JOIN batch_record ON batch_record.batch = batch.id"""


@dataclass
class StoredResult:
    """What the engine has concluded so far, so that no view has to build a stopping rule."""

    # By case. A row of a `cases_file` has none until it has a run.
    decisions: dict[str, Decision] = field(default_factory=dict)
    groups: dict[str, Decision] = field(default_factory=dict)  # On each of `Design.groups`.
    broad_drop: bool = False  # Whether the regression cases together pass less often.
    status: Status | None = None
    beaten_by: str | None = None  # The supported rival behind which it left a race unsettled.
    broad_drop_metric: Metric | None = None  # What got worse in a broad drop, if not passes.
    fisher_p: dict[str, float] = field(default_factory=dict)
    runs_left: tuple[int, int] = (0, 0)  # The fewest and the most.
    stop_advice: Advice = field(default_factory=Advice)  # Why it stopped, and how to go on.
    doubts: list[Doubt] = field(default_factory=list)

    @property
    def why_stopped(self) -> str:
        return str(self.stop_advice)


class Batch:
    """One row, as it was when read."""

    def __init__(self, row: Mapping[str, Any], alive: bool) -> None:
        self._row = row
        self.alive = alive
        self.id: int = row["id"]
        self.name = f"B{self.id}" if self.id > 0 else RECORD
        self.uid: str = row["uid"]
        self.command: str = row["command"]
        self.scenario: str = row["scenario"]
        self.account: str = row["account"]
        self.file: str = row["file"]
        self.hypothesis: str | None = row["hypothesis"]
        self.fingerprint = Fingerprint.from_stored(row["fingerprint"])
        self.created: float = row["created"]
        self.started: float | None = row["started"]
        self.ended: float | None = row["ended"]
        self.stop: Stop | None = row["stop"] or (None if alive else "interrupted")
        self.stop_requested: StopRequest | None = row["stop_requested"]
        self.progress: str = row["progress"]
        self.exploratory = bool(row["exploratory"])
        self.recorded = bool(row["recorded"])
        self.own_budget = bool(row["own_budget"])
        self.in_notebook = bool(row["in_notebook"])
        self.claim: str | None = row["claim"]
        self.race: str | None = row["race"]
        self.together: str | None = row["together"]
        self.stop_before_regrade: Stop | None = row["stop_before_regrade"]
        self.changes: int = row["changes"]
        self.cell: str | None = None  # Set if it stands for one cell of a grid.

    def refuse_if_alive(self) -> None:
        if self.alive:
            raise InputError(f"{self.name} is still running. Run `workbench` to watch it.")

    @property
    def seconds(self) -> float:
        """How long it has run. Pauses and regrades are not in it."""
        before: float = self._row["seconds"]
        if self.alive and self.started and not self.stop_before_regrade:
            return before + time.time() - self.started
        return before

    @property
    def status(self) -> Status | None:
        """What it has made of its hypothesis so far. A void test settles nothing."""
        result = self.result
        return (
            "inconclusive"
            if result.status and any(x.voids for x in result.doubts)
            else result.status
        )

    @property
    def ran_to_its_end(self) -> bool:
        """Whether it stopped because it needed no more runs."""
        return self.stop in ("finished", "decided")

    @property
    def unfinished(self) -> bool:
        """Whether `resume` has something to do: more runs, or recording the finding."""
        is_done = self.ran_to_its_end and self.recorded
        return not (self.alive or is_done or self.ends_with_its_call)

    @property
    def in_investigation(self) -> bool:
        """Whether the investigation's cap covers it."""
        return self.command != GATE

    @cached_property
    def ends_with_its_call(self) -> bool:
        """Whether it runs forks of a Python program's functions, which nothing can bring back."""
        return bool((json.loads(self._row["options"]).get("flags") or {}).get("stand_ins"))

    @property
    def written(self) -> tuple[object, ...]:
        """All that its procedure has stored, undecoded. It differs whenever that has changed."""
        return self._row["result"], self._row["details"], self.hypothesis

    def ended_by(self, stop: Stop) -> "Batch":
        """As it will be once that stop is stored."""
        return Batch({**self._row, "stop": stop}, alive=False)

    def without_quotes(self) -> "Batch":
        """The same, with each doubt in the words that may be committed."""
        doubts = [replace(x, text=x.to_commit or x.text) for x in self.result.doubts]
        return self.with_doubts(doubts)

    def with_doubts(self, doubts: list[Doubt]) -> "Batch":
        batch = Batch(self._row, self.alive)
        batch.result = replace(self.result, doubts=doubts)
        return batch

    def of_cell(self, arm: str) -> "Batch":
        """One cell of a grid, as if the batch had measured only that arm."""
        batch = Batch({**self._row, "command": "measure", "parameters": "{}"}, self.alive)
        batch.design = replace(
            self.design, arms=(arm,), only_arm=arm, grid={}, cell_settings={}, cell_prices={}
        )
        batch.cell = arm
        return batch

    @property
    def as_arguments(self) -> str:
        """How `rows` and `show` are told to look at it."""
        return shlex.join([self.name, "--arm", self.cell]) if self.cell else self.name

    @property
    def has_runs(self) -> bool:
        """Whether it made any or, as a grid may, finished on stored ones alone."""
        return bool(self.spend.runs or (self.ran_to_its_end and self.command == "grid"))

    @cached_property
    def spend(self) -> Spend:
        row = self._row
        # What a dead process had in flight has an unknown bill.
        lost = 0 if self.alive else row["reserved"]
        return Spend(
            dollars(row["cost"] + lost),
            dollars(row["unconfirmed"] + lost),
            dollars(row["notional"] + (row["notional_in_flight"] if lost else 0)),
            dollars(row["reserved"] - lost),
            row["runs"],
        )

    @cached_property
    def design(self) -> Design:
        return _design_in(self._row["design"])

    def read(self, column: RecordColumn, record: type[_Stored]) -> _Stored:
        """The record in that column, checked against its type."""
        read: _Stored = _reader(cast(type, record)).validate_json(self._row[column])
        return read

    @cached_property
    def files(self) -> dict[str, str]:
        return dict(json.loads(self._row["files"]))

    @cached_property
    def result(self) -> StoredResult:
        return self.read("result", StoredResult)


def new_uid() -> str:
    return uuid.uuid4().hex[:12]


def create(store: Store, uid: str, *, after: int = 0, **columns: Any) -> Batch:
    """Adds a batch. Its id is above `after`, so that a clone carries on from the notebook's."""
    unused = {"unused_design": "", "unused_files": ""}
    columns = _encoded({"uid": uid, "created": time.time(), **unused, **columns})
    record = columns.pop("design"), columns.pop("files")
    with store.writing():
        number = store.execute(
            f"INSERT INTO batch (id, {', '.join(columns)}) "
            f"SELECT max(coalesce(max(id), 0), ?) + 1{', ?' * len(columns)} FROM batch",
            after,
            *columns.values(),
        )
        store.execute(
            "INSERT INTO batch_record (batch, design, files) VALUES (?, ?, ?)", number, *record
        )
    return get(store, number)


def create_recorder(store: Store, uid: str, log: str, parameters: object) -> Batch:
    """Adds the row under which `workbench record` spends, as it writes this log."""
    number = store.execute(
        "INSERT INTO batch (id, uid, command, scenario, account, file, parameters, created, "
        "options, fingerprint, unused_design, unused_files) "
        "SELECT min(coalesce(min(id), 0), 0) - 1, ?1, ?2, ?2, ?2, ?3, ?4, ?5, '{}', '', '', '' "
        "FROM batch",
        uid,
        RECORD,
        log,
        json.dumps(parameters, default=_plain),
        time.time(),
    )
    return spenders(store, "id = ?", number)[0]


def update(store: Store, batch: int, **columns: Any) -> None:
    """Sets columns of `batch` or of `batch_record`. To set some of each, use a transaction."""
    own = _encoded(columns)
    record = {name: own.pop(name) for name in _IN_RECORD if name in own}
    for table, key, values in (("batch", "id", own), ("batch_record", "batch", record)):
        if settings := ", ".join(f"{name} = ?" for name in values):
            store.execute(f"UPDATE {table} SET {settings} WHERE {key} = ?", *values.values(), batch)


def get(store: Store, number: int) -> Batch:
    return select(store, "id = ?", number)[0]


def named(store: Store, name: str) -> Batch:
    """The batch with a name such as B1, or B1-3fa where the notebook has several B1s."""
    number, _, mark = name.upper().removeprefix("B").partition("-")
    found = [
        x for x in select(store, "'B' || id = ?", f"B{number}") if x.uid.startswith(mark.lower())
    ]
    if not found:
        known = [batch.name for batch in select(store)[::-1]]
        raise InputError(f"There is no batch `{name}` here. {suggest(name, known, 'batches')}")
    return found[0]


def select(store: Store, where: str = "1", *values: object) -> list[Batch]:
    """The batches that meet this SQL condition, oldest first."""
    return spenders(store, f"id > 0 AND ({where})", *values)


def recorders(store: Store) -> list[Batch]:
    """The uses of `workbench record`, newest first. The `file` of each is its log."""
    return spenders(store, "id < 0")


def spenders(store: Store, where: str, *values: object) -> list[Batch]:
    """Both batches and recorders."""
    batches = []
    for row in store.rows(f"{_SELECT} WHERE {where} ORDER BY id", *values):
        alive = row["stop"] is None and locks.is_held(store.folder, row["uid"])
        if row["stop"] is None and not alive:
            # It may have ended cleanly between the query and the look at its lock.
            row = store.rows(f"{_SELECT} WHERE id = ?", row["id"])[0]
        batches.append(Batch(row, alive))
    return batches


def of_scenario(store: Store, scenario: str, file: str) -> list[Batch]:
    """The batches of the scenario with this id, and those that its file ran under another."""
    return select(store, "scenario = ? OR file = ?", scenario, file)


def accounts_like(store: Store, batch: Batch) -> set[str]:
    """The accounts of later batches that send what this one does."""
    later = "SELECT account, fingerprint FROM batch WHERE id > ? AND NOT own_budget"
    return {
        account
        for account, stored in store.rows(later, batch.id)
        if Fingerprint.from_stored(stored).runs == batch.fingerprint.runs
    }


def of_race(store: Store, race: str) -> list[Batch]:
    return select(store, "race = ?", race)


def is_alive(store: Store, batch: int) -> bool:
    """As `Batch.alive`, without reading the whole batch."""
    ((uid, stop),) = store.rows("SELECT uid, stop FROM batch WHERE id = ?", batch)
    return stop is None and locks.is_held(store.folder, uid)


def running(store: Store) -> list[Batch]:
    return [batch for batch in select(store, "stop IS NULL") if batch.alive]


def stop_requested(store: Store, batch: int) -> StopRequest | None:
    rows = store.rows("SELECT stop_requested FROM batch WHERE id = ?", batch)
    request: StopRequest | None = rows[0][0]
    return request


def asked_to_stop(store: Store) -> set[int]:
    """The ids of the batches that have a request to stop, and have yet to obey it."""
    asked = "SELECT id FROM batch WHERE stop IS NULL AND stop_requested IS NOT NULL"
    return {number for (number,) in store.rows(asked)}


@lru_cache(maxsize=4)  # A batch is read again and again, and may have thousands of cases.
def _design_in(stored: str) -> Design:
    return Design.from_dict(json.loads(stored))


def _plain(value: Any) -> Any:
    """A record or a path as JSON holds it. `asdict` would copy thousands of cases on the way."""
    if isinstance(value, Path):
        return str(value)
    return {name: getattr(value, name) for name in _field_names(cast(type, type(value)))}


@cache
def _field_names(record: type) -> list[str]:
    return [each.name for each in fields(record)]


def _encoded(columns: dict[str, Any]) -> dict[str, Any]:
    return {
        name: json.dumps(value, default=_plain) if name in _JSON else value
        for name, value in columns.items()
    }


@cache
def _reader(record: type) -> "TypeAdapter[Any]":
    return TypeAdapter(record)
