"""Joins the events of a stream into an answer. The runners, the gateway and logs all use it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from workbench.wire import endings
from workbench.wire.model import Answer, Json, Meter, ToolCall, mended

# What reading someone else's JSON raises if it does not have the expected shape.
WRONG_FORMAT = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
# Is given each piece as it arrives: of the reply's text, of an aside such as thinking, of a tool
# call, or of what is only kept to be sent back.
Hear = Callable[[Literal["text", "aside", "call", "kept"], str], None]


class StreamError(Exception):
    """The provider sent an error as an event, under status 200."""

    def __init__(self, error: object) -> None:
        self.error = error


class Assembler(ABC):
    """Follows one answer. An answer that is not streamed is a stream of one event."""

    def __init__(self, hear: Hear) -> None:
        self.hear = hear
        self.meter = Meter()
        self.model: str | None = None
        self.finish_reason: str | None = None
        self.saw_last_event = self.refused = False
        self._said: list[str] = []

    def read(self, data: str) -> None:
        """Takes the data of one event. Raises StreamError, or one of WRONG_FORMAT."""
        if data.strip() == "[DONE]":
            self.end()
        else:
            self.add(json.loads(data))

    @abstractmethod
    def add(self, event: Json) -> None:
        """As `read`, for an event that is parsed."""

    def end(self) -> None:
        self.saw_last_event = True

    @abstractmethod
    def answer(self) -> Answer:
        """What has arrived."""

    @abstractmethod
    def response(self) -> Json:
        """What has arrived, as the provider would send it if it did not stream."""

    @property
    def is_whole(self) -> bool:
        """Whether the provider has said that the reply is over, for a reason that is no fault."""
        return endings.can_be_graded(self.finish_reason)

    def _say(self, text: str | None) -> None:
        if text:
            self.hear("text", text)
            self._said.append(text)

    def _note_finish_reason(self, reason: str | None) -> None:
        # A gateway may repeat "stop" with the usage, which must not hide an earlier cut.
        if reason and (not self.finish_reason or endings.is_normal(self.finish_reason)):
            self.finish_reason = reason

    def _answer_with(self, calls: list[ToolCall], thoughts: list[str], echo: Json | None) -> Answer:
        reason = self.finish_reason or "stop"
        return Answer(
            mended("".join(self._said)),
            tuple(calls),
            mended("\n".join(filter(None, thoughts))),
            self.model,
            not endings.is_normal(reason),
            self.refused or endings.is_refusal(reason),
            echo,
        )


@dataclass
class CallSoFar:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    is_custom: bool = False  # Its arguments are free text, which an API writes apart from JSON.
    own_fields: dict[str, Any] = field(default_factory=dict)  # The provider's, such as a signature.

    def whole(self) -> ToolCall:
        return ToolCall.parsed(mended(self.name), mended("".join(self.arguments)), self.id)

    def is_followed_by(self, call_id: str, name: str, arguments: str) -> bool:
        """Whether this piece begins another call."""
        if call_id and self.id and call_id != self.id:
            # A new id on a piece of the arguments alone is a server that makes up an id per piece.
            return bool(name or not arguments)
        if not name or (call_id and name == self.name and not arguments):
            return False
        ends_an_object = self.arguments and self.arguments[-1].rstrip().endswith("}")
        return bool(ends_an_object) and isinstance(self.whole().arguments, dict)


class CallPieces:
    """Gathers tool calls that come in pieces.

    `index` should tell them apart, but some servers give every call 0, or give none.
    """

    def __init__(self) -> None:
        self.calls: list[CallSoFar] = []
        self._latest_at: dict[int, CallSoFar] = {}
        self._by_id: dict[tuple[int, str], CallSoFar] = {}

    def add(self, index: int, call_id: str, name: str, arguments: str) -> CallSoFar:
        call = self._by_id.get((index, call_id)) or self._latest_at.get(index)
        if not call or call.is_followed_by(call_id, name, arguments):
            self.calls.append(call := CallSoFar(call_id))
        self._latest_at[index] = call
        if call_id:
            self._by_id[index, call_id] = call
        if name != call.name:  # Some servers repeat the name in every piece.
            call.name += name
        if arguments:
            call.arguments.append(arguments)
        return call
