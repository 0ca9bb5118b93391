"""One model call inside a run, with the tool calls that it asks for."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

Json = dict[str, Any]
# The shape of a request: OpenAI's chat completions or Responses, Anthropic's Messages, or the
# `system` and `turns` of a scenario.
Api = Literal["chat", "responses", "messages", "turns"]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Any  # Parsed if the model wrote JSON, and else its text.
    id: str = ""

    @classmethod
    def parsed(cls, name: str, arguments: Any, id: str = "") -> "ToolCall":
        """A call whose arguments may still be the text that the model wrote."""
        if isinstance(arguments, str):
            try:
                return cls(name, json.loads(arguments or "{}"), id)
            except (ValueError, RecursionError):
                pass
        return cls(name, arguments, id)

    @property
    def arguments_text(self) -> str:
        if isinstance(self.arguments, str):
            return self.arguments
        return json.dumps(self.arguments, ensure_ascii=False)

    @property
    def line(self) -> str:
        """The line of JSON that stands for it in a graded reply."""
        return json.dumps({"tool": self.name, "arguments": self.arguments}, ensure_ascii=False)


@dataclass(frozen=True)
class Step:
    number: int
    api: Api
    request: Json  # As it was sent.
    reply: str = ""  # Without its thinking and its tool calls.
    tool_calls: tuple[ToolCall, ...] = ()
    thinking: str = ""
    # The provider's whole answer, in the shape that `api` gives one that is not streamed.
    response: Json | None = None
    model: str | None = None
    cut: bool = False
    refused: bool = False
    error: str | None = None
    tokens: dict[str, int] = field(default_factory=dict)
    cost: Decimal | None = None  # None while it is in flight.
    seconds: float | None = None  # None if it has not ended.
    replayed: bool = False  # It was answered from a recording, at no cost.
    differs: bool = False  # It was replayed, although the recorded request was another.

    @property
    def is_whole(self) -> bool:
        return self.seconds is not None and self.error is None


def split_tool_calls(text: str) -> tuple[str, tuple[ToolCall, ...]]:
    """A graded reply as what the model said, and the tool calls in its last lines."""
    lines = text.split("\n")
    calls: list[ToolCall] = []
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        while lines:
            written = json.loads(lines[-1])
            calls.insert(0, ToolCall(written["tool"], written["arguments"]))
            lines.pop()
    return "\n".join(lines), tuple(calls)
