"""Reads a reply that was logged as a provider sent it: whole, or as the chunks of a stream."""

from contextlib import suppress
from typing import Any

from workbench.importers.logs.record import decoded, table, tables
from workbench.wire.assembler import WRONG_FORMAT, StreamError
from workbench.wire.dialect import Dialect
from workbench.wire.model import Answer, Json
from workbench.wire.table import DIALECTS

# The keys under which a log may keep chunks. They often hold other things, such as documents.
STREAM_KEYS = ("chunks", "response_chunks", "stream", "events")
_EVENT_LINES = ("data:", "event:")


class UnreadableStream(Exception):
    """The chunks give no whole reply. The message gives the cause, in a phrase."""


def is_stream(value: Any) -> bool:
    chunks = _chunks_in(value)
    is_known = any(dialect.stream_in(chunks) for dialect in DIALECTS.values())
    return is_known or any(map(_is_another_chunk, chunks))


def joined(stream: Any) -> Answer:
    """Raises UnreadableStream."""
    chunks = _chunks_in(stream)
    for dialect in DIALECTS.values():
        if events := dialect.stream_in(chunks):
            return _assembled(dialect, events)
    raise UnreadableStream("only OpenAI's and Anthropic's chunks can be joined")


def as_sent(response: Json) -> Answer | None:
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
