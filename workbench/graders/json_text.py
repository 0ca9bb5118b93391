"""Reads JSON from a reply: strictly, or by finding it among other text."""

import json
import re
from typing import Any, NoReturn

from workbench.scenario.json_paths import SCALAR

_OPENING = re.compile(r"[\[{]")
_TOKEN = re.compile(rf"[ \t\n\r]*+([\[\]{{}},:]|{SCALAR})")
_VALUE_STARTS = '[{"-0123456789tfn'
_CLOSED = "closed"
# JSON's grammar: from what an open bracket has seen, by a token's first character, to what it has.
_GRAMMAR = {
    "[": {**dict.fromkeys(_VALUE_STARTS, "element"), "]": _CLOSED},
    "element": {",": "element,", "]": _CLOSED},
    "element,": dict.fromkeys(_VALUE_STARTS, "element"),
    "{": {'"': "key", "}": _CLOSED},
    "key": {":": "key:"},
    "key:": dict.fromkeys(_VALUE_STARTS, "member"),
    "member": {",": "member,", "}": _CLOSED},
    "member,": {'"': "key"},
}


class NotJson(Exception):
    """Says why, in a phrase."""


def parse(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse)
    except RecursionError:
        raise NotJson("JSON nested too deeply to read") from None
    except ValueError as error:
        raise NotJson(f"not JSON: {error}") from None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no JSON value")


def extract(text: str) -> str:
    """The whole text if it is JSON, else the last complete object or array in it."""
    try:
        parse(text)
    except NotJson:
        if not (found := last_container(text)):
            raise NotJson("no complete JSON object or array") from None
        return text[found]
    return text


def last_container(text: str) -> slice | None:
    """Linear, where trying a parser at each bracket is quadratic on a reply that was cut off."""
    ends: dict[int, int | None] = {}
    last, at = None, 0
    while opening := _OPENING.search(text, at):
        start = opening.start()
        if start not in ends:
            _scan(text, start, ends)
        if end := ends[start]:
            last = slice(start, end)
        at = end or start + 1
    return last


def _scan(text: str, start: int, ends: dict[int, int | None]) -> None:
    """Notes where this bracket and each one inside it closes, or None if it never validly does."""
    starts, states, at = [start], [text[start]], start + 1
    while starts and (token := _TOKEN.match(text, at)):
        first, at = token[1][0], token.end()
        if not (state := _GRAMMAR[states[-1]].get(first)):
            break
        states[-1] = state
        if state == _CLOSED:
            ends[starts.pop()] = at
            states.pop()
        elif first in "[{":
            starts.append(at - 1)
            states.append(first)
    ends.update(dict.fromkeys(starts))
