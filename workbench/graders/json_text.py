"""Reads the JSON in a reply: strictly, or where a reader would find it among other text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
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

# How a bracket starts when it was meant as JSON, even with the wrong quotes or a comment.
_MEANT_AS_JSON = re.compile(
    rf"""\{{\s*+(?:["'“]|/[/*]|\w++\s*+:)|\[\s*+(?:(?:{SCALAR})\s*+,\s*+)*+(?:["'{{]|\[|//)"""
)
# In broken JSON: a string, a bracket, or what ends it unclosed: a fence or a line of prose.
_LOOSE_TOKEN = re.compile(
    r'"(?:[^"\\\n]|\\.)*+"|(?P<open>[\[{])|(?P<close>[\]}])'
    r"|(?P<end>```|\n(?=[^\W\d][^\s:]*+,? [^\s:]|[^\W\d]++:[ \t]*+\n))"
)
_HAS_A_VALUE = re.compile(r"[:,]\s*\S")
_AFTER_A_KEY = re.compile(r'(?:^|[,{])\s*"[^"\n]*"\s*:\s*\Z')
_CITATION = re.compile(r"\[[1-9]\d{0,2}(?P<several>(?:, ?[1-9]\d{0,2})+)?\]")
_BLANK = re.compile(r"\[ *\]|\{ *\}")
_SENTENCE_GOES_ON = re.compile(r"`?(?:\)|[,;]? \w\w+[ .,)])")
_NEAR = 200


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


@dataclass(frozen=True)
class _Candidate:
    """An object or array that lies inside no other."""

    text: str
    whole: bool
    before: str  # The text just before it, and just after.
    after: str

    @property
    def words_before(self) -> str:
        return self.before.rpartition("\n")[2].strip(" \t\r`*").removeprefix("json")

    @property
    def words_after(self) -> str:
        return self.after.partition("\n")[0].strip(" \t\r`*.")

    @property
    def fenced(self) -> bool:
        opened = self.before.rstrip().lower().endswith(("```", "```json"))
        return opened and self.after.lstrip().startswith("```")

    @property
    def stands_alone(self) -> bool:
        return self.fenced or not (self.words_before or self.words_after)

    @property
    def presented(self) -> bool:
        """Whether it stands alone, or ends its line after a colon, as in `Answer: {…}`."""
        return self.stands_alone or (self.words_before.endswith(":") and not self.words_after)

    @property
    def may_be_prose(self) -> bool:
        """Whether it looks like a citation, an index or a tick box."""
        if self.fenced:
            return False
        if _BLANK.fullmatch(self.text):
            return self.text == "[ ]" or bool(_SENTENCE_GOES_ON.match(self.after))
        is_index = self.text == "[0]" and re.search(r"\w\w\Z", self.before)
        return bool(is_index or _CITATION.fullmatch(self.text))

    @property
    def may_be_a_list(self) -> bool:
        """Whether what looks like prose can be the answer, when nothing else is."""
        citation = _CITATION.fullmatch(self.text)
        return self.presented or self.text == "[]" or bool(citation and citation["several"])


def extract(text: str) -> str:
    """The whole text if it is JSON, else the object or array that answers. Raises NotJson."""
    try:
        parse(text)
    except NotJson:
        answer = _answer(text)
    else:
        return text
    if not answer:
        raise NotJson("no complete JSON object or array")
    if not answer.whole:
        raise NotJson("no complete JSON object or array: the answer is cut off or malformed")
    return answer.text


def _answer(text: str) -> _Candidate | None:
    """The last candidate, unless that is a passing mention after one that stands alone."""
    answer = last_resort = None
    for candidate in _candidates(text):
        if candidate.may_be_prose:
            if candidate.may_be_a_list and not (last_resort and last_resort.stands_alone):
                last_resort = candidate
        elif candidate.presented or not (answer and answer.stands_alone):
            answer = candidate
    return answer or last_resort


def _candidates(text: str) -> Iterator[_Candidate]:
    closings, at = Closings(text), 0
    while opening := OPENING.search(text, at):
        start = opening.start()
        end = closings.end_of(start)
        if not (end or _MEANT_AS_JSON.match(text, start)):
            at = start + 1
            continue
        at = end or _end_of_broken(text, start)
        before, after = text[max(start - _NEAR, 0) : start], text[at : at + _NEAR]
        # After a key, it is a piece of an object whose own bracket was lost or closed too early.
        whole = bool(end) and not _AFTER_A_KEY.search(before)
        if whole or end or _HAS_A_VALUE.search(text, start, at):
            yield _Candidate(text[start:at], whole, before, after)


def _end_of_broken(text: str, start: int) -> int:
    """Where a reader would say that broken JSON ends. Nothing inside it is an answer."""
    depth = 0
    for token in _LOOSE_TOKEN.finditer(text, start):
        if token["end"]:
            return token.start()
        if token["open"]:
            depth += 1
        elif token["close"]:
            depth -= 1
            if depth == 0:
                return token.end()
    return len(text)
