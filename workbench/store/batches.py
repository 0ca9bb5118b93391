"""Batches, and the file lock that shows whether a batch's process still lives."""

import fcntl
import json
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal

from workbench.common.errors import InputError, suggest
from workbench.common.money import Spend
from workbench.evidence.design import Decision, Design, Status, Stop
from workbench.store.database import Store, dollars

# "wait" lets runs in flight finish; "now" cuts them off.
StopRequest = Literal["wait", "now"]
_JSON = ("options", "design", "files", "result")
_SELECT = """SELECT *, (
    SELECT coalesce(sum(call.reserved), 0) FROM call
    WHERE call.batch = batch.id AND call.cost IS NULL AND call.notional
) AS notional_in_flight FROM batch"""


@dataclass
class Result:
    """What the engine has concluded so far, so that no view has to build a stopping rule."""

    decisions: dict[str, Decision] = field(default_factory=dict)
    status: Status | None = None
    fisher_p: dict[str, float] = field(default_factory=dict)
    runs_left: tuple[int, int] = (0, 0)  # The fewest and the most.
    why_stopped: str = ""
    warnings: list[str] = field(default_factory=list)
    # What a gate, a search or a calibration adds.
    extra: dict[str, Any] = field(default_factory=dict)


class Batch:
    """One row, as it was when read."""

    def __init__(self, row: Mapping[str, Any], alive: bool) -> None:
        self._row = row
        self.alive = alive
        self.id: int = row["id"]
        self.name = f"B{self.id}"
        self.uid: str = row["uid"]
        self.command: str = row["command"]
        self.scenario: str = row["scenario"]
        self.account: str = row["account"]
        self.file: str = row["file"]
        self.hypothesis: str | None = row["hypothesis"]
        self.fingerprint: str = row["fingerprint"]
        self.created: float = row["created"]
        self.started: float | None = row["started"]
        self.ended: float | None = row["ended"]
        self.stop: Stop | None = row["stop"] or (None if alive else "interrupted")
        self.stop_requested: StopRequest | None = row["stop_requested"]
        self.progress: str = row["progress"]
        self.exploratory = bool(row["exploratory"])
        self.recorded = bool(row["recorded"])
        self.changes: int = row["changes"]

    @property
    def unfinished(self) -> bool:
        return not self.alive and not (self.stop in ("finished", "decided") and self.recorded)

    def ended_by(self, stop: Stop) -> "Batch":
        """As it will be once that stop is stored."""
        return Batch({**self._row, "stop": stop}, alive=False)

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
        return Design.from_dict(json.loads(self._row["design"]))

    @cached_property
    def options(self) -> dict[str, Any]:
        return dict(json.loads(self._row["options"]))

    @cached_property
    def files(self) -> dict[str, str]:
        return dict(json.loads(self._row["files"]))

    @cached_property
    def result(self) -> Result:
        result = Result(**json.loads(self._row["result"]))
        stored: dict[str, Any] = result.decisions
        result.decisions = {name: Decision(**each) for name, each in stored.items()}
        return result


def new_uid() -> str:
    return uuid.uuid4().hex[:12]


def create(store: Store, uid: str, *, after: int = 0, **columns: Any) -> Batch:
    """Its id is above `after`, so that a clone carries on from the notebook's numbers."""
    columns = _encoded({"uid": uid, "created": time.time(), **columns})
    with store.writing():
        number = store.execute(
            f"INSERT INTO batch (id, {', '.join(columns)}) "
            f"SELECT max(coalesce(max(id), 0), ?) + 1{', ?' * len(columns)} FROM batch",
            after,
            *columns.values(),
        )
    return get(store, number)


def update(store: Store, batch: int, **columns: Any) -> None:
    settings = ", ".join(f"{name} = ?" for name in columns)
    store.execute(f"UPDATE batch SET {settings} WHERE id = ?", *_encoded(columns).values(), batch)


def get(store: Store, number: int) -> Batch:
    return select(store, "id = ?", number)[0]


def named(store: Store, name: str) -> Batch:
    found = select(store, "'B' || id = ?", "B" + name.upper().removeprefix("B"))
    if not found:
        known = [batch.name for batch in select(store)[::-1]]
        raise InputError(f"There is no batch `{name}` here. {suggest(name, known, 'batches')}")
    return found[0]


def select(store: Store, where: str = "1", *values: object) -> list[Batch]:
    """Oldest first."""
    batches = []
    for row in store.rows(f"{_SELECT} WHERE {where} ORDER BY id", *values):
        alive = row["stop"] is None and _is_held(store, row["uid"])
        if row["stop"] is None and not alive:
            # It may have ended cleanly between the query and the look at its lock.
            row = store.rows(f"{_SELECT} WHERE id = ?", row["id"])[0]
        batches.append(Batch(row, alive))
    return batches


def running(store: Store) -> list[Batch]:
    return [batch for batch in select(store, "stop IS NULL") if batch.alive]


def stop_requested(store: Store, batch: int) -> StopRequest | None:
    rows = store.rows("SELECT stop_requested FROM batch WHERE id = ?", batch)
    request: StopRequest | None = rows[0][0]
    return request


@contextmanager
def holding(store: Store, uid: str) -> Iterator[None]:
    """Marks the batch as alive. The system drops the lock however the process ends."""
    (store.folder / "locks").mkdir(exist_ok=True)
    with (store.folder / "locks" / uid).open("a") as lock:
        # A viewer's look takes the lock for an instant, so one refusal proves nothing.
        for _ in range(50):
            if _locked(lock, fcntl.LOCK_EX):
                break
            time.sleep(0.01)
        else:
            raise InputError("That batch is still running. Wait for it, or run `workbench stop`.")
        yield


def _is_held(store: Store, uid: str) -> bool:
    try:
        with (store.folder / "locks" / uid).open() as lock:
            return not _locked(lock, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _locked(file: Any, how: int) -> bool:
    try:
        fcntl.flock(file, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _shallow(value: Any) -> dict[str, Any]:
    """`asdict` copies all that it meets, which is slow for thousands of cases."""
    return {each.name: getattr(value, each.name) for each in fields(value)}


def _encoded(columns: dict[str, Any]) -> dict[str, Any]:
    return {
        name: json.dumps(value, default=_shallow) if name in _JSON else value
        for name, value in columns.items()
    }
