"""Finds the reply in a logged response, whichever provider or library wrote it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from workbench.importers.logs.dialects import (
    is_responses_item,
    kinds_of_blocks,
    messages_in,
    role_of,
)
from workbench.importers.logs.record import Json, Malformed, decoded, word
from workbench.importers.logs.streams import STREAM_KEYS, UnreadableStream, is_stream, joined
from workbench.steps.step import ToolCall

_HOLDERS = ("body", "message", "output", "response", "kwargs")
_TEXTS = ("completion", "text", "output_text")
# A response with one of these is no reply that a tracer has parsed.
_OF_A_RESPONSE = {"error", "choices", "usage", "status_code", "generations", "candidates"}


@dataclass(frozen=True)
class LoggedReply:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()

    @property
    def as_graded(self) -> str:
        """The text and the tool calls, in the form that a runner gives to graders."""
        return "\n".join(filter(None, [self.text, *(call.line for call in self.tool_calls)]))

    def masked(self, hide: Callable[[Any], Any]) -> "LoggedReply":
        """The same with `hide` applied to its text, and to each call's arguments as JSON."""
        calls = (replace(call, arguments=hide(call.arguments)) for call in self.tool_calls)
        return LoggedReply(hide(self.text), tuple(calls))


def reply_in(response: Any, *, may_be_parsed: bool = False) -> LoggedReply | None:
    """The reply, or None if none can be read.

    With `may_be_parsed`, JSON of no known shape is a reply that was written as JSON.
    """
    value = decoded(response, "{[")
    try:
        if found := _reply(value):
            return found
    except UnreadableStream:
        return None
    start = value[0] if isinstance(value, list) and value else value
    is_a_response = isinstance(start, dict) and bool(start.keys() & _OF_A_RESPONSE)
    if is_a_response or value in (None, "", [], {}):
        return None
    if isinstance(response, str):
        return None if response.startswith(("data:", "event:")) else LoggedReply(response)
    return LoggedReply(json.dumps(value, ensure_ascii=False)) if may_be_parsed else None


def why_no_reply(response: Any) -> str:
    """A sentence for a response in which `reply_in` found nothing."""
    try:
        _reply(decoded(response, "{["))
    except UnreadableStream as error:
        return f"The reply was logged as a stream, and is left out: {error}."
    return "The logged response holds no reply that can be read."


def as_reply(text: str, calls: list[Json]) -> LoggedReply:
    parsed = (ToolCall.parsed(str(x["name"]), x["arguments"], x["id"]) for x in calls)
    return LoggedReply(text, tuple(parsed))


def _reply(value: Any) -> LoggedReply | None:
    """Raises UnreadableStream."""
    if is_stream(value):
        return _reply(joined(value))
    match value:
        case {"choices": [choice, *_]} | {"generations": [[choice, *_], *_] | [choice, *_]}:
            return _reply(choice)
        case {"candidates": [choice, *_]} | {"messages": [*_, choice]}:
            return _reply(choice)
        case {"content": {"parts": list()} as said}:
            return _said([{"role": "assistant", **said}])
        case dict() if role_of(value) or is_responses_item(value):
            return _said([value])
        case {"content": str() | list()} | {"tool_calls": [_, *_]}:
            return _said([{**value, "role": "assistant"}])
        case [dict(), *_]:
            return _in_a_list(value)
        case dict():
            return _held_by(value)
    return None


def _in_a_list(items: list[Any]) -> LoggedReply | None:
    """The items of one response, several choices, or a conversation that ends in the reply."""
    if not all(isinstance(item, dict) for item in items):
        return None
    items = [{"role": "assistant", **x} if x.get("type") == "message" else x for x in items]
    if all(is_responses_item(x) or role_of(x) == "assistant" for x in items):
        return _said(items[:1] if all("finish_reason" in item for item in items) else items)
    if all("type" in item for item in items) and kinds_of_blocks(items):
        return _said([{"role": "assistant", "content": items}])
    if role_of(items[-1]):
        return _said(items[-1:])
    return _reply(items[0]) if items[0].keys() & {"message", "finish_reason"} else None


def _held_by(value: Json) -> LoggedReply | None:
    for key in _HOLDERS:
        if found := _reply(decoded(value.get(key), "{[")):
            return found
    for key in (*_TEXTS, "body", "output"):
        is_alone = len(value) == 1 or key == "body" or value.keys() & {"finish_reason", "type"}
        if is_alone and isinstance(value.get(key), str):
            return reply_in(value[key])
    for key in STREAM_KEYS:
        if is_stream(value.get(key)):
            return _reply(value[key])
    return None


def _said(items: list[Json]) -> LoggedReply | None:
    try:
        messages = messages_in(items)
    except Malformed:
        return None
    if any(message.role != "assistant" for message in messages):
        return None
    texts = [block["text"] for each in messages for block in each.blocks if block["type"] == "text"]
    texts += [word(item, "refusal") for item in items]
    return as_reply("".join(texts), [call for each in messages for call in each.calls])
