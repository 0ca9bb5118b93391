"""Fills in a reply, and its bill, as a provider's answer arrives."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Protocol

import httpx

from workbench.runners.api import body
from workbench.runners.base import Reply, RunError, check_reply_size
from workbench.runners.pricing.billing import Bill, Billing
from workbench.wire.assembler import WRONG_FORMAT, StreamError
from workbench.wire.bounds import InputBound
from workbench.wire.dialect import Dialect, Event

# How long to go on reading after the finish reason: for the usage, and then for the last event.
_WAIT_FOR_USAGE_S, _WAIT_FOR_LAST_EVENT_S = 10.0, 2.0


class Listener(Protocol):
    """Is given a successful answer as it arrives, before the reader."""

    async def begin(self, response: httpx.Response) -> None: ...

    async def hear(self, event: Event) -> None: ...


class Reader:
    def __init__(self, dialect: Dialect, reply: Reply, billing: Billing, bound: InputBound) -> None:
        self.dialect, self.reply = dialect, reply
        self.assembler = dialect.assembler(self._hear)
        self.bill = Bill(billing, bound, reply, self.assembler.meter)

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
        elif kind == "aside":
            self.reply.count(piece)
            self.reply.show(piece)
        else:
            self.reply.count_unseen(piece)

    async def _read_after_the_reply(self, events: AsyncIterator[str]) -> None:
        assembler, clock = self.assembler, asyncio.get_running_loop().time

        def seconds_to_wait() -> float:
            if assembler.saw_last_event:
                return body.WAIT_FOR_CLOSE_S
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
    async with aclosing(body.events(response)) as events:
        async for event in events:
            if listener:
                await listener.hear(event)
            yield event.data
