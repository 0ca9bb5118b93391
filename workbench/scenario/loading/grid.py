"""Reads `[grid]`: the values of each key, and a cell for every combination of them."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import create_model

from workbench.common import limits
from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.text import one_line, shown
from workbench.common.validation import Strict, checked
from workbench.evidence.design import ArmName
from workbench.scenario.keys.fields import plain
from workbench.scenario.loading.layers import Layer, arm_with
from workbench.scenario.runner_table import RUNNERS
from workbench.scenario.settings import Settings, settings_model_of_all

_LABEL_WIDTH = 40


class WrittenCell(NamedTuple):
    values: dict[str, Any]
    keys: dict[str, Any]
    settings: Settings


@dataclass(frozen=True)
class _Value:
    """One entry of one of the grid's lists."""

    label: str
    written: Any  # As JSON gives it: a table's name, or else the value itself.
    keys: dict[str, Any]  # The arm keys that it sets.


def cells_of(layers: list[Layer]) -> tuple[dict[ArmName, WrittenCell], list[Doubt]]:
    """The cells of the last file's grid, and doubts. A grid is not inherited."""
    path, grid = layers[-1].path, layers[-1].file.grid
    if grid is None:
        return {}, []
    _refuse_misshapen(layers, grid)
    model = _model_for(grid)
    axes = {key: _values_of(path, key, values, model) for key, values in grid.items()}
    _check_keys(path, axes, model)
    cells: dict[ArmName, WrittenCell] = {}
    doubts: dict[str, Doubt] = {}
    for values in product(*axes.values()):
        name, keys = ", ".join(each.label for each in values), _joined(path, values)
        if name in cells:
            raise InputError(
                f"{shown(path)}: two cells of `grid` are named `{name}`. Rename one.", file=path
            )
        settings, found = arm_with(layers, checked(model, keys, path), f"`{name}`")
        written = {key: each.written for key, each in zip(axes, values, strict=True)}
        cells[name] = WrittenCell(written, keys, settings)
        for doubt in found:  # Once for each model, and not for every prompt that it is given.
            doubts.setdefault(f"{doubt.kind} {settings.model_keys.model}", doubt)
    return cells, list(doubts.values())


def _refuse_misshapen(layers: list[Layer], grid: Mapping[str, list[Any]]) -> None:
    where, cells = shown(layers[-1].path), math.prod(map(len, grid.values()))
    if other := next((layer for layer in layers if layer.file.proposed), None):
        of = "" if other is layers[-1] else f" of {shown(other.path)}"
        raise InputError(
            f"{where}: [grid] does not go with the [proposed]{of}. Make that change one of the "
            "grid's values, or put the grid in a file that `extends` the baseline's."
        )
    if empty := [key for key, values in grid.items() if not values]:
        raise InputError(f"{where}: `grid.{empty[0]}` has no values. Add some, or remove it.")
    if cells < 2:
        raise InputError(
            f"{where}: [grid] has nothing to compare. Give a key two values or more, as in "
            'model = ["one", "other"].'
        )
    if cells > limits.CELLS:
        raise InputError(
            f"{where}: [grid] has {cells:,} cells, and the most is {limits.CELLS}. Take values out."
        )


def _model_for(grid: Mapping[str, list[Any]]) -> type[Settings]:
    """The model to check cells with. It imports other runners only if it must."""
    tables = [x for values in grid.values() for x in values if isinstance(x, dict)]
    usual = settings_model_of_all(["openai"])
    keys = {key for key, values in grid.items() if not _holds_tables(key, values, usual)}
    keys |= {key for table in tables for key in table if key != "name"}
    is_usual = keys <= usual.model_fields.keys() and "runner" not in keys
    return usual if is_usual else settings_model_of_all(RUNNERS)


def _holds_tables(key: str, values: list[Any], model: type[Settings]) -> bool:
    """Whether its values are tables of arm keys, as in model = [{ name = "a", model = "b" }]."""
    if not all(isinstance(value, dict) for value in values):
        return False
    return key not in model.model_fields or all(key in value for value in values)


def _values_of(path: Path, key: str, values: list[Any], model: type[Settings]) -> list[_Value]:
    try:
        as_json = plain(values)
    except ValueError as error:
        raise InputError(f"{shown(path)}: `grid.{key}`: {error}.", file=path) from None
    found = []
    for value, written in zip(values, as_json, strict=True):
        if not _holds_tables(key, values, model):
            found.append(_Value(_label(key, written), written, {key: value}))
            continue
        name = value.get("name", _label(key, written))
        if not (isinstance(name, str) and name.strip()):
            raise InputError(
                f"{shown(path)}: each `name` in `grid.{key}` should be text.", file=path
            )
        keys = {inner: each for inner, each in value.items() if inner != "name"}
        found.append(_Value(one_line(name), name, keys))
    if key in ("system", "template", "skills", "fixture"):
        found = _without_folders(found)
    labels = [each.label for each in found]
    if twice := next((label for label in labels if labels.count(label) > 1), None):
        raise InputError(
            f"{shown(path)}: `grid.{key}` has `{twice}` twice. Remove one, or write them as tables "
            'with names of their own, as in prompts = [{ name = "short", system = "short.md" }].',
            file=path,
        )
    return found


def _without_folders(values: list[_Value]) -> list[_Value]:
    """Names files by their names alone, if those tell them apart."""
    short = [re.sub(r"[^+]*/(?=[^+])", "", each.label) for each in values]
    if len(set(short)) < len(short):
        return values
    return [replace(each, label=label) for each, label in zip(values, short, strict=True)]


def _label(key: str, value: Any) -> str:
    def told(key: str, value: Any) -> str:
        if isinstance(value, dict):
            return " ".join(told(*each) for each in value.items()) or f"no {key}"
        if isinstance(value, list):
            return "+".join(told(key, each) for each in value) or f"no {key}"
        return value if isinstance(value, str) and value.strip() else f"{key}={value}".lower()

    whole = one_line(told(key, value), 10_000)
    # The end tells paths and models apart.
    return whole if len(whole) <= _LABEL_WIDTH else f"…{whole[1 - _LABEL_WIDTH :]}"


def _check_keys(path: Path, axes: Mapping[str, list[_Value]], arm: type[Settings]) -> None:
    """Checks each value where it is written, so that an error names its place in the file."""
    tables: Any = dict[str, list[arm]]  # type: ignore[valid-type]
    data = {"grid": {key: [each.keys for each in values] for key, values in axes.items()}}
    checked(create_model("GridKeys", __base__=Strict, grid=(tables, ...)), data, path)


def _joined(path: Path, values: tuple[_Value, ...]) -> dict[str, Any]:
    """The keys of one cell. Its values may each set a part of one table, such as `params`."""
    joined: dict[str, Any] = {}
    for place, value in (each for one in values for each in _leaves(one.keys)):
        table = joined
        for step in place[:-1]:
            table = table.setdefault(step, {})
        if place[-1] in table:
            raise InputError(
                f"{shown(path)}: two lists of `grid` both set `{'.'.join(place)}`, so one would "
                "hide the other. Keep it in one.",
                file=path,
            )
        table[place[-1]] = value
    return joined


def _leaves(table: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from (((key, *place), each) for place, each in _leaves(value))
        else:
            yield (key,), value
