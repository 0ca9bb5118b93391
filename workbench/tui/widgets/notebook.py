"""The notebook panel: every hypothesis with its status, and the details of the selected one."""

from dataclasses import dataclass, replace

from textual.app import ComposeResult
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from workbench.common.text import one_line
from workbench.tui.snapshot import Evidence, HypothesisRow, Line, Snapshot
from workbench.tui.theme import glyph, paragraphs, text, word
from workbench.tui.widgets.keys import Choices, Scroll
from workbench.tui.widgets.panel import Panel

_EMPTY = "No hypotheses yet. Press a to add one."
_NO_HYPOTHESIS = (
    "tests no hypothesis. Select one here to see its runs, or press p for another batch."
)


class NotebookPanel(Panel):
    TITLE = "1 Notebook"
    HELP = (
        "Each hypothesis is a claim, tied to the scenario that tests it: ✓ supported or "
        "reproduced, ✗ eliminated or not seen, ? inconclusive, ○ open, – set aside. Stale means "
        "that a file has changed since the finding."
    )

    @dataclass
    class Picked(Message):
        """Sent when the user moves to a hypothesis."""

        hypothesis: str

    def __init__(self) -> None:
        super().__init__()
        self._rows: tuple[HypothesisRow, ...] = ()
        self._details: list[Line] = []
        self._list = Choices()
        self._detail = Static(text("Loading…", "quiet"))

    def compose(self) -> ComposeResult:
        yield self._list
        yield Scroll(self._detail, can_focus=False)

    def show(self, shown: Snapshot) -> None:
        ids = [row.id for row in shown.hypotheses]
        selected = shown.standing.hypothesis.id if shown.standing else None
        index = ids.index(selected) if selected in ids else None
        # Only a person's move is a pick.
        with self._list.prevent(OptionList.OptionHighlighted):
            if ids != [row.id for row in self._rows]:
                self._list.set_options(Option(_draw_hypothesis(row)) for row in shown.hypotheses)
            else:
                for at, (old, new) in enumerate(zip(self._rows, shown.hypotheses, strict=True)):
                    if replace(old, details=()) != replace(new, details=()):
                        self._list.replace_option_prompt_at_index(at, _draw_hypothesis(new))
            self._list.highlighted = index
        self._rows = shown.hypotheses
        self.set_class(not ids, "empty")
        details: list[Line] = [(shown.error, "error")] if shown.error else []
        if index is not None:
            details += _not_in_the_runs_panel(self._rows[index], shown.evidence)
        elif not (ids or shown.error):
            details.append((_EMPTY, "quiet"))
        elif shown.batch:
            details.append((f"{shown.batch.name} {_NO_HYPOTHESIS}", "quiet"))
        if shown.investigation:
            loose = shown.investigation.notebook.loose_notes
            details += [(f"On the whole investigation: {note.text}", "quiet") for note in loose]
        if shown.difference and self.screen.has_class("-tall"):
            details += [("", ""), *shown.difference]
        if details != self._details:
            self._details = details
            self._detail.update(paragraphs(details))

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        self.post_message(self.Picked(self._rows[event.option_index].id))


def _not_in_the_runs_panel(row: HypothesisRow, evidence: Evidence) -> list[Line]:
    said = {line for line, _ in (*evidence.caveats, *evidence.warnings)}
    finding = [(row.lead, "")] if row.finding not in ("", evidence.finding) else []
    return [(row.claim, "heading"), *finding, *(x for x in row.details if x[0] not in said)]


def _draw_hypothesis(row: HypothesisRow) -> Content:
    flag = Content.assemble(" · ", word(row.flag)) if row.flag else ""
    return Content.assemble(
        glyph(row.status),
        " ",
        text(one_line(row.id), "heading"),
        " ",
        text(row.status_in_words, row.status),
        flag,
        "\n  ",
        text(one_line(row.claim)),
    )
