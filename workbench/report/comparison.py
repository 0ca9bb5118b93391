"""The hypotheses side by side: pass rate, runs, cost and cost per pass."""

from contextlib import closing

from workbench.common.money import usd
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation
from workbench.notebook.entries import CaseFinding
from workbench.procedures.table import read_result
from workbench.report.spending import notional_remark
from workbench.scenario.metrics import METRICS
from workbench.store.batch_runs import Tally
from workbench.store.database import Store

HEADINGS = ("", "status", "baseline", "proposed", "runs", "cost", "per pass", "claim")


def caption(investigation: Investigation) -> str:
    firsts = (_first_target(standing) for standing in investigation.standings)
    figures = "Pass rates and means" if any(x and x.metric for x in firsts) else "Pass rates"
    return f"{figures} are of the first target. {notional_remark(investigation.spend)}".strip()


def comparison(investigation: Investigation) -> list[tuple[str, ...]]:
    """A row per hypothesis, on its first target. Cost per pass is that of the arm under test."""
    with closing(Store(investigation.root, create=False)) as store:
        return [_row(store, standing) for standing in investigation.standings]


def _first_target(standing: Standing) -> CaseFinding | None:
    """Where the claim is only "no worse", that is its first case."""
    cases = standing.counted[-1].as_written if standing.counted else []
    return min(cases, key=lambda case: case.kind == "regression", default=None)


def _row(store: Store, standing: Standing) -> tuple[str, ...]:
    first = _first_target(standing)
    name = first.name if first else ""
    pooled = standing.pooled_as_written.get(name, {})
    counts = [pooled.get(arm, (0, 0)) for arm in (BASELINE, PROPOSED)]
    figures = [f"{passes}/{runs} ({passes / runs:.0%})" if runs else "–" for passes, runs in counts]
    per_pass = _tested_arm(store, standing, name).cost_per_pass
    if first and first.metric:
        means = [(first.means or {}).get(arm) for arm in (BASELINE, PROPOSED)]
        figures = ["–" if x is None else METRICS[first.metric].written(x) for x in means]
        per_pass = None
    claim = standing.hypothesis.claim
    return (
        standing.hypothesis.id,
        standing.status,
        *figures,
        f"{standing.spend.runs:,}",
        usd(standing.spend.cost),
        usd(per_pass) if per_pass else "–",
        f"{claim} (adopted)" if standing.adopted else claim,
    )


def _tested_arm(store: Store, standing: Standing, name: str) -> Tally:
    """The counts and cost of the arm under test. Only a store has them, not the notebook."""
    total, counted = Tally(), {attempt.uid for attempt in standing.counted}
    for batch in (each for each in standing.batches if each.uid in counted):
        cases = read_result(store, batch.id).as_written
        for case in (case for case in cases if case.name == name):
            total += case.tested
    return total
