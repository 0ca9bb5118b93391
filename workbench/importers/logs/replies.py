"""Finds the reply in a logged response, whichever provider or library wrote it."""

import json
from collections.abc import Callable
from typing import Any

from workbench.importers.logs.record import Malformed, decoded, word
from workbench.importers.logs.shapes import (
    is_responses_item,
    kinds_of_blocks,
    messages_in,
    role_of,
    texts_in,
)
from workbench.importers.logs.streams import (
    STREAM_KEYS,
    UnreadableStream,
    as_sent,
    is_stream,
    joined,
)
from workbench.wire.model import Answer, Json, ToolCall

_HOLDERS = ("body", "message", "output", "response", "kwargs")
_TEXTS = ("completion", "text", "output_text")
# A response with one of these is no reply that a tracer has parsed.
_OF_A_RESPONSE = {"error", "choices", "usage", "status_code", "generations", "candidates"}


def masked(answer: Answer, hide: Callable[[Any], Any]) -> Answer:
    """The answer with `hide` applied to its text, and to each call's parts as JSON."""
    calls = (ToolCall(hide(x.name), hide(x.arguments), hide(x.id)) for x in answer.tool_calls)
    return Answer(hide(answer.text), tuple(calls))


def reply_in(response: Any, *, may_be_parsed: bool = False) -> Answer | None:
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
        return None if response.startswith(("data:", "event:")) else Answer(response)
    return Answer(json.dumps(value, ensure_ascii=False)) if may_be_parsed else None


def why_no_reply(response: Any) -> str:
    """A sentence for a response in which `reply_in` found nothing."""
    try:
        _reply(decoded(response, "{["))
    except UnreadableStream as error:
        return f"The reply was logged as a stream, and is left out: {error}."
    return "The logged response holds no reply that can be read."


def _reply(value: Any) -> Answer | None:
    """Raises UnreadableStream."""
    if is_stream(value):
        return joined(value)
    if isinstance(value, dict) and (answer := as_sent(value)):
        return answer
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


def _in_a_list(items: list[Any]) -> Answer | None:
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


def _held_by(value: Json) -> Answer | None:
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


def _said(items: list[Json]) -> Answer | None:
    try:
        messages = messages_in(items)
    except Malformed:
        return None
    if any(message.role != "assistant" for message in messages):
        return None
    texts = [text for each in messages for text in texts_in(each)]
    texts += [word(item, "refusal") for item in items]
    return Answer("".join(texts), tuple(call for each in messages for call in each.tool_calls))
