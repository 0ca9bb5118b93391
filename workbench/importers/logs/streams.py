"""Joins a reply that was logged as the chunks of a stream."""

from typing import Any

from workbench.importers.logs.dialects import blocks_in
from workbench.importers.logs.record import Json, decoded, first, table, tables, word

# The keys under which a log may keep chunks. They often hold other things, such as documents.
STREAM_KEYS = ("chunks", "response_chunks", "stream", "events")
_EVENT_LINES = ("data:", "event:")
_ANTHROPIC_EVENTS = ("message_start", "content_block_start", "content_block_delta")
_CUT_SHORT = "it lacks the chunk that ends it, and may be cut short"
_OF_ANOTHER_API = "only OpenAI's and Anthropic's chunks can be joined"


class UnreadableStream(Exception):
    """The chunks give no whole reply. The message gives the cause, in a phrase."""


def is_stream(value: Any) -> bool:
    chunks = _chunks_in(value)
    kinds = (_is_chat_chunk, _is_anthropic_event, _is_responses_event, _is_another_chunk)
    return any(is_one(chunk) for chunk in chunks for is_one in kinds)


def joined(stream: Any) -> Json:
    """The reply in the shape of one that was not streamed. Raises UnreadableStream."""
    chunks = _chunks_in(stream)
    if any(map(_is_chat_chunk, chunks)):
        return _join_chat(chunks)
    if any(map(_is_anthropic_event, chunks)):
        return _join_anthropic(chunks)
    if any(map(_is_responses_event, chunks)):
        return _final_response(chunks)
    raise UnreadableStream(_OF_ANOTHER_API)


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


def _is_chat_chunk(chunk: Json) -> bool:
    return any(isinstance(x.get("delta"), dict) for x in tables(chunk.get("choices")))


def _is_anthropic_event(chunk: Json) -> bool:
    return chunk.get("type") in _ANTHROPIC_EVENTS


def _is_responses_event(chunk: Json) -> bool:
    return word(chunk, "type").startswith("response.")


def _is_another_chunk(chunk: Json) -> bool:
    is_geminis = any("content" in each for each in tables(chunk.get("candidates")))
    is_ollamas = chunk.get("done") is False and (
        "role" in table(chunk.get("message")) or chunk.keys() >= {"model", "response"}
    )
    is_langchains = chunk.get("type") in ("ChatGenerationChunk", "GenerationChunk")
    is_bedrocks = "contentBlockDelta" in chunk
    return is_geminis or is_ollamas or is_langchains or is_bedrocks


def _join_chat(chunks: list[Json]) -> Json:
    choices = [choice for chunk in chunks for choice in tables(chunk.get("choices"))]
    choices = [choice for choice in choices if not choice.get("index")]  # The first of `n`.
    if not any(choice.get("finish_reason") for choice in choices):
        raise UnreadableStream(_CUT_SHORT)
    texts: list[str] = []
    calls: list[Json] = []
    by_index: dict[str, Json] = {}
    for delta in (table(choice.get("delta")) for choice in choices):
        blocks = blocks_in(first(delta, "content", "refusal"))
        texts += [block["text"] for block in blocks if block["type"] == "text"]
        pieces = tables(delta.get("tool_calls"))
        if not pieces and delta.get("function_call"):  # The older form.
            pieces = [{"function": delta["function_call"]}]
        for piece in pieces:
            index, call_id = word(piece, "index"), word(piece, "id")
            # Some servers give every call the same index, so a new id starts a new call too.
            if index not in by_index or call_id not in ("", by_index[index]["id"]):
                by_index[index] = {"id": call_id, "name": "", "arguments": ""}
                calls.append(by_index[index])
            _add_to_call(by_index[index], table(piece.get("function")))
    return {"role": "assistant", "content": "".join(texts), "tool_calls": calls}


def _add_to_call(call: Json, piece: Json) -> None:
    call["name"] = call["name"] or word(piece, "name")
    arguments = first(piece, "arguments") or ""
    if isinstance(arguments, str) and isinstance(call["arguments"], str):
        call["arguments"] += arguments
    elif arguments:  # The log has parsed them, so they came whole.
        call["arguments"] = arguments


def _join_anthropic(events: list[Json]) -> Json:
    if not any(event.get("type") in ("message_delta", "message_stop") for event in events):
        raise UnreadableStream(_CUT_SHORT)
    texts: list[str] = []
    calls: dict[str, Json] = {}  # By the index of their blocks.
    for event in events:
        index = word(event, "index")
        if event.get("type") == "content_block_start":
            block = table(event.get("content_block"))
            texts.append(word(block, "text"))
            if block.get("type") == "tool_use":
                calls[index] = block | {"arguments": ""}
        elif event.get("type") == "content_block_delta":
            delta = table(event.get("delta"))
            texts.append(word(delta, "text"))
            if index in calls:
                calls[index]["arguments"] += word(delta, "partial_json")
    return {"role": "assistant", "content": "".join(texts), "tool_calls": list(calls.values())}


def _final_response(events: list[Json]) -> Json:
    """The last event of the Responses API repeats the whole response."""
    for event in events:
        if event.get("type") in ("response.completed", "response.incomplete"):
            return table(event.get("response"))
    raise UnreadableStream(_CUT_SHORT)
