"""Fills in a reply, and its bill, as a provider's answer arrives.

It never holds more of the answer's body than a reply can need.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Protocol

import httpx
from httpx_sse import EventSource

from workbench.runners.base import Reply, RunError, check_event_size, check_reply_size
from workbench.runners.billing import Bill, Billing
from workbench.wire.assembler import WRONG_FORMAT, StreamError
from workbench.wire.bounds import RequestBound
from workbench.wire.dialect import Dialect, Event

# How long to go on reading after the finish reason: for the usage, and then for the last event.
_WAIT_FOR_USAGE_S, _WAIT_FOR_LAST_EVENT_S = 10.0, 2.0
_ERROR_BYTES = 100_000
# How long a body has to end after its reply. Only then can its connection be used again.
_WAIT_FOR_CLOSE_S = 0.25


class Listener(Protocol):
    """Is given a successful answer as it arrives, before the reader."""

    async def begin(self, response: httpx.Response) -> None: ...

    async def hear(self, event: Event) -> None: ...


class Reader:
    def __init__(
        self, dialect: Dialect, reply: Reply, billing: Billing, bound: RequestBound, max_tokens: int
    ) -> None:
        self.dialect, self.reply = dialect, reply
        self.assembler = dialect.assembler(self._hear)
        self.bill = Bill(billing, bound, max_tokens, reply, self.assembler.meter)

    async def read_all(self, response: httpx.Response, listener: Listener | None) -> None:
        """Reads to the end. Once the reply is whole, nothing that the connection does can lose it.

        Raises RunError, StreamError, or one of WRONG_FORMAT.
        """
        assembler = self.assembler
        async with aclosing(_data_of(response, listener)) as events:
            async for data in events:
                self._read(data)
                if assembler.is_whole or assembler.saw_last_event:
                    break
            try:
                if assembler.is_whole:
                    with suppress(TimeoutError, httpx.HTTPError, RunError):
                        await self._read_after_the_reply(events)
            except asyncio.CancelledError:
                with suppress(RunError, *WRONG_FORMAT):
                    self._finish()
                raise
        self._finish()

    def _read(self, data: str) -> None:
        try:
            self.assembler.read(data)
        finally:
            self.reply.model = self.assembler.model
            self.bill.read_meter()

    def _hear(self, kind: str, piece: str) -> None:
        if kind == "text":
            self.reply.write(piece)
        elif kind == "kept":
            self.reply.count_unseen(piece)
        else:
            self.reply.count(piece)
            self.reply.show(piece)

    async def _read_after_the_reply(self, events: AsyncIterator[str]) -> None:
        assembler, clock = self.assembler, asyncio.get_running_loop().time

        def seconds_to_wait() -> float:
            if assembler.saw_last_event:
                return _WAIT_FOR_CLOSE_S
            return _WAIT_FOR_LAST_EVENT_S if assembler.meter.is_final else _WAIT_FOR_USAGE_S

        began = clock()
        async with asyncio.timeout_at(began + seconds_to_wait()) as deadline:
            async for data in events:
                if not assembler.saw_last_event:
                    with suppress(StreamError, *WRONG_FORMAT):
                        self._read(data)
                    deadline.reschedule(min(clock() + seconds_to_wait(), began + _WAIT_FOR_USAGE_S))

    def _finish(self) -> None:
        """Completes the reply after the last event. Raises RunError if it is unfinished."""
        reply, answer = self.reply, self.assembler.answer()
        check_reply_size(len(answer.text))
        reply.text, reply.refused = answer.text, answer.refused
        reply.write_thinking(answer.thinking)
        reply.end(self.assembler.finish_reason)
        for call in answer.tool_calls:
            if not (call.name or answer.cut):
                raise RunError("The provider sent a tool call with no name.")
            reply.write_tool_call(call)
        reply.response, reply.whole = answer.echo, True


async def _data_of(
    response: httpx.Response, listener: Listener | None
) -> AsyncGenerator[str, None]:
    if listener:
        await listener.begin(response)
    # A server that does not stream gives its body as the only event.
    read = _streamed if is_event_stream(response) else _whole
    async with aclosing(read(response)) as events:
        async for event in events:
            if listener:
                await listener.hear(event)
            yield event.data


def is_event_stream(response: httpx.Response) -> bool:
    return "text/event-stream" in response.headers.get("content-type", "")


async def error_text(response: httpx.Response) -> str:
    """The start of an error's body, or as much of it as arrives."""
    body = b""
    with suppress(httpx.HTTPError):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _ERROR_BYTES:
                break
    return body[:_ERROR_BYTES].decode(errors="replace")


async def _streamed(response: httpx.Response) -> AsyncGenerator[Event, None]:
    event_bytes = 0

    async def limited() -> AsyncIterator[bytes]:
        nonlocal event_bytes
        async for chunk in response.aiter_bytes():
            check_event_size(event_bytes)
            event_bytes += len(chunk)
            yield chunk
        yield b"\n\n"  # Some servers leave out the blank line that ends the last event.

    # httpx-sse reads from a response, and would buffer a line of any length.
    headers = {"content-type": "text/event-stream"}
    source = httpx.Response(200, headers=headers, content=limited())
    source.encoding = "utf-8-sig"
    async with aclosing(EventSource(source).aiter_sse()) as stream:
        async for event in stream:
            event_bytes = 0
            if event.data.strip():
                yield Event(event.data, event.event)


async def _whole(response: httpx.Response) -> AsyncGenerator[Event, None]:
    response.encoding = "utf-8-sig"
    text, value, chunks = "", None, response.aiter_text()
    try:
        async for chunk in chunks:
            text += chunk
            check_event_size(len(text))
            # The connection may hang after a whole reply, so do not wait for it to end.
            if chunk.rstrip().endswith("}") and (value := _first_json(text)):
                break
    except httpx.HTTPError:
        if not _first_json(text):
            raise
    yield Event(value or _first_json(text) or text)
    with suppress(TimeoutError, httpx.HTTPError):
        async with asyncio.timeout(_WAIT_FOR_CLOSE_S):
            async for _ in chunks:
                pass


def _first_json(text: str) -> str | None:
    """The JSON value that `text` starts with, without anything that follows it."""
    text = text.lstrip()
    try:
        return text[: json.JSONDecoder().raw_decode(text)[1]]
    except (ValueError, RecursionError):
        return None
