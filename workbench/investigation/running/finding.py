"""Writes a batch's finding in the notebook, under the hypothesis that was really tested."""

from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK
from workbench.common.text import one_line, shown
from workbench.investigation.hypothesis_status import tested_by
from workbench.notebook import file as notebook
from workbench.notebook.entries import Finding, Notebook
from workbench.procedures.finding import finding_of
from workbench.procedures.result import BatchResult
from workbench.store.batches import Batch
from workbench.store.database import Store


def record_finding(store: Store, result: BatchResult) -> None:
    """Raises InputError if the notebook cannot take it now. `resume` then tries again."""
    batch, root = result.batch, store.root
    if store.moved:
        raise InputError(f"{root} was moved to {store.folder.parent}. Change to that folder.")
    if batch.own_budget or not (batch.spend.runs or batch.spend.cost):
        return
    if not (root / NOTEBOOK).exists():
        if batch.in_notebook:
            raise InputError(f"{shown(root / NOTEBOOK)} is gone. Put it back.")
        return
    book, finding = notebook.read(root), finding_of(result)
    earlier = book.finding_of.get(batch.uid)
    if not earlier or earlier.model_copy(update={"at": finding.at}) != finding:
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
