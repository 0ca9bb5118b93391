"""Runs that the batches of a race share. One batch pays for a run, and the others hold copies."""

from workbench.store.database import Store
from workbench.store.runs import State

_COPIED = "started, seconds, cut, refused, error, model, details, reply"


def next_to_share(
    store: Store, race: str, batch: int, arm: str, digest: str, place: int | None
) -> int | None:
    """The earliest run of this request by another rival, of which the batch has no copy yet.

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
        f"UPDATE run SET state = ?, ({_COPIED}) = (SELECT {_COPIED} FROM run WHERE id = ?) "
        "WHERE id = ?",
        state,
        origin,
        copy,
    )
