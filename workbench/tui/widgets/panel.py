"""The frame that the four panels share."""

from textual.containers import Vertical

from workbench.common.text import one_line
from workbench.tui.theme import text


class Panel(Vertical):
    """A titled frame. `HELP` is what the help page says about it."""

    ALLOW_MAXIMIZE = True
    TITLE = ""
    HELP = ""
    _labels: tuple[str, str] | None = None

    def on_mount(self) -> None:
        self.label()

    def label(self, detail: str = "", status: str = "") -> None:
        """Writes a detail after the title, and a status in the bottom border."""
        if self._labels != (detail, status):
            self._labels = (detail, status)
            self.border_title = text(self.TITLE + (f" · {one_line(detail)}" if detail else ""))
            self.border_subtitle = text(status)

    def brighten(self, focused: bool) -> None:
        """Marks the frame as focused or not.

        CSS's :focus-within would be slower, because it restyles all that the frame holds.
        """
        if focused != self.has_class("focused"):
            self.set_class(focused, "focused", update=False)
            self.app.stylesheet.apply(self)

    def on_click(self) -> None:
        self.take_focus()

    def take_focus(self) -> None:
        """Focuses the first widget inside that can be focused."""
        next(widget for widget in self.query("*") if widget.focusable).focus()
