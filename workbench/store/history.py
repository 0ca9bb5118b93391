"""What past runs say about the next batch."""

from decimal import Decimal

from workbench.store.database import Store, dollars
from workbench.store.ledger import Purpose

_RECENT = 200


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


def mean_cost(
    store: Store, request: str, scenario: str, arm: str, purpose: Purpose
) -> tuple[Decimal, int]:
    """What a run's own calls, or its judges', were billed, and how many runs that comes from.

    It is for this request if that was ever run, else for the same arm. A call with no bill is
    charged its reservation, which says nothing of the cost, so its run is left out.
    """
    of_arm = "arm = ? AND batch IN (SELECT id FROM batch WHERE scenario = ?)"
    for where, values in (("request = ?", [request]), (of_arm, [arm, scenario])):
        ((cost, runs),) = store.rows(
            "SELECT sum(billed), count(*) FROM (SELECT sum(cost) AS billed FROM call "
            f"WHERE run IN (SELECT id FROM run WHERE {where} AND state = 'graded' "
            "AND origin IS NULL ORDER BY id DESC LIMIT ?) "
            "AND purpose = ? GROUP BY run HAVING min(confirmed))",
            *values,
            _RECENT,
            purpose,
        )
        if runs:
            return dollars(cost) / runs, runs
    return Decimal(0), 0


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
