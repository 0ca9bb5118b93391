"""Help: what the focused panel shows, and the keys."""

from collections.abc import Iterable, Mapping

from textual.content import Content

from workbench.tui.screens.dialogs import Question
from workbench.tui.theme import paragraphs, text
from workbench.tui.widgets.keys import Hint, key_name


def help_page(title: str, about: str, groups: Mapping[str, Iterable[Hint]]) -> Question:
    """A dialog with a description, and then the keys in groups."""
    lines = [text(about)]
    for group, hints in groups.items():
        lines += [Content(), text(group, "heading")]
        lines += [text(f"  {key_name(key):<6}", "running") + text(does) for key, does in hints]
    return Question(f"Help · {title}", paragraphs(lines))
