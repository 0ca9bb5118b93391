"""The formats of logs, a file each, and the envelopes that their items come in."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.importers.logs.formats import (
    claude_code,
    inspect_ai,
    langfuse,
    langsmith,
    litellm,
    our_steps,
    recorded,
    requests,
    spans,
)
from workbench.importers.logs.record import Entry, decoded
from workbench.importers.logs.shapes import is_conversation
from workbench.wire.model import Json

# The first that knows an item reads it.
FORMATS = (
    recorded.FORMAT,
    our_steps.FORMAT,
    inspect_ai.FORMAT,
    spans.FORMAT,
    langfuse.FORMAT,
    langsmith.FORMAT,
    litellm.FORMAT,
    claude_code.FORMAT,
    requests.FORMAT,
    requests.ANY_MESSAGES,
)
_LISTS = (
    "resourceSpans", "scopeSpans", "batches", "instrumentationLibrarySpans", "spans",
    "resource_spans", "scope_spans", "resourceLogs", "scopeLogs", "logRecords",
    "observations", "post", "patch", "runs", "child_runs",
    "requests", "records", "data", "traces", "results", "items", "rows", "logs",
)  # fmt: skip
_ENVELOPES = ("trace", "result")


@dataclass(frozen=True)
class Item:
    data: Json
    format: int  # Its place in FORMATS.
    entries: list[Entry]  # Empty if no format knows it.


def items_in(value: Any, file: Path) -> Iterator[Item]:
    """The items in a JSON value of this file, out of any lists and envelopes."""
    value = decoded(value)
    if isinstance(value, list) and not is_conversation(value):
        for each in value:
            yield from items_in(each, file)
        return
    data = {"conversation": value} if isinstance(value, list) else value
    if not isinstance(data, dict):
        yield Item({}, 0, [])
        return
    for format_ in FORMATS:
        if unpacked := format_.unpacked(data, file):
            for each in unpacked:
                yield from items_in(each, file)
            return
    lists = [data[key] for key in _LISTS if _is_list_of_items(data.get(key))]
    inner = [data[key] for key in _ENVELOPES if _is_envelope(data.get(key))]
    for number, format_ in enumerate(FORMATS):
        if format_ is requests.ANY_MESSAGES and (lists or inner):
            break
        if entries := format_.entries(data):
            yield Item(data, number, entries)
            if format_ not in (langfuse.FORMAT, langsmith.FORMAT):  # Only theirs hold others.
                return
            break
    else:
        yield Item(data, 0, [])
    for each in (*inner, *lists):
        yield from items_in(each, file)


def _is_list_of_items(value: Any) -> bool:
    """Whether it lists items: not messages, nor only ids, as a Langfuse trace may."""
    if not isinstance(value, list) or is_conversation(value):
        return False
    return not value or any(isinstance(decoded(each), dict | list) for each in value)


def _is_envelope(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in (*_LISTS, "scores"))
