"""Where the money went: the totals in words, and the spend over time."""

from bisect import bisect_right
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate

from workbench.common.money import Spend, usd
from workbench.common.text import count
from workbench.investigation.state import Investigation
from workbench.report.standings import cap_in_words, ledger_total
from workbench.store import ledger
from workbench.store.database import Store


@dataclass(frozen=True)
class Curve:
    """The running total after each charge."""

    times: list[float]
    totals: list[Decimal]

    def sampled(self, points: int) -> list[float]:
        """The total at evenly spaced moments, from the first charge to the last."""
        first, span = self.times[0], self.times[-1] - self.times[0]
        moments = [first + span * point / points for point in range(1, points)] + [self.times[-1]]
        return [float(self.totals[bisect_right(self.times, at) - 1]) for at in moments]


def spend_curve(store: Store, investigation: Investigation, *accounts: str) -> Curve:
    """Spending over time. A batch that only the notebook knows is one charge, at its end."""
    stored = {x.uid for x in (*investigation.batches, *investigation.recorders)}
    names = accounts or (None,)
    charges = [(x.at, x.cost) for name in names for x in ledger.calls(store, name) if x.cost]
    charges += [
        (finding.at.timestamp(), finding.cost_usd)
        for finding in investigation.notebook.findings
        if finding.uid not in stored and finding.cost_usd
        if not accounts or finding.scenario in accounts
    ]
    charges.sort()
    return Curve([at for at, _ in charges], list(accumulate(cost for _, cost in charges)))


def notional_remark(spend: Spend) -> str:
    """Says that dollars are notional, for a table or chart with no room to label each amount."""
    if not spend.notional:
        return ""
    return f"{'Dollars' if spend.is_all_notional else 'Some dollars'} are notional."


def spending_lines(investigation: Investigation) -> list[str]:
    lines, spend = [ledger_total(investigation)], investigation.spend
    if cap := cap_in_words(investigation):
        lines.append(cap)
    if eliminated := investigation.ruled_out:
        cost = sum((standing.spend for standing in eliminated), Spend())
        ruled_out = count(len(eliminated), "hypothesis", "hypotheses")
        lines.append(f"Eliminating {ruled_out} cost {cost} and {count(cost.runs, 'run')}.")
    if spend.reserved:
        lines.append(f"{usd(spend.reserved)} is reserved for calls in flight.")
    return lines
