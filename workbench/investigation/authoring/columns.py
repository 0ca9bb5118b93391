"""Looks at a file of rows for a form: how it is laid out, and what each column holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench.common.errors import InputError, suggest
from workbench.common.places import name_within
from workbench.common.text import one_line, shown
from workbench.scenario.model import Case
from workbench.scenario.rows.images import is_an_image, names_an_image
from workbench.scenario.rows.inside_cells import EXPECTED, data_in, is_a_chat, split_chat
from workbench.scenario.rows.layout_errors import NoHeader, SeveralTables
from workbench.scenario.rows.reading import Layout, Row, column_name, preview_rows
from workbench.scenario.templates.filling import braced, names_in
from workbench.scenario.templates.values import as_text

ROWS_TO_HOLD_BACK = 200
_DATASETS = (".csv", ".tsv", ".jsonl", ".json", ".xlsx")
_ROWS_LOOKED_AT = 200
_DEEPEST = 3


@dataclass(frozen=True)
class Columns:
    """A file of rows, as far as its first rows show it."""

    file: Path
    rows: int
    # The cells under each name that can stand between braces, such as `total` or `inputs.question`.
    cells: Mapping[str, Sequence[str]]
    images: Sequence[str] = ()
    chat: str | None = None  # The column that holds lists of messages.
    unusable: Sequence[str] = ()
    layout: Layout = Layout()  # noqa: RUF009 (It is frozen.)

    @property
    def names(self) -> list[str]:
        """The names that hold a plain value, and not a table of further names."""
        return [name for name in self.cells if not self.inside(name)]

    def inside(self, name: str) -> list[str]:
        return [each for each in self.cells if each.startswith(f"{name}.")]

    @property
    def hold_back(self) -> float | None:
        """The `hold_back` of a new case. Half of fewer rows would seldom confirm a fix."""
        return 0.5 if self.rows >= ROWS_TO_HOLD_BACK else None

    def keys(self, folder: Path) -> dict[str, Any]:
        """The keys that a case in this folder needs to read the file."""
        return {
            "dataset": name_within(folder, self.file),
            "sheet": self.layout.sheet,
            "rows_key": self.layout.rows_key,
            "columns": list(self.layout.columns) or None,
            "hold_back": self.hold_back,
            "images": list(map(braced, self.images)) or None,
        }

    def named(self, typed: str) -> str:
        """The column that a person typed, with or without braces."""
        if (name := column_name(typed.strip("{ }"))) not in self.cells:
            raise InputError(f"There is no column `{name}`. {suggest(name, self.names, 'columns')}")
        return name


def dataset_files(root: Path) -> list[str]:
    files = [*root.glob("*.*"), *root.glob("[!.]*/*.*")]
    # A spreadsheet keeps a lock file, `~$name`, beside each workbook that is open.
    found = (x for x in files if x.suffix.lower() in _DATASETS and not x.name.startswith("~$"))
    return sorted(name_within(root, file) for file in found)


def only_dataset(root: Path) -> str:
    """The folder's one file of rows, or "". A .json file is more often settings."""
    found = [name for name in dataset_files(root) if not name.lower().endswith(".json")]
    return found[0] if len(found) == 1 else ""


def read_columns(root: Path, typed: str) -> Columns:
    """Reads the file that a person typed. `book.xlsx#Tests` names a sheet, or a list in JSON."""
    name, part = typed, ""
    if "#" in typed and not _path(root, typed).is_file():
        name, part = typed.split("#", 1)
    if not (file := _path(root, name)).is_file():
        raise InputError(f"There is no file {name}. {suggest(name, dataset_files(root), 'files')}")
    is_json = file.suffix.lower() == ".json"
    layout = Layout(rows_key=part or None) if is_json else Layout(sheet=part or None)
    try:
        rows = preview_rows(file, layout)
    except SeveralTables as several:
        listed = ", ".join(f"`{one_line(each, 40)}`" for each in several.names[:10])
        raise InputError(
            f"{name} has several tables: {listed}. Type the one to read after the file's name, as "
            f"in {name}#{one_line(several.names[0])}"
        ) from None
    except NoHeader as bare:
        layout, rows = _with_names(file, layout, bare.width)
    columns = _columns(file, [row.cells for row in rows], [file.parent, root])
    if not columns.cells:
        raise InputError(
            f"{shown(file)} has no column that a prompt can use. In its first row, start each name "
            "with a letter, and leave out brackets and symbols.",
            file=file,
        )
    return replace(columns, layout=layout)


def columns_of(cases: Sequence[Case]) -> Columns | None:
    """The columns of a written case, given its rows. None if it has no file of rows."""
    rows = [case.row for case in cases if case.row]
    return _columns(rows[0].file, [row.cells for row in rows], []) if rows else None


def flat(name: str, data: Any) -> Iterator[tuple[str, Any]]:
    """A value under its name, and then each value inside it under a name such as `a.b`."""
    yield name, data
    if isinstance(data, dict) and name.count(".") < _DEEPEST:
        for key, each in data.items():
            yield from flat(f"{name}.{key}", each)


def _path(root: Path, name: str) -> Path:
    return Path.home() / name[2:] if name.startswith("~/") else root / name


def _with_names(file: Path, layout: Layout, width: int) -> tuple[Layout, list[Row]]:
    """Names the columns of a file with no header. Of two, the longer is taken for the input."""
    names = [f"column_{at + 1}" for at in range(width)]
    rows = preview_rows(file, replace(layout, columns=names))
    longest = max(names, key=lambda name: sum(len(row.cells.get(name, "")) for row in rows))
    renamed = {x: "input" if x == longest else EXPECTED if width == 2 else x for x in names}
    rows = [Row(row.place, {renamed[x]: cell for x, cell in row.cells.items()}) for row in rows]
    return replace(layout, columns=list(renamed.values())), rows


def _columns(file: Path, rows: Sequence[Mapping[str, str]], folders: Sequence[Path]) -> Columns:
    top = rows[:_ROWS_LOOKED_AT]
    chat = next((name for name in top[0] if is_a_chat(top[0][name])), None)
    found: dict[str, list[str]] = {}
    for row in top:
        own = {**row, **split_chat(row, chat)} if chat else row
        values = {
            column_name(name): cell if name == column else as_text(data)
            for column, cell in own.items()
            for name, data in flat(column, cell if column == chat else data_in(cell))
        }
        for name, cell in values.items():
            found.setdefault(name, []).append(cell)
    cells = {name: each for name, each in found.items() if names_in(braced(name)) == (name,)}
    images = [name for name, each in cells.items() if _are_images(each, folders)]
    unusable = [name for name in found if name and name not in cells and "." not in name]
    return Columns(file, len(rows), cells, images, chat, unusable)


def _are_images(cells: Sequence[str], folders: Sequence[Path]) -> bool:
    filled = [cell for cell in cells if cell.strip()][:5]
    found = (names_an_image(x) or any(is_an_image(x, y) for y in folders) for x in filled)
    return bool(filled) and all(found)
