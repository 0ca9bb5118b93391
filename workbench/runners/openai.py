"""The `openai` runner: any endpoint that speaks OpenAI's chat completions."""

import base64
import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import httpx

from workbench.common.errors import SetupError
from workbench.runners import finish_reasons, http, prices
from workbench.runners.base import Reply
from workbench.runners.billing import Bill, Billing
from workbench.runners.conversation import ModelRunner
from workbench.runners.http_errors import Rejected, StreamError
from workbench.runners.prices import Usage
from workbench.runners.reply_reader import ReplyReader
from workbench.runners.tool_calls import ToolCalls
from workbench.scenario.model import Request, Turn
from workbench.scenario.settings import ChatKeys, HttpSettings

DEFAULT_URL = "https://api.openai.com/v1"
# gpt-4o-mini counts a large image as some 48,000 tokens; other models count fewer.
IMAGE_TOKENS = 50_000


class OpenAIRunner(ModelRunner):
    settings_model = HttpSettings
    provider = "openai"
    sends_images = True

    def __init__(self, settings: HttpSettings) -> None:
        super().__init__(settings)
        if not settings.model and not settings.base_url:
            raise SetupError(
                "`model` is missing.", key="model", fix='Add one, such as model = "gpt-4o-mini".'
            )
        self._billing = Billing(settings, "openai", IMAGE_TOKENS)
        priced = settings.price or not self._billing.tiers.is_taken_as_free
        self._max_tokens = settings.max_tokens or (prices.DEFAULT_MAX_TOKENS if priced else None)
        self._settings = settings

    def worst_call(self, request: Request) -> Decimal:
        return self._billing.worst_case(self._billing.bound(request), self._max_tokens or 0)

    @property
    def price_in_doubt(self) -> bool:
        return self._billing.in_doubt

    def check(self) -> None:
        self._key = http.api_key(self._settings, "OPENAI_API_KEY")

    async def open(self, progress: object) -> None:
        url = self._settings.base_url or DEFAULT_URL
        self._chat = Chat(url, self._key, self._billing, self._max_tokens)

    async def ask(self, request: Request, reply: Reply) -> None:
        await self._chat.complete(request, reply)

    async def close(self) -> None:
        await self._chat.close()


def key_headers(url: httpx.URL, key: str | None) -> dict[str, str]:
    if not key:
        return {}
    return {"api-key": key} if _is_azure(url) else {"authorization": f"Bearer {key}"}


def limit_name(url: httpx.URL) -> str:
    """The key for the longest reply. OpenAI's newer models refuse one, and Ollama the other."""
    newer = _is_azure(url) or url.host == "api.openai.com"
    return "max_completion_tokens" if newer else "max_tokens"


def _is_azure(url: httpx.URL) -> bool:
    return url.host.endswith(".azure.com")


class Chat:
    """A client of one chat completions endpoint."""

    def __init__(self, base: str, key: str | None, billing: Billing, limit: int | None) -> None:
        url = http.url_under(base, "/chat/completions")
        self._endpoint = http.Endpoint(url, key_headers(url, key))
        self._billing, self._limit, self._limit_name = billing, limit, limit_name(url)

    async def complete(self, request: Request, reply: Reply) -> None:
        body = {
            "stream_options": {"include_usage": True},
            **request.settings.read_as(ChatKeys).params,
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


class ChatReader(ReplyReader):
    def __init__(self, reply: Reply, bill: Bill) -> None:
        super().__init__(reply, bill)
        self._thinking: list[str] = []
        self._tool_calls = ToolCalls(reply)

    def read(self, data: str) -> None:
        super().read(data)
        # The last running total of a stream that ended properly is its bill.
        if self.saw_last_event and self.finish_reason:
            self.bill.is_final = True

    def read_event(self, event: Mapping[str, Any]) -> None:
        self.reply.model = event.get("model") or self.reply.model
        self.bill.read_tier(event.get("service_tier"))
        choice = (event.get("choices") or [{}])[0]
        error = event.get("error") or choice.get("error")
        self._read_delta(choice.get("delta") or choice.get("message") or {})
        # OpenRouter passes on the provider's own reason beside the one that it maps it to.
        if finish_reasons.is_refusal(choice.get("native_finish_reason") or ""):
            self.reply.refused = True
        self.note_finish_reason(choice.get("finish_reason"))
        if usage := event.get("usage"):
            self.bill.read_usage(
                chat_tokens(usage), usage.get("cost"), final=bool(self.finish_reason)
            )
            if usage.get("is_byok") and "cost" in usage:
                upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
                self.bill.add_upstream_cost(upstream)
        if error:
            raise StreamError(error)

    def write_thinking(self) -> None:
        self.reply.write_thinking("".join(self._thinking))

    def write_tool_calls(self) -> None:
        self._tool_calls.write()

    def _read_delta(self, delta: Mapping[str, Any]) -> None:
        self._think(delta.get("reasoning") or delta.get("reasoning_content") or "")
        content = delta.get("content") or ""
        if isinstance(content, str):
            self.reply.write(content)
        else:
            for part in content:
                self._read_part(part)
        self._refuse(delta.get("refusal"))
        for position, call in enumerate(delta.get("tool_calls") or []):
            index = position if call.get("index") is None else call["index"]
            self._tool_calls.add(index, call.get("id") or "", call.get("function") or {})
        # The older form, which a server may send beside the same call in `tool_calls`.
        if delta.get("function_call") and not delta.get("tool_calls"):
            self._tool_calls.add(0, "", delta["function_call"])

    def _read_part(self, part: Mapping[str, Any]) -> None:
        """Reads one item of a `content` that is a list of typed parts."""
        match part["type"], part.get(part["type"]):
            case "text", text:
                self.reply.write(text or "")
            case "refusal", text:
                self._refuse(text)
            case "thinking", str(text):
                self._think(text)
            case "thinking", list(pieces):
                self._think("".join(piece.get("text", "") for piece in pieces))

    def _think(self, text: str) -> None:
        if text:
            self.reply.count(text)
            self.reply.show(text)
            self._thinking.append(text)

    def _refuse(self, text: str | None) -> None:
        if text:
            self.reply.refused = True
            self.reply.write(text)


def chat_tokens(usage: Mapping[str, Any]) -> Usage | None:
    """The tokens in a `usage`, or None if the server did not count them."""
    prompt, completion = usage.get("prompt_tokens"), usage.get("completion_tokens")
    # A usage of all zeros is a server that does not count, not a free reply.
    if not (prices.is_count(prompt) and prices.is_count(completion) and prompt + completion > 0):
        return None
    details = usage.get("prompt_tokens_details") or {}
    others = details.get("cached_tokens"), details.get("cache_write_tokens")
    read, written, total = (
        each if prices.is_count(each) else 0 for each in (*others, usage.get("total_tokens"))
    )
    # Some providers count reasoning only in the total.
    output = max(completion, total - prompt)
    return Usage(max(prompt - read - written, 0), output, read, written)


def _messages(request: Request) -> list[dict[str, Any]]:
    messages = [{"role": "system", "content": request.system}] if request.system else []
    conversation = [_message(turn) for turn in request.turns]
    if request.images:
        given = conversation[: len(conversation) - request.turns_since_input]
        last = next(each for each in given[::-1] if each["role"] == "user")
        urls = [
            f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
            for image in request.images
        ]
        images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        last["content"] = [{"type": "text", "text": last["content"]}, *images]
    return [*messages, *conversation]


def _message(turn: Turn) -> dict[str, Any]:
    message: dict[str, Any] = {key: each for key, each in turn.items() if key != "echo"}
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
