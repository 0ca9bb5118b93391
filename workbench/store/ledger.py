"""Calls and their cost: reserve the worst case, send, then settle at the real cost."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from workbench.common.money import Spend
from workbench.store import batches
from workbench.store.database import Store, dollars, picodollars

Purpose = Literal["run", "judge"]
_AMOUNTS = "sum(cost), sum(unconfirmed), sum(notional), sum(reserved), sum(runs)"


def committed(store: Store, *accounts: str) -> Spend:
    """All that these accounts have spent or reserved, in every process."""
    return _committed(store, f"account IN ({', '.join('?' * len(accounts))})", *accounts)


def committed_in_all(store: Store) -> Spend:
    """The same for the investigation, of which the gate is no part."""
    return _committed(store, "command != ?", batches.GATE)


def committed_by(store: Store, batch: int, together: str | None = None) -> Spend:
    """The same for a batch, and for those that one command started `together` with it."""
    if together:
        return _committed(store, "together = ?", together)
    return _committed(store, "id = ?", batch)


def by_batch(store: Store) -> dict[str, tuple[str, Spend]]:
    """The account and spend of each of the investigation's batches, by its uid."""
    rows = store.rows(
        f"SELECT uid, account, {_AMOUNTS} FROM batch WHERE command != ? GROUP BY id", batches.GATE
    )
    return {uid: (account, _spend(*amounts)) for uid, account, *amounts in rows}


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


def _committed(store: Store, where: str, *values: object) -> Spend:
    return _spend(*store.rows(f"SELECT {_AMOUNTS} FROM batch WHERE {where}", *values)[0])


def _spend(cost: int, unconfirmed: int, notional: int, reserved: int, runs: int | None) -> Spend:
    return Spend(
        dollars(cost), dollars(unconfirmed), dollars(notional), dollars(reserved), runs or 0
    )


def highest_unreserved_bill(store: Store, account: str) -> Decimal:
    """The most that the account paid for a call that was expected to be free."""
    ((cost,),) = store.rows(
        "SELECT max(cost) FROM call WHERE reserved = 0 "
        "AND batch IN (SELECT id FROM batch WHERE account = ? AND cost > 0)",
        account,
    )
    return dollars(cost)


def bills_above_reservations(
    store: Store, account: str, inputs: Sequence[str]
) -> list[tuple[str, str, Decimal]]:
    """The highest of the account's bills on these inputs that passed what was reserved for them.

    There is one for each arm and kind of call: "run", "step" or "judge".
    """
    rows = store.rows(
        "SELECT run.arm, CASE WHEN purpose = 'run' AND EXISTS (SELECT 1 FROM step WHERE step.run "
        "= run.id) THEN 'step' ELSE purpose END AS kind, max(call.cost) FROM call CROSS JOIN run "
        "ON run.id = call.run WHERE call.cost > call.reserved "
        "AND call.batch IN (SELECT id FROM batch WHERE account = ?) "
        "AND run.input IN (SELECT value FROM json_each(?)) GROUP BY run.arm, kind",
        account,
        json.dumps(inputs),
    )
    return [(arm, kind, dollars(cost)) for arm, kind, cost in rows]


def reserve(
    store: Store, batch: int, run: int | None, purpose: Purpose, amount: Decimal, notional: bool
) -> int:
    """Reserves a call's cost, and returns its id.

    Call it in the transaction that checked the cap.
    """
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
    """Replaces a call's reservation with its bill.

    A cost of None is an unknown bill, charged at the reservation or the part that is known.
    """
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


def write_off_dead(store: Store) -> None:
    with store.writing():
        for batch in batches.spenders(store, "reserved > 0"):
            if not batch.alive:
                write_off(store, batch.id)


def catch_up(store: Store, recorded: Mapping[str, Spend]) -> None:
    """Charges each batch what the notebook knows of and the store does not, as after a restore.

    Were the larger figure only compared, a resumed batch could spend the difference again.
    """

    def behind() -> list[str]:
        stored = by_batch(store).items()
        return [x for x, (_, own) in stored if own.or_larger(recorded.get(x, own)) != own]

    if not behind():
        return
    with store.writing():
        for uid in behind():
            (batch,), known = batches.spenders(store, "uid = ?", uid), recorded[uid]
            if (missing := known.cost - batch.spend.cost - batch.spend.reserved) > 0:
                call = reserve(store, batch.id, None, "run", missing, known.notional == known.cost)
                settle(store, call, missing)
            batches.update(store, batch.id, runs=max(batch.spend.runs, known.runs))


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
    """The calls in the ledger, oldest first."""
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
