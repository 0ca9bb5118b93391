"""Cuts the difference between two arms' settings into pieces, and builds any mix of the two."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from workbench.common.text import one_line
from workbench.procedures.blame.answer import Piece
from workbench.scenario.fingerprint import Digests
from workbench.scenario.scripts import scripts_of
from workbench.scenario.settings import ModelKeys, Settings, settings_model
from workbench.wire.dialect import TIER_KEYS

Values = dict[str, Any]  # The keys that a table sets.

# These change as one piece, so that no key goes to another's endpoint, and no price to another
# model.
MODEL_KEYS = (
    "runner",
    "model",
    "base_url",
    "api_key_env",
    "price",
    "embedding_price",
    "base_url_env",
    "retries",
    "api",
    "auth",
    "headers",
    "headers_env",
    "free_params",
)
_PROGRAM_KEYS = ("command", "function", "files", "folder")
# No reply depends on these.
_NO_BEARING = (
    "price",
    "embedding_price",
    "api_key_env",
    "auth",
    "headers_env",
    "free_params",
    "retries",
    "folder",
)
# These are cut as texts or files, and not here.
_ELSEWHERE = ("system", "template", "fixture")
# The lists whose items are pieces, each with what tells one item from another.
_LISTS: dict[str, Callable[[Any], str]] = {
    "tool": lambda tool: str(tool.name),
    "replace": lambda replacement: str(replacement.old),
    "tool_results": lambda replacement: str(replacement.tool),
    "skills": lambda path: str(path.name),
    "add_dirs": lambda path: str(path.name),
    "tools": str,
}


@dataclass(frozen=True)
class _SettingChange:
    piece: Piece
    make: Callable[[Values], Values]


class SettingsDifference:
    def __init__(self, old: Settings, new: Settings, digests: Digests) -> None:
        self._digests, self._old = digests, _values(old)
        self._changes = list(self._between(old, new, ""))
        self.pieces = [change.piece for change in self._changes]

    def mixed(self, chosen: Collection[int]) -> Settings:
        values = self._old
        for number in sorted(chosen):
            values = self._changes[number].make(values)
        model = settings_model(values.get("runner", Settings.model_fields["runner"].default))
        return model.model_construct(**{k: v for k, v in values.items() if k in model.keys_read()})

    def _between(self, old: ModelKeys, new: ModelKeys, prefix: str) -> Iterator[_SettingChange]:
        before, after = ({k: v for k, v in x if k in x.keys_read()} for x in (old, new))
        keys = [key for key in before | after if key not in _ELSEWHERE]
        # A key that only one of two runners reads comes and goes with its runner.
        of_model = [
            key for key in keys if key in MODEL_KEYS or not (key in before and key in after)
        ]
        tiers = [[x.get("params", {}).get(name) for name in TIER_KEYS] for x in (before, after)]
        if tiers[0] != tiers[1] and before.get("price") != after.get("price"):
            of_model.append("params")
        groups = [of_model, [key for key in keys if key in _PROGRAM_KEYS and key not in of_model]]
        if (
            before.get("skill_delivery") != after.get("skill_delivery")
            and "skill_delivery" not in of_model
        ):
            groups.append(["skill_delivery", "skills"])
        for group in groups:
            yield from self._as_one(group, old, new, prefix)
        for key in (key for key in keys if not any(key in group for group in groups)):
            if key == "providers" and before[key].keys() == after[key].keys():
                for name, table in before[key].items():
                    inner = self._between(table, after[key][name], f"{prefix}{key}.{name}.")
                    yield from (_under(key, _inside(name, change)) for change in inner)
            elif isinstance(before[key], dict):
                yield from _entries(key, before[key], after[key], prefix)
            elif key in _LISTS and None not in (before[key], after[key]):
                yield from self._items(key, old, new, prefix)
            elif key == "gateway" and before[key] and after[key]:
                inner = self._between(before[key], after[key], "gateway.")
                yield from (_inside(key, change) for change in inner)
            else:
                yield from self._as_one([key], old, new, prefix)

    def _as_one(
        self, keys: Sequence[str], old: BaseModel, new: BaseModel, prefix: str
    ) -> Iterator[_SettingChange]:
        sides = [self._content(table) for table in (old, new)]
        differing = [key for key in keys if sides[0].get(key) != sides[1].get(key)]
        if not differing:
            return
        was, text = (
            ", ".join(
                f"{prefix}{key} = {_shown(getattr(x, key))}" for key in differing if key in side
            )
            or None
            for x, side in zip((old, new), sides, strict=True)
        )
        taken = {key: value for key, value in _values(new).items() if key in keys}

        def make(values: Values) -> Values:
            return {key: value for key, value in values.items() if key not in keys} | taken

        yield _SettingChange(Piece.between(was, text, "setting"), make)

    def _items(
        self, key: str, old: BaseModel, new: BaseModel, prefix: str
    ) -> Iterator[_SettingChange]:
        lists = [getattr(table, key) for table in (old, new)]
        before, after = ({_LISTS[key](item): item for item in items} for items in lists)
        changed = [
            name
            for name in before | after
            if self._content(before.get(name)) != self._content(after.get(name))
        ]
        if not changed or [len(before), len(after)] != [len(items) for items in lists]:
            yield from self._as_one([key], old, new, prefix)  # Only the order, or a name twice.
            return
        for name in changed:
            piece = _piece_for(prefix + key, name, before, after)
            yield _SettingChange(piece, _with_item(key, name, after))

    def _content(self, value: Any) -> Any:
        """A value as it bears on a run: a file by what it holds, and a command with its scripts."""
        if isinstance(value, list):
            return [self._content(each) for each in value]
        if isinstance(value, Path):
            return self._digests.path(value)
        if not isinstance(value, BaseModel):
            return value
        given = value.model_dump(exclude_defaults=True, exclude={*_NO_BEARING, *_ELSEWHERE})
        content = {key: self._content(each) for key, each in value if key in given}
        if scripts := [self._digests.path(x) for x in scripts_of(value) if x.is_file()]:
            content["command"] = [content["command"], *scripts]
        return content


def _values(table: BaseModel) -> Values:
    return {key: value for key, value in table if key in table.model_fields_set | {"folder"}}


def _entries(key: str, old: Values, new: Values, prefix: str) -> Iterator[_SettingChange]:
    """A piece for each parameter or variable."""
    for name in old | new:
        if (name in old, old.get(name)) != (name in new, new.get(name)):
            piece = _piece_for(f"{prefix}{key}.{name} =", name, old, new)
            yield _SettingChange(piece, _with_entry(key, name, new))


def _piece_for(label: str, name: str, old: Values, new: Values) -> Piece:
    was, now = (f"{label} {_shown(x[name])}" if name in x else None for x in (old, new))
    return Piece.between(was, now, "setting")


def _with_entry(key: str, name: str, new: Values) -> Callable[[Values], Values]:
    def make(values: Values) -> Values:
        table = {each: value for each, value in values.get(key, {}).items() if each != name}
        return values | {key: table | ({name: new[name]} if name in new else {})}

    return make


def _with_item(key: str, name: str, new: Values) -> Callable[[Values], Values]:
    def make(values: Values) -> Values:
        items = [item for item in values.get(key, ()) if _LISTS[key](item) != name]
        if name in new:
            items.insert(list(new).index(name), new[name])
        return values | {key: items}

    return make


def _inside(key: str, change: _SettingChange) -> _SettingChange:
    def make(values: Values) -> Values:
        table = values[key]
        return values | {key: type(table).model_construct(**change.make(_values(table)))}

    return _SettingChange(change.piece, make)


def _under(key: str, change: _SettingChange) -> _SettingChange:
    """As `_inside`, for a key that holds tables by their names."""
    return _SettingChange(change.piece, lambda values: values | {key: change.make(values[key])})


def _shown(value: Any) -> str:
    def plain(each: Any) -> Any:
        if isinstance(each, BaseModel):
            return each.model_dump(exclude_defaults=True, exclude={"folder"})
        return each.name if isinstance(each, Path) else str(each)

    return one_line(json.dumps(value, ensure_ascii=False, default=plain), 500)
