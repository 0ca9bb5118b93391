"""Tells which runs gave the very same reply to the very same request."""

import hashlib
import json
from collections.abc import Collection
from sqlite3 import Row

from workbench.store.database import Store

# What `reply_digest` needs of a run, as columns of a query. A run that took several steps or wrote
# files is more than its reply, so it is like no other run except its own copies.
DIGEST_COLUMNS = """run.request, run.reply, CASE
    WHEN json_extract(run.details, '$.steps') > 1
      OR json_array_length(run.details, '$.changed') > 0
      OR json_array_length(run.details, '$.deleted') > 0
      OR instr(run.details, '"tool_call"')
    THEN run.started END AS acted_at"""
HAS_REPLY = "run.state IN ('replied', 'graded')"


def reply_digest(run: Row) -> str:
    """The same for the same reply to the same request, in any batch and in any clone."""
    said = json.dumps([run["reply"].strip(), run["acted_at"]]).encode()
    return f"{run['request']}-{hashlib.sha256(said).hexdigest()[:12]}"


def digest_of(store: Store, run: int) -> str | None:
    """The run's `reply_digest`, or None if it has no whole reply."""
    rows = store.rows(f"SELECT {DIGEST_COLUMNS} FROM run WHERE id = ? AND {HAS_REPLY}", run)
    return reply_digest(rows[0]) if rows else None


def runs_with(store: Store, batch: int | None, digests: Collection[str]) -> dict[int, str]:
    """The runs that have one of these digests, each with its own, in starting order."""
    requests = json.dumps(list({each.rpartition("-")[0] for each in digests}))
    rows = store.each(
        f"SELECT id, {DIGEST_COLUMNS} FROM run INDEXED BY run_by_request "
        "WHERE request IN (SELECT value FROM json_each(?)) "
        f"AND batch = coalesce(?, batch) AND {HAS_REPLY} ORDER BY id",
        requests,
        batch,
    )
    return {run["id"]: digest for run in rows if (digest := reply_digest(run)) in digests}
