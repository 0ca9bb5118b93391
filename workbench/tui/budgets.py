"""Turns the investigation's accounts into the rows of the ledger panel."""

from workbench.common.money import usd
from workbench.common.text import count
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Account, Investigation
from workbench.store.batches import Batch
from workbench.tui.snapshot import BudgetRow, Ledger

_MOST_BUDGETS = 40
_BUDGETS_IN_VIEW = 3  # With more, the one on show moves to the top.


def ledger(investigation: Investigation, batch: Batch | None, standing: Standing | None) -> Ledger:
    spend, total = investigation.spend, len(investigation.standings)
    shown = standing.hypothesis.scenario if standing else None
    if batch:
        shown = batch.file
    accounts = investigation.accounts
    if len(accounts) > _BUDGETS_IN_VIEW:
        accounts = sorted(accounts, key=lambda account: account.file != shown)
    counts = count(spend.runs, "run")
    if total:
        ruled_out, clean = len(investigation.ruled_out), len(investigation.not_seen)
        # The border has room for only one of the two.
        told = (
            f"{clean}/{total} not seen" if clean > ruled_out else f"{ruled_out}/{total} eliminated"
        )
        counts += f" · {told}"
    return Ledger(str(spend), counts, tuple(map(_row, accounts[:_MOST_BUDGETS])))


def _row(account: Account) -> BudgetRow:
    """An account's spend against whichever of its caps is nearer."""
    cap, spend = account.cap, account.spend
    why = "no cap" if account.read else "cap ?"
    if account.per_batch:
        why = "per batch"
    rows = [BudgetRow(account.scenario, usd(spend.cost), None, 0, why)]
    if cap.usd is not None:
        used, reserved = (
            float(x / cap.usd) if cap.usd else 0 for x in (spend.cost, spend.reserved)
        )
        rows.append(
            BudgetRow(account.scenario, f"{usd(spend.cost)}/{usd(cap.usd)}", used, reserved)
        )
    if cap.runs is not None:
        used = spend.runs / cap.runs if cap.runs else 1
        rows.append(BudgetRow(account.scenario, f"{spend.runs}/{cap.runs} runs", used, 0))
    return max(rows, key=lambda row: -1 if row.used is None else row.used)
