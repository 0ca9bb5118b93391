"""A scenario's cap, and the spend that only the notebook knows about."""

from pathlib import Path

from workbench.common.money import ZERO, Cap, Spend
from workbench.notebook.entries import Notebook, TopUp
from workbench.scenario.model import Scenario
from workbench.store import ledger
from workbench.store.database import Store


def cap_of(scenario: Scenario, notebook: Notebook) -> Cap:
    topups = [topup for topup in notebook.topup if _is_for(topup, scenario)]
    usd, runs = scenario.experiment.budget_usd, scenario.experiment.budget_runs
    return Cap(
        None if usd is None else usd + sum((topup.usd for topup in topups), ZERO),
        None if runs is None else runs + sum(topup.runs for topup in topups),
    )


def _is_for(topup: TopUp, scenario: Scenario) -> bool:
    """A person may write the scenario's path as ./guard.toml, or with backslashes."""
    return Path(topup.scenario.replace("\\", "/")) == Path(scenario.id.replace("\\", "/"))


def spent_elsewhere(store: Store, notebook: Notebook, account: str) -> Spend:
    """By batches that ran in another clone, or before the store was deleted."""
    known = {uid for (uid,) in store.rows("SELECT uid FROM batch")}
    unseen = [f for f in notebook.findings if f.scenario == account and f.uid not in known]
    return sum((finding.spend for finding in unseen), Spend())


def spent(store: Store, notebook: Notebook, account: str) -> Spend:
    return ledger.committed(store, account) + spent_elsewhere(store, notebook, account)
