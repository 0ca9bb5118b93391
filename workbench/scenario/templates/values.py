"""The values that fill {{names}}, whether they come from `vars`, a file or a row."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from workbench.common.text import WrittenDecimal, well_formed

NULL = "null"


class Number(float):
    """A number that prints as it was written, so that 4.50 is not sent as 4.5."""

    written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number.written = written
        return number

    def __repr__(self) -> str:
        return self.written


class Value(str):
    """The text of a value that was not written as text. It remembers what it was made from."""

    data: Any  # Such as a list, for a Jinja template to loop over.
    file: Path | None

    @classmethod
    def of(cls, data: Any, file: Path | None = None) -> Self:
        data = _as_kept(data)
        value = cls(as_text(data))
        value.data, value.file = data, file
        return value


def as_text(data: Any) -> str:
    """What a prompt gets: text as it is, nothing for null, and anything else as JSON."""
    if data is None:
        return ""
    return as_json(data) if isinstance(data, bool | list | tuple | dict | float) else str(data)


def as_json(data: Any) -> str:
    """As `json.dumps` writes it, but with each number as it was written."""
    if isinstance(data, dict):
        pairs = (f"{as_json(str(key))}: {as_json(each)}" for key, each in data.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(data, list | tuple):
        return f"[{', '.join(map(as_json, data))}]"
    if isinstance(data, Number):
        return data.written
    return json.dumps(data, ensure_ascii=False, default=str)


def data_of(value: str) -> Any:
    return value.data if isinstance(value, Value) else value


def is_null(value: str) -> bool:
    return data_of(value) is None


def spelt_null() -> Value:
    """Null as a rule expects it. In a prompt it is empty."""
    value = Value(NULL)
    value.data = value.file = None
    return value


def items_of(value: str) -> list[str] | None:
    """The items of a list, or None for any other value. A cell holds a list as JSON strings."""
    data = data_of(value)
    if isinstance(data, list):
        return [as_text(each) for each in data]
    try:
        cell = json.loads(value) if value.lstrip().startswith("[") else None
    except (ValueError, RecursionError):
        return None
    if isinstance(cell, list) and all(isinstance(each, str) for each in cell):
        return list(map(well_formed, cell))
    return None


def files_of(values: Mapping[str, str]) -> list[Path]:
    """The files that these values were read from."""
    return [each.file for each in values.values() if isinstance(each, Value) and each.file]


def as_vars(values: Mapping[str, str]) -> dict[str, Any]:
    """A `vars` table that gives the same values when it is written in a scenario."""
    return {
        name: data_of(value) if _survives_toml(data_of(value)) else str(value)
        for name, value in values.items()
    }


def names_a_file(data: object) -> bool:
    return isinstance(data, dict) and data.keys() == {"file"}


def _survives_toml(data: Any) -> bool:
    if isinstance(data, dict):
        return not names_a_file(data) and all(map(_survives_toml, data.values()))
    return all(map(_survives_toml, data)) if isinstance(data, list) else data is not None


def _as_kept(data: Any) -> Any:
    """The data with its numbers as they were written, and with only whole characters."""
    if isinstance(data, str):
        return well_formed(data)
    if isinstance(data, dict):
        return {_as_kept(key): _as_kept(each) for key, each in data.items()}
    if isinstance(data, list):
        return [_as_kept(each) for each in data]
    return Number(data.written) if isinstance(data, WrittenDecimal) else data
