"""Writes new scenario files, and adds cases to the end of one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK
from workbench.common.text import shown
from workbench.common.toml_writer import toml_lines
from workbench.scenario.loading.layers import read_layers
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario


def load_within(root: Path, name: str) -> Scenario:
    scenario = load_scenario(root / name)
    if scenario.root != root:
        raise scenario.error(f"it belongs to another investigation. Move it under {shown(root)}.")
    return scenario


def case_file(scenario: Scenario) -> Path:
    """The file that holds the scenario's cases, which may be one that it extends."""
    if scenario.file.suffix != ".toml":
        raise scenario.error("cases can be added only to a TOML scenario. Edit this one by hand.")
    return next(layer.path for layer in read_layers(scenario.file)[::-1] if layer.file.case)


def add_case(scenario: Scenario, case: Mapping[str, Any]) -> None:
    """Appends a case to `case_file`, or leaves that as it was if the case does not load."""
    holder = case_file(scenario)
    before = holder.read_bytes()
    gap = "\n" if before.endswith(b"\n") else "\n\n"
    addition = f"{gap}[[case]]\n{toml_lines(case)}".encode()
    with holder.open("ab", buffering=0) as file:
        try:
            file.write(addition.replace(b"\n", b"\r\n") if b"\r\n" in before else addition)
            load_scenario(scenario.file)
        except (InputError, OSError):
            file.truncate(len(before))
            raise


def free_case_name(scenario: Scenario, words: str) -> str:
    taken = {name for case in scenario.cases for name in (case.name, case.group)}
    return next(name for name in _names(words) if name not in taken)


def free_path(folder: Path, words: str, suffix: str) -> Path:
    paths = (folder / f"{name}{suffix}" for name in _names(words))
    return next(path for path in paths if not path.exists() and path.name != NOTEBOOK)


@contextmanager
def written(files: Mapping[Path, str | bytes]) -> Iterator[None]:
    """Writes new files, and takes them away again if what follows refuses them."""
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                content.encode(errors="replace") if isinstance(content, str) else content
            )
        yield
    except (InputError, OSError):
        for path in files:
            path.unlink(missing_ok=True)
        raise


def _names(words: str) -> Iterator[str]:
    slug = "-".join(re.findall(r"\w+", words.lower())[:5])[:40] or "new"
    return (slug if number == 1 else f"{slug}-{number}" for number in count(1))
