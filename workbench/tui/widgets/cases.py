"""Draws a batch's cases in the runs panel: one input, a dataset or a metric."""

from collections.abc import Iterator

from textual.content import Content

from workbench.common.text import count, one_line
from workbench.procedures.phrases import change_between, interval_in_words, percent
from workbench.procedures.presenting.arms import spread_lines
from workbench.scenario.keys.metrics import METRICS
from workbench.tui.snapshot import ArmRow, CaseRow, Dataset, Gain, Numbers
from workbench.tui.theme import glyph, interval_text, text, word

_MOST_MARKS = 40
FEW_CHECKS = 4
# The axis stays the same from look to look, so that the interval is seen to narrow.
_USUAL_REACH = 0.5
_ARM_WIDTH = 9  # Of the arm's name, which stands before its bar.


def case_lines(case: CaseRow, width: int, roomy: bool, checks: int) -> Iterator[Content]:
    """A case's heading and verdict, and then its figures, with at most so many checks."""
    yield from _heading(case, width)
    if case.sentence:
        yield text(case.sentence, "quiet")
    if case.numbers:
        yield from metric_lines(case.numbers, width, case.verdict or "running")
    elif case.dataset:
        yield from _dataset_lines(case, case.dataset, width)
    else:
        yield from _arm_lines(case, width, roomy)
    yield from _check_lines(case, width, checks)
    if case.margin:
        yield text(f"Margin: {case.margin}", "quiet")


def _check_lines(case: CaseRow, width: int, most: int) -> Iterator[Content]:
    """A line for each of the worst checks. With two arms it goes from baseline to proposed."""
    shown = case.checks if len(case.checks) <= most else case.checks[: most - 1]
    figures = [" → ".join(its) for _, *its in shown]
    room = max(map(len, figures), default=0)
    names = [text(f"  {one_line(name)}") for name, *_ in shown]
    longest = min(max((x.cell_length for x in names), default=0), max(width - room - 1, 8))
    for name, figure in zip(names, figures, strict=True):
        yield name.truncate(longest, ellipsis=True, pad=True) + text(f" {figure:>{room}}")
    if more := len(case.checks) - len(shown):
        yield text(f"  and {count(more, 'more check')}", "quiet")


def case_notes(case: CaseRow) -> Iterator[Content]:
    """What follows the figures of a dataset or a metric, or can wait if there is little room."""
    if case.dataset and (gain := case.dataset.gain):
        yield text(f"{count(gain.improved, 'row')} got better and {gain.worsened:,} worse")
    elif case.change and not case.numbers:
        yield text(change_between(*case.change).capitalize(), case.verdict or "quiet")
    if case.dataset or case.numbers:
        yield from (text(f"In {x.name}: {x.remark}", "quiet") for x in case.arms if x.remark)


def usage_lines(usage: dict[str, tuple[str, ...]], width: int) -> Iterator[Content]:
    """A line for each arm, with its figures under those of the other."""
    widths = [max(map(len, column)) for column in zip(*usage.values(), strict=True)]
    gap = "  " if _ARM_WIDTH + sum(widths) + 4 <= width else " "
    for arm, figures in usage.items():
        cells = (x.rjust(room) for x, room in zip(figures, widths, strict=True) if room)
        yield text(arm.ljust(_ARM_WIDTH) + gap.join(cells), "quiet")


def _heading(case: CaseRow, width: int) -> list[Content]:
    heading = text(one_line(case.name), "heading") + text(f" {case.kind}", "quiet")
    if case.verdict:
        heading += Content(" → ") + word(case.verdict)
    if not case.dataset:
        return [heading]
    room = width - heading.cell_length
    for rows in (_rows_seen(case.dataset), _rows_seen(case.dataset, "/")):
        if len(rows) < room:
            return [heading + text(rows.rjust(room))]
    return [heading, text(_rows_seen(case.dataset))]


def _arm_lines(case: CaseRow, width: int, roomy: bool) -> Iterator[Content]:
    counts = max(len("{}/{}".format(*arm.count)) for arm in case.arms)
    for arm in case.arms:
        yield _arm_line(arm, width, max(counts, 5))
        if arm.remark:
            remark = " " * (_ARM_WIDTH if roomy else 1) + one_line(arm.remark, 500)
            yield text(remark, "quiet").truncate(width, ellipsis=True)


def _arm_line(arm: ArmRow, width: int, counts: int) -> Content:
    """An arm's name, marks, pass count and rate bar. `counts` is the width of the count."""
    figures = f" {interval_text(*arm.interval):>7}" if arm.interval and width >= 50 else ""
    shared = width - _ARM_WIDTH - counts - 2 - len(figures)
    bar = max(width // 4, shared - _MOST_MARKS, 6) if arm.interval else 0
    room = max(min(shared - bar, _MOST_MARKS), 3)
    if arm.runs > min(room, len(arm.marks)):  # The earliest marks give way to an ellipsis.
        marks = [text("…", "quiet"), *map(glyph, arm.marks[1 - room :])]
    else:
        marks = [glyph(mark) for mark in arm.marks[-room:]]
    return Content.assemble(
        arm.name.ljust(_ARM_WIDTH),
        *marks,
        " " * (room - len(marks)),
        " {}/{} ".format(*arm.count).rjust(counts + 2),
        rate_bar(arm.count, arm.interval, bar) if arm.interval else "",
        text(figures, "quiet"),
    )


def _rows_seen(dataset: Dataset, of: str = " of ") -> str:
    rows = count(dataset.rows, "row")
    return rows if dataset.seen is None else f"{dataset.seen:,}{of}{rows}"


def _dataset_lines(case: CaseRow, dataset: Dataset, width: int) -> Iterator[Content]:
    counts = max(len(_fraction(arm)) for arm in case.arms)
    if len(case.arms) == 1 or all(arm.interval for arm in case.arms):
        yield from (_rate_line(x, width, counts, alone=len(case.arms) == 1) for x in case.arms)
    else:
        yield text("Passed: " + ", ".join(f"{arm.name} {_fraction(arm)}" for arm in case.arms))
    if gain := dataset.gain:
        between = change_between(*gain.interval).capitalize()
        mean = "" if gain.mean is None else f", mean {gain.mean * 100:+.1f}"
        yield text(between, case.verdict) + text(mean, "quiet")
        yield from gain_axis(gain, width, case.verdict or "running")


def gain_axis(gain: Gain, width: int, tone: str) -> tuple[Content, Content]:
    """The interval as a thick line that crosses zero and the margin or not, and a scale for it."""
    reach = _USUAL_REACH
    if max(map(abs, (sum(gain.interval) / 2, gain.mean or 0, *gain.margins))) >= reach:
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
    if gain.mean is not None:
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


def _rate_line(arm: ArmRow, width: int, counts: int, *, alone: bool) -> Content:
    """An arm's rate. Two arms get no intervals, which can overlap although the gain is sure."""
    start = f"{arm.name:<{_ARM_WIDTH}}{percent(arm.count):>4} "
    end = f" {_fraction(arm):>{counts}}"
    if alone and arm.interval:
        end += f" {interval_text(*arm.interval)}"
    room = max(width - len(start) - len(end), 4)
    bar = rate_bar(arm.count, arm.interval, room) if alone else _share_bar(arm.count, room)
    return Content.assemble(start, bar, text(end, "quiet"))


def metric_lines(numbers: Numbers, width: int, tone: str) -> Iterator[Content]:
    if any(numbers.values.values()):
        yield from _spread(numbers, width)
    elif numbers.means:  # The notebook keeps the means, but not each run's value.
        yield from _means(numbers)
    elif not numbers.change:
        yield text(f"No run has given its {METRICS[numbers.metric].noun}.", "quiet")
    if numbers.change:
        between = interval_in_words(numbers.metric, numbers.change, brief=True)
        yield text(f"{'Score' if numbers.metric == 'score' else 'Typically'} {between}", tone)


def _spread(numbers: Numbers, width: int) -> Iterator[Content]:
    """The means stand beside the plot, or under it if its axis needs the room."""
    figure = METRICS[numbers.metric].figure  # The axis has the unit.
    means = {arm: figure(mean) for arm, mean in numbers.means.items()}
    column = 1 + max(map(len, [*means.values(), "mean"]))
    plot = spread_lines(numbers.metric, numbers.values, width - column)
    if not (beside := bool(means) and len(plot[0]) + column <= width):
        plot = spread_lines(numbers.metric, numbers.values, width)
    *histograms, axis = plot
    for arm, line in zip(numbers.values, histograms, strict=True):
        bars = text(line[len(arm) :], "running").highlight_regex("·+", style="dim")
        yield Content.assemble(arm, bars, means.get(arm, "–").rjust(column) if beside else "")
    yield text(axis.ljust(len(plot[0])) + ("mean".rjust(column) if beside else ""), "quiet")
    if not beside:
        yield from _means(numbers)


def _means(numbers: Numbers) -> Iterator[Content]:
    written = METRICS[numbers.metric].written
    return (text(f"{arm} mean {written(mean)}") for arm, mean in numbers.means.items())


def rate_bar(count: tuple[int, int], interval: tuple[float, float] | None, width: int) -> Content:
    """Draws a pass rate as a dot between 0 and 100%, and its interval as a thick line."""
    if not interval:
        return text("┄" * width, "quiet")
    low, rate, high = (
        round(x * (width - 1)) for x in (interval[0], count[0] / count[1], interval[1])
    )
    return Content.assemble(
        text("┄" * low, "quiet"),
        text("━" * (rate - low) + "●" + "━" * (high - rate), "running"),
        text("┄" * (width - 1 - high), "quiet"),
    )


def _share_bar(count: tuple[int, int], width: int) -> Content:
    """Draws a pass rate as a bar that is filled from the left."""
    filled = round(count[0] / count[1] * width) if count[1] else 0
    return text("▆" * filled, "running") + text("┄" * (width - filled), "quiet")
