"""The hypotheses in one table."""

import asyncio
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import DataTable, Static

from workbench.report.comparison import HEADINGS, caption, comparison
from workbench.report.terminal import term, text
from workbench.text import one_line
from workbench.tui.widgets.keys import KeyBar, Rows

if TYPE_CHECKING:
    from workbench.tui.app import Workbench


class CompareScreen(Screen[str | None]):
    """Answers with the hypothesis that was chosen."""

    app: "Workbench"
    BINDINGS = [Binding("escape,q,c", "dismiss(None)", show=False)]

    def compose(self) -> ComposeResult:
        yield Rows()
        yield Static(id="heading")
        yield KeyBar([("enter", "Show it")], [("escape", "Back")])

    async def on_mount(self) -> None:
        investigation, table = self.app.shown.investigation, self.query_one(Rows)
        assert investigation
        table.border_title, table.border_subtitle = "Hypotheses", caption(investigation)
        table.add_columns(*HEADINGS)
        for name, status, *figures, claim in await asyncio.to_thread(comparison, investigation):
            table.add_row(
                text(name), term(status), *map(text, figures), text(one_line(claim)), key=name
            )

    def on_data_table_row_highlighted(self, event: DataTable.RowHighlighted) -> None:
        # On a narrow screen the claim's column is out of view.
        self.query_one(Static).update(self.query_one(Rows).get_row(event.row_key)[-1])

    def on_data_table_row_selected(self, event: DataTable.RowSelected) -> None:
        self.dismiss(event.row_key.value)
