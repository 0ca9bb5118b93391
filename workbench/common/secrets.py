"""Keeps keys, tokens and passwords out of everything that is stored."""

import copy
import html
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, quote_plus, unquote

from workbench.common.text import well_formed
from workbench.common.variables import Variables

# Shorter values are placeholders such as "ollama", and hiding them would garble replies.
SHORTEST_SECRET = 8
MASK = "[hidden key]"

_SECRET_NAME = re.compile(
    r"(^|_)(KEYS?|PASS|PAT|AUTH|AUTHORIZATION|CREDS|COOKIE|SALT|DSN|WEBHOOK|HEADERS)(_|\d*$)|_PWD$"
    r"|((API|ACCESS|SECRET)KEY|TOKEN|SECRETS?|PASS(WORD|WD|PHRASE)|CREDENTIALS?)(_|\d*$)"
    r"|CONN(ECTION)?_?STR",
    re.IGNORECASE,
)
# These say where a secret is or how it is used, or they are keys of another sort.
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|TYPE|METHOD|MODE|HEADER|PREFIX|HOST|DOMAIN|ENDPOINT"
    r"|LIMIT|TTL)$|(AUTH|TOKEN)_UR[IL]$|^GIT_CONFIG_KEY"
    r"|(PUBLIC|PARTITION|SORT|PRIMARY|FOREIGN|CACHE|PROJECT)_KEY$",
    re.IGNORECASE,
)
# A value such as "postgres" or "password", which ordinary text holds too.
_WORD = re.compile(r"[A-Z]?[a-z]{1,12}|[A-Z]{1,12}")
# Within any variable: a URL's password, a token as its user, or a part of a connection string.
_PART_OF_A_VALUE = re.compile(
    r"://[^\s:/@]*:(?P<password>[^\s]+)@|://([^\s:/@]{16,}|(?=[^\s:/@]*\d)[^\s:/@]{12,})@"
    r"|(?:password|pwd|secret|token|sig|(?:api|access|account)[-_]?key)=([^\s;&]+)",
    re.IGNORECASE,
)
_URL_LOGIN = re.compile(rb"""(://[^\s:/@"'<>]{0,128}:)([^\s/"'<>`,?\\]{1,256})(?=@)""")
_UNFINISHED_LOGIN = re.compile(r""":(/(/[^\s/"'<>]{0,400})?)?\Z""")
# What a manual or a program's source has in a password's place.
_PLACEHOLDER = re.compile(
    rb"[$%{\[*].*|x+|\.+|((my|your|db)[-_]?)?(pass(word|wd)?|pwd?|secret)", re.IGNORECASE
)
# What a variable holds to switch something on, or where a server asks for no key.
_NO_SECRET = re.compile(
    r".{,3}|true|false|none|null|empty|unused|dummy|fake|test|local|ollama|(en|dis)abled|required",
    re.IGNORECASE,
)
# The signs that Go, Gson and .NET write by their codes, and the case of the digits.
_ESCAPED_IN_JSON = (("<>&", "x"), ("<>&='", "x"), ("<>&'+`", "X"))
_KEPT_IN_URLS = "!*'()"  # By JavaScript.


def is_secret_name(name: str) -> bool:
    """Whether a variable is named like a key, token, password or connection string."""
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


def forms_of(secret: str) -> list[str]:
    """A secret, and the token in it if it is a header's value such as "Bearer TOKEN"."""
    scheme_and_token = re.fullmatch(r"[\w-]+ +(\S+)", secret)
    return [secret, scheme_and_token[1]] if scheme_and_token else [secret]


def is_distinctive(value: str) -> bool:
    """Whether a text that holds this value can be taken to hold the secret."""
    return len(value) >= SHORTEST_SECRET and not _WORD.fullmatch(value)


def _is_a_file(value: str) -> bool:
    """Whether a variable only says where its secret is kept."""
    with suppress(OSError):
        return value.startswith("/") and Path(value).exists()
    return False


def _secrets_in(value: str, *, is_secret: bool) -> Iterator[str]:
    for found in _PART_OF_A_VALUE.finditer(value):
        part = found[found.lastindex or 0]
        yield from (part, unquote(part))
    if is_secret:
        # A key of several lines is seldom printed with its line ends as they are.
        yield from (*forms_of(value), *re.findall(r"(?m)^\S{16,}$", value))


def _spellings(text: str) -> set[str]:
    """A text as it is, and as common libraries write it in JSON, a URL or HTML."""
    if re.fullmatch(r"[\w.-]*", text, re.ASCII):
        return {text}
    in_json = {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
    in_json |= {
        each.translate({ord(x): rf"\u{ord(x):04{digits}}" for x in signs})
        for each in in_json
        for signs, digits in _ESCAPED_IN_JSON
    }
    in_json |= {each.replace("/", r"\/") for each in in_json}
    raw = os.fsencode(text)
    in_urls = {quote(raw), quote(raw, safe=""), quote_plus(raw), quote(raw, safe=_KEPT_IN_URLS)}
    in_urls |= {re.sub("%..", lambda code: code[0].lower(), each) for each in in_urls}
    return {text, repr(text)[1:-1], html.escape(text), *in_json, *in_urls}


def _masks_for(name: str, value: str, *, is_secret: bool) -> Iterator[tuple[str, str]]:
    """Each text that would give away a secret in this variable, with what to store in its place."""
    for found in _PART_OF_A_VALUE.finditer(value):
        if found["password"]:
            yield f":{found['password']}@", f":{MASK}@"
    if is_secret and len(value) > 1 and not is_distinctive(value):
        yield f"{name}={value}", f"{name}={MASK}"
    for secret in filter(is_distinctive, _secrets_in(value, is_secret=is_secret)):
        # A service may quote another's error, or put one address in another, and so escape twice.
        for written in {twice for once in _spellings(secret) for twice in _spellings(once)}:
            yield written, MASK
        if is_distinctive(secret.lower()):  # As a grader gives the answer that it read.
            yield secret.lower(), MASK


def _is_a_plain_secret(secret: str) -> bool:
    is_a_stand_in = _NO_SECRET.fullmatch(secret) or _PLACEHOLDER.fullmatch(os.fsencode(secret))
    return not (is_distinctive(secret) or is_a_stand_in)


def _without_password(login: re.Match[bytes]) -> bytes:
    return login[0] if _PLACEHOLDER.fullmatch(login[2]) else login[1] + MASK.encode()


class Secrets:
    """Masks the given variables, any that is named like a secret, and passwords in URLs.

    A short value or a plain word is masked only after its name or in a URL, except `in_errors`.
    """

    def __init__(self, names: Iterable[str] = (), variables: Variables | None = None) -> None:
        named = set(names)
        masks: dict[str, str] = {}
        plain: set[str] = set()
        for name, written in (variables or Variables()).every_value:
            value = written.strip()
            is_secret = (name in named or is_secret_name(name)) and not _is_a_file(value)
            masks.update(_masks_for(name, value, is_secret=is_secret))
            plain.update(filter(_is_a_plain_secret, _secrets_in(value, is_secret=is_secret)))
        self._masks = dict(sorted(masks.items(), key=lambda each: -len(each[0])))
        self._plain = sorted(plain, key=len, reverse=True)
        self._words: list[str] = []  # Those that are masked wherever they stand as a whole word.

    @cached_property
    def in_errors(self) -> Self:
        """For errors and what programs print beside a reply. It masks plain words too.

        Nothing grades such a text, so it does no harm if an ordinary word is lost from it.
        """
        stricter = copy.copy(self)
        stricter._words = self._plain
        return stricter

    def hide(self, text: str) -> str:
        """Replaces each secret in the text with MASK."""
        # Most texts are keys and short values, in which nothing below would find anything.
        is_plain = text.isascii() and "@" not in text
        if is_plain and not any(map(text.__contains__, (*self._masks, *self._words))):
            return text
        for value, mask in self._masks.items():
            if mask != MASK or "…" not in text or value[:SHORTEST_SECRET] not in text:
                continue
            # A message may have been shortened in the middle of a key.
            for length in range(SHORTEST_SECRET, len(value)):
                text = text.replace(f"{value[:length]}…", MASK)
        # A lone surrogate is legal in JSON, but SQLite would refuse the paid reply that holds it.
        text = self.hide_bytes(well_formed(text).encode()).decode()
        for word in (word for word in self._words if word in text):
            alone = rf"{re.escape(MASK)}|(?<![^\W_]){re.escape(word)}(?![^\W_])"
            text = re.sub(alone, MASK, text)
        return text

    def split(self, text: str) -> tuple[str, str]:
        """Splits streamed text into what can be stored now, and an ending that may start a key."""
        text = self.hide(text)
        login = _UNFINISHED_LOGIN.search(text)
        cut = login.start() if login else len(text)
        for value in (*self._masks, *self._words):
            start = text.find(value[0], max(len(text) - len(value), 0))
            while start >= 0 and not value.startswith(text[start:]):
                start = text.find(value[0], start + 1)
            cut = min(cut, start) if start >= 0 else cut
        return text[:cut], text[cut:]

    def hide_in(self, value: Any) -> Any:
        """Masks the secrets in every string of a JSON value, its keys included."""
        if isinstance(value, dict):
            return {self.hide_in(key): self.hide_in(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.hide_in(each) for each in value]
        return self.hide(value) if isinstance(value, str) else value

    def hide_bytes(self, data: bytes) -> bytes:
        for value, mask in self._masks.items():
            data = data.replace(os.fsencode(value), os.fsencode(mask))
        return _URL_LOGIN.sub(_without_password, data)
