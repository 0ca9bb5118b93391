"""Writes runs, and reads one run whole.

The store gives out no text of a run on a held-back row, so that no view has to check. What only a
person would read is never stored: the row, and what graders and programs say of it. What a regrade
needs is stored, and only `get_to_grade` returns it.
"""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from workbench.evidence.design import Outcome
from workbench.store import texts
from workbench.store.database import Store, dollars

# running → replied → graded; or failed (the runner broke), which `resume` turns into retried;
# or lost (stopped or killed before the reply was whole, or made while one of its files differed).
State = Literal["running", "replied", "graded", "failed", "retried", "lost"]
# A model can drift, so a stored run stands in for a new one only for this long.
STORED_FOR_S = 24 * 3600
NO_CLEAR_ANSWER = "no clear answer"  # The line that `answer` counts such a failure under.
HELD_BACK = "(held back)"  # Stands in for each text of a run on a held-back row.
_COPIED = "request, started, seconds, cut, refused, model, details, reply"


@dataclass(frozen=True)
class Check:
    """The result on one run of one grader, or of one of its fields. Users import it from here."""

    grader: str
    outcome: Outcome
    detail: str = ""
    # The distinct lines that it printed on stderr, which are counted across runs.
    lines: list[str] = field(default_factory=list)
    # The text that made it fire, for highlighting.
    matched: list[str] = field(default_factory=list)
    # A judge's score, from 0 to 1.
    judged: float | None = None
    # The error that the grader's program ended in, if it failed with a traceback.
    crash: str | None = None
    # What it compared the reply with, if it expects one value.
    expected: str | None = None
    # The start of what it read in the reply, spelt as expected if that was right. Beside an
    # `expected`, None means that the reply had no clear answer, or no such field.
    given: str | None = None
    # A literal rule failed a reply that `answer` would pass.
    only_in_form: bool = False
    # The score from 0 to 1 that a Python grader returned, or the share of its fields that passed.
    score: float | None = None
    # How much it counts in the run's score, beside the case's other graders.
    weight: float = 1.0
    # For `fields`: a check of each field, with the field's name as its `grader`.
    parts: list["Check"] = field(default_factory=list)
    # What it read may be the expected value, written another way.
    in_other_form: bool = False

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Check":
        keys: dict[str, Any] = {**stored, "parts": [*map(cls.from_json, stored.get("parts", ()))]}
        return cls(**keys)

    def without_text(self) -> "Check":
        """Just its outcome and its scores."""
        return Check(
            self.grader,
            self.outcome,
            HELD_BACK,
            judged=self.judged,
            crash=self.crash and HELD_BACK,
            score=self.score,
            weight=self.weight,
            parts=[part.without_text() for part in self.parts],
        )

    @property
    def earned(self) -> float:
        """Its score from 0 to 1: the grader's own, or else 1 for a pass and 0 for a failure."""
        own = self.score if self.judged is None else self.judged
        if own is not None:
            return own
        return 1.0 if self.outcome == "pass" else 0.0


@dataclass(frozen=True)
class StoredRun:
    id: int
    batch: int
    arm: str
    input: str
    row: int | None  # In a dataset.
    place: int | None
    origin: int | None
    state: State
    started: float
    seconds: float | None
    cost: Decimal
    cut: bool
    refused: bool
    error: str | None
    model: str | None
    reply: str
    request: dict[str, Any]
    # "tokens", "steps" (how many), "tool_calls" (of a run of one step), "transcript",
    # "unheard" (see `Unheard`), "least_reserved" (USD, for the dearest of its calls),
    # "unlike_recording" (how many steps), "fixture" (a snapshot), "changed" and "deleted" (files),
    # "replayed" (how many steps), "not_replaced", "overridden", "system_unread", "tools_offered",
    # "tools_called".
    details: dict[str, Any]
    artifacts: Path
    text_withheld: bool = False  # Because its row is held back.

    @property
    def files_written(self) -> list[str]:
        return list(self.details.get("changed", ()))


def artifacts_folder(store: Store, run: int) -> Path:
    return store.folder / "runs" / str(run)


def has_request(store: Store, digest: str) -> bool:
    return bool(store.rows("SELECT 1 FROM request WHERE digest = ?", digest))


def keep_request(
    store: Store, digest: str, request: Mapping[str, Any], common: Sequence[str]
) -> None:
    """Stores a request that is new. `common` is as for `texts.cut_out`."""
    body = {key: value for key, value in request.items() if key != "system"}
    system = texts.keep(store, json.dumps(request["system"]), common)
    rest, cuts = texts.cut_out(store, json.dumps(body), common)
    store.execute("INSERT INTO request VALUES (?, ?, ?, ?)", digest, rest, system, cuts)


def start(store: Store, batch: int, digest: str, **where: object) -> int:
    """Adds a run of a stored request, and returns its id.

    `where` is its arm and input, and in a dataset its row.
    """
    columns = {"batch": batch, "request": digest, "started": time.time(), **where}
    marks = ", ".join("?" for _ in columns)
    return store.execute(
        f"INSERT INTO run ({', '.join(columns)}) VALUES ({marks})", *columns.values()
    )


def update(store: Store, run: int, **columns: object) -> None:
    settings = ", ".join(f"{name} = ?" for name in columns)
    store.execute(f"UPDATE run SET {settings} WHERE id = ?", *columns.values(), run)


def is_held_back(store: Store, run: int | None) -> bool:
    return bool(store.rows("SELECT 1 FROM run WHERE id = ? AND held_back", run))


def answer_to(store: Store, question: str) -> str | None:
    """A judge's stored reply, if it was asked this before."""
    rows = store.rows("SELECT reply FROM answer WHERE question = ?", question)
    return str(rows[0][0]) if rows else None


def keep_answer(store: Store, question: str, reply: str) -> None:
    store.execute("INSERT OR IGNORE INTO answer VALUES (?, ?)", question, reply)


def any_failed(store: Store, batch: int) -> bool:
    return bool(store.rows("SELECT 1 FROM run WHERE batch = ? AND state = 'failed' LIMIT 1", batch))


def exists(store: Store, run: int) -> bool:
    return bool(store.rows("SELECT 1 FROM run WHERE id = ?", run))


def retry_failed(store: Store, batch: int) -> None:
    store.execute("UPDATE run SET state = 'retried' WHERE batch = ? AND state = 'failed'", batch)


def next_stored(store: Store, batch: int, arm: str, digest: str, *, of_any_age: bool) -> int | None:
    """The latest batch's first run of this request of which this batch has no copy yet.

    So a row's second pass gets another run than its first. How a run was graded plays no part.
    """
    rows = store.rows(
        "SELECT id FROM run WHERE request = ? AND arm = ? AND batch != ? AND origin IS NULL "
        "AND state IN ('replied', 'graded') AND started > ? AND NOT EXISTS (SELECT 1 FROM run AS "
        "copy WHERE copy.origin = run.id AND copy.batch = ? AND copy.state != 'lost') "
        "ORDER BY batch DESC, id LIMIT 1",
        digest,
        arm,
        batch,
        0 if of_any_age else time.time() - STORED_FOR_S,
        batch,
    )
    return int(rows[0][0]) if rows else None


def not_yet_copied(
    store: Store, batch: int, digest: str, sources: Sequence[int], arm: str | None, most: int
) -> list[int]:
    """As `next_stored`, but of any age, from these batches alone, and in any arm unless given."""
    rows = store.rows(
        "SELECT id FROM run INDEXED BY run_by_request WHERE request = ?1 AND origin IS NULL "
        "AND arm = coalesce(?2, arm) AND batch IN (SELECT value FROM json_each(?3)) "
        "AND state IN ('replied', 'graded') AND NOT EXISTS (SELECT 1 FROM run AS copy "
        "WHERE copy.origin = run.id AND +copy.batch = ?4 AND copy.state != 'lost') "
        "ORDER BY batch DESC, id LIMIT ?5",
        digest,
        arm,
        json.dumps(list(sources)),
        batch,
        most,
    )
    return [run for (run,) in rows]


def copies_in(store: Store, batch: int) -> tuple[int, float | None]:
    """How many of a batch's runs are copies, and when the oldest of those was made."""
    ((copies, oldest),) = store.rows(
        "SELECT count(*), min(started) FROM run WHERE batch = ? AND origin IS NOT NULL "
        "AND state != 'lost'",
        batch,
    )
    return copies, oldest


def keep(store: Store, batch: int, earlier: int, input_: str) -> None:
    """Copies an earlier batch's runs of one input into the batch, in order and errors included."""
    copied = f"arm, input, row, place, held_back, error, {_COPIED}"
    store.execute(
        f"INSERT INTO run (batch, origin, state, {copied}) SELECT ?, coalesce(origin, id), "
        f"iif(state = 'graded', 'replied', state), {copied} FROM run WHERE batch = ? AND input = ? "
        "AND state IN ('replied', 'graded', 'failed', 'retried') AND NOT excused ORDER BY id",
        batch,
        earlier,
        input_,
    )


def ids_in(store: Store, batch: int) -> list[int]:
    return [run for (run,) in store.rows("SELECT id FROM run WHERE batch = ? ORDER BY id", batch)]


def request_digest(store: Store, run: int) -> str:
    return str(store.rows("SELECT request FROM run WHERE id = ?", run)[0][0])


def get(store: Store, run: int) -> StoredRun:
    """A run as it may be shown. On a held-back row it has its figures, but no text or files."""
    whole = get_to_grade(store, run)
    if not is_held_back(store, run):
        return whole
    turns = [{"role": "user", "content": HELD_BACK}]
    return replace(
        whole,
        request={"settings": {}, "system": HELD_BACK, "turns": turns, "images": []},
        reply=HELD_BACK,
        error=whole.error and HELD_BACK,
        details={key: whole.details[key] for key in ("tokens", "steps") if key in whole.details},
        artifacts=artifacts_folder(store, 0),  # No run has this id.
        text_withheld=True,
    )


def get_to_grade(store: Store, run: int) -> StoredRun:
    """A run with all of its text, even if it is held back. Only the engine may call this."""
    (row,) = store.rows(
        "SELECT run.*, body, system, cuts FROM run "
        "JOIN request ON request.digest = run.request WHERE id = ?",
        run,
    )
    request = json.loads(texts.put_back(store, row["body"], row["cuts"]))
    if row["system"]:  # A request of format 1 holds its own system prompt.
        request = {"system": json.loads(texts.read(store, row["system"])), **request}
    values = {key: row[key] for key in StoredRun.__dataclass_fields__.keys() & row.keys()}
    decoded = {
        "cost": dollars(row["cost"]),
        "cut": bool(row["cut"]),
        "refused": bool(row["refused"]),
        "request": request,
        "details": json.loads(row["details"]),
        "artifacts": artifacts_folder(store, row["origin"] or run),
    }
    return StoredRun(**values | decoded)


def next_to_share(
    store: Store, race: str, batch: int, arm: str, digest: str, place: int | None
) -> int | None:
    """The earliest run of this request by another rival, of which the batch has no copy yet.

    In a race one batch pays for a run, and the others hold copies.
    How the run turned out plays no part in the choice, which would otherwise bias the baseline.
    """
    rows = store.rows(
        "SELECT id FROM run WHERE request = ? AND place IS ? AND arm = ? AND origin IS NULL "
        "AND batch IN (SELECT id FROM batch WHERE race = ? AND id != ?) "
        "AND state != 'lost' AND NOT excused AND NOT EXISTS (SELECT 1 FROM run AS copy "
        "WHERE copy.origin = run.id AND copy.batch = ? AND copy.state != 'lost') "
        "ORDER BY id LIMIT 1",
        digest,
        place,
        arm,
        race,
        batch,
        batch,
    )
    return int(rows[0][0]) if rows else None


def state_of(store: Store, run: int) -> tuple[int, State]:
    """A run's batch and state. One whose error would have met any arm is as good as lost."""
    ((batch, state, excused),) = store.rows(
        "SELECT batch, state, excused FROM run WHERE id = ?", run
    )
    return batch, "lost" if excused else state


def fill_in(store: Store, copy: int, origin: int, state: State) -> None:
    """Gives a copy the reply or the error that its origin ended with."""
    store.execute(
        f"UPDATE run SET state = ?, (error, {_COPIED}) = "
        f"(SELECT error, {_COPIED} FROM run WHERE id = ?) WHERE id = ?",
        state,
        origin,
        copy,
    )
