"""Turns a conclusion's cases into the rows that the runs panel draws."""

from dataclasses import replace

from workbench.evidence.design import ArmName
from workbench.procedures import phrases, sentences
from workbench.procedures.cases import CaseResult, as_counted, counted_runs
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.phrases import margin_in_words
from workbench.procedures.presenting.arms import fired, rate_ends
from workbench.procedures.presenting.checks import check_figure
from workbench.procedures.presenting.listing import FEW_ROWS, needing_a_look, urgency
from workbench.procedures.result import BatchResult
from workbench.procedures.rows import with_counted_checks
from workbench.tui.snapshot import ArmRow, CaseRow, Dataset, Gain, Numbers
from workbench.tui.theme import outcome_now

_MOST_MARKS, _MOST_CASES = 150, 40
_SHORT_SUITE = 4  # More cases than this are sorted, the most urgent first.
# The counts of a confirmation start again from nothing, which looks as if runs were lost.
_BEING_CONFIRMED = "It passed its screening. These are the fresh runs to confirm that."


def case_rows(
    conclusion: Conclusion, result: BatchResult | None = None
) -> tuple[tuple[CaseRow, ...], int]:
    """The cases to draw, and how many more there are. Datasets and totals come first.

    `result` has the runs. The notebook alone has only their counts.
    """
    graded = [case for case in conclusion.as_written if not case.design.only_gathers]
    whole = [case for case in graded if case.design.rows]
    single = [x for x in conclusion.cases if not (x.design.rows or x.design.only_gathers)]
    listed = [case for case in graded if not case.design.rows]
    for total in (total for total in whole if total.is_total):
        rows = conclusion.rows_of(total)
        looked_at = needing_a_look(conclusion, rows)
        if (total.design.rows or 0) <= FEW_ROWS:
            looked_at += [row for row in rows if row not in looked_at]
        listed += looked_at
    if len(single) > _SHORT_SUITE:
        listed.sort(
            key=lambda x: (urgency(x.verdict), not (x.verdict or x.tested.outcomes["fail"]))
        )
    listed = listed[:_MOST_CASES]
    drawn = tuple(_case_row(case, conclusion.arm, result) for case in whole + listed)
    return drawn, len(single) - len(listed)


def _case_row(case: CaseResult, measured: ArmName | None, result: BatchResult | None) -> CaseRow:
    marks = _marks(result, case) if result and not case.design.rows else {}
    if result:
        # While it runs, counting again at every look would take too long.
        case = as_counted(
            result.runs, case if result.batch.alive else with_counted_checks(result, case)
        )
    arms = tuple(_arm_row(case, arm, measured, marks.get(arm, [])) for arm in case.arms)
    # The figures say the rest, and `i` has the sentence.
    surprising = case.decision.reason not in (None, "every_row") or not case.decision.justified
    said = sentences.case_sentence(result.batch, case) if result and surprising else ""
    if case.screening and not case.decision.verdict:
        said = _BEING_CONFIRMED
    row = CaseRow(
        case.name,
        case.design.kind,
        case.verdict or "",
        said,
        arms,
        numbers=_numbers(case, measured),
        margin=_margin(case),
        change=case.gain_range
        if case.design.kind != "regression" and not case.design.group
        else None,
        checks=tuple(
            (name, *(check_figure(x, len(its) == 1) for x in its.values()))
            for name, its in case.checks.items()
            if not case.design.group
        ),
    )
    if not case.design.rows:
        return row
    gain, changes = _gain(case), case.decision.rows
    seen = result.rows_seen(case) if result else None
    if changes and case.counted:
        seen = changes.rows_seen
    dataset = Dataset(case.design.rows, seen, gain)
    return replace(row, dataset=dataset, margin="" if gain else row.margin)


def _marks(result: BatchResult, case: CaseResult) -> dict[ArmName, list[str]]:
    """The outcome of each run that its verdict rests on."""
    running = outcome_now("running", result.batch.alive)
    return {
        arm: [
            x.outcome if (x := run.observation(case.name)) else running for run in its if run.counts
        ]
        for arm, its in counted_runs(result.runs, case).items()
    }


def _arm_row(case: CaseResult, arm: ArmName, measured: ArmName | None, marks: list[str]) -> ArmRow:
    counted, tally, rows = case.counts[arm], case.arms[arm], case.design.rows
    told = rows or (tally.checks and not case.design.group and not any(x.line for x in tally.fired))
    remarks = [", ".join(phrases.irregular_runs(tally)), "" if told else fired(tally)]
    return ArmRow(
        measured or arm,
        tuple(marks[-_MOST_MARKS:]),
        len(marks),
        counted,
        rate_ends(counted, rows, case.defect_under) if counted[1] and case.size_known else None,
        "; ".join(filter(None, remarks)),
    )


def _gain(case: CaseResult) -> Gain | None:
    """A dataset's gain, unless its verdict comes from a metric, or from something like errors."""
    changes, kind = case.decision.rows, case.design.kind
    if not (changes and case.gain and case.counted) or case.design.metric:
        return None
    signs = {"target": (1,), "regression": (-1,), "compare": (-1, 1)}[kind]
    margins = tuple(sign * case.margin for sign in signs) if case.margin else ()
    mean, interval = case.gain
    return Gain(
        mean if case.size_known else None, interval, margins, changes.improved, changes.worsened
    )


def _numbers(case: CaseResult, measured: ArmName | None) -> Numbers | None:
    """A metric's figures. Its means are of the pairs that the verdict rests on."""
    if not (metric := case.design.metric):
        return None
    values = {measured or arm: tuple(tally.values) for arm, tally in case.arms.items()}
    means = {measured or arm: x for arm, x in case.means.items() if case.means_known}
    return Numbers(metric, values if any(values.values()) else {}, means, case.gain_range)


def _margin(case: CaseResult) -> str:
    """The drop that a regression case must rule out."""
    if case.design.kind != "regression" or not case.margin or case.design.group:
        return ""
    if metric := case.design.metric:
        return " of ".join(margin_in_words(metric, "regression", case.margin))
    alone = f"a drop of {phrases.points(case.margin)}"
    together = case.design.drop_in_passes
    if together and together < case.margin:
        return f"{alone}, and of {together * 100:.0f} on average"
    return alone
