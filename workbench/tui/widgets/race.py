"""Draws a race's table in the runs panel, above the batch of the selected rival."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from workbench.common.text import one_line
from workbench.tui.snapshot import RaceTable, RivalRow
from workbench.tui.theme import glyph, text

_GAP, _MARGIN = "  ", "  "  # Between the columns, and before the first, where a glyph stands.
_INTERVAL, _STATUS = "Interval", "Status"


def race_lines(race: RaceTable, width: int) -> Iterator[Content]:
    """A line for each rival. Columns that do not fit go on a second line, under its figures."""
    yield from (text(*line) for line in race.headline)
    headings = ("", *race.columns[1:])  # The ids need none, and a narrow panel needs the room.
    cells = [[one_line(cell) for cell in rival.cells] for rival in race.rivals]
    widths = [
        max(text(x).cell_length for x in column) for column in zip(headings, *cells, strict=True)
    ]
    kept, moved = list(range(len(headings))), []
    gap = _GAP
    for heading in (_STATUS, _INTERVAL):
        if _width_of(widths, kept, " ") > width:
            kept.remove(headings.index(heading))
            moved.append(headings.index(heading))
    if _width_of(widths, kept, gap) > width:
        gap = " "

    def in_columns(parts: Sequence[Content]) -> Content:
        padded = (parts[at].pad_right(widths[at] - parts[at].cell_length) for at in kept)
        return Content(gap).join(padded).rstrip()

    yield Content(_MARGIN) + in_columns([text(heading, "quiet") for heading in headings])
    for rival, its in zip(race.rivals, cells, strict=True):
        parts = _coloured(rival, its)
        yield Content.assemble(glyph(rival.status), " ", in_columns(parts))
        if moved:
            indent = " " * (len(_MARGIN) + widths[0] + len(gap))
            rest = text(" · ", "quiet").join(parts[at] for at in moved)
            yield from (Content(indent) + x for x in rest.wrap(max(width - len(indent), 10)))
    yield text(race.footing, "quiet")


def _width_of(widths: list[int], kept: list[int], gap: str) -> int:
    return len(_MARGIN) + sum(widths[at] for at in kept) + len(gap) * (len(kept) - 1)


def _coloured(rival: RivalRow, cells: list[str]) -> list[Content]:
    name, *figures, status = cells
    named = text(name, "heading")
    if rival.selected:
        named = named.stylize("underline")
    return [named, *map(text, figures), text(status, rival.status)]
