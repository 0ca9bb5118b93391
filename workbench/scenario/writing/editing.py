"""Changes keys in scenario files that a person wrote, and keeps their comments and layout."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT

from workbench.common.atomic import write_atomically
from workbench.common.errors import InputError
from workbench.common.text import parse_toml, read_text, shown
from workbench.common.toml_writer import toml_lines
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.writing.new_files import case_file


@dataclass(frozen=True)
class Place:
    """A key in a file, by the tables and list positions that lead to it."""

    file: Path
    path: tuple[str | int, ...]


# Each place, and its new value. None removes a key; a position just past a list's end adds to it.
Edits = Sequence[tuple[Place, Any]]


def in_case(scenario: Scenario, name: str, *path: str | int) -> Place:
    """A place inside the [[case]] of this name."""
    file = case_file(scenario)
    names = [table["name"] for table in parse_toml(read_text(file), file)["case"]]
    return Place(file, ("case", names.index(name), *path))


def edit(scenario: Scenario, edits: Edits) -> Scenario:
    """Makes all of the edits, or none if the scenario would then not load. Returns it as edited."""
    before = {place.file.resolve(): place.file.read_bytes() for place, _ in edits}
    after = {
        file: _edited(file, content, [x for x in edits if x[0].file.resolve() == file])
        for file, content in before.items()
    }
    try:
        for file, content in after.items():
            write_atomically(file, content)
        return load_scenario(scenario.file)
    except (InputError, OSError):
        for file, content in before.items():
            write_atomically(file, content)
        raise


def _edited(file: Path, content: bytes, edits: Edits) -> bytes:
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
        raise InputError(f"{shown(file)} could not be changed safely. Edit it by hand.")
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    return mark + (text.replace("\n", "\r\n") if b"\r\n" in content else text).encode()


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
