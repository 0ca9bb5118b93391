"""The caps that a batch spends under, and the spend that only the notebook knows about."""

from dataclasses import dataclass
from pathlib import Path

from workbench.common.doubts import Doubt
from workbench.common.money import ZERO, Cap, Spend
from workbench.common.places import name_within
from workbench.common.text import count
from workbench.notebook.entries import Finding, Notebook
from workbench.scenario.model import Scenario
from workbench.scenario.schema import Experiment
from workbench.store import batches, ledger
from workbench.store.database import Store


@dataclass(frozen=True)
class Budget:
    """What a batch may spend. The stored batch says from which account."""

    own_cap: Cap  # On this batch alone.
    shared: bool  # Whether the account's cap holds too, over all of its batches.


def cap_of(account: str, experiment: Experiment, notebook: Notebook) -> Cap:
    """The cap in a scenario's file, with the account's top-ups."""
    topups = [each for each in notebook.topup if _as_path(each.scenario) == _as_path(account)]
    usd, runs = experiment.budget_usd, experiment.budget_runs
    return Cap(
        None if usd is None else usd + sum((topup.usd for topup in topups), ZERO),
        None if runs is None else runs + sum(topup.runs for topup in topups),
    )


def findings_from_elsewhere(store: Store, notebook: Notebook, account: str) -> list[Finding]:
    """Those of batches that ran in another clone, or before the store was deleted."""
    known = batches.uids(store)
    return [f for f in notebook.findings if f.scenario == account and f.uid not in known]


def spent(store: Store, notebook: Notebook, account: str) -> Spend:
    elsewhere = (finding.spend for finding in findings_from_elsewhere(store, notebook, account))
    return sum(elsewhere, ledger.committed(store, account))


def new_account_doubts(store: Store, notebook: Notebook, scenario: Scenario) -> list[Doubt]:
    """Warns of a first batch under a new `id`, whose cap leaves out what the file has spent."""
    if scenario.capped_per_batch or spent(store, notebook, scenario.id) != Spend():
        return []
    file = name_within(scenario.root, scenario.file)
    accounts = {
        batch.account for batch in batches.select(store, "file = ? AND NOT own_budget", file)
    }
    for finding in notebook.findings:
        if finding.command == "blame" and finding.hypothesis:
            continue  # It lists the file that the search wrote, which has spent nothing.
        # A finding also lists the files that its scenario extends, which have their own spend.
        scenarios = [name for name in finding.files if name.endswith(".toml")]
        if finding.scenario == file or scenarios == [file]:
            accounts.add(finding.scenario)
    return [
        Doubt(
            "new_account",
            f"{file} has already spent {spend} on {count(spend.runs, 'run')} under the id "
            f"`{account}`. Its id is now `{scenario.id}`, whose cap starts afresh. To count that "
            "spend, set "
            f'id = "{account}".',
        )
        for account in sorted(accounts)
        if (spend := spent(store, notebook, account)) != Spend()
    ]


def _as_path(account: str) -> Path:
    # A person may write the scenario's path as ./guard.toml, or with backslashes.
    return Path(account.replace("\\", "/"))
