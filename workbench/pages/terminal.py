"""Draws parts for a terminal. Text from users and models goes in as Text, never as markup."""

from collections.abc import Iterable, Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from workbench.common.text import printable, words
from workbench.pages.parts import Heading, Paragraph, Part, Quoted, Rows, Toned

_STYLES = {
    **dict.fromkeys(("better", "held", "met", "supported", "reproduced", "added"), "green"),
    **dict.fromkeys(
        ("worse", "missed", "no_gain", "not_reproduced", "eliminated", "removed"), "red"
    ),
    **dict.fromkeys(("unclear", "inconclusive"), "yellow"),
    "heading": "bold",
    "quiet": "dim",
}


def text(content: str, style: str = "") -> Text:
    return Text(printable(content), style)


def toned(content: str, tone: str, *, bold: bool = False) -> Text:
    return text(content, f"{'bold' if bold else ''} {_STYLES.get(tone, '')}".strip())


def indented(content: RenderableType) -> Padding:
    return Padding(content, (0, 0, 0, 2), expand=False)


def table(*headings: str, right: tuple[int, ...] = ()) -> Table:
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for index, heading in enumerate(headings):
        grid.add_column(
            text(heading), justify="right" if index in right else "left", overflow="fold"
        )
    return grid


def drawn(parts: Iterable[Part]) -> Iterator[RenderableType]:
    for at, part in enumerate(parts):
        if at and isinstance(part, Paragraph):
            yield ""
        yield from _lines(part)


def _lines(part: Part) -> Iterator[RenderableType]:
    if isinstance(part, Paragraph):
        yield from drawn(part.parts)
        for each in part.under:
            if isinstance(each, Heading):
                yield ""
            yield from map(indented, _lines(each))
    elif isinstance(part, Heading):
        rest = Text.assemble(*(toned(*each) for each in part.then))
        pieces = (toned(part.text, part.tone, bold=True), toned(part.aside, "quiet"), rest)
        yield Text("  ").join(piece for piece in pieces if piece)
    elif isinstance(part, Quoted):
        yield Text("\n").join(Text.assemble(("│ ", "dim"), toned(*line)) for line in part.lines)
    elif isinstance(part, Rows):
        yield _grid(part)
    else:
        yield toned(*part) if isinstance(part, Toned) else text(part)


def _grid(part: Rows) -> Table:
    grid = table(*part.headings, right=part.right)
    for number, row in enumerate(part.rows):
        cells = list(map(text, row))
        if (at := part.verdict_column) is not None:
            cells[at] = toned(words(row[at]), row[at], bold=True)
        if part.tones:
            cells[-1] = toned(row[-1], part.tones[number])
        grid.add_row(*cells)
    return grid
