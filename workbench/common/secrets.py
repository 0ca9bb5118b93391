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
    """Masks the values of the given environment variables, and of any named like a key."""

    def __init__(self, variables: Iterable[str] = ()) -> None:
        names = {*variables, *filter(_SECRET_NAME.search, os.environ)}
        values = {os.environ.get(name, "").strip() for name in names}
        self._values = sorted((v for v in values if len(v) >= _SHORTEST), key=len, reverse=True)

    def hide(self, text: str) -> str:
        """Replaces each key in the text with MASK."""
        for value in self._values:
            if value[:_SHORTEST] not in text:
                continue
            # A message may have been shortened in the middle of a key.
            for length in range(_SHORTEST, len(value)):
                text = text.replace(f"{value[:length]}…", MASK)
        # A lone surrogate is legal in JSON, but SQLite would refuse the paid reply that holds it.
        return self.hide_bytes(text.encode(errors="replace")).decode()

    def split(self, text: str) -> tuple[str, str]:
        """Splits streamed text into what can be stored now, and an ending that may start a key."""
        text = self.hide(text)
        held_back = 0
        for value in self._values:
            for length in range(1, len(value)):
                if text.endswith(value[:length]):
                    held_back = max(held_back, length)
        cut = len(text) - held_back
        return text[:cut], text[cut:]

    def hide_in(self, value: Any) -> Any:
        """Masks the keys in every string of a JSON value."""
        if isinstance(value, dict):
            return {key: self.hide_in(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.hide_in(each) for each in value]
        return self.hide(value) if isinstance(value, str) else value

    def hide_bytes(self, data: bytes) -> bytes:
        for value in self._values:
            data = data.replace(os.fsencode(value), MASK.encode())
        return data
