"""Gathers the fields of a streamed chat message that its provider wants back with the next step."""

import json
from collections.abc import Mapping
from typing import Any

from workbench.runners.base import Reply
from workbench.scenario.keys.provider_fields import known_in
from workbench.steps.step import Json

# The keys of a reasoning block whose text arrives in pieces.
_STREAMED = ("text", "summary", "thinking")
_THINKING = ("reasoning", "reasoning_content")


class ChatEcho:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._pieces: dict[str, list[Any]] = {}

    def read(self, delta: Mapping[str, Any]) -> None:
        for name, value in known_in(delta).items():
            if name not in _THINKING:  # The reader counts that.
                self._reply.count_unseen(json.dumps(value))
            # DeepSeek wants even an empty `reasoning_content` back.
            if value or name not in self._pieces:
                self._pieces.setdefault(name, []).append(value)

    @property
    def fields(self) -> Json:
        return {name: _joined(pieces) for name, pieces in self._pieces.items()}


def _joined(pieces: list[Any]) -> Any:
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    if all(isinstance(piece, list) for piece in pieces):
        return _whole_blocks([block for piece in pieces for block in piece])
    return pieces[-1]


def _whole_blocks(pieces: list[Json]) -> list[Json]:
    """Joins the pieces of each reasoning block. A signature ends one."""
    blocks: list[Json] = []
    for piece in pieces:
        last = blocks[-1] if blocks else {}
        key = next((each for each in _STREAMED if each in last), None)
        is_same = all(last.get(each) == piece.get(each) for each in ("type", "index"))
        if key and is_same and not last.get("signature"):
            text = (last[key] or "") + (piece.get(key) or "")
            last |= {name: value for name, value in piece.items() if value} | {key: text}
        else:
            blocks.append(dict(piece))
    return blocks
