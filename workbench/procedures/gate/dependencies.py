"""Finds changes to a Python program's dependencies, of which both sides get the installed ones."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path

from workbench.procedures.gate.reach import text_of
from workbench.procedures.gate.sides import Side
from workbench.scenario.scripts import programs_of, scripts_named

_LIST = re.compile(r"(requirements|constraints).*\.(txt|lock)|(uv|poetry|pdm|Pipfile)\.lock")
_FOR_DEVELOPERS = re.compile(r"\b(dev|tests?|docs?|lint)\b")
_INSTALLS = re.compile(r"\buv (run|sync)\b|\b(pip3?|poetry|pdm|pipenv) (install|sync)\b")


def not_installed(changed: list[str], base: Side, head: Side) -> list[str]:
    """The changed files that list dependencies, unless the program installs them as it starts."""
    programs = programs_of(base.arm.settings)
    scripts = (file for each in programs for file in scripts_named(*each) if file.suffix == ".sh")
    if any(map(_INSTALLS.search, [*(command for command, _ in programs), *map(text_of, scripts)])):
        return []
    return [name for name in changed if _changes_them(Path(name), base, head)]


def _changes_them(name: Path, base: Side, head: Side) -> bool:
    if name.name == "pyproject.toml":
        return _declared_in(base.top / name) != _declared_in(head.top / name)
    is_a_list = _LIST.fullmatch(name.name) or name.match("requirements/*.txt")
    return bool(is_a_list) and not _FOR_DEVELOPERS.search(str(name).replace("_", "-"))


def _declared_in(pyproject: Path) -> object:
    with suppress(tomllib.TOMLDecodeError, AttributeError):
        keys = tomllib.loads(text_of(pyproject))
        tables = keys.get("project", {}), keys.get("tool", {}).get("poetry", {})
        return [table.get("dependencies") for table in tables]
    return None
