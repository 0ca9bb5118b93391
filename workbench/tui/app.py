"""The app: puts the main screen, the themes and the command palette together.

Actions are imported when they are first needed, because loading them would delay the first frame.
"""

import gc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.screen import Screen

from workbench.tui import theme as themes
from workbench.tui.base_app import BaseApp
from workbench.tui.commands import COMMANDS, likely_next
from workbench.tui.screens.main import MainScreen
from workbench.tui.snapshot import Snapshot

if TYPE_CHECKING:
    from workbench.tui.screens.palette import PaletteEntry


class Workbench(BaseApp):
    """The app on one investigation. With `test_all`, it tests every unsettled hypothesis."""

    TITLE = "Workbench"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # Textual's own.
    BINDINGS = [Binding("ctrl+p", "palette", "More", priority=True)]

    def __init__(self, root: Path, *, test_all: bool = False) -> None:
        super().__init__(root)
        self.animation_level = "none"
        self._test_all = test_all
        self._main = MainScreen()
        for theme in (themes.DARK, themes.LIGHT):
            self.register_theme(theme)
        self.ansi_theme_dark = themes.terminal_colours(themes.DARK)
        self.ansi_theme_light = themes.terminal_colours(themes.LIGHT)
        remembered = themes.remembered_theme()
        self.theme = remembered if remembered in self.available_themes else themes.DARK.name

    def get_default_screen(self) -> Screen[None]:
        return self._main

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda theme: themes.remember_theme(theme.name))

    def show_snapshot(self, before: Snapshot, stderr_lines: list[str]) -> None:
        """Draws the main screen, and announces the batches that have ended."""
        self._main.show(self.shown, stderr_lines)
        if self.shown.investigation is before.investigation:
            return
        from workbench.tui.actions import announcements

        if before.investigation:
            announcements.announce_endings(self, before)
        else:
            # All that is loaded now lives for good. Scanning it again would hold up a key.
            gc.freeze()
            self.attempt(announcements.arrive(self, self._test_all))

    async def action_quit(self) -> None:
        """Quits, but first asks what to do with a batch that is still running."""
        if self.shown.live or self.started:
            from workbench.tui.actions.batches import quit_asking

            self.attempt(quit_asking(self))
        else:
            self.exit()

    def action_help_quit(self) -> None:
        """Quits on Ctrl-C, when there is no selection to copy."""
        self.call_later(self.action_quit)

    def action_palette(self) -> None:
        from workbench.tui.screens.palette import Palette

        async def ask() -> None:
            await self.caught_up()
            if chosen := await self.push_screen_wait(Palette([*self._palette_entries()])):
                chosen.run()

        if not self.screen.is_modal:
            self.attempt(ask())

    def _palette_entries(self) -> "Iterator[PaletteEntry]":
        """The commands of the screen on top. Those that have no key lead, likeliest first."""
        from workbench.tui.screens.palette import PaletteEntry
        from workbench.tui.screens.reading import ReadingScreen

        if self.screen is self._main:
            commands = dict.fromkeys([*likely_next(self.shown), *COMMANDS.values()])
            for each in sorted(commands, key=lambda each: bool(each.key)):
                do, possible = partial(self._main.action_do, each.action), each.needs.holds
                yield PaletteEntry(each.title, each.help, do, each.key, bool(possible(self.shown)))
        elif isinstance(screen := self.screen, ReadingScreen):
            for key in (key for key in screen.KEYS if key.action):
                act = partial(screen.call_later, screen.run_action, key.action)
                yield PaletteEntry(key.title, key.help, act, key.key)
        other = themes.LIGHT if self.current_theme.dark else themes.DARK
        switch = partial(setattr, self, "theme", other.name)
        yield PaletteEntry("Light or dark", "Switch the theme, and remember it", switch)
        yield PaletteEntry("Themes", "Choose among all themes", self.action_change_theme)
        leave = partial(self.call_later, self.action_quit)
        yield PaletteEntry("Quit", "A batch can go on without the app", leave)
