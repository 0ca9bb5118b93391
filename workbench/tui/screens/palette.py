"""The palette: every command of the screen under it, found by any word of its name or its help.

Textual's own palette searches in the background, so an Enter that is typed ahead could run
whichever command was listed before.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList

from workbench.tui.screens.dialogs import Dialog
from workbench.tui.theme import text
from workbench.tui.widgets.keys import Choices, key_name


@dataclass(frozen=True)
class PaletteEntry:
    title: str
    help: str
    run: Callable[[], object]
    key: str = ""
    possible: bool = True  # If not, only a search lists it, and running it says what is missing.


def matching(entries: Sequence[PaletteEntry], typed: str) -> list[PaletteEntry]:
    """The entries that have every typed word: first those so named, then those that can run."""
    if not (words := typed.casefold().split()):
        return [each for each in entries if each.possible]
    name = " ".join(words)

    def rank(entry: PaletteEntry) -> tuple[bool, ...]:
        title = entry.title.casefold()
        return title != name, name not in title, not entry.possible, not title.startswith(name)

    found = (x for x in entries if all(y in f"{x.title} {x.help}".casefold() for y in words))
    return sorted(found, key=rank)


class Palette(Dialog[PaletteEntry]):
    """Lists the commands that match what is typed, and closes with the chosen one."""

    BINDINGS = [Binding("down", "move(1)", show=False), Binding("up", "move(-1)", show=False)]

    def __init__(self, entries: Sequence[PaletteEntry]) -> None:
        super().__init__("Commands", [("enter", "Run")])
        self._entries = entries
        self._listed: list[PaletteEntry] = []
        self._search = Input(placeholder="Type a word, such as cap or note", compact=True)
        self._list = Choices()
        self._list.can_focus = False
        self._find("")

    def body(self) -> ComposeResult:
        yield Vertical(self._search, self._list)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._find(event.value)

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if self.is_active:  # A double click selects twice.
            self.dismiss(self._listed[event.option_index])

    def action_move(self, step: int) -> None:
        if self._listed:
            self._list.highlighted = ((self._list.highlighted or 0) + step) % len(self._listed)

    def _find(self, typed: str) -> None:
        self._listed = matching(self._entries, typed)
        width = 2 + max(len(each.title) for each in self._entries)
        self._list.set_options(_line(each, width) for each in self._listed)
        self._list.highlighted = 0


def _line(entry: PaletteEntry, width: int) -> Content:
    return Content.assemble(
        text(key_name(entry.key).ljust(2), "running" if entry.possible else "quiet"),
        text(entry.title.ljust(width), "heading" if entry.possible else "quiet"),
        text(entry.help, "" if entry.possible else "quiet"),
    )
