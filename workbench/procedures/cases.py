"""One case's result in a batch: its verdict, and the counts of each arm."""

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.evidence.design import ArmName, CaseDesign, Decision, Verdict
from workbench.store.batch_runs import NOT_RUN, BatchRuns, Tally
from workbench.store.batches import Batch

_OPEN = Decision()


@dataclass(frozen=True, slots=True)
class CaseResult:
    design: CaseDesign
    decision: Decision
    # None while the batch runs, or if the case gets no verdict.
    verdict: Verdict | None
    arms: dict[ArmName, Tally]
    fisher_p: float | None
    reused: int = 0  # Baseline runs that came from earlier batches.
    is_total: bool = False  # It is the rows of a `cases_file` added up, and no case itself.

    @property
    def name(self) -> str:
        return self.design.name

    @property
    def tested(self) -> Tally:
        """The counts of the arm under test: the proposed one, or else the only one."""
        return list(self.arms.values())[-1]


def case_results(batch: Batch, runs: BatchRuns) -> list[CaseResult]:
    """Every case's result. Cases with no run share one empty count, as there may be thousands."""
    tried, no_runs = runs.inputs, dict.fromkeys(batch.design.arms, NOT_RUN)
    results = []
    for case in batch.design.cases:
        if case.input in tried or case.name in batch.result.decisions:
            results.append(_case_result(batch, runs, case))
        else:
            results.append(CaseResult(case, _OPEN, _verdict(batch, case, _OPEN), no_runs, None))
    return results


def _verdict(batch: Batch, case: CaseDesign, decision: Decision) -> Verdict | None:
    if batch.stop and batch.design.has_verdict(case):
        return decision.verdict or "unclear"
    return decision.verdict


def _case_result(batch: Batch, runs: BatchRuns, case: CaseDesign) -> CaseResult:
    decision = batch.result.decisions.get(case.name, _OPEN)
    verdict = _verdict(batch, case, decision)
    arms = {arm: runs.tally(case, arm) for arm in batch.design.arms}
    baseline = runs.series(case.input, batch.design.arms[0])
    # Runs that a race shares, or that are kept for every arm, leave no room for drift.
    reused = 0 if batch.race or batch.design.kept_from else sum(run.reused for run in baseline)
    return CaseResult(case, decision, verdict, arms, batch.result.fisher_p.get(case.name), reused)


def totals_of(batch: Batch, cases: Sequence[CaseResult]) -> list[CaseResult]:
    """The rows of each `cases_file` added up. Under `test` they also have a verdict together."""
    members: dict[str, list[CaseResult]] = {}
    for case in cases:
        if case.design.group:
            members.setdefault(case.design.group, []).append(case)
    tested = {group.name: group for group in batch.design.groups}
    totals = []
    for name, rows in members.items():
        like = rows[0].design
        design = tested.get(name) or CaseDesign(
            name, like.kind, "", rows=len(rows), metric=like.metric, only_gathers=like.only_gathers
        )
        decision = batch.result.groups.get(name, _OPEN)
        verdict = decision.verdict or ("unclear" if batch.stop and name in tested else None)
        arms = {arm: Tally.of_all(row.arms[arm] for row in rows) for arm in batch.design.arms}
        if len(rows) > 1:
            reused = sum(row.reused for row in rows)
            totals.append(CaseResult(design, decision, verdict, arms, None, reused, is_total=True))
    return totals
