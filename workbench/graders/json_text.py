"""Reads JSON strictly, and finds where the objects and arrays in a text end."""

import json
import re
from typing import Any, NoReturn

from workbench.scenario.keys.json_paths import SCALAR
from workbench.scenario.templates.values import Number

OPENING = re.compile(r"[\[{]")
_TOKEN = re.compile(rf"[ \t\n\r]*+([\[\]{{}},:]|{SCALAR})")
_VALUE_STARTS = '[{"-0123456789tfn'
_CLOSED = "closed"
# JSON's grammar as a state machine: from a state, by the next token's first character, to the next.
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
    """The text is not the JSON that was wanted. The message says why, in a phrase."""


def parse(text: str, *, numbers_as_written: bool = False) -> Any:
    number = Number if numbers_as_written else float
    try:
        return json.loads(text, parse_float=number, parse_constant=_refuse)
    except RecursionError:
        raise NotJson("JSON nested too deeply to read") from None
    except ValueError as error:
        raise NotJson(f"not JSON: {error}") from error


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no JSON value")


def last_container(text: str) -> slice | None:
    """Where the last complete object or array in the text lies."""
    closings, last, at = Closings(text), None, 0
    while opening := OPENING.search(text, at):
        start = opening.start()
        if end := closings.end_of(start):
            last = slice(start, end)
        at = end or start + 1
    return last


class Closings:
    """Finds where brackets close, in linear time. A parser tried at each would be quadratic."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._ends: dict[int, int | None] = {}

    def end_of(self, start: int) -> int | None:
        """The end of the object or array that starts here, or None if it is not valid JSON."""
        if start not in self._ends:
            self._scan(start)
        return self._ends[start]

    def _scan(self, start: int) -> None:
        """Notes the end of this bracket and of each one inside it."""
        starts, states, at = [start], [self._text[start]], start + 1
        while starts and (token := _TOKEN.match(self._text, at)):
            first, at = token[1][0], token.end()
            if not (state := _GRAMMAR[states[-1]].get(first)):
                break
            states[-1] = state
            if state == _CLOSED:
                self._ends[starts.pop()] = at
                states.pop()
            elif first in "[{":
                starts.append(at - 1)
                states.append(first)
        self._ends.update(dict.fromkeys(starts))
