"""The `openai` runner: any endpoint that speaks OpenAI's chat completions or Responses."""

import json
from decimal import Decimal

import httpx

from workbench.common.errors import SetupError
from workbench.runners import http, prices, responses_request
from workbench.runners.access import Access, is_azure
from workbench.runners.base import Reply
from workbench.runners.billing import Bill, Billing
from workbench.runners.chat_reader import ChatReader
from workbench.runners.conversation import ModelRunner
from workbench.runners.http_errors import Rejected
from workbench.runners.reply_schema import schema_param
from workbench.runners.responses_reader import ResponsesReader
from workbench.runners.unpriced import unpriced_part
from workbench.scenario.example_model import EXAMPLE_MODEL
from workbench.scenario.keys.provider_fields import extra_for
from workbench.scenario.model import Request, Turn
from workbench.scenario.settings import OpenAISettings
from workbench.steps.step import Json

DEFAULT_URL = "https://api.openai.com/v1"
# The most that any of OpenAI's models counts for a large image is some 48,000 tokens.
IMAGE_TOKENS = 50_000


class OpenAIRunner(ModelRunner):
    settings_model = OpenAISettings
    provider = "openai"
    sends_images = True

    def __init__(self, settings: OpenAISettings) -> None:
        super().__init__(settings)
        if not settings.model and not settings.base_url:
            raise SetupError(
                "`model` is missing.",
                key="model",
                fix=f'Add one, such as model = "{EXAMPLE_MODEL}".',
            )
        if settings.api == "responses":
            responses_request.check_params(settings.params)
        self._billing = Billing(settings, "openai", IMAGE_TOKENS)
        priced = settings.price or not self._billing.tiers.is_taken_as_free
        self._max_tokens = settings.max_tokens or (prices.DEFAULT_MAX_TOKENS if priced else None)
        self._settings = settings
        self.unpriced = unpriced_part(settings.api, settings.params) if priced else None

    def worst_call(self, request: Request) -> Decimal:
        return self._billing.worst_case(self._billing.bound(request), self._max_tokens or 0)

    @property
    def price_in_doubt(self) -> bool:
        return self._billing.in_doubt

    def check(self) -> None:
        self._access = Access.read(self._settings, "openai", self.variables)

    async def open(self, progress: object) -> None:
        url = self._settings.base_url or DEFAULT_URL
        client = Responses if self._settings.api == "responses" else Chat
        self._client = client(url, self._access, self._billing, self._max_tokens)

    async def ask(self, request: Request, reply: Reply) -> None:
        await self._client.complete(request, reply)

    async def close(self) -> None:
        await self._client.close()


def limit_name(url: httpx.URL) -> str:
    """The key for the longest reply. OpenAI's newer models refuse one, and Ollama the other."""
    newer = is_azure(url) or url.host == "api.openai.com"
    return "max_completion_tokens" if newer else "max_tokens"


class Chat:
    """A client of one chat completions endpoint."""

    def __init__(self, base: str, access: Access, billing: Billing, limit: int | None) -> None:
        url = http.url_under(base, "/chat/completions")
        self._endpoint = http.Endpoint(url, access.headers("openai", url))
        self._billing, self._limit, self._limit_name = billing, limit, limit_name(url)

    async def complete(self, request: Request, reply: Reply) -> None:
        body = {
            "stream_options": {"include_usage": True},
            **schema_param(request),
            **request.settings.params,
            **({"model": request.settings.model} if request.settings.model else {}),
            **({self._limit_name: self._limit} if self._limit else {}),
            "messages": _messages(request),
            "stream": True,
        }
        reader = ChatReader(reply, Bill(self._billing, self._billing.bound(request), reply))
        try:
            await self._endpoint.post(body, reader)
        except Rejected as rejected:
            if "max_tokens" in body and "'max_completion_tokens' instead" in rejected.body:
                self._limit_name = "max_completion_tokens"
                rejected.retry, rejected.pause_s = True, 0.0
            raise

    async def close(self) -> None:
        await self._endpoint.close()


class Responses:
    """A client of one endpoint of the Responses API."""

    def __init__(self, base: str, access: Access, billing: Billing, limit: int | None) -> None:
        url = http.url_under(base, "/responses")
        self._endpoint = http.Endpoint(url, access.headers("openai", url))
        self._billing, self._limit = billing, limit

    async def complete(self, request: Request, reply: Reply) -> None:
        reader = ResponsesReader(reply, Bill(self._billing, self._billing.bound(request), reply))
        await self._endpoint.post(responses_request.body_of(request, self._limit), reader)

    async def close(self) -> None:
        await self._endpoint.close()


def _messages(request: Request) -> list[Json]:
    messages = [{"role": "system", "content": request.system}] if request.system else []
    # Providers want their reasoning back only where there are tools. Some refuse it elsewhere.
    echoes = "tools" in request.settings.params
    conversation = [_message(turn, echoes) for turn in request.turns]
    if request.images:
        last = conversation[request.turn_with_images]
        images = [{"type": "image_url", "image_url": {"url": x.data_url}} for x in request.images]
        last["content"] = [{"type": "text", "text": last["content"]}, *images]
    return [*messages, *conversation]


def _message(turn: Turn, echoes: bool) -> Json:
    echo = turn.get("echo", {}).get("chat", {}) if echoes else {}
    message: Json = {key: each for key, each in turn.items() if key not in ("echo", "extra")}
    if calls := turn.get("tool_calls"):
        echoed = dict(enumerate(echo.get("tool_calls", ())))
        message["content"] = turn["content"] or None
        message["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": json.dumps(call["arguments"])},
                **extra_for("chat", call),
                **echoed.get(place, {}),
            }
            for place, call in enumerate(calls)
        ]
    return {**message, **extra_for("chat", turn), **echo.get("message", {})}
