"""Finds the earlier tests of the same question, whose evidence a retest carries on from."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from workbench.common.fingerprints import Fingerprint
from workbench.engine.specification import Specification
from workbench.evidence.design import CaseDesign, Design, Verdict
from workbench.notebook.earlier_releases import question_by_name
from workbench.notebook.entries import Finding, Notebook
from workbench.store import batches
from workbench.store.batches import Batch
from workbench.store.database import Store

# Wealth is the evidence that a betting rule has gathered. It is never stored as 0, which no later
# evidence could raise.
_LEAST_WEALTH = 1e-300


@dataclass(frozen=True)
class _Attempt:
    showed_claim: bool
    wealth: float | None  # None for a first attempt.


class Attempts:
    """Every test in the notebook or the store, under any hypothesis, by the questions it asked."""

    def __init__(self, notebook: Notebook, store: Store) -> None:
        self._by_question: dict[str, dict[str, _Attempt]] = defaultdict(dict)
        # The store goes last: it also knows of batches that were killed, and is never behind.
        for finding in notebook.finding:
            for question, attempt in _in_finding(finding):
                self._by_question[question][finding.uid] = attempt
        for batch in batches.select(store, "hypothesis IS NOT NULL AND NOT exploratory"):
            for question, attempt in _in_batch(batch):
                self._by_question[question][batch.uid] = attempt

    def carried_into(self, specification: Specification) -> Specification:
        """Marks each case that was tested before, and did not show its claim, as a retest."""
        design, fingerprint = specification.design, specification.fingerprint
        if not design.contrast:
            return specification
        cases = tuple(
            replace(case, carried=self._carried(design, case, fingerprint)) for case in design.cases
        )
        groups = tuple(
            replace(each, carried=self._carried(design, each, fingerprint))
            for each in design.groups
        )
        return replace(specification, design=replace(design, cases=cases, groups=groups))

    def _carried(self, design: Design, case: CaseDesign, fingerprint: Fingerprint) -> float | None:
        """The wealth that a retest of this case starts from, or None if it is no retest."""
        if case.kind == "regression" and not design.claims_no_worse:
            return None
        questions = [design.question(case)]
        if not (design.claims_no_worse or case.metric):
            questions.insert(0, question_by_name(fingerprint, case.name))
        earlier = {uid: x for each in questions for uid, x in self._by_question[each].items()}
        attempts = earlier.values()
        if not attempts or any(x.showed_claim for x in attempts):
            return None
        return max(math.prod(each.wealth or 1 for each in attempts), _LEAST_WEALTH)


def _in_finding(finding: Finding) -> Iterator[tuple[str, _Attempt]]:
    if finding.status and not finding.exploratory:
        shown = _showing(all(case.kind == "regression" for case in finding.cases))
        for case in finding.cases + finding.totals:
            if case.question and any(case.proposed or ()):
                gained = case.verdict in shown and finding.status == "supported"
                yield case.question, _Attempt(gained, case.wealth)


def _in_batch(batch: Batch) -> Iterator[tuple[str, _Attempt]]:
    if batch.design.settles_claim:
        design, result = batch.design, batch.result
        decided = [(case, result.decisions.get(case.name)) for case in design.cases]
        decided += [(group, result.groups.get(group.name)) for group in design.groups]
        for case, decision in decided:
            if decision and decision.seen:
                gained = decision.verdict in _showing(design.claims_no_worse) and decision.justified
                yield design.question(case), _Attempt(gained, decision.wealth)


def _showing(claims_no_worse: bool) -> tuple[Verdict, ...]:
    """The verdicts that show a case's part of the claim."""
    return ("better", "held") if claims_no_worse else ("better",)
