"""OpenAI's embeddings, which other servers speak too. The gateway only passes such calls on."""

import base64
import json
import struct
import zlib
from collections.abc import Iterator
from typing import Any, TypeGuard

from workbench.wire.assembler import Assembler, StreamError
from workbench.wire.bounded import Bounded
from workbench.wire.dialect import Dialect, Event
from workbench.wire.model import Answer, Json, ModelRequest, Usage, is_count
from workbench.wire.providers import OPENAI

# A recorded vector has this key in place of a list of numbers, which takes twice the room.
_DEFLATED = "deflated"
# These do not change a vector.
_NO_BEARING = ("encoding_format", "user")
_BOUNDED = Bounded(
    fields={
        *("model", "input", "dimensions", *_NO_BEARING),
        # Those of Mistral, Voyage, Jina, NVIDIA, OpenRouter and vLLM.
        *("output_dimension", "output_dtype", "input_type", "truncation", "truncate", "task"),
        *("normalized", "embedding_type", "provider", "truncate_prompt_tokens"),
    },
    tools={},
    texts=set(),
    images=set(),
    counts={"prompt_tokens", "total_tokens", "cost"},
)


class EmbeddingsAssembler(Assembler):
    def add(self, event: Json) -> None:
        if error := event.get("error"):
            raise StreamError(error)
        self.model, usage = event.get("model"), event.get("usage") or {}
        counts = filter(is_count, map(usage.get, ("prompt_tokens", "total_tokens")))
        tokens = max(counts, default=0)  # A server that gives 0 does not count.
        self.meter.read_usage(Usage(tokens) if tokens else None, usage.get("cost"), final=True)
        self._response = event | {"data": [_compact(item) for item in event["data"]]}
        self._note_finish_reason("stop")

    def answer(self) -> Answer:
        return self._answer_with([], [], None)

    def response(self) -> Json:
        return self._response


class EmbeddingsDialect(Dialect):
    name, provider, path, assembler = "embeddings", OPENAI, "/embeddings", EmbeddingsAssembler
    bounded, schema_paths, limit_keys = _BOUNDED, (), ()

    def limit_key(self, host: str) -> str:
        return ""  # There is no reply to limit.

    def as_replayed(self, response: Json, body: Json) -> Json:
        wants_base64 = body.get("encoding_format") == "base64"
        return response | {"data": [_restored(x, wants_base64) for x in response["data"]]}

    def body(self, request: ModelRequest) -> Json:
        raise TypeError("An embedding is no conversation.")

    def response_for(self, answer: Answer, step: int) -> Json:
        raise TypeError("An embedding is replayed only from its own vectors.")

    def events(self, response: Json, body: Json) -> Iterator[Event]:
        yield Event(json.dumps(response))

    def stream_in(self, chunks: list[Json]) -> list[Json]:
        return []


EMBEDDINGS = EmbeddingsDialect()


def as_recorded(body: Json) -> Json:
    """A request with its `input` as a list, and with each array of tokens as one line."""
    given = body.get("input")
    items = given if isinstance(given, list) and not _is_tokens(given) else [given]
    return body | {
        "input": [{"tokens": " ".join(map(str, x))} if _is_tokens(x) else x for x in items]
    }


def question_of(recorded: Json) -> str:
    """All in a recorded request that its vectors depend on."""
    return json.dumps({k: v for k, v in recorded.items() if k not in _NO_BEARING}, sort_keys=True)


def inputs_of(recorded: Json) -> Iterator[str]:
    """What a recorded request embeds, as a person reads it."""
    for item in recorded.get("input", ()):
        if isinstance(item, dict) and isinstance(tokens := item.get("tokens"), str):
            yield f"({len(tokens.split()):,} tokens, sent as numbers)"
        else:
            yield item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)


def _is_tokens(value: Any) -> TypeGuard[list[int]]:
    return isinstance(value, list) and bool(value) and all(type(each) is int for each in value)


def _compact(item: Json) -> Json:
    """Keeps every digit, since a replay must rank a program's documents as the recording did."""
    vector = item["embedding"]
    if isinstance(vector, str):
        return item
    packed = zlib.compress(json.dumps(vector, separators=(",", ":")).encode(), level=1)
    rest = {key: value for key, value in item.items() if key != "embedding"}
    return rest | {_DEFLATED: base64.b64encode(packed).decode()}


def _restored(item: Json, wants_base64: bool) -> Json:
    """Numbers are given as they came, as a server that ignores `encoding_format` gives them."""
    item = dict(item)
    if _DEFLATED in item:
        item["embedding"] = json.loads(zlib.decompress(base64.b64decode(item.pop(_DEFLATED))))
    elif isinstance(item["embedding"], str) and not wants_base64:
        floats = struct.iter_unpack("<f", base64.b64decode(item["embedding"]))
        item["embedding"] = [number for (number,) in floats]
    return item


def only_text(request: Json) -> str:
    """The text that a request embeds. It is empty if there are several, or only tokens."""
    given = request.get("input")
    text = given[0] if isinstance(given, list) and len(given) == 1 else given
    return text if isinstance(text, str) else ""
