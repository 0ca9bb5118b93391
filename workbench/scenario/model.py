"""A scenario as the engine uses it: inherited, read from disk and checked."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from workbench.common.errors import InputError, suggest
from workbench.common.text import shown
from workbench.evidence.design import ArmName, Kind
from workbench.scenario.graders import GraderSpec
from workbench.scenario.schema import Experiment
from workbench.scenario.settings import Settings

PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d][\w .-]*?)\s*\}\}")


class Turn(TypedDict):
    role: str
    content: str
    tool_calls: NotRequired[list[dict[str, Any]]]
    tool_call_id: NotRequired[str]


@dataclass(frozen=True)
class Image:
    path: Path
    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Arm:
    settings: Settings
    system: str  # The prompt files joined, with their {{names}} still in place.


@dataclass(frozen=True)
class Case:
    name: str
    kind: Kind
    prompt: str | None  # None when the last of the turns is the input.
    graders: tuple[GraderSpec, ...]
    vars: Mapping[str, str] = field(default_factory=dict)
    turns: tuple[Turn, ...] = ()
    images: tuple[Image, ...] = ()
    artifact: str | None = None
    # Arm settings that this case replaces, such as its own fixture.
    overrides: Mapping[str, Any] = field(default_factory=dict)
    runs: int | None = None
    group: str | None = None  # The name in the file, for a case made from a row.

    def values(self, arm: Settings) -> dict[str, str]:
        """Every variable in that arm. The case's own win."""
        return {**arm.vars, **self.vars}


@dataclass(frozen=True)
class Request:
    """All that one run is given."""

    settings: Settings
    system: str
    turns: tuple[Turn, ...]  # The whole conversation; the last turn is the input.
    images: tuple[Image, ...] = ()

    @property
    def prompt(self) -> str:
        return self.turns[-1]["content"]

    @cached_property
    def record(self) -> dict[str, Any]:
        """The request as it is stored and shown."""
        unsent = {"system", "vars", "folder"}
        settings = self.settings.model_dump(mode="json", exclude_defaults=True, exclude=unsent)
        return {
            "settings": {"runner": self.settings.runner, **settings},
            "system": self.system,
            "turns": list(self.turns),
            "images": [str(image.path) for image in self.images],
        }


@dataclass(frozen=True)
class Flags:
    """Command-line flags that replace keys of an imported scenario. A batch stores them."""

    keys: dict[str, Any] = field(default_factory=dict)  # In the shape of a scenario file.
    # There is no file: the flags are the whole scenario, and its path only names it.
    without_file: bool = False


@dataclass(frozen=True)
class Scenario:
    file: Path
    root: Path  # The investigation's folder.
    id: str
    experiment: Experiment
    arms: Mapping[ArmName, Arm]
    cases: tuple[Case, ...]
    # Scenario files and the text files that they name, each with a digest of what matters in it.
    sources: Mapping[Path, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # The file's format has no total cap, so each batch gets one of its own.
    capped_per_batch: bool = False
    # The gate reads copies of commits. From each copy's folder to the checkout that it stands for.
    copies: Mapping[Path, Path] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()  # The cases that `only` took away.

    def request(self, arm_name: ArmName, case: Case) -> Request:
        arm = self.arms[arm_name]
        values = case.values(arm.settings)
        turns = [*case.turns]
        if case.prompt is not None:
            turns.append({"role": "user", "content": case.prompt})
        return Request(
            arm.settings.with_overrides(case.overrides),
            render(arm.system, values),
            tuple({**turn, "content": render(turn["content"], values)} for turn in turns),
            case.images,
        )

    def only(self, names: Collection[str]) -> "Scenario":
        """Just the cases with these names; all of them if there are no names."""
        valid = dict.fromkeys(name for c in self.cases for name in (c.group, c.name) if name)
        for name in names:
            if name not in valid:
                hint = suggest(name, valid, "cases")
                raise InputError(f"{shown(self.file)} has no case `{name}`. {hint}")
        wanted = set(names)
        chosen = tuple(c for c in self.cases if not wanted or wanted & {c.name, c.group})
        kept = {case.name for case in chosen}
        dropped = tuple(case.name for case in self.cases if case.name not in kept)
        return replace(self, cases=chosen, left_out=self.left_out + dropped)

    def in_checkout(self, path: Path) -> Path:
        moved = (to / path.relative_to(at) for at, to in self.copies.items() if at in path.parents)
        return next(moved, path)

    def error(self, message: str) -> InputError:
        return InputError(f"{shown(self.file)}: {message}")


def render(template: str, values: Mapping[str, str]) -> str:
    """Fills in each {{name}} that has a value. A value is never filled in again."""
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


def digest(value: object) -> str:
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()[:12]
