"""A provider's own fields on a turn or a tool call, which a scenario keeps under `extra`."""

from collections.abc import Mapping
from typing import Any

from workbench.wire.model import Json

# The APIs that take each known field. It is left out of the others, which would refuse it, so
# that one case can go to two providers.
KNOWN: dict[str, tuple[str, ...]] = {
    "reasoning_content": ("chat",),  # DeepSeek, llama.cpp
    "reasoning": ("chat",),  # Ollama, vLLM
    "reasoning_details": ("chat",),  # OpenRouter
    "extra_content": ("chat",),  # Gemini's thought signature
    "thought_signature": ("chat",),
    "provider_specific_fields": ("chat",),  # LiteLLM
    "thinking_blocks": ("chat", "messages"),  # Anthropic, also through LiteLLM
    "is_error": ("messages",),
    "reasoning_items": ("responses",),
    "phase": ("responses",),
    "namespace": ("responses",),
}
# These have keys of their own beside `extra`.
RESERVED = ("role", "content", "tool_calls", "tool_call_id", "function", "arguments", "type")
_LISTS_OF_TABLES = ("thinking_blocks", "reasoning_items")


def extra_for(api: str, holder: Mapping[str, Any]) -> Json:
    """The `extra` fields of a turn or a tool call that go to this API."""
    extra = holder.get("extra", {})
    return {name: value for name, value in extra.items() if api in KNOWN.get(name, (api,))}


def known_in(message: Mapping[str, Any]) -> Json:
    """The known fields that a message or a tool call has, as a chat API wrote it."""
    return {name: value for name, value in message.items() if name in KNOWN and value is not None}


def checked_extra(extra: Json) -> Json:
    """Raises ValueError if the fields cannot be sent."""
    if reserved := [name for name in RESERVED if name in extra]:
        raise ValueError(f"should not hold `{reserved[0]}`, which Workbench writes. Remove it")
    for name in _LISTS_OF_TABLES:
        items = extra.get(name, [])
        if not isinstance(items, list) or not all(type(x) is dict and "type" in x for x in items):
            raise ValueError(f"`{name}` should be a list of tables that each have a `type`")
    return extra
