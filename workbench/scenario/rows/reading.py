"""Reads the rows of a table, a workbook or a JSON file, as spreadsheets and scripts save them."""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from workbench.common import limits
from workbench.common.errors import InputError, suggest
from workbench.common.text import count, lines_of, one_line, read_text, shown, well_formed
from workbench.scenario.rows.json_records import UNREADABLE, json_records
from workbench.scenario.rows.layout_errors import NoHeader
from workbench.scenario.templates.filling import braced
from workbench.scenario.templates.values import Value

WORKBOOKS = (".xlsx", ".xlsm")
_JSON = (".json", ".jsonl", ".ndjson")
_OTHER_FORMATS = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as .xlsx or as CSV UTF-8."),
    **dict.fromkeys((".parquet", ".arrow", ".yaml", ".yml"), "Save its rows as JSON Lines."),
    **dict.fromkeys((".gz", ".zip"), "Unpack it."),
}
_DELIMITERS = ",;\t|"
# The header may lie this far down, below a title and notes.
_HEADER_ROWS = 50
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)
_UNIT = re.compile(r"[$€£¥%]|\(\S{1,8}\)|\[[^\W\d]\S{0,7}\]")
_FIGURE = re.compile(r"\s*[-+$€£]?\d[\d.,/:%-]*\s*")
_NAME_THE_COLUMNS = 'name its columns in the case, as in `columns = ["question", "answer"]`'

# A file's text, or a sheet's cells by the number of their row.
Content = str | dict[int, list[str]]


@dataclass(frozen=True, slots=True)
class Row:
    place: str  # Such as "line 3".
    cells: dict[str, str]  # By `column_name`.


@dataclass(frozen=True)
class Layout:
    """The keys of a case that say where in its file the rows are."""

    sheet: str | None = None
    rows_key: str | None = None
    columns: Sequence[str] = ()


_PLAIN = Layout()


@dataclass(frozen=True)
class _Names:
    """The names that a case asks of a file."""

    needed: Collection[str]
    used: frozenset[str]  # The columns that its prompts may use.
    graded: frozenset[str]

    def match(self, header: Iterable[str]) -> tuple[int, int, bool]:
        """How well some cells would serve as the header. More is better."""
        names = {column_name(cell.strip(' "')) for cell in header if len(cell) < 200} - {""}
        # With no match, a row of several cells makes the better message.
        several = len(names) > 1 and not self.used & names
        return len(self.used & names) if names else -1, len(self.graded & names), several


def column_name(header: str) -> str:
    """Gives every spelling of a header one name: ` Product name` becomes `product_name`."""
    plain = unicodedata.normalize("NFKC", header).casefold()
    return "_".join(re.findall(r"[^\s_\ufeff\u200b-]+", plain))


def content_of(file: Path, layout: Layout = _PLAIN) -> Content:
    """Reads a file of rows. Refuses a format that it cannot read, and a key for another format."""
    suffix = file.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(
            f"{shown(file)} is in a format that is not read. {_OTHER_FORMATS[suffix]}", file=file
        )
    if layout.sheet and suffix not in WORKBOOKS:
        raise InputError(
            f"{shown(file)} is not a workbook, so it has no `sheet`. Remove that key.", file=file
        )
    if layout.rows_key and suffix not in _JSON:
        raise InputError(
            f"{shown(file)} is not JSON, so it has no `rows_key`. Remove that key.", file=file
        )
    if suffix not in WORKBOOKS:
        text = read_text(file, limits.ROWS_BYTES)
        if re.match(r"\s*```\w*\s*\n", text):
            raise InputError(
                f"{shown(file)} is inside a Markdown fence. Remove the ``` lines.", file=file
            )
        return text
    from workbench.scenario.rows.workbook import read_sheet  # Its library is slow to import.

    return read_sheet(file, layout.sheet)


def read_rows(
    file: Path,
    content: Content,
    needed: Collection[str],
    used: Collection[str],
    graded: Collection[str] = (),
    layout: Layout = _PLAIN,
) -> list[Row]:
    """Reads the rows, and refuses any that lacks a `needed` column.

    The header is found by the names that the prompts use, and then by those that graders use.
    """
    names = _Names(needed, _columns_for(used), _columns_for(graded))
    is_json = file.suffix.lower() in _JSON
    if not isinstance(content, str):
        found = _sheet_rows(file, content, names, layout.columns)
    elif is_json:
        found = _json_rows(file, content, names, layout)
    else:
        found = _table_rows(file, content, names, layout.columns)
    rows = list(islice(found, limits.ROWS + 1))
    if len(rows) > limits.ROWS:
        raise InputError(f"{shown(file)} has more than {limits.ROWS:,} rows. Split it.", file=file)
    if not rows:
        raise InputError(f"{shown(file)} has no rows. Add one for each case.", file=file)
    if not is_json:
        _refuse_margins(file, rows)
    return rows


def _columns_for(names: Iterable[str]) -> frozenset[str]:
    """The columns that could give these names: `a.b` is a column, or lies inside the column `a`."""
    return frozenset(column_name(x) for name in names for x in (name, name.partition(".")[0]))


def preview_rows(file: Path, layout: Layout = _PLAIN) -> list[Row]:
    """Reads the rows before any prompt names a column, which is what usually finds the header."""
    content = content_of(file, layout)
    if file.suffix.lower() in _JSON or layout.columns:
        return read_rows(file, content, (), (), layout=layout)
    first, width = _first_cells(content)
    cause = f"{shown(file)} seems to have no header. Name its columns in a first row."
    if len(first) > 1 and any(map(_FIGURE.fullmatch, first)):
        raise NoHeader(cause, width)
    rows = _with_any_header(file, content, first)
    if any(_is_a_value(name, [x.cells[name] for x in rows[:200]]) for name in rows[0].cells):
        raise NoHeader(cause, max(width, len(rows[0].cells)))
    return rows


def _first_cells(content: Content) -> tuple[list[str], int]:
    """The first row's cells that are not blank, and the table's width."""
    if isinstance(content, str):
        tops = (_top_rows(content.lstrip(), each) for each in _DELIMITERS)
        # A wrong delimiter may split the first row, but seldom the others into as many cells.
        top = max(tops, key=lambda x: sum(1 < len(row) == len(x[0][1]) for _, row in x))
        first = top[0][1] if top else []
        return [cell.strip(' "') for cell in first if cell.strip()], len(first)
    margin = min((next(at for at, x in enumerate(y) if x) for y in content.values()), default=0)
    width = max(map(len, content.values()), default=0) - margin
    return list(filter(None, next(iter(content.values()), []))), width


def _is_a_value(name: str, cells: list[str]) -> bool:
    """Whether a column's name is one of its cells: a figure, a label or a sentence like theirs."""
    ends_alike = sum(cell.rstrip()[-1:] == name[-1] for cell in cells) > len(cells) / 2
    is_a_sentence = "_" in name and name[-1] in ".?!" and ends_alike
    return bool(_FIGURE.fullmatch(name)) or is_a_sentence or name in map(column_name, cells)


def _with_any_header(file: Path, content: Content, first: list[str]) -> list[Row]:
    """The header is the `first` row if that has several cells.

    If not, that row is a title, or else the header of the only column.
    """
    if len(first) <= 1:
        with suppress(InputError):
            return read_rows(file, content, (), ())
    return read_rows(file, content, (), first)


def _refuse_margins(file: Path, rows: list[Row]) -> None:
    """Refuses a sheet's row of units or totals, which would be paid for as if it were a case."""
    first, last = (
        [c.strip() for c in row.cells.values() if c.strip()] for row in (rows[0], rows[-1])
    )
    fix = "Remove it or, if it is a case, move it between two others."
    if 0 < len(first) < len(rows[0].cells) and all(map(_UNIT.fullmatch, first)):
        raise row_error(file, rows[0].place, f"it looks like a row of units. {fix}")
    figures = len(last) > 1 and not any(map(str.isalpha, "".join(last[1:])))
    if figures and _TOTAL.fullmatch(last[0]):
        raise row_error(file, rows[-1].place, f"it looks like a row of totals. {fix}")


def _json_rows(file: Path, text: str, names: _Names, layout: Layout) -> Iterator[Row]:
    def is_a_row(keys: Collection[str]) -> bool:
        if names.used:
            return not names.used.isdisjoint(map(column_name, keys))
        return file.suffix.lower() != ".json"

    columns: dict[tuple[str, ...], list[str]] = {}  # Most records have the same keys.
    for place, record in json_records(file, text, layout.rows_key, is_a_row):
        if layout.columns:
            if not (isinstance(record, list) and len(record) == len(layout.columns)):
                size = count(len(layout.columns), "value")
                raise row_error(file, place, f"with `columns`, it should be a list of {size}.")
            record = dict(zip(layout.columns, record, strict=True))
        if not isinstance(record, dict):
            cause = f'{shown(file)}, {place}: it should be an object, such as {{"product": "mug"}}.'
            if isinstance(record, list) and record:
                raise NoHeader(f"{cause} For lists, {_NAME_THE_COLUMNS}.", len(record))
            raise InputError(cause, file=file)
        try:
            values = [
                well_formed(x) if isinstance(x, str) else Value.of(x) for x in record.values()
            ]
        except UNREADABLE:
            raise row_error(file, place, "a value is too deep or too large. Simplify it.") from None
        if (keys := tuple(record)) not in columns:
            columns[keys] = _columns(file, place, list(map(well_formed, keys)), names.needed)
        yield Row(place, dict(zip(columns[keys], values, strict=True)))


def _sheet_rows(
    file: Path, sheet: dict[int, list[str]], names: _Names, given: Sequence[str]
) -> Iterator[Row]:
    if not sheet:
        return
    if given:
        top, columns = 0, _given_columns(file, given, names)
        # The table need not start in the sheet's first column.
        margin = min(next(at for at, x in enumerate(cells) if x) for cells in sheet.values())
        if max(map(len, sheet.values())) > len(columns):
            columns = [""] * margin + columns
    else:
        top = max(islice(sheet, _HEADER_ROWS), key=lambda number: names.match(sheet[number]))
        columns = _header_columns(file, f"row {top}", sheet[top], names)
    for number, cells in sheet.items():
        if number > top and any(map(str.strip, cells)):
            padding = [""] * (len(columns) - len(cells))
            yield _row(file, f"row {number}", columns, cells + padding, None, bool(given))


def _table_rows(file: Path, text: str, names: _Names, given: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(limits.ROWS_BYTES)
    if not (found := _first_row(file, text, names, len(given))):
        return
    delimiter, line, first = found
    # Only a file that pads its first row is taken to pad its cells.
    padded = len(first) > 1 and all(cell.startswith(" ") for cell in first[1:])
    source: list[str] = []  # The lines of the row that is being read.
    lines = _noted_in(source, islice(lines_of(text), line - 1, None))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    start = line
    try:
        if given:
            columns = _given_columns(file, given, names)
        else:
            columns = _header_columns(file, f"line {line}", next(reader), names)
        start = line + reader.line_num
        source.clear()
        for cells in reader:
            if any(map(str.strip, cells)):
                if len(cells) > len(columns):
                    _refuse_bare_json(file, start, source[0], delimiter)
                yield _row(file, f"line {start}", columns, cells, delimiter, bool(given))
            start = line + reader.line_num
            source.clear()
    except csv.Error as error:
        _refuse_bare_json(file, start, source[0], delimiter)
        if "expected after" in str(error):
            cause = "a quoted cell does not close properly: text follows its closing quote."
        else:
            cause = "a quoted cell does not close properly."
        fix = 'End a quoted cell with ", and write a quote inside it as "".'
        raise row_error(file, f"line {start}", f"{cause} {fix}") from None


def _noted_in(noted: list[str], lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        noted.append(line)
        yield line


def _refuse_bare_json(file: Path, number: int, line: str, delimiter: str) -> None:
    """For a line that does not split into its cells: names JSON without quotes as the cause."""
    sign = re.escape(delimiter)
    outside_quotes = re.sub(rf'(^|{sign}) *"(?:[^"]|"")*+"(?={sign}|\s*$)', r"\1", line)
    if re.search(rf'(^|{sign}) *(\{{\s*"|\[\s*[-"{{\[\d][^\]]*{sign})', outside_quotes):
        raise row_error(
            file,
            f"line {number}",
            "a cell holds JSON with no quotes around it, so it was split into several. Put the "
            'cell in "double quotes" and write each quote inside it as "", or use a .jsonl file.',
        ) from None


def _first_row(
    file: Path, text: str, names: _Names, width: int
) -> tuple[str, int, list[str]] | None:
    """The delimiter, line and cells of the header: the first row that names the most columns.

    With a `width` there is no header. The delimiter is then the one that gives the most rows of
    that many cells.
    """
    usual = "\t" if file.suffix.lower() in (".tsv", ".tab") else ","
    starts = {each: _top_rows(text, each) for each in dict.fromkeys(usual + _DELIMITERS)}
    if width:
        delimiter = max(starts, key=lambda x: sum(len(cells) == width for _, cells in starts[x]))
        return delimiter, 1, starts[delimiter][0][1] if starts[delimiter] else []
    rows = [(delimiter, *row) for delimiter, top in starts.items() for row in top]
    best = max(rows, key=lambda row: names.match(row[2]), default=None)
    return best if best and any(map(str.strip, best[2])) else None


def _top_rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(lines_of(text), delimiter=delimiter)
    rows, line = [], 1
    with suppress(csv.Error):
        for cells in islice(reader, _HEADER_ROWS):
            rows.append((line, cells))
            line = reader.line_num + 1
    return rows


def _given_columns(file: Path, given: Sequence[str], names: _Names) -> list[str]:
    return _columns(file, "`columns`", given, names.needed)


def _header_columns(file: Path, place: str, header: list[str], names: _Names) -> list[str]:
    if names.used and not any(found > 0 for found in names.match(header)[:2]):
        if any(_FIGURE.fullmatch(cell) or len(cell.split()) > 3 for cell in header):
            missing = f"no column gives {braced(min(names.needed or names.used))}"
            cause = f"{missing}, and the file seems to have no header."
            raise row_error(file, place, f"{cause} Add one, or {_NAME_THE_COLUMNS}.")
        try:
            _columns(file, place, header, names.needed)
        except InputError as error:
            raise InputError(f"{error} If the file has no header, {_NAME_THE_COLUMNS}.") from None
    columns = _columns(file, place, header, names.needed)
    while columns and not columns[-1]:
        columns.pop()
    return columns


def _columns(file: Path, place: str, header: Sequence[str], needed: Collection[str]) -> list[str]:
    names = [column_name(each) for each in header]
    seen: set[str] = set()
    for name in filter(None, names):
        if name in seen:
            raise row_error(
                file, place, f"two columns are named `{one_line(name, 60)}`. Rename one."
            )
        seen.add(name)
    require_columns(file, place, names, [x for x in needed if seen.isdisjoint(_columns_for([x]))])
    return names


def require_columns(
    file: Path, place: str, columns: Collection[str], needed: Collection[str]
) -> None:
    for name in needed:
        if name not in columns and column_name(name) not in columns:
            hint = suggest(name, [one_line(each, 40) for each in columns if each], "columns")
            raise row_error(file, place, f"no column gives {braced(name)}. Add one. {hint}")


def _row(
    file: Path, place: str, names: list[str], cells: list[str], delimiter: str | None, given: bool
) -> Row:
    """`given` says that the names are the case's `columns`. A sheet has no delimiter."""
    if len(cells) != len(names):
        header = "`columns`" if given else "the header"
        sizes = f"it has {count(len(cells), 'cell')}, but {header} has {len(names)}."
        if len(cells) < len(names):
            raise row_error(file, place, f"{sizes} Add the missing cells, or remove the line.")
        if any(map(str.strip, cells[len(names) :])):
            sign = "a tab" if delimiter == "\t" else f"`{delimiter}`"
            quote = f' Put a cell that holds {sign} in "double quotes".' if delimiter else ""
            raise row_error(file, place, f"{sizes}{quote} Give each column a name.")
    if (given or len(names) > 1) and all(map(_spells, cells, names)):
        if given:
            raise row_error(file, place, "it is a header. Remove it, or the case's `columns`.")
        raise row_error(file, place, "it repeats the header. Remove the line.")
    by_name = dict(zip(names, cells, strict=False))
    by_name.pop("", None)
    return Row(place, by_name)


def _spells(cell: str, column: str) -> bool:
    # The length rules out nearly every cell, at far less cost than its name.
    return len(cell.strip()) <= 2 * len(column) and column_name(cell) == column


def row_error(file: Path, place: str, message: str) -> InputError:
    return InputError(f"{shown(file)}, {place}: {message}", file=file)
