"""The part of the runs screen that its actions use. The screen imports them, and they this."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from textual.screen import Screen

from workbench.investigation.run_record import RunRecord
from workbench.store.database import Store
from workbench.store.search import Filter
from workbench.tui.base_app import BaseApp
from workbench.tui.widgets.run_page import RunPage

Read = TypeVar("Read")


class BaseRunsScreen(Screen[None]):
    """Holds the list's filter, the selected run, and the page that shows it."""

    app: BaseApp

    def __init__(self, wanted: Filter) -> None:
        super().__init__()
        self.filter = wanted
        self.record: RunRecord | None = None
        self.page = RunPage(classes="box")

    def narrow(self, wanted: Filter) -> None:
        """Lists only the runs that match."""
        raise NotImplementedError

    async def read(self, query: Callable[[Store], Read]) -> Read:
        """Runs a query on the store in a thread, so that keys are still answered."""

        def in_thread() -> Read:
            with closing(Store(self.app.root, create=False)) as store:
                return query(store)

        return await asyncio.to_thread(in_thread)
