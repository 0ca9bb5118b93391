"""The one model that every format is read onto, and helpers for JSON of an unknown shape."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from workbench.wire.dialect import Dialect
from workbench.wire.model import Json
from workbench.wire.parts import objects_in


class Malformed(Exception):
    """A logged call cannot be made again. The message gives the cause, in a phrase."""


@dataclass(frozen=True)
class Loss:
    """Something that a replay will not send as it was logged."""

    what: str  # A sentence. If it is about one `message`, "{place}" stands for that.
    # A gap is what the log is known to lack. The address is moot if the user gives one.
    kind: Literal["gap", "address", "other"] = "other"
    message: int | None = None  # Its number, or 0 for the system prompt.

    def sentence(self, *, in_general: bool = False) -> str:
        if self.message is None:
            return self.what
        place = "a message" if in_general and self.message else place_of(self.message)
        return self.what.replace("{place}", place, 1)


def place_of(message: int) -> str:
    return f"message {message}" if message else "the system prompt"


@dataclass
class CallRecord:
    """One model call in a log, with its response if that was logged too."""

    # Its parameters, and its conversation under `messages` or `input`, in any library's shape.
    body: Json
    response: Any = None
    # Around the body, which may hold its URL and its credentials.
    wrappers: list[Json] = field(default_factory=list)
    url: str = ""
    dialect: Dialect | None = None  # If the log says so.
    provider: str = ""
    # The body is the request as it was sent, and not pieced together from a trace.
    verbatim: bool = False
    scores: Json = field(default_factory=dict)
    # A sentence for each part of the request that the log is known to lack.
    gaps: list[str] = field(default_factory=list)
    omits_system: bool = False  # Its format never holds the system prompt, as one of `gaps` says.
    # A sentence for each part of the request that was taken from outside it.
    guesses: list[str] = field(default_factory=list)
    # The request and the response of each embedding that was made for it.
    embeddings: list[tuple[Json, Json]] = field(default_factory=list)


@dataclass(frozen=True)
class Entry:
    """What the index needs to know about one item of a log: a span, a run, a line."""

    is_call: bool = False
    # Other items find it by this. Of several calls with one key, the first stands for them all.
    key: str = ""
    # The key of the item that it is a part of. A call that wraps another is the same call.
    parent: str = ""
    trace: str = ""
    started: float = 0.0
    # What tells apart the libraries that write this format. Two may log the same call.
    library: str = ""
    response_id: str = ""  # The provider's, which two logs of one call share.


# The items of the same format that have a key, in the order of the log.
Related = Callable[[str], Iterator[Json]]


@dataclass(frozen=True)
class Format:
    """One tool's way of logging calls."""

    # An item's entries, or None if the item is not in this format.
    entries: Callable[[Json], list[Entry] | None]
    # Reads an item that is a call. Raises Malformed.
    record: Callable[[Json, Related], CallRecord]
    advice: str = ""  # What to do about a log in this format that holds no call.
    # A quicker `record` for a listing, which needs only the end of the conversation.
    ending: Callable[[Json, Related], CallRecord] | None = None
    # The items of an object in this file, if each needs what lies around it there. Else none.
    unpacked: Callable[[Json, Path], list[Json]] = lambda data, file: []


def decoded(value: Any, starts: str = "{") -> Any:
    """Parses a string of JSON that starts with one of these characters. Leaves the rest."""
    while isinstance(value, str) and value.lstrip().startswith(tuple(starts)):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            break
    return value


def table(value: Any) -> Json:
    """The value if it is an object, or a string that holds one. Else an empty one."""
    value = decoded(value, '{"')
    return value if isinstance(value, dict) else {}


def tables(value: Any) -> list[Json]:
    """The objects in a list, or in a string that holds one."""
    return objects_in(decoded(value, '["'))


def first(holder: Json, *keys: str) -> Any:
    """The first value under one of these keys that is neither null nor empty."""
    return next((x for key in keys if (x := holder.get(key)) not in (None, "", [], {})), None)


def word(holder: Json, *keys: str) -> str:
    """As `first`, for a name or an id."""
    value = first(holder, *keys)
    return "" if value is None else str(value)


def non_null(values: Json) -> Json:
    return {key: value for key, value in values.items() if value is not None}


def seconds(value: Any) -> float:
    """A time as a number that sorts, from a date or from a count in any unit. Else 0."""
    with suppress(ValueError, TypeError, OverflowError):
        return float(value) if math.isfinite(float(value)) else 0.0
    with suppress(ValueError, TypeError, OverflowError):
        time = datetime.fromisoformat(value)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return 0.0
