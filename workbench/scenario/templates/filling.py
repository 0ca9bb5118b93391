"""Fills the {{names}} in a text, by plain replacement or with Jinja."""

import re
from collections.abc import Mapping
from functools import lru_cache
from importlib import import_module
from typing import Literal, Protocol

TemplateStyle = Literal["plain", "jinja"]

PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d][\w .-]*?)\s*\}\}")
# What Jinja or Handlebars would act on, and plain replacement leaves as it is.
OTHER_SYNTAX = re.compile(
    rf"(?!{PLACEHOLDER.pattern})\{{\{{[-\s]*[#/$]?[^\W\d][^{{}}\n]{{0,200}}\}}\}}"
    r"|\{%[-+\s]*\w[^\n]{0,200}?%\}|\{#\s[^\n]{0,200}?\s#\}"
)
_TAG = re.compile(r"\{[{%#][^{}]*[}%#]\}")


class TemplateError(Exception):
    """A template cannot be filled. The message gives the cause and the fix."""


class Templates(Protocol):
    """The two functions that each style's module has."""

    def names_in(self, text: str) -> tuple[str, ...]:
        """The names that the text uses, in order."""

    def fill(self, text: str, values: Mapping[str, str]) -> str: ...


# Named, not imported, because Jinja is slow to import and few scenarios use it.
_STYLES = {"plain": __name__, "jinja": "workbench.scenario.templates.jinja"}


@lru_cache
def templates_for(style: TemplateStyle) -> Templates:
    return import_module(_STYLES[style])


@lru_cache(maxsize=256)
def names_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(PLACEHOLDER.findall(text)))


@lru_cache(maxsize=256)
def literal_parts(text: str) -> tuple[str, ...]:
    """The stretches between a template's tags, without the spaces that filling may trim."""
    return tuple(filter(None, map(str.strip, _TAG.split(text))))


def fill(text: str, values: Mapping[str, str]) -> str:
    """Fills in each {{name}} that has a value. A value is never filled in again."""
    start, gaps = _gaps_in(text)
    parts = [start]
    for name, as_typed, after in gaps:
        parts += (values.get(name, as_typed), after)
    return "".join(parts) if gaps else text


@lru_cache(maxsize=256)
def _gaps_in(text: str) -> tuple[str, list[tuple[str, str, str]]]:
    """The text before any {{name}}, and then each one's name, its spelling and what follows it."""
    start, *between = PLACEHOLDER.split(text)[::2]
    found = zip(PLACEHOLDER.finditer(text), between, strict=True)
    return start, [(each[1], each[0], after) for each, after in found]


def fill_whole(text: str, values: Mapping[str, str]) -> str:
    """As `fill`, but a text that is one {{name}} gives the value itself, such as a list."""
    found = PLACEHOLDER.fullmatch(text.strip())
    return values.get(found[1], text) if found else fill(text, values)


def braced(name: str) -> str:
    return "{{" + name + "}}"
