"""Reads the parts of a message, which the APIs write in much the same way."""

from typing import Any

from workbench.wire.model import Json, ToolCall

THINKING = ("thinking", "redacted_thinking", "reasoning")
# The kinds of call that name their tool. Any other kind, such as `shell_call`, is its own name.
_NAMED = ("function", "custom", "custom_tool", "tool_use")


def text_of(content: Any) -> str:
    """The text of a message's content, which is a string or a list of typed parts."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        if content.get("type") in THINKING:
            return ""
        text = content.get("text", content.get("refusal"))
        return f"({content.get('type', 'data')})" if text is None else str(text)
    return "" if content is None else str(content)


def tool_call_in(item: Json) -> ToolCall:
    """Reads a tool call as any of the APIs writes one. Its name is empty if it lacks one."""
    nested = item.get("function") or item.get("custom")
    call = nested if isinstance(nested, dict) else item
    kind = str(item.get("type") or "").removesuffix("_call")
    name = call.get("name") or ("" if kind in _NAMED else kind)
    keys = ("arguments", "input", "action", "operation")
    arguments: Any = next((call[key] for key in keys if call.get(key) is not None), {})
    return ToolCall.parsed(str(name), arguments, str(item.get("call_id") or item.get("id") or ""))


def objects_in(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
