"""The most input tokens that a request can have."""

import json
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

from workbench.wire.model import Json, ModelRequest, Usage
from workbench.wire.reading import CONVERSATION_KEYS
from workbench.wire.table import DIALECTS

# Tokens that a chat template or a provider's own preamble can add.
_PER_MESSAGE, _PER_REQUEST, FOR_TOOLS = 8, 40, 1000
_READ_BY_THE_MODEL = ("tools", "functions", "response_format", "output_config", "text")
# Input that the gateway cannot count, such as a PDF or a stored conversation, may fill a context.
_WHOLE_CONTEXT = 1_100_000
_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_UNCOUNTABLE = ("document", "file", "input_file", "input_audio", "item_reference")
_HELD_KEYS = {key for each in DIALECTS.values() for key in each.held_keys}
# A program in a loop needs only its latest conversations remembered.
_REMEMBERED = 8


@dataclass(frozen=True)
class InputBound:
    """The most input tokens that a request can have. No tokenizer makes two tokens of one byte."""

    tokens: int
    cached_for_an_hour: bool = False


def input_bound(request: ModelRequest, per_image: int) -> InputBound:
    params = request.params
    texts = [request.system, *(turn["content"] for turn in request.turns)]
    extras = [params.get(key) for key in _READ_BY_THE_MODEL]
    extras += [turn.get(key) for turn in request.turns for key in ("tool_calls", "extra", "echo")]
    extras.append(request.reply_schema)
    tokens = sum(_bytes_in(text) + _PER_MESSAGE for text in texts)
    tokens += sum(len(json.dumps(extra)) for extra in extras if extra)
    tokens += _PER_REQUEST + per_image * len(request.images)
    if "tools" in params or request.reply_schema:
        tokens += FOR_TOOLS
    return InputBound(tokens, '"1h"' in json.dumps([params, extras]))


@dataclass(frozen=True)
class MeasuredRequest:
    """A request as parts, each with the most tokens that it can have."""

    model: str
    parts: Counter[tuple[int, int]]  # A hash of each, and its tokens.
    bound: InputBound


class Bounds:
    """Bounds the requests of one run.

    A byte is taken for a token, which is about four times too much. So what a request repeats of
    an earlier one is taken at the provider's own count of that one.
    """

    def __init__(self, image_tokens: int) -> None:
        self._image_tokens = image_tokens
        self._counted: deque[tuple[MeasuredRequest, int]] = deque(maxlen=_REMEMBERED)
        self._responses: dict[str, int] = {}  # The tokens that continuing each brings in.

    def measure(self, body: Json) -> MeasuredRequest:
        parts: Counter[tuple[int, int]] = Counter()
        for_an_hour = False
        for key, value in body.items():
            listed = key in CONVERSATION_KEYS and isinstance(value, list)
            for part in value if listed else [{key: value}]:
                text = json.dumps(part, ensure_ascii=False)
                for_an_hour = for_an_hour or '"ttl": "1h"' in text
                parts[hash(text), self._tokens(part, text)] += 1
        model = str(body.get("model"))
        known = [_tokens_in(parts)]
        known += [
            counted + _tokens_in(parts - earlier.parts)
            for earlier, counted in self._counted
            if earlier.model == model
        ]
        tokens = min(known) + self._unseen(body) + _PER_REQUEST
        if body.get("tools"):
            tokens += FOR_TOOLS
        return MeasuredRequest(model, parts, InputBound(tokens, for_an_hour))

    def learn(self, request: MeasuredRequest, usage: Usage, response_id: object) -> None:
        self._counted.append((request, usage.all_input))
        self._responses[str(response_id)] = usage.all_input + usage.output

    def _tokens(self, part: Any, text: str) -> int:
        size = _bytes_in(text)
        return size + self._attached(part) if '"type"' in text else size

    def _attached(self, value: Any) -> int:
        """What pictures and files add, less the bytes of their data, which are not tokens."""
        if isinstance(value, list):
            return sum(map(self._attached, value))
        if not isinstance(value, dict):
            return 0
        if value.get("type") in _IMAGES:
            return self._image_tokens - len(json.dumps(value, ensure_ascii=False))
        if value.get("type") in _UNCOUNTABLE and not _is_plain_text(value):
            return _WHOLE_CONTEXT
        return sum(self._attached(value.get(key)) for key in ("content", "output"))

    def _unseen(self, body: Json) -> int:
        """What the input that the provider holds adds. Only this run's responses are known."""
        held = (
            self._responses.get(str(body[x]), _WHOLE_CONTEXT) for x in _HELD_KEYS if body.get(x)
        )
        return max(held, default=0)


def _bytes_in(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))  # JSON can spell half of a character.


def _tokens_in(parts: Counter[tuple[int, int]]) -> int:
    return sum(tokens * times for (_, tokens), times in parts.items())


def _is_plain_text(document: Json) -> bool:
    source = document.get("source")
    return isinstance(source, dict) and source.get("type") == "text"
