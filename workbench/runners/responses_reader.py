"""Reads an answer of OpenAI's Responses API, streamed or not."""

from collections.abc import Mapping
from typing import Any

from workbench.runners.base import Reply
from workbench.runners.billing import Bill
from workbench.runners.http_errors import StreamError
from workbench.runners.openai import chat_tokens
from workbench.runners.reply_reader import ReplyReader
from workbench.steps.messages import text_of, tool_call_in
from workbench.steps.step import Json

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesReader(ReplyReader):
    """The last event holds the whole response, so the others are only shown as they come."""

    def __init__(self, reply: Reply, bill: Bill) -> None:
        super().__init__(reply, bill)
        self.response: Json = {}
        self._items_done: list[Json] = []

    def read_event(self, event: Mapping[str, Any]) -> None:
        kind = event.get("type") or ""
        if kind in _ENDINGS:
            self._read_response(event["response"])
        elif "output" in event:
            self._read_response(event)
        elif kind == "error" or event.get("error"):
            raise StreamError(event.get("error") or dict(event))
        elif kind == "response.output_item.done":
            self._items_done.append(event["item"])
        elif kind == "response.output_text.delta":
            self.reply.write(event["delta"])
        elif kind.endswith(".delta") and isinstance(event.get("delta"), str):
            self.reply.count(event["delta"])
            self.reply.show(event["delta"])

    def write_thinking(self) -> None:
        for item in self._items("reasoning"):
            self.reply.write_thinking(text_of(item.get("content") or item.get("summary")))

    def write_tool_calls(self) -> None:
        for item in self.response.get("output", ()):
            if item["type"].endswith("_call"):
                call = tool_call_in(item)
                self.reply.write_tool_call(call.name, call.arguments_text, call.id)

    def _read_response(self, response: Mapping[str, Any]) -> None:
        self.response = {**response, "output": response.get("output") or self._items_done}
        self.saw_last_event = True
        self.reply.model = response.get("model")
        self.bill.read_tier(response.get("service_tier"))
        if usage := response.get("usage"):
            self.bill.read_usage(chat_tokens(_as_chat_usage(usage)), usage.get("cost"), final=True)
        if response.get("error"):
            raise StreamError(response["error"])
        parts = [part for item in self._items("message") for part in item["content"]]
        text = "".join(map(text_of, parts))
        if not self.reply.said:
            self.reply.write(text)
        self.reply.refused = any(part["type"] == "refusal" for part in parts)
        reason = (response.get("incomplete_details") or {}).get("reason")
        self.note_finish_reason(reason or response.get("status") or "completed")

    def _items(self, kind: str) -> list[Json]:
        return [item for item in self.response.get("output", ()) if item["type"] == kind]


def _as_chat_usage(usage: Mapping[str, Any]) -> Json:
    """The two APIs count alike, under other names."""
    return {
        "prompt_tokens": usage.get("input_tokens"),
        "prompt_tokens_details": usage.get("input_tokens_details"),
        "completion_tokens": usage.get("output_tokens"),
        "total_tokens": usage.get("total_tokens"),
    }
