"""Turns a batch's cases, or a finding's, into the rows that the runs panel draws."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from workbench.evidence.design import ArmName, Kind, Metric
from workbench.evidence.figures import Count
from workbench.investigation.hypothesis_status import counts_of
from workbench.notebook.entries import CaseFinding, Finding
from workbench.procedures import sentences
from workbench.procedures.cases import CaseResult
from workbench.procedures.counted import as_counted, counted_runs
from workbench.procedures.finding import counted_of, defect_under
from workbench.procedures.measure import true_arm
from workbench.procedures.metric_sentences import margin_in_words
from workbench.procedures.result import BatchResult
from workbench.report.figures import fired, rate_ends
from workbench.report.listing import DOUBTFUL, FEW_ROWS, needing_a_look, rows_of, urgency
from workbench.store.batch_runs import Tally
from workbench.store.batches import Batch
from workbench.tui.snapshot import ArmRow, CaseRow, Dataset, Gain, Numbers
from workbench.tui.theme import outcome_now

_MOST_MARKS, _MOST_CASES = 150, 40
_SHORT_SUITE = 4  # More cases than this are sorted, the most urgent first.


def batch_cases(result: BatchResult) -> tuple[tuple[CaseRow, ...], int]:
    """The cases to draw, and how many more there are. Datasets and totals come first."""
    graded = [case for case in result.as_written if not case.design.only_gathers]
    whole = [case for case in graded if case.design.rows]
    single = [case for case in result.cases if not (case.design.rows or case.design.only_gathers)]
    listed = [case for case in graded if not case.design.rows]
    for total in (total for total in result.totals if not total.design.only_gathers):
        rows = rows_of(result, total)
        looked_at = needing_a_look(result, rows)
        if len(rows) <= FEW_ROWS:
            looked_at += [row for row in rows if row not in looked_at]
        listed += looked_at
    if len(single) > _SHORT_SUITE:
        listed.sort(
            key=lambda x: (urgency(x.verdict), not (x.verdict or x.tested.outcomes["fail"]))
        )
    listed = listed[:_MOST_CASES]
    drawn = [_dataset_row(result, case) for case in whole]
    drawn += [_case_row(result, case) for case in listed]
    return tuple(drawn), len(single) - len(listed)


def finding_cases(finding: Finding) -> tuple[CaseRow, ...]:
    """The cases to draw from the notebook, which has the counts but no runs."""
    whole = [case for case in (*finding.cases, *finding.totals) if case.rows]
    long_files = tuple(f"{x.name}/" for x in finding.totals if (x.rows or 0) > FEW_ROWS)
    single = [case for case in finding.cases if not case.rows]
    listed = [
        case for case in single if not case.name.startswith(long_files) or _needs_a_look(case)
    ]
    if len(single) > _SHORT_SUITE:
        listed.sort(key=lambda case: urgency(case.verdict))
    return tuple(map(_found_row, whole + listed[:_MOST_CASES]))


def _needs_a_look(row: CaseFinding) -> bool:
    if row.verdict in (None, "reproduced"):
        _passes, *others = row.proposed or row.baseline
        return any(others)
    return row.verdict in DOUBTFUL


def _case_row(result: BatchResult, case: CaseResult) -> CaseRow:
    batch, runs, arms = result.batch, result.runs, []
    counted, case = counted_runs(runs, case), as_counted(runs, case)
    for arm, tally in case.arms.items():
        series = [run for run in counted[arm] if run.counts]
        seen = [run.observation(case.name) for run in series[-_MOST_MARKS:]]
        marks = tuple(
            each.outcome if each else outcome_now("running", batch.alive) for each in seen
        )
        remark = "; ".join(filter(None, [_irregular(tally), fired(tally)]))
        ends = _interval(tally.count, None, defect_under(batch.design, case))
        arms.append(ArmRow(arm, marks, len(series), tally.count, ends, remark))
    return _headed(result, case, tuple(arms))


def _dataset_row(result: BatchResult, case: CaseResult) -> CaseRow:
    """A dataset or a total. Its counts are the verdict's, without runs that landed after it."""
    changes, gain = case.decision.rows, None
    counts = {arm: tally.count for arm, tally in case.arms.items()}
    if counted_of(case):
        counts = case.decision.counts
    # A verdict with a reason of its own, such as errors, does not come from the gain.
    if changes and not (case.decision.reason or case.design.metric):
        effect = result.batch.design.for_case(case.design).effect(case.design.kind)
        margins = _margins(case.design.kind, effect)
        mean = round(changes.gain, 4)  # As the notebook keeps it.
        gain = Gain(mean, changes.interval, margins, changes.improved, changes.worsened)
    seen = changes.rows_seen if changes and not case.decision.reason else result.rows_seen(case)
    arms = [
        replace(x, remark=_irregular(case.arms[x.name]))
        for x in _counted_arms(counts, case.design.rows)
    ]
    row = _headed(result, case, tuple(arms))
    dataset = Dataset(case.design.rows or 0, seen, gain)
    return replace(row, dataset=dataset, margin="" if gain else row.margin)


def _headed(result: BatchResult, case: CaseResult, arms: tuple[ArmRow, ...]) -> CaseRow:
    # The figures say the rest, and `i` has the sentence.
    surprising = case.decision.reason not in (None, "every_row") or not case.decision.justified
    return CaseRow(
        case.name,
        case.design.kind,
        case.verdict or "",
        sentences.case_sentence(result.batch, case) if surprising else "",
        tuple(replace(arm, name=true_arm(result.batch, arm.name)) for arm in arms),
        numbers=_numbers(result.batch, case),
        margin=_margin(result, case),
    )


def _numbers(batch: Batch, case: CaseResult) -> Numbers | None:
    """A metric's figures. Its means are of the pairs that the verdict rests on."""
    if not (metric := case.design.metric):
        return None
    values = {true_arm(batch, arm): tuple(tally.values) for arm, tally in case.arms.items()}
    if not (measured := case.decision.measured):
        means = {str(arm): fmean(its) for arm, its in values.items() if its}
        return Numbers(metric, values, means, None)
    means = {str(arm): mean for arm, mean in measured.means.items()}
    return Numbers(metric, values, means, (measured.gain, measured.interval))


def _margin(result: BatchResult, case: CaseResult) -> str:
    """The drop that a regression case must rule out. Only the sequential rule has one."""
    design = result.batch.design
    tested = design.contrast and not design.fixed_size and design.has_verdict(case.design)
    if case.design.kind != "regression" or not tested or case.design.group:
        return ""
    return _margin_words(case.design.metric, design.for_case(case.design).max_drop)


def _margin_words(metric: Metric | None, max_drop: float) -> str:
    if metric:
        return " of ".join(margin_in_words(metric, "regression", max_drop))
    return f"a drop of {sentences.points(max_drop)}"


def _found_row(case: CaseFinding) -> CaseRow:
    gain = change = numbers = None
    if case.gain is not None and case.gain_interval:
        low, high = case.gain_interval
        change = case.gain, (low, high)
    if case.metric:
        numbers = Numbers(case.metric, {}, case.means or {}, change)
    elif case.counted and change:
        margins = _margins(case.kind, case.margin) if case.margin else ()
        gain = Gain(*change, margins, case.improved or 0, case.worsened or 0)
    seen = case.rows_seen if gain or numbers else None
    dataset = Dataset(case.rows, seen, gain) if case.rows else None
    margin = ""
    if case.kind == "regression" and case.margin and not gain:
        margin = _margin_words(case.metric, case.margin)
    arms = _counted_arms(counts_of(case), case.rows, case.defect_under)
    return CaseRow(case.name, case.kind, case.verdict or "", "", arms, dataset, numbers, margin)


def _margins(kind: Kind, effect: float) -> tuple[float, ...]:
    return {"target": (effect,), "regression": (-effect,), "compare": (-effect, effect)}[kind]


def _counted_arms(
    counts: Mapping[ArmName, Count], rows: int | None, bound: float | None = None
) -> tuple[ArmRow, ...]:
    return tuple(
        ArmRow(arm, (), 0, each, _interval(each, rows, bound), "") for arm, each in counts.items()
    )


def _irregular(tally: Tally) -> str:
    return ", ".join(sentences.irregular_runs(tally))


def _interval(counted: Count, rows: int | None, bound: float | None) -> tuple[float, float] | None:
    return rate_ends(counted, rows, bound) if counted[1] else None
