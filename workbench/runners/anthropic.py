"""The `anthropic` runner: Anthropic's Messages API."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import httpx

from workbench.common.errors import SetupError
from workbench.runners import http, prices
from workbench.runners.access import Access
from workbench.runners.base import Reply
from workbench.runners.billing import Bill, Billing
from workbench.runners.conversation import ModelRunner
from workbench.runners.http_errors import StreamError
from workbench.runners.prices import Usage
from workbench.runners.reply_reader import ReplyReader
from workbench.runners.unpriced import unpriced_part
from workbench.scenario.keys.provider_fields import extra_for
from workbench.scenario.keys.tools import Tool
from workbench.scenario.model import Image, Request, Turn
from workbench.scenario.settings import HttpSettings
from workbench.steps.step import Json

DEFAULT_URL = "https://api.anthropic.com"
# The later version refuses every sampling parameter, even on models that have them.
VERSION = "2023-06-01"
# The API scales a larger image down to fewer tokens than this.
IMAGE_TOKENS = 5000


class AnthropicRunner(ModelRunner):
    settings_model = HttpSettings
    provider = "anthropic"
    sends_images = True

    def __init__(self, settings: HttpSettings) -> None:
        super().__init__(settings)
        if not settings.model:
            raise SetupError('`model` is missing. Add one, such as model = "claude-sonnet-5".')
        self._billing = Billing(settings, "anthropic", IMAGE_TOKENS)
        self._max_tokens = settings.max_tokens or prices.DEFAULT_MAX_TOKENS
        self._settings = settings
        if not self._billing.tiers.is_taken_as_free:
            self.unpriced = unpriced_part("messages", settings.params)

    def worst_call(self, request: Request) -> Decimal:
        # With no price it is an estimate from past bills, which our own default would inflate.
        is_estimate = self._billing.tiers.is_taken_as_free and not self._settings.max_tokens
        longest = 0 if is_estimate else self._max_tokens
        return self._billing.worst_case(self._billing.bound(request), longest)

    @property
    def price_in_doubt(self) -> bool:
        return self._billing.in_doubt

    def declared(self, tool: Tool) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}

    def check(self) -> None:
        self._access = Access.read(self._settings, "anthropic", self.variables)

    async def open(self, progress: object) -> None:
        url = http.url_under(str(api_root(self._settings.base_url or DEFAULT_URL)), "/v1/messages")
        headers = self._access.headers("anthropic", url)
        self._endpoint = http.Endpoint(url, {"anthropic-version": VERSION, **headers})

    async def ask(self, request: Request, reply: Reply) -> None:
        body = {
            **_params(request),
            "model": request.settings.model,
            "max_tokens": self._max_tokens,
            **({"system": request.system} if request.system else {}),
            "messages": _messages(request),
            "stream": True,
        }
        await self._endpoint.post(
            body, MessageReader(reply, Bill(self._billing, self._billing.bound(request), reply))
        )

    async def close(self) -> None:
        await self._endpoint.close()


def _params(request: Request) -> Json:
    params = request.settings.params
    given = params.get("output_config", {})
    if not (request.reply_schema and isinstance(given, dict)):
        return params
    shape = {"type": "json_schema", "schema": request.reply_schema}
    return params | {"output_config": {"format": shape} | given}


def api_root(base_url: str) -> httpx.URL:
    """The address without its /v1 or /v1/messages, which people may or may not write."""
    url = httpx.URL(base_url)
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/messages").removesuffix("/v1"))


@dataclass
class _Block:
    start: Mapping[str, Any]
    parts: list[str] = field(default_factory=list)
    signature: str = ""


class MessageReader(ReplyReader):
    def __init__(self, reply: Reply, bill: Bill) -> None:
        super().__init__(reply, bill)
        self._blocks: list[_Block] = []
        # A gateway may give several blocks one index, so this is only the latest at each.
        self._block_at: dict[int, _Block] = {}
        self._usage: Json = {}

    def read_event(self, event: Mapping[str, Any]) -> None:
        if error := event.get("error"):
            raise StreamError(error)
        match event["type"]:
            case "message_start":
                self.reply.model = event["message"].get("model")
                self._read_usage(event["message"].get("usage"))
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "content_block_delta":
                self._add(event["index"], event["delta"])
            case "message_delta":
                self.note_finish_reason(event["delta"].get("stop_reason"))
                self._read_usage(event.get("usage"))
            case "message_stop":
                self.saw_last_event = True
            case "message":  # From a gateway that does not stream.
                self.reply.model = event.get("model")
                for index, block in enumerate(event["content"]):
                    self._start(index, block)
                self.note_finish_reason(event["stop_reason"])
                self._read_usage(event.get("usage"))

    def write_thinking(self) -> None:
        signed = []
        for block in self._blocks:
            if block.start["type"] == "thinking":
                thinking = "".join(block.parts)
                self.reply.write_thinking(thinking)
                signed.append(
                    {"type": "thinking", "thinking": thinking, "signature": block.signature}
                )
            elif block.start["type"] == "redacted_thinking":
                signed.append(dict(block.start))
        # The API refuses a tool's result unless the thinking that led to the call comes back too.
        self.reply.response = {"anthropic": signed} if signed else None

    def write_tool_calls(self) -> None:
        for block in self._blocks:
            if block.start["type"] == "tool_use":
                arguments = "".join(block.parts) or json.dumps(block.start.get("input", {}))
                call_id = str(block.start.get("id") or "")
                self.reply.write_tool_call(block.start["name"], arguments, call_id)

    def _start(self, index: int, start: Mapping[str, Any]) -> None:
        kept = {key: start[key] for key in ("type", "id", "name", "input", "data") if key in start}
        if "name" in kept:
            self.reply.count(json.dumps(kept))
        self._block_at[index] = block = _Block(kept)
        self._blocks.append(block)
        self._add(index, start)

    def _add(self, index: int, delta: Mapping[str, Any]) -> None:
        if signature := delta.get("signature"):
            self.reply.count(signature)
            self._block_at[index].signature += signature
        if text := delta.get("text"):
            self.reply.write(text)
        elif text := delta.get("thinking") or delta.get("partial_json"):
            self.reply.count(text)
            self.reply.show(text)
            self._block_at[index].parts.append(text)

    def _read_usage(self, usage: Mapping[str, Any] | None) -> None:
        """Takes running totals, which are the bill only once the reply has ended."""
        if usage:
            self._usage |= {key: value for key, value in usage.items() if value is not None}
            self.bill.read_tier(usage.get("speed"))
            final = bool(self.finish_reason) and usage.get("output_tokens") is not None
            self.bill.read_usage(_tokens(self._usage), usage.get("cost"), final=final)


def _tokens(usage: Mapping[str, Any]) -> Usage | None:
    """The tokens in a `usage`, or None if the server did not count them."""
    written = usage.get("cache_creation_input_tokens", 0)
    for_an_hour = usage.get("cache_creation", {}).get("ephemeral_1h_input_tokens") or 0
    counts: list[Any] = [usage.get("input_tokens"), usage.get("output_tokens")]
    counts += [usage.get("cache_read_input_tokens", 0), written - for_an_hour, for_an_hour]
    return Usage(*counts) if all(map(prices.is_count, counts)) and any(counts) else None


def _messages(request: Request) -> list[Json]:
    messages: list[Json] = []
    for place, turn in enumerate(request.turns, 1):
        role = "assistant" if turn["role"] == "assistant" else "user"
        # The results of one turn's tool calls must all come in a single message.
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += [*turn.get("echo", {}).get("anthropic", ()), *_blocks(turn)]
        if place == len(request.turns) - request.turns_since_input:
            messages[-1]["content"] += map(_image_block, request.images)
    for message in messages:
        if all(block.keys() == {"type", "text"} for block in message["content"]):
            message["content"] = "\n\n".join(block["text"] for block in message["content"])
    return messages


def _image_block(image: Image) -> Json:
    data = base64.b64encode(image.data).decode()
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": image.media_type, "data": data},
    }


def _blocks(turn: Turn) -> list[Json]:
    text, extra = turn["content"], extra_for("messages", turn)
    if turn["role"] == "tool":
        result = {"tool_use_id": turn["tool_call_id"], "content": text}
        return [{"type": "tool_result", **result, **extra}]
    blocks = list(extra.pop("thinking_blocks", ()))
    if text:  # The API refuses a block of no text.
        blocks.append({"type": "text", "text": text, **extra})
    for call in turn.get("tool_calls", []):
        asked = {"id": call["id"], "name": call["name"], "input": call["arguments"]}
        blocks.append({"type": "tool_use", **asked, **extra_for("messages", call)})
    return blocks
