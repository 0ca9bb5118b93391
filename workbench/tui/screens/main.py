"""The main screen: the notebook, the runs, grader stderr and the ledger."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Grid
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from workbench.common.text import one_line
from workbench.tui.base_app import BaseApp
from workbench.tui.commands import COMMANDS, NEXT_STEP_KEY, likely_next, offered
from workbench.tui.snapshot import Snapshot
from workbench.tui.theme import text
from workbench.tui.widgets.keys import KeyBar
from workbench.tui.widgets.panels import LedgerPanel, NotebookPanel, Panel, RunsPanel, StderrPanel

_WORKING, _PATIENCE_S = "Working…", 0.2
_LEAST_LINES, _BORDERS = 1, 2
_LAST_KEYS = [("question_mark", "Help"), ("q", "Quit")]
_ALL_THE_REST = [
    (NEXT_STEP_KEY, "Do the next step that the runs panel offers"),
    ("ctrl+p", "Find any other command, such as blame, race, note or top up"),
]
_NAVIGATION_KEYS = [
    ("1–4", "Focus a panel; tab goes to the next"),
    ("j k", "Move or scroll, as the arrows and the mouse do"),
    ("m", "Maximise the panel, or restore it"),
    ("escape", "Close a dialog, or clear the messages"),
    ("q", "Quit. A batch can go on without the app"),
]


class MainScreen(Screen[None]):
    """The four panels, with keys for the commonest commands."""

    app: BaseApp

    # Overrides Textual's public reactive, which repaints the whole screen when the focus moves.
    # Only two frames change, and the full repaint would add about 5 ms to each such key.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)

    ALLOW_IN_MAXIMIZED_VIEW = "KeyBar"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall")]
    BINDINGS = [
        *(Binding(x.key, f"do('{name}')", x.title) for name, x in COMMANDS.items() if x.key),
        Binding(NEXT_STEP_KEY, "next_step", "Next step"),
        *(Binding(str(number + 1), f"focus_panel({number})", "Panel") for number in range(4)),
        Binding("m", "maximise", "Maximise"),
        Binding("question_mark,f1", "help", "Help"),
        Binding("escape", "clear_messages", show=False),
        Binding("q", "app.quit", "Leave"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._question = ""
        self._heading = Static(text("Workbench", "running"), id="heading")
        self._notebook, self._runs = NotebookPanel(), RunsPanel()
        self._stderr, self._ledger = StderrPanel(), LedgerPanel()
        self._panels = (self._notebook, self._runs, self._ledger, self._stderr)
        self._grid, self._lower_lines = Grid(*self._panels), _LEAST_LINES
        self._keys = KeyBar(last=_LAST_KEYS)

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._grid
        yield self._keys

    def show(self, shown: Snapshot, lines: list[str]) -> None:
        """Draws a snapshot, and the lines that graders have printed since the last one."""
        self._stderr.show(shown.batch.id if shown.batch else None, lines)
        # A snapshot made before the user's latest move would pull the cursor back.
        if shown.pick != self.app.pick:
            return
        question = shown.investigation.notebook.question if shown.investigation else ""
        question = one_line(question or self.app.root.name, 400)
        if question != self._question:
            self._question = question
            self._heading.update(text("Workbench  ", "running") + text(question, "heading"))
        for panel in (self._notebook, self._runs, self._ledger):
            panel.show(shown)
        self._show_keys(shown)
        self._share_height()

    def on_resize(self) -> None:
        self._share_height()

    def _share_height(self) -> None:
        """Gives the two lower panels the lines that they need, up to a quarter of the screen."""
        wanted = max(self._ledger.lines_wanted, self._stderr.lines_wanted)
        lines = max(min(wanted, self.size.height // 4 - _BORDERS), _LEAST_LINES)
        if lines != self._lower_lines:
            self._lower_lines = lines
            self._grid.styles.grid_rows = f"1fr {lines + _BORDERS}"

    def _show_keys(self, shown: Snapshot) -> None:
        """Fills the footer. The palette's hint names the likeliest command that has no key."""
        first = offered(shown)
        keys = [(x.key or NEXT_STEP_KEY * (x is first), x.title) for x in likely_next(shown)]
        more = next((f"{title}, more" for key, title in keys if not key), "More")
        self._keys.show([each for each in keys if each[0]], [("ctrl+p", more), *_LAST_KEYS])

    def watch_focused(self, focused: Widget | None) -> None:
        for panel in self._panels:
            panel.brighten(bool(focused and panel in focused.ancestors))

    def on_notebook_panel_picked(self, picked: NotebookPanel.Picked) -> None:
        self.app.look_at(picked.pick)

    def on_option_list_option_selected(self) -> None:
        self.action_do("views.runs", "views.details")

    def action_do(self, *names: str) -> None:
        """Runs the first of these commands that has what it needs."""
        self.app.attempt(self._run_first_possible(names))

    def action_next_step(self) -> None:
        self.app.attempt(self._run_offered())

    def action_focus_panel(self, number: int) -> None:
        if self.maximized:
            self.maximize(self._panels[number], container=False)
        self._panels[number].take_focus()

    def action_maximise(self) -> None:
        if self.maximized:
            self.minimize()
        else:
            self.maximize(self._focused_panel(), container=False)

    def action_clear_messages(self) -> None:
        self.app.clear_notifications()

    def action_help(self) -> None:
        from workbench.tui.screens.dialogs import help_page

        panel = self._focused_panel()
        keys = [(each.key, each.help) for each in COMMANDS.values() if each.key]
        groups = {"Keys": [*_ALL_THE_REST, *keys], "Moving": _NAVIGATION_KEYS}
        self.app.push_screen(help_page(panel.TITLE[2:], panel.HELP, groups))

    async def _run_offered(self) -> None:
        await self.app.caught_up()
        if command := offered(self.app.shown):
            await self._run_first_possible((command.action,))
        else:
            self.app.say("No next step is offered now. Press ctrl+p for every command.")

    async def _run_first_possible(self, names: tuple[str, ...]) -> None:
        await self.app.caught_up()
        for name in names:
            if COMMANDS[name].needs.holds(self.app.shown):
                module, function = name.split(".")
                # Imported now, because loading every action would delay the first frame.
                with self._showing_busy():
                    loaded = await asyncio.to_thread(
                        import_module, f"workbench.tui.actions.{module}"
                    )
                    await getattr(loaded, function)(self.app)
                return
        if self.app.shown.error and not self.app.shown.investigation:
            self.app.say(self.app.shown.error)
        else:
            self.app.say(COMMANDS[names[0]].needs.otherwise)

    @contextmanager
    def _showing_busy(self) -> Iterator[None]:
        """Puts "Working…" in the footer while a command keeps the user waiting."""
        timer = self.set_interval(
            _PATIENCE_S, lambda: self._keys.say(_WORKING if self.is_active else "")
        )
        try:
            yield
        finally:
            timer.stop()
            self._keys.say("")

    def on_screen_suspend(self) -> None:
        self._keys.say("")

    def _focused_panel(self) -> Panel:
        return next((panel for panel in self._panels if panel.has_focus_within), self._notebook)
