"""Works out which keys to write, and where, so that an arm gets other settings."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from workbench.common.places import name_within
from workbench.common.text import parse_toml, read_text
from workbench.common.toml_writer import toml_lines
from workbench.scenario.keys.fields import MatchedFiles, plain
from workbench.scenario.loading.layers import read_layers
from workbench.scenario.settings import InheritedPrice, ProviderKeys, Settings
from workbench.scenario.writing.editing import Place
from workbench.scenario.writing.new_files import NewFiles, Table

Key = tuple[str, ...]  # Such as ("params", "top_p").
Keys = dict[Key, Any]

SYSTEM, TEMPLATE = ("system",), ("template",)
# A price or a secret holds only for the endpoint that stands beside it or before it.
_ENDPOINT = ("runner", "model", "base_url", "url", "service_tier", "speed")
_FOR_AN_ENDPOINT = ("price", "api_key_env", "headers_env")


def keys_of(settings: Settings, file: Path) -> Keys:
    """An arm's settings one by one, as `file` would spell them, without its prompts.

    Defaults are left out, and so is a price that was written for another model.
    """
    spelt = NewFiles(file)
    table = spelt.table(settings, without=(*SYSTEM, *TEMPLATE, "vars", "files"))
    if (weights := settings.model_file) and weights.is_absolute():
        table["model"] = spelt.path(weights)
    patterns = settings.files.patterns if isinstance(settings.files, MatchedFiles) else []
    if patterns:
        table["files"] = [name_within(spelt.folder, x.folder / x.text) for x in patterns]
    foreign = list(inherited_prices(settings))
    keys = {key: x for key, x in _leaves(table) if key[:-1] not in foreign}
    return keys | {("vars", name): x for name, x in spelt.vars(settings.vars).items()}


def inherited_prices(settings: Settings) -> dict[Key, Settings | ProviderKeys]:
    """Each `price` of an arm that was written for another model, with the table that has it."""
    tables: dict[str, Any] = getattr(settings.model_keys, "tables", {})
    found = {("price",): settings} | {(*x.split("."), "price"): y for x, y in tables.items()}
    return {key: table for key, table in found.items() if isinstance(table.price, InheritedPrice)}


def _leaves(table: Mapping[str, Any]) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from (((name, *key), each) for key, each in _leaves(value))
        elif value is not None:
            yield (name,), value


def as_table(keys: Keys) -> Table:
    table: Table = {}
    for (*way, last), value in keys.items():
        inner = table
        for step in way:
            inner = inner.setdefault(step, {})
        inner[last] = value
    return table


def key_as_toml(key: Key, value: Any) -> str:
    """A setting on one line, such as `params.top_p = 0.9`."""
    if value is None:
        return f"no {'.'.join(key)}"
    line = toml_lines({key[-1]: value}, multiline=False)
    return "".join(f"{step}." for step in key[:-1]) + " ".join(map(str.strip, line.splitlines()))


def changed_keys(old: Keys, new: Keys) -> list[Key]:
    """The keys whose values differ. Those that go come first."""
    differing = [key for key in old | new if plain(old.get(key)) != plain(new.get(key))]
    return sorted(differing, key=lambda key: key in new)


def keys_to_write(old: Keys, new: Keys) -> list[Key]:
    """The changed keys, and those that must be repeated beside a changed endpoint."""
    changed = changed_keys(old, new)
    moved = {_owner(key) for key in changed if key[-1] in _ENDPOINT}
    tied = [key for key in new if _is_tied(key) and _owner(key) in moved]
    return list(dict.fromkeys(changed + tied))


def _owner(key: Key) -> Key:
    """Whose key it is: the arm's, its gateway's or a further provider's."""
    if key[:2] == ("gateway", "providers"):
        return key[:3]
    return key[:1] if key[0] == "gateway" else ()


def _is_tied(key: Key) -> bool:
    own = key[len(_owner(key)) :]
    return bool(own) and own[0] in _FOR_AN_ENDPOINT


class ArmTables:
    """The tables that make up one arm of a scenario file. A later one beats an earlier one."""

    def __init__(self, file: Path, arm: str) -> None:
        self._layers = read_layers(file)
        self._data = {x.path: parse_toml(read_text(x.path), x.path) for x in self._layers}
        self.own = [Place(path, (arm,)) for path, data in self._data.items() if arm in data]
        self.all = [*(Place(path, ()) for path in self._data), *self.own]

    def holders(self, key: Key) -> list[Place]:
        """The tables that set this key."""
        return [table for table in self.all if self._at(table, key) is not None]

    def home_of(self, key: Key) -> Place:
        """The table that the arm takes a key from, or else the one with the keys most like it."""
        alike = [key[:length] for length in range(len(key), 0, -1)] + [("model",), ("runner",)]
        if holders := next(filter(None, map(self.holders, alike)), None):
            return holders[-1]
        with_keys = [x for x in self._layers if x.file.baseline or x.file.arm_keys]
        return Place((with_keys or self._layers[:1])[-1].path, ())

    def edits(self, keys: Sequence[Key], wanted: Settings) -> list[tuple[Place, Any]]:
        """The edits that give these keys the values that they have in `wanted`."""
        spelt = {path: keys_of(wanted, path) | prompt_keys(wanted, path) for path in self._data}
        given = next(iter(spelt.values()))
        edits: list[tuple[Place, Any]] = []
        for key in keys:
            if key not in given:
                edits += [
                    (Place(x.file, self._emptied(x, key, keys, given)), None)
                    for x in self.holders(key)
                ]
                continue
            homes = [self.home_of(key)]
            if _is_tied(key):
                beside = (x for x in given if x[-1] in _ENDPOINT and _owner(x) == _owner(key))
                homes += [self.home_of(x) for x in beside if x in keys]
            home = max(homes, key=self.all.index)
            if self._at(home, key) != (value := spelt[home.file][key]):
                edits.append((Place(home.file, (*home.path, *key)), value))
        return [each for at, each in enumerate(edits) if each not in edits[:at]]

    def _emptied(self, table: Place, key: Key, keys: Sequence[Key], given: Keys) -> tuple[Any, ...]:
        """The path to remove: the key's, or that of a table such as `price` if all of it goes."""
        outer = key[:-1]
        inside = [(*outer, name) for name in self._at(table, outer)] if outer else []
        is_wanted = any(each[: len(outer)] == outer for each in given)
        goes = inside and not is_wanted and all(each in keys for each in inside)
        return (*table.path, *(outer if goes else key))

    def _at(self, table: Place, key: Key) -> Any:
        value: Any = self._data[table.file]
        for step in (*table.path, *key):
            value = value.get(step) if isinstance(value, dict) else None
        return value


def prompt_keys(settings: Settings, file: Path) -> Keys:
    """The keys that name an arm's prompt files, as `file` would spell them."""
    spelt = NewFiles(file)
    keys = {SYSTEM: spelt.value(settings.system), TEMPLATE: spelt.value(settings.template)}
    return {key: value for key, value in keys.items() if value is not None}


def overrides(keys: Sequence[Key], wanted: Keys, settings: Settings) -> Keys:
    """What a [proposed] table must hold for these keys.

    TOML cannot unset an inherited key, so one that `wanted` lacks gets its default, if it has one.
    """
    fields, read = type(settings).model_fields, settings.keys_read()
    defaults = {(x,): fields[x].default for x in read if fields[x].default not in (None, {})}
    return {key: value for key in keys if (value := (defaults | wanted).get(key)) is not None}
