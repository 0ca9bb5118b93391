"""The rows of a `dataset` or a `cases_file` that a batch has run, unless they are held back."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.store.database import Store

_SELECT = "SELECT case_name, number, name, text, expected, cells FROM input_row WHERE batch = ?"


@dataclass(frozen=True)
class InputRow:
    case: str
    number: int  # In its dataset; 0 for a row that is a case of its own.
    name: str
    text: str  # The cells that the prompts use.
    expected: str | None  # What its `equals` rule wants.
    cells: dict[str, str]


def keep(store: Store, batch: int, input_: str, row: InputRow) -> None:
    store.execute(
        "INSERT OR REPLACE INTO input_row VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        batch,
        input_,
        row.number,
        row.case,
        row.name,
        row.text,
        row.expected,
        json.dumps(row.cells),
    )


def of_run(store: Store, batch: int, input_: str, number: int | None) -> list[InputRow]:
    """The row that a run was on, as each case that shares the run has it."""
    found = store.rows(f"{_SELECT} AND input = ? AND number = ?", batch, input_, number or 0)
    return [_decoded(each) for each in found]


def of_batch(store: Store, batch: int) -> list[InputRow]:
    return [_decoded(each) for each in store.each(_SELECT, batch)]


def ever_shown(store: Store) -> Iterator[dict[str, str]]:
    """The cells of each row that any batch has run and not held back."""
    return (json.loads(cells) for (cells,) in store.each("SELECT DISTINCT cells FROM input_row"))


def _decoded(columns: Sequence[Any]) -> InputRow:
    case, number, name, text, expected, cells = columns
    return InputRow(case, number, name, text, expected, json.loads(cells))
