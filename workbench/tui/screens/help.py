"""Help pages, and the table of keys from which a screen makes its bindings, footer and help."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from textual.binding import Binding
from textual.content import Content

from workbench.tui.screens.dialogs import Question
from workbench.tui.theme import paragraphs, text
from workbench.tui.widgets.keys import Hint, KeyBar, key_name


class ScreenKey(NamedTuple):
    key: str
    action: str  # Empty if the focused widget handles the key.
    title: str  # In the footer.
    help: str


def key_bindings(keys: Iterable[ScreenKey]) -> list[Binding]:
    """Binds these keys, and those that ask for help."""
    own = [Binding(each.key, each.action, show=False) for each in keys if each.action]
    return [*own, Binding("question_mark,f1", "help", show=False)]


def key_footer(keys: Iterable[ScreenKey]) -> KeyBar:
    hints = [(each.key, each.title) for each in keys]
    return KeyBar(hints, [("question_mark", "Help"), ("escape", "Back")])


def key_help(title: str, about: str, keys: Iterable[ScreenKey]) -> Question:
    return help_page(title, about, {"Keys": [(each.key, each.help) for each in keys]})


def help_page(title: str, about: str, groups: Mapping[str, Iterable[Hint]]) -> Question:
    """A dialog with a description, and then the keys in groups."""
    lines = [text(about)]
    for group, hints in groups.items():
        lines += [Content(), text(group, "heading")]
        lines += [text(f"  {key_name(key):<6}", "running") + text(does) for key, does in hints]
    return Question(f"Help · {title}", paragraphs(lines))
