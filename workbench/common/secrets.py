"""Keeps API keys out of everything that is stored."""

import os
import re
from collections.abc import Iterable
from typing import Any

_SECRET_NAME = re.compile(r"(API_KEY|_TOKEN|_SECRET)$")
# Shorter values are placeholders such as "ollama", and hiding them would garble replies.
_SHORTEST = 8
MASK = "[hidden key]"


class Secrets:
    def __init__(self, variables: Iterable[str] = ()) -> None:
        names = {*variables, *filter(_SECRET_NAME.search, os.environ)}
        values = {os.environ.get(name, "").strip() for name in names}
        self._values = sorted((v for v in values if len(v) >= _SHORTEST), key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in (each for each in self._values if each[:_SHORTEST] in text):
            # A message may have been shortened in the middle of a key.
            for length in range(_SHORTEST, len(value)):
                text = text.replace(f"{value[:length]}…", MASK)
        # A lone surrogate is legal in JSON, but SQLite would refuse the paid reply that holds it.
        return self.hide_bytes(text.encode(errors="replace")).decode()

    def split(self, text: str) -> tuple[str, str]:
        """For a stream: what can be stored now, and an ending that may be the start of a key."""
        text = self.hide(text)
        starts = (n for v in self._values for n in range(1, len(v)) if text.endswith(v[:n]))
        cut = len(text) - max(starts, default=0)
        return text[:cut], text[cut:]

    def hide_in(self, value: Any) -> Any:
        """In every string of a JSON value."""
        if isinstance(value, dict):
            return {key: self.hide_in(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.hide_in(each) for each in value]
        return self.hide(value) if isinstance(value, str) else value

    def hide_bytes(self, data: bytes) -> bytes:
        for value in self._values:
            data = data.replace(os.fsencode(value), MASK.encode())
        return data
