"""Draws a batch's cases in the runs panel, and what a run of each arm takes."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from workbench.common.text import one_line
from workbench.tui.snapshot import ArmRow, CaseRow, Usage
from workbench.tui.theme import glyph, interval_text, text, word
from workbench.tui.widgets.bars import ARM_WIDTH, rate_bar
from workbench.tui.widgets.dataset import dataset_lines, dataset_notes, rows_seen
from workbench.tui.widgets.metric import metric_lines

_MOST_MARKS = 40


def case_lines(case: CaseRow, width: int, roomy: bool) -> Iterator[Content]:
    """A case's heading and verdict, and then its figures."""
    yield from _heading(case, width)
    if case.sentence:
        yield text(case.sentence, "quiet")
    if case.numbers:
        yield from metric_lines(case.numbers, width, case.verdict or "running")
    elif case.dataset:
        yield from dataset_lines(case, case.dataset, width)
    else:
        yield from _arm_lines(case, width, roomy)
    if case.margin:
        yield text(f"Margin: {case.margin}", "quiet")


def case_notes(case: CaseRow) -> Iterator[Content]:
    """What follows the figures of a dataset or a metric, or can wait if there is little room."""
    if case.dataset:
        yield from dataset_notes(case.dataset)
    if case.dataset or case.numbers:
        yield from (text(f"In {x.name}: {x.remark}", "quiet") for x in case.arms if x.remark)


def usage_lines(usage: Sequence[Usage], width: int) -> Iterator[Content]:
    """A line for each arm, with its figures under those of the other."""
    widths = [max(map(len, column)) for column in zip(*(x.figures for x in usage), strict=True)]
    gap = "  " if ARM_WIDTH + sum(widths) + 4 <= width else " "
    for each in usage:
        cells = (x.rjust(room) for x, room in zip(each.figures, widths, strict=True) if room)
        yield text(each.arm.ljust(ARM_WIDTH) + gap.join(cells), "quiet")


def _heading(case: CaseRow, width: int) -> Iterator[Content]:
    heading = text(one_line(case.name), "heading") + text(f" {case.kind}", "quiet")
    if case.verdict:
        heading += Content(" → ") + word(case.verdict)
    room = width - heading.cell_length
    if case.dataset:
        rows = rows_seen(case.dataset)
        rows = rows if len(rows) < room else rows.replace(" of ", "/")
        if len(rows) < room:
            yield heading + text(rows.rjust(room))
        else:
            yield from (heading, text(rows_seen(case.dataset)))
    else:
        yield heading


def _arm_lines(case: CaseRow, width: int, roomy: bool) -> Iterator[Content]:
    counts = max(len("{}/{}".format(*arm.count)) for arm in case.arms)
    for arm in case.arms:
        yield _arm_line(arm, width, max(counts, 5))
        if arm.remark:
            remark = " " * (ARM_WIDTH if roomy else 1) + one_line(arm.remark, 500)
            yield text(remark, "quiet").truncate(width, ellipsis=True)


def _arm_line(arm: ArmRow, width: int, counts: int) -> Content:
    """An arm's name, marks, pass count and rate bar. `counts` is the width of the count."""
    figures = ""
    if width >= 50:
        ends = interval_text(*arm.interval) if arm.interval else ""
        figures = f" {ends:>7}"
    shared = width - ARM_WIDTH - counts - 2 - len(figures)
    bar = max(width // 4, shared - _MOST_MARKS, 6)
    room = max(shared - bar, 3)
    if arm.runs > min(room, len(arm.marks)):  # The earliest marks give way to an ellipsis.
        marks = [text("…", "quiet"), *map(glyph, arm.marks[1 - room :])]
    else:
        marks = [glyph(mark) for mark in arm.marks[-room:]]
    return Content.assemble(
        arm.name.ljust(ARM_WIDTH),
        *marks,
        " " * (room - len(marks)),
        " {}/{} ".format(*arm.count).rjust(counts + 2),
        rate_bar(arm.count, arm.interval, bar),
        text(figures, "quiet"),
    )
