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

_LISTS = ("requests", "records", "data")
_REQUESTS = ("request", "request_body", "requestBody", "body", "params", "kwargs", "input")
_RESPONSES = ("response", "response_body", "responseBody", "output", "result", "completion")
_BETWEEN = re.compile(r"[\s\ufeff]*")
_WRAPPERS_DEEP = 4


@dataclass(frozen=True)
class Record:
    number: int  # From 1, among the log's requests.
    body: Json
    response: Any
    wrappers: list[Json]  # Around the body, which may hold its URL and headers.


def read_log(file: Path) -> tuple[list[Record], int]:
    """Its requests, and how many entries held none."""
    entries = [entry for value in _values(file) for entry in _entries(value)]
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
    """Loggers often keep a body as a string of JSON."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def is_response_key(key: str) -> bool:
    return key in _RESPONSES


def _values(file: Path) -> Iterator[Any]:
    text, decoder, at = read_text(file), json.JSONDecoder(), 0
    while (gap := _BETWEEN.match(text, at)) and (at := gap.end()) < len(text):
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
    if isinstance(value, dict) and not _path_to_request(value, _WRAPPERS_DEEP):
        value = next((value[key] for key in _LISTS if isinstance(value.get(key), list)), value)
    return value if isinstance(value, list) else [value]


def _path_to_request(value: Any, depth: int) -> list[Json]:
    """The wrappers, and last the body."""
    if not (isinstance(value := decoded(value), dict) and depth):
        return []
    if isinstance(value.get("messages"), list):
        return [value]
    for key in _REQUESTS:
        if path := _path_to_request(value.get(key), depth - 1):
            return [value, *path]
    return [value] if "model" in value and isinstance(value.get("input"), str | list) else []


def _response(holders: list[Json]) -> Any:
    return next((each[key] for each in holders for key in _RESPONSES if each.get(key)), None)
