"""What the screens for reading have in common: keys, footer and help from one table."""

from collections.abc import Callable, Coroutine, Iterable, Sequence
from functools import wraps
from typing import Any, ClassVar, Concatenate, NamedTuple, ParamSpec, TypeVar

from textual.binding import Binding
from textual.screen import Screen

from workbench.store.batches import Batch
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import help_page
from workbench.tui.widgets.keys import KeyBar

Answer = TypeVar("Answer")
Reader = TypeVar("Reader", bound="ReadingScreen[Any]")
Arguments = ParamSpec("Arguments")


class ScreenKey(NamedTuple):
    key: str
    action: str  # Empty if the focused widget handles the key.
    title: str  # In the footer. A key has the same title on every screen.
    help: str


def key_bindings(keys: Iterable[ScreenKey]) -> list[Binding]:
    return [Binding(each.key, each.action, each.title) for each in keys if each.action]


def attempted(
    action: Callable[Concatenate[Reader, Arguments], Coroutine[Any, Any, None]],
) -> Callable[Concatenate[Reader, Arguments], None]:
    """Makes a method run in a worker, where it may open dialogs and its errors become messages."""

    @wraps(action)
    def start(screen: Reader, /, *args: Arguments.args, **keywords: Arguments.kwargs) -> None:
        screen.app.attempt(action(screen, *args, **keywords))

    return start


class ReadingScreen(Screen[Answer]):
    """A screen whose bindings, footer and help page all come from `KEYS`."""

    app: BaseApp
    NAME: ClassVar[str]
    ABOUT: ClassVar[str]
    KEYS: ClassVar[Sequence[ScreenKey]]
    AUTO_FOCUS = "Choices"
    BINDINGS = [
        Binding("question_mark,f1", "help", "Help"),
        Binding("escape,q", "back", "Leave"),
    ]

    def footer(self, without: str | None = None) -> KeyBar:
        """The bar of keys, less that of the action `without`."""
        hints = [(each.key, each.title) for each in self.KEYS if each.action != without]
        return KeyBar(hints, [("question_mark", "Help"), ("escape", "Back")])

    def action_help(self) -> None:
        keys = {"Keys": [(each.key, each.help) for each in self.KEYS]}
        self.app.push_screen(help_page(self.NAME, self.ABOUT, keys))

    def action_back(self) -> None:
        self.dismiss()

    def as_it_is_now(self, batch: Batch) -> Batch:
        """The batch as the app last saw it."""
        return next((each for each in self.app.investigation.batches if each.id == batch.id), batch)
