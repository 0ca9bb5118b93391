"""Writes a new scenario, with the files that it names. Nothing stays unless it loads."""

import re
import secrets
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from workbench.common.atomic import written
from workbench.common.git import git_or_nothing
from workbench.common.places import NOTEBOOK, name_within
from workbench.common.text import shown
from workbench.common.toml_writer import toml_lines
from workbench.scenario.loading.layers import read_layers
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Image, Scenario
from workbench.scenario.scripts import scripts_named
from workbench.scenario.settings import Settings
from workbench.scenario.templates.values import Value, as_vars

# Keys as a file has them. One whose value is None is left out.
Table = dict[str, Any]

_WITH_A_HEADER = ("params", "gateway", "baseline", "proposed", "grid")
_NAMED_IN_A_COMMAND = re.compile(r"""\$\{?WORKBENCH_SCENARIO_DIR\}?"?/([^\s"';|&)]+)""")


def dump(keys: Mapping[str, Any]) -> str:
    """The text of a scenario file: the keys at its top, then its arms, then its cases."""
    top = {key: value for key, value in keys.items() if key not in (*_WITH_A_HEADER, "case")}
    parts = [toml_lines(top)]
    parts += [
        f"[{key}]\n{toml_lines(keys[key])}" for key in _WITH_A_HEADER if keys.get(key) is not None
    ]
    parts += [f"[[case]]\n{toml_lines(case)}" for case in keys.get("case", ())]
    return "\n".join(filter(None, parts))


@dataclass
class NewFiles:
    """Gathers the files that a scenario file will name, and spells values as that file must."""

    file: Path
    # Folders that will not last, each with the place for a copy of whatever is named in it.
    moved: Mapping[Path, Path] = field(default_factory=dict)
    planned: dict[Path, str | bytes | Path] = field(default_factory=dict)
    mark: str = ""  # Ends the name of each file that is added. See `mark_for`.

    @classmethod
    def named_after(cls, words: str, folder: Path, root: Path) -> Self:
        """For a scenario in `folder`, under a name that no file or clone of `root` has."""
        mark = mark_for(root)
        return cls(free_path(folder, words, ".toml", mark), mark=mark)

    @property
    def folder(self) -> Path:
        return self.file.parent

    @contextmanager
    def saved(self, keys: Mapping[str, Any], comment: str = "") -> Iterator[Scenario]:
        """Writes the scenario and its files, and loads it. If the block raises, they go again."""
        self.planned[self.file] = (f"# {comment}\n" if comment else "") + dump(keys)
        with written(self.planned):
            yield load_scenario(self.file)

    def add(self, within: str, words: str, suffix: str, content: str | bytes) -> str:
        """Plans a file in the subfolder `within`, named after `words`. Returns its spelling."""
        path = free_path(self.folder / within, words, suffix, self.mark, self.planned)
        self.planned[path] = content
        return name_within(self.folder, path)

    def path(self, source: Path) -> str:
        """Spells a file or folder. It plans a copy of one that would not last."""
        if (target := self._place(source)) != source:
            self.planned[target] = source
        return name_within(self.folder, target)

    def images(self, images: Collection[Image]) -> list[str] | None:
        """Spells a case's `images`: each as its file, or as data if it has none."""
        return [self.path(x.path) if x.is_a_file else x.data_url for x in images] or None

    def copy_beside(self, source: Path) -> None:
        """Plans a copy that lies beside the scenario, under the same name."""
        self.planned[self.folder / source.name] = source

    def table(self, table: BaseModel, without: Collection[str] = ()) -> Table:
        """Spells loaded settings, such as an arm's or a grader's, apart from their defaults."""
        given = table.model_dump(exclude_defaults=True, exclude={"folder", *without})
        fields, values = type(table).model_fields, dict(table)
        keys = {fields[key].alias or key: self.value(values[key]) for key in given}
        if keys.get("command"):
            keys["command"] = self._command(keys["command"], values["folder"])
        if isinstance(table, Settings):
            placed = table.model_copy(update={"folder": self._place(table.folder)})
            keys |= {key: x for key, x in placed.keys_from(self.folder).items() if key in keys}
        return keys

    def value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.value(each) for each in value]
        if isinstance(value, dict):
            return {name: self.value(each) for name, each in value.items()}
        if isinstance(value, BaseModel):
            return self.table(value)
        return self.path(value) if isinstance(value, Path) else value

    def vars(self, values: Mapping[str, str]) -> Table:
        """Spells `vars`. A value that was read from a file names that file again."""
        files = {name: x.file for name, x in values.items() if isinstance(x, Value) and x.file}
        return as_vars(values) | {name: {"file": self.path(x)} for name, x in files.items()}

    def _command(self, command: str, folder: Path) -> str:
        """A command from a file in `folder`, made to find the same files from here."""
        named = [(folder / name).resolve() for name in _NAMED_IN_A_COMMAND.findall(command)]
        for file in filter(Path.is_file, named + scripts_named(command, folder)):
            self.path(file)
        if (target := self._place(folder)) == self.folder:
            return command
        moved = f"$WORKBENCH_SCENARIO_DIR/{shlex.quote(name_within(self.folder, target))}"
        return f"WORKBENCH_SCENARIO_DIR={moved}; {command}"

    def _place(self, path: Path) -> Path:
        for folder, copy in self.moved.items():
            if path.is_relative_to(folder):
                return copy / path.relative_to(folder)
        return path


def load_within(root: Path, name: str) -> Scenario:
    return require_within(root, load_scenario(root / name))


def require_within(root: Path, scenario: Scenario) -> Scenario:
    """Returns the scenario, unless it belongs to another investigation."""
    if scenario.root != root:
        raise scenario.error(f"it belongs to another investigation. Move it under {shown(root)}.")
    return scenario


def case_file(scenario: Scenario) -> Path:
    """The file that holds the scenario's cases, which may be one that it extends."""
    if not scenario.is_toml:
        raise scenario.error("cases can be added only to a TOML scenario. Edit this one by hand.")
    return next(layer.path for layer in read_layers(scenario.file)[::-1] if layer.file.case)


def free_case_name(scenario: Scenario | None, words: str) -> str:
    taken = {
        name for case in (scenario.cases if scenario else ()) for name in (case.name, case.group)
    }
    return next(name for name in _names(words) if name not in taken)


def free_path(
    folder: Path, words: str, suffix: str, mark: str = "", taken: Collection[Path] = ()
) -> Path:
    """A path that nothing has, named after `words` and ending in `mark`."""
    paths = (folder / f"{name}{mark}{suffix}" for name in _names(words.removesuffix(mark)))
    return next(
        path for path in paths if not (path.exists() or path in taken or path.name == NOTEBOOK)
    )


def mark_for(root: Path) -> str:
    """A random ending for new files' names, if another clone could be choosing the same name.

    Two files of one name would conflict in git, and would share a cap.
    """
    return f"-{secrets.token_hex(2)}" if git_or_nothing(root, "remote") else ""


def _names(words: str) -> Iterator[str]:
    slug = "-".join(re.findall(r"\w+", words.lower())[:5])[:40] or "new"
    return (slug if number == 1 else f"{slug}-{number}" for number in count(1))
