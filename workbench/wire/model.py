"""What a model is asked and what it answers, in the terms that every API shares."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NotRequired, Protocol, TypedDict, TypeGuard

from workbench.common import limits
from workbench.common.text import well_formed

Json = dict[str, Any]


class Turn(TypedDict):
    role: str
    content: str
    tool_calls: NotRequired[list[Json]]
    tool_call_id: NotRequired[str]
    # A provider's own fields, as the case gives them. A tool call may have an `extra` too.
    extra: NotRequired[Json]
    echo: NotRequired[Json]  # The `echo` of the answer that this turn repeats.


class Picture(Protocol):
    @property
    def data_url(self) -> str: ...


@dataclass(frozen=True)
class ModelRequest:
    """One call, before it is written in any API."""

    model: str | None
    system: str
    turns: tuple[Turn, ...]
    params: Json
    input_turns: int  # How many of the turns are the case's input. Later steps add the rest.
    images: Sequence[Picture] = ()  # They go with the input.
    reply_schema: Json | None = None
    limit: Json = field(default_factory=dict)  # The longest reply, under the endpoint's key for it.

    @property
    def turn_with_images(self) -> int:
        """The place of the user's last turn in the input."""
        return max(n for n in range(self.input_turns) if self.turns[n]["role"] == "user")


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
class Answer:
    text: str = ""  # Without its thinking and its tool calls.
    tool_calls: tuple[ToolCall, ...] = ()
    thinking: str = ""
    model: str | None = None
    cut: bool = False
    refused: bool = False
    # What the provider must get back with it in the next step, under a name for its API.
    echo: Json | None = None

    @property
    def as_graded(self) -> str:
        """What the model said, and then a line of JSON for each tool call."""
        return "\n".join(filter(None, [self.text, *(call.line for call in self.tool_calls)]))


@dataclass(frozen=True)
class Usage:
    """Tokens, each counted once: `input` leaves out those read from or written to a cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # For an hour or longer, which costs twice the price of input.

    @property
    def all_input(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h


@dataclass
class Meter:
    """What an answer has said so far about its bill."""

    usage: Usage | None = None
    cost: Decimal | None = None  # If the provider gives one.
    cost_is_partial: bool = False
    tier: str | None = None
    surcharge: Decimal | None = None  # What the region that served it multiplies its price by.
    unknown_counts: list[str] = field(default_factory=list)  # In its `usage`, by their paths.
    is_final: bool = False  # The usage that came with or after the finish reason has been read.

    def read_usage(self, tokens: Usage | None, cost: object, *, final: bool) -> None:
        """Takes running totals."""
        self.usage, self.is_final = tokens or self.usage, final
        if (reported := dollars(cost)) is not None:
            self.cost = reported

    def read_tier(self, name: object) -> None:
        """Takes the tier that an event names. An event that names none changes nothing."""
        if isinstance(name, str) and name not in ("", "auto"):
            self.tier = name


def dollars(cost: object) -> Decimal | None:
    """A cost from someone else's JSON, or None if it is no amount of dollars."""
    if isinstance(cost, bool) or not isinstance(cost, int | float):
        return None
    return Decimal(str(cost)) if 0 <= cost <= limits.USD else None


def is_count(tokens: object) -> TypeGuard[int]:
    return isinstance(tokens, int) and 0 <= tokens < 10**9


def mended(text: str) -> str:
    """Joins the halves of a character that two events split. A half on its own becomes "?"."""
    if text.isascii():
        return text
    joined = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    return well_formed(joined)
