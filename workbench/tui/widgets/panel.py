"""The frame that the four panels share."""

from textual.containers import Vertical

from workbench.common.text import one_line
from workbench.tui.theme import text


class Panel(Vertical):
    ALLOW_MAXIMIZE = True
    TITLE = ""
    HELP = ""

    def on_mount(self) -> None:
        self.label()

    def label(self, detail: str = "", status: str = "") -> None:
        """Status sits in the border, where it costs no row."""
        if getattr(self, "_labels", None) != (detail, status):
            self._labels = (detail, status)
            self.border_title = text(self.TITLE + (f" · {one_line(detail)}" if detail else ""))
            self.border_subtitle = text(status)

    def brighten(self, focused: bool) -> None:
        """Restyles only the frame. With :focus-within, all that it holds would be restyled too."""
        if focused != self.has_class("focused"):
            self.set_class(focused, "focused", update=False)
            self.app.stylesheet.apply(self)

    def on_click(self) -> None:
        self.take_focus()

    def take_focus(self) -> None:
        next(widget for widget in self.query("*") if widget.focusable).focus()
