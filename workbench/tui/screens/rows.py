"""Where a dataset fails: its rows in groups above, and the rows of the selected group below.

It shows one batch's rows, or those that two batches share.
"""

import time
from collections.abc import Sequence
from functools import partial

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from workbench.common.text import count, one_line
from workbench.evidence.design import ArmName
from workbench.investigation.authoring import answers
from workbench.investigation.history.against import BatchDifference, read_difference
from workbench.investigation.history.diffs import settings_difference
from workbench.investigation.patterns.samples import Asked
from workbench.procedures.arm_table import ArmLine
from workbench.procedures.rows import RowResult
from workbench.procedures.table import arms_apart
from workbench.scenario.difference import Line
from workbench.scenario.keys.metrics import METRICS
from workbench.store import batches
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.store.search import Filter
from workbench.tui.base_app import BaseApp
from workbench.tui.row_groups import (
    Group,
    RowTabs,
    RunOfRow,
    Tab,
    read_examples,
    read_tabs,
    tabs_of_difference,
)
from workbench.tui.screens import from_reading
from workbench.tui.screens.dialogs import PageDialog, Picker
from workbench.tui.screens.patterns import PatternsScreen
from workbench.tui.screens.reading import ReadingScreen, ScreenKey, attempted, key_bindings
from workbench.tui.screens.runs import RunsScreen
from workbench.tui.theme import glyph, paragraphs, text
from workbench.tui.widgets.cases import rate_bar
from workbench.tui.widgets.keys import Choices
from workbench.tui.widgets.run_page import tab_bar

_ROWS_PER_PAGE = 30
# While the batch runs, reading its rows again takes at most this share of the time.
_READING_SHARE = 0.05
_ABOUT = (
    "The rows that the verdict rests on. A row got worse if the proposed arm passed it less often "
    "than the baseline, and flickers if one arm both passed and failed it. A slice is the rows "
    "with one value in a column; its bar is the tested arm's pass rate in its 95% interval. "
    "With a metric, rows and slices show its mean in place of passes."
)
# fmt: off
_KEYS = [
    ScreenKey("enter", "", "Open", "Go to the group's rows, or open the row's runs side by side"),
    ScreenKey("l", "tab(1)", "Tab",
              "Next tab: checks, outcomes, pass rates by column, expected against given"),
    ScreenKey("d", "difference", "Difference", "Of two lines: see all that changed in the arm"),
    ScreenKey("P", "patterns", "Patterns", "See what the rows that fail this check share"),
    ScreenKey("N", "new_case", "New case",
              "Make a case of this row or slice, to test on fresh runs"),
    ScreenKey("C", "column", "By column", "Slice by any column"),
    ScreenKey("o", "runs", "Runs", "Read and search the runs of this group"),
    ScreenKey("h", "tab(-1)", "Previous tab", "Previous tab"),
]
# fmt: on
_ROWS, _FIGURE, _LEAST_BAR, _MOST_BAR, _LEAST_LABEL = 7, 15, 10, 40, 20


class RowsScreen(ReadingScreen[str | None]):
    """Shows one dataset's rows. It closes with the id of a hypothesis that it added, or None."""

    AUTO_FOCUS = "#groups Choices"
    NAME, ABOUT, KEYS = "Rows", _ABOUT, _KEYS
    BINDINGS = [
        *key_bindings(_KEYS),
        Binding("right", "tab(1)", show=False),
        Binding("left", "tab(-1)", show=False),
    ]

    def __init__(
        self,
        batch: Batch,
        case: str,
        arm: str | None = None,
        against: BatchDifference | None = None,
    ) -> None:
        """`arm` is a cell or a candidate. With `against`, both arguments are its later side."""
        super().__init__()
        self._batch, self._case, self._against = batch, case, against
        self._cell = arm if arm in arms_apart(batch) else None
        self._shown = RowTabs()
        self._column: str | None = None
        self._tab_number = 0
        self._listed: list[Group] = []
        self._entries: list[tuple[RowResult, dict[str, RunOfRow]]] = []
        self._groups, self._rows = Choices(), Choices()
        self._tabs = Static(text("Loading…", "quiet"), id="tabs")
        self._note, self._columns = Static(id="note"), Static(id="columns")
        self._lead = Static(id="lead")
        self._lead.display = False
        above = (self._lead, self._tabs, self._note, self._columns, self._groups)
        self._groups_box = Vertical(*above, id="groups", classes="box")
        title = " · ".join(filter(None, [batch.name, self._cell, case]))
        title = " → ".join(against.rows.arms) if against else title
        self._groups_box.border_title = text(one_line(title))
        self._rows_box = Vertical(self._rows, id="rows", classes="box")
        self._next_reading = float("inf")

    def compose(self) -> ComposeResult:
        yield self._groups_box
        yield self._rows_box
        yield self.footer(without=None if self._against else "difference")

    def on_mount(self) -> None:
        self.app.attempt(self._load())
        self.set_interval(1, self._refresh_if_changed)

    def on_resize(self) -> None:
        # With this limit in CSS, the frame would be as tall as the whole list.
        self._groups.styles.max_height = self.size.height // 3 - 1
        self._draw_groups()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_list is self._groups:
            self._load_rows(_ROWS_PER_PAGE, None)
        elif event.option_index == len(self._entries) - 1:
            self._load_more()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_list is self._groups:
            if self._entries:
                self._rows.focus()
        elif self.is_active:  # A double click selects twice.
            row, examples = self._entries[event.option_index]
            first = list(examples.values())[-1].run
            wanted = self._runs_of([row], row.row.name)
            partners = self._partners([row])
            if partners:
                partners[first] = next(iter(examples.values())).run
            paired = len(examples) > 1
            screen = RunsScreen(self._batch, wanted, first, paired=paired, partners=partners)
            self.app.push_screen(screen)

    def action_tab(self, step: int) -> None:
        if self._shown.tabs:
            self._turn_to((self._tab_number + step) % len(self._shown.tabs))

    @attempted
    async def action_column(self) -> None:
        choices = [(text(one_line(column)), column) for column in self._shown.columns]
        if choices and (column := await self.app.push_screen_wait(Picker("Slice by", choices))):
            self._column = column
            await self._load()
            if self._shown.tabs:
                self._turn_to([tab.title for tab in self._shown.tabs].index("By column"))

    @attempted
    async def action_runs(self) -> None:
        if group := self._group:
            wanted = await self.app.in_store(lambda _: self._runs_of(group.rows, group.label))
            partners = self._partners(group.rows)
            await self.app.push_screen(RunsScreen(self._batch, wanted, partners=partners))

    def action_difference(self) -> None:
        if found := self._against:
            before, after = found.rows.arms
            self.app.push_screen(_difference_page(before, after, found.difference))

    @attempted
    async def action_patterns(self) -> None:
        check = self._group.check if self._group else None
        arm = self._against.after.arm if self._against else self._cell
        arm = arm or (self._shown.arms[-1] if check else None)
        asked = Asked("graders", arm, self._case, check)
        screen = PatternsScreen(self._batch, partial(RunsScreen, self._batch), asked)
        if await self.app.push_screen_wait(screen):
            self.dismiss(None)

    @attempted
    async def action_new_case(self) -> None:
        group, row = self._group, self._row
        where = group.where if group and not self._rows.has_focus else None
        if not (where or row):
            self.app.say("Select a row, or a slice under By column.")
            return
        scenario = await from_reading.scenario_of(self.app, self._batch)
        if where:
            what, subject = "slice", f"rows whose {where[0]} is {one_line(where[1], 40)}"
            write = partial(answers.slice_as_case, scenario, self._case, *where)
        elif row:
            what, subject = "row", f"“{one_line(row.row.text, 50)}”"
            case = row.row.case if row.row.case in scenario.written_cases else self._case
            write = partial(answers.row_as_case, scenario, case, row.row.name)
        if added := await from_reading.ask_for_claim(self.app, scenario, what, subject, write):
            self.dismiss(added.id)

    def action_back(self) -> None:
        if self._rows.has_focus:
            self._groups.focus()
        else:
            self.dismiss(None)

    @property
    def _tab(self) -> Tab | None:
        tabs = self._shown.tabs
        return tabs[self._tab_number % len(tabs)] if tabs else None

    @property
    def _group(self) -> Group | None:
        at = self._groups.highlighted
        return None if at is None else self._listed[at]

    @property
    def _row(self) -> RowResult | None:
        at = self._rows.highlighted
        return None if at is None else self._entries[at][0]

    def _runs_of(self, rows: list[RowResult], label: str) -> Filter:
        ids = frozenset(run.id for row in rows for runs in row.runs.values() for run, _ in runs)
        ids -= frozenset(self._partners(rows).values())
        return Filter(self._batch.id, runs=ids, runs_label=label)

    def _partners(self, rows: list[RowResult]) -> dict[int, int]:
        """In a difference, the earlier run that each later one is paired with."""
        pairs = (x for row in rows if self._against for x in zip(*row.runs.values(), strict=True))
        return {later.id: earlier.id for (earlier, _), (later, _) in pairs}

    def _turn_to(self, number: int) -> None:
        self._tab_number, self._groups.highlighted = number, None
        self._groups.focus()
        self._draw_groups()
        self._load_rows(_ROWS_PER_PAGE, None)

    def _refresh_if_changed(self) -> None:
        batch = self.as_it_is_now(self._batch)
        changed = (batch.changes, batch.alive) != (self._batch.changes, self._batch.alive)
        if changed and self.is_active and time.monotonic() >= self._next_reading:
            self._batch = batch
            self.run_worker(self._load())

    async def _load(self) -> None:
        """Reads the rows, and keeps the selection."""
        began, self._next_reading = time.monotonic(), float("inf")
        column = self._column
        with self.app.explaining():
            tabs = await self.app.in_store(lambda store: self._read(store, column))
            if column == self._column:
                self._shown = tabs
        self._next_reading = began + (time.monotonic() - began) / _READING_SHARE
        self._draw_groups()
        self._load_rows(max(len(self._entries), _ROWS_PER_PAGE), self._row)

    def _read(self, store: Store, column: str | None) -> RowTabs:
        if not (found := self._against):
            return read_tabs(store, self._batch.id, self._case, column, self._cell)
        if self._shown.tabs:  # The first reading came with the screen.
            found = self._against = read_difference(store, found.before, found.after)
        return tabs_of_difference(found, column)

    def _draw_groups(self) -> None:
        if not (tab := self._tab):
            return
        selected = self._group
        # Less the frame, its padding and a scroll bar.
        headings, lines = _group_lines(tab, self._shown.arms, self.size.width - 5)
        titles = [each.title for each in self._shown.tabs]
        self._tabs.update(tab_bar(titles, tab.title))
        self._columns.update(headings)
        self._lead.update(paragraphs(self._shown.lead))
        self._lead.display = bool(self._shown.lead)
        self._note.update(text(tab.note, "quiet"))
        self._note.display = bool(tab.note)
        self._groups_box.border_subtitle = self._shown.seen
        self._listed = tab.groups
        labels = [group.label for group in tab.groups]
        at = next((number for number, group in enumerate(tab.groups) if group.rows), 0)
        if selected and selected.label in labels:
            at = labels.index(selected.label)
        with self._groups.prevent(OptionList.OptionHighlighted):
            self._groups.set_options(lines)
            self._groups.highlighted = at

    @work(group="rows", exclusive=True)
    async def _load_rows(self, most: int, selected: RowResult | None) -> None:
        """Lists the first rows of the selected group, with their replies."""
        group = self._group
        entries = await self._with_replies(group.rows[:most] if group else [])
        self._entries, rows = entries, [row.row for row, _ in entries]
        at = rows.index(selected.row) if selected and selected.row in rows else 0
        with self._rows.prevent(OptionList.OptionHighlighted):
            self._rows.set_options(_row_entry(*entry) for entry in entries)
            self._rows.highlighted = at
        box = self._rows_box
        box.border_title = text(group.label) if group else Content()
        box.border_subtitle = count(len(group.rows), "row") if group else ""

    @work(group="rows", exclusive=True)
    async def _load_more(self) -> None:
        if group := self._group:
            listed = len(self._entries)
            more = await self._with_replies(group.rows[listed : listed + _ROWS_PER_PAGE])
            self._entries += more
            self._rows.add_options(_row_entry(*entry) for entry in more)

    async def _with_replies(
        self, rows: list[RowResult]
    ) -> list[tuple[RowResult, dict[str, RunOfRow]]]:
        check = self._group.check if self._group else None
        # Keys wait, so that j and then N makes a case of what j moved to.
        with self.app.holding_keys(), self.app.explaining():
            return await self.app.in_store(
                lambda store: [(x, read_examples(store, x, check)) for x in rows]
            )
        return []


async def open_difference(app: BaseApp, before: ArmLine, after: ArmLine) -> str | None:
    """Shows how two lines of a table of arms differ. Returns the id of a hypothesis that it added.

    If the runs of either are not stored here, there is only the change in the arm to show.
    """
    if not ((old := before.runs) and (new := after.runs)):
        lines = list(after.difference) or settings_difference(before.settings, after.settings)
        gone = " and ".join(line.name for line in (before, after) if not line.runs)
        lines.append((f"No runs of {gone} are stored here, so no rows can be compared.", "quiet"))
        await app.push_screen_wait(_difference_page(before.name, after.name, lines))
        return None
    found = await app.in_store(lambda store: read_difference(store, old, new))
    batch = await app.in_store(lambda store: batches.get(store, new.batch))
    cases = batch.design.cases
    case = next((x for x in cases if x.rows or x.group), cases[0])
    return await app.push_screen_wait(RowsScreen(batch, case.group or case.name, new.arm, found))


def _difference_page(before: str, after: str, lines: Sequence[Line]) -> PageDialog:
    page = paragraphs(lines or [("Their prompts and settings are the same.", "quiet")])
    return PageDialog(one_line(f"From {before} to {after}"), page)


def _row_entry(row: RowResult, examples: dict[ArmName, RunOfRow]) -> Content:
    """A row's input, what it expects, and each arm's reply."""
    lines = [text(one_line(row.row.text, 300), "heading")]
    if row.row.expected is not None and not any(x.failed for x in examples.values()):
        lines.append(text("    expected ", "quiet") + text(one_line(row.row.expected)))
    for arm, example in examples.items():
        line = Content.assemble("  ", glyph(example.outcome), text(f" {arm} ", "quiet"))
        if row.metric and (mean := row.mean(arm)) is not None:
            line += text(f"({METRICS[row.metric].written(mean)}) ", "quiet")
        elif len(row.runs[arm]) > 1:
            line += text("({}/{} pass) ".format(*row.count(arm)), "quiet")
        if example.given and example.given != example.reply.strip():
            line += text(one_line(example.given, 24), "heading") + text(" in ", "quiet")
        lines.append(line + text(one_line(example.reply) or "(empty)"))
        for name, said in example.failed.items():
            lines.append(text(f"    {one_line(name, 40)}: ", "fail") + text(said))
    return paragraphs(lines)


def _group_lines(tab: Tab, arms: tuple[ArmName, ...], width: int) -> tuple[Content, list[Content]]:
    """The headings of the columns, and a line for each group."""
    headings = arms if any(group.figures for group in tab.groups) else ()
    figure = max([_FIGURE, *(len(x) + 1 for group in tab.groups for x in group.figures)])
    room = width - _ROWS - 2 - figure * len(headings)
    longest = max((text(group.label).cell_length + 2 for group in tab.groups), default=0)
    has_bars = any(group.rate for group in tab.groups)
    label = min(max(longest, _LEAST_LABEL), room - _LEAST_BAR if has_bars else room)
    bar = min(room - label, _MOST_BAR)
    heading = f"{'rows':>{label + _ROWS}}  " + "".join(f"{arm:<{figure}}" for arm in headings)
    return text(heading, "quiet"), [_group_line(group, label, figure, bar) for group in tab.groups]


def _group_line(group: Group, label: int, figure: int, bar: int) -> Content:
    name = text(group.label, group.tone)
    if group.tone in ("pass", "fail"):
        name = glyph(group.tone) + text(f" {group.label}")
    return Content.assemble(
        name.truncate(label, ellipsis=True, pad=True),
        f"{len(group.rows):>{_ROWS},}  ",
        *(each.ljust(figure) for each in group.figures),
        rate_bar(*group.rate, bar) if group.rate else "",
    )
