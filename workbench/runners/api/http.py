"""Sends requests to a server, such as a provider's, with its API key and further headers."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from http.cookiejar import CookieJar
from urllib.request import getproxies

import httpx
from socksio import SOCKSError

from workbench.common import network
from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.common.secrets import forms_of
from workbench.common.text import one_line
from workbench.common.variables import Variables
from workbench.runners.api.errors import Rejected, in_mid_reply, rejection, status_of
from workbench.runners.api.reader import Listener, Reader, error_text, is_event_stream
from workbench.runners.base import Reply, RunError, could_not_start, shortage_behind
from workbench.scenario.keys.headers import is_credential
from workbench.scenario.settings import ModelKeys, is_loopback
from workbench.wire.assembler import WRONG_FORMAT, StreamError
from workbench.wire.dialect import Dialect
from workbench.wire.model import Json
from workbench.wire.providers import Provider

# The run's own timeout covers everything after connecting.
_TIMEOUT = httpx.Timeout(None, connect=10)
_NOT_SENT = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.ProxyError,
    SOCKSError,
    network.BadNetworkSettings,
)


@dataclass(frozen=True, repr=False)
class Access:
    key: str = ""
    is_bearer: bool = False
    plain: dict[str, str] = field(default_factory=dict)
    from_variables: dict[str, str] = field(default_factory=dict)
    certificates: str | None = None  # A file of those to trust, beside the usual ones.

    @classmethod
    def read(cls, keys: ModelKeys, provider: Provider, variables: Variables) -> "Access":
        """Looks up the key and the headers. Raises SetupError.

        The provider's usual variable is used only for its own endpoint.
        """
        needs_the_usual = not (keys.base_url or any(map(is_credential, keys.headers_env)))
        name = keys.api_key_env or (provider.key_variable if needs_the_usual else None)
        if keys.auth and not (name or keys.headers_env):
            raise SetupError("`auth` has no token to send. Name its variable in `api_key_env`.")
        return cls(
            variables.secret(name) if name else "",
            keys.auth == "bearer",
            keys.headers,
            header_secrets(keys, variables),
        )

    @property
    def secrets(self) -> list[str]:
        values = filter(None, [self.key, *self.from_variables.values()])
        return [form for value in values for form in forms_of(value)]

    def headers(self, provider: Provider, host: str) -> dict[str, str]:
        """All the headers for a request to this host."""
        key = provider.key_headers(self.key, host, is_bearer=self.is_bearer) if self.key else {}
        return provider.headers | key | self.plain | self.from_variables


def header_secrets(keys: ModelKeys, variables: Variables) -> dict[str, str]:
    """The headers of `headers_env`, with their variables' values. Raises SetupError."""
    if twice := sorted(keys.headers.keys() & keys.headers_env.keys()):
        raise SetupError(f"`{twice[0]}` is in both `headers` and `headers_env`. Keep one.")
    return {header: variables.secret(name, "header") for header, name in keys.headers_env.items()}


class Connections:
    """Sends requests to one server. It follows no redirect, so its headers go nowhere else."""

    def __init__(
        self,
        url: httpx.URL,
        headers: Mapping[str, str],
        certificates: str | None = None,
        url_key: str = "base_url",
        cookies: CookieJar | None = None,
    ) -> None:
        """`url_key` is the scenario's key for the address, for messages."""
        self._certificates, self._url_key, self._cookies = certificates, url_key, cookies
        self.url, self._headers = url, {"content-type": "application/json", **headers}
        self.name = f"{url.scheme}://{url.netloc.decode()}"
        # A client per call in flight: one shared pool spends its time scanning its connections.
        self._idle: list[httpx.AsyncClient] = []

    @asynccontextmanager
    async def response(
        self,
        reply: Reply,
        url: httpx.URL,
        content: str | None,
        headers: Mapping[str, str] | None = None,
    ) -> AsyncIterator[httpx.Response]:
        """Posts `content`, or else sends a GET. It is free until it is sent. Raises RunError."""
        sent, answered = False, False
        reply.cost = ZERO

        async def note_sending(step: str, details: object) -> None:
            nonlocal sent
            if step.endswith("send_request_headers.started"):
                reply.cost, sent = None, True

        client = None
        try:
            client = self._idle.pop() if self._idle else self._connect()
            async with client.stream(
                "GET" if content is None else "POST",
                url,
                content=content,
                headers=headers,
                extensions={"trace": note_sending},
            ) as response:
                answered = True
                yield response
        except _NOT_SENT as error:
            reply.cost = ZERO
            raise self._unreachable(error) from None
        except (httpx.HTTPError, OSError) as error:
            if isinstance(error, OSError) and not sent:
                raise could_not_start(error) from None
            message = f"The connection to {self.name} broke: {_cause(error)}."
            raise RunError(message, retry=not answered) from None
        finally:
            if client:
                self._idle.append(client)

    def _unreachable(self, error: Exception) -> RunError:
        if shortage := shortage_behind(error):
            return could_not_start(shortage)
        if isinstance(error, network.BadNetworkSettings):
            return RunError(f"Cannot reach {self.name}: {error}.", fatal=True)
        if fault := network.certificate_fault(error):
            return RunError(f"Cannot reach {self.name}: {fault}.", fatal=True)
        advice = f"Check `{self._url_key}`, and that the server is running."
        if not is_loopback(self.name) and getproxies().keys() & {"all", self.url.scheme}:
            advice += " Check the proxy that your environment names, too."
        return RunError(f"Cannot reach {self.name}: {_cause(error)}. {advice}", retry=True)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _connect(self) -> httpx.AsyncClient:
        return network.new_client(
            httpx.AsyncClient,
            tls=self.url.scheme == "https",
            also_trusted=self._certificates,
            headers=self._headers,
            cookies=self._cookies,
            timeout=_TIMEOUT,
            trust_env=not is_loopback(self.name),
        )


class Endpoint(Connections):
    """One route of a provider's API."""

    def __init__(
        self, url: httpx.URL, headers: Mapping[str, str], limit_key: str, certificates: str | None
    ) -> None:
        super().__init__(url, headers, certificates)
        self.limit_key = limit_key  # For the longest reply. The server may ask for another.
        self._refused: set[str] = set()  # Keys that a request can do without.

    async def post(
        self,
        body: Json,
        reader: Reader,
        headers: Mapping[str, str] | None = None,
        listener: Listener | None = None,
    ) -> None:
        """Sends one request, and has `reader` fill in the reply. Raises RunError.

        A dispensable key is left out if it is false, or once the server has refused it.
        """
        dialect = reader.dialect
        unsent = {key for key in dialect.dispensable if key in self._refused or not body.get(key)}
        body = {key: value for key, value in body.items() if key not in unsent}
        try:
            await self._post(body, reader, headers, listener)
        except Rejected as rejected:
            if (wanted := dialect.limit_key_wanted(rejected.body)) and wanted not in body:
                self.limit_key, rejected.retry, rejected.pause_s = wanted, True, 0.0
            sent = dialect.dispensable.keys() - unsent
            refused = {key for key in sent if rejected.is_about(dialect.dispensable[key])}
            if reader.reply.cost != 0 or not refused:
                raise
            self._refused |= refused
            await self.post(body, reader, headers, listener)

    async def _post(
        self,
        body: Json,
        reader: Reader,
        headers: Mapping[str, str] | None,
        listener: Listener | None,
    ) -> None:
        try:
            async with self.response(reader.reply, self.url, json.dumps(body), headers) as response:
                await self._read(response, body, reader, listener)
        finally:
            reader.bill.close()

    async def _read(
        self,
        response: httpx.Response,
        body: Json,
        reader: Reader,
        listener: Listener | None,
    ) -> None:
        reply, headers = reader.reply, response.headers
        if not response.is_success:
            reply.cost = ZERO
            text = await error_text(response)
            raise rejection(self.name, response.status_code, text, headers, reader.dialect, body)
        reply.cost = None
        reader.bill.read_headers(headers, streamed=is_event_stream(response))
        try:
            await reader.read_all(response, listener)
        except StreamError as failure:
            status = status_of(failure.error)
            if reply.has_begun or not status:
                raise in_mid_reply(failure.error) from None
            if not reply.usage:  # Or else the provider has counted the input, and may bill it.
                reply.cost = ZERO
            text = json.dumps({"error": failure.error})
            raise rejection(self.name, status, text, headers, reader.dialect, body) from None
        except WRONG_FORMAT as error:
            raise RunError(
                f"{self.name} did not answer in the runner's format ({_cause(error)}). "
                "Check `base_url` and `runner`."
            ) from None

    async def post_unbilled(self, body: Json, headers: Mapping[str, str]) -> httpx.Response:
        """Sends a request that is free of charge, and reads its answer. Raises httpx.HTTPError."""
        async with self._connect() as client:
            return await client.post(self.url, content=json.dumps(body), headers=headers)

    async def get_unbilled(
        self, path: str, query: str, headers: Mapping[str, str]
    ) -> httpx.Response:
        """Reads what lies at a path under this route. Raises httpx.HTTPError."""
        url = self.url.copy_with(path=self.url.path + path).copy_merge_params(query)
        async with self._connect() as client:
            return await client.get(url, headers=headers)


def endpoint_for(dialect: Dialect, provider: Provider, url: httpx.URL, access: Access) -> Endpoint:
    headers = access.headers(provider, url.host)
    return Endpoint(url, headers, dialect.limit_key(url.host), access.certificates)


def url_under(provider: Provider, base: str | None, path: str = "") -> httpx.URL:
    """The address of a route, or else the one that SDKs take. A query in `base` is kept."""
    try:
        url = httpx.URL(base or provider.url)
    except httpx.InvalidURL as error:
        raise RunError(f"`base_url` is not valid: {_cause(error)}.", fatal=True) from None
    route = path and provider.prefix + path
    return url.copy_with(path=provider.root(url.path.rstrip("/").removesuffix(route)) + route)


def _cause(error: Exception) -> str:
    return one_line(str(error)).rstrip(".") or type(error).__name__
