"""The panel of what graders print, as they print it."""

import textwrap
from collections import deque

from textual.app import ComposeResult
from textual.widgets import Log, Static

from workbench.common.text import count
from workbench.tui.theme import text
from workbench.tui.widgets.keys import SCROLL
from workbench.tui.widgets.panel import Panel

_KEPT_LINES = 1000


class Lines(Log):
    """A log in which j and k scroll too."""

    BINDINGS = [*SCROLL]


class StderrPanel(Panel):
    TITLE = "4 Grader stderr"
    HELP = (
        "What graders and runners print on stderr, with the run and the grader in front. Scroll up "
        "and the view stays put; End follows it again. A run's own page has all that was kept."
    )

    def __init__(self) -> None:
        super().__init__(classes="empty")
        self._lines = Lines(max_lines=_KEPT_LINES, auto_scroll=False)
        self._batch: int | None = None
        self._waiting: deque[str] = deque(maxlen=_KEPT_LINES)
        self._unread = 0

    def compose(self) -> ComposeResult:
        yield Static(text("No grader has printed anything.", "quiet"))
        yield self._lines

    def show(self, batch: int | None, lines: list[str]) -> None:
        """Adds new lines. If they are from another batch, the old ones are cleared first."""
        log = self._lines
        if batch != self._batch:
            self._batch, self._unread = batch, 0
            self._waiting.clear()
            log.clear().scroll_home(animate=False, immediate=True)
            self.add_class("empty")
        self._waiting.extend(lines)
        self._unread += len(lines)
        # New lines wait while the reader is scrolled up: dropping old ones would move the text.
        if self._waiting and (not log.line_count or log.is_vertical_scroll_end):
            self.remove_class("empty")
            log.write_lines(self._wrapped(max(self.size.width - 1, 20)))
            log.call_after_refresh(log.scroll_end, animate=False, immediate=True, x_axis=False)
            log.refresh()  # A full Log does not repaint by itself.
            self._waiting.clear()
            self._unread = 0
        self.label(status=f"{count(self._unread, 'new line')} below" if self._unread else "")

    def _wrapped(self, width: int) -> list[str]:
        """The waiting lines, wrapped to the panel's width."""
        lines: list[str] = []
        for line in self._waiting:
            fits = len(line) <= width or len(self._waiting) > 50  # Wrapping a flood is too slow.
            lines += [line] if fits else textwrap.wrap(line, width, subsequent_indent="  ")
        return lines
