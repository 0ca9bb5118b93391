"""Passes one of a program's calls on to the provider, and the answer back to the program."""

import json
import math
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal

import httpx
from aiohttp import web

from workbench.runners.api.http import Endpoint
from workbench.runners.api.reader import Reader, is_event_stream
from workbench.runners.base import Call, LimitReached, Reply, RunError, Runner
from workbench.runners.billing import Billing
from workbench.scenario.model import Request
from workbench.wire import endings
from workbench.wire.assembler import WRONG_FORMAT
from workbench.wire.bounds import FOR_TOOLS, MeasuredRequest
from workbench.wire.dialect import Dialect, Event
from workbench.wire.model import Json, is_count
from workbench.wire.providers import ANSWER_HEADERS

_STREAM = {"content-type": "text/event-stream", "cache-control": "no-cache"}
_ERROR_TYPES = {401: "authentication_error", 402: "billing_error", 404: "not_found_error"}
# Anthropic's smallest budget for thinking, and as much again for the reply.
_SHORTEST_REPLY = 2048
# The provider calls its count an estimate.
_COUNT_MARGIN = 1.05


class Delivery:
    """Passes a provider's answer on as it arrives.

    A program that hangs up does not end the call: it is paid for, so it is read to its bill.
    """

    def __init__(self, request: web.BaseRequest, dialect: Dialect, body: Json) -> None:
        """`body` is the request as the program wrote it."""
        self._request, self._dialect, self._body = request, dialect, body
        self.response: web.StreamResponse | None = None  # Once it has begun.
        self._headers: dict[str, str] = {}
        self._is_stream = False

    async def begin(self, response: httpx.Response) -> None:
        self._headers = passed_headers(response.headers)
        self._is_stream = is_event_stream(response)

    async def hear(self, event: Event) -> None:
        wanted = True
        with suppress(*WRONG_FORMAT):  # The reader reports it.
            data = json.loads(event.data)
            # An error that comes first is answered with a status code, which SDKs retry.
            if self.response is None and data.get("error"):
                return
            wanted = self._dialect.is_expected(data, self._body)
        if not self._is_stream:
            await self._send_whole(event.data)
            return
        if self.response is None:
            await self._begin_stream()
        if wanted:
            await self._send(event)

    async def replay(self, recorded: Json) -> None:
        dialect, body = self._dialect, self._body
        response = dialect.as_replayed(recorded, body)
        if not body.get("stream"):
            await self._send_whole(json.dumps(response))
            return
        events = list(dialect.events(response, body))
        await self._begin_stream()
        for event in events:
            await self._send(event)

    async def finish(self) -> None:
        if self.response is not None:
            with suppress(ConnectionError):
                await self.response.write_eof()

    def break_off(self) -> None:
        """Drops the connection, so that the program does not take half a reply for a whole one."""
        if self._request.transport:
            self._request.transport.close()

    async def _begin_stream(self) -> None:
        self.response = web.StreamResponse(headers=self._headers | _STREAM)
        with suppress(ConnectionError):
            await self.response.prepare(self._request)

    async def _send(self, event: Event) -> None:
        assert self.response is not None
        lines = [] if event.name == "message" else [f"event: {event.name}"]
        lines += [f"data: {line}" for line in event.data.split("\n")]
        with suppress(ConnectionError):
            await self.response.write(("\n".join(lines) + "\n\n").encode())

    async def _send_whole(self, body: str) -> None:
        self.response = json_answer(200, body, self._headers)
        with suppress(ConnectionError):
            await self.response.prepare(self._request)
            await self.response.write_eof()


def passed_headers(headers: httpx.Headers) -> dict[str, str]:
    return {name: value for name, value in headers.items() if ANSWER_HEADERS.fullmatch(name)}


def json_answer(status: int, body: str, headers: Mapping[str, str]) -> web.Response:
    return web.Response(text=body, status=status, content_type="application/json", headers=headers)


def error_answer(status: int, message: str, *, retry: bool = False) -> web.Response:
    """An error in a shape that both providers' SDKs read. They obey `x-should-retry`."""
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    error = {"type": kind, "code": "workbench_gateway", "message": f"Workbench: {message}"}
    body = json.dumps({"type": "error", "error": error})
    return json_answer(status, body, {"x-should-retry": str(retry).lower()})


@dataclass
class Relay(Runner):
    """The call as the engine sees it: a runner that is used once."""

    dialect: Dialect
    body: Json
    headers: Mapping[str, str]
    endpoint: Endpoint
    billing: Billing
    measured: MeasuredRequest
    most_output: int  # Tokens, over all the replies that it asks for.
    delivery: Delivery
    notional: bool = False
    _shortened_for: LimitReached | None = None  # The refusal that lowered its limit on the reply.
    _was_counted: bool = False

    def worst_case(self, request: Request) -> Decimal:
        return self.worst_with(self.most_output)

    def worst_with(self, output_tokens: int) -> Decimal:
        return self.billing.worst_case(self.measured.bound, output_tokens)

    @property
    def price_in_doubt(self) -> bool:
        return self.billing.in_doubt

    @property
    def payer(self) -> object:
        return self.billing

    async def run(self, call: Call) -> None:
        reader = Reader(
            self.dialect, call.reply, self.billing, self.measured.bound, self.most_output
        )
        body = self.dialect.metered(self.body)
        try:
            await self.endpoint.post(body, reader, self.headers, self.delivery)
        except RunError as error:
            error.retry = False  # The program's SDK retries as it would with no gateway.
            raise
        finally:
            if call.reply.whole:
                call.reply.response = reader.assembler.response()
        await self.delivery.finish()
        self._reject_if_cut_to_fit(call.reply, reader.assembler.finish_reason)

    async def fit(self, refusal: LimitReached, counter: Endpoint | None) -> bool:
        """Lowers the worst case of a call that was refused. Returns whether to ask again.

        Frameworks ask for the longest reply that a model can give, and a request has far fewer
        tokens than bytes. Refusing those would end runs that cost a hundredth of their limit.
        """
        room, before = refusal.room, self.worst_with(self.most_output)
        if room is None or before <= room:
            return False
        replies = self.dialect.replies(self.body)
        asked = self.most_output // replies
        shortest = min(_SHORTEST_REPLY, asked)
        without_input = self.billing.worst_case(replace(self.measured.bound, tokens=0), shortest)
        if counter and without_input <= room < 2 * self.worst_with(0):
            await self._count_input(counter)
        lengths = range(shortest, asked + 1)
        fitting = bisect_right(lengths, room, key=lambda each: self.worst_with(each * replies))
        if (longest := lengths[max(fitting - 1, 0)]) < asked:
            self.body = self.dialect.shortened(self.body, longest)
            self.most_output, self._shortened_for = longest * replies, refusal
        return self.worst_with(self.most_output) < before

    @property
    def least_case(self) -> Decimal:
        """Its worst case with the shortest reply to which `fit` would lower it."""
        shortest = _SHORTEST_REPLY * self.dialect.replies(self.body)
        return self.worst_with(min(shortest, self.most_output))

    @property
    def why_so_dear(self) -> str:
        """What most of its worst case is for, as a sentence."""
        bound, for_input = self.measured.bound, self.worst_with(0)
        if bound.uncounted and for_input:
            return (
                f"Its request has {bound.uncounted}, whose tokens cannot be counted beforehand, so "
                "it is taken to fill the model's context window."
            )
        if 2 * for_input > self.worst_with(self.most_output):
            return f"Most of that is for its input, of up to {bound.tokens:,} tokens."
        return f"Most of that is for a reply of up to {self.most_output:,} tokens."

    async def _count_input(self, counter: Endpoint) -> None:
        """Asks the provider, which counts tokens for free. Not every endpoint can."""
        if self._was_counted or not (to_count := self.dialect.to_count(self.body)):
            return
        self._was_counted = True
        with suppress(httpx.HTTPError, *WRONG_FORMAT):
            counted = (await counter.post_unbilled(to_count, self.headers)).json()["input_tokens"]
            if is_count(counted) and counted:
                tokens = math.ceil(counted * _COUNT_MARGIN) + FOR_TOOLS
                tokens = min(tokens, self.measured.bound.tokens)
                bound = replace(self.measured.bound, tokens=tokens, uncounted=None)
                self.measured = replace(self.measured, bound=bound)

    def _reject_if_cut_to_fit(self, reply: Reply, reason: str | None) -> None:
        """Raises LimitReached for a reply that our limit cut, which is not the model's own."""
        if (refusal := self._shortened_for) and reason and endings.is_at_its_limit(reason):
            reply.whole, refusal.room = False, None
            refusal.message = (
                f"A reply was cut at the {self.most_output:,} tokens that there was money for. "
                f"At its full length: {refusal.message}"
            )
            raise refusal
