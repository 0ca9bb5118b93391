"""The gateway's server. Each run has a token of its own, which stands in for the API key."""

import asyncio
import json
import re
import time
import traceback
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import pairwise
from typing import Any

import httpx
from aiohttp import web

from workbench.common import limits
from workbench.common.doubts import Doubt
from workbench.common.errors import SetupError
from workbench.common.secrets import MASK, SHORTEST_SECRET
from workbench.common.text import one_line, os_cause, series
from workbench.runners.api.errors import INPUT_STATUSES, Rejected
from workbench.runners.api.http import Endpoint
from workbench.runners.base import Call, LimitReached, RunError, StepRequest
from workbench.runners.environment import behind_gateway, is_providers_key, new_token
from workbench.runners.gateway.relay import (
    Delivery,
    Relay,
    error_answer,
    json_answer,
    passed_headers,
)
from workbench.runners.gateway.upstream import Upstream
from workbench.runners.gateway.upstreams import Upstreams
from workbench.steps.step import Step
from workbench.wire.bounds import Bounds
from workbench.wire.dialect import Dialect, Refusal
from workbench.wire.model import Json, Usage
from workbench.wire.table import DIALECTS, KEY_HEADERS, PASSED_ON, as_stored, is_conversation

_ROUTES = {each.path: each for each in PASSED_ON}
_COUNTERS = {each.counting_path: each for each in DIALECTS.values()}
# SDKs differ in which of these they add to an address, and Groq's adds "/openai/v1".
_PATH = re.compile(r"(?:/(?P<table>gateway[\w.-]*))?(?:/v1|/openai)*(?P<route>.*?)/*", re.DOTALL)
# How long a program that was refused has to end by itself, and a call that it left behind to end.
_TO_END_S, _LEFT_BEHIND_S = 2.0, 10.0
_OWN_WORK_S = 0.05  # A call that takes less to be sent has not waited.
_REAL_KEY = (
    "The program sent its provider's own key in place of the token that it was given. If it loads "
    "a .env file, let that not override the environment."
)
_NO_CALL = (
    "A run made no call through the gateway, so the program may be spending outside the cap. Let "
    "it read its address and key from the environment. If a run may need no call, let it write "
    '{"cost_usd": 0} to the file $WORKBENCH_USAGE.'
)

_Span = tuple[float, float]  # From and to, in seconds.


class Visit:
    """One run's use of the gateway: its calls, and what ends it."""

    def __init__(self, call: Call, upstreams: Upstreams, on_end: Callable[[], None]) -> None:
        """`on_end` is called once the run can go no further."""
        self._call, self._upstreams, self._on_end = call, upstreams, on_end
        self._bounds = Bounds()
        self._ended_by: RunError | None = None
        # Calls that the provider failed and has not answered since, by a hash of their request.
        self._unanswered: dict[int, RunError] = {}
        self.in_flight: set[asyncio.Task[Any]] = set()
        self.calls = 0
        self.has_a_price = False  # Whether it has asked a chat model whose price is known.
        # When each call that has yet to be answered was first told to slow down.
        self._throttled: dict[int, float] = {}
        self.held: list[_Span] = []
        self.answered: list[_Span] = []
        self._replaced: set[str] = set()
        self._results = {each.tool: each.result for each in upstreams.keys.tool_results}
        self.results_not_replaced = set(self._results)
        self.overridden: dict[str, list[str]] = {}
        self._deliveries: dict[asyncio.Task[Any], Delivery] = {}  # Of the calls in flight.
        self._replayed: dict[str, tuple[Json, Json]] = {}  # Requests and responses, by their id.

    @property
    def error(self) -> RunError | None:
        """Why the run does not count. A program may catch an error, and end as if all was well."""
        return self._ended_by or next(iter(self._unanswered.values()), None)

    @property
    def not_replaced(self) -> list[str]:
        """The texts of `replace` that stood in no call that the model answered."""
        wanted = dict.fromkeys(x.old for each in self._upstreams.all for x in each.keys.replace)
        return [old for old in wanted if old not in self._replaced]

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        self.in_flight.add(task)
        try:
            return await self._route(request)
        except Refusal as refusal:
            return self.end(RunError(str(refusal), fatal=refusal.fatal), refusal.status)
        except ConnectionError:  # The program hung up while it was sending.
            return error_answer(400, "The request was cut short.")
        except Exception as error:
            self._call.stderr("".join(traceback.format_exception(error)))
            said = one_line(repr(error))
            broke = RunError(f"The gateway broke: {said}.", fatal=True, quoted=said)
            return self.end(broke, 500)
        finally:
            self.in_flight.discard(task)
            self._deliveries.pop(task, None)

    def end(self, error: RunError, status: int) -> web.Response:
        """Ends the run with this error, and gives the answer that tells the program so."""
        if not self._ended_by:
            self._ended_by = error
            self._on_end()
        return error_answer(status, error.message)

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        parts = _PATH.fullmatch(request.path)
        assert parts
        path = parts["route"]
        for each in DIALECTS.values() if request.method == "GET" else ():
            if each.stored_path and (stored := re.fullmatch(each.stored_path, path)):
                upstream = self._upstreams.for_call(parts["table"], each)
                return await self._read_stored(request, upstream, each, stored)
        dialect = _ROUTES.get(path) or _COUNTERS.get(path)
        if request.method != "POST" or not dialect:
            asked = one_line(f"{request.method} {request.path}", 80)
            known = series(f"/v1{route}" for route in _ROUTES)
            message = (
                f"The gateway cannot price {asked}, so it was refused. It passes on only {known}."
            )
            if request.method == "POST":
                raise Refusal(message, 404)
            # Programs look for a list of models and the like, and do without.
            self._call.stderr(f"{message}\n")
            return error_answer(404, message)
        if self._ended_by:
            return error_answer(402, self._ended_by.message)
        upstream = self._upstreams.for_call(parts["table"], dialect)
        body = await _body_of(request)
        if path in _COUNTERS:
            return await self._count_tokens(request, upstream, dialect, body)
        self.calls += 1
        return await self._make_step(request, upstream, dialect, body)

    async def _make_step(
        self, request: web.BaseRequest, upstream: Upstream, dialect: Dialect, body: Json
    ) -> web.StreamResponse:
        assert self._call.steps
        delivery, asked = Delivery(request, dialect, body), hash(await request.read())
        came = self._throttled.get(asked, time.monotonic())
        if self._results and any(map(body.get, dialect.held_keys)):
            await self._answers_stored()  # Only they say which tool a result is of.
        told, tools = body, set[str]()
        if is_conversation(dialect.name):
            told, tools = self._call.steps.with_results(body, self._results)
        rewritten, found = upstream.rewritten(told, upstream.keys.params)
        relay = self._relay(request, upstream, dialect, rewritten, delivery)
        self.has_a_price |= is_conversation(dialect.name)
        if relay.measured.bound.uncounted:
            # It may name an answer that has reached the program, and whose bill is still arriving.
            await self._answers_stored()
            relay.measured = self._bounds.measure(dialect, relay.body)
        task = asyncio.current_task()
        assert task
        self._deliveries[task] = delivery
        try:
            step = await self._step_that_fits(relay, body, _counter(request, upstream, dialect))
        except LimitReached as error:
            refused = self.end(error, 402)
            return refused if delivery.response is None else delivery.response
        except RunError as error:
            # The server wants the limit that the gateway added under another key.
            added = dialect.limits_in(relay.body).keys() - dialect.limits_in(rewritten).keys()
            if isinstance(error, Rejected) and added - {relay.endpoint.limit_key}:
                return await self._make_step(request, upstream, dialect, body)
            if error.pause_s is not None:
                self._throttled[asked] = came
            return self._pass_on_failure(error, asked, delivery)
        self._unanswered.pop(asked, None)
        self._throttled.pop(asked, None)
        self._note_times(came, step)
        if step.replayed:
            recorded = step.response or dialect.response_for(step.answer, step.number)
            if is_conversation(dialect.name):
                self._bounds.recall(dialect, recorded)
                self._replayed[str(recorded.get("id"))] = body, recorded
            await delivery.replay(recorded)
        else:
            self._replaced |= found
            self.results_not_replaced -= tools
            for key, values in upstream.overridden(dialect, body).items():
                self.overridden[key] = sorted({*self.overridden.get(key, ()), *values})
            if step.tokens and is_conversation(dialect.name):
                self._bounds.learn(relay.measured, Usage(**step.tokens), step.response or {})
        assert delivery.response is not None
        return delivery.response

    def _note_times(self, came: float, step: Step) -> None:
        """Takes a step that has just ended, and when the program first asked for it."""
        sent = (now := time.monotonic()) - (step.seconds or 0.0)
        self.answered.append((sent, now))
        if sent - came >= _OWN_WORK_S:
            self.held.append((came, sent))

    async def _answers_stored(self) -> None:
        """Waits for the end of the calls whose answers have begun to reach the program."""
        if begun := [task for task, x in self._deliveries.items() if x.response is not None]:
            await asyncio.wait(begun)

    async def _step_that_fits(
        self, relay: Relay, as_written: Json, counter: Endpoint | None
    ) -> Step:
        """Makes the call as it is, or else lowered to what a limit leaves. Raises RunError."""
        assert self._call.steps
        while True:
            body = as_stored(relay.dialect, relay.body)
            question = StepRequest(relay.dialect.name, body, as_written, relay.least_case)
            try:
                return await self._call.steps.make(relay, self._call.request, question)
            except LimitReached as refusal:
                if not await relay.fit(refusal, counter):
                    if refusal.room is not None:
                        refusal.message += f" {relay.why_so_dear}"
                    raise

    def _relay(
        self,
        request: web.BaseRequest,
        upstream: Upstream,
        dialect: Dialect,
        body: Json,
        delivery: Delivery,
    ) -> Relay:
        endpoint = upstream.endpoint(dialect, dialect.path, beta=_is_beta(request))
        try:
            billing = upstream.billing(body)
        except SetupError as error:
            raise Refusal(f"In [{upstream.table}], {error}", fatal=True) from None
        if found := upstream.unbounded_in(dialect, body):
            raise Refusal(
                f"The program's request to [{upstream.table}] uses {found.cause}. {found.fix}"
            )
        limits_given, ours = dialect.limits_in(body), upstream.keys.max_tokens
        if not limits_given and (limit := ours or upstream.usual_limit(billing)):
            limits_given = {endpoint.limit_key: limit}
        body = body | {key: min(each, ours or each) for key, each in limits_given.items()}
        longest = max((body[key] for key in limits_given), default=0)
        return Relay(
            dialect,
            body,
            upstream.headers_to_pass(request.headers),
            endpoint,
            billing,
            self._bounds.measure(dialect, body),
            longest * dialect.replies(body),
            delivery,
            upstream.is_local,
        )

    def _pass_on_failure(
        self, error: RunError, asked: int, delivery: Delivery
    ) -> web.StreamResponse:
        """Gives the program the provider's error, so that its SDK retries as it usually would."""
        self._call.stderr(f"{error}\n")
        if error.fatal:
            self.end(error, 502)
        elif not (isinstance(error, Rejected) and error.status in INPUT_STATUSES):
            self._unanswered[asked] = error
        if delivery.response is not None:
            delivery.break_off()
            return delivery.response
        if not isinstance(error, Rejected):
            return error_answer(502, error.message, retry=not error.fatal)
        return json_answer(
            error.status, self._without_key(error.body), passed_headers(error.headers)
        )

    async def _count_tokens(
        self, request: web.BaseRequest, upstream: Upstream, dialect: Dialect, body: Json
    ) -> web.Response:
        counter = _counter(request, upstream, dialect)
        assert counter
        try:
            headers = upstream.headers_to_pass(request.headers)
            got = await counter.post_unbilled(upstream.rewritten(body, {})[0], headers)
        except httpx.HTTPError as error:
            return error_answer(502, f"The tokens could not be counted: {error!r}.", retry=True)
        return json_answer(
            got.status_code, self._without_key(got.text), passed_headers(got.headers)
        )

    async def _read_stored(
        self, request: web.BaseRequest, upstream: Upstream, dialect: Dialect, stored: re.Match[str]
    ) -> web.StreamResponse:
        """Gives the program an earlier response again. That is free, and so no step."""
        if stored["id"] in self._replayed and not stored["part"]:
            body, recorded = self._replayed[stored["id"]]
            streamed = {"stream": request.query.get("stream") == "true"}
            delivery = Delivery(request, dialect, body | streamed)
            await delivery.replay(recorded)
            assert delivery.response is not None
            return delivery.response
        endpoint = upstream.endpoint(dialect, dialect.path, beta=False)
        try:
            got = await endpoint.get_unbilled(
                stored[0].removeprefix(dialect.path),
                request.query_string,
                upstream.headers_to_pass(request.headers),
            )
        except httpx.HTTPError as error:
            return error_answer(502, f"The response could not be read: {error!r}.", retry=True)
        answer = json_answer(
            got.status_code, self._without_key(got.text), passed_headers(got.headers)
        )
        answer.content_type = got.headers.get("content-type", answer.content_type).partition(";")[0]
        return answer

    def _without_key(self, text: str) -> str:
        for secret in self._upstreams.secrets:
            text = text.replace(secret, MASK) if len(secret) >= SHORTEST_SECRET else text
        return text


async def _body_of(request: web.BaseRequest) -> Json:
    try:
        body = json.loads(await request.read())
    except web.HTTPRequestEntityTooLarge:
        size = f"{limits.REQUEST_BYTES // 1_000_000} MB"
        raise Refusal(f"A request of the program's passed the limit of {size}.", 413) from None
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Refusal("A request of the program's was not a JSON object.")
    return body


def _counter(request: web.BaseRequest, upstream: Upstream, dialect: Dialect) -> Endpoint | None:
    if not dialect.counting_path:
        return None
    return upstream.endpoint(dialect, dialect.counting_path, beta=_is_beta(request))


def _is_beta(request: web.BaseRequest) -> bool:
    return request.query.get("beta") == "true"


def _tell_of_withheld(names: list[str], error: RunError) -> None:
    """Adds the keys that a program did not get to an error that may be about one of them."""
    named = [name for name in names if name in error.message]
    if named or re.search(r"(?i)api.?key|auth|\b401\b", error.message):
        error.message += (
            f" The program did not get ${', $'.join(named or names)}, as calls with such a key "
            "would pass the cap. Add its provider under [gateway.providers], or name it in "
            "`pass_env`."
        )


class Gateway:
    """Is opened once, and then serves any number of runs, each inside `serving`."""

    def __init__(self, upstreams: Upstreams) -> None:
        self.upstreams = upstreams
        self._visits: dict[str, Visit] = {}
        self._runs_without_calls = 0
        self.was_called = self._has_served = False

    @property
    def has_worked(self) -> bool:
        """Whether a run has shown that the program calls the gateway, and can be priced."""
        return self._has_served or any(each.has_a_price for each in self._visits.values())

    @property
    def doubts(self) -> list[Doubt]:
        if not self._runs_without_calls:
            return []
        return [
            Doubt(
                "gateway_bypassed",
                "Some runs made no call through the gateway. If the program sets its own "
                "address and key, its calls are neither counted nor capped: let it read them "
                "from the environment.",
            )
        ]

    async def open(self, progress: Callable[[str], None]) -> None:
        for upstream in self.upstreams.all:
            await upstream.open(progress)
        app = web.Application(client_max_size=limits.REQUEST_BYTES)
        app.router.add_route("*", "/{path:.*}", self._answer)
        self._server = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._server.setup()
        try:
            await web.TCPSite(self._server, "127.0.0.1", 0, backlog=1024).start()
        except OSError as error:
            raise RunError(f"The gateway cannot listen on loopback: {os_cause(error)}.") from None
        self.address = f"http://127.0.0.1:{self._server.addresses[0][1]}"

    async def close(self) -> None:
        await self._server.cleanup()
        for upstream in self.upstreams.all:
            await upstream.close()

    @asynccontextmanager
    async def serving(
        self,
        call: Call,
        inherited: Mapping[str, str],
        visit_class: type[Visit] = Visit,
        token: str | None = None,
    ) -> AsyncIterator[dict[str, str]]:
        """Serves one run of a program, whose calls are made through `call.steps`.

        Gives the program's environment: `inherited`, with the gateway's addresses and the run's
        token in place of providers' keys. Raises RunError if the run met a limit or an outage.
        """
        token, loop = token or new_token(), asyncio.get_running_loop()

        def stop_the_program() -> None:
            with suppress(RuntimeError):  # It has ended already.
                deadline.reschedule(loop.time() + _TO_END_S)

        passed = {x: inherited[x] for x in call.request.settings.pass_env if x in inherited}
        leads = self.upstreams.leads(self.address, token, passed)
        variables = behind_gateway(inherited, passed, leads, self.upstreams.secrets)
        visit = self._visits[token] = visit_class(call, self.upstreams, stop_the_program)
        failure = None
        try:
            try:
                async with asyncio.timeout(None) as deadline:
                    yield variables
            except RunError as error:
                failure = error
                if withheld := sorted(
                    filter(is_providers_key, inherited.keys() - variables.keys())
                ):
                    _tell_of_withheld(withheld, error)
            except TimeoutError:
                if not deadline.expired():
                    raise
            if visit.in_flight:
                await asyncio.wait(visit.in_flight, timeout=_LEFT_BEHIND_S)
        finally:
            self._has_served |= visit.has_a_price or bool(visit.calls and not visit.error)
            del self._visits[token]
            left = list(visit.in_flight)
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)
        call.reply.not_replaced, call.reply.overridden = visit.not_replaced, visit.overridden
        call.reply.results_not_replaced = sorted(visit.results_not_replaced)
        if waited := time_waited(visit.held, visit.answered):
            call.reply.waited += waited
            call.stderr(
                f"Its calls waited {waited:.1f} s for a rate limit or for their turn, which is "
                "left out of the run's time.\n"
            )
        if error_of_run := visit.error or failure:
            raise error_of_run
        if not visit.calls:
            self._runs_without_calls += 1
            if not self.upstreams.is_free and call.reply.cost_at_least is None:
                call.reply.halt = _NO_CALL

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        headers = request.headers
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        given = [bearer, *map(headers.get, KEY_HEADERS)]
        known = [self._visits[token] for token in given if token in self._visits]
        if not known and any(key in self.upstreams.secrets for key in given):
            return error_answer(401, _REAL_KEY)
        if not known:
            return error_answer(
                401, "The gateway takes only the key that it gave to a running run."
            )
        self.was_called = True
        return await known[0].answer(request)


def time_waited(held: Sequence[_Span], answered: Sequence[_Span]) -> float:
    """How long some call was `held` back while no other was being `answered`.

    That time says nothing of the program's own speed.
    """
    changes = [(at, by, 0) for span in held for at, by in zip(span, (1, -1), strict=True)]
    changes += [(at, 0, by) for span in answered for at, by in zip(span, (1, -1), strict=True)]
    total, holding, answering = 0.0, 0, 0
    for (at, holds, answers), (until, _, _) in pairwise(sorted(changes)):
        holding, answering = holding + holds, answering + answers
        if holding and not answering:
            total += until - at
    return total
