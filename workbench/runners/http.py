"""What the HTTP runners share: sending a request and reading its answer."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, suppress
from functools import cached_property
from typing import Any, Protocol
from urllib.request import getproxies

import httpx
from socksio import SOCKSError

from workbench.common import network
from workbench.common.money import ZERO
from workbench.common.text import one_line
from workbench.runners import http_body
from workbench.runners.base import RunError
from workbench.runners.http_errors import WRONG_FORMAT, Rejected, StreamError, rejection
from workbench.runners.reply_reader import ReplyReader
from workbench.runners.starting import could_not_start, shortage_behind
from workbench.scenario.settings import is_loopback

# The run's own timeout covers everything after connecting.
_TIMEOUT = httpx.Timeout(None, connect=10)
_NOT_SENT = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.ProxyError,
    SOCKSError,
    network.BadNetworkSettings,
)
# How long to go on reading after the finish reason: for the usage, and then for the last event.
_WAIT_FOR_USAGE_S, _WAIT_FOR_LAST_EVENT_S = 10.0, 2.0


class Listener(Protocol):
    """Is given a successful answer as it arrives, before the reader."""

    async def begin(self, response: httpx.Response) -> None: ...

    async def hear(self, event: http_body.Event) -> None: ...


class _Cookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """Skips an answer that sets none. Looking takes httpx a twentieth of a call's time."""
        if "set-cookie" in response.headers:
            super().extract_cookies(response)


class _Client(httpx.AsyncClient):
    @cached_property
    def cookies(self) -> httpx.Cookies:
        return _Cookies()


class Endpoint:
    def __init__(self, url: httpx.URL, headers: Mapping[str, str]) -> None:
        self._url, self._headers = url, {"content-type": "application/json", **headers}
        self._name = f"{url.scheme}://{url.netloc.decode()}"
        # A client per call in flight: one shared pool spends its time scanning its connections.
        self._idle: list[httpx.AsyncClient] = []
        self._takes_stream_options = True

    async def post(
        self,
        body: dict[str, Any],
        reader: ReplyReader,
        headers: Mapping[str, str] | None = None,
        listener: Listener | None = None,
    ) -> None:
        """Sends one request, and has `reader` fill in the reply. Raises RunError.

        `stream_options` is left out if it is false, or once the server has refused it.
        """
        if self._takes_stream_options and body.get("stream_options"):
            try:
                await self._post(body, reader, headers, listener)
                return
            except Rejected as rejected:
                if reader.reply.cost != 0 or not rejected.is_about("stream_options|include_usage"):
                    raise
                self._takes_stream_options = False
        without = {key: value for key, value in body.items() if key != "stream_options"}
        await self._post(without, reader, headers, listener)

    async def _post(
        self,
        body: dict[str, Any],
        reader: ReplyReader,
        headers: Mapping[str, str] | None,
        listener: Listener | None,
    ) -> None:
        reply, sent, answered = reader.reply, False, False
        reply.cost = ZERO

        async def note_sending(step: str, details: object) -> None:
            nonlocal sent
            if step.endswith("send_request_headers.started"):
                reply.cost, sent = None, True

        client = None
        try:
            client = self._idle.pop() if self._idle else self._connect()
            async with client.stream(
                "POST",
                self._url,
                content=json.dumps(body),
                headers=headers,
                extensions={"trace": note_sending},
            ) as response:
                answered = True
                await self._read(response, body, reader, listener)
        except _NOT_SENT as error:
            reply.cost = ZERO
            raise self._unreachable(error) from None
        except (httpx.HTTPError, OSError) as error:
            if isinstance(error, OSError) and not sent:
                raise could_not_start(error) from None
            message = f"The connection to {self._name} broke: {_cause(error)}."
            raise RunError(message, retry=not answered) from None
        finally:
            if client:
                self._idle.append(client)
            reader.bill.close()

    def _unreachable(self, error: Exception) -> RunError:
        if shortage := shortage_behind(error):
            return could_not_start(shortage)
        if isinstance(error, network.BadNetworkSettings):
            return RunError(f"Cannot reach {self._name}: {error}.", fatal=True)
        if fault := network.certificate_fault(error):
            return RunError(f"Cannot reach {self._name}: {fault}.", fatal=True)
        advice = "Check `base_url`, and that the server is running."
        if not is_loopback(self._name) and getproxies().keys() & {"all", self._url.scheme}:
            advice += " Check the proxy that your environment names, too."
        return RunError(f"Cannot reach {self._name}: {_cause(error)}. {advice}", retry=True)

    async def _read(
        self,
        response: httpx.Response,
        body: dict[str, Any],
        reader: ReplyReader,
        listener: Listener | None,
    ) -> None:
        reply, headers = reader.reply, response.headers
        if not response.is_success:
            reply.cost = ZERO
            text = await http_body.error_text(response)
            raise rejection(self._name, response.status_code, text, headers, body)
        reply.cost = None
        reader.bill.read_headers(headers, streamed=http_body.is_event_stream(response))
        try:
            async with aclosing(_data_of(response, listener)) as events:
                await _read_events(events, reader)
            reader.finish()
        except StreamError as failure:
            if reply.has_begun or not failure.status:
                raise failure.in_mid_reply() from None
            if not reply.usage:  # Or else the provider has counted the input, and may bill it.
                reply.cost = ZERO
            raise rejection(self._name, failure.status, failure.body, headers, body) from None
        except WRONG_FORMAT as error:
            raise RunError(
                f"{self._name} did not answer in the runner's format ({_cause(error)}). "
                "Check `base_url` and `runner`."
            ) from None

    async def post_unbilled(
        self, body: dict[str, Any], headers: Mapping[str, str]
    ) -> httpx.Response:
        """Sends a request that is free of charge, and reads its answer. Raises httpx.HTTPError."""
        async with self._connect() as client:
            return await client.post(self._url, content=json.dumps(body), headers=headers)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _connect(self) -> httpx.AsyncClient:
        return network.new_client(
            _Client,
            tls=self._url.scheme == "https",
            headers=self._headers,
            timeout=_TIMEOUT,
            trust_env=not is_loopback(self._name),
        )


def url_under(base: str, path: str) -> httpx.URL:
    """Adds `path` to `base` unless it is there. A query, such as `api-version`, is kept."""
    try:
        url = httpx.URL(base)
    except httpx.InvalidURL as error:
        raise RunError(f"`base_url` is not valid: {_cause(error)}.", fatal=True) from None
    # People paste the address of one of OpenAI's APIs, and may then set `api` to the other.
    root = re.sub(r"/(chat/completions|responses)$", "", url.path.rstrip("/").removesuffix(path))
    return url.copy_with(path=root + path)


async def _data_of(
    response: httpx.Response, listener: Listener | None
) -> AsyncGenerator[str, None]:
    if listener:
        await listener.begin(response)
    async with aclosing(http_body.events(response)) as events:
        async for event in events:
            if listener:
                await listener.hear(event)
            yield event.data


async def _read_events(events: AsyncIterator[str], reader: ReplyReader) -> None:
    """Reads to the end. Once the reply is whole, nothing that the connection does can lose it."""
    async for data in events:
        reader.read(data)
        if reader.is_whole or reader.saw_last_event:
            break
    if not reader.is_whole:
        return
    try:
        with suppress(TimeoutError, httpx.HTTPError, RunError):
            await _read_after_the_reply(events, reader)
    except asyncio.CancelledError:
        reader.finish()
        raise


async def _read_after_the_reply(events: AsyncIterator[str], reader: ReplyReader) -> None:
    def seconds_to_wait() -> float:
        if reader.saw_last_event:
            return http_body.WAIT_FOR_CLOSE_S
        return _WAIT_FOR_LAST_EVENT_S if reader.bill.is_final else _WAIT_FOR_USAGE_S

    began = asyncio.get_running_loop().time()
    async with asyncio.timeout_at(began + seconds_to_wait()) as deadline:
        async for data in events:
            if not reader.saw_last_event:
                with suppress(StreamError, *WRONG_FORMAT):
                    reader.read(data)
                now = asyncio.get_running_loop().time()
                deadline.reschedule(min(now + seconds_to_wait(), began + _WAIT_FOR_USAGE_S))


def _cause(error: Exception) -> str:
    return one_line(str(error)).rstrip(".") or type(error).__name__
