"""What graders and runners print on stderr, and the replies that are still streaming."""

from dataclasses import dataclass

from workbench.common.text import one_line
from workbench.store.database import Store
from workbench.store.runs import HELD_BACK, is_held_back

_END_CHARS = 2000


@dataclass(frozen=True)
class PrintedPiece:
    id: int
    run: int | None
    source: str
    text: str

    @property
    def label(self) -> str:
        return one_line(f"R{self.run} {self.source}" if self.run else self.source, 40)


@dataclass(frozen=True)
class Streaming:
    run: int
    text: str
    cut: bool
    refused: bool = False


def add(store: Store, batch: int, run: int | None, source: str, text: str) -> None:
    if is_held_back(store, run):
        return
    store.execute(
        "INSERT INTO printed (batch, run, source, text) VALUES (?, ?, ?, ?)",
        batch,
        run,
        source,
        text,
    )


def since(store: Store, batch: int, after: int, most: int = 200) -> list[PrintedPiece]:
    """The newest `most` pieces after the one with that id, oldest first. -1 is no limit."""
    rows = store.rows(
        "SELECT id, run, source, text FROM printed WHERE batch = ? AND id > ? "
        "ORDER BY id DESC LIMIT ?",
        batch,
        after,
        most,
    )
    return [PrintedPiece(*row) for row in rows[::-1]]


def last_id(store: Store, batch: int) -> int:
    return store.rows("SELECT max(id) FROM printed WHERE batch = ?", batch)[0][0] or 0


def of_run(store: Store, run: int) -> list[PrintedPiece]:
    rows = store.rows("SELECT id, run, source, text FROM printed WHERE run = ? ORDER BY id", run)
    return [PrintedPiece(*row) for row in rows]


def reply_end(store: Store, run: int) -> Streaming:
    """The last of a run's reply, as far as it has streamed."""
    ((text, cut, refused),) = store.rows(
        "SELECT substr(reply, ?), cut, refused FROM run WHERE id = ?", -_END_CHARS, run
    )
    text = HELD_BACK if is_held_back(store, run) else text
    return Streaming(run, text or "", bool(cut), bool(refused))
