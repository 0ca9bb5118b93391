"""Reads and replaces what a request tells the model that its tools returned, in any API."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from workbench.wire.model import Json, ToolCall
from workbench.wire.parts import text_of
from workbench.wire.reading import CONVERSATION_KEYS, messages_of


@dataclass(frozen=True)
class ToolResult:
    call: ToolCall  # It has only an id if neither the request nor the caller knows more of it.
    # How often the conversation has answered that very call before. Some models reuse their ids.
    repeat: int
    content: Any  # As it was written.
    is_error: bool = False
    shape: str = ""  # The kind of object that held it.

    @property
    def text(self) -> str:
        return text_of(self.content)

    @property
    def is_text(self) -> bool:
        parts = self.content if isinstance(self.content, list) else [self.content]
        return all(isinstance(x, str) or (isinstance(x, dict) and "text" in x) for x in parts)

    def saying(self, text: str | None) -> "ToolResult":
        return replace(self, content=text, is_error=False)


def results_in(request: Json, calls: Mapping[str, ToolCall] | None = None) -> list[ToolResult]:
    found: list[ToolResult] = []
    with_results(request, found.append, calls)
    return found


def with_results(
    request: Json,
    change: Callable[[ToolResult], ToolResult | None],
    calls: Mapping[str, ToolCall] | None = None,
) -> Json:
    """The request with each result that `change` returns in place of the one that it was given.

    `calls` are earlier calls by their ids, for a conversation whose start the provider holds.
    """
    known = dict(calls or {})
    answered: Counter[tuple[str, str]] = Counter()

    def changed(holder: Json, key: str, call_id: object) -> Json:
        call = known.get(str(call_id or "")) or ToolCall("", {}, str(call_id or ""))
        shape, repeat = str(holder.get("type", "tool")), answered[call.id, call.line]
        answered[call.id, call.line] += 1
        old = ToolResult(call, repeat, holder.get(key, ""), bool(holder.get("is_error")), shape)
        if not (new := change(old)) or new == old:
            return holder
        # Pictures and the like are written differently in each API.
        is_portable = new.content is None or (new.shape == shape and not new.is_text)
        holder = holder | {key: new.content if is_portable else new.text}
        if shape == "tool_result" and new.is_error != old.is_error:
            holder["is_error"] = new.is_error
        return holder

    def in_item(item: Any) -> Any:
        match item:
            case {"role": "tool"}:
                return changed(item, "content", item.get("tool_call_id"))
            case {"type": "tool_result"}:
                return changed(item, "content", item.get("tool_use_id"))
            case {"type": str(kind), "output": _} if kind.endswith("_call_output"):
                return changed(item, "output", item.get("call_id") or item.get("id"))
            case {"role": "user", "content": list(parts)}:
                return item | {"content": list(map(in_item, parts))}
        for message in messages_of({CONVERSATION_KEYS[0]: [item]}):
            known.update((call.id, call) for call in message.tool_calls)
        return item

    lists = (key for key in CONVERSATION_KEYS if isinstance(request.get(key), list))
    return request | {key: list(map(in_item, request[key])) for key in lists}
