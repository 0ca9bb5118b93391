"""The hypotheses side by side: pass rate, runs, cost and cost per pass."""

from contextlib import closing

from workbench.common.money import usd
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation
from workbench.procedures.table import read_result
from workbench.report.spending import notional_remark
from workbench.store.batch_runs import Tally
from workbench.store.database import Store

HEADINGS = ("", "status", "baseline", "proposed", "runs", "cost", "per pass", "claim")


def caption(investigation: Investigation) -> str:
    return f"Pass rates are of the first target. {notional_remark(investigation.spend)}".strip()


def comparison(investigation: Investigation) -> list[tuple[str, ...]]:
    """A row per hypothesis, on its first target. Cost per pass is that of the arm under test."""
    with closing(Store(investigation.root, create=False)) as store:
        return [_row(store, standing) for standing in investigation.standings]


def _row(store: Store, standing: Standing) -> tuple[str, ...]:
    cases = standing.counted[-1].as_written if standing.counted else []
    name = next((case.name for case in cases if case.kind != "regression"), "")
    pooled = standing.pooled_as_written.get(name, {})
    counts = [pooled.get(arm, (0, 0)) for arm in (BASELINE, PROPOSED)]
    per_pass = _tested_arm(store, standing, name).cost_per_pass
    claim = standing.hypothesis.claim
    return (
        standing.hypothesis.id,
        standing.status,
        *(f"{passes}/{runs} ({passes / runs:.0%})" if runs else "–" for passes, runs in counts),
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
            total.outcomes += case.tested.outcomes
            total.cost += case.tested.cost
    return total
