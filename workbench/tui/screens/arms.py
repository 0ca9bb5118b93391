"""The tables of arms, in tabs: a grid, a race, the hypotheses, a prompt's history, the batches."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from workbench.common.errors import InputError
from workbench.common.text import count, explained, one_line
from workbench.procedures.arm_table import ArmLine, ArmTable
from workbench.procedures.table import arms_apart, cell_of
from workbench.report.history import history_chart
from workbench.store.batches import Batch
from workbench.store.search import Filter
from workbench.tui.arm_tabs import ADOPTED, BATCHES, HISTORY, ArmTab, ArmTabs, GridBatch
from workbench.tui.screens.dialogs import pick_unless_alone
from workbench.tui.screens.reading import ReadingScreen, ScreenKey, attempted, key_bindings
from workbench.tui.screens.rows import RowsScreen, open_difference
from workbench.tui.screens.runs import RunsScreen
from workbench.tui.snapshot import Line, Pick
from workbench.tui.theme import paragraphs, text
from workbench.tui.widgets.arm_columns import UNLIKE, table_lines
from workbench.tui.widgets.keys import Choices, KeyBar
from workbench.tui.widgets.run_page import tab_bar

_LOOK_S = 1
# While a batch runs, reading a table again takes at most this share of the time.
_READING_SHARE = 0.05
_DIFFERENCE_LINES = 4
_AROUND, _HEADLINE = 6, 3  # Lines: of the frame, tabs, headings and footer; of a headline at most.
_EDGES = 7  # The frame, its padding, the scroll bar and the place of a mark.
_ABOUT = (
    "A line for each arm: its pass rate in its 95% interval, the cost of 1,000 runs, and the time "
    "of one. ★ is the one to ship. Below the table are all the selected line's settings. The line "
    "that you open or act on is also the one that the main screen then shows."
)
_EMPTY = "There is nothing to compare yet. Press G to try several models and prompts."
# Each order by its name. A line that lacks the figure goes last.
_ORDERS: dict[str, Callable[[ArmLine], Any]] = {
    "": lambda _: 0,
    "pass rate": lambda x: (x.rate is None, -(x.rate or 0)),
    "cost": lambda x: (x.cost_per_run is None, x.cost_per_run or 0),
    "time": lambda x: (x.seconds_per_run is None, x.seconds_per_run or 0),
    "settings": lambda x: sorted(x.settings.items()),
}
# fmt: off
_KEYS = [
    ScreenKey("enter", "", "Open", "Open its rows, or else show it on the main screen"),
    ScreenKey("l", "tab(1)", "Tab", "Next table: grid, race, hypotheses, history, batches"),
    ScreenKey("K", "adopt", "Adopt", "Keep this cell or fix: write it to the baseline"),
    ScreenKey("G", "grid", "Grid", "Try several models and prompts, or add some to this grid"),
    ScreenKey("S", "sort", "Sort", "By pass rate, cost, time or settings"),
    ScreenKey("space", "mark", "Mark", "Mark this line, for d or +"),
    ScreenKey("d", "difference", "Difference",
              "Compare two marked lines row by row; in History, this and the one before"),
    ScreenKey("plus", "combine", "Combine", "Make one hypothesis of the marked fixes"),
    ScreenKey("w", "report", "Report", "Write the investigation as a page"),
    ScreenKey("b", "branch", "Branch", "Make a hypothesis of this cell, or the next from this one"),
    ScreenKey("t", "test", "Test", "See the plan, then test this hypothesis"),
    ScreenKey("o", "runs", "Runs", "Read and search its runs"),
    ScreenKey("H", "history", "History", "See the measured versions of its prompt"),
    ScreenKey("h", "tab(-1)", "Previous tab", "Previous table"),
]
# fmt: on


@dataclass(frozen=True)
class ArmCommands:
    """The app's commands that this screen has keys for, since a screen imports none."""

    selected_file: Callable[[], str | None]
    grid: Callable[[str | None], Awaitable[None]]  # Given the file of the grid on show.
    adopt: Callable[[str, str | None], Awaitable[object]]  # A hypothesis, or a batch and its cell.
    from_cell: Callable[[str, str], Awaitable[object]]  # Given the grid's file, and the cell.
    combine: Callable[[list[str]], Awaitable[object]]
    branch: Callable[[], Awaitable[None]]
    test: Callable[[], Awaitable[None]]
    report: Callable[[], Awaitable[None]]


class ArmsScreen(ReadingScreen[None]):
    """Shows one table of arms at a time, and keeps it up to date."""

    NAME, ABOUT, KEYS = "Arms", _ABOUT, _KEYS
    BINDINGS = [
        *key_bindings(_KEYS),
        Binding("right", "tab(1)", show=False),
        Binding("left", "tab(-1)", show=False),
    ]

    def __init__(self, commands: ArmCommands) -> None:
        super().__init__()
        self._commands = commands
        self._reader = ArmTabs()
        self._tabs: list[ArmTab] = []
        self._title = ""  # Of the tab that is chosen.
        self._read: ArmTab | None = None  # The tab that `_table` was read from.
        self._table = ArmTable([])
        self._lines: list[ArmLine] = []  # In the order in which they are drawn.
        self._drawn: list[Content] = []
        self._marked: list[str] = []
        self._order = ""
        self._states: list[str] = []  # What the border says of the marks and the order.
        self._next_reading = 0.0
        self._history_of = commands.selected_file()
        self._bar, self._headline = Static(id="tabs"), Static(id="headline")
        self._headings, self._list = Static(id="columns"), Choices()
        parts = (self._bar, self._headline, self._headings, self._list)
        self._box = Vertical(*parts, id="table", classes="box")
        self._detail = Static(id="detail")

    def compose(self) -> ComposeResult:
        yield self._box
        yield self._detail
        yield self.footer()

    def on_mount(self) -> None:
        self._box.border_title = "Arms"
        self._look()
        self.app.attempt(self._load())
        self.set_interval(_LOOK_S, self._refresh_if_changed)

    def on_resize(self) -> None:
        self._draw()

    # Reading.

    @property
    def _tab(self) -> ArmTab | None:
        return next((tab for tab in self._tabs if tab.title == self._title), None)

    def _look(self) -> None:
        """Lists the tabs again. If the chosen one is gone, the first takes its place."""
        before = [tab.title for tab in self._tabs], self._title
        self._tabs = self._reader.of(self.app.shown, self._history_of)
        titles = [tab.title for tab in self._tabs]
        if not self._tab:
            is_an_edit = self.app.shown.evidence.last_edit and HISTORY in titles
            self._title = HISTORY if is_an_edit else next(iter(titles), "")
        if before != (titles, self._title):
            self._bar.update(tab_bar(titles, self._title))

    def _refresh_if_changed(self) -> None:
        if not self.is_active or time.monotonic() < self._next_reading:
            return
        self._look()
        if self._tab and self._tab != self._read:
            self._load_meanwhile()

    @work(group="table", exclusive=True)
    async def _load_meanwhile(self) -> None:
        await self._load()

    async def _load(self) -> None:
        tab, began, table = self._tab, time.monotonic(), ArmTable([], caption=_EMPTY)
        self._next_reading = float("inf")
        try:
            table = await self.app.in_store(tab.read) if tab else table
        except (InputError, OSError) as error:
            table = ArmTable([], caption=explained(error))
        finally:
            self._next_reading = began + (time.monotonic() - began) / _READING_SHARE
        if tab and tab.title != self._title:
            return
        is_new = not (tab and self._read and self._read.title == tab.title)
        on = None if is_new else self._line
        self._read, self._table = tab, table
        if is_new:  # Only the first reading of a tab has to read all of its lines.
            self._marked, self._next_reading = [], 0
        # A cursor that was never moved follows the ranking to the choice.
        stays = on and (self._list.highlighted or not table.choice)
        self._draw(on.name if on and stays else self._first_selected())

    def _first_selected(self) -> str | None:
        shown, lines = self.app.shown, self._table.lines
        if self._title == HISTORY and lines:
            return lines[-1].name
        names = (shown.standing and shown.standing.hypothesis.id, shown.batch and shown.batch.name)
        return self._table.choice or next((x.name for x in lines if x.name in names), None)

    def _turn_to(self, title: str) -> None:
        """Shows another tab.

        The old table goes at once, so that no key acts on it while the new one is read.
        """
        self._title, self._read, self._table = title, None, ArmTable([], caption="Loading…")
        self._bar.update(tab_bar([tab.title for tab in self._tabs], title))
        self._draw()
        self.app.attempt(self._load())

    # Drawing.

    @property
    def _line(self) -> ArmLine | None:
        at = self._list.highlighted
        return self._lines[at] if at is not None and at < len(self._lines) else None

    def _draw(self, selected: str | None = None) -> None:
        selected = selected or (line.name if (line := self._line) else None)
        self._lines = sorted(self._table.lines, key=_ORDERS[self._order])
        table = replace(self._table, lines=self._lines)
        headings, *self._drawn = table_lines(table, self.size.width - _EDGES)
        self._headings.update(Content("  ") + headings if self._lines else "")
        above = self._above()
        self._headline.update(paragraphs(above))
        self._headline.display = bool(above)
        self._headline.set_class(self._title == HISTORY, "chart")
        # The note below gets the room that a short table leaves.
        taken = (
            len(self._lines)
            + _AROUND
            + (len(above) if self._title == HISTORY else _HEADLINE * bool(above))
        )
        self._detail.styles.height = max(self.size.height - taken, self.size.height // 4)
        prompts = [self._prompt(at) for at in range(len(self._lines))]
        if len(prompts) != self._list.option_count:
            self._list.set_options(prompts)
        for at, prompt in enumerate(prompts):
            drawn = self._list.get_option_at_index(at).prompt
            if not (isinstance(drawn, Content) and drawn.is_same(prompt)):
                self._list.replace_option_prompt_at_index(at, prompt)
        if self._lines:
            names = [line.name for line in self._lines]
            self._list.highlighted = names.index(selected) if selected in names else 0
        self._describe()

    def _above(self) -> Sequence[Line]:
        """What stands between the tabs and the table."""
        if not self._table.lines:
            return [(self._table.caption, "quiet")]
        if self._title == HISTORY:
            return history_chart(self._table, self.size.width - _EDGES)
        return self._read.headline if self._read else ()

    def _prompt(self, at: int) -> Content:
        return (
            text("● " if self._lines[at].name in self._marked else "  ", "running")
            + self._drawn[at]
        )

    def on_option_list_option_highlighted(self) -> None:
        self._describe()

    def _describe(self) -> None:
        """Fills all that depends on the selected line and the marks."""
        said = [*_about(self._table, self._line)] if self._line else []
        self._detail.update(paragraphs(each for each in said if each.plain), layout=False)
        states = [f"{len(self._marked)} marked"] * bool(self._marked)
        states += [f"by {self._order}"] * bool(self._order)
        if states != self._states:  # Setting it draws the whole table again.
            self._states, self._box.border_subtitle = states, _joined(states)
        self.query_one(KeyBar).show([(x.key, x.title) for x in _KEYS if self._offers(x.action)])

    def _offers(self, action: str) -> bool:
        """Whether the footer, which has little room, names that key now."""
        line, marked = self._line, self._marked_lines()
        is_a_change = bool(line and (line.hypothesis or self._grid)) and not marked
        is_adopted = bool(line and ADOPTED in line.marks)
        return {
            "adopt": is_a_change and not is_adopted,
            "branch": is_a_change,
            "mark": bool(line) and not is_adopted,
            "grid": not marked,
            "sort": bool(line) and not (marked or is_adopted),
            "test": bool(line and line.hypothesis),
            "difference": bool(marked) or self._title == HISTORY,
            "combine": sum(bool(each.hypothesis) for each in marked) > 1,
            "report": not marked,
        }.get(action, bool(line))

    # Keys.

    def action_tab(self, step: int) -> None:
        if titles := [tab.title for tab in self._tabs]:
            self._turn_to(titles[(titles.index(self._title) + step) % len(titles)])

    def action_sort(self) -> None:
        orders = list(_ORDERS)
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self._draw()

    def action_mark(self) -> None:
        if (line := self._line) and (at := self._list.highlighted) is not None:
            others = [name for name in self._marked if name != line.name]
            self._marked = others if line.name in self._marked else [*others, line.name]
            self._list.replace_option_prompt_at_index(at, self._prompt(at))
            self._describe()

    def _marked_lines(self) -> list[ArmLine]:
        return [line for name in self._marked if (line := self._table.line(name))]

    @property
    def _grid(self) -> GridBatch | None:
        return self._read.grid if self._read else None

    def _batch_of(self, line: ArmLine) -> Batch | None:
        every = self.app.investigation.batches
        if line.runs:
            return next((x for x in every if x.id == line.runs.batch), None)
        return next((x for x in every if x.name == line.name and self._title == BATCHES), None)

    async def _select(self) -> ArmLine:
        """Makes the main screen show the selected line, since commands act on what it shows."""
        if not (line := self._line):
            raise InputError("There is no line to act on. Press G to make a grid.")
        # The hypothesis that the batch on show has added is selected with it, and keeps its table.
        shown, batch = self.app.shown, self._batch_of(line)
        goes_with_it = (
            batch and shown.batch and batch.id == shown.batch.id and shown.offers.hypothesis
        )
        if line.hypothesis and not goes_with_it:
            self.app.look_at(Pick(hypothesis=line.hypothesis))
        elif batch:
            self.app.look_at(Pick(batch=batch.id))
        await self.app.caught_up()
        return line

    async def _selected_hypothesis(self) -> str:
        line = await self._select()
        if not line.hypothesis:
            instead = " Press b to make one of it." if self._grid else ""
            raise InputError(f"{line.name} is not a hypothesis.{instead}")
        return line.hypothesis

    def on_option_list_option_selected(self) -> None:
        if self.is_active:  # A double click selects twice.
            self._open()

    @attempted
    async def _open(self) -> None:
        line = await self._select()
        batch, shown = self._batch_of(line), self.app.shown
        if self._title == BATCHES and (shown.evidence.table or shown.race):
            self._look()
            self._turn_to(self._tabs[0].title)
        elif batch and line.runs and (names := _datasets(batch, line.runs.arm)):
            choices = [(text(one_line(each)), each) for each in names]
            if name := await pick_unless_alone(self.app, "The rows of which case?", choices):
                rows = RowsScreen(batch, name, line.runs.arm)
                self._show_added(await self.app.push_screen_wait(rows))
        elif batch and line.runs and line.runs.arm in arms_apart(batch):
            self.action_runs()
        elif batch or line.hypothesis:
            self.dismiss()
        else:
            self.app.say(f"The runs of {line.name} are not stored here.")

    def _show_added(self, hypothesis: str | None) -> None:
        """Leaves for the main screen, where a new hypothesis has its next step."""
        if hypothesis:
            self.app.select_added(hypothesis)
            self.dismiss()

    @attempted
    async def action_runs(self) -> None:
        line = await self._select()
        if not (batch := self._batch_of(line)):
            raise InputError(f"No runs of {line.name} are stored here.")
        cell = line.runs.arm if line.runs and line.runs.arm in arms_apart(batch) else ""
        await self.app.push_screen(RunsScreen(batch, Filter(batch.id, arm=cell)))

    @attempted
    async def action_difference(self) -> None:
        pair, line = self._marked_lines(), self._line
        if line and len(pair) == 1 and line is not pair[0]:
            pair.append(line)
        if line and not pair and self._title == HISTORY:
            at = self._table.lines.index(line)
            pair = list(self._table.lines[max(at - 1, 0) : at + 1])
        if len(pair) != 2:
            raise InputError("Mark two lines with space, to see how they differ.")
        self._marked = []
        self._draw()
        self._show_added(await open_difference(self.app, *pair))

    @attempted
    async def action_history(self) -> None:
        await self._select()
        self._history_of = self._commands.selected_file()
        self._look()
        if all(tab.title != HISTORY for tab in self._tabs):
            raise InputError("Nothing has been measured yet. Press M on the main screen.")
        self._turn_to(HISTORY)

    @attempted
    async def action_grid(self) -> None:
        started = len(self.app.started)
        await self._commands.grid(self._grid.file if self._grid else None)
        if len(self.app.started) > started:  # The main screen has the spend, and the key to stop.
            self.dismiss()

    @attempted
    async def action_adopt(self) -> None:
        if self._grid and self._line:
            await self._commands.adopt(self._grid.name, self._line.name)
        else:
            await self._commands.adopt(await self._selected_hypothesis(), None)

    @attempted
    async def action_branch(self) -> None:
        if self._grid and self._line:
            if await self._commands.from_cell(self._grid.file, self._line.name):
                self.dismiss()
        else:
            await self._selected_hypothesis()
            await self._commands.branch()

    @attempted
    async def action_test(self) -> None:
        await self._selected_hypothesis()
        await self._commands.test()

    @attempted
    async def action_combine(self) -> None:
        names = [line.hypothesis for line in self._marked_lines() if line.hypothesis]
        if len(names) < 2:
            raise InputError("Mark two hypotheses or more with space, to combine their fixes.")
        if await self._commands.combine(names):
            self.dismiss()

    @attempted
    async def action_report(self) -> None:
        await self._commands.report()


def _joined(parts: list[str]) -> str:
    return " · ".join(parts)


def _about(table: ArmTable, line: ArmLine) -> Iterator[Content]:
    """All that its columns may have no room for, the most needed first."""
    unlike = "" if line.comparable else f"{UNLIKE} not comparable with the one before"
    about = filter(None, dict.fromkeys([line.standing_in_words, line.note, unlike]))
    yield text(one_line(line.name), "heading") + text(
        _joined(["", *(one_line(x, 400) for x in about)])
    )
    changed = [each for each in line.difference if each[1] != "quiet"]
    yield from (text(one_line(said), tone) for said, tone in changed[:_DIFFERENCE_LINES])
    settings = {key: f"{key} = {one_line(value, 60)}" for key, value in line.settings.items()}
    own = [settings.pop(key) for key in table.differing_but_for_price if key in settings]
    yield text(_joined(own))
    figures = [f"{count(line.graded, 'run')} graded."] * bool(line.graded)
    figures += [f"A run takes {line.time_in_words}."] * (line.seconds_per_run is not None)
    yield text(" ".join([*figures, line.detail]).strip(), "quiet")
    yield text(table.caption, "quiet")
    yield text(_joined(list(settings.values())), "quiet")


def _datasets(batch: Batch, arm: str) -> list[str]:
    batch = cell_of(batch, arm) if arm in arms_apart(batch) else batch
    graded = (case for case in batch.design.cases if not case.only_gathers)
    return list(dict.fromkeys(x.group or x.name for x in graded if x.rows or x.group))
