"""Reads messages in any API's shape: those of a request, a log or a chat file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from workbench.wire.dialect import if_given
from workbench.wire.model import Json, ToolCall, Turn
from workbench.wire.parts import THINKING, objects_in, text_of, tool_call_in
from workbench.wire.provider_fields import checked_extra, known_in
from workbench.wire.table import DIALECTS, TURNS

# The keys of a request that may hold its system prompt, and its conversation.
SYSTEM_KEYS = tuple(dict.fromkeys(each.system_key for each in DIALECTS.values()))
CONVERSATION_KEYS = (*dict.fromkeys(each.conversation_key for each in DIALECTS.values()), TURNS)
SYSTEM_ROLES = ("system", "developer")


@dataclass
class Message:
    """A message whose tool calls are apart from its content. A tool's result is one of its own."""

    role: str
    parts: list[Any] = field(default_factory=list)  # Of its content, as they were written.
    calls: list[Json] = field(default_factory=list)  # As they were written.
    answers: str = ""  # For a tool's result: the id of the call.
    fields: Json = field(default_factory=dict)  # The object that it was read from.

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(map(tool_call_in, self.calls))

    @cached_property
    def meaning(self) -> tuple[object, ...]:
        return meaning_of(self.role, self.text, self.tool_calls)

    def as_turn(self, text: str) -> Turn:
        """The message as a case has it. Raises ValueError for fields that cannot be sent."""
        turn: Turn = {"role": self.role, "content": text}
        if self.calls:
            turn["tool_calls"] = [
                {"id": call.id, "name": call.name, "arguments": call.arguments}
                | if_given(extra=checked_extra(known_in(written)))
                for call, written in zip(self.tool_calls, self.calls, strict=True)
            ]
        if self.answers:
            turn["tool_call_id"] = self.answers
        if extra := checked_extra(known_in(self.fields)):
            turn["extra"] = extra
        return turn


def meaning_of(role: str, text: str, calls: tuple[ToolCall, ...] = ()) -> tuple[object, ...]:
    """What a message says, without the ids that differ between two runs which say the same."""
    return role, text, *((call.name, call.arguments_text) for call in calls)


def read_message(item: Json) -> list[Message]:
    """One message of any API: the results that it holds, and then the rest of it."""
    role = "system" if item.get("role") in SYSTEM_ROLES else str(item.get("role", "user"))
    calls, answers = objects_in(item.get("tool_calls")), str(item.get("tool_call_id") or "")
    message, results = Message(role, [], calls, answers, item), []
    for part in _listed(item.get("content")):
        match part:
            case {"type": "tool_use"}:
                message.calls.append(part)
            case {"type": "tool_result"}:
                call = str(part.get("tool_use_id"))
                results.append(Message("tool", _listed(part.get("content")), [], call, part))
            case _:
                message.parts.append(part)
    return results if results and not (message.parts or message.calls) else [*results, message]


def messages_of(request: Json, known: dict[int, list[Message]] | None = None) -> list[Message]:
    """The system prompt and the conversation. A picture or a file is only named.

    `known` remembers items by their identity, for requests that share them and are all held.
    """
    known = {} if known is None else known
    messages = [Message("system", [request[x]]) for x in SYSTEM_KEYS if request.get(x)]
    for key in CONVERSATION_KEYS:
        for item in _listed(request.get(key) or []):
            if id(item) not in known:
                known[id(item)] = _read(item if isinstance(item, dict) else {"content": item})
            messages += known[id(item)]
    return messages


def tools_offered(request: Json) -> list[str]:
    """The names of the tools that a request lets the model call."""
    names = []
    for tool in objects_in(request.get("tools")) + objects_in(request.get("functions")):
        names += tools_offered(tool) or [tool_call_in(tool).name]  # A namespace holds others.
    return names


def with_system(request: Json, change: Callable[[str], str]) -> Json:
    """The request with `change` made to each text of its system prompt, wherever that lies."""

    def changed(content: Any) -> Any:
        if isinstance(content, list):
            return list(map(changed, content))
        if isinstance(content, dict) and "text" in content:
            return content | {"text": changed(content["text"])}
        return change(content) if isinstance(content, str) else content

    def in_message(message: Any) -> Any:
        is_system = isinstance(message, dict) and message.get("role") in SYSTEM_ROLES
        return message | {"content": changed(message.get("content"))} if is_system else message

    result = request | {key: changed(request[key]) for key in SYSTEM_KEYS if key in request}
    for key in CONVERSATION_KEYS:
        if isinstance(request.get(key), list):
            result[key] = list(map(in_message, request[key]))
    return result


def _read(item: Json) -> list[Message]:
    kind = str(item.get("type"))
    if kind.endswith("_call"):
        return [Message("assistant", calls=[item])]
    if kind.endswith("_call_output") or kind == "tool_search_output":
        result = item.get("output", tools_offered(item))
        return [Message("tool", [result], answers=str(item.get("call_id") or item.get("id")))]
    return [] if kind in THINKING else read_message(item)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
