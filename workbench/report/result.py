"""A batch's result: the counts and verdict of each case, and the exit code."""

from dataclasses import dataclass

from workbench.common.errors import Exit
from workbench.evidence.design import ArmName, CaseDesign, Decision, Verdict
from workbench.evidence.verdicts import FAILED
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns, Tally
from workbench.store.batches import Batch
from workbench.store.database import Store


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


@dataclass(frozen=True)
class BatchResult:
    batch: Batch
    cases: list[CaseResult]

    @property
    def exit(self) -> Exit:
        batch = self.batch
        if batch.stop == "interrupted":
            return Exit.INTERRUPTED
        if batch.command == "blame":
            return Exit.DONE if batch.result.extra.get("confirmed") else Exit.NO_ANSWER
        if batch.design.mode == "test":
            settled = batch.result.status in ("supported", "eliminated")
            return Exit.DONE if settled else Exit.NO_ANSWER
        verdicts = {case.verdict for case in self.cases if case.design.kind != "compare"}
        if verdicts & set(FAILED) or batch.result.extra.get("failed"):
            return Exit.FAILED
        if "unclear" in verdicts or batch.stop in ("budget", "errors"):
            return Exit.NO_ANSWER
        return Exit.DONE


def read_result(store: Store, number: int) -> BatchResult:
    runs = BatchRuns(number)
    runs.refresh(store)
    return result_of(batches.get(store, number), runs)


def result_of(batch: Batch, runs: BatchRuns) -> BatchResult:
    # A search runs mixes of the two arms, and gives its case no verdict.
    cases = () if batch.command == "blame" else batch.design.cases
    return BatchResult(batch, [case_result(batch, runs, case) for case in cases])


def case_result(batch: Batch, runs: BatchRuns, case: CaseDesign) -> CaseResult:
    decision = batch.result.decisions.get(case.name, Decision())
    verdict = decision.verdict
    if batch.stop and batch.design.has_verdict(case):
        verdict = verdict or "unclear"
    arms = {arm: runs.tally(case, arm) for arm in batch.design.arms}
    series = runs.series(case.input, "baseline") if batch.options.get("reuse_baseline") else ()
    reused = sum(run.reused for run in series)
    return CaseResult(case, decision, verdict, arms, batch.result.fisher_p.get(case.name), reused)
