"""Finds the reply in a logged response or stream, whichever provider or library wrote it."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from workbench.importers.logs.record import Malformed, decoded, table, tables, word
from workbench.importers.logs.shapes import (
    is_responses_item,
    kinds_of_blocks,
    messages_in,
    role_of,
    texts_in,
)
from workbench.wire.assembler import WRONG_FORMAT, StreamError
from workbench.wire.dialect import Dialect
from workbench.wire.model import Answer, Json, ToolCall
from workbench.wire.table import DIALECTS

_HOLDERS = ("body", "message", "output", "response", "kwargs")
_TEXTS = ("completion", "text", "output_text")
# A response with one of these is no reply that a tracer has parsed.
_OF_A_RESPONSE = {"error", "choices", "usage", "status_code", "generations", "candidates"}
# The keys under which a log may keep chunks. They often hold other things, such as documents.
STREAM_KEYS = ("chunks", "response_chunks", "stream", "events")
_EVENT_LINES = ("data:", "event:")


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
        return None if response.startswith(_EVENT_LINES) else Answer(response)
    return Answer(json.dumps(value, ensure_ascii=False)) if may_be_parsed else None


def why_no_reply(response: Any) -> str:
    """A sentence for a response in which `reply_in` found nothing."""
    try:
        _reply(decoded(response, "{["))
    except UnreadableStream as error:
        return f"The reply was logged as a stream, and is left out: {error}."
    return "The logged response holds no reply that can be read."


def _reply(value: Any) -> Answer | None:
    """The reply in a response of any known shape, if it has one. Raises UnreadableStream."""
    if is_stream(value):
        return _joined(value)
    if isinstance(value, dict) and (answer := _as_sent(value)):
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


class UnreadableStream(Exception):
    """The chunks give no whole reply. The message gives the cause, in a phrase."""


def is_stream(value: Any) -> bool:
    chunks = _chunks_in(value)
    is_known = any(dialect.stream_in(chunks) for dialect in DIALECTS.values())
    return is_known or any(map(_is_another_chunk, chunks))


def _joined(stream: Any) -> Answer:
    """Joins a logged stream's chunks into the reply. Raises UnreadableStream."""
    chunks = _chunks_in(stream)
    for dialect in DIALECTS.values():
        if events := dialect.stream_in(chunks):
            return _assembled(dialect, events)
    raise UnreadableStream("only OpenAI's and Anthropic's chunks can be joined")


def _as_sent(response: Json) -> Answer | None:
    """The answer in a response that is whole, and in the very shape of one of the APIs."""
    for dialect in DIALECTS.values():
        if dialect.is_whole_response(response):
            with suppress(UnreadableStream):
                return _assembled(dialect, [response])
    return None


def _assembled(dialect: Dialect, events: list[Json]) -> Answer:
    assembler = dialect.assembler(lambda kind, piece: None)
    try:
        for event in events:
            assembler.add(event)
        answer = assembler.answer()
    except StreamError:
        raise UnreadableStream("it ends in the provider's error") from None
    except WRONG_FORMAT:
        raise UnreadableStream("one of its chunks is not in its API's format") from None
    if not (assembler.finish_reason or assembler.saw_last_event):
        raise UnreadableStream("it lacks the chunk that ends it, and may be cut short")
    return Answer(answer.text, answer.tool_calls)


def _chunks_in(value: Any) -> list[Json]:
    """The objects in a list, or in the `data:` lines of server-sent events."""
    if isinstance(value, str) and value.startswith(_EVENT_LINES):
        value = [value]
    if not isinstance(value, list):
        return []
    chunks = []
    for item in value:
        if isinstance(item, str) and item.startswith(_EVENT_LINES):
            chunks += [decoded(line.removeprefix("data:")) for line in item.split("\n")]
        else:
            chunks.append(decoded(item))
    return tables(chunks)


def _is_another_chunk(chunk: Json) -> bool:
    is_geminis = any("content" in each for each in tables(chunk.get("candidates")))
    is_ollamas = chunk.get("done") is False and (
        "role" in table(chunk.get("message")) or chunk.keys() >= {"model", "response"}
    )
    is_langchains = chunk.get("type") in ("ChatGenerationChunk", "GenerationChunk")
    is_bedrocks = "contentBlockDelta" in chunk
    return is_geminis or is_ollamas or is_langchains or is_bedrocks
