"""The hypotheses in one table."""

import asyncio
from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import DataTable, Static

from workbench.common.text import one_line
from workbench.pages.terminal import text
from workbench.report.notebook import status_text
from workbench.report.write_up.overview import HEADINGS, caption, comparison
from workbench.tui.base_app import BaseApp
from workbench.tui.widgets.keys import FittedTable, KeyBar


class CompareScreen(Screen[str | None]):
    """A table of all hypotheses. It closes with the id of the chosen one, or None."""

    app: BaseApp
    BINDINGS = [Binding("escape,q,c", "dismiss(None)", show=False)]
    _rows: Sequence[tuple[str, ...]] = ()

    def __init__(self) -> None:
        super().__init__()
        self._table, self._claim = FittedTable(), Static(id="claim")

    def compose(self) -> ComposeResult:
        yield self._table
        yield self._claim
        yield KeyBar([("enter", "Show it")], [("escape", "Back")])

    async def on_mount(self) -> None:
        investigation, table = self.app.shown.investigation, self._table
        assert investigation
        table.border_title, table.border_subtitle = "Hypotheses", caption(investigation)
        with self.app.explaining():
            self._rows = await asyncio.to_thread(comparison, investigation)
        cells = [
            [text(name), status_text(standing), *(text(one_line(x)) for x in rest)]
            for standing, (name, _, *rest) in zip(investigation.standings, self._rows, strict=False)
        ]
        table.fill(HEADINGS, cells, shrinks="claim")

    def on_data_table_row_highlighted(self, event: DataTable.RowHighlighted) -> None:
        if self._rows:  # The table has room for only the start of a claim.
            self._claim.update(text(self._rows[event.cursor_row][-1]))

    def on_data_table_row_selected(self, event: DataTable.RowSelected) -> None:
        if self.is_active:
            self.dismiss(self._rows[event.cursor_row][0])
