"""Each arm's figures side by side: its passes or its metric, and its cost, tokens and time."""

import statistics
from collections.abc import Iterator, Mapping

from workbench.common.money import usd
from workbench.evidence.design import ArmName, Metric
from workbench.pages.parts import Part, Quoted, Rows
from workbench.procedures import sentences
from workbench.procedures.cases import CaseResult
from workbench.procedures.presenting.figures import rate_interval, rate_on_rows
from workbench.procedures.presenting.spread import spread_lines
from workbench.procedures.result import BatchResult
from workbench.scenario.keys.metrics import METRICS, seconds
from workbench.store.batch_runs import Tally

Arms = Mapping[ArmName, Tally]
Columns = dict[str, list[str]]  # By heading, a cell for each arm.
_NOTHING, _PLOT_WIDTH = "–", 60


def arm_parts(result: BatchResult, case: CaseResult, rows: int | None = None) -> Iterator[Part]:
    """One case's table, and its plot if it has a metric. `rows` is how many the runs were on."""
    arms, metric, notional = case.arms, case.design.metric, bool(result.batch.spend.notional)
    columns = _of_metric(metric, arms) if metric else _of_passes(case, rows)
    if metric != "cost" or notional:  # Else it would only repeat the mean.
        columns |= _costs(arms, notional, per_pass=not metric)
    yield _table(result, arms, columns | _tokens_and_time(arms))
    if metric:
        values = {result.true_arm(arm): tally.values for arm, tally in arms.items()}
        if lines := spread_lines(metric, values, _PLOT_WIDTH):
            yield Quoted([(line, "") for line in lines])


def whole_arms(result: BatchResult) -> Arms:
    """Each arm's runs over all of a batch's cases. Cases that share an input share its runs."""
    cases = {case.design.input: case for case in result.cases}.values()
    return {arm: Tally.of_all(x.arms[arm] for x in cases) for arm in result.batch.design.arms}


def usage_parts(result: BatchResult) -> list[Part]:
    """A table of what a run of each arm took, over the whole batch. Empty if none has ended."""
    arms = whole_arms(result)
    columns = _costs(arms, bool(result.batch.spend.notional), per_pass=False)
    columns |= _tokens_and_time(arms)
    return [_table(result, arms, columns)] if columns else []


def mean_of(metric: Metric, tally: Tally) -> str:
    """Such as "$0.02", or "$0.02, 3 no signal"."""
    mean = _NOTHING if tally.mean_value is None else METRICS[metric].written(tally.mean_value)
    return ", ".join([mean, *sentences.irregular_runs(tally)])


def _table(result: BatchResult, arms: Arms, columns: Columns) -> Rows:
    names = [result.true_arm(arm) for arm in arms]
    return Rows(("", *columns), list(zip(names, *columns.values(), strict=True)))


def _of_passes(case: CaseResult, rows: int | None) -> Columns:
    rate = rate_on_rows if case.design.rows else sentences.rate
    return {
        "passed": [rate(tally) for tally in case.arms.values()],
        "95% interval": [
            rate_interval(x.count, rows, case.defect_under) for x in case.arms.values()
        ],
    }


def _of_metric(metric: Metric, arms: Arms) -> Columns:
    words, tallies = METRICS[metric], arms.values()
    columns = {
        f"mean {words.noun}": [mean_of(metric, tally) for tally in tallies],
        "median": [
            words.written(statistics.median(x.values)) if x.values else _NOTHING for x in tallies
        ],
    }
    if any(tally.outcomes["fail"] for tally in tallies):
        return columns | {"passed": ["{}/{}".format(*tally.count) for tally in tallies]}
    return columns | {"runs": [f"{len(tally.values):,}" for tally in tallies]}


def _costs(arms: Arms, notional: bool, *, per_pass: bool) -> Columns:
    if not any(tally.cost_per_run for tally in arms.values()):
        return {}
    costs = {
        "per run (notional)" if notional else "per run": [x.cost_per_run for x in arms.values()]
    }
    if per_pass:
        costs["per pass"] = [tally.cost_per_pass for tally in arms.values()]
    return {heading: [usd(x) if x else _NOTHING for x in each] for heading, each in costs.items()}


def _tokens_and_time(arms: Arms) -> Columns:
    columns: Columns = {}
    if any(tokens := [tally.mean_tokens for tally in arms.values()]):
        columns["tokens in/out"] = ["{:,.0f}/{:,.0f}".format(*x) if x else _NOTHING for x in tokens]
    if any(times := [tally.mean_seconds for tally in arms.values()]):
        columns["time"] = [seconds(each) if each else _NOTHING for each in times]
    return columns
