"""Follows `extends`, and merges the files into one experiment and its arms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from workbench.common import limits
from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.fingerprints import digest
from workbench.common.text import parse_toml, read_text, shown
from workbench.common.validation import Strict, checked, refuse_newer
from workbench.evidence.design import ArmName
from workbench.scenario.keys.fields import File, plain
from workbench.scenario.runner_table import RUNNERS, runner_class
from workbench.scenario.schema import (
    FORMAT,
    CaseSpec,
    Experiment,
    ScenarioFile,
    scenario_file_model,
)
from workbench.scenario.settings import (
    STANDARD_TIER,
    GatewayKeys,
    InheritedPrice,
    ModelKeys,
    Price,
    ProviderKeys,
    Settings,
    is_loopback,
    settings_model,
)

# A finding does not rest on these.
_HOUSEKEEPING = {
    "format",
    "id",
    "budget_usd",
    "budget_runs",
    "runs",
    "concurrency",
    "timeout_s",
    "improve",
}

Table = TypeVar("Table", bound=Strict)
OfAProvider = TypeVar("OfAProvider", bound=ProviderKeys)


@dataclass(frozen=True)
class Layer:
    path: Path
    file: ScenarioFile
    digest: str


@dataclass(frozen=True)
class WrittenPrice:
    """A `price` as one table gives it, and the arms that it was written for."""

    price: Price
    meant_for: Sequence[ModelKeys]


class _Extends(Strict):
    extends: File


def read_layers(path: Path, keys: dict[str, Any] | None = None) -> list[Layer]:
    """The file and all that it extends, the most basic first. `keys` stand in for the file."""
    files = _files_from(path, keys)
    model = _model_for(files.values())
    layers = []
    for file, data in files.items():
        written = checked(model, data, file)
        meaning = {key: value for key, value in data.items() if key not in _HOUSEKEEPING}
        layers.append(Layer(file, written, digest(plain(meaning))))
    return layers[::-1]


def _files_from(path: Path, keys: dict[str, Any] | None) -> dict[Path, dict[str, Any]]:
    """The unchecked data of a file, and then of each that it extends."""
    files: dict[Path, dict[str, Any]] = {}
    file = path
    while file not in files and len(files) <= limits.NESTING:
        data = files[file] = keys if keys and not files else parse_toml(read_text(file), file)
        refuse_newer(data, FORMAT, file)
        if "extends" not in data:
            return files
        file = checked(_Extends, {"extends": data["extends"]}, file).extends
    chain = " → ".join(map(shown, [*files, file]))
    raise InputError(
        f"{shown(path)}: `extends` goes in a circle, or more than {limits.NESTING} deep "
        f"({chain}). Remove one of them.",
        file=path,
    )


def _model_for(files: Iterable[dict[str, Any]]) -> type[ScenarioFile]:
    """The model to check these files with. It imports only the runners that they name."""
    tables = [each for data in files for each in (data, data.get("baseline"), data.get("proposed"))]
    given = [table for table in tables if isinstance(table, dict)]
    model = scenario_file_model(x for x in RUNNERS if any(t.get("runner") == x for t in given))
    if all(table.keys() <= model.model_fields.keys() for table in given):
        return model
    # A key is misspelt or is another runner's, and only all the runners can tell which.
    return scenario_file_model(RUNNERS)


def experiment_of(layers: list[Layer]) -> Experiment:
    return _merged(Experiment, [layer.file for layer in layers])


def arms_of(
    layers: list[Layer], cells: Sequence[Settings] = ()
) -> tuple[dict[ArmName, Settings], list[Doubt]]:
    """Each arm's settings, and doubts. A key under an arm beats one at the top of any file.

    A key of the last file must be read by an arm, or by one of its grid's `cells`.
    """
    names: list[ArmName] = ["baseline"]
    if any(layer.file.proposed for layer in layers):
        names.append("proposed")
    arms, doubts = {}, []
    for name in names:
        arms[name], found = _arm_of(name, layers, name)
        doubts += found
    last = layers[-1].file
    _refuse_unread(layers, last.arm_keys, [*arms.values(), *cells])
    for name in (name for name in arms if getattr(last, name)):
        _refuse_unread(layers, getattr(last, name).model_fields_set, [arms[name], *cells])
    return arms, doubts


def arm_with(layers: list[Layer], own: Settings, called: str) -> tuple[Settings, list[Doubt]]:
    """The baseline with these keys on top, as a cell of a grid is, and doubts."""
    on_top = Layer(layers[-1].path, ScenarioFile.model_construct(baseline=own), "")
    settings, doubts = _arm_of("baseline", [*layers, on_top], called)
    _refuse_unread(layers, own.model_fields_set, [settings])
    return settings, doubts


def _arm_of(name: ArmName, layers: list[Layer], called: str) -> tuple[Settings, list[Doubt]]:
    tables = _tables_of(name, layers)
    settings = _settings_of(tables)
    kept, doubts = _secrets_kept(tables, f"the {called} arm", "arm")
    settings = settings.model_copy(update={"folder": _folder_of_command(tables), **kept})
    if settings.price:
        price, price_doubts = _price_of(called, settings, _written_prices(name, layers))
        settings = settings.model_copy(update={"price": price})
        doubts += price_doubts
    if settings.model_keys is not settings:
        gateway, gateway_doubts = _gateway_of(called, tables)
        settings = settings.model_copy(update={"gateway": gateway})
        doubts += gateway_doubts
    # Inherited keys that have no effect are dropped, so that they enter no fingerprint.
    idle = settings.model_fields_set & _idle_keys(settings, layers)
    return settings.model_copy(update=dict.fromkeys(idle)), doubts


def cases_of(layers: list[Layer]) -> list[CaseSpec]:
    """The cases of the last file that has any."""
    return next((x.file.case for x in layers[::-1] if "case" in x.file.model_fields_set), [])


def _idle_keys(settings: Settings, layers: list[Layer]) -> set[str]:
    """The keys that have no effect on this arm: limits on steps, if each run is one call."""
    converses = settings.tool or any(case.follow_ups for case in cases_of(layers))
    if converses or "tool" not in settings.keys_read():
        return set()
    return {"max_turns", "max_run_usd"}


def _gateway_of(name: str, arm: list[Settings]) -> tuple[GatewayKeys, list[Doubt]]:
    """An arm's merged gateway, and doubts. A further provider is merged with its namesakes."""
    tables: list[Any] = [each.model_keys for each in arm if each.model_keys is not each]
    gateway, doubts = _provider_of(name, GatewayKeys, tables, "gateway")
    providers = {}
    for key in gateway.providers:
        own = [table.providers[key] for table in tables if key in table.providers]
        providers[key], more = _provider_of(name, ProviderKeys, own, f"provider `{key}`")
        doubts += more
    return gateway.model_copy(update={"providers": providers} if providers else {}), doubts


def _provider_of(
    name: str, model: type[OfAProvider], tables: list[Any], kind: str
) -> tuple[OfAProvider, list[Doubt]]:
    """A gateway's keys for one provider. Its key and price are inherited as an arm's are."""
    kept, doubts = _secrets_kept(tables, f"the {name} arm's {kind}", kind)
    keys = _merged(model, tables).model_copy(update=kept)
    written = [
        WrittenPrice(table.price, [_merged(ModelKeys, tables[:count])])
        for count, table in enumerate(tables, 1)
        if table.price
    ]
    price, price_doubts = _price_of(name, keys, written)
    return keys.model_copy(update={"price": price}), doubts + price_doubts


def _tables_of(name: str, layers: list[Layer]) -> list[Settings]:
    """The tables that make up an arm. A later one beats an earlier one."""
    own = [table for layer in layers if (table := getattr(layer.file, name))]
    return [*(layer.file for layer in layers), *own]


def _written_prices(name: str, layers: list[Layer]) -> list[WrittenPrice]:
    """Each `price` that reaches an arm, in the order of `_tables_of`."""
    at_the_top, in_the_arm = [], []
    for count, layer in enumerate(layers, 1):
        so_far = layers[:count]
        if price := layer.file.price:
            top = _settings_of([each.file for each in so_far])
            # With no model beside it, it is for the models that the arms had named by then.
            arms = (_settings_of(_tables_of(arm, so_far)) for arm in ("baseline", "proposed"))
            named = [top] if top.model else [arm for arm in arms if arm.model]
            at_the_top.append(WrittenPrice(price, named))
        table = getattr(layer.file, name)
        if table and table.price:
            own = _settings_of(_tables_of(name, so_far))
            in_the_arm.append(WrittenPrice(table.price, [own] if own.model else []))
    return at_the_top + in_the_arm


def _settings_of(tables: list[Settings]) -> Settings:
    """The tables merged, without the keys that their runner ignores."""
    return _merged(settings_model(_merged(ModelKeys, tables).runner), tables)


def _folder_of_command(tables: list[Settings]) -> Path:
    """The folder of the file that set `command` or `function`, or else of the last file."""
    holders = [table for table in tables if {"command", "function"} & table.model_fields_set]
    return (holders or tables)[-1].folder


def _merged(model: type[Table], tables: list[Any]) -> Table:
    read = model.keys_read() if issubclass(model, ModelKeys) else model.model_fields.keys()
    values: dict[str, Any] = {}
    for table in tables:
        for key in table.model_fields_set & read:
            values[key] = _merge(values.get(key), getattr(table, key))
    return model.model_construct(**values)


def _merge(old: Any, new: Any) -> Any:
    if isinstance(old, Price):
        return old.model_copy(update={key: getattr(new, key) for key in new.model_fields_set})
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merge(old.get(key), value) for key, value in new.items()}
    return new


def _secrets_kept(
    tables: list[Settings], whose: str, kind: str
) -> tuple[dict[str, Any], list[Doubt]]:
    """New values for the keys that name secrets, and a doubt for each variable that they leave out.

    A secret does not follow an arm to another endpoint than the one that it was named for.
    """
    now = _merged(ModelKeys, tables)
    read = _keys_of(now.runner)
    kept: dict[str, Any] = {}
    withheld = []
    named = [bool(each.api_key_env) for each in tables]
    if now.api_key_env and "api_key_env" in read and _has_moved(tables, named):
        kept["api_key_env"] = None
        withheld.append(("api_key_env", now.api_key_env))
    headers = now.headers_env if "headers_env" in read else {}
    for header, variable in headers.items():
        if _has_moved(tables, [header in each.headers_env for each in tables]):
            kept.setdefault("headers_env", dict(headers))
            del kept["headers_env"][header]
            withheld.append(("headers_env", variable))
    address = "url" if "url" in read else "base_url"
    return kept, [
        Doubt(
            "withheld_secret",
            f"${variable} was set for another endpoint, so {whose} does not send it. To send it, "
            f"repeat `{key}` beside that {kind}'s `{address}`.",
        )
        for key, variable in withheld
    ]


def _has_moved(tables: list[Settings], names_it: list[bool]) -> bool:
    """Whether the endpoint changed after the last table that names a secret."""
    last = max(place for place, each in enumerate(names_it) if each)
    then, now = _merged(ModelKeys, tables[: last + 1]), _merged(ModelKeys, tables)
    was, is_now = _service(tables[: last + 1]), _service(tables)
    has_moved = (_endpoint(then), was) != (_endpoint(now), is_now)
    return bool(then.base_url or then.model or was) and has_moved


def _service(tables: list[Settings]) -> object:
    """The scheme and host of the `url` that these tables give to their runner, if they give one."""
    urls = [url for table in tables if (url := getattr(table, "url", None))]
    is_read = "url" in _keys_of(_merged(ModelKeys, tables).runner)
    return urlsplit(urls[-1])[:2] if urls and is_read else None


def _endpoint(keys: ModelKeys) -> object:
    if keys.base_url:
        return urlsplit(keys.base_url)[:2]
    provider = runner_class(keys.runner).provider
    return provider.name if provider else keys.runner


def _keys_of(runner: str) -> frozenset[str]:
    return settings_model(runner).keys_read()


def _refuse_unread(layers: list[Layer], given: set[str], arms: list[Settings]) -> None:
    """Refuses a key that none of these arms reads, as it would test nothing."""
    runners = {arm.runner for arm in arms}
    read = {key for arm in arms for key in _keys_of(arm.runner) - _idle_keys(arm, layers)}
    if unread := sorted(given - read):
        readers = ", ".join(x for x in RUNNERS if x not in runners and unread[0] in _keys_of(x))
        is_idle = any(unread[0] in _keys_of(runner) for runner in runners)
        unless = " without a [[tool]] or `follow_ups`" if is_idle else ""
        raise InputError(
            f"{shown(layers[-1].path)}: the {' and '.join(sorted(runners))} runner does not use "
            f"`{unread[0]}`{unless}. Remove it, or set `runner` to one that does: {readers}.",
            file=layers[-1].path,
        )


def _price_of(
    name: str, arm: ModelKeys, written: Sequence[WrittenPrice]
) -> tuple[Price | None, list[Doubt]]:
    """The price to use for an arm, and a doubt if it was meant for another model."""
    source = {key: each for each in written for key in each.price.model_fields_set}
    foreign = {key for key, each in source.items() if _is_for_another(each, arm)}
    if not (arm.price and foreign):
        return arm.price, []
    values = {key: getattr(arm.price, key) for key in source}
    needed = foreign & {"input", "output"}
    if not needed:
        # Left out, the prices of cached tokens follow this model's `input`.
        return Price.model_construct(**{k: v for k, v in values.items() if k not in foreign}), []
    other, this = _described(source[min(needed)].meant_for[0]), _described(arm)
    fix = f"Give the {name} arm its own `price`, or you may be billed more than the cap."
    if len(needed) == 1:
        cause = f"The {name} arm runs {this}, but `price.{min(needed)}` was written for {other}."
        return arm.price, [Doubt("inherited_price", f"{cause} {fix}")]
    return InheritedPrice.model_construct(**values), [
        Doubt(
            "inherited_price",
            f"The {name} arm runs {this}, but `price` was written for {other}. Its listed price is "
            "used if it has one. Otherwise that `price` is used, and you may be billed more than "
            f"the cap: give the {name} arm its own.",
        )
    ]


def is_priced_alike(old: ModelKeys, new: ModelKeys) -> bool:
    """Whether a price for `old` also holds for `new`."""
    if (old.model, old.tier) != (new.model, new.tier):
        return False
    # A proxy or a mock on this machine stands in for the provider that the price is for.
    return _host(old) == _host(new) or is_loopback(new.base_url or "")


def _is_for_another(written: WrittenPrice, arm: ModelKeys) -> bool:
    alike = (is_priced_alike(each, arm) for each in written.meant_for)
    return bool(written.meant_for) and not any(alike)


def _host(keys: ModelKeys) -> str:
    return urlsplit(keys.base_url or "").netloc


def _described(keys: ModelKeys) -> str:
    words = f"`{keys.model}`" if keys.model else "the default model"
    if keys.tier != STANDARD_TIER:
        words += f" at the {keys.tier} tier"
    return f"{words} on {_host(keys)}" if keys.base_url else words
