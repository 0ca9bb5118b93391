"""Changes keys in a scenario that a person wrote, and keeps its comments and layout."""

from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from workbench.common.atomic import write_atomically
from workbench.common.errors import InputError
from workbench.common.text import shown
from workbench.scenario.load import load_scenario
from workbench.scenario.model import Scenario

Table = MutableMapping[str, Any]


def edit(scenario: Scenario, file: Path, change: Callable[[Table], object]) -> Scenario:
    """Applies `change` to one of the scenario's files, and returns the scenario as it then is.

    If that does not load, the file is put back as it was.
    """
    if file.suffix != ".toml":
        raise InputError(f"Only a TOML scenario can be changed here. Edit {shown(file)} by hand.")
    file = file.resolve()
    before = file.read_bytes()
    document = tomlkit.parse(before.decode("utf-8-sig").replace("\r\n", "\n"))
    change(document)
    after = tomlkit.dumps(document).encode()
    write_atomically(file, after.replace(b"\n", b"\r\n") if b"\r\n" in before else after)
    try:
        return load_scenario(scenario.file)
    except InputError:
        write_atomically(file, before)
        raise


def case_table(document: Table, name: str) -> Table:
    """The [[case]] of this name, in the file that holds the cases."""
    table: Table = next(case for case in document["case"] if case["name"] == name)
    return table
