"""Opens the database, and turns its failures into advice."""

import fcntl
import logging
import os
import sqlite3
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from decimal import ROUND_CEILING, Decimal
from pathlib import Path
from typing import Any

from workbench.common.errors import InputError
from workbench.common.next_steps import NextStep
from workbench.common.places import KEEP_ELSEWHERE, STORE, store_folder
from workbench.common.text import shown
from workbench.store import locks
from workbench.store.formats import FORMAT, upgrade

_FILE = "store.sqlite"
_NEXT_STEPS = {
    "SQLITE_FULL": NextStep("resume", "Free some space, then {do}."),
    "SQLITE_IOERR": NextStep("resume", "Check that the disk has space and works, then {do}."),
}
_ADVICE = {
    "SQLITE_READONLY": "Make its folder writable.",
    "SQLITE_CANTOPEN": "Make its folder writable.",
    "SQLITE_BUSY": "Another program holds it open for writing: close that program.",
}
_OF_A_NETWORK_DISK = (
    *("SQLITE_IOERR_LOCK", "SQLITE_IOERR_RDLOCK", "SQLITE_IOERR_SHMLOCK", "SQLITE_IOERR_SHMMAP"),
    "SQLITE_PROTOCOL",
)
_DAMAGED = (
    "It is damaged, and was left as it is. Restore it, try `sqlite3 FILE .recover`, or move "
    f"{STORE} aside: the notebook keeps every finding and its cost."
)
_LONGEST_PATH = 1024
_LOCK_WAIT_S = 30
# A store that waits without end does so in short turns, since no signal is heard within one.
_TURN_S, _WARN_EVERY_S = 1, 10


class StoreError(InputError):
    pass


class Store:
    """One connection, for one thread."""

    def __init__(self, root: Path, *, create: bool = True) -> None:
        """Without `create`, a store that does not exist is empty, and nothing is written.

        With it, the store is to hold paid replies, so a write waits for as long as it is locked.
        """
        self.root = root
        self._waits = create
        self.while_locked: Callable[[], None] = lambda: None  # Called after each turn of a wait.
        self.on_disk = create or self.exists(root)
        self._folder = None
        self._durable: bool | None = None  # What the connection was last set to.
        if self.on_disk:
            self._folder = _OpenFolder(store_folder(root) if create else root / STORE)
        with self._explained():
            if self.on_disk and not create and not os.access(self.folder, os.W_OK):
                self._db = _opened_to_read(self.folder / _FILE)
            else:
                self._db = _connected(self.folder / _FILE if self.on_disk else ":memory:")
            if self._format() < FORMAT:
                self._upgrade()
        if self._format() > FORMAT:
            raise StoreError(
                f"{shown(self.folder / _FILE)} has format {self._format()}, from a newer "
                "Workbench, and was left as it is. Upgrade Workbench to open it.",
                file=self.folder / _FILE,
            )
        if self._waits:
            self.rows(f"PRAGMA busy_timeout = {_TURN_S * 1000:.0f}")

    @staticmethod
    def exists(root: Path) -> bool:
        return (root / STORE / _FILE).exists()

    @property
    def folder(self) -> Path:
        """Where the store is now. Unlike `root`, it follows a folder that is renamed."""
        return (self._folder and self._folder.find()) or self.root / STORE

    @property
    def moved(self) -> bool:
        return self.folder != self.root / STORE

    @property
    def deleted(self) -> bool:
        return bool(self._folder and not self._folder.find())

    def rows(self, sql: str, *values: object) -> list[Any]:
        # Here and in `execute`, `_explained` would take longer than most statements do.
        try:
            return self._when_free(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._with_advice(error) from None

    def each(self, sql: str, *values: object) -> Iterator[Any]:
        """Yields a query's rows one at a time, for results that are too large to hold."""
        with self._explained():
            # Not the cursor itself: `yield from` would close it, perhaps after the database.
            yield from iter(self._db.execute(sql, values).fetchone, None)

    def execute(self, sql: str, *values: object) -> int:
        """Runs a statement, and returns the id of the row that it inserted, if any."""
        return self._when_free(sql, values).lastrowid or 0

    def _when_free(self, sql: str, values: tuple[object, ...]) -> sqlite3.Cursor:
        warned = time.monotonic()
        while True:
            try:
                return self._db.execute(sql, values)
            except sqlite3.DatabaseError as error:
                is_busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
                if not (is_busy and self._waits) or self._db.in_transaction:
                    raise self._with_advice(error) from None
            self.while_locked()
            if time.monotonic() - warned >= _WARN_EVERY_S:
                warned = time.monotonic()
                logging.getLogger(__name__).warning(
                    "Waiting for %s, which another program has locked. If that one is suspended, "
                    "continue it or end it. No reply is lost meanwhile.",
                    shown(self.folder / _FILE),
                )

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[None]:
        """One transaction. All survive a kill; only durable ones also survive a power cut."""
        if durable != self._durable:
            self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        with self._explained(), self._db:
            self.execute("BEGIN IMMEDIATE")
            yield

    def sync(self) -> None:
        """Makes every transaction so far durable, with one flush of the disk for them all."""
        with self.writing():
            self.execute(f"PRAGMA user_version = {FORMAT}")  # Only a write is flushed.

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Several queries that see the same moment."""
        with self._explained(), self._db:
            self._db.execute("BEGIN")
            yield

    def close(self) -> None:
        self._db.close()
        if self._folder:
            self._folder.close()

    def _format(self) -> int:
        return int(self.rows("PRAGMA user_version")[0][0])

    def _upgrade(self) -> None:
        """Makes the tables of a new store, or migrates one from an earlier release."""
        if not self.on_disk:
            upgrade(self._db, 0)
            return
        # SQLite does not wait its turn to enter WAL mode, so two first commands would collide.
        with locks.taking_turns(store_folder(self.root)):
            if (found := self._format()) >= FORMAT:
                return
            unstopped = self.rows("SELECT uid FROM batch WHERE stop IS NULL") if found else []
            if any(locks.is_held(self.folder, uid) for (uid,) in unstopped):
                raise StoreError(
                    f"{shown(self.folder / _FILE)} is in use by a batch of an older Workbench. "
                    "Let that batch end or stop it, then try again.",
                    file=self.folder / _FILE,
                )
            self._db.execute("PRAGMA journal_mode = WAL")
            upgrade(self._db, found)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self._with_advice(error) from None

    def _with_advice(self, error: sqlite3.DatabaseError) -> Exception:
        """A StoreError if the user can do something about the error, and else the error itself."""
        name = getattr(error, "sqlite_errorname", "")
        code = "_".join(name.split("_")[:2])
        advice = _DAMAGED if code in ("SQLITE_CORRUPT", "SQLITE_NOTADB") else _ADVICE.get(code)
        if name in _OF_A_NETWORK_DISK:
            advice = f"Its disk may be a network's, such as NFS. {KEEP_ELSEWHERE}"
        cause = f"{shown(self.folder / _FILE)}: {error}."
        if advice:
            return StoreError(f"{cause} {advice}")
        return StoreError(cause, _NEXT_STEPS[code]) if code in _NEXT_STEPS else error


def _connected(target: Path | str, *, uri: bool = False) -> sqlite3.Connection:
    db = sqlite3.connect(target, timeout=_LOCK_WAIT_S, isolation_level=None, uri=uri)
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA fullfsync = ON")  # On macOS a plain flush stops at the disk's own cache.
    return db


def _opened_to_read(file: Path) -> sqlite3.Connection:
    """Opens a store in a folder where SQLite cannot make its log, or the index of its log."""
    uri = f"{file.resolve().as_uri()}?mode=ro"
    if not Path(f"{file}-wal").exists():
        db = _connected(f"{uri}&immutable=1", uri=True)
    elif Path(f"{file}-shm").exists():
        db = _connected(uri, uri=True)
    else:  # With no locks to share, SQLite keeps the index in memory.
        db = _connected(f"{uri}&vfs=unix-none", uri=True)
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
    if (found := db.execute("PRAGMA user_version").fetchone()[0]) >= FORMAT:
        return db
    # An earlier release's store is upgraded in a temporary copy.
    copy = _connected("")
    with closing(db):
        db.backup(copy)
    upgrade(copy, found)
    copy.execute("PRAGMA query_only = ON")
    return copy


def picodollars(amount: Decimal) -> int:
    return int(amount.scaleb(12).to_integral_value(ROUND_CEILING))


def dollars(amount: int | None) -> Decimal:
    return Decimal(amount or 0) / 10**12


class _OpenFolder:
    """Holds the store's folder open, to find it if a person renames it while a batch runs."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Of a link to another disk, it is the folder that holds the link that may be renamed.
        self._link = path.name if path.is_symlink() else ""
        self._descriptor = os.open(path.parent if self._link else path, os.O_RDONLY)
        self._identity = path.stat()
        self.close = weakref.finalize(self, os.close, self._descriptor)

    def find(self) -> Path | None:
        """Where the folder is, or None if it has been deleted."""
        if self._is_at(self._path):
            return self._path
        try:
            path = self._ask_the_system() / self._link
        except OSError:
            return None
        return path if self._is_at(path) else None

    def _is_at(self, path: Path) -> bool:
        try:
            return os.path.samestat(path.stat(), self._identity)
        except OSError:
            return False

    def _ask_the_system(self) -> Path:
        if sys.platform == "darwin":
            path = fcntl.fcntl(self._descriptor, fcntl.F_GETPATH, bytes(_LONGEST_PATH))
            return Path(os.fsdecode(path.rstrip(b"\0")))
        return Path(f"/proc/self/fd/{self._descriptor}").readlink()
