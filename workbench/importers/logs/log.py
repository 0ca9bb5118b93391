"""An open log: an index of its calls by trace and step, from which each is read when wanted.

The index is a temporary database of places in the files, so memory does not grow with the log.
"""

import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Self

from workbench.common.errors import InputError
from workbench.common.places import root_for
from workbench.common.secrets import Secrets
from workbench.common.text import count, shown, well_formed
from workbench.common.variables import ENV_FILE, Variables
from workbench.importers.logs.copies import Sighting, copies_among
from workbench.importers.logs.formats import FORMATS, Item, items_in
from workbench.importers.logs.json_values import JsonFile
from workbench.importers.logs.record import CallRecord, Entry, Malformed
from workbench.importers.logs.surroundings import completed
from workbench.wire.model import Json

_CACHED_BYTES = 8_000_000
_FETCHED = 500
_SCHEMA = """
CREATE TABLE entry (
    id INTEGER PRIMARY KEY, file, offset, length, item,
    format, is_call, key, parent, trace, started, library, response_id
);
CREATE TABLE call (number INTEGER PRIMARY KEY, entry, trace, step, steps, trace_id);
"""
_ONE_ENTRY_A_CALL = """
CREATE INDEX by_key ON entry (key, format) WHERE key IS NOT NULL;

-- Of several calls with one key, the first stands for them all.
UPDATE entry SET is_call = 0 WHERE is_call AND key IS NOT NULL AND id > (
    SELECT min(id) FROM entry AS same
    WHERE same.key = entry.key AND same.format = entry.format AND same.is_call
);

-- A call that wraps another is the same call.
WITH RECURSIVE above (key) AS (
    SELECT parent FROM entry WHERE is_call AND parent IS NOT NULL
    UNION SELECT parent FROM entry JOIN above USING (key) WHERE parent IS NOT NULL
)
UPDATE entry SET is_call = 0 WHERE key IN above;
"""
# The calls in each trace, or with each response's id, that several libraries have logged.
_OF_SEVERAL_LIBRARIES = """
SELECT {column}, id, library, format, file, offset, length, item FROM entry
WHERE is_call AND {column} IN (
    SELECT {column} FROM entry WHERE is_call AND {column} IS NOT NULL
    GROUP BY {column} HAVING min(library) < max(library)
) ORDER BY {column}, id
"""
_NUMBERING = """
-- Traces are numbered in the order of the log, and their steps in the order of time.
WITH placed AS (
    SELECT id, trace, started, min(id) OVER (PARTITION BY coalesce(trace, id)) AS head
    FROM entry WHERE is_call
)
INSERT INTO call (entry, trace, step, steps, trace_id)
SELECT id, dense_rank() OVER (ORDER BY head), row_number() OVER (PARTITION BY head
    ORDER BY started, id), count(*) OVER (PARTITION BY head), coalesce(trace, '')
FROM placed ORDER BY head, started, id;
"""
_PLACE = "file, offset, length, item"


@dataclass(frozen=True)
class LoggedCall:
    """Where a call stands in its log. Numbers count from 1."""

    number: int
    trace: int
    step: int
    steps: int  # In its trace.
    trace_id: str  # As it was logged, if it was.
    format: int
    place: tuple[int, int, int, int]  # The file, the value's offset and length, and which item.


class Log:
    """The calls in one or more files. Close it after use. Threads may share it."""

    def __init__(self, files: Sequence[Path], check: Callable[[], None] = lambda: None) -> None:
        """Reads the files through once, calling `check` as it goes. Raises InputError."""
        self.name = ", ".join(map(shown, files))
        folders = Path.cwd(), root_for(Path.cwd())
        self.secrets = Secrets(variables=Variables(each / ENV_FILE for each in folders))  # Our own.
        self.skipped = 0  # Items in no known format.
        self.copies = 0  # Calls that are left out, because another library logged them too.
        self._lock = threading.RLock()
        self._cache: OrderedDict[tuple[int, ...], list[Item]] = OrderedDict()
        self._cached_bytes = 0
        with ExitStack() as opened:
            self._files = [opened.enter_context(closing(JsonFile(x))) for x in files]
            self._index = sqlite3.connect("", check_same_thread=False)
            opened.callback(self._index.close)
            try:
                self._build_index(check)
            except sqlite3.OperationalError as error:
                raise InputError(
                    f"{self.name} cannot be indexed: {error}. Make room in the temporary folder."
                ) from None
            counts = self._query("SELECT count(*), max(trace) FROM call")[0]
            self.size: int = counts[0]
            self.traces: int = counts[1]
            if not self.size:
                raise self._holds_no_call()
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    def calls(self, first: int = 1, last: int | None = None) -> Iterator[LoggedCall]:
        """The calls with these numbers: trace by trace, and each trace in the order of time."""
        last = min(last or self.size, self.size)
        for start in range(first, last + 1, _FETCHED):
            for row in self._query(
                f"SELECT number, call.trace, step, steps, trace_id, format, {_PLACE} FROM call "
                "JOIN entry ON entry.id = call.entry WHERE number BETWEEN ? AND ? ORDER BY number",
                start,
                min(start + _FETCHED - 1, last),
            ):
                number, trace, step, steps, trace_id, format_, *_ = row
                yield LoggedCall(number, trace, step, steps, trace_id, format_, row[6:])

    def trace_of(self, call: LoggedCall) -> list[LoggedCall]:
        """Every step of the call's trace."""
        start = call.number - call.step + 1
        return list(self.calls(start, start + call.steps - 1))

    def trace_named(self, name: str) -> list[LoggedCall]:
        """The steps of the trace with this number, or else this id. Raises InputError."""
        for column, value in (("CAST(trace AS TEXT)", name), ("trace_id", _storable(name))):
            if found := self._query(f"SELECT number FROM call WHERE {column} = ? LIMIT 1", value):
                return self.trace_of(next(self.calls(found[0][0])))
        raise InputError(
            f"{self.name} holds {count(self.traces, 'trace')}, and none is `{name}`. Give a number "
            "or an id that `--list --json` shows."
        )

    def record(self, call: LoggedCall, *, only_its_ending: bool = False) -> CallRecord:
        """Reads a call. Raises Malformed."""
        return self._record(call.format, call.place, only_its_ending=only_its_ending)

    def file_of(self, call: LoggedCall) -> Path:
        return self._files[call.place[0]].path

    def logged_at(self, call: LoggedCall) -> float:
        """When the call was made, as far as the log says."""
        sql = "SELECT started FROM call JOIN entry ON entry.id = call.entry WHERE number = ?"
        return float(self._query(sql, call.number)[0][0] or 0)

    def where(self, call: LoggedCall) -> str:
        """Names a call in a message."""
        return f"{shown(self.file_of(call))}, record {call.number}"

    def _record(
        self, number: int, place: tuple[int, ...], *, only_its_ending: bool = False
    ) -> CallRecord:
        format_ = FORMATS[number]
        read = format_.ending if only_its_ending and format_.ending else format_.record
        return completed(read(self._item(place), partial(self._related, number)))

    def _build_index(self, check: Callable[[], None]) -> None:
        self._index.executescript(_SCHEMA)
        insert = f"INSERT INTO entry VALUES (NULL{', ?' * 12})"
        for number, file in enumerate(self._files):
            for value, offset, length in file.values():
                check()
                for place, item in enumerate(self._items_in(value, file)):
                    if not item.entries:
                        self.skipped += 1
                    at = (number, offset, length, place, item.format)
                    rows = [(*at, *_columns(x, item.format)) for x in item.entries]
                    self._index.executemany(insert, rows)
        self._index.executescript(_ONE_ENTRY_A_CALL)
        for column in ("trace", "response_id"):
            self._leave_out_copies(column, check)
        self._index.executescript(_NUMBERING)

    def _leave_out_copies(self, column: str, check: Callable[[], None]) -> None:
        copies: list[int] = []
        rows = self._index.execute(_OF_SEVERAL_LIBRARIES.format(column=column))
        for _, group in groupby(rows, lambda row: row[0]):
            sightings = []
            for _, entry, library, format_, *place in group:
                check()
                with suppress(Malformed, RecursionError):  # Its listing will say what is wrong.
                    record = self._record(format_, tuple(place))
                    sightings.append(Sighting.of(entry, library, record))
            copies += copies_among(sightings)
        self._index.executemany("UPDATE entry SET is_call = 0 WHERE id = ?", zip(copies))
        self.copies += len(copies)

    def _items_in(self, value: Any, file: JsonFile) -> list[Item]:
        try:
            return list(items_in(value, file.path))
        except RecursionError:
            raise InputError(
                f"{shown(file.path)} is nested too deeply to be a log.", file=file.path
            ) from None

    def _related(self, format_: int, key: str) -> Iterator[Json]:
        sql = f"SELECT {_PLACE} FROM entry WHERE key = ? AND format = ? ORDER BY id"
        return map(self._item, self._query(sql, _storable(key), format_))

    def _item(self, place: tuple[int, ...]) -> Json:
        value, file = place[:3], self._files[place[0]]
        with self._lock:
            if value not in self._cache:
                self._cache[value] = self._items_in(file.value_at(*value[1:]), file)
                self._cached_bytes += value[2]
            self._cache.move_to_end(value)
            # Two stay whatever their size: a request's file, and that of the replies.
            while self._cached_bytes > _CACHED_BYTES and len(self._cache) > 2:
                self._cached_bytes -= self._cache.popitem(last=False)[0][2]
            if place[3] >= len(self._cache[value]):
                raise file.changed()
            return self._cache[value][place[3]].data

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._lock:
            return self._index.execute(sql, values).fetchall()

    def _holds_no_call(self) -> InputError:
        known = self._query("SELECT format FROM entry LIMIT 1")
        advice = FORMATS[known[0][0]].advice if known else ""
        advice = advice or (
            'Log the body that was sent to OpenAI or Anthropic: an object with "messages", alone '
            'or under "request" or "body". Exported traces are read too.'
        )
        return InputError(f"{self.name} holds no request. {advice}")


def _columns(entry: Entry, format_: int) -> tuple[object, ...]:
    names = (_storable(name) for name in (entry.key, entry.parent, entry.trace))
    library = _storable(f"{format_} {entry.library}")
    return entry.is_call, *names, entry.started, library, _storable(entry.response_id)


def _storable(name: str) -> str | None:
    """A name that SQLite takes: it refuses half of a character, which JSON allows."""
    return well_formed(name) or None
