"""Writes batches' findings in the notebook, which carries their cost to every clone."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.money import Spend
from workbench.common.next_steps import NextStep
from workbench.common.places import NOTEBOOK
from workbench.common.text import count, one_line, shown
from workbench.engine.accounts import Trace, left_below, recorded
from workbench.investigation.history.recording import finding_with_versions
from workbench.investigation.hypothesis_status import tested_by
from workbench.notebook import file as notebook
from workbench.notebook.entries import Finding, Notebook, now
from workbench.procedures.result import BatchResult
from workbench.procedures.table import read_result
from workbench.scenario.model import Scenario
from workbench.store import batches
from workbench.store.batches import Batch
from workbench.store.database import Store


def record_finding(store: Store, result: BatchResult) -> None:
    """Writes the finding in the notebook. Raises InputError if that must wait for `resume`."""
    batch, root = result.batch, store.root
    if store.moved:
        raise InputError(f"{root} was moved to {store.folder.parent}. Change to that folder.")
    if batch.own_budget or not (batch.has_runs or batch.spend.cost):
        return
    if not (root / NOTEBOOK).exists():
        if batch.in_notebook:
            raise InputError(
                f"{shown(root / NOTEBOOK)} is gone. Put it back.", file=root / NOTEBOOK
            )
        return
    book, finding = notebook.read(root), finding_with_versions(store, result)
    earlier = book.finding_of.get(batch.uid)
    # A merge may have changed the names of its batch and its hypothesis.
    aside = {"at", "batch", "hypothesis"}
    if not earlier or earlier.model_dump(exclude=aside) != finding.model_dump(exclude=aside):
        notebook.append(root, lambda book: _under_its_hypothesis(finding, batch, book, root))


def _under_its_hypothesis(finding: Finding, batch: Batch, book: Notebook, root: Path) -> Finding:
    if not batch.hypothesis:
        return finding
    if not (hypothesis := tested_by(batch, book, root)):
        claim = f" “{one_line(batch.claim, 80)}”" if batch.claim else ""
        raise InputError(
            f"The notebook no longer has the hypothesis that was tested, {batch.hypothesis}{claim} "
            f"on {batch.file}. Switch back to its branch, or put it back as it was."
        )
    return finding.model_copy(update={"hypothesis": hypothesis.id})


def record_missing_costs(
    store: Store, scenarios: Iterable[Scenario] = (), resumed: Collection[str] = ()
) -> None:
    """Records the batches that were killed, or that ran before there was a notebook.

    `resumed` has the uids of those that are about to record themselves.
    """
    if not (store.root / NOTEBOOK).exists():
        return
    # One that was recorded and is missing lies in another branch's notebook.
    for batch in batches.select(store, "NOT own_budget AND NOT (recorded AND in_notebook)"):
        if batch.uid not in resumed:
            _record_cost(store.root, store, batch)
    record_costs_of_recorders(store)
    for scenario in scenarios:
        for lower, folder in left_below(scenario):
            for batch in batches.select(lower, "NOT own_budget"):
                _record_cost(store.root, lower, batch, folder)


def record_costs_of_recorders(store: Store) -> None:
    """Writes what `workbench record` has spent in the notebook, if there is one."""
    if not (store.root / NOTEBOOK).exists():
        return
    # The cap holds in this clone either way, and a later command tries again.
    with suppress(InputError):
        for each in (x for x in batches.recorders(store) if x.spend.cost):
            if each.alive or each.recorded:
                continue
            finding = Finding(
                summary="Recorded a program's calls.",
                batch=each.name,
                command=each.command,
                scenario=each.account,
                stop=each.stop or "interrupted",
                runs=0,
                cost_usd=each.spend.cost,
                unconfirmed_usd=each.spend.unconfirmed,
                notional_usd=each.spend.notional,
                at=now(),
                uid=each.uid,
                fingerprint=each.fingerprint,
            )
            notebook.append(store.root, finding)
            batches.update(store, each.id, recorded=True)


def _record_cost(root: Path, store: Store, batch: Batch, folder: str = "") -> None:
    if batch.alive or batch.spend == Spend():
        return
    # The cap holds in this clone either way, and a later command tries again.
    with suppress(InputError):
        book, spend = notebook.read(root), batch.spend
        known = recorded(book).get(batch.uid, Spend())
        if spend.cost <= known.cost and spend.runs <= known.runs:
            return
        # What an earlier entry showed still stands, though the batch has cost more since.
        finding = book.finding_of.get(batch.uid) or _first_finding(store, batch, folder)
        spend = spend.or_larger(known)
        figures = {
            "runs": spend.runs,
            "cost_usd": spend.cost,
            "unconfirmed_usd": spend.unconfirmed,
            "notional_usd": spend.notional,
        }
        finding = finding.model_copy(update=figures | {"at": now(), "entry": None})
        notebook.append(root, lambda book: _under_its_hypothesis(finding, batch, book, root))


def _first_finding(store: Store, batch: Batch, folder: str) -> Finding:
    finding = finding_with_versions(store, read_result(store, batch.id))
    trace = Trace.of_batch(batch, folder)
    doubts = [each for each in finding.doubts if each.kind != "not_recorded"]
    finding = finding.model_copy(
        update={"scenario": trace.account, "files": trace.files, "doubts": doubts}
    )
    if batch.ended:
        return finding
    # The checks that can void a test are made at a batch's end, so no verdict is taken from it.
    resume = NextStep("resume", "{Doing} continues.", batch.name)
    unsettled = {
        name: [x.model_copy(update={"verdict": x.verdict and "unclear"}) for x in cases]
        for name, cases in (("cases", finding.cases), ("totals", finding.totals))
    }
    return finding.model_copy(
        update={
            **unsettled,
            "status": "inconclusive" if batch.hypothesis else None,
            "broad_drop": None,
            "summary": f"Cut off after {count(batch.spend.runs, 'run')}, with no result.",
            "why_stopped": f"Its process was killed. {resume}",
        }
    )
