"""A form that stays open, with the error in place, until what was typed works."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.suggester import SuggestFromList
from textual.widgets import Input, Label, Select, Static, TextArea

from workbench.common.errors import InputError
from workbench.common.text import explained
from workbench.tui.screens.dialogs import Answer, Dialog
from workbench.tui.theme import text
from workbench.tui.typeahead import TypeaheadApp
from workbench.tui.widgets.keys import Scroll


class Choice(Select[str]):
    """A drop-down list. Enter accepts it, as in any other field; space and the arrows open it."""

    BINDINGS = [Binding("enter", "screen.accept", show=False)]


@dataclass(frozen=True)
class Field:
    """One question of a form. `example` shows while it is empty, and `long` allows many lines."""

    label: str
    value: str = ""
    example: str = ""
    choices: Sequence[str] = ()  # The only values allowed.
    suggestions: Sequence[str] = ()
    long: bool = False

    def widget(self) -> Input | Choice | TextArea:
        if self.choices:
            options = [(text(choice), choice) for choice in self.choices]
            return Choice(
                options, value=self.value or self.choices[0], allow_blank=False, compact=True
            )
        if self.long:
            return TextArea(self.value, compact=True)
        suggester = SuggestFromList(self.suggestions) if self.suggestions else None
        return Input(self.value, self.example, suggester=suggester, compact=True)


class Form(Dialog[Answer]):
    """A dialog of fields, which closes with what `submit` returns.

    `submit` takes the values in order and runs in a thread. If it raises InputError, the form stays
    open and shows the message.
    """

    app: TypeaheadApp
    AUTO_FOCUS = "Input, Select, TextArea"
    BINDINGS = [Binding("ctrl+s", "submit", priority=True, show=False)]

    def __init__(
        self,
        title: str,
        fields: Sequence[Field],
        submit: Callable[..., Answer],
        intro: str = "",
        verb: str = "Save",
    ) -> None:
        saving = "enter" if len(fields) == 1 and not fields[0].long else "ctrl+s"
        hints = []
        if len(fields) > 1:
            hints.append(("tab", "Next field"))
        if any(field.choices for field in fields):
            hints.append(("space", "Open a list"))
        super().__init__(title, [*hints, (saving, verb)])
        self._fields, self._submit, self._intro = fields, submit, intro
        self._inputs = [field.widget() for field in fields]
        self._saving = False

    def body(self) -> ComposeResult:
        width = max(len(field.label) for field in self._fields) + 2
        with Scroll(can_focus=False):
            if self._intro:
                yield Static(text(self._intro, "quiet"), classes="intro")
            for field, widget in zip(self._fields, self._inputs, strict=True):
                yield Horizontal(Label(text(field.label.ljust(width))), widget, classes="field")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_accept()

    def action_accept(self) -> None:
        """Moves to the next field, or submits from the last."""
        if self.focused is self._inputs[-1]:
            self.action_submit()
        else:
            self.focus_next()

    @work(group="submit")
    async def action_submit(self) -> None:
        if self._saving:
            return
        self._saving = True
        values = [x.text if isinstance(x, TextArea) else str(x.value) for x in self._inputs]
        try:
            with self.app.holding_keys():
                answer = await asyncio.to_thread(self._submit, *values)
            if self.is_active:
                self.dismiss(answer)
        except (InputError, OSError) as error:
            self._saving = False
            self.show_error(explained(error))
