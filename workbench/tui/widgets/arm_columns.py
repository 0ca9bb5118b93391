"""Fits a table of arms into a width, for the runs panel and for the screen of arms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual.content import Content

from workbench.common.text import one_line
from workbench.pages.glyphs import GLYPHS
from workbench.procedures.arm_table import NOTHING, ArmLine, ArmTable
from workbench.tui.theme import glyph, text

_MARGIN = 2  # Before the first column, where a glyph stands.
_LEAST_NOTE, _LEAST_NAME, _MOST_SETTING, _MOST_STANDING, _MOST_TEXT = 14, 8, 24, 28, 200
_SIGNS = {"best": "✓", "as_good": "✓", "worse": "✗", "unclear": "?"}
UNLIKE = "≠"


@dataclass
class _Column:
    heading: str
    cells: list[Content]
    right: bool = False

    def __post_init__(self) -> None:
        self.width = max(each.cell_length for each in (Content(self.heading), *self.cells))

    def padded(self, cell: Content) -> Content:
        cut = cell.truncate(self.width, ellipsis=True)
        room = self.width - cut.cell_length
        return cut.pad_left(room) if self.right else cut.pad_right(room)


def table_lines(table: ArmTable, width: int, underlined: str = "") -> list[Content]:
    """The headings, and then a line for each arm, without the columns that do not fit."""
    columns = _fitted(table, width - _MARGIN, underlined)
    gap = Content("  " if _width(columns, 2) <= width - _MARGIN else " ")
    headings = [text(column.heading, "quiet") for column in columns]
    rows = zip(*(column.cells for column in columns), strict=True)
    starts = [Content(" "), *(_sign(table, line) for line in table.lines)]
    return [
        (start + " " + gap.join(map(_Column.padded, columns, row)))
        .rstrip()
        .truncate(max(width, 1), ellipsis=True)
        for start, row in zip(starts, [headings, *rows], strict=True)
    ]


def _fitted(table: ArmTable, width: int, underlined: str) -> list[_Column]:
    def column(heading: str, said: Callable[[ArmLine], str], *, right: bool = False) -> _Column:
        return _Column(heading, [text(one_line(said(x), _MOST_TEXT)) for x in table.lines], right)

    def standings(said: Callable[[ArmLine], str]) -> _Column:
        cells = [text(one_line(said(x), _MOST_STANDING), x.tone) for x in table.lines]
        return _Column(table.standing_noun, cells)

    name = _Column(table.noun, [_name(line, underlined) for line in table.lines])
    settings = [_setting(table, key) for key in _telling(table)]
    figure = column(
        table.figure_noun, lambda x: f"{UNLIKE} " * (not x.comparable) + x.rate_in_words
    )
    graded = column("Runs", lambda x: f"{x.graded:,}" if x.graded else NOTHING, right=True)
    cost = column("$/1,000", lambda x: x.cost_in_words, right=True)
    time = column("Time", lambda x: x.time_in_words, right=True)
    standing = standings(lambda x: x.standing_in_words)
    note = column(table.note_noun, lambda x: x.note)
    note_width, note.width = note.width, min(note.width, _LEAST_NOTE)
    columns = [name, *settings, figure, graded, cost, time]
    columns += [x for x in (standing, note) if x.heading and any(cell.plain for cell in x.cells)]

    def give_up(*spare: _Column) -> None:
        for each in spare:
            if _width(columns, 1) > width:
                columns[:] = [kept for kept in columns if kept is not each]

    if table.named_by_settings and _width(columns, 2) > width:
        del columns[1 : 1 + len(settings)]
    give_up(*settings[:0:-1], graded, *settings[:1], time, note)
    if _width(columns, 1) > width and columns[-1] is standing:
        # Its glyph gives the standing.
        standing = columns[-1] = standings(lambda x: ", ".join(x.marks) or x.standing_in_words)
    give_up(standing)
    if (over := _width(columns, 1) - width) > 0:
        name.width = max(name.width - over, min(name.width, _LEAST_NAME))
        name.cells = [_without_its_middle(cell, name.width) for cell in name.cells]
    note.width = min(note_width, note.width + max(width - _width(columns, 2), 0))
    return columns


def _width(columns: Sequence[_Column], gap: int) -> int:
    return sum(column.width + gap for column in columns) - gap


def _telling(table: ArmTable) -> list[str]:
    """The settings that get a column, the model first."""
    return sorted(table.differing_but_for_price, key=lambda key: key != "model")


def _setting(table: ArmTable, key: str) -> _Column:
    values = (one_line(line.settings.get(key, NOTHING), _MOST_TEXT) for line in table.lines)
    return _Column(one_line(key), [_without_its_middle(text(x), _MOST_SETTING) for x in values])


def _name(line: ArmLine, underlined: str) -> Content:
    name = text(one_line(line.name, _MOST_TEXT), "heading")
    return name.stylize("underline") if line.name == underlined else name


def _without_its_middle(cell: Content, width: int) -> Content:
    """Shortens a name in the middle, since models and files may differ at either end."""
    if cell.cell_length <= width:
        return cell
    return cell[: width // 2] + "…" + cell[len(cell) - (width - 1) // 2 :]


def _sign(table: ArmTable, line: ArmLine) -> Content:
    if line.name == table.choice:
        return text("★", "supported")
    if line.standing in (*GLYPHS, "running"):
        return glyph(line.standing)
    return text(_SIGNS.get(line.standing, " "), line.tone)
