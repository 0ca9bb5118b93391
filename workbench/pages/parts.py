"""The parts of a page, which are told once and drawn for a terminal, as Markdown or as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.common.text import printable
from workbench.scenario.difference import Line


@dataclass(frozen=True)
class Heading:
    text: str
    aside: str = ""  # How to read what follows.


@dataclass(frozen=True)
class Quoted:
    lines: list[Line]
    language: str = "text"


@dataclass(frozen=True)
class Rows:
    headings: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    verdict_column: int | None = None


Part = str | Heading | Quoted | Rows


def quoted(text: str, most: int) -> Quoted:
    text = printable(cut(text, most)).strip("\n") or "(empty)"
    return Quoted([(line, "") for line in text.split("\n")])


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def as_text(part: Part) -> str:
    if isinstance(part, Heading):
        return f"{part.text} ({part.aside})" if part.aside else part.text
    if isinstance(part, Quoted):
        return "\n".join(line for line, _ in part.lines)
    if isinstance(part, Rows):
        return "\n".join(" | ".join(row) for row in (part.headings, *part.rows))
    return part
