"""The app: a worker follows the store, and the screens draw what it finds."""

import asyncio
import gc
import threading
import time
from collections.abc import Coroutine, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import SystemCommand
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.worker import get_current_worker

from workbench.common.errors import InputError
from workbench.common.text import explained, printable
from workbench.engine.detach import Detached
from workbench.tui import theme as themes
from workbench.tui.commands import GROUPS
from workbench.tui.screens.main import MainScreen
from workbench.tui.snapshot import Pick, Snapshot
from workbench.tui.typeahead import TypeaheadApp

_LOOK_S = 0.1


@dataclass
class Looked(Message):
    shown: Snapshot
    lines: list[str]


class Workbench(TypeaheadApp):
    TITLE = "Workbench"
    CSS_PATH = "app.tcss"

    def __init__(self, root: Path, *, test_all: bool = False) -> None:
        super().__init__()
        self.animation_level = "none"
        self.root = root
        self.pick = Pick()
        self.shown = Snapshot()
        self.started: list[Detached] = []
        self._test_all = test_all
        self._wake, self._reload = threading.Event(), threading.Event()
        self._looked = asyncio.Event()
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
        self.set_interval(0.3, self._check_started)
        self.call_after_refresh(self.open, self.root)

    def open(self, root: Path) -> None:
        self.root, self.shown = root, Snapshot()
        self.run_worker(partial(self._follow, root), group="follow", exclusive=True, thread=True)

    def look_at(self, pick: Pick) -> None:
        self.pick = pick
        self._wake.set()

    def reload(self) -> None:
        """After changing a file, so that the change shows at once."""
        self._reload.set()
        self._wake.set()

    async def caught_up(self) -> None:
        """Waits until `shown` is of what the user last picked, so that a key acts on that."""
        while self.shown.pick != self.pick or not (self.shown.investigation or self.shown.error):
            self._looked.clear()
            await self._looked.wait()

    def start(self, *arguments: str) -> None:
        """Runs a command in its own process, and follows it."""
        self.started.append(Detached(self.root, *arguments))
        self.look_at(Pick())

    def say(self, message: str, severity: SeverityLevel = "information") -> None:
        seconds = 15 if severity == "error" else 4
        message = printable(message)
        if all(each.message != message for each in self._notifications):
            self.notify(message, severity=severity, timeout=seconds, markup=False)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """What the user can mend becomes a message."""
        try:
            yield
        except (InputError, OSError) as error:
            self.say(explained(error), "error")

    def attempt(self, action: Coroutine[Any, Any, None]) -> None:
        """Runs an action, which may open dialogs."""

        async def guarded() -> None:
            with self.holding_keys(), self.explaining():
                await action
            self.reload()

        self.run_worker(guarded(), group="actions")

    def on_looked(self, looked: Looked) -> None:
        if not self.is_running:  # The worker's last look can arrive after the screen is gone.
            return
        before, self.shown = self.shown, looked.shown
        self._main.show(looked.shown, looked.lines)
        self._looked.set()
        if looked.shown.investigation is not before.investigation:
            from workbench.tui.actions import announcements

            if before.investigation:
                announcements.announce_endings(self, before)
            else:
                # All that is loaded now lives for good. Scanning it again would hold up a key.
                gc.freeze()
                self.attempt(announcements.arrive(self, self._test_all))

    async def action_quit(self) -> None:
        if not (self.shown.live or self.started):
            return self.exit()
        from workbench.tui.actions.batches import quit_asking

        return self.attempt(quit_asking(self))

    def action_help_quit(self) -> None:
        """Ctrl-C, when there is no selection to copy."""
        self.call_later(self.action_quit)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if screen is self._main:
            for group, commands in GROUPS.items():
                for each in (each for each in commands if each.needs.holds(self.shown)):
                    do = partial(self._main.action_do, each.action)
                    yield SystemCommand(f"{group}: {each.title}", f"{each.help} ({each.key})", do)
        other = themes.LIGHT if self.current_theme.dark else themes.DARK
        switch = partial(setattr, self, "theme", other.name)
        yield SystemCommand("Theme: Light or dark", "Switch, and remember it", switch)
        yield SystemCommand("Theme: More", "Choose among all themes", self.action_change_theme)
        yield SystemCommand("Quit", "A batch can go on without the app (q)", self.action_quit)

    def _follow(self, root: Path) -> None:
        from workbench.tui.follower import Follower  # Slow, so it loads after the first frame.

        follower, worker = Follower(root), get_current_worker()
        while not worker.is_cancelled:
            self._wake.clear()
            hurry, began = self._reload.is_set(), time.monotonic()
            self._reload.clear()
            looked = Looked(*follower.look(self.pick, hurry=hurry))
            if not worker.is_cancelled:
                self.post_message(looked)
            # A large batch is looked at less often, to leave the interpreter to the keys.
            self._wake.wait(min(max(_LOOK_S, 3 * (time.monotonic() - began)), 0.5))
        follower.close()

    def _check_started(self) -> None:
        for process in [each for each in self.started if each.ended]:
            self.started.remove(process)
            self.reload()
            if complaint := process.complaint():
                self.say(complaint, "error")
