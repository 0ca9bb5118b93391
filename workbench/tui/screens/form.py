"""A form that stays open, with the error in place, until what was typed works."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.suggester import SuggestFromList
from textual.widgets import Input, Label, Select, Static, TextArea

from workbench.errors import InputError
from workbench.tui.look import text
from workbench.tui.screens.dialogs import Answer, Dialog
from workbench.tui.widgets.keys import Scroll


@dataclass(frozen=True)
class Field:
    label: str
    value: str = ""
    example: str = ""
    choices: Sequence[str] = ()  # The only values allowed.
    suggestions: Sequence[str] = ()
    long: bool = False

    def widget(self) -> Input | Select[str] | TextArea:
        if self.choices:
            options = [(text(choice), choice) for choice in self.choices]
            return Select(
                options, value=self.value or self.choices[0], allow_blank=False, compact=True
            )
        if self.long:
            return TextArea(self.value, compact=True)
        suggester = SuggestFromList(self.suggestions) if self.suggestions else None
        return Input(self.value, self.example, suggester=suggester, compact=True)


class Form(Dialog[Answer]):
    """`submit` takes the values in order, runs in a thread, and may raise InputError."""

    AUTO_FOCUS = "Input, Select, TextArea"
    BINDINGS = [Binding("ctrl+s", "submit", priority=True, show=False)]

    def __init__(
        self, title: str, fields: Sequence[Field], submit: Callable[..., Answer], intro: str = ""
    ) -> None:
        saving = "enter" if len(fields) == 1 and not fields[0].long else "ctrl+s"
        super().__init__(title, [("tab", "Next field")] * (len(fields) > 1) + [(saving, "Save")])
        self._fields, self._submit, self._intro = fields, submit, intro
        self._inputs = [field.widget() for field in fields]

    def body(self) -> ComposeResult:
        width = max(len(field.label) for field in self._fields) + 2
        with Scroll(can_focus=False):
            if self._intro:
                yield Static(text(self._intro, "quiet"), classes="intro")
            for field, widget in zip(self._fields, self._inputs, strict=True):
                yield Horizontal(Label(text(field.label.ljust(width))), widget, classes="field")

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if event.input is self._inputs[-1]:
            await self.action_submit()
        else:
            self.focus_next()

    async def action_submit(self) -> None:
        values = [x.text if isinstance(x, TextArea) else str(x.value) for x in self._inputs]
        try:
            self.dismiss(await asyncio.to_thread(self._submit, *values))
        except (InputError, OSError) as error:
            shown = self.query_one(".error", Static)
            shown.update(text(str(error), "error"))
            shown.display = True
