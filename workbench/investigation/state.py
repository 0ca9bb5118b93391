"""An investigation at one moment: every hypothesis's standing, and the ledger."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.common.money import Cap, Spend
from workbench.engine.accounts import Trace, names_of, recorded, trace_of
from workbench.engine.budget import Limit, cap_of, investigation_cap
from workbench.evidence.design import Status
from workbench.investigation.adoptions import Fate, fates_of, real_scenario
from workbench.investigation.hypothesis_status import (
    Standing,
    standing_of,
    tested_by,
    with_adoptions,
)
from workbench.investigation.scenarios import Scenarios
from workbench.notebook import file as notebook_file
from workbench.notebook.entries import Notebook
from workbench.procedures.private_text import with_private_text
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
    earlier_names: tuple[str, ...] = ()  # Those that it spent under before it was renamed.


@dataclass(frozen=True)
class Investigation:
    root: Path
    notebook: Notebook
    standings: list[Standing]
    accounts: list[Account]
    batches: list[Batch]
    recorders: list[Batch]  # The uses of `workbench record`, newest first.
    fates: list[Fate]  # Of its adoptions, oldest first.

    @property
    def spend(self) -> Spend:
        return sum((account.spend for account in self.accounts), Spend())

    @property
    def limit(self) -> Limit:
        """Its own cap, and all that is spent but by the gate, which has its own each time."""
        outside = {batch.account for batch in self.batches if not batch.in_investigation}
        spend = sum((x.spend for x in self.accounts if x.scenario not in outside), Spend())
        return Limit("investigation", investigation_cap(self.notebook), spend)

    @property
    def unsettled(self) -> list[Standing]:
        """The hypotheses that a test could still answer, and that are not being tested."""
        undecided = (x for x in self.standings if x.status in ("open", "inconclusive"))
        return [x for x in undecided if not (x.live or x.is_merged)]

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
        book = notebook_file.read(root)
        return assemble(book, stored.select(store), stored.recorders(store), Scenarios(root))


def assemble(
    notebook: Notebook, batches: list[Batch], recorders: list[Batch], scenarios: Scenarios
) -> Investigation:
    notebook = with_private_text(notebook, batches)
    by_hypothesis: dict[str, list[Batch]] = defaultdict(list)
    for batch in batches:
        if hypothesis := tested_by(batch, notebook, scenarios.root):
            by_hypothesis[hypothesis.id].append(batch)
    standings = [
        standing_of(
            each,
            notebook,
            scenarios.get(each.scenario),
            by_hypothesis[each.id],
            real_scenario(each, scenarios),
        )
        for each in notebook.hypothesis
    ]
    accounts = _accounts(notebook, standings, batches, recorders, scenarios)
    fates = fates_of(notebook, scenarios, files_by_name(accounts))
    standings = with_adoptions(standings, fates)
    return Investigation(scenarios.root, notebook, standings, accounts, batches, recorders, fates)


def files_by_name(accounts: list[Account]) -> dict[str, str]:
    """Today's file of each scenario that can be read, by every name that it has had."""
    read = (each for each in accounts if each.read)
    return {name: each.file for each in read for name in (each.scenario, *each.earlier_names)}


def _accounts(
    notebook: Notebook,
    standings: list[Standing],
    batches: list[Batch],
    recorders: list[Batch],
    scenarios: Scenarios,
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
    most = recorded(notebook)
    spends = {
        f.uid: (f.scenario, [f.scenario, *(x for x in f.files if x.endswith(".toml"))], most[f.uid])
        for f in notebook.findings
    }
    spends |= {
        x.uid: (x.account, [x.file], x.spend.or_larger(most.get(x.uid, Spend()))) for x in batches
    }
    spends |= {
        x.uid: (x.account, [x.account], x.spend.or_larger(most.get(x.uid, Spend())))
        for x in recorders
    }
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
            read=name == stored.RECORD,  # It has no file, and each use has its own cap.
        )
        for file in dict.fromkeys(candidates):
            if (scenario := scenarios.get(file).scenario) and scenario.id == name:
                account = replace(
                    account, file=file, cap=cap_of([name], scenario.experiment, notebook), read=True
                )
                break
        accounts.append(account)
    return _joined(accounts, notebook, batches, scenarios)


def _joined(
    accounts: list[Account], notebook: Notebook, batches: list[Batch], scenarios: Scenarios
) -> list[Account]:
    """Gives a renamed scenario one line, with what it spent under its earlier names."""
    unread = {each.scenario: each for each in accounts if not (each.read or each.per_batch)}
    if not unread:
        return accounts
    traces: dict[str, list[Trace]] = defaultdict(list)
    for trace in (
        *(Trace.of_finding(finding, notebook) for finding in notebook.findings),
        *map(Trace.of_batch, batches),
    ):
        traces[trace.account].append(trace)
    joined = {each.scenario: each for each in accounts}
    for account in (each for each in accounts if each.read):
        current = scenarios.get(account.file)
        if not current.scenario:
            continue
        today = trace_of(current.scenario, current.files, current.fingerprint)
        near = [trace for name in (account.scenario, *unread) for trace in traces[name]]
        names = names_of(today, near, scenarios.root)
        earlier = sorted(names & unread.keys())
        joined[account.scenario] = replace(
            account,
            cap=cap_of(names, current.scenario.experiment, notebook),
            spend=sum((unread.pop(name).spend for name in earlier), account.spend),
            earlier_names=tuple(earlier),
        )
        for name in earlier:
            del joined[name]
    return list(joined.values())
