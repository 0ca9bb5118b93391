"""The caps that a batch spends under, and the spend that only the notebook knows about."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.money import ZERO, Cap, Spend
from workbench.common.places import NOTEBOOK, name_within
from workbench.common.text import count, parse_toml, read_text
from workbench.common.validation import checked
from workbench.engine.file_watch import Stamp, stamp_of
from workbench.notebook import file as notebook
from workbench.notebook.entries import Finding, Notebook
from workbench.scenario.model import Scenario
from workbench.scenario.schema import Experiment
from workbench.store import batches, ledger
from workbench.store.database import Store

_KEYS = ("budget_usd", "budget_runs")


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


class AccountCap:
    """The account's cap as a running batch must obey it, while its files may be edited or vanish.

    A lower budget in the scenario is obeyed at once, and a higher one by the next batch.
    A file that is missing or half edited changes nothing: what it last said stands.
    """

    def __init__(self, store: Store, account: str, scenario: Scenario, holds: bool) -> None:
        """If it does not hold, as for a batch with a budget of its own, there is no cap."""
        self._holds = holds
        self._store, self._account, self._scenario = store, account, scenario
        self._experiment, self._notebook = scenario.experiment, Notebook()
        self._spent_elsewhere: dict[str, Spend] = {}
        self._stamps: dict[Path, Stamp | None] = {}
        self.cap, self.elsewhere = Cap(), Spend()
        if holds:
            self._take_in(notebook.read(store.root))

    def refresh(self) -> None:
        """Reads the files again if any has been written, which takes one `stat` of each to see."""
        if not self._holds:
            return
        if self._stamps and all(_stamp(file) == then for file, then in self._stamps.items()):
            return
        self._stamps = {}
        # The folder may have been renamed, and the store knows where it went.
        root, scenario = self._store.folder.parent, self._scenario
        if not scenario.capped_per_batch:
            with suppress(InputError):
                self._lower_to(self._budget_in(root / scenario.file.relative_to(scenario.root)))
        self._stamps[root / NOTEBOOK] = stamp = _stamp(root / NOTEBOOK)
        book = self._notebook
        with suppress(InputError):
            book = notebook.read(root) if stamp else book
        self._take_in(book)

    def _budget_in(self, file: Path) -> Experiment:
        """Reads only the budget, which must be obeyed even if the rest of the file is broken."""
        given: dict[str, Any] = {}
        while (file := file.resolve()) not in self._stamps:
            self._stamps[file] = _stamp(file)
            try:
                table = parse_toml(read_text(file), file)
            except InputError:
                break
            given = {key: table[key] for key in _KEYS if key in table} | given
            if isinstance(extends := table.get("extends"), str):
                file = file.parent / Path(extends.replace("\\", "/")).expanduser()
        return checked(Experiment, given, file)

    def _lower_to(self, edited: Experiment) -> None:
        both = (self._experiment, edited)
        lowest = {key: _lowest(getattr(each, key) for each in both) for key in _KEYS}
        self._experiment = self._experiment.model_copy(update=lowest)

    def _take_in(self, book: Notebook) -> None:
        """Money stays spent when its finding vanishes, as it does on another branch."""
        self._notebook = book
        for finding in findings_from_elsewhere(self._store, book, self._account):
            known = self._spent_elsewhere.get(finding.uid, Spend())
            self._spent_elsewhere[finding.uid] = max(
                known, finding.spend, key=lambda spend: (spend.cost, spend.runs)
            )
        self.elsewhere = sum(self._spent_elsewhere.values(), Spend())
        self.cap = cap_of(self._account, self._experiment, book)


def _lowest(limits: Iterable[Any]) -> Any:
    return min((limit for limit in limits if limit is not None), default=None)


def _stamp(file: Path) -> Stamp | None:
    try:
        return stamp_of(file)
    except OSError:
        return None
