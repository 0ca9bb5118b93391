"""One run's use of the gateway: its calls, and what ends it."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

import httpx
from aiohttp import web

from workbench.common import limits
from workbench.common.errors import SetupError
from workbench.common.secrets import MASK, SHORTEST_SECRET
from workbench.common.text import one_line
from workbench.runners.base import Call, LimitReached, Question, RunError
from workbench.runners.gateway.answer import Answer, error_answer, json_answer, passed_headers
from workbench.runners.gateway.api import Dialect, Refusal
from workbench.runners.gateway.bounds import Bounds
from workbench.runners.gateway.chat import Chat
from workbench.runners.gateway.fitting import fitted
from workbench.runners.gateway.messages import Messages
from workbench.runners.gateway.relay import Relay
from workbench.runners.gateway.responses import Responses
from workbench.runners.gateway.rewriting import Replacements, asked_limits
from workbench.runners.gateway.upstream import Upstream
from workbench.runners.http_errors import INPUT_STATUSES, Rejected
from workbench.runners.prices import Usage
from workbench.runners.unpriced import unpriced_part
from workbench.steps.step import Json

_DIALECTS: dict[str, type[Dialect]] = {x.path: x for x in (Chat, Responses, Messages)}
# These count a request's tokens, free of charge.
_COUNTERS: dict[str, type[Dialect]] = {
    "/messages/count_tokens": Messages,
    "/responses/input_tokens": Responses,
}
_POLL_S = 0.05
_PASSED_HEADERS = (
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
    "openai-organization",
    "openai-project",
    "user-agent",
)


class Visit:
    def __init__(
        self, call: Call, upstream: Upstream, replacements: Replacements, on_end: Callable[[], None]
    ) -> None:
        """`on_end` is called once the run can go no further."""
        self._call, self._upstream, self._replacements = call, upstream, replacements
        self._on_end = on_end
        self._bounds = Bounds(upstream.image_tokens)
        self._ended_by: RunError | None = None
        # Calls that the provider failed and has not answered since, by a hash of their request.
        self._unanswered: dict[int, RunError] = {}
        self.in_flight: set[asyncio.Task[Any]] = set()
        self.calls = self._sending = 0
        self._fitting = asyncio.Lock()

    @property
    def error(self) -> RunError | None:
        """Why the run does not count. A program may catch an error, and end as if all was well."""
        return self._ended_by or next(iter(self._unanswered.values()), None)

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        self.in_flight.add(task)
        try:
            return await self._route(request)
        except Refusal as refusal:
            return self.end(RunError(str(refusal), fatal=refusal.fatal), refusal.status)
        finally:
            self.in_flight.discard(task)

    def end(self, error: RunError, status: int) -> web.Response:
        """Ends the run with this error, and gives the answer that tells the program so."""
        if not self._ended_by:
            self._ended_by = error
            self._on_end()
        return error_answer(status, error.message)

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        path = request.path.removeprefix("/v1").removeprefix("/v1").rstrip("/")
        dialect = _DIALECTS.get(path) or _COUNTERS.get(path)
        if request.method != "POST" or not dialect:
            asked = one_line(f"{request.method} {request.path}", 80)
            message = (
                f"The gateway cannot price {asked}, so it was refused. It passes on only "
                "/v1/chat/completions, /v1/responses and /v1/messages."
            )
            if request.method == "POST":
                raise Refusal(message, 404)
            # Programs look for a list of models and the like, and do without.
            self._call.stderr(f"{message}\n")
            return error_answer(404, message)
        if self._ended_by:
            return error_answer(402, self._ended_by.message)
        self._upstream.require_spoken(dialect)
        body = await _body_of(request)
        if path in _COUNTERS:
            return await self._count_tokens(request, path, body)
        self.calls += 1
        return await self._make_step(request, dialect(body))

    async def _make_step(self, request: web.BaseRequest, dialect: Dialect) -> web.StreamResponse:
        assert self._call.steps
        answer, asked = Answer(request, dialect), hash(await request.read())
        relay = self._relay(request, dialect, answer)
        if self._upstream.fits_calls and dialect.api == "messages":
            relay = await self._fitted(relay, request)
        question = Question(dialect.api, relay.body, dialect.body)
        self._sending += 1
        try:
            step = await self._call.steps.make(relay, self._call.request, question)
        except LimitReached as error:
            return self.end(error, 402)
        except RunError as error:
            return self._pass_on_failure(error, asked, answer)
        finally:
            self._sending -= 1
        self._unanswered.pop(asked, None)
        if step.replayed:
            await answer.replay(step)
        elif step.tokens:
            response_id = (step.response or {}).get("id")
            self._bounds.learn(relay.measured, Usage(**step.tokens), response_id)
        assert answer.response is not None
        return answer.response

    async def _fitted(self, relay: Relay, request: web.BaseRequest) -> Relay:
        steps, beta = self._call.steps, _is_beta(request)
        assert steps
        async with self._fitting:
            # Calls in flight will settle far below their reservations, and so make room.
            while self._sending and relay.worst_with(relay.most_output) > steps.room:
                await asyncio.sleep(_POLL_S)
            counter = self._upstream.endpoint("/messages/count_tokens", beta=beta)
            return await fitted(relay, steps.room, counter)

    def _relay(self, request: web.BaseRequest, dialect: Dialect, answer: Answer) -> Relay:
        upstream = self._upstream
        body = self._rewritten(dialect.body)
        try:
            billing = upstream.billing(body)
        except SetupError as error:
            raise Refusal(f"In [gateway], {error}", fatal=True) from None
        if not upstream.is_free and (part := unpriced_part(dialect.api, body)):
            raise Refusal(
                f"The program's request uses {part}, whose cost the gateway cannot bound. Remove "
                "it, or run without [gateway]."
            )
        limits_given, ours = asked_limits(dialect, body), upstream.keys.max_tokens
        if not limits_given and (limit := ours or upstream.usual_limit(billing)):
            limits_given = {dialect.limit_key(upstream.url(dialect.path)): limit}
        body = body | {key: min(each, ours or each) for key, each in limits_given.items()}
        longest = max((body[key] for key in limits_given), default=0)
        return Relay(
            dialect,
            body,
            upstream.headers_to_pass(_headers_of(request)),
            upstream.endpoint(dialect.path, beta=_is_beta(request)),
            billing,
            self._bounds.measure(body),
            longest * dialect.replies(body),
            answer,
            upstream.is_local,
        )

    def _rewritten(self, body: Json) -> Json:
        keys = self._upstream.keys
        model = {"model": keys.model} if keys.model and not self._upstream.is_local else {}
        return self._replacements.apply(body) | keys.params | model

    def _pass_on_failure(self, error: RunError, asked: int, answer: Answer) -> web.StreamResponse:
        """Gives the program the provider's error, so that its SDK retries as it usually would."""
        self._call.stderr(f"{error}\n")
        if error.fatal:
            self.end(error, 502)
        elif not (isinstance(error, Rejected) and error.status in INPUT_STATUSES):
            self._unanswered[asked] = error
        if answer.response is not None:
            answer.break_off()
            return answer.response
        if not isinstance(error, Rejected):
            return error_answer(502, error.message, retry=not error.fatal)
        return json_answer(
            error.status, self._without_key(error.body), passed_headers(error.headers)
        )

    async def _count_tokens(self, request: web.BaseRequest, path: str, body: Json) -> web.Response:
        endpoint = self._upstream.endpoint(path, beta=_is_beta(request))
        if (model := self._upstream.keys.model) and not self._upstream.is_local:
            body = body | {"model": model}
        try:
            headers = self._upstream.headers_to_pass(_headers_of(request))
            got = await endpoint.post_unbilled(self._replacements.apply(body), headers)
        except httpx.HTTPError as error:
            return error_answer(502, f"The tokens could not be counted: {error!r}.", retry=True)
        return json_answer(
            got.status_code, self._without_key(got.text), passed_headers(got.headers)
        )

    def _without_key(self, text: str) -> str:
        for secret in self._upstream.access.secrets:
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


def _is_beta(request: web.BaseRequest) -> bool:
    return request.query.get("beta") == "true"


def _headers_of(request: web.BaseRequest) -> dict[str, str]:
    return {name: request.headers[name] for name in _PASSED_HEADERS if name in request.headers}
