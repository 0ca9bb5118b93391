"""Finds what each request repeats of earlier ones, without comparing it with them all."""

import json
from dataclasses import dataclass, field
from typing import Any

# Shorter values are written out again, which is easier to read.
_WORTH_SHARING = 200


@dataclass
class _Start:
    """A start of a list that has been seen, with each item that has followed it."""

    step: int = 0  # The first whose list starts so.
    items: int = 0
    size: int = 0  # As JSON.
    whole_in: int = 0  # The first step whose list is just this.
    next: dict[str, "_Start"] = field(default_factory=dict)


class EarlierValues:
    """The values that one key of the requests has had so far."""

    def __init__(self) -> None:
        self._root = _Start()
        self._others: dict[str, int] = {}  # The first step with each value that is no list.
        self._last: tuple[list[Any], _Start] = [], self._root
        self._texts: dict[int, tuple[Any, str]] = {}  # By identity, since requests share items.

    def add(self, step: int, value: Any) -> tuple[int, int | None] | None:
        """Notes a step's value, and returns any earlier step that it repeats.

        With it comes how many of that step's items it starts with, or None for the whole value.
        """
        if not isinstance(value, list):
            first = self._others.setdefault(text := self._text(value), step)
            return (first, None) if first != step and len(text) >= _WORTH_SHARING else None
        last, at = self._last
        if value[: len(last)] != last:  # Most requests go on from the one before.
            at = self._root
        shared = at
        for item in value[at.items :]:
            if (text := self._text(item)) in at.next:
                shared = at.next[text]
            at = at.next.setdefault(text, _Start(step, at.items + 1, at.size + len(text) + 2))
        self._last, at.whole_in = (value, at), at.whole_in or step
        if at.size < _WORTH_SHARING or not shared.items:
            return None
        return (shared.step, shared.items) if at.whole_in == step else (at.whole_in, None)

    def _text(self, value: Any) -> str:
        if id(value) not in self._texts:
            self._texts[id(value)] = value, json.dumps(value)
        return self._texts[id(value)][1]
