"""Finds each row's reply for an arm whose runner is `stored`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError, suggest
from workbench.common.text import count, shown
from workbench.scenario.model import Arm, Case, RowValues, Scenario
from workbench.scenario.rows.inside_cells import nested_values
from workbench.scenario.rows.reading import Layout, Row, column_name, content_of, read_rows
from workbench.scenario.schema import CaseSpec
from workbench.scenario.settings import Settings, StoredSettings
from workbench.scenario.templates.filling import braced

_INPUT_COLUMNS = ("input", "prompt", "question")
_NAME = "name"

_Key = tuple[str, ...]


def check_stored(file: Path, arms: Collection[Settings], cases: Sequence[CaseSpec]) -> None:
    """Refuses what stored replies cannot show."""
    stored = [arm for arm in arms if isinstance(arm, StoredSettings)]
    if not stored:
        return

    def refusal(message: str) -> InputError:
        return InputError(f"{shown(file)}: {message}", file=file)

    if not all(arm.column for arm in stored):
        raise refusal('`column` is missing. Name the one with the replies: column = "output".')
    if len({(arm.file, column_name(arm.column or "")) for arm in stored}) < len(stored):
        raise refusal(
            "both arms read the same stored replies. Give [proposed] its own `column`, `file` or "
            "`runner`."
        )
    for case in cases:
        if not case.dataset:
            raise refusal(
                f"the case `{case.name}` has no `dataset`. An input has only one stored reply, so "
                "the stored runner needs rows that are judged together."
            )
        if case.metric not in (None, "length", "score"):
            raise refusal(f"stored replies have no {case.metric} to measure. Remove that `metric`.")
        if case.artifact:
            raise refusal("a stored reply comes with no files. Remove `artifact`.")


def input_as_prompt(arms: Collection[Settings], cases: Sequence[CaseSpec]) -> str | None:
    """A prompt that stands for the rows' input, if their files agree on which column holds it."""
    stored = [arm for arm in arms if isinstance(arm, StoredSettings)]
    replies = {column_name(arm.column or "") for arm in stored}
    found = {_input_column(case.dataset, case, replies) for case in cases if case.dataset}
    return braced(found.pop()) if len(found) == 1 else None


def _input_column(file: Path, case: CaseSpec, replies: set[str]) -> str:
    graded = {column_name(name) for grader in case.graders for name in grader.names_used}
    layout = Layout(case.sheet, case.rows_key, case.columns)
    rows = read_rows(file, content_of(file, layout), (), (), replies | graded, layout)
    columns = list(rows[0].cells)
    # A column that comes after one of replies may well hold replies too.
    end = next((at for at, column in enumerate(columns) if column in replies), len(columns))
    before = [column for column in columns[:end] if column not in {*graded, _NAME, "id"}]
    usual = [column for column in _INPUT_COLUMNS if column in columns and column not in replies]
    return [*usual, *before, *columns][0]


def with_stored_replies(scenario: Scenario) -> Scenario:
    """Gives each stored arm its replies. Raises InputError for a row that has none, or several."""
    arms = dict(scenario.arms)
    for name, arm in arms.items():
        if not (isinstance(keys := arm.settings, StoredSettings) and keys.column):
            continue
        replies: dict[tuple[str, str], str] = {}
        for cases in scenario.inputs_of.values():
            rows = [case.row for case in cases if case.row]
            if keys.file:
                cells = [row.cells for row in _joined(scenario, arm, keys.file, keys.column, cases)]
            else:
                cells = [dict(row.cells) for row in rows]
            found = _under(keys.column, cells, keys.file or rows[0].file)
            replies |= {case.row_key: reply for case, reply in zip(cases, found, strict=True)}
        arms[name] = replace(arm, replies=replies)
    return replace(scenario, arms=arms)


def _under(header: str, rows: Sequence[dict[str, str]], file: Path) -> list[str]:
    """Each row's cell in this column, which may lie inside another. A missing one is empty."""
    column = column_name(header)
    if "." in column:
        rows = [cells | nested_values(cells, [column]) for cells in rows]
    if not any(column in cells for cells in rows):
        hint = suggest(column, rows[0], "columns")
        raise InputError(
            f"{shown(file)} has no column `{header}`, which `column` names. {hint}", file=file
        )
    return [str(cells.get(column, "")) for cells in rows]


def _joined(scenario: Scenario, arm: Arm, file: Path, column: str, cases: list[Case]) -> list[Row]:
    """For each case, the one row of `file` that is about it."""
    first = _row_of(cases[0])
    inputs = [x for x in map(column_name, arm.names_used(cases[0])) if x in first.cells]
    rows = read_rows(file, content_of(file), (), [column], [_NAME, *inputs])
    by, key_of = _join_keys(arm, file, rows, inputs, cases)
    on = " and ".join(f"`{each}`" for each in by)
    matches: dict[_Key, list[Row]] = defaultdict(list)
    for row in rows:
        matches[_key([row.cells.get(each, "") for each in by])].append(row)
    taken: dict[_Key, Case] = {}
    for case in cases:
        if (other := taken.setdefault(key := key_of(case), case)) is not case:
            raise scenario.error(
                f"`{other.name}` and `{case.name}` have the same {on}, so a reply in {shown(file)} "
                "could be either's. Give both files a `name` column."
            )
        if len(same := matches[key]) > 1:
            raise InputError(
                f"{shown(file)}: {same[0].place} and {same[1].place} have the same {on}, so "
                f"`{case.name}` has {len(same)} replies. Keep one.",
                file=file,
            )
    if missing := [case for key, case in taken.items() if not matches[key]]:
        raise InputError(
            f"{shown(file)} has no reply for {count(len(missing), 'row')} of {shown(first.file)}, "
            f"such as `{missing[0].name}`. Rows are matched by {on}. Add them, with an empty cell "
            "if there was no reply, or leave them out with `where`.",
            file=file,
        )
    return [matches[key][0] for key in taken]


def _join_keys(
    arm: Arm, file: Path, rows: list[Row], inputs: list[str], cases: list[Case]
) -> tuple[list[str], Callable[[Case], _Key]]:
    """The columns of `file` to match rows by, and what a case has for them."""
    columns = {column for row in rows for column in row.cells}
    if _NAME in columns and not any(_row_of(case).named_after_its_text for case in cases):
        return [_NAME], lambda case: _key([_row_of(case).name])
    if inputs and columns.issuperset(inputs):
        return inputs, lambda case: _key([_row_of(case).cells.get(x, "") for x in inputs])
    if column := next((each for each in _INPUT_COLUMNS if each in columns), ""):
        held = {_key([row.cells.get(column, "")]) for row in rows}
        if any(_key([_row_of(case).text]) in held for case in cases):
            return [column], lambda case: _key([_row_of(case).text])
        return [column], lambda case: _key([arm.request(case).prompt])
    listed = " and ".join(f"`{each}`" for each in inputs or ["input"])
    raise InputError(
        f"{shown(file)} cannot be matched to the rows of {shown(_row_of(cases[0]).file)}. Give "
        f"both files a `name` column, or give this one the input under {listed}.",
        file=file,
    )


def _key(cells: list[str]) -> _Key:
    return tuple(" ".join(cell.split()) for cell in cells)


def _row_of(case: Case) -> RowValues:
    assert case.row
    return case.row
