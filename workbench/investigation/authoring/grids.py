"""Writes a scenario's `[grid]` from a form: its models, its prompts and its temperatures."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.common.atomic import written
from workbench.common.errors import InputError
from workbench.common.text import parse_toml, read_text, saved_like
from workbench.investigation.authoring.answers import check_runnable
from workbench.investigation.authoring.typed_values import parse_price
from workbench.procedures.gate.scenarios import listed_price
from workbench.scenario.loading.layers import read_layers
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.settings import GatewayKeys, InheritedPrice, Settings
from workbench.scenario.writing.editing import Place, edited_text
from workbench.scenario.writing.new_files import NewFiles, Table, free_path, mark_for

_BETWEEN_TEXTS = re.compile(r"^---[ \t]*$", re.MULTILINE)
_NAME, _WORDS_IN_A_NAME = "grid", 2


@dataclass(frozen=True)
class _Axis:
    """One of the grid's lists, as a field of the form stands for it."""

    key: str  # Its name in [grid].
    entries: list[Any]  # As they are written.
    typed: Callable[[Table], str]  # How the field spells an entry's arm keys, or else "".
    usual: str  # The baseline's value, spelled so.

    def keys_of(self, entry: Any) -> Table:
        is_table = isinstance(entry, dict) and (
            self.key in entry or self.key not in Settings.model_fields
        )
        return entry if is_table else {self.key: entry}

    @property
    def lines(self) -> list[str]:
        spelled = [self.typed(self.keys_of(entry)) for entry in self.entries] or [self.usual]
        return list(dict.fromkeys(filter(None, spelled)))

    def with_lines(self, lines: list[str], new: Callable[[str], Table]) -> list[Any] | None:
        """Its entries once the field holds these lines. None if the grid needs no such list."""
        if not self.entries and lines in ([], [self.usual]):
            return None
        kept = [x for x in self.entries if self.typed(self.keys_of(x)) in ("", *lines)]
        had = {self.typed(self.keys_of(entry)) for entry in kept}
        added = [new(line) for line in dict.fromkeys(lines) if line not in had]
        if not added:
            return kept or None
        tables = [*map(self.keys_of, kept), *added]
        names = [table.get("name") or self.typed(table) for table in tables]
        # Two files of one name are told apart by their folders.
        names = [
            self.typed(table) if names.count(name) > 1 else name
            for table, name in zip(tables, names, strict=True)
        ]
        named = [{"name": "", **x} | {"name": name} for x, name in zip(tables, names, strict=True)]
        is_plain = all(x == {"name": x["name"], self.key: x["name"]} for x in named)
        return names if is_plain else named


class GridForm:
    """A scenario's own grid, or else one in a file that extends it, which may be new."""

    def __init__(self, scenario: Scenario) -> None:
        if not scenario.is_toml:
            raise scenario.error("only a TOML scenario can have a [grid]. Convert it first.")
        self.base = scenario if scenario.grid else _or_its_grid(_without_a_proposal(scenario))
        self.is_new = not self.base.grid
        file = self.base.file
        self._mark = mark_for(scenario.root)
        self.file = free_path(file.parent, _NAME, ".toml", self._mark) if self.is_new else file
        grid = {} if self.is_new else parse_toml(read_text(file), file)["grid"]
        settings = self.base.arms["baseline"].settings
        self._has_gateway = isinstance(settings.model_keys, GatewayKeys)
        usual = NewFiles(self.file).table(settings)
        fields = {"system": _prompt_in, "model": _model_in, "temperature": _temperature_in}
        if self._has_gateway:  # Its tables have no `model` of their own.
            fields = {"models" if key == "model" else key: x for key, x in fields.items()}
        self._prompts, self._models, self._temperatures = (
            _axis(grid, key, typed, typed(usual)) for key, typed in fields.items()
        )

    @property
    def as_typed(self) -> tuple[str, str, str]:
        """Its models, its prompt files and its temperatures, as the fields first hold them."""
        models, prompts = ("\n".join(axis.lines) for axis in (self._models, self._prompts))
        return models, prompts, ", ".join(self._temperatures.lines)

    def write(self, models: str, prompts: str, texts: str, temperatures: str) -> Scenario:
        """Saves the grid, with a file for each of the texts. Nothing stays unless it can run."""
        draft = NewFiles(self.file, mark=self._mark)
        files = _lines(prompts) + [
            _saved(draft, x) for x in _BETWEEN_TEXTS.split(texts) if x.strip()
        ]
        grid = {
            self._prompts.key: self._prompts.with_lines(files, _prompt),
            self._models.key: self._models.with_lines(_lines(models), self._model),
            self._temperatures.key: self._temperatures.with_lines(
                temperatures.replace(",", " ").split(), self._temperature
            ),
        }
        if self.is_new:
            if sum(len(entries) - 1 for entries in grid.values() if entries) < 1:
                raise InputError(
                    "There is nothing to compare. Give two models, prompts or temperatures."
                )
            keys = {"extends": draft.path(self.base.file), "grid": grid}
            with draft.saved(keys) as scenario:
                _check(scenario)
                return scenario
        old = {x.key: x.entries or None for x in (self._prompts, self._models, self._temperatures)}
        edits = [(Place(self.file, ("grid", key)), x) for key, x in grid.items() if x != old[key]]
        text = saved_like(self.file.read_bytes(), edited_text(self.file, edits))
        with written({**draft.planned, self.file: text}):
            scenario = load_scenario(self.file)
            _check(scenario)
            return scenario

    def _model(self, line: str) -> Table:
        model, _, price = line.partition(" ")
        if model.endswith(","):
            raise InputError("Write one model a line, with any price after it: my-model 0.25, 2")
        keys = {"model": model} | ({"price": parse_price(price)} if price else {})
        return {"name": model, **self._for_the_model(keys)}

    def _temperature(self, typed: str) -> Table:
        if not re.fullmatch(r"\d+(\.\d+)?", typed):
            raise InputError(f"`{typed}` is not a temperature. Write them like this: 0, 0.7")
        value = float(typed) if "." in typed else int(typed)
        return {"name": f"t={typed}", **self._for_the_model({"params": {"temperature": value}})}

    def _for_the_model(self, keys: Table) -> Table:
        return {"gateway": keys} if self._has_gateway else keys


def _without_a_proposal(scenario: Scenario) -> Scenario:
    """The last of its files that has no [proposed], since a grid does not go with one."""
    layers = read_layers(scenario.file)
    first = next((at for at, layer in enumerate(layers) if layer.file.proposed), None)
    if first is None:
        return scenario
    if not any(layer.file.case for layer in layers[:first]):
        raise scenario.error(
            "a [grid] does not go with its [proposed]. Select a scenario with one arm, or move "
            "[proposed] to a file that `extends` this one."
        )
    return load_scenario(layers[first - 1].path)


def _or_its_grid(scenario: Scenario) -> Scenario:
    """The grid that this form has made of the scenario before, or else the scenario."""
    for file in sorted(scenario.file.parent.glob(f"{_NAME}*.toml")):
        keys = parse_toml(read_text(file), file)
        if "grid" in keys and keys.get("extends") == scenario.file.name:
            return load_scenario(file)
    return scenario


def _check(scenario: Scenario) -> None:
    """Refuses a cell that cannot run, or whose cost would be worked out at another's price."""
    for cell in scenario.grid.values():
        keys = cell.arm.settings.model_keys
        if isinstance(keys.price, InheritedPrice) and not listed_price(keys):
            raise InputError(
                f"No price is known for `{keys.model}`. Write it after the name, as in "
                f"`{keys.model} 0.25, 2`, or 0, 0 if it is free."
            )
    check_runnable(scenario.of_cells)


def _axis(
    grid: Mapping[str, list[Any]], key: str, typed: Callable[[Table], str], usual: str
) -> _Axis:
    """The list that sets this field's key, under whatever name, or else an empty one."""
    axes = (_Axis(name, entries, typed, usual) for name, entries in grid.items())
    setting = (x for x in axes if any(typed(x.keys_of(entry)) for entry in x.entries))
    return next(setting, _Axis(f"{key}_2" if key in grid else key, [], typed, usual))


def _prompt_in(keys: Table) -> str:
    files = keys.get("system") or []
    return files if isinstance(files, str) else " + ".join(files)


def _model_in(keys: Table) -> str:
    keys = keys.get("gateway", keys)
    model, price = keys.get("model") or "", keys.get("price") or {}
    is_priced = model and {"input", "output"} <= price.keys()
    return f"{model} {price['input']}, {price['output']}" if is_priced else model


def _temperature_in(keys: Table) -> str:
    return str(keys.get("gateway", keys).get("params", {}).get("temperature", ""))


def _lines(typed: str) -> list[str]:
    return [line.strip() for line in typed.splitlines() if line.strip()]


def _prompt(line: str) -> Table:
    files = line.split(" + ")
    return {"name": "+".join(Path(file).stem for file in files), "system": files}


def _saved(draft: NewFiles, text: str) -> str:
    """Plans a file for a prompt, named after its first words."""
    words = " ".join(text.split()[:_WORDS_IN_A_NAME])
    return draft.add("prompts", words, ".md", text.strip() + "\n")
