"""Reads the body of an HTTP answer, without ever holding more of it than a reply can need."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress

import httpx
from httpx_sse import EventSource

from workbench.runners.base import check_event_size
from workbench.wire.dialect import Event

_ERROR_BYTES = 100_000
# How long a body has to end after its reply. Only then can its connection be used again.
WAIT_FOR_CLOSE_S = 0.25


def is_event_stream(response: httpx.Response) -> bool:
    return "text/event-stream" in response.headers.get("content-type", "")


def events(response: httpx.Response) -> AsyncGenerator[Event, None]:
    """Each event. A server that does not stream gives its body as the only one."""
    return _streamed(response) if is_event_stream(response) else _whole(response)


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
        async with asyncio.timeout(WAIT_FOR_CLOSE_S):
            async for _ in chunks:
                pass


def _first_json(text: str) -> str | None:
    """The JSON value that `text` starts with, without anything that follows it."""
    text = text.lstrip()
    try:
        return text[: json.JSONDecoder().raw_decode(text)[1]]
    except (ValueError, RecursionError):
        return None
