"""Brings what a run inherits from the calling program into line with the run's own variables.

The program made its clients before there was a gateway, so they hold the real address and key. A
run must find them as if they had been made in it. This only ever changes a fork's copy.
"""

import gc
import os
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self
from urllib.parse import urlsplit

from workbench.common.secrets import is_distinctive
from workbench.runners.environment import TOKEN_START, is_providers_key
from workbench.scenario.settings import ProviderKeys
from workbench.wire.providers import Provider
from workbench.wire.table import PROVIDERS

_WITHHELD = "withheld-by-workbench"
# Each provider's SDK is a package of its name. These are the classes of its clients.
_CLIENTS = ("Client", "AsyncClient")

Address = tuple[str | None, int]


@dataclass(frozen=True)
class _Served:
    """A provider that a gateway stands in for."""

    provider: Provider
    address: Address
    url_variable: str
    key_variable: str

    @classmethod
    def of(cls, keys: ProviderKeys) -> Self:
        provider = PROVIDERS.get(keys.runner) or PROVIDERS[ProviderKeys().runner]
        url_variable = keys.base_url_env or provider.url_variables[0]
        address = _address(keys.base_url or provider.url)
        return cls(provider, address, url_variable, keys.api_key_env or provider.key_variable)

    @property
    def lead(self) -> tuple[str, str] | None:
        """The gateway's address and the run's token, if this run is behind that gateway."""
        url, token = (os.environ.get(x, "") for x in (self.url_variable, self.key_variable))
        return (url, token) if url and token.startswith(TOKEN_START) else None


class Inherited:
    """The clients, keys and random generators that every run inherits from the calling program.

    Finding them takes a look at all objects, so it is done once, in the snapshot.
    """

    def __init__(self, upstreams: Sequence[ProviderKeys], key_names: Sequence[str]) -> None:
        self._variables = dict(os.environ)
        self._upstreams = [_Served.of(each) for each in upstreams]
        # A client that took its address from the environment would now find the gateway's there.
        self._usual = [
            _Served(x, _address(os.environ.get(url) or x.url), url, x.key_variable)
            for x in PROVIDERS.values()
            for url in x.url_variables[:1]
        ]
        names = {*key_names, *filter(is_providers_key, os.environ)}
        self._key_names = names & os.environ.keys()
        names |= {name for each in PROVIDERS.values() for name in each.url_variables}
        names |= {each.base_url_env for each in upstreams if each.base_url_env}
        self._names = {
            x: name for name in names if is_distinctive(x := os.environ.get(name, ""))
        }  # By value.
        gc.unfreeze()
        objects = gc.get_objects()
        kinds = set(map(type, objects))
        self._clients = [
            (provider, each)
            for provider in PROVIDERS.values()
            for each in _instances(objects, kinds, provider.name, _CLIENTS)
        ]
        for name in {provider.name for provider, _ in self._clients}:
            with suppress(ImportError):  # Each run would import these at its first call.
                import_module(f"{name}.resources")
        self._generators = _instances(objects, kinds, "random", ["Random"])
        self._numpy = _instances(objects, kinds, "numpy.random", ["BitGenerator"])
        self._copies = list(self._copies_in(objects)) if self._names else []

    def renew(self) -> None:
        """Gives them this run's seed, keys and gateway. Call it in the run's own process."""
        # Every run would otherwise draw the same numbers.
        for each in self._generators:
            random.Random.seed(each)
        for each in self._numpy:
            with suppress(TypeError):
                each.state = type(each)().state
        withheld = {self._variables[name] for name in self._key_names} - set(os.environ.values())
        for provider, client in self._clients:
            if lead := self._lead(provider, str(client.base_url)):
                client.base_url, client.api_key = lead
            elif client.api_key in withheld:
                client.api_key = _WITHHELD
        for table, key, value in self._copies:
            name = self._names[value]
            if table[key] is value and value not in os.environ.values():
                table[key] = os.environ.get(name, _WITHHELD)
        if served := {each.address for each in self._upstreams if each.lead}:
            _refuse_direct_calls(served)

    def _copies_in(self, objects: list[Any]) -> Iterator[tuple[dict[Any, Any], Any, str]]:
        """Each global, attribute or entry that holds a key or an address from the environment."""
        tables = {}
        for each in objects:
            for held in gc.get_referents(each):
                if type(held) is dict and not gc.is_tracked(held):  # One of plain values only.
                    tables[id(held)] = held
                elif type(held) is str and held in self._names:
                    with suppress(TypeError):
                        table = each if isinstance(each, dict) else vars(each)
                        tables[id(table)] = table
        tables.pop(id(self._variables), None)
        for table in (each for each in tables.values() if isinstance(each, dict)):
            for key, value in list(dict.items(table)):
                if type(value) is str and value in self._names:
                    yield table, key, value

    def _lead(self, provider: Provider, base_url: str) -> tuple[str, str] | None:
        """The gateway's address and token for a client, if the gateway stands in for its server."""
        served = (x for x in (*self._upstreams, *self._usual) if x.provider is provider)
        return next((x.lead for x in served if x.lead and x.address == _address(base_url)), None)


def _refuse_direct_calls(served: set[Address]) -> None:
    """Stops any other kind of client on its way to a provider that the gateway serves."""

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.getaddrinfo", "socket.connect"):
            host, port, *_ = (*arguments[1], 0, 0) if event == "socket.connect" else arguments
            host = host.decode() if isinstance(host, bytes) else host
            if (host, port) in served:
                said = (
                    f"A call to {host} would go round the gateway and the cap. Make its client "
                    "inside the function, with the address and key in the environment."
                )
                print(said, file=sys.stderr)  # A client may put its own error in its place.
                raise RuntimeError(said)

    sys.addaudithook(refuse)


def _instances(
    objects: list[Any], kinds: set[type], module: str, names: Sequence[str]
) -> list[Any]:
    """The objects of these classes, if the program has imported their module at all."""
    bases = tuple(filter(None, (getattr(sys.modules.get(module), name, None) for name in names)))
    wanted = {kind for kind in kinds if any(base in kind.__mro__ for base in bases)}
    return [each for each in objects if type(each) in wanted] if wanted else []


def _address(url: str) -> Address:
    parts = urlsplit(url)
    return parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
