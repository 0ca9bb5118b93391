"""Reads a request, in any API's shape, as a plain conversation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from workbench.steps.step import Json, ToolCall

# The keys of a request that may hold its system prompt, and its conversation.
SYSTEM_KEYS = ("system", "instructions")
CONVERSATION_KEYS = ("messages", "input", "turns")
SYSTEM_ROLES = ("system", "developer")
_UNSHOWN = ("thinking", "redacted_thinking", "reasoning")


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
    for tool in _tables(request.get("tools")) + _tables(request.get("functions")):
        names += tools_offered(tool) or [tool_call_in(tool).name]  # A namespace holds others.
    return names


def text_of(content: Any) -> str:
    """The text of a message's content, which is a string or a list of typed parts."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        if content.get("type") in _UNSHOWN:
            return ""
        text = content.get("text", content.get("refusal"))
        return f"({content.get('type', 'data')})" if text is None else str(text)
    return "" if content is None else str(content)


def tool_call_in(item: Json) -> ToolCall:
    """Reads a tool call as any of the APIs writes one."""
    nested = item.get("function") or item.get("custom")
    call = nested if isinstance(nested, dict) else item
    name = call.get("name") or str(item.get("type")).removesuffix("_call")
    keys = ("arguments", "input", "action", "operation")
    arguments: Any = next((call[key] for key in keys if call.get(key) is not None), {})
    return ToolCall.parsed(str(name), arguments, str(item.get("call_id") or item.get("id") or ""))


def _read(item: Json) -> Iterator[Message]:
    kind = str(item.get("type"))
    if kind.endswith("_call"):
        yield Message("assistant", tool_calls=(tool_call_in(item),))
    elif kind.endswith("_call_output"):
        yield Message("tool", text_of(item.get("output")), answers=str(item.get("call_id")))
    elif kind not in _UNSHOWN:
        yield from _read_message(item)


def _read_message(item: Json) -> Iterator[Message]:
    role = "system" if item.get("role") in SYSTEM_ROLES else str(item.get("role", "user"))
    content: Any = item.get("content")
    said = []
    calls = [tool_call_in(each) for each in _tables(item.get("tool_calls"))]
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


def _tables(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
