"""Makes a case of each row of a `dataset` or a `cases_file`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError, suggest
from workbench.common.text import one_line, shown
from workbench.scenario.model import Arm, Case, RowValues, digest
from workbench.scenario.rows.reading import Row, column_name, read_rows, require_columns
from workbench.scenario.rows.units import units_of

# A case's keys that are about its file of rows. A case that is made of one row has none of them.
ROW_KEYS = ("dataset", "cases_file", "where", "hold_back", "cluster")
_NAME_CHARS = 32


def cases_from(file: Path, text: str, written: Case, arms: Collection[Arm]) -> list[Case]:
    """A copy of the written case for each row, with the row's values. They share its graders."""
    prompted = list(dict.fromkeys(name for arm in arms for name in arm.names_used(written)))
    graded = written.names_in_graders
    needed = [
        name
        for arm in arms
        for name in (*arm.names_needed(written), *_needed_by_graders(written))
        if name not in written.values(arm.settings)
    ]
    rows = read_rows(file, text, needed, prompted, graded) if prompted else []
    columns = {name: column_name(name) for name in (*prompted, *graded)}
    in_file = {column for row in rows for column in row.cells}
    inputs = list(dict.fromkeys(columns[name] for name in prompted if columns[name] in in_file))
    if not inputs:
        for name in prompted:
            if any(name not in written.values(arm.settings) for arm in arms):
                require_columns(file, rows[0].line, rows[0].cells, [name])
        raise InputError(
            f"{shown(file)}: the case `{written.name}` uses none of its columns, so every row "
            "would send the same prompt. Put a column's header in the prompt, as in {{product}}."
        )
    _refuse_empty_inputs(file, rows, inputs)
    # A name in a rule may be meant literally, but not if some rows give it a value.
    from_rows = [
        name
        for name in graded
        if columns[name] in in_file and any(name not in written.values(x.settings) for x in arms)
    ]
    name_is_data = "name" in columns.values()
    names = _names(file, rows, [columns[name] for name in prompted], name_is_data)
    # The baseline's alone, so that no proposed change can move a row to another unit or side.
    of_baseline = {columns[name] for name in next(iter(arms)).names_used(written)}
    own_input = [column for column in inputs if column in of_baseline] or inputs
    cluster = written.cluster and column_name(written.cluster)
    if cluster and cluster not in in_file:
        hint = suggest(cluster, rows[0].cells, "columns")
        raise InputError(
            f"{shown(file)} has no column `{written.cluster}`, which `cluster` names. {hint}"
        )
    units = units_of([row.cells for row in rows], own_input, cluster, written.hold_back or 0)
    cases = []
    for row, name, unit in zip(rows, names, units, strict=True):
        require_columns(file, row.line, row.cells, from_rows)
        spelt = {each: row.cells[column] for each, column in columns.items() if column in row.cells}
        values = {**written.vars, **row.cells, **spelt}
        sent = (row.cells.get(columns[each], "") for each in prompted)
        input_ = tuple(row.cells.get(column, "") for column in own_input)
        unnamed = name_is_data or not one_line(row.cells.get("name", ""))
        joined = " · ".join(filter(None, sent))
        own = RowValues(file, name, row.cells, joined, input_, *unit, unnamed)
        # A row's name is made of its words, and every message about a case gives its name.
        full_name = f"{written.name}/{f'(held back, line {row.line})' if own.held_back else name}"
        cases.append(replace(written, name=full_name, vars=values, group=written.name, row=own))
    return cases


def rows_where(file: Path, cases: list[Case], where: Mapping[str, list[str]]) -> list[Case]:
    """Keeps the rows that have a listed value in each column, ignoring spaces at the ends."""
    for header, values in where.items():
        column, wanted = column_name(header), {value.strip() for value in values}
        cells = [case.row.cells if case.row else {} for case in cases]
        if not any(column in each for each in cells):
            hint = suggest(column, cells[0], "columns")
            raise InputError(f"{shown(file)} has no column `{header}`, which `where` names. {hint}")
        found = [each.get(column, "").strip() for each in cells]
        if missing := wanted.difference(found):
            value = min(missing)
            hint = suggest(value, dict.fromkeys(one_line(each, 40) for each in found), "values")
            raise InputError(
                f"{shown(file)}: `where` finds no `{one_line(value)}` under `{header}`. {hint}"
            )
        cases = [case for case, cell in zip(cases, found, strict=True) if cell in wanted]
    return cases


def _refuse_empty_inputs(file: Path, rows: list[Row], inputs: list[str]) -> None:
    """Refuses rows that all leave the prompt unfilled. A lone row may be a test of empty input."""
    cells = (row.cells.get(column, "") for row in rows for column in inputs)
    if len(rows) > 1 and not any(cell.strip() for cell in cells):
        listed = " and ".join(f"`{column}`" for column in inputs)
        raise InputError(
            f"{shown(file)}: every row is empty under {listed}, so no run would get an input. "
            "Fill in the cells, or put another column's header in the prompt."
        )


def _needed_by_graders(case: Case) -> list[str]:
    return [name for grader in case.graders for name in grader.columns_needed]


def _names(file: Path, rows: list[Row], used: list[str], name_is_data: bool) -> list[str]:
    """Names each row from its own cells, so that sorting the file or adding rows renames none."""
    lines: dict[str, int] = {}
    times: Counter[str] = Counter()
    for row in rows:
        given = one_line(row.cells.get("name", ""))
        # Where a prompt or a rule uses {{name}}, the column is data, which may repeat.
        if given in lines and not name_is_data:
            raise InputError(
                f"{shown(file)}, line {row.line}: line {lines[given]} is also named `{given}`. "
                "Give each row its own name."
            )
        name = base = given or _slug([row.cells.get(column, "") for column in used])
        while name in lines:
            times[base] += 1
            name = f"{base}-{times[base] + 1}"
        lines[name] = row.line
    return list(lines)


def _slug(values: list[str]) -> str:
    start = unicodedata.normalize("NFC", " ".join(values)[: 10 * _NAME_CHARS]).casefold()
    words = "-".join(re.findall(r"\w+", start))
    if 0 < len(words) <= _NAME_CHARS:
        return words
    return f"{words[:_NAME_CHARS].rsplit('-', 1)[0]}-{digest(values)[:6]}".lstrip("-")
