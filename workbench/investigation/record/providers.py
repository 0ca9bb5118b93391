"""Which providers a recorded program is given, and how a case reaches the same one afterwards."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK, name_within
from workbench.common.secrets import Secrets
from workbench.common.validation import checked
from workbench.common.variables import ENV_FILE, Variables
from workbench.importers.logs.credentials import Credentials, with_its_query_hidden
from workbench.runners.api.http import url_under
from workbench.runners.gateway.upstreams import Upstreams
from workbench.runners.prices import listed
from workbench.scenario.settings import GatewayKeys, ProviderKeys
from workbench.scenario.writing.new_files import NewFiles
from workbench.store import batches
from workbench.store.database import Store
from workbench.wire.model import Json, Usage
from workbench.wire.providers import Provider
from workbench.wire.table import PROVIDERS

_OF_ACCESS = {"api_key_env", "auth", "headers", "headers_env", "price"}


class _FromTheEnvironment(ProviderKeys):
    """A provider that nobody could give a `price`. A proxy is taken to charge its listed ones."""

    def priced_at(self, model: str | None) -> str | None:
        is_listed = listed(model or "", PROVIDERS[self.runner], self.base_url)
        return self.base_url if is_listed else None


def named_by(variables: Variables) -> GatewayKeys:
    """Each provider whose key is set, at the address that its SDK would use. Raises InputError."""
    values, providers = variables.values, {}
    for name, provider in PROVIDERS.items():
        if provider.key_variable not in values:
            continue
        keys, variable = {"runner": name}, next(filter(values.get, provider.url_variables), None)
        if variable:
            keys |= {"base_url": values[variable].strip(), "api_key_env": provider.key_variable}
        providers[name] = checked(_FromTheEnvironment, keys, Path(f"${variable}"))
    if not providers:
        names = " or ".join(f"${each.key_variable}" for each in PROVIDERS.values())
        raise InputError(
            f"No provider has a key. Export {names}, or put it in a {ENV_FILE} file here. For "
            "another provider, give `--scenario` a file with a [gateway]."
        )
    return GatewayKeys(providers=dict(providers))


@dataclass(frozen=True)
class RecordedProgram:
    """What a scenario needs to run a recorded program again. Paths start from the root."""

    command: list[str]
    folder: str  # Where it ran.
    gateway: Json
    pass_env: list[str]

    @classmethod
    def started(
        cls,
        command: Sequence[str],
        keys: GatewayKeys,
        pass_env: list[str],
        root: Path,
        ours: Secrets,
    ) -> "RecordedProgram":
        """The program as it is being started in this folder, with its secrets masked."""
        options = [
            dict([x]) for x in (*pairwise(command), *(y.partition("=")[::2] for y in command))
        ]
        gateway = json.loads(json.dumps(NewFiles(root / NOTEBOOK).table(keys), default=float))
        for table in (x for x in tables_in(gateway) if "base_url" in x):
            table["base_url"] = with_its_query_hidden(table["base_url"])
        masked = Credentials(options, ours).hide_in(list(command))
        return cls(masked, name_within(root, Path.cwd()), ours.hide_in(gateway), pass_env)


def tables_in(gateway: Json) -> list[Json]:
    """The keys of each provider in a [gateway] table."""
    return [gateway, *gateway.get("providers", {}).values()]


@dataclass(frozen=True)
class Reached:
    """How a recorder reached its providers. The store keeps it, and it holds no secret.

    It is not in the log, or a log from elsewhere could have a case send a key to any address, or
    run any command.
    """

    providers: list[Json]  # Of each, the `runner`, the `url`, and the `keys` that an arm needs.
    program: RecordedProgram | None = None

    @classmethod
    def through(cls, upstreams: Upstreams, program: RecordedProgram) -> "Reached":
        return cls(
            [
                {
                    "runner": each.keys.runner,
                    "url": _address(each.provider, each.keys.base_url),
                    "keys": _access_keys(each.keys),
                }
                for each in upstreams.all
            ],
            program,
        )


def _address(provider: Provider, base_url: str | None) -> str:
    return with_its_query_hidden(str(url_under(provider, base_url)))


def _access_keys(keys: ProviderKeys) -> Json:
    found = keys.model_dump(include=_OF_ACCESS, exclude_defaults=True)
    if "price" in found:
        found["price"] = {name: float(usd) for name, usd in found["price"].items()}
    return found


def keys_to_reach(root: Path, arm: Json) -> Json:
    """The key's variable, headers and price with which this arm's address was last recorded."""
    runner, base_url = arm["runner"], arm["base_url"]
    if runner not in PROVIDERS:
        return {}
    url = _address(PROVIDERS[runner], base_url)
    with closing(Store(root, create=False)) as store:
        for recorder in batches.recorders(store):
            for each in recorder.read("parameters", Reached).providers:
                if (each["runner"], each["url"]) == (runner, url):
                    return makers_price(arm) | dict(each["keys"])
    return {}


def program_behind(root: Path, log: Path, at: float) -> RecordedProgram | None:
    """The program that was writing this log at that time, if it was recorded here."""
    with closing(Store(root, create=False)) as store:
        earlier = (x for x in batches.recorders(store) if x.created <= at)
        its = (x for x in earlier if (root / x.file).resolve() == log.resolve())
        return next((x.read("parameters", Reached).program for x in its), None)


def makers_price(arm: Json) -> Json:
    """The `price` that the provider lists for the model, if the arm's own address lists none."""
    model, provider = arm["model"] or "", PROVIDERS[arm["runner"]]
    if listed(model, provider, arm["base_url"]) or not (pricing := listed(model, provider)):
        return {}
    kinds = ("input", "output", "cache_read", "cache_write")
    return {"price": {x: float(pricing(Usage(**{x: 1000})) * 1000) for x in kinds}}
