"""The most that a request can be billed for, whether a runner or a program wrote it."""

import json
import re
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from workbench.wire.assembler import WRONG_FORMAT, StreamError
from workbench.wire.bounded import WHOLE_CONTEXT, parts_in, tool_kind, tools_in, values_at
from workbench.wire.dialect import TIER_KEYS, Dialect
from workbench.wire.files import tokens_of_file
from workbench.wire.model import Json, Usage

# Tokens that a chat template or a provider's own preamble can add.
_PER_REQUEST, FOR_TOOLS = 40, 1000
# Keys that only say how a call is served, which the model never reads.
_UNREAD = {"model", "stream", "stream_options", "store", "metadata", "inference_geo", *TIER_KEYS}
# A cache that lasts for hours, not minutes.
_LONG_CACHE = re.compile(r'"ttl": "\d+h"')
# A program in a loop needs only its latest conversations remembered.
_REMEMBERED = 8


@dataclass(frozen=True)
class RequestBound:
    """What a request can be billed for, besides a reply of the length that it allows."""

    tokens: int  # Of input. No tokenizer makes two tokens of one byte.
    cached_for_hours: bool = False
    passes: int = 1  # How often the model may read the input, and write.
    extra_output: int = 0  # Tokens of each pass that the limit on the reply does not cover.
    # What its price may be multiplied by. The first applies if the answer does not say.
    surcharges: tuple[Decimal, ...] = (Decimal(1),)
    uncounted: str | None = None  # What is taken to fill the context window, if anything is.


@dataclass(frozen=True)
class MeasuredRequest:
    """A request as pieces, each with the most tokens that it can have."""

    model: str
    pieces: Counter[tuple[int, int]]  # A hash of each, and its tokens.
    bound: RequestBound


class Bounds:
    """Bounds the requests of one run.

    A byte is taken for a token, which is about four times too much. So what a request repeats of
    an earlier one is taken at the provider's own count of that one.
    """

    def __init__(self) -> None:
        self._counted: deque[tuple[MeasuredRequest, int]] = deque(maxlen=_REMEMBERED)
        # The tokens that each of this run's responses, and each item in one, brings in by its id.
        self._held: dict[str, int] = {}

    def measure(self, dialect: Dialect, body: Json) -> MeasuredRequest:
        pieces: Counter[tuple[int, int]] = Counter()
        uncounted: list[str] = []
        for_hours = False
        for key, value in body.items():
            if key in _UNREAD:
                continue
            has_parts = key in (dialect.conversation_key, dialect.system_key)
            has_parts = has_parts and isinstance(value, list)
            for piece in value if has_parts else [{key: value}]:
                text = json.dumps(piece, ensure_ascii=False)
                for_hours = for_hours or bool(_LONG_CACHE.search(text))
                tokens = _bytes_in(text)
                for part in parts_in(piece) if has_parts else ():
                    if (added := self._added_by(part, dialect)) == WHOLE_CONTEXT:
                        uncounted.append(f"a part of the kind `{_kind_of(part)}`")
                    tokens += added
                pieces[hash(text), tokens] += 1
        model = str(body.get("model"))
        known = [_tokens_in(pieces)]
        known += [
            counted + _tokens_in(pieces - earlier.pieces)
            for earlier, counted in self._counted
            if earlier.model == model
        ]
        unseen = self._unseen(dialect, body)
        uncounted += [name for name, tokens in unseen if tokens == WHOLE_CONTEXT]
        tokens = min(known) + sum(tokens for _, tokens in unseen) + _PER_REQUEST
        fills_context = bool(uncounted) and tokens >= WHOLE_CONTEXT
        bound = RequestBound(
            WHOLE_CONTEXT if fills_context else tokens,
            for_hours,
            dialect.passes(body),
            dialect.extra_output(body),
            dialect.surcharges(body),
            uncounted[0] if fills_context else None,
        )
        return MeasuredRequest(model, pieces, bound)

    def learn(self, request: MeasuredRequest, usage: Usage, response: Json) -> None:
        if request.bound.passes == 1:  # Or else the count is not that of the request.
            self._counted.append((request, usage.all_input))
        self._hold(response, usage)

    def recall(self, dialect: Dialect, response: Json) -> None:
        """Takes a replayed response, which the provider may still hold as it was recorded."""
        assembler = dialect.assembler(lambda kind, piece: None)
        with suppress(StreamError, *WRONG_FORMAT):
            assembler.add(response)
        if assembler.meter.usage:
            self._hold(response, assembler.meter.usage)

    def _hold(self, response: Json, usage: Usage) -> None:
        self._held |= dict.fromkeys(map(str, values_at(response, "output.id")), usage.output)
        self._held[str(response.get("id"))] = usage.all_input + usage.output

    def _added_by(self, part: Json, dialect: Dialect) -> int:
        """The tokens of a message or a content part, beyond one for each of its bytes."""
        kind = _kind_of(part)
        if kind in dialect.bounded.images:  # The bytes of its data are not tokens.
            return dialect.provider.image_tokens - len(json.dumps(part, ensure_ascii=False))
        if kind == "item_reference":
            return self._held.get(str(part.get("id")), WHOLE_CONTEXT)
        if kind == "reasoning" and not part.get("encrypted_content"):
            return self._held.get(str(part.get("id")), 0)
        if kind in dialect.bounded.texts:
            return 0
        return tokens_of_file(part, dialect.provider.image_tokens)

    def _unseen(self, dialect: Dialect, body: Json) -> list[tuple[str, int]]:
        """The input that the provider adds to a request: a name for each piece, and its tokens."""
        unseen = [
            (f"`{key}`", self._held.get(str(body[key]), WHOLE_CONTEXT))
            for key in dialect.held_keys
            if body.get(key)
        ]
        kinds = list(map(tool_kind, tools_in(body)))
        unseen += [(f"the tool `{kind}`", dialect.bounded.tools.get(kind, 0)) for kind in kinds]
        if kinds or dialect.has_schema(body):
            unseen.append(("instructions on tools and schemas", FOR_TOOLS))
        return unseen


def _kind_of(part: Json) -> str:
    untyped = "item_reference" if part.keys() - {"type"} == {"id"} else "message"
    return str(part.get("type") or untyped)


def _bytes_in(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))  # JSON can spell half of a character.


def _tokens_in(pieces: Counter[tuple[int, int]]) -> int:
    return sum(tokens * times for (_, tokens), times in pieces.items())
