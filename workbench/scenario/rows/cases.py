"""Makes a case of each row of a `dataset` or a `cases_file`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError, suggest
from workbench.common.fingerprints import digest_of_texts
from workbench.common.text import one_line, shown
from workbench.scenario.graders import GraderSpec
from workbench.scenario.model import Arm, Case, Image, RowValues
from workbench.scenario.rows.graded_alike import GradingKeys
from workbench.scenario.rows.images import CaseImages, is_an_image, names_an_image
from workbench.scenario.rows.inside_cells import EXPECTED, nested_values, split_chat
from workbench.scenario.rows.reading import (
    Content,
    Layout,
    Row,
    column_name,
    read_rows,
    require_columns,
    row_error,
)
from workbench.scenario.rows.units import RowUnit, units_of
from workbench.scenario.runner_table import is_only_a_model
from workbench.scenario.templates.filling import TemplateError, braced
from workbench.scenario.templates.values import Value

# A case's keys that are about its file of rows. A case that is made of one row has none of them.
ROW_KEYS = (
    "dataset", "cases_file", "sheet", "rows_key", "columns", "where", "hold_back", "cluster"
)  # fmt: skip
_NAME_CHARS = 32
_WORD = re.compile(r"\w+")
# No column has this name. It stands for the content of a row's images, whatever they are called.
_IMAGES = " images"
_LIKE_AN_ANSWER = re.compile(r"expected|gold|truth|answer|label")


def with_own_values(written: Case, arms: Collection[Arm], images: CaseImages, folder: Path) -> Case:
    """A case with no file of rows, whose `vars` are read as a row's cells would be."""
    values = dict(written.vars)
    values |= nested_values(
        values, [*_prompted(written, arms), *images.names, *written.names_in_graders]
    )
    for name in filter(None, {arm.chat_name(written) for arm in arms}):
        values |= split_chat(values, name)
    for name in _read_as_text(written, arms, images):
        if is_an_image(values.get(name, ""), folder):
            raise TemplateError(_sent_as_text(name))
    return replace(written, vars=values, images=images.of(values))


def read_for(
    file: Path,
    content: Content,
    layout: Layout,
    written: Case,
    arms: Collection[Arm],
    images: CaseImages,
    where: Collection[str] = (),
) -> list[Row]:
    """The file's rows, with a column for each value that the case takes from inside a cell."""
    used, graded = [*_prompted(written, arms), *images.names], written.names_in_graders
    if not used:
        return []
    needed = list(
        dict.fromkeys(
            name
            for arm in arms
            for name in (*arm.names_needed(written), *images.names, *_needed_by_graders(written))
            if name not in written.values(arm.settings)
        )
    )
    chats = {column_name(name) for arm in arms if (name := arm.chat_name(written))}
    may_be_inside = [x for x in needed if "." in x or (chats and column_name(x) == EXPECTED)]
    of_the_reply = [x for x in may_be_inside if chats and column_name(x.split(".")[0]) == EXPECTED]
    of_fields = _may_be_left_out(written, needed, used)
    at_once = [name for name in needed if name not in (*of_the_reply, *of_fields)]
    rows = read_rows(file, content, at_once, used, graded, layout)
    nested = [column_name(x) for x in (*used, *graded, *where, written.cluster or "") if "." in x]
    for row in rows:
        if nested:
            row.cells.update(nested_values(row.cells, nested))
        for name in chats:
            if changed := split_chat(row.cells, name):
                row.cells.update(changed)
                row.cells.update(nested_values(row.cells, nested))  # Its last reply may be JSON.
    _fill_with_nulls(rows, list(map(column_name, of_fields)))
    _require_in_every_row(file, rows, [*may_be_inside, *of_fields])
    return rows


def _require_in_every_row(file: Path, rows: list[Row], names: list[str]) -> None:
    columns = set(map(column_name, names))
    for row in rows if columns else ():
        if not row.cells.keys() >= columns:
            require_columns(file, row.place, row.cells, names)


def _may_be_left_out(written: Case, needed: list[str], prompted: list[str]) -> list[str]:
    """The names that only graders of fields need. JSON often has no key for an absent field."""
    strict = {x for each in written.graders if not each.empty_means_null for x in each.names_used}
    of_fields = [x for x in _needed_by_graders(written) if x in needed and x not in strict]
    return [name for name in of_fields if name not in prompted]


def _fill_with_nulls(rows: list[Row], columns: list[str]) -> None:
    """A key that other rows have is null where it is missing, unless the row has none of them."""
    known = [column for column in columns if any(column in row.cells for row in rows)]
    for row in rows if known else ():
        if any(column in row.cells for column in known):
            row.cells.update({x: Value.of(None) for x in known if x not in row.cells})


def cases_from(
    file: Path, rows: list[Row], written: Case, arms: Collection[Arm], images: CaseImages
) -> list[Case]:
    """A copy of the written case for each row, with the row's values. They share its graders."""
    prompted, graded = _prompted(written, arms), written.names_in_graders
    columns = {name: column_name(name) for name in (*prompted, *images.names, *graded)}
    in_file = {column for row in rows for column in row.cells}
    inputs = list(dict.fromkeys(columns[name] for name in prompted if columns[name] in in_file))
    pictured = [columns[name] for name in images.names if columns[name] in in_file]
    if not (inputs or pictured):
        for name in prompted:
            if any(name not in written.values(arm.settings) for arm in arms):
                require_columns(file, rows[0].place, rows[0].cells, [name])
        raise InputError(
            f"{shown(file)}: the case `{written.name}` uses none of its columns, so every row "
            "would send the same prompt. Put a column's header in the prompt, as in {{product}}.",
            file=file,
        )
    _refuse_empty_inputs(file, rows, inputs + pictured)
    for name in _read_as_text(written, arms, images):
        _refuse_images(file, rows, name)
    # A name in a rule may be meant literally, but not if some rows give it a value.
    from_rows = [
        name
        for name in graded
        if columns[name] in in_file and any(name not in written.values(x.settings) for x in arms)
    ]
    _require_in_every_row(file, rows, from_rows)
    values = [{**written.vars, **row.cells} for row in rows]
    for name, column in columns.items():
        for row, each in zip(rows, values, strict=True):
            if column in row.cells:
                each[name] = row.cells[column]
    sent_images = [_images_of(file, row, x, images) for row, x in zip(rows, values, strict=True)]
    own_images = [[x for x in each if x.from_value] if pictured else () for each in sent_images]
    texts = _cells_under(rows, [columns[name] for name in prompted])
    if pictured:
        texts = [
            (*cells, *(x.path.name for x in own))
            for cells, own in zip(texts, own_images, strict=True)
        ]
    name_is_data = "name" in columns.values()
    given_names = [one_line(row.cells["name"]) if "name" in row.cells else "" for row in rows]
    names = _names(file, rows, given_names, texts, name_is_data)
    # The baseline's alone, so that no proposed change can move a row to another unit or side.
    of_baseline = {columns[name] for name in next(iter(arms)).names_used(written)}
    own_input = [column for column in inputs if column in of_baseline]
    own_input = own_input if own_input or pictured else inputs
    expected = _cells_under(rows, _expected_columns(written, in_file, own_input))
    if pictured:
        expected = [
            (*cells, *(x.digest for x in own))
            for cells, own in zip(expected, own_images, strict=True)
        ]
    units = _units(file, rows, written, own_input, own_images if pictured else (), expected)
    cases, of_rows = [], replace(written, group=written.name)
    row_inputs = _cells_under(rows, own_input + pictured)
    for at, (row, name) in enumerate(zip(rows, names, strict=True)):
        unnamed = name_is_data or not given_names[at]
        joined = " · ".join(filter(None, texts[at]))
        own = RowValues(
            file, name, row.cells, joined, row_inputs[at], expected[at], *units[at], unnamed
        )
        # A row's name is made of its words, and every message about a case gives its name.
        full_name = f"{written.name}/{f'(held back, {row.place})' if own.held_back else name}"
        cases.append(
            of_rows.copy_with(name=full_name, vars=values[at], images=sent_images[at], row=own)
        )
    return cases


def _cells_under(rows: list[Row], columns: list[str]) -> list[tuple[str, ...]]:
    """Each row's cells under these columns. One that it lacks is empty."""
    by_column = [[row.cells.get(column, "") for row in rows] for column in columns]
    return list(zip(*by_column, strict=True)) if columns else [()] * len(rows)


def _prompted(written: Case, arms: Collection[Arm]) -> list[str]:
    return list(dict.fromkeys(name for arm in arms for name in arm.names_used(written)))


def _expected_columns(written: Case, in_file: set[str], inputs: list[str]) -> list[str]:
    """The columns that its graders read. A script gets them all, so their names must tell."""
    columns = in_file.intersection(map(column_name, written.names_in_graders))
    if written.graders_read_all_values:
        unsent = in_file.difference(inputs, ["name"])
        columns |= set(filter(_LIKE_AN_ANSWER.search, unsent)) or unsent
    return sorted(columns)


def _units(
    file: Path,
    rows: list[Row],
    written: Case,
    inputs: list[str],
    images: Sequence[Sequence[Image]],
    expected: Sequence[tuple[str, ...]],
) -> list[RowUnit]:
    cluster = written.cluster and column_name(written.cluster)
    if cluster and not any(cluster in row.cells for row in rows):
        hint = suggest(cluster, rows[0].cells, "columns")
        raise InputError(
            f"{shown(file)} has no column `{written.cluster}`, which `cluster` names. {hint}",
            file=file,
        )
    cells = [row.cells for row in rows]
    if images:
        digests = (" ".join(image.digest for image in own) for own in images)
        cells = [{**each, _IMAGES: own} for each, own in zip(cells, digests, strict=True)]
        inputs = [*inputs, _IMAGES]
    return units_of(cells, inputs, cluster, written.hold_back or 0, expected)


def _images_of(
    file: Path, row: Row, values: Mapping[str, str], images: CaseImages
) -> tuple[Image, ...]:
    try:
        return images.of(values)
    except TemplateError as error:
        raise row_error(file, row.place, str(error)) from None


def _read_as_text(written: Case, arms: Collection[Arm], images: CaseImages) -> list[str]:
    """The names that a model gets only as text. A program or a tool may well want a path."""
    models = [x for x in arms if not x.settings.tool and is_only_a_model(x.settings.runner)]
    as_images = set(map(column_name, images.names))
    return [name for name in _prompted(written, models) if column_name(name) not in as_images]


def _refuse_images(file: Path, rows: list[Row], name: str) -> None:
    """Refuses a column of images that a prompt would send as text."""
    column, folder = column_name(name), file.parent
    filled = [row for row in rows if row.cells.get(column)]
    all_named = all(names_an_image(row.cells[column]) for row in filled)
    for row in filled:
        if all_named or is_an_image(row.cells[column], folder):
            raise row_error(file, row.place, _sent_as_text(name))


def _sent_as_text(name: str) -> str:
    return (
        f"{braced(name)} is an image, but the prompt would send it as text. Take it out of the "
        f'prompt, and add `images = ["{braced(name)}"]` to the case.'
    )


def with_labels(cases: list[Case]) -> list[Case]:
    """Lets the graders of one file's rows learn its labels. Held-back rows teach them nothing."""

    def values_for(grader: GraderSpec) -> Iterator[Mapping[str, str]]:
        keys = GradingKeys()
        own: dict[Hashable, Mapping[str, str]] = {}
        for case in (case for case in cases if not case.held_back):
            if (key := keys.of(case)) not in own:
                with suppress(TemplateError):  # It is refused later, unless `where` drops its row.
                    own[key] = grader.own_values(case.vars)
            if key in own:
                yield own[key]

    written = cases[0].graders if cases else ()
    graders = tuple(grader.among(values_for(grader)) for grader in written)
    if all(new is old for new, old in zip(graders, written, strict=True)):
        return cases
    return [case.copy_with(graders=graders) for case in cases]


def rows_where(file: Path, cases: list[Case], where: Mapping[str, list[str]]) -> list[Case]:
    """Keeps the rows that have a listed value in each column, ignoring spaces at the ends."""
    for header, values in where.items():
        column, wanted = column_name(header), {value.strip() for value in values}
        cells = [case.row.cells if case.row else {} for case in cases]
        if not any(column in each for each in cells):
            hint = suggest(column, cells[0], "columns")
            raise InputError(
                f"{shown(file)} has no column `{header}`, which `where` names. {hint}", file=file
            )
        found = [each.get(column, "").strip() for each in cells]
        if missing := wanted.difference(found):
            value = min(missing)
            hint = suggest(value, dict.fromkeys(one_line(each, 40) for each in found), "values")
            raise InputError(
                f"{shown(file)}: `where` finds no `{one_line(value)}` under `{header}`. {hint}",
                file=file,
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
            "Fill in the cells, or put another column's header in the prompt.",
            file=file,
        )


def _needed_by_graders(case: Case) -> list[str]:
    return [name for grader in case.graders for name in grader.columns_needed]


def _names(
    file: Path,
    rows: list[Row],
    given_names: list[str],
    texts: list[tuple[str, ...]],
    name_is_data: bool,
) -> list[str]:
    """Names each row from its own cells, so that sorting the file or adding rows renames none."""
    places: dict[str, str] = {}
    times: Counter[str] = Counter()
    for row, given, sent in zip(rows, given_names, texts, strict=True):
        # Where a prompt or a rule uses {{name}}, the column is data, which may repeat.
        if given in places and not name_is_data:
            cause = f"{places[given]} is also named `{given}`."
            raise row_error(file, row.place, f"{cause} Give each row its own name.")
        name = base = given or _slug(sent)
        while name in places:
            times[base] += 1
            name = f"{base}-{times[base] + 1}"
        places[name] = row.place
    return list(places)


def _slug(values: Sequence[str]) -> str:
    start = unicodedata.normalize("NFC", " ".join(values)[: 10 * _NAME_CHARS]).casefold()
    words = "-".join(_WORD.findall(start))
    if 0 < len(words) <= _NAME_CHARS:
        return words
    return f"{words[:_NAME_CHARS].rsplit('-', 1)[0]}-{digest_of_texts(values)[:6]}".lstrip("-")
