"""Reads the records of a JSON array or of JSON Lines, each with the line that it starts on."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from workbench.common import limits
from workbench.common.errors import InputError
from workbench.common.text import lines_of, shown
from workbench.scenario.templates.values import Number

_DECODER = json.JSONDecoder(parse_float=Number)
_BETWEEN = re.compile(r"[\s,]*")
_UNREADABLE = (ValueError, ArithmeticError, RecursionError)


def json_records(file: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each record with its line. The text decides the form, as file names often mislead."""
    is_json_file = file.suffix.lower() == ".json"
    if re.match(r"\s*\[" if is_json_file else r"\s*\[\s*\{", text):
        return _of_array(file, text)
    return _of_lines(file, text)


def _of_lines(file: Path, text: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines_of(text), 1):
        if not line.strip():
            continue
        try:
            yield number, _DECODER.decode(line)
        except _UNREADABLE as error:
            fix = "Put one whole object on each line, or all of them in one array."
            if line.strip() == "{":
                raise InputError(
                    f"{shown(file)}, line {number}: an object runs over several lines. {fix}"
                ) from None
            raise _not_json(file, number, error, fix) from None


def _of_array(file: Path, text: str) -> Iterator[tuple[int, Any]]:
    """An array's records. It stops one past the limit on rows, so millions are never held."""
    records = list(islice(_items(text), limits.CASES + 1))
    try:
        if len(records) <= limits.CASES:
            _DECODER.decode(text)
    except _UNREADABLE as error:
        fix = "Write one array of objects."
        raise _not_json(file, getattr(error, "lineno", 1), error, fix) from None
    return iter(records)


def _items(text: str) -> Iterator[tuple[int, Any]]:
    """An array's items, up to its closing bracket or to one that cannot be read."""
    line, counted, at = 1, 0, text.index("[") + 1
    with suppress(*_UNREADABLE):
        while gap := _BETWEEN.match(text, at):
            line, counted = line + text.count("\n", counted, gap.end()), gap.end()
            record, at = _DECODER.raw_decode(text, gap.end())
            yield line, record


def _not_json(file: Path, line: int, error: Exception, fix: str) -> InputError:
    cause = getattr(error, "msg", "too deep or too large")
    return InputError(f"{shown(file)}, line {line}: it is not JSON ({cause}). {fix}")
