"""The parts that only a document has room for. Markdown and HTML draw them, and no terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workbench.pages.charts import Chart, Span
from workbench.pages.parts import Part, Rows, Toned


@dataclass(frozen=True)
class Title:
    text: str
    level: int = 2


class KeyFigure(NamedTuple):
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Card:
    """An answer that can be read by itself."""

    subject: str
    answer: Toned
    detail: str
    figures: Sequence[KeyFigure]
    points: Sequence[tuple[str, str]]  # A label and a few sentences each.


@dataclass(frozen=True)
class Folded:
    """Parts that a reader opens if the title and the status are not enough."""

    title: str
    status: Toned
    parts: "Sequence[DocumentPart]"


@dataclass(frozen=True)
class RatedRows:
    """A table in which HTML draws each row's rate and interval as a bar, after one column."""

    rows: Rows
    column: int
    spans: Sequence[Span | None]
    minor: Sequence[str] = ()  # The headings of the columns that a narrow page leaves out.


DocumentPart = Part | Title | Card | Folded | RatedRows | Chart
