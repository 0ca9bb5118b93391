"""Reads a JSON list of chat messages, as chat APIs take them, into turns."""

import json
import re
from itertools import pairwise
from typing import Any

from workbench.common.text import well_formed
from workbench.wire.model import Turn
from workbench.wire.provider_fields import KNOWN, checked_extra, known_in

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
    turns = tuple(map(_turn, messages))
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
    turn: Turn = {"role": role, "content": well_formed(_text(message.get("content")))}
    if message.get("tool_calls"):
        turn["tool_calls"] = _tool_calls(message["tool_calls"])
    if role == "tool":
        turn["tool_call_id"] = str(message["tool_call_id"])
    if extra := _extra(message):
        turn["extra"] = extra
    return turn


def _extra(message: dict[str, Any]) -> dict[str, Any]:
    try:
        return checked_extra(known_in(message))
    except ValueError as error:
        raise NotAChat(f"a message's {error}") from None


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    try:
        return "\n".join(part["text"] for part in content)
    except (KeyError, TypeError):
        raise NotAChat("a message's `content` is not all text") from None


def _tool_calls(calls: Any) -> list[dict[str, Any]]:
    """Reads OpenAI's form, which nests a `function`, and the flat form of a case's `turns`."""
    found = []
    try:
        for call in calls:
            function = call.get("function", call)
            arguments = function.get("arguments") or {}
            if isinstance(arguments, str):
                arguments = json.loads(arguments)
            found.append({"id": call["id"], "name": function["name"], "arguments": {**arguments}})
            if extra := _extra(call):
                found[-1]["extra"] = extra
    except (AttributeError, KeyError, TypeError, ValueError):
        raise NotAChat("a tool call lacks its `id`, its name or JSON arguments") from None
    return found
