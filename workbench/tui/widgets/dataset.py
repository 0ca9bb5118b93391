"""Draws a dataset in the runs panel: each arm's rate, and the gain against zero and the margin."""

from collections.abc import Iterator

from textual.content import Content

from workbench.common.text import count
from workbench.procedures.sentences import change_between, percent
from workbench.tui.snapshot import ArmRow, CaseRow, Dataset, Gain
from workbench.tui.theme import interval_text, text
from workbench.tui.widgets.bars import ARM_WIDTH, rate_bar, share_bar

# The axis stays the same from look to look, so that the interval is seen to narrow.
_USUAL_REACH = 0.5


def rows_seen(dataset: Dataset) -> str:
    rows = count(dataset.rows, "row")
    return rows if dataset.seen is None else f"{dataset.seen:,} of {rows}"


def dataset_lines(case: CaseRow, dataset: Dataset, width: int) -> Iterator[Content]:
    counts = max(len(_fraction(arm)) for arm in case.arms)
    for arm in case.arms:
        yield _arm_line(arm, width, counts, alone=len(case.arms) == 1)
    if gain := dataset.gain:
        between = change_between(*gain.interval).capitalize()
        yield text(between, case.verdict) + text(f", mean {gain.mean * 100:+.1f}", "quiet")
        yield from gain_axis(gain, width, case.verdict or "running")


def dataset_notes(dataset: Dataset) -> Iterator[Content]:
    if gain := dataset.gain:
        yield text(f"{count(gain.improved, 'row')} got better and {gain.worsened:,} worse")


def gain_axis(gain: Gain, width: int, tone: str) -> tuple[Content, Content]:
    """The interval as a thick line that crosses zero and the margin or not, and a scale for it."""
    reach = _USUAL_REACH
    if max(map(abs, (gain.mean, *gain.margins))) >= reach:
        reach = 1.0
    half = max((width - 1) // 2, 8)

    def cell(value: float) -> int:
        return half + round(max(min(value / reach, 1), -1) * half)

    marks = {0.0: half}
    for margin in gain.margins:  # However small it is, a cell is left between it and zero.
        marks[margin] = max(cell(margin), half + 2) if margin > 0 else min(cell(margin), half - 2)
    low, high = gain.interval
    # Rounding must not draw the line across a mark that it has cleared, or short of one it has not.
    first = max([cell(low), *(at + 1 for value, at in marks.items() if value < low)])
    last = min([cell(high), *(at - 1 for value, at in marks.items() if value > high)])
    crossed = [at for value, at in marks.items() if low <= value <= high]
    first, last = min([first, last, *crossed]), max([first, last, *crossed])

    cells = ["━" if first <= at <= last else "┄" for at in range(2 * half + 1)]
    if low < -reach:
        cells[0] = "◀"
    if high > reach:
        cells[-1] = "▶"
    for at in marks.values():
        cells[at] = "┿" if at in crossed else "│"
    cells[max(min(cell(gain.mean), last), first)] = "●"
    line = "".join(cells)
    bar = Content.assemble(
        text(line[:first], "quiet"),
        text(line[first : last + 1], tone),
        text(line[last + 1 :], "quiet"),
    )
    return bar, text(_scale(marks, reach, len(line)), "quiet")


def _scale(marks: dict[float, int], reach: float, width: int) -> str:
    """A label under each mark, and under each end of the axis if there is room."""
    labels = []
    for value, at in marks.items():
        if value < 0:
            label = f"margin {value * 100:+g}"
            labels.append((at + 1 - len(label), label))
        else:
            labels.append((at, f"{value * 100:+g} margin" if value else "0"))
    labels += [(0, f"{-reach * 100:+g}"), (width, f"{reach * 100:+g}")]
    line = " " * width
    for wanted, label in labels:
        start = max(min(wanted, width - len(label)), 0)
        if line[max(start - 1, 0) : start + len(label) + 1].isspace():
            line = line[:start] + label + line[start + len(label) :]
    return line.rstrip()


def _fraction(arm: ArmRow) -> str:
    return "{:,}/{:,}".format(*arm.count)


def _arm_line(arm: ArmRow, width: int, counts: int, *, alone: bool) -> Content:
    """An arm's rate. Two arms get no intervals, which can overlap although the gain is sure."""
    start = f"{arm.name:<{ARM_WIDTH}}{percent(arm.count):>4} "
    end = f" {_fraction(arm):>{counts}}"
    if alone and arm.interval:
        end += f" {interval_text(*arm.interval)}"
    room = max(width - len(start) - len(end), 4)
    bar = rate_bar(arm.count, arm.interval, room) if alone else share_bar(arm.count, room)
    return Content.assemble(start, bar, text(end, "quiet"))
