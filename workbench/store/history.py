"""What past runs say about the next batch."""

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from workbench.store.database import Store, dollars

RECENT = 200


class PastRun(NamedTuple):
    id: int
    batch: int
    arm: str
    billed: Decimal | None  # For its own calls. None unless each has a bill.
    judged: Decimal | None  # The same for its judges'.
    graders: str  # The digest of those that graded it last.
    tokens: dict[str, int]


def passes(store: Store, request: str, graders: str) -> tuple[int, int]:
    """The passes and graded runs of this very request under these very graders."""
    ((passed, graded),) = store.rows(
        "SELECT sum(outcome = 'pass'), count(*) FROM (SELECT outcome, max(grade.id) "
        "FROM run JOIN grade ON grade.run = run.id WHERE request = ? AND graders = ? "
        "AND origin IS NULL GROUP BY run.id) WHERE outcome IN ('pass', 'fail')",
        request,
        graders,
    )
    return passed or 0, graded


def runs_of_requests(store: Store, requests: Sequence[str]) -> list[PastRun]:
    return _billed(store, "request IN (SELECT value FROM json_each(?))", json.dumps(requests))


def runs_of_arm(store: Store, scenario: str, arm: str) -> list[PastRun]:
    where = "arm = ? AND batch IN (SELECT id FROM batch WHERE scenario = ?)"
    return _billed(store, where, arm, scenario)


def runs_of_files(store: Store, files: Sequence[str]) -> list[PastRun]:
    """The latest billed runs of any arm, in the batches of these scenario files."""
    batches = "SELECT id FROM batch WHERE file IN (SELECT value FROM json_each(?))"
    return _billed(store, f"batch IN ({batches})", json.dumps(files))


def _billed(store: Store, where: str, *values: str) -> list[PastRun]:
    """The latest such runs. A call with no bill is charged its reservation, and so is left out."""
    bill = (
        "(SELECT CASE WHEN min(confirmed) THEN sum(cost) END FROM call "
        "WHERE call.run = run.id AND purpose = '{}')"
    )
    rows = store.rows(
        f"SELECT id, batch, arm, {bill.format('run')}, {bill.format('judge')}, "
        "(SELECT graders FROM grade WHERE grade.run = run.id ORDER BY id DESC), "
        "json_extract(details, '$.tokens') FROM run WHERE id IN (SELECT id FROM run "
        f"WHERE {where} AND state = 'graded' AND origin IS NULL ORDER BY id DESC LIMIT ?)",
        *values,
        RECENT,
    )
    return [
        PastRun(run, batch, arm, _usd(own), _usd(judged), graders, json.loads(tokens or "{}"))
        for run, batch, arm, own, judged, graders, tokens in rows
    ]


def _usd(stored: int | None) -> Decimal | None:
    return None if stored is None else dollars(stored)


def requests_of(store: Store, batch: int, arm: str) -> set[str]:
    """The digests of the requests that one arm of a batch sent."""
    rows = store.rows("SELECT DISTINCT request FROM run WHERE batch = ? AND arm = ?", batch, arm)
    return {request for (request,) in rows}


def request_by_input(store: Store, batch: int, arm: str) -> dict[str, str]:
    """For each input, the digest of one request that an arm of a batch sent."""
    rows = store.rows(
        "SELECT input, min(request) FROM run WHERE batch = ? AND arm = ? GROUP BY input", batch, arm
    )
    return {row[0]: row[1] for row in rows}


def request_never_tested(store: Store, batch: int, arm: str, input_: str) -> str | None:
    """One request of a measured arm, unless a batch that gives verdicts has proposed that arm."""
    ((request, tested),) = store.rows(
        "SELECT min(request), max(EXISTS (SELECT 1 FROM run AS other JOIN batch "
        "ON batch.id = other.batch WHERE other.request = run.request AND other.arm = 'proposed' "
        "AND batch.command != 'measure')) FROM run WHERE batch = ? AND arm = ? AND input = ?",
        batch,
        arm,
        input_,
    )
    return None if tested else request
