"""Which providers a recorded program is given, and how a case reaches the same one afterwards."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.validation import checked
from workbench.common.variables import ENV_FILE, Variables
from workbench.importers.logs.credentials import with_its_query_hidden
from workbench.runners.api.http import url_under
from workbench.runners.gateway.upstreams import Upstreams
from workbench.runners.prices import listed
from workbench.scenario.settings import GatewayKeys, ProviderKeys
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
class Reached:
    """How a recorder reached its providers. The store keeps it, and it holds no secret.

    It is not in the log, or a log from elsewhere could have a case send a key to any address.
    """

    providers: list[Json]  # Of each, the `runner`, the `url`, and the `keys` that an arm needs.

    @classmethod
    def through(cls, upstreams: Upstreams) -> "Reached":
        return cls(
            [
                {
                    "runner": each.keys.runner,
                    "url": _address(each.provider, each.keys.base_url),
                    "keys": _access_keys(each.keys),
                }
                for each in upstreams.all
            ]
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
                    return _makers_price(arm) | dict(each["keys"])
    return {}


def _makers_price(arm: Json) -> Json:
    """The `price` that the provider lists for the model, if the arm's own address lists none."""
    model, provider = arm["model"] or "", PROVIDERS[arm["runner"]]
    if listed(model, provider, arm["base_url"]) or not (pricing := listed(model, provider)):
        return {}
    kinds = ("input", "output", "cache_read", "cache_write")
    return {"price": {x: float(pricing(Usage(**{x: 1000})) * 1000) for x in kinds}}
