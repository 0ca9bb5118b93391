"""Finds the requests in a log: JSON or JSON Lines, bare or in the usual wrappers."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.common.errors import InputError
from workbench.common.text import read_text, shown

Json = dict[str, Any]

_LIST_KEYS = ("requests", "records", "data")
_REQUEST_KEYS = ("request", "request_body", "requestBody", "body", "params", "kwargs", "input")
_RESPONSE_KEYS = ("response", "response_body", "responseBody", "output", "result", "completion")
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
_WRAPPERS_DEEP = 4


@dataclass(frozen=True)
class Record:
    """One request in a log, with its response if that was logged too."""

    number: int  # From 1, among the log's requests.
    body: Json
    response: Any
    wrappers: list[Json]  # Around the body, which may hold its URL and headers.


def read_log(file: Path) -> tuple[list[Record], int]:
    """Returns a log's requests, and the number of its entries that held none."""
    entries = [entry for value in _json_values(file) for entry in _entries(value)]
    found = [path for entry in entries if (path := _path_to_request(entry, _WRAPPERS_DEEP))]
    if not found:
        raise InputError(
            f"{shown(file)} holds no request. Log the body that was sent to OpenAI or Anthropic: "
            'an object with "messages", alone or under "request" or "body".'
        )
    records = [
        Record(number, body, _response([*wrappers, body]), wrappers)
        for number, (*wrappers, body) in enumerate(found, 1)
    ]
    return records, len(entries) - len(records)


def decoded(value: Any) -> Any:
    """Parses a string that holds a JSON object, as loggers often keep a body. Leaves the rest."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def is_response_key(key: str) -> bool:
    return key in _RESPONSE_KEYS


def _json_values(file: Path) -> Iterator[Any]:
    """Each JSON value in the file, whether it takes one line or many."""
    text, decoder, at = read_text(file), json.JSONDecoder(), 0
    while (gap := _BETWEEN_VALUES.match(text, at)) and (at := gap.end()) < len(text):
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, at) + 1
            cause = getattr(error, "msg", "too deep or too large")
            raise InputError(
                f"{shown(file)}: the record that starts on line {line} is not JSON ({cause}, on "
                f"line {getattr(error, 'lineno', line)}). Mend or delete it."
            ) from None
        yield value


def _entries(value: Any) -> list[Any]:
    """The log entries in a value: the items of a list, even a wrapped one, or the value itself."""
    if isinstance(value, dict) and not _path_to_request(value, _WRAPPERS_DEEP):
        value = next((value[key] for key in _LIST_KEYS if isinstance(value.get(key), list)), value)
    return value if isinstance(value, list) else [value]


def _path_to_request(value: Any, depth: int) -> list[Json]:
    """The objects from `value` down to a request's body, or an empty list if it holds none."""
    value = decoded(value)
    if not isinstance(value, dict) or depth == 0:
        return []
    if isinstance(value.get("messages"), list):
        return [value]
    for key in _REQUEST_KEYS:
        if path := _path_to_request(value.get(key), depth - 1):
            return [value, *path]
    if "model" in value and isinstance(value.get("input"), str | list):  # The Responses API.
        return [value]
    return []


def _response(holders: list[Json]) -> Any:
    """The first response that any of these objects holds."""
    return next((each[key] for each in holders for key in _RESPONSE_KEYS if each.get(key)), None)
