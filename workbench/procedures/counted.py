"""The runs that a verdict on one input rests on, so that no table contradicts its sentence."""

from dataclasses import replace

from workbench.evidence.design import ArmName
from workbench.procedures.cases import CaseResult
from workbench.store.batch_runs import BatchRuns, Run, Tally


def has_own_counts(case: CaseResult) -> bool:
    """Whether its sentence gives the decision's counts. One with a reason counts all runs."""
    return bool(case.decision.verdict and case.decision.counts and not case.decision.reason)


def counted_runs(runs: BatchRuns, case: CaseResult) -> dict[ArmName, list[Run]]:
    """Each arm's runs, without the graded ones that came too late. No error is ever left out."""
    series = {arm: runs.series(case.design.input, arm) for arm in case.arms}
    if case.design.rows or not has_own_counts(case):
        return series
    evidence = [[run for run in its if run.is_evidence] for its in series.values()]
    if measured := case.decision.measured:  # A metric takes only pairs in which both are graded.
        pairs = [x for x in zip(*evidence, strict=False) if all(_graded(run, case) for run in x)]
        used = {run.id for pair in pairs[: measured.pairs] for run in pair}
    else:
        used = set()
        for arm, its in zip(series, evidence, strict=True):
            graded = [run.id for run in its if _graded(run, case)]
            used.update(graded[: case.decision.counts[arm][1]])
    return {
        arm: [run for run in its if run.id in used or not _graded(run, case)]
        for arm, its in series.items()
    }


def as_counted(runs: BatchRuns, case: CaseResult) -> CaseResult:
    """The case with only those runs. A dataset's are chosen by its breakdown."""
    if case.design.rows or not has_own_counts(case):
        return case
    arms = {
        arm: Tally.of_runs((run, case.name) for run in its)
        for arm, its in counted_runs(runs, case).items()
    }
    return replace(case, arms=arms)


def _graded(run: Run, case: CaseResult) -> bool:
    observation = run.observation(case.name)
    return bool(observation and not observation.dropped)
