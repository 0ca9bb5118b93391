"""Calls and their cost: reserve the worst case, send, then settle at the real cost."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from workbench.common.money import Spend
from workbench.store import batches
from workbench.store.database import Store, dollars, picodollars

Purpose = Literal["run", "judge"]


def committed(store: Store, account: str) -> Spend:
    """All that an account has spent or reserved, in every process."""
    return _committed(store, "account", account)


def committed_by(store: Store, batch: int) -> Spend:
    return _committed(store, "id", batch)


def committed_in_run(store: Store, run: int) -> Spend:
    """What a run's own calls have spent or reserved, without its judges'."""
    # This is asked before each step, so it reads only the calls that are in flight.
    ((cost, reserved),) = store.rows(
        "SELECT cost, (SELECT sum(reserved) FROM call INDEXED BY call_in_flight "
        "WHERE batch = run.batch AND cost IS NULL AND call.run = run.id AND purpose = 'run') "
        "FROM run WHERE id = ?",
        run,
    )
    return Spend(dollars(cost), reserved=dollars(reserved))


def _committed(store: Store, column: str, value: object) -> Spend:
    ((*amounts, runs),) = store.rows(
        "SELECT sum(cost), sum(unconfirmed), sum(notional), sum(reserved), sum(runs) FROM batch "
        f"WHERE {column} = ?",
        value,
    )
    cost, unconfirmed, notional, reserved = map(dollars, amounts)
    return Spend(cost, unconfirmed, notional, reserved, runs or 0)


def highest_unreserved_bill(store: Store, account: str) -> Decimal:
    """The most that the account paid for a call that was expected to be free."""
    ((cost,),) = store.rows(
        "SELECT max(cost) FROM call WHERE reserved = 0 "
        "AND batch IN (SELECT id FROM batch WHERE account = ? AND cost > 0)",
        account,
    )
    return dollars(cost)


def reserve(
    store: Store, batch: int, run: int | None, purpose: Purpose, amount: Decimal, notional: bool
) -> int:
    """Call it in the transaction that checked the cap. Returns the call's id."""
    return store.execute(
        "INSERT INTO call (batch, run, purpose, at, notional, reserved) VALUES (?, ?, ?, ?, ?, ?)",
        batch,
        run,
        purpose,
        time.time(),
        notional,
        picodollars(amount),
    )


def settle(
    store: Store,
    call: int,
    cost: Decimal | None,
    at_least: Decimal | None = None,
    notional: bool | None = None,
) -> None:
    """A cost of None is an unknown bill, charged at the reservation or the part that is known."""
    store.execute(
        "UPDATE call SET cost = coalesce(?1, max(reserved, ?2)), confirmed = ?1 IS NOT NULL, "
        "notional = coalesce(?4, notional) WHERE id = ?3 AND cost IS NULL",
        None if cost is None else picodollars(cost),
        picodollars(at_least or Decimal(0)),
        call,
        notional,
    )


def write_off(store: Store, batch: int) -> None:
    """Closes what a dead process left in flight."""
    store.execute("UPDATE call SET cost = reserved WHERE batch = ? AND cost IS NULL", batch)
    store.execute("UPDATE run SET state = 'lost' WHERE batch = ? AND state = 'running'", batch)


def write_off_dead(store: Store, account: str) -> None:
    with store.writing():
        for batch in batches.select(store, "account = ? AND reserved > 0", account):
            if not batch.alive:
                write_off(store, batch.id)


@dataclass(frozen=True)
class LedgerCall:
    batch: int
    run: int | None
    purpose: Purpose
    at: float
    reserved: Decimal
    cost: Decimal | None  # None while in flight.
    confirmed: bool
    notional: bool


def calls(store: Store, account: str | None = None) -> Iterator[LedgerCall]:
    """Oldest first."""
    for batch, run, purpose, at, reserved, cost, confirmed, notional in store.each(
        "SELECT batch, run, purpose, at, reserved, cost, confirmed, notional FROM call "
        "WHERE batch IN (SELECT id FROM batch WHERE account = coalesce(?, account)) ORDER BY id",
        account,
    ):
        settled = None if cost is None else dollars(cost)
        yield LedgerCall(
            batch, run, purpose, at, dollars(reserved), settled, bool(confirmed), bool(notional)
        )


def bill_for_reply(store: Store, run: int) -> Decimal | None:
    """The known cost of the attempt that gave a run its reply, or of all its steps."""
    calls = store.rows(
        "SELECT cost, confirmed FROM call WHERE run = ? AND purpose = 'run' ORDER BY id", run
    )
    if not store.rows("SELECT 1 FROM step WHERE run = ? LIMIT 1", run):
        calls = calls[-1:]
    is_known = calls and all(call["confirmed"] for call in calls)
    return dollars(sum(call["cost"] for call in calls)) if is_known else None
