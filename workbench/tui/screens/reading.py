"""What the screens that read a batch from the store have in common."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from textual.screen import Screen

from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.tui.base_app import BaseApp

Answer = TypeVar("Answer")
Read = TypeVar("Read")


class ReadingScreen(Screen[Answer]):
    app: BaseApp

    async def read(self, query: Callable[[Store], Read]) -> Read:
        """Runs a query on the store in a thread, so that keys are still answered."""

        def in_thread() -> Read:
            with closing(Store(self.app.root, create=False)) as store:
                return query(store)

        return await asyncio.to_thread(in_thread)

    def as_it_is_now(self, batch: Batch) -> Batch:
        """The batch as the app last saw it."""
        every = self.app.shown.investigation.batches if self.app.shown.investigation else []
        return next((each for each in every if each.id == batch.id), batch)
