"""The ledger panel: the total, and each scenario against its cap."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from workbench.common.text import one_line
from workbench.tui.snapshot import BudgetRow, Ledger, Snapshot
from workbench.tui.theme import paragraphs, text
from workbench.tui.widgets.bars import budget_bar
from workbench.tui.widgets.keys import Scroll
from workbench.tui.widgets.panel import Panel


class LedgerPanel(Panel):
    TITLE = "3 Ledger"
    HELP = (
        "All that this investigation has spent, and each scenario against its cap: █ is spent, and "
        "▒ reserved for runs in flight. Notional dollars are not really paid. Unconfirmed ones had "
        "no bill, and are charged at their worst case."
    )
    BINDINGS = [Binding("enter", "screen.do('views.ledger')", show=False)]

    def __init__(self) -> None:
        super().__init__()
        self._ledger = Ledger()
        self._body = Static()

    def compose(self) -> ComposeResult:
        yield Scroll(self._body)

    def show(self, shown: Snapshot) -> None:
        if shown.ledger != self._ledger:
            self._ledger = shown.ledger
            self.label(status=shown.ledger.counts)
            self._draw()

    def on_resize(self) -> None:
        self._draw()

    def _draw(self) -> None:
        ledger, width = self._ledger, self.size.width - 1
        amounts = max((len(row.amounts) for row in ledger.budgets), default=0)
        names = min(max((len(row.scenario) for row in ledger.budgets), default=0), width // 3 + 2)
        words = max((len(row.instead) for row in ledger.budgets), default=0)
        names = max(min(names, width - amounts - words - 2), 1)
        rows = [
            _budget_line(row, names, width - names - amounts - 2, amounts) for row in ledger.budgets
        ]
        self._body.update(paragraphs([text(ledger.cost, "heading"), *rows]))


def _budget_line(row: BudgetRow, names: int, bar: int, amounts: int) -> Content:
    """A scenario's name, bar and amounts, in columns of the given widths."""
    name = text(one_line(row.scenario.removesuffix(".toml"))).truncate(
        names, ellipsis=True, pad=True
    )
    bar = max(bar, 3)
    drawn = text(row.instead.ljust(bar), "quiet")
    if row.used is not None:
        drawn = budget_bar(row.used, row.reserved, bar)
    return Content.assemble(name, " ", drawn, " ", row.amounts.rjust(amounts))
