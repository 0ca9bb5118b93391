"""The `anthropic` runner: Anthropic's Messages API."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import httpx

from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.runners import http, prices
from workbench.runners.base import Call, Reply, RunError, Runner
from workbench.runners.prices import Pricing, Usage
from workbench.scenario.model import Request, Turn
from workbench.scenario.settings import ChatKeys, HttpSettings

_DEFAULT_URL = "https://api.anthropic.com"
# The later version refuses every sampling parameter, even on models that have them.
_VERSION = "2023-06-01"
# The API scales a larger image down to fewer tokens than this.
_IMAGE_TOKENS = 5000
_CUT = ("max_tokens", "model_context_window_exceeded", "refusal", "pause_turn")

Json = dict[str, Any]


class AnthropicRunner(Runner):
    settings_model = HttpSettings
    provider = "anthropic"
    sends_images = True
    replays_turns = True

    def __init__(self, settings: HttpSettings) -> None:
        if not settings.model:
            raise SetupError('`model` is missing. Add one, such as model = "claude-sonnet-5".')
        self._pricing = prices.pricing_for(settings, "anthropic")
        self._max_tokens = settings.max_tokens or prices.DEFAULT_MAX_TOKENS
        self._settings = settings

    def worst_case(self, request: Request) -> Decimal:
        return prices.worst_case(self._pricing, request, self._max_tokens, _IMAGE_TOKENS)

    def check(self) -> None:
        self._key = http.api_key(self._settings, "ANTHROPIC_API_KEY")

    async def open(self, progress: object) -> None:
        url = http.url_under(str(api_root(self._settings.base_url or _DEFAULT_URL)), "/v1/messages")
        key = {"x-api-key": self._key} if self._key else {}
        self._endpoint = http.Endpoint(url, {"anthropic-version": _VERSION, **key})

    async def run(self, call: Call) -> None:
        request, reply = call.request, call.reply
        body = {
            **request.settings.read_as(ChatKeys).params,
            "model": request.settings.model,
            "max_tokens": self._max_tokens,
            **({"system": request.system} if request.system else {}),
            "messages": _messages(request),
            "stream": True,
        }
        stream = _Stream(reply, self._pricing)
        try:
            async with self._endpoint.post(body, reply) as events:
                async for event in events:
                    stream.read(event)
                stream.finish()
        finally:
            if self._pricing is prices.free:
                reply.cost = ZERO

    async def close(self) -> None:
        await self._endpoint.close()


def api_root(base_url: str) -> httpx.URL:
    """People write this address both with and without the /v1."""
    url = httpx.URL(base_url)
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/messages").removesuffix("/v1"))


@dataclass
class _Block:
    start: Mapping[str, Any]
    parts: list[str] = field(default_factory=list)


class _Stream:
    def __init__(self, reply: Reply, pricing: Pricing) -> None:
        self._reply, self._pricing = reply, pricing
        self._blocks: dict[int, _Block] = {}
        self._usage: Json = {}
        self._stop: str | None = None

    def read(self, event: Mapping[str, Any]) -> None:
        match event["type"]:
            case "message_start":
                self._reply.model = event["message"].get("model")
                self._count(event["message"].get("usage"))
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "content_block_delta":
                self._add(event["index"], event["delta"])
            case "message_delta":
                self._stop = event["delta"].get("stop_reason") or self._stop
                self._count(event.get("usage"))
            case "message":  # From a gateway that does not stream.
                self._reply.model, self._stop = event.get("model"), event["stop_reason"]
                for index, block in enumerate(event["content"]):
                    self._start(index, block)
                self._count(event.get("usage"))
            case "error":
                raise http.stream_error(event["error"])

    def finish(self) -> None:
        if not self._stop:
            raise RunError("The stream ended before the reply was finished.")
        if self._stop == "schema_enforcement_failed":
            raise RunError("The provider could not hold the reply to the schema in `params`.")
        for block in self._blocks.values():
            text = "".join(block.parts)
            if block.start["type"] == "thinking" and text:
                self._reply.transcript.append({"type": "thinking", "text": text})
            elif block.start["type"] == "tool_use":
                arguments = text or json.dumps(block.start.get("input", {}))
                self._reply.write_tool_call(block.start["name"], arguments)
        self._reply.cut = self._stop in _CUT

    def _start(self, index: int, block: Mapping[str, Any]) -> None:
        self._blocks[index] = _Block(block)
        self._add(index, block)

    def _add(self, index: int, delta: Mapping[str, Any]) -> None:
        if text := delta.get("text"):
            self._reply.write(text)
        elif text := delta.get("thinking") or delta.get("partial_json"):
            self._blocks[index].parts.append(text)
            self._reply.show(text)

    def _count(self, usage: Mapping[str, Any] | None) -> None:
        """Counts are running totals, and are the bill only once the reply has ended."""
        self._usage |= {key: value for key, value in (usage or {}).items() if value is not None}
        if usage and (tokens := _tokens(self._usage)):
            self._reply.usage, self._reply.cost_at_least = tokens, self._pricing(tokens)
            if self._stop and usage.get("output_tokens") is not None:
                self._reply.cost = self._reply.cost_at_least


def _tokens(usage: Mapping[str, Any]) -> Usage | None:
    """None for counts that are missing, all zero or no counts at all."""
    written = usage.get("cache_creation_input_tokens", 0)
    for_an_hour = usage.get("cache_creation", {}).get("ephemeral_1h_input_tokens") or 0
    counts: list[Any] = [usage.get("input_tokens"), usage.get("output_tokens")]
    counts += [usage.get("cache_read_input_tokens", 0), written - for_an_hour, for_an_hour]
    return Usage(*counts) if all(map(prices.is_count, counts)) and any(counts) else None


def _messages(request: Request) -> list[Json]:
    messages: list[Json] = []
    for turn in request.turns:
        role = "assistant" if turn["role"] == "assistant" else "user"
        # The results of one turn's tool calls must all come in a single message.
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += _blocks(turn)
    for image in request.images:
        data = base64.b64encode(image.data).decode()
        source = {"type": "base64", "media_type": image.media_type, "data": data}
        messages[-1]["content"].append({"type": "image", "source": source})
    for message in messages:
        if all(block["type"] == "text" for block in message["content"]):
            message["content"] = "\n\n".join(block["text"] for block in message["content"])
    return messages


def _blocks(turn: Turn) -> list[Json]:
    text = turn["content"]
    if turn["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": turn["tool_call_id"], "content": text}]
    calls = [
        {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["arguments"]}
        for call in turn.get("tool_calls", [])
    ]
    # The API refuses a block of no text.
    return [{"type": "text", "text": text}, *calls] if text else calls
