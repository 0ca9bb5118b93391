"""The most input tokens that a program's request can have."""

import json
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

from workbench.runners import prices
from workbench.runners.prices import InputBound, Usage
from workbench.steps.messages import CONVERSATION_KEYS
from workbench.steps.step import Json

# Input that the gateway cannot count, such as a PDF or a stored conversation, may fill a context.
_WHOLE_CONTEXT = 1_100_000
_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_UNCOUNTABLE = ("document", "file", "input_file", "input_audio", "item_reference")
_STORED_BY_THE_PROVIDER = ("conversation", "prompt")
# A program in a loop needs only its latest conversations remembered.
_REMEMBERED = 8


@dataclass(frozen=True)
class Measured:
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
        self._counted: deque[tuple[Measured, int]] = deque(maxlen=_REMEMBERED)
        self._responses: dict[str, int] = {}  # The tokens that continuing each brings in.

    def measure(self, body: Json) -> Measured:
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
        tokens = min(known) + self._unseen(body) + prices.PER_REQUEST
        if body.get("tools"):
            tokens += prices.FOR_TOOLS
        return Measured(model, parts, InputBound(tokens, for_an_hour))

    def learn(self, request: Measured, usage: Usage, response_id: object) -> None:
        self._counted.append((request, usage.all_input))
        self._responses[str(response_id)] = usage.all_input + usage.output

    def _tokens(self, part: Any, text: str) -> int:
        size = len(text.encode(errors="replace"))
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
        if any(map(body.get, _STORED_BY_THE_PROVIDER)):
            return _WHOLE_CONTEXT
        if previous := body.get("previous_response_id"):
            return self._responses.get(str(previous), _WHOLE_CONTEXT)
        return 0


def _tokens_in(parts: Counter[tuple[int, int]]) -> int:
    return sum(tokens * times for (_, tokens), times in parts.items())


def _is_plain_text(document: Json) -> bool:
    source = document.get("source")
    return isinstance(source, dict) and source.get("type") == "text"
