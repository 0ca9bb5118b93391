"""The caps that a batch spends under, and the spend that only the notebook knows about."""

from dataclasses import dataclass
from pathlib import Path

from workbench.common.money import ZERO, Cap, Spend
from workbench.notebook.entries import Notebook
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


def spent_elsewhere(store: Store, notebook: Notebook, account: str) -> Spend:
    """The spend of batches that ran in another clone, or before the store was deleted."""
    known = batches.uids(store)
    unseen = [f for f in notebook.findings if f.scenario == account and f.uid not in known]
    return sum((finding.spend for finding in unseen), Spend())


def spent(store: Store, notebook: Notebook, account: str) -> Spend:
    return ledger.committed(store, account) + spent_elsewhere(store, notebook, account)


def _as_path(account: str) -> Path:
    # A person may write the scenario's path as ./guard.toml, or with backslashes.
    return Path(account.replace("\\", "/"))
