"""Reads one sheet of an .xlsx workbook as the values that its cells hold."""

import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from workbench.common import limits
from workbench.common.errors import InputError, suggest
from workbench.common.text import one_line, read_bytes, shown, well_formed
from workbench.scenario.rows.cell_values import as_written
from workbench.scenario.rows.layout_errors import SeveralTables

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')
# Room for a header, and for a title and notes above it.
_MOST_ROWS = limits.ROWS + 100


def read_sheet(file: Path, name: str | None) -> dict[int, list[str]]:
    """The cells of each row that has any, by the row's number. Raises InputError."""
    data = read_bytes(file, limits.ROWS_BYTES)
    try:
        if sum(x.file_size for x in ZipFile(io.BytesIO(data)).infolist()) > 5 * limits.ROWS_BYTES:
            raise InputError(
                f"{shown(file)} is too large once it is unpacked. Split it.", file=file
            )
        # The library warns of each feature that it could not save again, such as a drop-down list.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return _Workbook(file, data).rows(name)
    except InputError:
        raise
    except Exception:  # The library has no error of its own for a damaged file.
        raise InputError(
            f"{shown(file)} cannot be read as a workbook. Save it again as .xlsx, with no "
            "password.",
            file=file,
        ) from None


class _Workbook:
    def __init__(self, file: Path, data: bytes) -> None:
        self._file, self._data = file, data
        self._reader = self._opened(with_results=False)

    def rows(self, name: str | None) -> dict[int, list[str]]:
        name = self._chosen(name)
        rows: dict[int, list[str]] = {}
        formulas = set()
        for cell in _cells(self._reader, name):
            if cell.data_type == "f":
                formulas.add((cell.row, cell.column))
            elif cell.value is not None:
                _put(rows, cell.row, cell.column, self._text(cell))
            if len(rows) > _MOST_ROWS:
                break
        for cell in self._results(name, formulas) if formulas else ():
            _put(rows, cell.row, cell.column, self._text(cell))
        # A cell that is merged down a column shows in each of its rows.
        for column, first, last in self._merged(name):
            if text := "".join(rows.get(first, [])[column - 1 : column]):
                for row in filter(rows.__contains__, range(first + 1, last + 1)):
                    _put(rows, row, column, text)
        return dict(sorted(rows.items()))

    def _opened(self, *, with_results: bool) -> Any:
        reader = ExcelReader(io.BytesIO(self._data), read_only=True, data_only=with_results)
        reader.read()
        return reader

    def _chosen(self, name: str | None) -> str:
        sheets = self._reader.wb.worksheets
        titles: list[str] = [sheet.title for sheet in sheets]
        if name is not None:
            if name not in titles:
                hint = suggest(name, titles, "sheets")
                raise InputError(
                    f"{shown(self._file)} has no sheet `{name}`. {hint}", file=self._file
                )
            return name
        filled = [
            title
            for title, sheet in zip(titles, sheets, strict=True)
            if sheet.sheet_state == "visible"
            and any(cell.value is not None for cell in _cells(self._reader, title))
        ]
        if len(filled) > 1:
            listed = ", ".join(f"`{one_line(each)}`" for each in filled)
            raise SeveralTables(
                f"{shown(self._file)} has several sheets: {listed}. Choose one in the case, as in "
                f'`sheet = "{one_line(filled[0])}"`, or save it as a file of its own.',
                filled,
            )
        return (filled or titles)[0]

    def _results(self, name: str, formulas: set[tuple[int, int]]) -> list[Any]:
        """The cells of the formulas, with the results that were saved with them."""
        every = _cells(self._opened(with_results=True), name)
        cells = [cell for cell in every if (cell.row, cell.column) in formulas]
        # A script that writes a formula leaves its result out, or puts 0 for every one.
        missing = [cell for cell in cells if cell.value is None and cell.data_type == "n"]
        if len(cells) > 1 and all(type(cell.value) is int and not cell.value for cell in cells):
            missing = cells
        if missing:
            raise self._error(
                missing[0],
                "its formula seems never to have been worked out. Open the workbook in a "
                "spreadsheet, recalculate it and save it, or paste the results as values.",
            )
        return cells

    def _merged(self, name: str) -> Iterator[tuple[int, int, int]]:
        """The first column, first row and last row of each merged range."""
        # The library gives these only if it holds every cell of every sheet in memory.
        part = next(
            x.target for sheet, x in self._reader.parser.find_sheets() if sheet.name == name
        )
        for found in _MERGED.findall(self._reader.archive.read(part)):
            column, first, _, last = range_boundaries(found.decode())
            yield column or 1, first or 1, last or 1

    def _text(self, cell: Any) -> str:
        if isinstance(cell.value, str):
            return re.sub(r"\r\n?", "\n", well_formed(unescape(cell.value)))
        return as_written(cell.value, cell.number_format)

    def _error(self, cell: Any, message: str) -> InputError:
        return InputError(
            f"{shown(self._file)}, cell {cell.coordinate}: {message}", file=self._file
        )


def _cells(reader: Any, name: str) -> Iterator[Any]:
    """The cells that the sheet stores."""
    sheet = reader.wb[name]
    sheet.reset_dimensions()  # Some programs write too small a size, which would cut rows off.
    return (cell for row in sheet.iter_rows() for cell in row if hasattr(cell, "row"))


def _put(rows: dict[int, list[str]], row: int, column: int, text: str) -> None:
    if text:
        cells = rows.setdefault(row, [])
        cells += [""] * (column - len(cells))
        cells[column - 1] = text
