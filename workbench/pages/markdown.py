"""Markdown in which any text stays text: it cannot link, mention anyone or leave its block."""

import re
from collections.abc import Iterable, Sequence

from workbench.common.text import printable
from workbench.pages.parts import Heading, Paragraph, Part, Quoted, Rows, as_text, flattened

_SPECIAL = re.compile(r"[\\`*_\[\]|~#]|\$(?!\d)|\.(?=(?:com|org|net|io)\b)|^[-+=]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)]( |$))")
# GitHub links a mention, an issue or an address even when it is escaped, so these are broken up.
_LINKED = re.compile(r"(@|#|\bGH-|\bwww|:(?=//))", re.IGNORECASE)
NAME = re.compile(r"((?<!\S)`\w[\w .=/-]*`(?!`))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def inline(text: str) -> str:
    """The text on one line, escaped. A plain `name` in backticks stays code, which never links."""
    parts = NAME.split(" ".join(printable(text).split()))
    parts[::2] = [
        _SPECIAL.sub(r"\\\g<0>", _LINKED.sub("\\1\u2060", part)).translate(_ENTITIES)
        for part in parts[::2]
    ]
    return _LIST_NUMBER.sub(r"\g<0>\\", "".join(parts))


def block(text: str, language: str = "text") -> str:
    """The text in a fence that is longer than any run of backticks in it."""
    text = printable(text)  # First, because taking out an escape code can join two runs.
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [map(inline, headings), ["---"] * len(headings), *(map(inline, row) for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def of_part(part: Part) -> str:
    if isinstance(part, Heading):
        return f"#### {inline(as_text(part))}"
    if isinstance(part, Quoted):
        return block(as_text(part), part.language)
    if isinstance(part, Paragraph):
        return "\n\n".join(map(of_part, flattened([part])))
    return table(part.headings, part.rows) if isinstance(part, Rows) else inline(as_text(part))
