"""Keeps API keys out of everything that is stored."""

import os
import re
from collections.abc import Iterable
from typing import Any

from workbench.common.text import well_formed
from workbench.common.variables import Variables

_SECRET_NAME = re.compile(r"(API_KEY|_TOKEN|_SECRET)$")
# Shorter values are placeholders such as "ollama", and hiding them would garble replies.
SHORTEST_SECRET = 8
MASK = "[hidden key]"


def forms_of(secret: str) -> list[str]:
    """A secret, and the token in it if it is a header's value such as "Bearer TOKEN"."""
    scheme_and_token = re.fullmatch(r"[\w-]+ +(\S+)", secret)
    return [secret, scheme_and_token[1]] if scheme_and_token else [secret]


class Secrets:
    """Masks the values of the given environment variables, and of any named like a key."""

    def __init__(self, names: Iterable[str] = (), variables: Variables | None = None) -> None:
        known = (variables or Variables()).values
        named = {*names, *filter(_SECRET_NAME.search, known)}
        values = {form for name in named for form in forms_of(known.get(name, "").strip())}
        self._values = sorted(
            (v for v in values if len(v) >= SHORTEST_SECRET), key=len, reverse=True
        )

    def hide(self, text: str) -> str:
        """Replaces each key in the text with MASK."""
        for value in self._values:
            if value[:SHORTEST_SECRET] not in text:
                continue
            # A message may have been shortened in the middle of a key.
            for length in range(SHORTEST_SECRET, len(value)):
                text = text.replace(f"{value[:length]}…", MASK)
        # A lone surrogate is legal in JSON, but SQLite would refuse the paid reply that holds it.
        return self.hide_bytes(well_formed(text).encode()).decode()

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
