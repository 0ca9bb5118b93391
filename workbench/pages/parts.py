"""The parts of a page, which are told once and drawn for a terminal, as Markdown or as HTML."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workbench.common.text import printable
from workbench.scenario.difference import Line


class Toned(NamedTuple):
    """A text, and what gives it its colour: a verdict, a status, or a word such as "quiet"."""

    text: str
    tone: str = ""


@dataclass(frozen=True)
class Heading:
    text: str
    aside: str = ""  # How to read what follows.
    then: Sequence[Toned] = ()  # The rest of its line.
    tone: str = ""


@dataclass(frozen=True)
class Quoted:
    lines: list[Line]
    language: str = "text"


@dataclass(frozen=True)
class Rows:
    headings: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    verdict_column: int | None = None
    right: tuple[int, ...] = ()  # The columns that are aligned to the right.
    tones: Sequence[str] = ()  # Of each row's last cell.


@dataclass(frozen=True)
class Paragraph:
    """Parts that stand apart from those before them. A terminal indents what is `under` them."""

    parts: "Sequence[Part]"
    under: "Sequence[Part]" = ()


Part = str | Toned | Heading | Quoted | Rows | Paragraph


def flattened(parts: Iterable[Part]) -> Iterator[Part]:
    """The parts without their paragraphs, for a page on which every part stands apart."""
    for part in parts:
        if isinstance(part, Paragraph):
            yield from flattened([*part.parts, *part.under])
        else:
            yield part


def quoted(text: str, most: int) -> Quoted:
    text = printable(cut(text, most)).strip("\n") or "(empty)"
    return Quoted([(line, "") for line in text.split("\n")])


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def as_text(part: Part) -> str:
    if isinstance(part, Heading):
        name = f"{part.text} ({part.aside})" if part.aside else part.text
        return f"{name} {''.join(each.text for each in part.then)}".rstrip()
    if isinstance(part, Quoted):
        return "\n".join(line for line, _ in part.lines)
    if isinstance(part, Rows):
        return "\n".join(" | ".join(row) for row in (part.headings, *part.rows))
    if isinstance(part, Paragraph):
        return "\n".join(map(as_text, flattened([part])))
    return part.text if isinstance(part, Toned) else part
