"""Paths into a JSON value, and assertions on them: `clips[*].start >= 10`."""

import json
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from workbench.common.errors import suggest
from workbench.common.text import one_line
from workbench.scenario.templates.filling import (
    PLACEHOLDER,
    TemplateError,
    braced,
    fill,
    fill_whole,
)
from workbench.scenario.templates.values import as_text, is_null

# A key, an index, or None for every element.
Step = str | int | None

_KEY = r'[^\s.\[\]"\'=!<>*]+'
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"'
_NUMBER = r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?"
SCALAR = rf"{_STRING}|{_NUMBER}|true|false|null"

_STEP = re.compile(rf"(?:^|\.)({_KEY})|\[(?:([0-9]{{1,9}})|({_STRING})|\*)\]")
_ASSERTION = re.compile(rf"((?:{_STRING}|[^\s\"=!<>])++)(\s*+[=!<>]++|\s++\w++)\s*(.*)", re.DOTALL)
_ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_OPERATORS = ("==", "!=", *_ORDERINGS, "contains")


def parse_path(source: str) -> tuple[Step, ...]:
    """Reads a path such as `clips[0].start`. Raises ValueError."""
    steps: list[Step] = []
    at = 0
    while at < len(source):
        if not (found := _STEP.match(source, at)):
            raise ValueError(
                f"`{source}` is not a path, from `{source[at:]}` on. Write one such as "
                'title, clips[0].start, clips[*].start, clips.length or ["a key with spaces"]'
            )
        key, index, quoted = found.groups()
        if index:
            steps.append(int(index))
        elif quoted:
            steps.append(json.loads(quoted))
        else:
            steps.append(key)  # None for [*].
        at = found.end()
    return tuple(steps)


def filled_path(path: tuple[Step, ...], values: Mapping[str, str]) -> tuple[Step, ...]:
    return tuple(fill(step, values) if isinstance(step, str) else step for step in path)


def select(value: Any, path: tuple[Step, ...]) -> list[Any]:
    """All that the path reaches: nothing if it is missing, and at most one value without [*]."""
    values = [value]
    for step in path:
        values = [inner for each in values for inner in _step(each, step)]
    return values


def _step(value: Any, step: Step) -> list[Any]:
    if isinstance(value, dict):
        return [value[step]] if step in value else []
    if step == "length":
        return [len(value)] if isinstance(value, list | str) else []
    if not isinstance(value, list) or isinstance(step, str):
        return []
    return value if step is None else value[step : step + 1]


@dataclass(frozen=True)
class Assertion:
    source: str
    path: tuple[Step, ...]
    operator: str
    literal: Any  # A JSON value.
    name: str | None = None  # Of a {{name}} without quotes, whose value becomes the literal.

    def filled(self, values: Mapping[str, str]) -> "Assertion":
        """With its {{names}} filled in. A value is never read as syntax. Raises TemplateError."""
        literal = self.literal
        if self.name:
            literal = self._value_of(self.name, values)
        elif isinstance(literal, str):
            filled = fill_whole(literal, values)
            literal = None if is_null(filled) else fill(literal, values)
        return replace(self, path=filled_path(self.path, values), literal=literal, name=None)

    def _value_of(self, name: str, values: Mapping[str, str]) -> Any:
        if name not in values:
            hint = suggest(name, values, "variables")
            raise TemplateError(f"there is no value for {braced(name)}. Give it one. {hint}")
        literal = _json_or_text(values[name].strip())
        if self.operator in _ORDERINGS and not _is_number(literal):
            raise TemplateError(
                f"{self.operator} compares only numbers, but {braced(name)} is "
                f"`{one_line(values[name], 60)}`. Write it as plain digits, such as 1234.5."
            )
        return literal

    def holds_for(self, value: Any) -> bool:
        """Whether it holds for one of the values that its path reached."""
        literal = self.literal
        if self.operator in _ORDERINGS:
            return _is_number(value) and bool(_ORDERINGS[self.operator](value, literal))
        if self.operator == "==":
            return same_value(value, literal)
        if self.operator == "!=":
            return not same_value(value, literal)
        if isinstance(value, list):
            return any(same_value(each, literal) for each in value)
        return isinstance(value, str) and isinstance(literal, str) and literal in value

    @property
    def names_compared(self) -> tuple[str, ...]:
        """The name, if any, whose whole value it tests for equality."""
        found = PLACEHOLDER.fullmatch(self.literal) if isinstance(self.literal, str) else None
        name = found[1] if found else self.name
        return (name,) if name and self.operator in ("==", "!=") else ()

    def may_hold_for(self, value: Any) -> bool:
        """For a ban: whether it holds once types are set aside, or cannot be decided."""
        if value is None:
            return self.holds_for(value)
        if self.operator == "contains":
            if isinstance(value, list):
                return any(map(replace(self, operator="==").may_hold_for, value))
            return not isinstance(value, str) or as_text(self.literal) in value
        if isinstance(value, list | dict) and not isinstance(self.literal, type(value)):
            return True
        if self.holds_for(value) and self.operator != "!=":
            return True
        one, other = (
            _json_or_text(x.strip()) if isinstance(x, str) else x for x in (value, self.literal)
        )
        # "$500" is neither above 50 nor below it, and "yes" is neither true nor false.
        if isinstance(self.literal, int | float) and _is_number(other) != _is_number(one):
            return True
        if isinstance(self.literal, bool) and not isinstance(one, bool):
            return True
        if isinstance(value, str) and isinstance(self.literal, str):
            return self.holds_for(value)
        return replace(self, literal=other).holds_for(one)


def parse_assertion(source: str) -> Assertion:
    """Reads an assertion such as `clips.length >= 1`. Raises ValueError."""
    if not (found := _ASSERTION.fullmatch(source.strip())):
        raise ValueError(f"`{source}` should be a path, an operator and a value: clips.length >= 1")
    path, sign, written = found[1], found[2].strip(), found[3]
    if sign not in _OPERATORS:
        raise ValueError(f"`{source}` has no valid operator. Use one of {' '.join(_OPERATORS)}")
    if placeholder := PLACEHOLDER.fullmatch(written):
        return Assertion(source, parse_path(path), sign, None, placeholder[1])
    if not re.fullmatch(SCALAR, written):
        raise ValueError(
            f'`{source}` should end in a number, true, false, null, or text in "double quotes"'
        )
    literal = json.loads(written)
    if sign in _ORDERINGS and not _is_number(literal):
        raise ValueError(f"`{source}` can never hold, because {sign} compares only numbers")
    return Assertion(source, parse_path(path), sign, literal)


def _json_or_text(text: str) -> Any:
    if text.lower() in ("true", "false"):  # Spreadsheets write TRUE.
        return text.lower() == "true"
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def same_value(one: object, other: object) -> bool:
    """Whether two JSON values are equal. 1 equals 1.0 but, unlike in Python, not true."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_value(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_value, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)
