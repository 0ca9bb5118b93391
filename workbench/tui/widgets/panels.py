"""The four panels of the main screen, and the frame that they share."""

import math
import textwrap
from collections import deque
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Log, OptionList, Static
from textual.widgets.option_list import Option

from workbench.common.text import count, one_line
from workbench.tui.commands import offer
from workbench.tui.snapshot import (
    BudgetRow,
    Evidence,
    HypothesisRow,
    Ledger,
    Line,
    Pick,
    RaceTable,
    ReplyRow,
    ScenarioRow,
    Snapshot,
)
from workbench.tui.theme import glyph, paragraphs, text, word
from workbench.tui.widgets.keys import SCROLL, Choices, Scroll

_EMPTY = "No hypotheses yet. Press a to add one."
_NO_HYPOTHESIS = (
    "tests no hypothesis. Select one here to see its runs, or a batch in the table of arms (c)."
)
_ONLY_A_SCENARIO = "No hypothesis on it. Press a to add one, b to try a fix, or e to edit it."
_ROOMY_WIDTH = 60
_KEPT_LINES = 1000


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


class NotebookPanel(Panel):
    TITLE = "1 Notebook"
    HELP = (
        "Each hypothesis is a claim, tied to the scenario that tests it: ✓ supported or "
        "reproduced, ✗ eliminated or not seen, ? inconclusive, ○ open, – set aside. Stale means "
        "that a file has changed since the finding. ◇ is a scenario that has no hypothesis."
    )

    @dataclass
    class Picked(Message):
        """Sent when the user moves to a hypothesis or a scenario."""

        pick: Pick

    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[Pick, HypothesisRow | ScenarioRow] = {}
        self._details: list[Line] = []
        self._list = Choices()
        self._detail = Static(text("Loading…", "quiet"))

    def compose(self) -> ComposeResult:
        yield self._list
        yield Scroll(self._detail, can_focus=False)

    def show(self, shown: Snapshot) -> None:
        rows: dict[Pick, HypothesisRow | ScenarioRow] = {
            **{Pick(hypothesis=row.id): row for row in shown.hypotheses},
            **{Pick(scenario=row.file): row for row in shown.scenarios},
        }
        pick = Pick(scenario=shown.scenario.file if shown.scenario else None)
        if shown.standing:
            pick = Pick(hypothesis=shown.standing.hypothesis.id)
        # Only a person's move is a pick.
        with self._list.prevent(OptionList.OptionHighlighted):
            if [*rows] != [*self._rows]:
                self._list.set_options(Option(_draw_row(row)) for row in rows.values())
            else:
                for at, (old, new) in enumerate(
                    zip(self._rows.values(), rows.values(), strict=True)
                ):
                    if old != new and not (drawn := _draw_row(new)).is_same(_draw_row(old)):
                        self._list.replace_option_prompt_at_index(at, drawn)
            self._list.highlighted = [*rows].index(pick) if pick in rows else None
        self._rows = rows
        self.set_class(not rows, "empty")
        details: list[Line] = [(shown.error, "error")] if shown.error else []
        if isinstance(selected := rows.get(pick), HypothesisRow):
            details += _not_in_the_runs_panel(selected, shown.evidence)
        elif selected:
            details += [(_ONLY_A_SCENARIO, "quiet"), *selected.about]
        elif not (rows or shown.error):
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
        self.post_message(self.Picked([*self._rows][event.option_index]))


def _not_in_the_runs_panel(row: HypothesisRow, evidence: Evidence) -> list[Line]:
    said = {line for line, _ in (*evidence.caveats, *evidence.warnings)}
    finding = [(row.lead, "")] if row.finding not in ("", evidence.finding) else []
    return [(row.claim, "heading"), *finding, *(x for x in row.details if x[0] not in said)]


def _draw_row(row: HypothesisRow | ScenarioRow) -> Content:
    return _draw_hypothesis(row) if isinstance(row, HypothesisRow) else _draw_scenario(row)


def _draw_scenario(row: ScenarioRow) -> Content:
    flag = "broken" if row.current.error else "stale" if row.changed else ""
    name = text(f"◇ {one_line(row.file)}", "heading")
    last = f"Last run as {row.batch.name}" if row.batch else "No runs are stored"
    flagged = Content.assemble(" · ", word(flag)) if flag else ""
    return Content.assemble(name, flagged, f"\n  {last}")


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


class RunsPanel(Panel):
    TITLE = "2 Runs"
    HELP = (
        "First come the finding in a few words and the next step; i has it in full.\n"
        "A mark per run, in starting order: ✓ pass, ✗ fail, ∅ no signal, ! error, ◌ in flight, "
        "– unfinished. "
        "The bar runs from 0 to 100%: the dot is the pass rate, and the thick line its 95% "
        "interval, which narrows as runs land. Below are the replies, as they stream. "
        "A dataset shows each arm's rate, then the gain in points: the dot is its mean, and the "
        "thick line every gain not yet ruled out. A verdict comes when the line clears zero or "
        "the margin. "
        "A case with a metric shows how each arm's values are spread, and their mean. Last come "
        "the cost, the tokens in→out and the time of each arm's average run. "
        "A grid has a line for each cell, with ★ at the one to ship. "
        "A race has a line for each rival, and under its table the batch of the underlined one. "
        "Improve has a line for each candidate, with its passes in the screening: ▸ still in, "
        "★ the leader, ✗ out. Only the confirmation, above them, shows a gain. "
        "Blame shows each piece of the difference, with the chance that it carries the effect."
    )
    BINDINGS = [Binding("enter", "screen.do('views.runs')", show=False)]

    def __init__(self) -> None:
        super().__init__()
        self._evidence = EvidenceView()
        self._replies = (ReplyView(), ReplyView())

    def compose(self) -> ComposeResult:
        yield Scroll(self._evidence)
        yield Horizontal(*self._replies)

    def show(self, shown: Snapshot) -> None:
        self.label((shown.race or shown.evidence).title, shown.clock)
        self._evidence.show(shown.evidence, shown.race, offer(shown))
        self.set_class(bool(shown.race or shown.evidence.table), "racing")
        evidence = shown.evidence
        needs_the_room = evidence.rows_to_read or (evidence.table and evidence.cases)
        self.set_class(bool(shown.replies and not needs_the_room), "replying")
        self.set_class(bool(shown.batch and shown.batch.alive), "live")
        for view, reply in zip(self._replies, (*shown.replies, None, None), strict=False):
            view.show(reply)

    def on_resize(self) -> None:
        self._evidence.on_resize()


class EvidenceView(Static):
    """A batch's headline, its caveats and the next step, then its cases or its ranking.

    A race's headline and table come first.
    """

    _given: tuple[Evidence, RaceTable | None, str] | None = None
    _drawn = Content()

    def show(self, evidence: Evidence, race: RaceTable | None, offered: str) -> None:
        if (evidence, race, offered) != self._given:
            self._given = (evidence, race, offered)
            self._draw()
            # The room changes as replies come and go.
            if evidence.ranking or evidence.table or evidence.details:
                self.on_resize()

    def on_resize(self) -> None:
        # Drawn while the layout is under way, it would keep its old height.
        self.call_after_refresh(self._draw)

    def _draw(self) -> None:
        if not self.is_attached:  # A drawing that was put off can come after the screen has gone.
            return
        if not self._given:  # The store has not been read yet.
            return
        # Imported now, because it needs the statistics, which would delay the first frame.
        from workbench.tui.widgets.evidence import evidence_lines

        width, height = self.size.width, self.query_ancestor(Scroll).size.height
        roomy = width >= _ROOMY_WIDTH and self.screen.size.height >= 30
        lines = evidence_lines(*self._given, width, height, roomy)
        drawn = paragraphs(lines)
        if not drawn.is_same(self._drawn):
            self._drawn = drawn
            self.update(drawn)


class ReplyView(Widget):
    """One reply: its newest words while it streams, and its start once it is whole."""

    _reply: ReplyRow | None = None

    def show(self, reply: ReplyRow | None) -> None:
        if reply != self._reply or self.display != bool(reply):
            self._reply, self.display = reply, bool(reply)
            self.refresh()

    def render(self) -> Content:
        if not (reply := self._reply):
            return Content()
        width, height = max(self.size.width, 1), max(self.size.height - 1, 1)
        heading = glyph(reply.outcome) + text(f" R{reply.run} {reply.arm}", "quiet")
        if reply.refused:
            heading += text(" refusal", "unclear")
        if reply.cut:
            heading += text(" cut short", "unclear")
        most, streaming = width * height * 2, reply.outcome == "running"
        if streaming:
            body = text(reply.text[-most:].strip() + "▍")
        else:
            body = text(reply.text[:most].strip())
        lines = [part for line in body.split(allow_blank=True) for part in line.wrap(width)]
        if len(lines) > height and not streaming:
            lines = [*lines[: height - 1], lines[height - 1].truncate(width - 1) + "…"]
        return paragraphs([heading, *lines[-height:]])


class LedgerPanel(Panel):
    TITLE = "3 Ledger"
    HELP = (
        "What the investigation and each scenario have spent, against their caps: █ is spent, and "
        "▒ reserved for runs in flight. Notional dollars are not really paid. Unconfirmed ones had "
        "no bill, and are charged at their worst case."
    )
    BINDINGS = [Binding("enter", "screen.do('views.ledger')", show=False)]

    def __init__(self) -> None:
        super().__init__()
        self._ledger = Ledger()
        self._body = Static()

    def compose(self) -> ComposeResult:
        yield Scroll(self._body)

    def show(self, shown: Snapshot) -> None:
        if shown.ledger != self._ledger:
            self._ledger = shown.ledger
            self.label(status=shown.ledger.counts)
            self._draw()

    @property
    def lines_wanted(self) -> int:
        return 1 + len(self._ledger.budgets)

    def on_resize(self) -> None:
        self._draw()

    def _draw(self) -> None:
        ledger, width = self._ledger, self.size.width - 1
        amounts = max((len(row.amounts) for row in ledger.budgets), default=0)
        names = min(max((len(row.scenario) for row in ledger.budgets), default=0), width // 3 + 2)
        words = max((len(row.instead) for row in ledger.budgets), default=0)
        names = max(min(names, width - amounts - words - 2), 1)
        rows = [
            _budget_line(row, names, width - names - amounts - 2, amounts) for row in ledger.budgets
        ]
        cost = text(ledger.cost, "heading")
        if ledger.offer:
            cost += text(f" · {ledger.offer}", "quiet")
        self._body.update(paragraphs([cost, *rows]))


def _budget_line(row: BudgetRow, names: int, bar: int, amounts: int) -> Content:
    """A scenario's name, bar and amounts, in columns of the given widths."""
    name = text(one_line(row.scenario.removesuffix(".toml"))).truncate(
        names, ellipsis=True, pad=True
    )
    bar = max(bar, 3)
    drawn = text(row.instead.ljust(bar), "quiet")
    if row.used is not None:
        drawn = _budget_bar(row.used, row.reserved, bar)
    return Content.assemble(name, " ", drawn, " ", row.amounts.rjust(amounts))


class Lines(Log):
    """A log in which j and k scroll too."""

    BINDINGS = [*SCROLL]


class StderrPanel(Panel):
    TITLE = "4 Grader stderr"
    HELP = (
        "What graders and runners print on stderr, with the run and the grader in front. Scroll up "
        "and the view stays put; End follows it again. A run's own page has all that was kept."
    )

    def __init__(self) -> None:
        super().__init__(classes="empty")
        self._lines = Lines(max_lines=_KEPT_LINES, auto_scroll=False)
        self._batch: int | None = None
        self._waiting: deque[str] = deque(maxlen=_KEPT_LINES)
        self._unread = 0

    def compose(self) -> ComposeResult:
        yield Static(text("No grader has printed anything.", "quiet"))
        yield self._lines

    def show(self, batch: int | None, lines: list[str]) -> None:
        """Adds new lines. If they are from another batch, the old ones are cleared first."""
        log = self._lines
        if batch != self._batch:
            self._batch, self._unread = batch, 0
            self._waiting.clear()
            log.clear().scroll_home(animate=False, immediate=True)
            self.add_class("empty")
        self._waiting.extend(lines)
        self._unread += len(lines)
        # New lines wait while the reader is scrolled up: dropping old ones would move the text.
        if self._waiting and (not log.line_count or log.is_vertical_scroll_end):
            self.remove_class("empty")
            log.write_lines(self._wrapped(max(self.size.width - 1, 20)))
            log.call_after_refresh(log.scroll_end, animate=False, immediate=True, x_axis=False)
            log.refresh()  # A full Log does not repaint by itself.
            self._waiting.clear()
            self._unread = 0
        self.label(status=f"{count(self._unread, 'new line')} below" if self._unread else "")

    @property
    def lines_wanted(self) -> int:
        return self._lines.line_count

    def _wrapped(self, width: int) -> list[str]:
        """The waiting lines, wrapped to the panel's width."""
        lines: list[str] = []
        for line in self._waiting:
            fits = len(line) <= width or len(self._waiting) > 50  # Wrapping a flood is too slow.
            lines += [line] if fits else textwrap.wrap(line, width, subsequent_indent="  ")
        return lines


def _budget_bar(used: float, reserved: float, width: int) -> Content:
    """Draws how much of a cap is spent and reserved. Both are given as shares of it."""
    spent = min(math.ceil(used * width), width)
    held = min(math.ceil((used + reserved) * width), width) - spent
    return Content.assemble(
        text("█" * spent, "unclear" if used >= 0.8 else "running"),
        text("▒" * held, "running"),
        text("┄" * (width - spent - held), "quiet"),
    )
