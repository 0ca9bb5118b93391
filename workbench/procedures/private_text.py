"""Keeps rows' text and what programs printed out of the files that people commit.

A row with no `name` is named after its words, so such files give it an alias. Where the store has
the batch, views put the names back.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from workbench.common.doubts import Doubt
from workbench.notebook.entries import CaseFinding, Finding, Notebook
from workbench.scenario.model import alias_of
from workbench.store.batches import Batch


class PrivateText:
    """What one batch keeps to its store, and what is written in its place."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    @cached_property
    def _aliases(self) -> dict[str, str]:
        rows = (case for case in self._batch.design.cases if case.named_after_its_text)
        return {row.name: alias_of(row.group or "", row.name) for row in rows}

    def name(self, case: str) -> str:
        return self._aliases.get(case, case)

    def text(self, text: str) -> str:
        """A sentence about the batch, with an alias for each row that it names.

        Names are masked here, where text leaves the store, so that no sentence can forget to.
        """
        return _renamed(text, self._aliases)

    def doubt(self, doubt: Doubt) -> Doubt:
        text, case = self.text(doubt.to_commit or doubt.text), doubt.case and self.name(doubt.case)
        return replace(doubt, text=text, case=case, to_commit=None)

    @property
    def why_stopped(self) -> str:
        advice = self._batch.result.stop_advice
        return self.text(str(replace(advice, text=advice.to_commit or advice.text)))

    def left_out_of(self, finding: Finding) -> Finding:
        shared = {
            "why_stopped": self.why_stopped,
            "broad_drop": finding.broad_drop and self.text(finding.broad_drop),
            "doubts": [self.doubt(each) for each in finding.doubts],
            "cases": _cases_renamed(finding.cases, self._aliases),
            "has_aliases": bool(self._aliases),
        }
        return finding.model_copy(update=shared)

    def put_back_in(self, finding: Finding) -> Finding:
        if not (finding.has_aliases or finding.doubts or finding.stop == "errors"):
            return finding  # The app asks of every finding, and a large design is slow to read.
        names, result = {alias: name for name, alias in self._aliases.items()}, self._batch.result
        own = {self.doubt(each): each for each in result.doubts}
        whole = {
            "summary": _renamed(finding.summary, names),
            "doubts": [own.get(each, each) for each in finding.doubts],
            "cases": _cases_renamed(finding.cases, names),
        }
        if finding.why_stopped == self.why_stopped:
            whole["why_stopped"] = result.why_stopped
        return finding.model_copy(update=whole)


def with_private_text(notebook: Notebook, batches: list[Batch]) -> Notebook:
    """The notebook as views show it, with what these batches kept out of their findings."""
    private = {batch.uid: PrivateText(batch) for batch in batches}
    findings = [private[x.uid].put_back_in(x) if x.uid in private else x for x in notebook.finding]
    # A copy would keep what the notebook has cached about its findings.
    fields = {name: getattr(notebook, name) for name in Notebook.model_fields}
    fields["finding"] = findings
    return Notebook.model_construct(**fields)


def _cases_renamed(cases: list[CaseFinding], names: Mapping[str, str]) -> list[CaseFinding]:
    return [x.model_copy(update={"name": names[x.name]}) if x.name in names else x for x in cases]


def _renamed(text: str, names: Mapping[str, str]) -> str:
    if not (found := sorted((name for name in names if name in text), key=len, reverse=True)):
        return text
    return re.sub(rf"({'|'.join(map(re.escape, found))})(?![\w-])", lambda x: names[x[1]], text)
