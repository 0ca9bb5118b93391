"""Changes scenario files that a person wrote, and keeps their comments and layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT

from workbench.common.atomic import Contents, written
from workbench.common.errors import InputError
from workbench.common.text import parse_toml, read_text, saved_like, shown
from workbench.common.toml_writer import toml_lines
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Case, Scenario
from workbench.scenario.rows.cases import ROW_KEYS
from workbench.scenario.templates.values import as_vars
from workbench.scenario.writing.new_files import NewFiles, Table, case_file, dump


@dataclass(frozen=True)
class Place:
    """A key in a file, by the tables and list positions that lead to it."""

    file: Path
    path: tuple[str | int, ...]


# Each place, and its new value. None removes a key; a position just past a list's end adds to it.
Edits = Sequence[tuple[Place, Any]]


def cases_as_written(scenario: Scenario) -> dict[str, Table]:
    """The cases as their file has them, by name."""
    return {table["name"]: table for table in reversed(_cases_in(case_file(scenario)))}


def case_as_written(scenario: Scenario, name: str) -> Table:
    if table := cases_as_written(scenario).get(name):
        return table
    raise scenario.error(f"it no longer has the case `{name}`. Put it back, or run it again.")


def row_as_written(scenario: Scenario, row: Case) -> Table:
    """The table of a case that has only this row's input, for a file beside `case_file`."""
    own = {"vars": as_vars(row.vars), "images": NewFiles(case_file(scenario)).images(row.images)}
    return case_as_written(scenario, row.written_name) | dict.fromkeys(ROW_KEYS) | own


def in_case(scenario: Scenario, name: str, *path: str | int) -> Place:
    """A place inside the [[case]] of this name."""
    file = case_file(scenario)
    names = [table["name"] for table in _cases_in(file)]
    return Place(file, ("case", names.index(name), *path))


def edit(scenario: Scenario, edits: Edits) -> Scenario:
    """Makes all of the edits, or none if the scenario would then not load. Returns it as edited."""
    files = {place.file.resolve() for place, _ in edits}
    texts = {
        x: edited_text(x, [each for each in edits if each[0].file.resolve() == x]) for x in files
    }
    return _changed(scenario, texts, {})


def add_case(
    scenario: Scenario, case: Mapping[str, Any], files: Contents | None = None
) -> Scenario:
    """Appends a case to `case_file`, with the new files that it names, as `edit` would."""
    holder = case_file(scenario)
    text = read_text(holder).removesuffix("\n") + "\n\n" + dump({"case": [case]})
    return _changed(scenario, {holder: text}, files or {})


def _changed(scenario: Scenario, texts: Mapping[Path, str], new: Contents) -> Scenario:
    saved = {file: saved_like(file.read_bytes(), text) for file, text in texts.items()}
    with written({**new, **saved}):
        return load_scenario(scenario.file)


def _cases_in(file: Path) -> list[Table]:
    return list(parse_toml(read_text(file), file)["case"])


def edited_text(file: Path, edits: Edits) -> str:
    """The file's text with these edits. Nothing is written."""
    if file.suffix != ".toml":
        raise InputError(f"Only a TOML scenario can be changed here. Edit {shown(file)} by hand.")
    text = read_text(file)
    document, wanted = tomlkit.parse(text), parse_toml(text, file)
    for place, value in edits:
        line = toml_lines({"value": value})
        _put(document, place.path, tomlkit.parse(line).get("value"))
        _put(wanted, place.path, parse_toml(line, file).get("value"))
    text = tomlkit.dumps(document)
    # In an unusual layout, the library can put a key under the wrong table.
    if parse_toml(text, file) != wanted:
        raise InputError(f"{shown(file)} could not be changed safely. Edit it by hand.", file=file)
    return text


def _put(tree: Any, path: tuple[str | int, ...], value: Any) -> None:
    *way, last = path
    for step in way:
        if isinstance(step, str) and step not in tree:
            if value is None:
                return
            tree[step] = {}
        tree = tree[step]
    if value is None:
        tree.pop(last, None)
    elif isinstance(last, int) and last == len(tree):
        tree.append(value.unwrap() if isinstance(tree, AoT) else value)
    else:
        tree[last] = value
