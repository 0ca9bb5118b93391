"""An investigation at one moment: every hypothesis's standing, and the ledger."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.common.money import Cap, Spend
from workbench.engine.budget import cap_of
from workbench.evidence.design import Status
from workbench.investigation.hypothesis_status import (
    Standing,
    standing_of,
    tested_by,
    with_adoptions,
)
from workbench.investigation.scenarios import Scenarios
from workbench.notebook import file as notebook_file
from workbench.notebook.entries import Notebook
from workbench.store import batches as stored
from workbench.store.batches import Batch
from workbench.store.database import Store


@dataclass(frozen=True)
class Account:
    """One line of the ledger."""

    scenario: str
    file: str
    cap: Cap = Cap()
    spend: Spend = Spend()
    eliminated: int = 0
    not_seen: int = 0  # Those of them whose defect was not seen.
    read: bool = False  # Whether its scenario could be read, and so its cap is known.
    per_batch: bool = False  # Each of its batches has a whole cap to itself.


@dataclass(frozen=True)
class Investigation:
    root: Path
    notebook: Notebook
    standings: list[Standing]
    accounts: list[Account]
    batches: list[Batch]

    @property
    def spend(self) -> Spend:
        return sum((account.spend for account in self.accounts), Spend())

    @property
    def unsettled(self) -> list[Standing]:
        """The hypotheses that a test could still answer, and that are not being tested."""
        return [x for x in self.standings if x.status in ("open", "inconclusive") and not x.live]

    @property
    def not_seen(self) -> list[Standing]:
        """The eliminated hypotheses that saw no defect, which may only be rarer than was tested."""
        return [standing for standing in self.having("eliminated") if standing.defect_under]

    @property
    def ruled_out(self) -> list[Standing]:
        """The other eliminated hypotheses."""
        return [standing for standing in self.having("eliminated") if not standing.defect_under]

    def having(self, status: Status) -> list[Standing]:
        return [standing for standing in self.standings if standing.status == status]

    def standing(self, name: str) -> Standing:
        hypothesis = self.notebook.find(name)
        return next(each for each in self.standings if each.hypothesis is hypothesis)


def read_investigation(root: Path) -> Investigation:
    with closing(Store(root, create=False)) as store:
        return assemble(notebook_file.read(root), stored.select(store), Scenarios(root))


def assemble(notebook: Notebook, batches: list[Batch], scenarios: Scenarios) -> Investigation:
    by_hypothesis: dict[str, list[Batch]] = defaultdict(list)
    for batch in batches:
        if hypothesis := tested_by(batch, notebook, scenarios.root):
            by_hypothesis[hypothesis.id].append(batch)
    standings = [
        standing_of(each, notebook, scenarios.get(each.scenario), by_hypothesis[each.id])
        for each in notebook.hypothesis
    ]
    standings = with_adoptions(standings)
    accounts = _accounts(notebook, standings, batches, scenarios)
    return Investigation(scenarios.root, notebook, standings, accounts, batches)


def _accounts(
    notebook: Notebook, standings: list[Standing], batches: list[Batch], scenarios: Scenarios
) -> list[Account]:
    # Per account, the files that may hold its cap: a scenario with an `id` can have been moved.
    files: dict[str, list[str]] = defaultdict(list)
    eliminated: dict[str, list[Standing]] = defaultdict(list)
    for standing in standings:
        scenario, file = standing.current.scenario, standing.hypothesis.scenario
        name = scenario.id if scenario else file
        files[name].append(file)
        if standing.status == "eliminated":
            eliminated[name].append(standing)
    spends = {
        f.uid: (f.scenario, [f.scenario, *(x for x in f.files if x.endswith(".toml"))], f.spend)
        for f in notebook.findings
    }
    spends |= {batch.uid: (batch.account, [batch.file], batch.spend) for batch in batches}
    totals: dict[str, Spend] = defaultdict(Spend)
    for name, named_files, spend in spends.values():
        totals[name] += spend
        files[name] += named_files

    per_batch = {batch.account for batch in batches if batch.own_budget}
    accounts = []
    for name, candidates in files.items():
        account = Account(
            name,
            candidates[0],
            spend=totals[name],
            eliminated=len(eliminated[name]),
            not_seen=sum(bool(each.defect_under) for each in eliminated[name]),
            per_batch=name in per_batch,
        )
        for file in dict.fromkeys(candidates):
            if (scenario := scenarios.get(file).scenario) and scenario.id == name:
                account = replace(
                    account, file=file, cap=cap_of(name, scenario.experiment, notebook), read=True
                )
                break
        accounts.append(account)
    return accounts
