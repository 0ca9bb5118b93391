"""Anthropic signs a model's thinking, and refuses it back if what came before it has changed."""

from typing import Any


def without_signed_thinking(value: Any) -> Any:
    """A response without such thinking, whichever API a proxy has passed it on in."""
    if isinstance(value, dict):
        return {key: without_signed_thinking(each) for key, each in value.items()}
    if isinstance(value, list):
        return [without_signed_thinking(each) for each in value if not _is_signed(each)]
    return value


def _is_signed(block: Any) -> bool:
    match block:
        case {"type": "thinking", "signature": _} | {"type": "redacted_thinking", "data": _}:
            return True
        case {"type": str(kind), "format": str(maker)}:  # OpenRouter's `reasoning_details`.
            return kind.startswith("reasoning.") and maker.startswith("anthropic")
    return False
