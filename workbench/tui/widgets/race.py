"""Draws a race's table in the runs panel, above the batch of the selected rival."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from workbench.common.text import one_line
from workbench.tui.snapshot import RaceTable, RivalRow
from workbench.tui.theme import glyph, text

_GAP, _MARGIN = "  ", "  "  # Between the columns, and before the first, where a glyph stands.
_LEAST_NEEDED_FIRST = ("Runs", "Interval", "Cost/run")


def race_lines(race: RaceTable, width: int) -> Iterator[Content]:
    """A line for each rival, without the columns that do not fit. `i` shows them all."""
    headings = ("", *race.columns[1:])  # The ids need none, and a narrow panel needs the room.
    cells = [[one_line(cell) for cell in rival.cells] for rival in race.rivals]
    kept = list(range(len(headings)))

    def widths() -> list[int]:
        return [max(text(row[at]).cell_length for row in (headings, *cells)) for at in kept]

    def fits(gap: str) -> bool:
        return len(_MARGIN) + sum(widths()) + len(gap) * (len(kept) - 1) <= width

    if not fits(" "):
        for rival, its in zip(race.rivals, cells, strict=True):
            its[-1] = its[-1].removeprefix(f"{rival.status}, ")  # Its glyph gives the status.
    for heading in _LEAST_NEEDED_FIRST:
        if not fits(" "):
            kept.remove(headings.index(heading))
    gap, room = Content(_GAP if fits(_GAP) else " "), widths()

    def in_columns(start: Content, parts: Sequence[Content]) -> Content:
        columns = zip((parts[at] for at in kept), room, strict=True)
        line = start + gap.join(part.pad_right(n - part.cell_length) for part, n in columns)
        return line.rstrip().truncate(max(width, 1), ellipsis=True)

    yield in_columns(Content(_MARGIN), [text(heading, "quiet") for heading in headings])
    for rival, its in zip(race.rivals, cells, strict=True):
        yield in_columns(glyph(rival.status) + " ", _coloured(rival, its))


def _coloured(rival: RivalRow, cells: list[str]) -> list[Content]:
    name, *figures, status = cells
    named = text(name, "heading")
    if rival.selected:
        named = named.stylize("underline")
    return [named, *map(text, figures), text(status, rival.status)]
