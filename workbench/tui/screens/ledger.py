"""The ledger: the investigation's spend over time, against each cap."""

import math
from datetime import datetime
from decimal import Decimal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from workbench.common.money import ZERO, Spend, usd
from workbench.common.text import one_line
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Account
from workbench.pages import terminal
from workbench.report.notebook import status_text
from workbench.report.spending import (
    Curve,
    notional_remark,
    spend_curve,
    spending_lines,
)
from workbench.tui.base_app import BaseApp
from workbench.tui.theme import paragraphs, text
from workbench.tui.widgets.keys import FittedTable, KeyBar

_AMOUNTS = ("runs", "cost", "reserved", "unconfirmed")


class SpendChart(Widget):
    """One scenario's running total over time, under a line for its cap."""

    _curve = Curve([], [])
    _cap: Decimal | None = None

    def show(self, account: Account, curve: Curve) -> None:
        self._curve, self._cap = curve, account.cap.usd
        self.border_title = text(f"Spend over time · {one_line(account.scenario)}")
        self.refresh()

    def render(self) -> Content:
        curve, cap = self._curve, self._cap
        if not curve.totals:
            return text("Nothing has been spent on this scenario.", "quiet")
        total = curve.totals[-1]
        top = f"cap {usd(cap)} " if cap and cap >= total else f"{usd(total)} "
        width, height = max(self.size.width - len(top), 1), max(self.size.height - 1, 2)
        rows = _spend_chart(curve.sampled(width), float(cap) if cap else None, width, height)
        labels = [top, *[""] * (height - 2), "$0 "]
        first, last = (
            f"{datetime.fromtimestamp(curve.times[at]):%b %d %H:%M:%S}" for at in (0, -1)
        )
        axis = text(" " * len(top) + first + last.rjust(width - len(first)), "quiet")
        drawn = [
            text(x.rjust(len(top)), "quiet") + row for x, row in zip(labels, rows, strict=True)
        ]
        return paragraphs([*drawn, axis])


class LedgerScreen(Screen[None]):
    """The totals, a chart, and tables of spending by scenario and by hypothesis."""

    app: BaseApp
    BINDINGS = [Binding("escape,q", "dismiss(None)", "Leave")]

    def __init__(self, file: str | None) -> None:
        """`file` is the scenario to select at first."""
        super().__init__()
        self._file = file
        self._totals, self._chart = Static(id="totals"), SpendChart(classes="box")
        self._scenarios, self._hypotheses = FittedTable(), FittedTable()
        self._accounts: list[Account] = []

    def compose(self) -> ComposeResult:
        yield self._totals
        yield self._chart
        yield self._scenarios
        yield self._hypotheses
        yield KeyBar([("j", "Next scenario"), ("tab", "Other table")], [("escape", "Back")])

    def on_mount(self) -> None:
        self._scenarios.border_title, self._hypotheses.border_title = "By scenario", "By hypothesis"
        self._update()
        files = [account.file for account in self._accounts]
        self._scenarios.move_cursor(row=files.index(self._file) if self._file in files else 0)
        self.set_interval(1, self._update)

    async def on_data_table_row_highlighted(self) -> None:
        if not self._accounts:
            return
        account, investigation = self._accounts[self._scenarios.cursor_row], self.app.investigation
        with self.app.explaining():
            curve = await self.app.in_store(
                lambda s: spend_curve(s, investigation, account.scenario, *account.earlier_names)
            )
            self._chart.show(account, curve)

    def _update(self) -> None:
        investigation = self.app.investigation
        first, *rest = spending_lines(investigation)
        if investigation.limit.cap.usd is None:
            rest.append("The investigation has no cap of its own. Cap (ctrl+p) sets one.")
        self._totals.update(paragraphs([(first, "heading"), *map(text, rest)]))
        if investigation.accounts == self._accounts:
            return
        self._accounts = investigation.accounts
        for widget in (self._chart, self._scenarios, self._hypotheses):
            widget.border_subtitle = notional_remark(investigation.spend)
        self._scenarios.fill(
            ("scenario", *_AMOUNTS, "cap", "left"),
            list(map(_account_row, self._accounts)),
            "scenario",
        )
        self._hypotheses.fill(
            ("", "status", *_AMOUNTS, "claim"),
            list(map(_hypothesis_row, investigation.standings)),
            "claim",
        )


def _account_row(account: Account) -> list[Text]:
    cap = account.cap
    left = "–" if cap.usd is None else usd(cap.left(account.spend))
    return _cells(
        account.scenario, *_amounts(account.spend), str(cap) if account.read else "?", left
    )


def _hypothesis_row(standing: Standing) -> list[Text]:
    name, *rest = _cells(
        standing.hypothesis.id, *_amounts(standing.spend), standing.hypothesis.claim
    )
    return [name, status_text(standing), *rest]


def _amounts(spend: Spend) -> list[str]:
    """The cells under the headings in `_AMOUNTS`."""
    extras = [usd(part) if part != ZERO else "–" for part in (spend.reserved, spend.unconfirmed)]
    return [f"{spend.runs:,}", usd(spend.cost), *extras]


def _cells(*texts: str) -> list[Text]:
    return [terminal.text(one_line(each)) for each in texts]


def _spend_chart(totals: list[float], cap: float | None, width: int, height: int) -> list[Content]:
    """Draws a bar chart, as rows from the top. `totals` is the running total at each column."""
    top = max(cap or 0, *totals, 1e-12)
    cap_row = None if cap is None else height - max(math.ceil(cap / top * height), 1)
    rows = []
    for row in range(height):
        floor = height - 1 - row
        eighths = [min(max(math.ceil((t / top * height - floor) * 8), 0), 8) for t in totals]
        filled = "".join(" ▁▂▃▄▅▆▇█"[each] for each in eighths).ljust(width)
        line = text(filled.replace(" ", "▔") if row == cap_row else filled, "running")
        rows.append(line.highlight_regex("▔+", style="$text-warning"))
    return rows
