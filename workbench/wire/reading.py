"""Reads a request, in any API's shape, as a plain conversation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from workbench.wire.model import Json, ToolCall
from workbench.wire.parts import THINKING, objects_in, text_of, tool_call_in
from workbench.wire.table import DIALECTS, TURNS

# The keys of a request that may hold its system prompt, and its conversation.
SYSTEM_KEYS = tuple(dict.fromkeys(each.system_key for each in DIALECTS.values()))
CONVERSATION_KEYS = (*dict.fromkeys(each.conversation_key for each in DIALECTS.values()), TURNS)
SYSTEM_ROLES = ("system", "developer")


@dataclass(frozen=True)
class Message:
    role: str  # "system", "user", "assistant" or "tool".
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    answers: str = ""  # For a tool's result: the id of the call.

    @cached_property
    def meaning(self) -> tuple[object, ...]:
        """What it says, without the ids that differ between two runs which say the same."""
        calls = [(call.name, call.arguments_text) for call in self.tool_calls]
        return self.role, self.text, *calls


def messages_of(request: Json, known: dict[int, list[Message]] | None = None) -> list[Message]:
    """The system prompt and the conversation. A picture or a file is only named.

    `known` remembers items by their identity, for requests that share them and are all held.
    """
    known = {} if known is None else known
    messages = [Message("system", text_of(request[x])) for x in SYSTEM_KEYS if request.get(x)]
    for key in CONVERSATION_KEYS:
        items = request.get(key) or []
        for item in items if isinstance(items, list) else [items]:
            if id(item) not in known:
                known[id(item)] = list(_read(item if isinstance(item, dict) else {"content": item}))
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


def _read(item: Json) -> Iterator[Message]:
    kind = str(item.get("type"))
    if kind.endswith("_call"):
        yield Message("assistant", tool_calls=(tool_call_in(item),))
    elif kind.endswith("_call_output"):
        yield Message("tool", text_of(item.get("output")), answers=str(item.get("call_id")))
    elif kind not in THINKING:
        yield from _read_message(item)


def _read_message(item: Json) -> Iterator[Message]:
    role = "system" if item.get("role") in SYSTEM_ROLES else str(item.get("role", "user"))
    content: Any = item.get("content")
    said = []
    calls = [tool_call_in(each) for each in objects_in(item.get("tool_calls"))]
    results = []
    for part in content if isinstance(content, list) else [content]:
        match part:
            case {"type": "tool_use"}:
                calls.append(tool_call_in(part))
            case {"type": "tool_result"}:
                call = str(part.get("tool_use_id"))
                results.append(Message("tool", text_of(part.get("content")), answers=call))
            case _:
                said.append(part)
    yield from results
    if said or calls or not results:
        yield Message(role, text_of(said), tuple(calls), str(item.get("tool_call_id") or ""))
