"""Finds the records in a JSON or JSON Lines file: its lines, its array, or a list inside it."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from workbench.common import limits
from workbench.common.errors import InputError, suggest
from workbench.common.text import lines_of, one_line, shown
from workbench.scenario.rows.layout_errors import SeveralTables
from workbench.scenario.templates.values import Number

DECODER = json.JSONDecoder(parse_float=Number)
UNREADABLE = (ValueError, ArithmeticError, RecursionError)
_BETWEEN = re.compile(r"[\s,]*")

# Each record with its place, such as "line 3".
Records = Iterator[tuple[str, Any]]


def json_records(
    file: Path, text: str, rows_key: str | None, is_a_row: Callable[[Collection[str]], bool]
) -> Records:
    """The text decides the form, as file names often mislead.

    `is_a_row` tells by its keys whether a lone object is a row, and not a wrapper of the rows.
    """
    whole = _lone_object(file, text)
    if rows_key or (whole and _wraps_rows(file, whole, is_a_row)):
        return _numbered(_list_within(file, whole or {}, rows_key))
    if whole:
        _refuse_columns(file, whole)
        return iter([("line 1", whole)])
    if re.match(r"\s*\[" if file.suffix.lower() == ".json" else r"\s*\[\s*\{", text):
        return _of_array(file, text)
    return _of_lines(file, text)


def _wraps_rows(
    file: Path, whole: dict[str, Any], is_a_row: Callable[[Collection[str]], bool]
) -> bool:
    return not is_a_row(whole) and (file.suffix.lower() == ".json" or any(_lists(whole)))


def _lone_object(file: Path, text: str) -> dict[str, Any] | None:
    """The object that is the whole file, if there is one."""
    if not (start := re.match(r"\s*(?=\{)", text)):
        return None
    try:
        found, end = DECODER.raw_decode(text, start.end())
    except UNREADABLE as error:
        if re.match(r"\s*\{ *\n", text):
            raise _not_json(file, getattr(error, "lineno", 1), error, "Mend it.") from None
        return None
    return None if re.compile(r"\S").search(text, end) else dict(found)


def _list_within(file: Path, whole: dict[str, Any], rows_key: str | None) -> list[Any]:
    lists = dict(_lists(whole))
    if rows_key:
        if rows_key not in lists:
            hint = suggest(rows_key, lists, "lists") if lists else "Remove the key."
            raise InputError(
                f"{shown(file)} has no list of rows under `{rows_key}`, which `rows_key` names. "
                f"{hint}",
                file=file,
            )
        return lists[rows_key]
    # A list of lists, such as a table's cells, is taken only if there is no list of objects.
    names = [name for name, each in lists.items() if isinstance(each[0], dict)] or list(lists)
    if len(names) > 1:
        listed = ", ".join(f"`{one_line(name, 40)}`" for name in names[:10])
        raise SeveralTables(
            f"{shown(file)} has several lists: {listed}. Name the one that holds the rows, as in "
            f'`rows_key = "{one_line(names[0], 40)}"`.',
            names,
        )
    if not names:
        raise InputError(
            f"{shown(file)} is one object, with no column that a prompt uses and no list of "
            "rows. Put one whole object on each line, or all of them in one array.",
            file=file,
        )
    return lists[names[0]]


def _lists(table: dict[str, Any], above: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each list that could hold rows, by its path, such as `data.test`."""
    for key, value in table.items():
        if isinstance(value, dict) and above.count(".") < limits.NESTING:
            yield from _lists(value, f"{above}{key}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict | list):
            yield above + key, value


def _refuse_columns(file: Path, whole: dict[str, Any]) -> None:
    """Refuses a table that was saved by column, which would otherwise be read as one row."""

    def size(value: Any) -> int:
        if isinstance(value, dict):
            return len(value) if all(map(str.isdigit, value)) else 0
        is_column = isinstance(value, list) and not any(isinstance(x, dict) for x in value)
        return len(value) if is_column and file.suffix.lower() == ".json" else 0

    if len(sizes := set(map(size, whole.values()))) == 1 and min(sizes) > 1:
        raise InputError(
            f"{shown(file)} seems to hold an entry for each column. Save an array with an object "
            'for each row, as pandas does with orient="records".',
            file=file,
        )


def _numbered(records: list[Any]) -> Records:
    return ((f"row {number}", record) for number, record in enumerate(records, 1))


def _of_lines(file: Path, text: str) -> Records:
    for number, line in enumerate(lines_of(text), 1):
        if not line.strip():
            continue
        try:
            yield f"line {number}", DECODER.decode(line)
        except UNREADABLE as error:
            fix = "Put one whole object on each line, or all of them in one array."
            if line.strip() == "{":
                raise InputError(
                    f"{shown(file)}, line {number}: an object runs over several lines. {fix}",
                    file=file,
                ) from None
            raise _not_json(file, number, error, fix) from None


def _of_array(file: Path, text: str) -> Records:
    """An array's records. It stops one past the limit on rows, so millions are never held."""
    records = list(islice(_items(text), limits.ROWS + 1))
    try:
        if len(records) <= limits.ROWS:
            DECODER.decode(text)
    except UNREADABLE as error:
        fix = "Write one array of objects."
        raise _not_json(file, getattr(error, "lineno", 1), error, fix) from None
    if len({line for line, _ in records}) < len(records):
        return _numbered([record for _, record in records])
    return ((f"line {line}", record) for line, record in records)


def _items(text: str) -> Iterator[tuple[int, Any]]:
    """An array's items, up to its closing bracket or to one that cannot be read."""
    line, counted, at = 1, 0, text.index("[") + 1
    with suppress(*UNREADABLE):
        while gap := _BETWEEN.match(text, at):
            line, counted = line + text.count("\n", counted, gap.end()), gap.end()
            record, at = DECODER.raw_decode(text, gap.end())
            yield line, record


def _not_json(file: Path, line: int, error: Exception, fix: str) -> InputError:
    cause = getattr(error, "msg", "too deep or too large")
    return InputError(f"{shown(file)}, line {line}: it is not JSON ({cause}). {fix}", file=file)
