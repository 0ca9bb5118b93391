"""The footer, and the lists and scrolling areas that answer j and k as well as the arrows."""

from collections.abc import Sequence

from rich.text import Text
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.events import Click
from textual.widget import Widget
from textual.widgets import DataTable, OptionList

Hint = tuple[str, str]  # A key, and what it does.

_NAMES = {
    "escape": "esc",
    "question_mark": "?",
    "slash": "/",
    "asterisk": "*",
    "equals_sign": "=",
    "greater_than_sign": ">",
    "plus": "+",
    "ctrl+p": "^p",
    "ctrl+s": "^s",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
}
_LEAST_COLUMN = 8
_MOVE = [Binding("j", "cursor_down", "Down"), Binding("k", "cursor_up", "Up")]
SCROLL = [Binding("j", "scroll_down", "Down"), Binding("k", "scroll_up", "Up")]


def key_name(key: str) -> str:
    """A key as the user sees it, such as "?" for Textual's "question_mark"."""
    return _NAMES.get(key, key)


class KeyBar(Widget):
    """The footer: as many hints as fit, and always those in `last`. A click presses the key."""

    ALLOW_SELECT = False

    def __init__(self, hints: Sequence[Hint] = (), last: Sequence[Hint] = ()) -> None:
        super().__init__()
        self._hints, self._last = list(hints), list(last)
        self._message = ""

    def show(self, hints: list[Hint], last: list[Hint] | None = None) -> None:
        given = (hints, last or self._last)
        if given != (self._hints, self._last):
            self._hints, self._last = given
            self.refresh()

    def say(self, message: str) -> None:
        """Shows a message in place of the hints, until it is given an empty one."""
        if message != self._message:
            self._message = message
            self.refresh()

    def render(self) -> Content:
        if self._message:
            return Content.styled(f" {self._message}", "bold $text-primary")
        return Content("").join(map(_draw_hint, self._fitting()))

    def on_click(self, click: Click) -> None:
        end = 0
        for hint in [] if self._message else self._fitting():
            end += len(_draw_hint(hint))
            if click.x < end:
                self.app.simulate_key(hint[0])
                return

    def _fitting(self) -> list[Hint]:
        hints = list(self._hints)
        while hints and sum(len(_draw_hint(each)) for each in hints + self._last) > self.size.width:
            hints.pop()
        return hints + self._last


def _draw_hint(hint: Hint) -> Content:
    return Content.assemble((f" {key_name(hint[0])}", "bold $text-primary"), f" {hint[1]} ")


class Choices(OptionList):
    """A list in which j and k move too."""

    BINDINGS = [*_MOVE]


class Scroll(VerticalScroll):
    """An area in which j and k scroll too."""

    BINDINGS = [*SCROLL]


class FittedTable(DataTable[Text]):
    """A table that fits the screen's width by cutting one column.

    Cells are Rich's Text, because a DataTable cannot measure Content.
    """

    BINDINGS = [*_MOVE]

    def __init__(self) -> None:
        super().__init__(cursor_type="row", cursor_foreground_priority="renderable", classes="box")
        self._headings: Sequence[str] = ()
        self._cells: list[list[Text]] = []
        self._shrinks = self._fitted_width = 0

    def fill(self, headings: Sequence[str], rows: list[list[Text]], shrinks: str) -> None:
        """Replaces the rows. The column headed `shrinks` is cut to the room that is left."""
        self._headings, self._cells, self._shrinks = headings, rows, headings.index(shrinks)
        self._fit()

    def on_resize(self) -> None:
        if self._headings and self.size.width != self._fitted_width:
            self._fit()

    def _fit(self) -> None:
        self._fitted_width, at = self.size.width, self.cursor_row
        columns = zip(map(Text, self._headings), *self._cells, strict=True)
        widths = [max(cell.cell_len for cell in column) + 2 for column in columns]
        room = max(self._fitted_width - 3 - sum(widths) + widths[self._shrinks], _LEAST_COLUMN)
        self.clear(columns=True).add_columns(*self._headings)
        for row in self._cells:
            cells = [cell.copy() for cell in row]
            cells[self._shrinks].truncate(room, overflow="ellipsis")
            self.add_row(*cells)
        self.move_cursor(row=at)
