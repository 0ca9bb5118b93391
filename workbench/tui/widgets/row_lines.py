"""Draws the lines of the rows screen: a group of rows, and a row with each arm's reply."""

from textual.content import Content

from workbench.common.text import one_line
from workbench.evidence.design import ArmName
from workbench.procedures.rows import RowResult
from workbench.scenario.keys.metrics import METRICS
from workbench.tui.row_groups import Example, Group, Tab
from workbench.tui.theme import glyph, paragraphs, text
from workbench.tui.widgets.bars import rate_bar

_ROWS, _FIGURE, _LEAST_BAR, _MOST_BAR, _LEAST_LABEL = 7, 15, 10, 40, 20


def row_entry(row: RowResult, examples: dict[ArmName, Example]) -> Content:
    """A row's input, what it expects, and each arm's reply."""
    lines = [text(one_line(row.row.text, 300), "heading")]
    if row.row.expected is not None:
        lines.append(text("    expected ", "quiet") + text(one_line(row.row.expected)))
    for arm, example in examples.items():
        line = Content.assemble("  ", glyph(example.outcome), text(f" {arm} ", "quiet"))
        if row.metric and (mean := row.mean(arm)) is not None:
            line += text(f"({METRICS[row.metric].written(mean)}) ", "quiet")
        elif len(row.runs[arm]) > 1:
            line += text("({}/{} pass) ".format(*row.count(arm)), "quiet")
        lines.append(line + text(one_line(example.reply) or "(empty)"))
    return paragraphs(lines)


def group_lines(tab: Tab, arms: tuple[ArmName, ...], width: int) -> tuple[Content, list[Content]]:
    """The headings of the columns, and a line for each group."""
    headings = arms if any(group.figures for group in tab.groups) else ()
    room = width - _ROWS - 2 - _FIGURE * len(headings)
    longest = max((text(group.label).cell_length + 2 for group in tab.groups), default=0)
    has_bars = any(group.rate for group in tab.groups)
    label = min(max(longest, _LEAST_LABEL), room - _LEAST_BAR if has_bars else room)
    bar = min(room - label, _MOST_BAR)
    heading = f"{'rows':>{label + _ROWS}}  " + "".join(f"{arm:<{_FIGURE}}" for arm in headings)
    return text(heading, "quiet"), [_group_line(group, label, bar) for group in tab.groups]


def _group_line(group: Group, label: int, bar: int) -> Content:
    name = text(group.label, group.tone)
    if group.tone in ("pass", "fail"):
        name = glyph(group.tone) + text(f" {group.label}")
    return Content.assemble(
        name.truncate(label, ellipsis=True, pad=True),
        f"{len(group.rows):>{_ROWS},}  ",
        *(figure.ljust(_FIGURE) for figure in group.figures),
        rate_bar(*group.rate, bar) if group.rate else "",
    )
