"""Reads a JSON list of chat messages, as chat APIs take them, into turns."""

import json
import re
from itertools import pairwise
from typing import Any

from workbench.common.text import well_formed_json
from workbench.wire.model import Json, Turn
from workbench.wire.parts import tool_call_in
from workbench.wire.provider_fields import KNOWN
from workbench.wire.reading import read_message

_LOOKS_LIKE_ONE = re.compile(r"""\s*(?:\{\s*"messages"\s*:\s*)?\[\s*\{[^\]]*?["']role["']\s*:""")
_ROLES = ("system", "user", "assistant", "tool")
_KEYS = {"role", "content", "tool_calls", "tool_call_id", *KNOWN}


class NotAChat(Exception):
    """The text cannot be sent as turns. The message says why, in a phrase."""


def looks_like_a_chat(text: str) -> bool:
    return bool(_LOOKS_LIKE_ONE.match(text))


def turns_in(text: str) -> tuple[Turn, ...] | None:
    """The text's turns, or None if it is not a list of messages that can be sent."""
    try:
        return read_chat(text) if looks_like_a_chat(text) else None
    except NotAChat:
        return None


def read_chat(text: str) -> tuple[Turn, ...]:
    """Reads a list of messages whose last is the input. Raises NotAChat."""
    try:
        messages = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise NotAChat(f"it is not JSON ({getattr(error, 'msg', 'too deep')})") from None
    if isinstance(messages, dict):
        if others := sorted(messages.keys() - {"messages"}):
            raise NotAChat(f"it has `{others[0]}` beside its messages")
        messages = messages["messages"]
    turns = tuple(well_formed_json(_turn(each)) for each in messages)
    roles = [turn["role"] for turn in turns]
    if any(earlier != "system" and later == "system" for earlier, later in pairwise(roles)):
        raise NotAChat("a system message comes after another kind")
    if turns[-1]["role"] not in ("user", "tool"):
        raise NotAChat("its last message is not a user's or a tool's")
    return turns


def _turn(message: Any) -> Turn:
    if not isinstance(message, dict):
        raise NotAChat("a message is not an object")
    role = "system" if message.get("role") == "developer" else message.get("role")
    if role not in _ROLES:
        raise NotAChat(f"a message's `role` is not one of {', '.join(_ROLES)}")
    if others := [key for key, value in message.items() if value and key not in _KEYS]:
        raise NotAChat(f"a message has `{others[0]}`, which a turn cannot carry")
    if (role == "tool") != bool(message.get("tool_call_id")):
        raise NotAChat('the role "tool" and `tool_call_id` go together')
    text, read = _text(message.get("content")), read_message(message)[-1]
    if read.calls != (message.get("tool_calls") or []) or not all(map(_is_whole, read.calls)):
        raise NotAChat("a tool call lacks its `id`, its name or JSON arguments")
    try:
        return read.as_turn(text)
    except ValueError as error:
        raise NotAChat(f"a message's {error}") from None


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    try:
        return "\n".join(part["text"] for part in content)
    except (KeyError, TypeError):
        raise NotAChat("a message's `content` is not all text") from None


def _is_whole(call: Json) -> bool:
    """Checks OpenAI's form, which nests a `function`, and the flat form of a case's `turns`."""
    function = call.get("function", call)
    is_named = isinstance(function, dict) and "name" in function
    return is_named and "id" in call and isinstance(tool_call_in(call).arguments, dict)
