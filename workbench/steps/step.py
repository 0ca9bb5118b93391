"""One model call inside a run, with the tool calls that it asks for."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal

from workbench.wire.model import Answer, Json, ToolCall


@dataclass(frozen=True)
class Step:
    number: int  # From 1. An embedding has the number of the step before it, or 0.
    api: str  # The name of a dialect, or `TURNS`.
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
    # Those made since the step before. A run's last step also has those that came after it.
    embeddings: tuple["Step", ...] = ()

    @property
    def answer(self) -> Answer:
        return Answer(
            self.reply, self.tool_calls, self.thinking, self.model, self.cut, self.refused
        )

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
