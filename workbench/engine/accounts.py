"""What has been spent and by which scenario, going by both the store and the notebook."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from workbench.common.doubts import Doubt
from workbench.common.fingerprints import Fingerprint
from workbench.common.money import Spend
from workbench.common.places import name_within
from workbench.common.text import count
from workbench.notebook.entries import Finding, Notebook
from workbench.scenario.fingerprint import Digests
from workbench.scenario.model import Scenario
from workbench.store import batches, ledger
from workbench.store.batches import Batch
from workbench.store.database import Store


@dataclass(frozen=True)
class Trace:
    """What shows which scenario a batch belongs to, even after the scenario is renamed."""

    account: str
    file: str | None  # None if only a finding knows the batch, and its scenario has an `id`.
    files: Mapping[str, str]
    fingerprint: Fingerprint | None
    named_now: str | None = None  # The file that its hypothesis names today.

    @classmethod
    def of_batch(cls, batch: Batch, folder: str = "") -> Self:
        """The trace of a stored batch.

        `folder` leads from the investigation to the batch's store, and ends in a slash.
        """
        account = folder + batch.account if batch.account == batch.file else batch.account
        files = {folder + name: digest for name, digest in batch.files.items()}
        return cls(account, folder + batch.file, files, batch.fingerprint)

    @classmethod
    def of_finding(cls, finding: Finding, book: Notebook) -> Self:
        file = finding.scenario if finding.scenario in finding.files else None
        if finding.command in ("blame", "improve") and finding.hypothesis:
            # Its files and its hypothesis are those that the search wrote, which spent nothing.
            return cls(finding.scenario, file, {}, None)
        hypothesis = book.by_id.get(finding.hypothesis or "")
        named = hypothesis.scenario if hypothesis else None
        return cls(finding.scenario, file, finding.files, finding.fingerprint, named)

    @property
    def marks(self) -> set[str]:
        """Digests of the scenario's own file and of its requests. An edit seldom changes both."""
        marks = (self.files.get(self.file or ""), self.fingerprint and self.fingerprint.runs)
        return {mark for mark in marks if mark}

    def is_of_the_file(self, other: "Trace") -> bool:
        if self.file:
            return self.file == other.file
        # A finding also lists the files that its scenario extends, which have their own spend.
        return _toml_files(self.files) == _toml_files(other.files) != set()


def trace_of(
    scenario: Scenario, files: Mapping[str, str], fingerprint: Fingerprint | None
) -> Trace:
    return Trace(scenario.id, name_within(scenario.root, scenario.file), files, fingerprint)


def names_of(today: Trace, traces: Collection[Trace], root: Path) -> set[str]:
    """A scenario's id, and those that it spent under before its file or its `id` was renamed."""
    names = {today.account} | {each.account for each in traces if each.is_of_the_file(today)}
    gone = {file for file in {x.file for x in traces} if file and not (root / file).exists()}
    orphans = [each for each in traces if each.account == each.file and each.file in gone]
    while orphans := [each for each in orphans if each.account not in names]:
        marks = today.marks.union(*(each.marks for each in traces if each.account in names))
        found = {x.account for x in orphans if x.marks & marks or x.named_now == today.file}
        if not found:
            break
        names |= found
    return names


def recorded(book: Notebook) -> dict[str, Spend]:
    """The most that the notebook says each batch has cost, by its uid."""
    most: dict[str, Spend] = {}
    for finding in book.finding:
        most[finding.uid] = finding.spend.or_larger(most.get(finding.uid, Spend()))
    return most


def left_below(scenario: Scenario) -> Iterable[tuple[Store, str]]:
    """Each store in a subfolder, made before the investigation had a notebook, with its path.

    Only the folders that lead to the scenario's file are looked in.
    """
    for folder in scenario.file.parents:
        if scenario.root in folder.parents and Store.exists(folder):
            with closing(Store(folder, create=False)) as store:
                yield store, name_within(scenario.root, folder) + "/"


class Spending:
    """What a scenario and its investigation have spent. For each batch the larger figure counts."""

    def __init__(self, store: Store, book: Notebook, scenario: Scenario, digests: Digests) -> None:
        today = trace_of(scenario, digests.files(), digests.fingerprint())
        traces = [Trace.of_finding(finding, book) for finding in book.findings]
        traces += map(Trace.of_batch, _batches_near(store, today))
        accounts = {finding.uid: finding.scenario for finding in book.findings}
        spends = recorded(book)
        for lower, folder in left_below(scenario):
            for batch in batches.select(lower, "NOT own_budget"):
                traces.append(Trace.of_batch(batch, folder))
                accounts[batch.uid] = traces[-1].account
                spends[batch.uid] = batch.spend.or_larger(spends.get(batch.uid, Spend()))
        stored = ledger.by_batch(store)
        # Batches that ran in another clone, or before the store was deleted: account and cost.
        self.elsewhere = {x: (accounts[x], spends[x]) for x in spends if x not in stored}
        self.names = names_of(today, traces, store.folder.parent)
        self._charges = [*self.elsewhere.values()] + [
            (account, spend.or_larger(spends.get(uid, Spend())))
            for uid, (account, spend) in stored.items()
        ]

    @property
    def in_all(self) -> Spend:
        return sum((spend for _, spend in self._charges), Spend())

    def under(self, names: Collection[str]) -> Spend:
        return sum((spend for account, spend in self._charges if account in names), Spend())

    def renaming_doubts(self, scenario: Scenario) -> list[Doubt]:
        """Before the first batch under a new name, says why less than the whole cap is left."""
        if scenario.capped_per_batch or self.under([scenario.id]) != Spend():
            return []
        return [
            Doubt(
                "new_account",
                f"{name_within(scenario.root, scenario.file)} has already spent {spend} on "
                f"{count(spend.runs, 'run')} under the id `{name}`. That counts towards its cap.",
            )
            for name in sorted(self.names)
            if (spend := self.under([name])) != Spend()
        ]


def _batches_near(store: Store, today: Trace) -> list[Batch]:
    """The batches that could be the scenario's. Reading every batch would be too slow."""
    root = store.folder.parent
    files = (file for (file,) in store.rows("SELECT DISTINCT file FROM batch"))
    near = [file for file in files if file == today.file or not (root / file).exists()]
    where = "NOT own_budget AND (account = ? OR file IN (SELECT value FROM json_each(?)))"
    return batches.select(store, where, today.account, json.dumps(near))


def _toml_files(names: Iterable[str]) -> set[str]:
    return {name for name in names if name.endswith(".toml")}
