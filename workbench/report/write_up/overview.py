"""The investigation at a glance: its hypotheses side by side, and where the money went."""

from bisect import bisect_right
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate

from workbench.common.money import Spend, usd
from workbench.common.text import count
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.evidence.figures import Count
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation
from workbench.procedures.cases import CaseResult, added_up
from workbench.procedures.sentences import interval_in_words, percent
from workbench.procedures.table import read_result
from workbench.report.standings import cap_in_words, ledger_total, status_in_words
from workbench.scenario.keys.metrics import METRICS
from workbench.store import ledger
from workbench.store.batch_runs import Tally
from workbench.store.database import Store

HEADINGS = ("", "status", "baseline", "proposed", "runs", "cost", "per pass", "claim")


def caption(investigation: Investigation) -> str:
    claimed = [case for standing in investigation.standings for case in _claimed(standing)]
    said = "Passes are over all targets. A rate is given only where both arms ran in full."
    if any(case.design.metric for case in claimed):
        said += " A metric is that of the first."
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
    if claimed and names <= standing.sizes.keys():
        claimed = [standing.sizes[case.name].case for case in claimed]
        first, pooled = claimed[0], [case.counts for case in claimed]
    known = all(case.size_known for case in claimed)
    figures = [_rate([x[arm] for x in pooled if arm in x], known) for arm in (BASELINE, PROPOSED)]
    per_pass = _tested_arm(store, standing, names).cost_per_pass
    if first and (metric := first.design.metric):
        means = [first.means.get(arm) for arm in (BASELINE, PROPOSED)]
        figures = ["–" if x is None else METRICS[metric].written(x) for x in means]
        if first.gain_range and not known:
            figures = ["–", interval_in_words(metric, first.gain_range, brief=True)]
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


def _rate(counts: list[Count], size_known: bool) -> str:
    passes, runs = added_up(counts)
    if runs and not size_known:
        return f"{passes}/{runs}"
    return f"{passes}/{runs} ({percent((passes, runs))})" if runs else "–"


def _tested_arm(store: Store, standing: Standing, names: set[str]) -> Tally:
    """The counts and cost of the arm under test. Only a store has them, not the notebook."""
    counted = {attempt.uid for attempt in standing.counted}
    results = (read_result(store, each.id) for each in standing.batches if each.uid in counted)
    return Tally.of_all(case.tested for x in results for case in x.as_written if case.name in names)


@dataclass(frozen=True)
class Curve:
    """The running total after each charge."""

    times: list[float]
    totals: list[Decimal]

    def sampled(self, points: int) -> list[float]:
        """The total at evenly spaced moments, from the first charge to the last."""
        first, span = self.times[0], self.times[-1] - self.times[0]
        moments = [first + span * point / points for point in range(1, points)] + [self.times[-1]]
        return [float(self.totals[bisect_right(self.times, at) - 1]) for at in moments]


def spend_curve(store: Store, investigation: Investigation, *accounts: str) -> Curve:
    """Spending over time. A batch that only the notebook knows is one charge, at its end."""
    stored = {x.uid for x in (*investigation.batches, *investigation.recorders)}
    names = accounts or (None,)
    charges = [(x.at, x.cost) for name in names for x in ledger.calls(store, name) if x.cost]
    charges += [
        (finding.at.timestamp(), finding.cost_usd)
        for finding in investigation.notebook.findings
        if finding.uid not in stored and finding.cost_usd
        if not accounts or finding.scenario in accounts
    ]
    charges.sort()
    return Curve([at for at, _ in charges], list(accumulate(cost for _, cost in charges)))


def notional_remark(spend: Spend) -> str:
    """Says that dollars are notional, for a table or chart with no room to label each amount."""
    if not spend.notional:
        return ""
    return f"{'Dollars' if spend.notional == spend.cost else 'Some dollars'} are notional."


def spending_lines(investigation: Investigation) -> list[str]:
    lines, spend = [ledger_total(investigation)], investigation.spend
    if cap := cap_in_words(investigation):
        lines.append(cap)
    if eliminated := investigation.ruled_out:
        cost = sum((standing.spend for standing in eliminated), Spend())
        ruled_out = count(len(eliminated), "hypothesis", "hypotheses")
        lines.append(f"Eliminating {ruled_out} cost {cost} and {count(cost.runs, 'run')}.")
    if spend.reserved:
        lines.append(f"{usd(spend.reserved)} is reserved for calls in flight.")
    return lines
