"""Reads an answer of OpenAI's Responses API, streamed or not."""

import json
from collections.abc import Mapping
from typing import Any

from workbench.runners.base import Reply
from workbench.runners.billing import Bill
from workbench.runners.chat_reader import chat_tokens
from workbench.runners.http_errors import StreamError
from workbench.runners.reply_reader import ReplyReader
from workbench.steps.messages import text_of, tool_call_in
from workbench.steps.step import Json

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesReader(ReplyReader):
    """Reads the reply from the last event, which holds all of it. Earlier ones are shown live."""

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
            self.reply.count_unseen(json.dumps(event["item"]))
            self._items_done.append(event["item"])
        elif kind == "response.output_text.delta":
            self.reply.write(event["delta"])
        elif kind.endswith(".delta") and isinstance(event.get("delta"), str):
            self.reply.count(event["delta"])
            self.reply.show(event["delta"])

    def write_thinking(self) -> None:
        for item in self._items("reasoning"):
            self.reply.write_thinking(text_of(item.get("content") or item.get("summary")))
        if self._answers:
            for item in self._items("message"):
                if item not in self._answers:
                    self.reply.write_thinking(text_of(item["content"]))

    def write_tool_calls(self) -> None:
        for item in self.response.get("output", ()):
            # A call with no `call_id`, such as a web search, was the provider's own to answer.
            if item["type"] == "function_call" or (
                item["type"].endswith("_call") and "call_id" in item
            ):
                call = tool_call_in(item)
                self.reply.write_tool_call(call.name, call.arguments_text, call.id)
        self.reply.response = {"responses": self.response["output"]}

    def _read_response(self, response: Mapping[str, Any]) -> None:
        self.response = {**response, "output": response.get("output") or self._items_done}
        self.saw_last_event = True
        self.reply.model = response.get("model")
        self.bill.read_tier(response.get("service_tier"))
        if usage := response.get("usage"):
            self.bill.read_usage(chat_tokens(_as_chat_usage(usage)), usage.get("cost"), final=True)
        if response.get("error"):
            raise StreamError(response["error"])
        messages = self._answers or self._items("message")
        parts = [part for item in messages for part in item["content"]]
        texts = ("".join(map(text_of, item["content"])) for item in messages)
        if text := "\n\n".join(filter(None, texts)):
            if not self.reply.said:
                self.reply.write(text)
            self.reply.text = text
        self.reply.refused = any(part["type"] == "refusal" for part in parts)
        reason = (response.get("incomplete_details") or {}).get("reason")
        self.note_finish_reason(reason or response.get("status") or "completed")

    @property
    def _answers(self) -> list[Json]:
        """The messages that are marked as the answer. Beside one, the others are commentary."""
        return [item for item in self._items("message") if item.get("phase") == "final_answer"]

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
