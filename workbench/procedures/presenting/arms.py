"""Each arm's figures: its passes or its metric, the rules that fired, its cost, tokens and time."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from workbench.common.money import usd
from workbench.common.text import at_least, at_most, one_line
from workbench.evidence.design import ArmName, Metric
from workbench.evidence.figures import Count, interval
from workbench.pages.parts import Part, Quoted, Rows
from workbench.procedures.cases import CaseResult
from workbench.procedures.phrases import irregular_runs, percent, rate
from workbench.procedures.result import BatchResult
from workbench.scenario.keys.metrics import METRICS, seconds
from workbench.store.batch_runs import Tally

Arms = Mapping[ArmName, Tally]
Columns = dict[str, list[str]]  # By heading, a cell for each arm.
_NOTHING, _PLOT_WIDTH = "–", 60
_FIRED_SHOWN = 6
_BARS, _EMPTY = "▁▂▃▄▅▆▇█", "·"
_LEAST_COLUMNS = 8
# Beyond this ratio of largest to smallest, one runaway run would squeeze the rest into a corner.
_LOG_SCALE_FROM = 20


def arm_parts(result: BatchResult, case: CaseResult, rows: int | None = None) -> Iterator[Part]:
    """One case's table, and its plot if it has a metric. `rows` is how many the runs were on."""
    arms, metric, notional = case.arms, case.design.metric, bool(result.batch.spend.notional)
    columns = _of_metric(metric, case) if metric else _of_passes(case, rows)
    if metric != "cost" or notional:  # Else it would only repeat the mean.
        columns |= _costs(arms, notional, per_pass=not metric)
    yield _table(result, arms, columns | _tokens_and_time(arms))
    if metric:
        values = {result.batch.design.true_arm(arm): tally.values for arm, tally in arms.items()}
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
    return ", ".join([mean, *irregular_runs(tally)])


def _table(result: BatchResult, arms: Arms, columns: Columns) -> Rows:
    names = [result.batch.design.true_arm(arm) for arm in arms]
    return Rows(("", *columns), list(zip(names, *columns.values(), strict=True)))


def _of_passes(case: CaseResult, rows: int | None) -> Columns:
    if not case.size_known:
        return {"passed": [rate(tally) for tally in case.arms.values()]}
    written = rate_on_rows if case.design.rows else rate
    return {
        "passed": [written(tally) for tally in case.arms.values()],
        "95% interval": [
            rate_interval(x.count, rows, case.defect_under) for x in case.arms.values()
        ],
    }


def _range_of(metric: Metric, tally: Tally) -> str:
    """Such as "0.2 to 0.9", or "0.5, 3 no signal"."""
    ends = (min(tally.values), max(tally.values)) if tally.values else ()
    span = " to ".join(dict.fromkeys(map(METRICS[metric].written, ends)))
    return ", ".join([span or _NOTHING, *irregular_runs(tally)])


def _of_metric(metric: Metric, case: CaseResult) -> Columns:
    words, tallies = METRICS[metric], case.arms.values()
    if case.means_known:
        medians = (statistics.median(x.values) if x.values else None for x in tallies)
        columns = {
            f"mean {words.noun}": [mean_of(metric, tally) for tally in tallies],
            "median": [_NOTHING if x is None else words.written(x) for x in medians],
        }
    else:
        columns = {f"range of {words.noun}": [_range_of(metric, tally) for tally in tallies]}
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


def rate_ends(
    counted: Count, rows: int | None = None, defect_under: float | None = None
) -> tuple[float, float]:
    """A pass rate's 95% interval. Repeats of a row are alike, so only `rows` are independent.

    Where no defect was seen, it is the one-sided bound that the finding gives.
    """
    passes, graded = counted
    if defect_under and passes == graded and not rows:
        return 1 - defect_under, 1
    if rows and rows < graded:
        return interval(passes * rows / graded, rows)
    return interval(passes, graded)


def rate_interval(
    counted: Count, rows: int | None = None, defect_under: float | None = None
) -> str:
    if not counted[1]:
        return ""
    low, high = rate_ends(counted, rows, defect_under)
    return f"{at_least(low)}–{at_most(high)}"


def rate_on_rows(tally: Tally) -> str:
    """A pass rate with its counts, such as "61% (51/83)"."""
    return f"{percent(tally.count)} ({rate(tally)})" if tally.count[1] else rate(tally)


def fired(tally: Tally) -> str:
    """Each grader that failed, with the lines that it printed: `tells ×6 (em-dash ×6)`."""
    graders: dict[str, int] = {}
    lines: dict[str, list[str]] = defaultdict(list)
    for rule, times in sorted(tally.fired.items(), key=lambda each: (-each[1], len(str(each[0])))):
        if rule.line is None:
            graders[rule.grader] = times
        else:
            lines[rule.grader].append(f"{one_line(rule.line, 70)} ×{times}")
    return _some(
        [
            f"{one_line(name, 70)} ×{times}" + (f" ({_some(lines[name])})" if lines[name] else "")
            for name, times in graders.items()
        ]
    )


def _some(parts: list[str]) -> str:
    shown = ", ".join(parts[:_FIRED_SHOWN])
    return f"{shown}, and {len(parts) - _FIRED_SHOWN} more" if len(parts) > _FIRED_SHOWN else shown


def spread_lines(
    metric: Metric, values: Mapping[ArmName, Sequence[float]], width: int
) -> list[str]:
    """A histogram for each arm and then the axis, or no lines if there are no values.

    baseline  ··········▂▅█▃▁·▁
    proposed  ▃█▄▁·············
              $0.02       $0.11

    The lines fit in `width`, unless that leaves no room for the names and the axis's two ends.
    """
    every = [value for each in values.values() for value in each]
    if not every:
        return []
    low, high = (0.0, 1.0) if metric == "score" else (min(every), max(every))
    logarithmic = low > 0 and high > _LOG_SCALE_FROM * low
    written, indent = METRICS[metric].written, max(map(len, values)) + 2
    left, right = written(low), written(high)
    columns = max(width - indent, _LEAST_COLUMNS, len(left) + len(right) + 1)
    scaled = math.log if logarithmic else float

    def column(value: float) -> int:
        if low == high:
            return columns // 2
        share = (scaled(value) - scaled(low)) / (scaled(high) - scaled(low))
        return round(share * (columns - 1))

    lines = [
        arm.ljust(indent) + _histogram(Counter(map(column, its)), columns)
        for arm, its in values.items()
    ]
    axis = (
        left.center(columns).rstrip() if low == high else _axis(left, right, columns, logarithmic)
    )
    return [*lines, " " * indent + axis]


def _histogram(runs: Counter[int], columns: int) -> str:
    """The fullest column has the tallest bar, and a single run still shows."""
    most = max(runs.values(), default=1)
    return "".join(
        _BARS[math.ceil(runs[column] * len(_BARS) / most) - 1] if runs[column] else _EMPTY
        for column in range(columns)
    )


def _axis(left: str, right: str, columns: int, logarithmic: bool) -> str:
    room = columns - len(left) - len(right)
    notes = ("log scale", "log") if logarithmic else ()
    note = next((each for each in notes if len(each) + 2 <= room), "")
    return left + note.center(room) + right
