"""Gives the app its keys one at a time, each once the one before has had its effect.

Textual sends a key to whatever has the focus as it arrives. So in a burst, text meant for a form
that is still opening would run as commands, and `j` `t` would test the wrong hypothesis.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from textual.app import App
from textual.events import Event, Key, Paste
from textual.screen import Screen

# A slow action holds up the keys for no longer than this.
_PATIENCE_S = 5


class TypeaheadApp(App[None]):
    """An app that queues keys, and handles each only after the one before has settled."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting_keys: asyncio.Queue[Key | Paste] = asyncio.Queue()
        self._holding_screens: list[Screen[object]] = []

    def on_mount(self) -> None:
        self.run_worker(self._deliver(), group="keys")

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key | Paste) and not event.is_forwarded:
            self._waiting_keys.put_nowait(event)
        else:
            await super().on_event(event)

    async def keys_handled(self) -> None:
        """Waits until every key typed so far has had its effect."""
        await self._waiting_keys.join()

    @contextmanager
    def holding_keys(self) -> Iterator[None]:
        """Makes keys wait while the present screen is on top. A dialog opened over it gets them."""
        self._holding_screens.append(screen := self.screen)
        try:
            yield
        finally:
            self._holding_screens.remove(screen)

    async def _deliver(self) -> None:
        """Hands the queued keys to Textual, one at a time."""
        while True:
            event = await self._waiting_keys.get()
            self.call_later(super().on_event, event)
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._settle(), _PATIENCE_S)
            finally:  # Also when the key was the one that quits.
                self._waiting_keys.task_done()

    async def _settle(self) -> None:
        """Waits until nothing that the last key set off is still on its way."""
        before = None
        while self.is_running and before != (self.screen, self.focused):
            before = (self.screen, self.focused)
            path = (self.focused or self.screen).ancestors_with_self
            # Down to the focus, up to the bindings, and up again with what they posted.
            for node in (self, *path, *path):
                reached = asyncio.Event()
                if node.call_later(reached.set):
                    await reached.wait()
            while self.is_running and self.screen in self._holding_screens:
                await asyncio.sleep(0.005)
