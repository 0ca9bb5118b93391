"""The `openai` runner: any endpoint that speaks OpenAI's chat completions."""

import base64
import json
from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.runners import http, prices
from workbench.runners.base import Call, Reply, RunError, Runner
from workbench.runners.prices import Pricing, Usage
from workbench.scenario.model import Request, Turn
from workbench.scenario.settings import ChatKeys, HttpSettings

_DEFAULT_URL = "https://api.openai.com/v1"
# gpt-4o-mini counts a large image as some 48,000 tokens; other models count fewer.
_IMAGE_TOKENS = 50_000


class OpenAIRunner(Runner):
    settings_model = HttpSettings
    provider = "openai"
    sends_images = True
    replays_turns = True

    def __init__(self, settings: HttpSettings) -> None:
        if not settings.model and not settings.base_url:
            raise SetupError('`model` is missing. Add one, such as model = "gpt-4o-mini".')
        self._pricing = prices.pricing_for(settings, "openai")
        priced = self._pricing is not prices.free
        self._max_tokens = settings.max_tokens or (prices.DEFAULT_MAX_TOKENS if priced else None)
        self._settings = settings

    def worst_case(self, request: Request) -> Decimal:
        return prices.worst_case(self._pricing, request, self._max_tokens or 0, _IMAGE_TOKENS)

    def check(self) -> None:
        self._key = http.api_key(self._settings, "OPENAI_API_KEY")

    async def open(self, progress: object) -> None:
        url = self._settings.base_url or _DEFAULT_URL
        self._chat = Chat(url, self._key, self._pricing, self._max_tokens)

    async def run(self, call: Call) -> None:
        await self._chat.complete(call.request, call.reply)

    async def close(self) -> None:
        await self._chat.close()


class Chat:
    def __init__(self, base: str, key: str | None, pricing: Pricing, limit: int | None) -> None:
        url = http.url_under(base, "/chat/completions")
        azure = url.host.endswith(".azure.com")
        header = {"api-key": key} if azure else {"authorization": f"Bearer {key}"}
        self._endpoint = http.Endpoint(url, {name: str(x) for name, x in header.items() if key})
        self._pricing, self._limit = pricing, limit
        # No one name suits all: OpenAI's newer models refuse the old, and Ollama ignores the new.
        newer = azure or url.host == "api.openai.com"
        self._limit_name = "max_completion_tokens" if newer else "max_tokens"

    async def complete(self, request: Request, reply: Reply) -> None:
        body = {
            "stream_options": {"include_usage": True},
            **request.settings.read_as(ChatKeys).params,
            **({"model": request.settings.model} if request.settings.model else {}),
            **({self._limit_name: self._limit} if self._limit else {}),
            "messages": _messages(request),
            "stream": True,
        }
        stream = _Stream(reply, self._pricing)
        try:
            async with self._endpoint.post(body, reply) as chunks:
                async for chunk in chunks:
                    stream.read(chunk)
                stream.finish()
        except http.Refused as refused:
            if "max_tokens" in body and "'max_completion_tokens' instead" in refused.body:
                self._limit_name = "max_completion_tokens"
                refused.retry, refused.pause_s = True, 0.0
            raise
        finally:
            if self._pricing is prices.free and reply.cost is None:
                reply.cost = ZERO

    async def close(self) -> None:
        await self._endpoint.close()


class _Stream:
    def __init__(self, reply: Reply, pricing: Pricing) -> None:
        self._reply, self._pricing = reply, pricing
        self._finish: str | None = None
        self._thinking: list[str] = []
        self._tools: dict[int, list[str]] = defaultdict(lambda: ["", ""])

    def read(self, chunk: Mapping[str, Any]) -> None:
        reply = self._reply
        reply.model = chunk.get("model") or reply.model
        for choice in (chunk.get("choices") or [])[:1]:
            self._read_delta(choice.get("delta") or choice.get("message") or {})
            self._finish = choice.get("finish_reason") or self._finish
        if usage := chunk.get("usage"):
            # Some servers send running totals, which are the bill only once the reply has ended.
            reply.usage, reply.cost_at_least = _bill(usage, self._pricing)
        if self._finish:
            reply.cost = reply.cost_at_least
        if chunk.get("error"):
            raise http.stream_error(chunk["error"])

    def finish(self) -> None:
        if self._thinking:
            self._reply.transcript.append({"type": "thinking", "text": "".join(self._thinking)})
        if self._finish in (None, "error", "abort"):
            raise RunError("The stream ended before the reply was finished.")
        for name, arguments in self._tools.values():
            self._reply.write_tool_call(name, arguments)
        self._reply.cut = self._finish in ("length", "content_filter")

    def _read_delta(self, delta: Mapping[str, Any]) -> None:
        if thinking := delta.get("reasoning") or delta.get("reasoning_content"):
            self._thinking.append(thinking)
            self._reply.show(thinking)
        content = delta.get("content") or delta.get("refusal") or ""
        if not isinstance(content, str):  # Some servers send a list of typed parts.
            content = "".join(part["text"] for part in content if part["type"] == "text")
        self._reply.write(content)
        for position, call in enumerate(delta.get("tool_calls") or []):
            tool, function = self._tools[call.get("index", position)], call.get("function") or {}
            tool[0] += function.get("name") or ""
            tool[1] += function.get("arguments") or ""


def _bill(usage: Mapping[str, Any], pricing: Pricing) -> tuple[Usage | None, Decimal | None]:
    prompt, completion = usage.get("prompt_tokens"), usage.get("completion_tokens")
    tokens = cost = None
    # A usage of all zeros is a server that does not count, not a free reply.
    if prices.is_count(prompt) and prices.is_count(completion) and prompt + completion > 0:
        details = usage.get("prompt_tokens_details") or {}
        others = details.get("cached_tokens"), details.get("cache_write_tokens")
        read, written, total = (
            each if prices.is_count(each) else 0 for each in (*others, usage.get("total_tokens"))
        )
        # Some providers count reasoning only in the total.
        output = max(completion, total - prompt)
        tokens = Usage(max(prompt - read - written, 0), output, read, written)
        cost = pricing(tokens)
    if (reported := prices.reported(usage.get("cost"))) is not None:
        upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
        own_key = prices.reported(upstream) if usage.get("is_byok") else ZERO
        cost = None if own_key is None else reported + own_key
    return tokens, cost


def _messages(request: Request) -> list[dict[str, Any]]:
    messages = [{"role": "system", "content": request.system}] if request.system else []
    conversation = [_message(turn) for turn in request.turns]
    if request.images:
        last = next(each for each in conversation[::-1] if each["role"] == "user")
        urls = [
            f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
            for image in request.images
        ]
        images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        last["content"] = [{"type": "text", "text": last["content"]}, *images]
    return [*messages, *conversation]


def _message(turn: Turn) -> dict[str, Any]:
    message: dict[str, Any] = dict(turn)
    if calls := turn.get("tool_calls"):
        message["content"] = turn["content"] or None
        message["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": json.dumps(call["arguments"])},
            }
            for call in calls
        ]
    return message
