"""The hypotheses side by side: pass rate, runs, cost and cost per pass."""

from contextlib import closing

from workbench.common.money import usd
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.evidence.figures import Count
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation
from workbench.procedures.cases import CaseResult
from workbench.procedures.sentences import percent
from workbench.procedures.table import read_result
from workbench.report.standings import status_in_words
from workbench.report.write_up.spending import notional_remark
from workbench.scenario.keys.metrics import METRICS
from workbench.store.batch_runs import Tally
from workbench.store.database import Store

HEADINGS = ("", "status", "baseline", "proposed", "runs", "cost", "per pass", "claim")


def caption(investigation: Investigation) -> str:
    claimed = [case for standing in investigation.standings for case in _claimed(standing)]
    said = "Pass rates are over all targets."
    if any(case.design.metric for case in claimed):
        said += " A mean is of the first."
    return f"{said} {notional_remark(investigation.spend)}".strip()


def comparison(investigation: Investigation) -> list[tuple[str, ...]]:
    """A row per hypothesis. Cost per pass is that of the arm under test."""
    with closing(Store(investigation.root, create=False)) as store:
        return [_row(store, standing) for standing in investigation.standings]


def _claimed(standing: Standing) -> list[CaseResult]:
    """The cases that its row adds up. Where the claim is only "no worse", those are all."""
    claimed = [
        case for case in standing.cases if case.design.kind != "regression"
    ] or standing.cases
    if claimed and claimed[0].design.metric:
        return claimed[:1]
    return [case for case in claimed if not case.design.metric]


def _row(store: Store, standing: Standing) -> tuple[str, ...]:
    claimed = _claimed(standing)
    first, names = next(iter(claimed), None), {case.name for case in claimed}
    pooled = [arms for name, arms in standing.pooled_as_written.items() if name in names]
    figures = [_rate([x[arm] for x in pooled if arm in x]) for arm in (BASELINE, PROPOSED)]
    per_pass = _tested_arm(store, standing, names).cost_per_pass
    if first and first.design.metric:
        means = [first.means.get(arm) for arm in (BASELINE, PROPOSED)]
        figures = ["–" if x is None else METRICS[first.design.metric].written(x) for x in means]
        per_pass = None
    claim = standing.hypothesis.claim
    return (
        standing.hypothesis.id,
        status_in_words(standing),
        *figures,
        f"{standing.spend.runs:,}",
        usd(standing.spend.cost),
        usd(per_pass) if per_pass else "–",
        f"{claim} (adopted)" if standing.adopted else claim,
    )


def _rate(counts: list[Count]) -> str:
    passes = sum(passed for passed, _ in counts)
    runs = sum(graded for _, graded in counts)
    return f"{passes}/{runs} ({percent((passes, runs))})" if runs else "–"


def _tested_arm(store: Store, standing: Standing, names: set[str]) -> Tally:
    """The counts and cost of the arm under test. Only a store has them, not the notebook."""
    total, counted = Tally(), {attempt.uid for attempt in standing.counted}
    for batch in (each for each in standing.batches if each.uid in counted):
        cases = read_result(store, batch.id).as_written
        for case in (case for case in cases if case.name in names):
            total += case.tested
    return total
