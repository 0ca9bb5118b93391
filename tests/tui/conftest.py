import asyncio
import random
import subprocess
import time
from contextlib import asynccontextmanager
from itertools import chain
from types import SimpleNamespace

import pytest
from textual.events import Key

from tests.support.forked import Forked
from tests.support.project import fixed_by_proposed
from tests.support.server import PRICE
from workbench.store import batches
from workbench.store.database import Store
from workbench.tui.app import Workbench

PAID = f"budget_usd = 1\nmax_tokens = 20\nconcurrency = 1\n{PRICE}\n"


def _keystrokes(key):
    key, _, title = key.partition(" ")
    typed = ["space" if letter == " " else letter for letter in title]
    return [key, *typed, "enter"] if title else [key]


class User:
    """Presses keys and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(
            strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()
        )

    async def press(self, *keys):
        """In one burst, as the fastest typist would. "ctrl+p Regrade" goes through the palette."""
        for key in chain.from_iterable(map(_keystrokes, keys)):
            self.app.post_message(Key(key, " " if key == "space" else None))
        self.app.call_later((arrived := asyncio.Event()).set)
        await arrived.wait()
        await self.app.keys_handled()

    async def type(self, text):
        """Pastes it, which is far quicker than a key at a time."""
        field = self.app.focused
        field.replace(text, *field.selection)
        await self.pilot.pause()

    async def until(self, condition):
        deadline = time.monotonic() + 45  # Only ends a hung test.
        while self._awaits_layout() or not condition():
            assert time.monotonic() < deadline, f"it never happened:\n{self.screen}"
            await asyncio.sleep(0.05)

    def _awaits_layout(self):
        """Whether `screen` would show new content at its old size, as no terminal ever does."""
        if self.app.return_code is not None:  # An app that has quit lays nothing out again.
            return False
        widgets = self.app.screen.walk_children(with_self=True) if self.app.screen_stack else []
        return any(widget._layout_required for widget in widgets)

    async def sees(self, *texts):
        def are_shown():
            screen = self.screen
            return all(text in screen for text in texts)

        await self.until(are_shown)

    async def sees_no(self, text):
        await self.until(lambda: text not in self.screen)

    async def is_told(self, text):
        await self.until(lambda: any(text in each.message for each in self.app._notifications))

    async def fills(self, key, title, *values, verb="Save"):
        """Opens a form, and types a value in each field; None leaves one as it is."""
        await self.press(*filter(None, [key]))
        await self.sees(title, verb)
        for value in values:
            await self.pilot.pause()
            if value is not None:
                await self.type(value)
            await self.press("tab")
        await self.press("ctrl+s")


@pytest.fixture
def opened(request, project, monkeypatch):
    monkeypatch.chdir(project.root)
    if not request.node.get_closest_marker("new_python"):
        forking = SimpleNamespace(Popen=Forked, DEVNULL=subprocess.DEVNULL)
        monkeypatch.setattr("workbench.tui.base_app.subprocess", forking)

    @asynccontextmanager
    async def open_app(size=(120, 36), **options):
        async with Workbench(project.root, **options).run_test(
            size=size, notifications=True
        ) as pilot:
            user = User(pilot)
            await user.until(lambda: user.app.shown.investigation or user.app.shown.error)
            yield user

    yield open_app
    store = Store(project.root, create=False)
    for batch in batches.running(store):
        batches.update(store, batch.id, stop_requested="now")


@pytest.fixture
def untested(project, server):
    """H1, whose fix always works."""
    server.answer = fixed_by_proposed
    project.scenario(PAID, fix=True)
    project.write("notebook.toml", 'format = 1\nquestion = "Why so bad?"\n')
    project.run("add", "The fix helps", "--scenario", "s.toml")


@pytest.fixture
def tested(project, untested):
    random.seed(1)  # The order of the arms, for the snapshots.
    assert project.run("test", "H1").code == 0
