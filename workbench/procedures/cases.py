"""One case's result in a batch: its verdict, and the counts of each arm."""

from dataclasses import dataclass

from workbench.evidence.design import ArmName, CaseDesign, Decision, Verdict
from workbench.store.batch_runs import BatchRuns, Tally
from workbench.store.batches import Batch


@dataclass(frozen=True)
class CaseResult:
    design: CaseDesign
    decision: Decision
    # None while the batch runs, or if the case gets no verdict.
    verdict: Verdict | None
    arms: dict[ArmName, Tally]
    fisher_p: float | None
    reused: int = 0  # Baseline runs that came from earlier batches.

    @property
    def name(self) -> str:
        return self.design.name

    @property
    def tested(self) -> Tally:
        """The counts of the arm under test: the proposed one, or else the only one."""
        return list(self.arms.values())[-1]


def case_result(batch: Batch, runs: BatchRuns, case: CaseDesign) -> CaseResult:
    decision = batch.result.decisions.get(case.name, Decision())
    verdict = decision.verdict
    if batch.stop and batch.design.has_verdict(case):
        verdict = verdict or "unclear"
    arms = {arm: runs.tally(case, arm) for arm in batch.design.arms}
    reused = sum(run.reused for run in runs.series(case.input, batch.design.arms[0]))
    return CaseResult(case, decision, verdict, arms, batch.result.fisher_p.get(case.name), reused)
