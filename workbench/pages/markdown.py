"""Markdown in which any text stays text: it cannot link, mention anyone or leave its block."""

import re
from collections.abc import Iterable, Iterator, Sequence

from workbench.common.text import printable
from workbench.pages.charts import Chart
from workbench.pages.document import Card, DocumentPart, Folded, RatedRows, Title
from workbench.pages.parts import Heading, Paragraph, Part, Quoted, Rows, as_text, flattened

_SPECIAL = re.compile(r"[\\`*_\[\]|~#]|\$(?!\d)|\.(?=(?:com|org|net|io)\b)|^[-+=]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)]( |$))")
# GitHub links a mention, an issue or an address even when it is escaped, so these are broken up.
_LINKED = re.compile(r"(@|#|\bGH-|\bwww|:(?=//))", re.IGNORECASE)
NAME = re.compile(r"((?<!\S)`\w[\w .,=/-]*`(?!`))")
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


def page(title: str, parts: Iterable[DocumentPart]) -> str:
    return "\n\n".join([f"# {inline(title)}", *_paragraphs(parts)]) + "\n"


def _paragraphs(parts: Iterable[DocumentPart]) -> Iterator[str]:
    """Charts are left out: each stands beside a table or a sentence with the same figures."""
    for part in parts:
        if isinstance(part, Title):
            yield f"{'#' * part.level} {inline(part.text)}"
        elif isinstance(part, Card):
            yield from _card(part)
        elif isinstance(part, Folded):
            # Markdown's escapes do nothing inside an HTML tag, so no text of a user's goes there.
            yield f"### {inline(part.title)}"
            yield from filter(None, [inline(part.status.text)])
            yield "<details><summary>Details</summary>"
            yield from _paragraphs(part.parts)
            yield "</details>"
        elif not isinstance(part, Chart):
            yield of_part(part.rows if isinstance(part, RatedRows) else part)


def _card(card: Card) -> Iterator[str]:
    yield f"## {inline(card.answer.text)}"
    yield from map(inline, filter(None, [card.detail, card.subject]))
    if card.figures:
        labels, *lines = zip(*card.figures, strict=True)
        yield table(labels, lines)
    yield "\n".join(f"- **{inline(label)}:** {inline(text)}" for label, text in card.points)
