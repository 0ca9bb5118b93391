"""Reads an answer of OpenAI's chat completions, streamed or not."""

from collections.abc import Mapping
from typing import Any

from workbench.runners import finish_reasons, prices
from workbench.runners.base import Reply
from workbench.runners.billing import Bill
from workbench.runners.chat_echo import ChatEcho
from workbench.runners.http_errors import StreamError
from workbench.runners.prices import Usage
from workbench.runners.reply_reader import ReplyReader
from workbench.runners.tool_calls import ToolCalls
from workbench.scenario.keys.provider_fields import known_in


class ChatReader(ReplyReader):
    def __init__(self, reply: Reply, bill: Bill) -> None:
        super().__init__(reply, bill)
        self._thinking: list[str] = []
        self._tool_calls = ToolCalls(reply)
        self._echo = ChatEcho(reply)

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
        fields, of_calls = self._echo.fields, self._tool_calls.own_fields
        if fields or any(of_calls):
            self.reply.response = {"chat": {"message": fields, "tool_calls": of_calls}}

    def _read_delta(self, delta: Mapping[str, Any]) -> None:
        self._think(delta.get("reasoning") or delta.get("reasoning_content") or "")
        self._echo.read(delta)
        content = delta.get("content") or ""
        if isinstance(content, str):
            self.reply.write(content)
        else:
            for part in content:
                self._read_part(part)
        self._refuse(delta.get("refusal"))
        for position, call in enumerate(delta.get("tool_calls") or []):
            index = position if call.get("index") is None else call["index"]
            self._tool_calls.add(
                index, call.get("id") or "", call.get("function") or {}, known_in(call)
            )
        # The older form, which a server may send beside the same call in `tool_calls`.
        if delta.get("function_call") and not delta.get("tool_calls"):
            self._tool_calls.add(0, "", delta["function_call"], {})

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
    read = _count_or_zero(details.get("cached_tokens"))
    written = _count_or_zero(details.get("cache_write_tokens"))
    total = _count_or_zero(usage.get("total_tokens"))
    # Some providers count reasoning only in the total.
    output = max(completion, total - prompt)
    return Usage(max(prompt - read - written, 0), output, read, written)


def _count_or_zero(tokens: object) -> int:
    return tokens if prices.is_count(tokens) else 0
