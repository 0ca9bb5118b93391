"""Gives text that reads the same one spelling, such as é as one character or as e and an accent."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

_APOSTROPHE = re.compile(r"(?<=\w)[’‘ʼ](?=\w)")
_UNBREAKABLE = str.maketrans("\u00a0\u202f\u2010\u2011", "  --")


def normal(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def caseless(text: str) -> str:
    """The same for texts that differ only in letter case, such as straße and STRASSE."""
    return normal(unicodedata.normalize("NFD", text).casefold())


def normal_json(value: Any, spelling: Callable[[str], str] = normal) -> Any:
    """A JSON value with every string and key in its normal form, or in another `spelling`."""
    if isinstance(value, dict):
        return {spelling(key): normal_json(each, spelling) for key, each in value.items()}
    if isinstance(value, list):
        return [normal_json(each, spelling) for each in value]
    return spelling(value) if isinstance(value, str) else value


def plain_marks(text: str) -> str:
    """The text with the apostrophes, spaces and hyphens that a keyboard types, in their places."""
    return _APOSTROPHE.sub("'", text).translate(_UNBREAKABLE)


def plain_spelling(text: str) -> str:
    return plain_marks(normal(text))
