"""Writes a batch's finding in the notebook, which carries its result and cost to every clone."""

from pathlib import Path

from workbench.common.places import NOTEBOOK
from workbench.evidence.design import OUTCOMES
from workbench.notebook import file as notebook
from workbench.notebook.entries import CaseFinding, Finding, now
from workbench.report.result import BatchResult, CaseResult
from workbench.report.sentences import finding_sentence

# Keeps the notebook readable. The cases that did not hold are listed first.
_CASES_LISTED = 100


def record_finding(root: Path, result: BatchResult) -> None:
    batch, spend = result.batch, result.batch.spend
    # The gate runs on pull requests, and must leave the checkout as it found it.
    if batch.options["own_budget"] or not (root / NOTEBOOK).exists():
        return
    if not (spend.runs or spend.cost):
        return
    finding = finding_of(result)
    earlier = [each for each in notebook.read(root).findings if each.uid == batch.uid]
    if [each.model_copy(update={"at": finding.at}) for each in earlier] != [finding]:
        notebook.append(root, finding)


def finding_of(result: BatchResult) -> Finding:
    batch, spend, cases = result.batch, result.batch.spend, result.cases
    if len(cases) > _CASES_LISTED:
        cases = sorted(cases, key=lambda case: case.verdict == "held")[:_CASES_LISTED]
    tested = batch.design.mode == "test"
    return Finding(
        hypothesis=batch.hypothesis,
        status=(batch.result.status or "inconclusive") if tested else None,
        summary=finding_sentence(result),
        batch=batch.name,
        command=batch.command,
        scenario=batch.account,
        stop=batch.stop or "interrupted",
        why_stopped=batch.result.why_stopped,
        exploratory=batch.exploratory,
        runs=spend.runs,
        cost_usd=spend.cost,
        unconfirmed_usd=spend.unconfirmed,
        notional_usd=spend.notional,
        at=now(),
        uid=batch.uid,
        fingerprint=batch.fingerprint,
        cases=[_case(case) for case in cases],
        files=batch.files,
    )


def _case(case: CaseResult) -> CaseFinding:
    arms = {str(arm): [t.outcomes[each] for each in OUTCOMES] for arm, t in case.arms.items()}
    return CaseFinding(
        name=case.name, kind=case.design.kind, verdict=case.verdict, reused=case.reused, **arms
    )
