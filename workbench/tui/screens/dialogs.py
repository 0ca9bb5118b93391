"""The dialogs: a question or a page to read, lists to pick from, and forms."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.events import Key
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widgets import Input, Label, OptionList, Select, Static, TextArea
from textual.widgets.option_list import Option

from workbench.common.errors import InputError
from workbench.common.text import explained, one_line
from workbench.tui.theme import paragraphs, text
from workbench.tui.typeahead import TypeaheadApp
from workbench.tui.widgets.keys import Choices, Hint, KeyBar, Scroll, key_name

Answer = TypeVar("Answer")

_FRAME_ROWS = 6  # Rows of border, keys and margin.


def text_width(screen_width: int) -> int:
    """The room in a dialog as app.tcss sizes it, less its border, padding and scroll bar."""
    return min(90, screen_width * 96 // 100) - 5


class Dialog(ModalScreen[Answer | None], Generic[Answer]):
    """A framed box over the screen, which closes with an answer.

    Escape answers None, as does Ctrl-C when there is no selection to copy.
    """

    BINDINGS = [Binding("escape", "dismiss(None)", show=False)]

    def __init__(self, title: str, hints: Sequence[Hint] = (), closing: str = "Cancel") -> None:
        super().__init__()
        self._heading, self._hints, self._escape_label = title, hints, closing
        self._frame, self._error = Vertical(classes="frame"), Static(classes="error")

    def compose(self) -> ComposeResult:
        with self._frame as frame:
            frame.border_title = text(one_line(self._heading))
            yield from self.body()
            with Vertical(id="foot"):
                yield self._error
                yield KeyBar(self._hints, [("escape", self._escape_label)])

    def on_resize(self) -> None:
        # CSS cannot say "as tall as its content, but leave room for the keys".
        for body in self._frame.children[:1]:
            body.styles.max_height = self.size.height - _FRAME_ROWS

    def show_error(self, message: str) -> None:
        """Says above the keys why the answer was not taken."""
        self._error.update(text(message, "error"))
        self._error.display = True

    def action_copy_text(self) -> None:
        if self.get_selected_text():
            super().action_copy_text()
        else:
            self.dismiss(None)

    def body(self) -> ComposeResult:
        """The widgets inside the frame."""
        raise NotImplementedError


class PageDialog(Dialog[str]):
    """Shows a page, and closes with the key of the answer. With no answers, it is only read."""

    def __init__(self, title: str, page: Content, answers: Sequence[Hint] = ()) -> None:
        super().__init__(title, answers, "Cancel" if answers else "Close")
        self._page = page

    def body(self) -> ComposeResult:
        yield Scroll(Static(self._page))

    def on_key(self, event: Key) -> None:
        if event.key in dict(self._hints) or (not self._hints and event.key in ("enter", "q")):
            event.stop()
            self.dismiss(event.key)


class Picker(Dialog[Answer]):
    """Shows a list of labels, and closes with the value of the chosen one."""

    def __init__(
        self, title: str, choices: Sequence[tuple[Content, Answer]], intro: str = ""
    ) -> None:
        super().__init__(title, [("enter", "Choose")])
        self._choices, self._intro = choices, intro

    def body(self) -> ComposeResult:
        if self._intro:
            yield Static(text(self._intro, "quiet"), classes="intro")
        yield Choices(*(Option(label) for label, _ in self._choices))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if self.is_active:  # A double click selects twice.
            self.dismiss(self._choices[event.option_index][1])


async def pick_unless_alone(
    app: App[None], title: str, choices: Sequence[tuple[Content, Answer]]
) -> Answer | None:
    """The value of the only choice, or else of the one that the user picks."""
    if len(choices) == 1:
        return choices[0][1]
    return await app.push_screen_wait(Picker(title, choices))


class Checklist(Dialog[list[Answer]]):
    """Shows a list of labels to tick, and closes with the values of those ticked."""

    BINDINGS = [
        Binding("space", "tick", "Mark"),
        Binding("enter", "accept", priority=True, show=False),
    ]

    def __init__(
        self,
        title: str,
        choices: Sequence[tuple[Content, Answer]],
        ticked: Sequence[Answer],
        error: str = "",
    ) -> None:
        """`error` says why the last answer was not taken."""
        super().__init__(title, [("space", "Mark"), ("enter", "Go on")])
        self._choices = choices
        self._ticked = [value in ticked for _, value in choices]
        self._list = Choices(*map(self._line, range(len(choices))))
        if error:
            self.show_error(error)

    def body(self) -> ComposeResult:
        yield self._list

    def action_tick(self) -> None:
        if (at := self._list.highlighted) is not None:
            self._ticked[at] = not self._ticked[at]
            self._list.replace_option_prompt_at_index(at, self._line(at))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()  # A click. Enter never reaches the list.
        self.action_tick()

    def action_accept(self) -> None:
        chosen = zip(self._choices, self._ticked, strict=True)
        self.dismiss([value for (_, value), ticked in chosen if ticked])

    def _line(self, at: int) -> Content:
        box = text("[x] ", "running") if self._ticked[at] else text("[ ] ", "quiet")
        return box + self._choices[at][0]


def help_page(title: str, about: str, groups: Mapping[str, Iterable[Hint]]) -> PageDialog:
    """A dialog with a description, and then the keys in groups."""
    lines = [text(about)]
    for group, hints in groups.items():
        lines += [Content(), text(group, "heading")]
        lines += [text(f"  {key_name(key):<6}", "running") + text(does) for key, does in hints]
    return PageDialog(f"Help · {title}", paragraphs(lines))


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
    lines: int | None = None  # The height of a long field, if the usual would hide other fields.
    is_a_list: bool = False  # A long field that opens on a new line, after those that it has.

    def widget(self) -> Input | Choice | TextArea:
        if self.choices:
            options = [(text(choice), choice) for choice in self.choices]
            return Choice(
                options, value=self.value or self.choices[0], allow_blank=False, compact=True
            )
        if self.long:
            area = TextArea(self.value + "\n" * bool(self.is_a_list and self.value), compact=True)
            if self.is_a_list:
                area.move_cursor(area.document.end)
            area.styles.height = self.lines
            return area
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
