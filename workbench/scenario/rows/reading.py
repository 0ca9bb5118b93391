"""Reads the rows of a CSV, TSV, JSON or JSON Lines file, as spreadsheets and scripts save them."""

import csv
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from workbench.common import limits
from workbench.common.errors import InputError, suggest
from workbench.common.text import count, lines_of, one_line, shown, well_formed
from workbench.scenario.templates.filling import braced
from workbench.scenario.templates.values import Number, Value

_DELIMITERS = ",;\t|"
_JSON = (".json", ".jsonl", ".ndjson")
# The header may lie this far down, below a title and notes.
_HEADER_ROWS = 50
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)
_UNIT = re.compile(r"[$€£¥%]|\(\S{1,8}\)|\[[^\W\d]\S{0,7}\]")

_DECODER = json.JSONDecoder(parse_float=Number)
_BETWEEN = re.compile(r"[\s,]*")
_UNREADABLE = (ValueError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]  # By `column_name`.


def column_name(header: str) -> str:
    """Gives every spelling of a header one name: ` Product name` becomes `product_name`."""
    plain = unicodedata.normalize("NFKC", header).casefold()
    return "_".join(re.findall(r"[^\s_\ufeff\u200b-]+", plain))


def refuse_other_formats(file: Path) -> None:
    if file.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{shown(file)} is a workbook. Save the sheet as CSV UTF-8.")


def read_rows(
    file: Path,
    text: str,
    needed: Collection[str],
    used: Collection[str],
    graded: Collection[str] = (),
) -> list[Row]:
    """Reads the rows, and refuses any that lacks a `needed` column.

    The header is found by the names that the prompts use, and then by those that graders use.
    """
    is_json = file.suffix.lower() in _JSON
    found = (
        _json_rows(file, text, needed) if is_json else _table_rows(file, text, needed, used, graded)
    )
    rows = list(islice(found, limits.CASES + 1))
    if len(rows) > limits.CASES:
        raise InputError(f"{shown(file)} has more than {limits.CASES:,} rows. Split it.")
    if not rows:
        raise InputError(f"{shown(file)} has no rows. Add one for each case.")
    if not is_json:
        _refuse_margins(file, rows)
    return rows


def preview_rows(file: Path, text: str) -> list[Row]:
    """Reads the rows before any prompt names a column, which is what usually finds the header.

    The header is the first line if that has several cells. If not, the line is a title, or else
    the header of the only column.
    """
    first = text.lstrip().partition("\n")[0]
    splits = ([x.strip(' "') for x in first.split(each) if x.strip()] for each in _DELIMITERS)
    if len(names := max(splits, key=len)) > 1:
        return read_rows(file, text, (), names)
    with suppress(InputError):
        return read_rows(file, text, (), ())
    return read_rows(file, text, (), names)


def _refuse_margins(file: Path, rows: list[Row]) -> None:
    """Refuses a sheet's row of units or totals, which would be paid for as if it were a case."""
    first, last = (
        [c.strip() for c in row.cells.values() if c.strip()] for row in (rows[0], rows[-1])
    )
    fix = "Remove it or, if it is a case, move it between two others."
    if 0 < len(first) < len(rows[0].cells) and all(map(_UNIT.fullmatch, first)):
        raise _error(file, rows[0].line, f"it looks like a row of units. {fix}")
    figures = len(last) > 1 and not any(map(str.isalpha, "".join(last[1:])))
    if figures and _TOTAL.fullmatch(last[0]):
        raise _error(file, rows[-1].line, f"it looks like a row of totals. {fix}")


def _json_rows(file: Path, text: str, needed: Collection[str]) -> Iterator[Row]:
    for line, record in _json_records(file, text):
        if not isinstance(record, dict):
            raise _error(file, line, 'it should be an object, such as {"product": "mug"}.')
        try:
            values = [
                well_formed(x) if isinstance(x, str) else Value.of(x) for x in record.values()
            ]
        except (ValueError, ArithmeticError, RecursionError):
            raise _error(file, line, "a value is too deep or too large. Simplify it.") from None
        names = _columns(file, line, list(map(well_formed, record)), needed)
        yield Row(line, dict(zip(names, values, strict=True)))


def _table_rows(
    file: Path, text: str, needed: Collection[str], used: Collection[str], graded: Collection[str]
) -> Iterator[Row]:
    csv.field_size_limit(limits.FILE_BYTES)
    if not (found := _find_header(file, text, used, graded)):
        return
    delimiter, line, header = found
    # Only a file that pads its header is taken to pad its cells.
    padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    source: list[str] = []  # The lines of the row that is being read.
    lines = _noted_in(source, islice(lines_of(text), line - 1, None))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    start = line
    try:
        names = _columns(file, line, next(reader), needed)
        while names and not names[-1]:
            names.pop()
        start = line + reader.line_num
        source.clear()
        for cells in reader:
            if any(cell.strip() for cell in cells):
                if len(cells) > len(names):
                    _refuse_bare_json(file, start, source[0], delimiter)
                yield _row(file, start, names, cells, delimiter)
            start = line + reader.line_num
            source.clear()
    except csv.Error as error:
        _refuse_bare_json(file, start, source[0], delimiter)
        if "expected after" in str(error):
            cause = "a quoted cell does not close properly: text follows its closing quote."
        else:
            cause = "a quoted cell does not close properly."
        fix = 'End a quoted cell with ", and write a quote inside it as "".'
        raise _error(file, start, f"{cause} {fix}") from None


def _noted_in(noted: list[str], lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        noted.append(line)
        yield line


def _refuse_bare_json(file: Path, number: int, line: str, delimiter: str) -> None:
    """For a line that does not split into its cells: names JSON without quotes as the cause."""
    sign = re.escape(delimiter)
    outside_quotes = re.sub(rf'(^|{sign}) *"(?:[^"]|"")*+"(?={sign}|\s*$)', r"\1", line)
    if re.search(rf'(^|{sign}) *(\{{\s*"|\[\s*[-"{{\[\d][^\]]*{sign})', outside_quotes):
        raise _error(
            file,
            number,
            "a cell holds JSON with no quotes around it, so it was split into several. Put the "
            'cell in "double quotes" and write each quote inside it as "", or use a .jsonl file.',
        ) from None


def _find_header(
    file: Path, text: str, used: Collection[str], graded: Collection[str]
) -> tuple[str, int, list[str]] | None:
    """The delimiter, line and cells of the first row that names the most of the used columns."""
    wanted, for_graders = set(map(column_name, used)), set(map(column_name, graded))
    usual = "\t" if file.suffix.lower() in (".tsv", ".tab") else ","
    best, best_score = None, (-1, 0, False)
    for delimiter in dict.fromkeys(usual + _DELIMITERS):
        reader = csv.reader(lines_of(text), delimiter=delimiter)
        line = 1
        with suppress(csv.Error):
            for cells in islice(reader, _HEADER_ROWS):
                names = {column_name(cell.strip(' "')) for cell in cells if len(cell) < 200} - {""}
                # With no match, a row of several cells makes the better message.
                several = len(names) > 1 and not wanted & names
                score = (len(wanted & names), len(for_graders & names), several)
                if names and score > best_score:
                    best, best_score = (delimiter, line, cells), score
                line = reader.line_num + 1
    return best


def _columns(file: Path, line: int, header: list[str], needed: Collection[str]) -> list[str]:
    names = [column_name(each) for each in header]
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise _error(file, line, f"two columns are named `{one_line(name, 60)}`. Rename one.")
        seen.add(name)
    require_columns(file, line, names, needed)
    return names


def require_columns(
    file: Path, line: int, columns: Collection[str], needed: Collection[str]
) -> None:
    for name in needed:
        if column_name(name) not in columns:
            hint = suggest(name, [one_line(each, 40) for each in columns if each], "columns")
            raise _error(file, line, f"no column gives {braced(name)}. Add one. {hint}")


def _row(file: Path, line: int, names: list[str], cells: list[str], delimiter: str) -> Row:
    filled = max(index for index, cell in enumerate(cells, 1) if cell.strip())
    sizes = f"it has {count(len(cells), 'cell')}, but the header has {len(names)}."
    if filled > len(names):
        sign = "a tab" if delimiter == "\t" else f"`{delimiter}`"
        fix = f'Put a cell that holds {sign} in "double quotes", and give each column a header.'
        raise _error(file, line, f"{sizes} {fix}")
    if len(cells) < len(names):
        raise _error(file, line, f"{sizes} Add the missing cells, or remove the line.")
    if len(names) > 1 and all(column_name(c) == n for c, n in zip(cells, names, strict=False)):
        raise _error(file, line, "it repeats the header. Remove the line.")
    return Row(line, {name: cell for name, cell in zip(names, cells, strict=False) if name})


def _error(file: Path, line: int, message: str) -> InputError:
    return InputError(f"{shown(file)}, line {line}: {message}")


def _json_records(file: Path, text: str) -> Iterator[tuple[int, Any]]:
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
