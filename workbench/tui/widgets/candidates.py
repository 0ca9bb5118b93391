"""Draws a table of arms that are being narrowed down: each with its claim, and a bar of passes."""

from collections.abc import Sequence

from textual.content import Content

from workbench.common.text import one_line
from workbench.procedures.arm_table import ArmLine, ArmTable
from workbench.tui.theme import text

_INDENT, _LEAST_NAME, _LEAST_BAR, _MOST_BAR, _MOST_TEXT = 2, 14, 6, 24, 300
_FEWEST_LINES = 3
# By standing: its sign, and the tone of that, of its bar and of its words.
_LOOKS = {
    "racing": ("▸", "running"),
    "leader": ("★", "running"),
    "supported": ("✓", "supported"),
    "open": ("?", "unclear"),
    "dropped": ("✗", "quiet"),
}


def candidate_lines(table: ArmTable, width: int, height: int) -> list[Content]:
    """The table's lines. If room is short, dropped candidates lose claims, and then lines."""
    height, lines = max(height, _FEWEST_LINES), list(table.lines)
    still_in = [x for x in lines if x.note and not _is_out(x)]
    # Those that are still in keep their claims, if each of them and the baseline has a line.
    needed = sum(not _is_out(x) for x in lines) + any(map(_is_out, lines))
    if needed + len(still_in) <= height:
        spare = max(len(still_in), height - len(lines))
    else:
        spare = max(height - len(lines), 0)
    with_claims = {x.name for x in [*still_in, *filter(_is_out, lines)][:spare]}
    room = height - len(with_claims)
    shown = lines if len(lines) <= room else lines[: room - 1]
    drawn = []
    for line, row in zip(shown, _rows(shown, width), strict=True):
        drawn.append(row)
        if line.name in with_claims:
            claim = text(one_line(line.note, _MOST_TEXT), "quiet" if _is_out(line) else "")
            drawn.append(Content(" " * _INDENT) + claim.stylize("italic"))
    if rest := lines[len(shown) :]:
        what = "are out" if all(map(_is_out, rest)) else "follow"
        drawn.append(text(f"… {len(rest)} more {what}. Press c for all.", "quiet"))
    return [each.truncate(width, ellipsis=True) for each in drawn]


def _is_out(line: ArmLine) -> bool:
    return line.standing == "dropped"


def _rows(lines: Sequence[ArmLine], width: int) -> list[Content]:
    names = [text(one_line(line.name, _MOST_TEXT)) for line in lines]
    figure = max(len(line.rate_in_words) for line in lines)
    # The sign says the rest.
    said = [line.standing_said for line in lines]
    left = width - _INDENT - figure - 2 - _LEAST_BAR
    if (words := max(map(len, said))) and left - words - 1 >= 2 * _LEAST_NAME:
        left -= words + 1
    else:
        said = [""] * len(lines)
    named = max(min(max(name.cell_length for name in names), left), 1)
    bar = min(_LEAST_BAR + max(left - named, 0), _MOST_BAR)
    rows = []
    for line, name, standing in zip(lines, names, said, strict=True):
        sign, tone = _LOOKS.get(line.standing, (" ", ""))
        plain = "quiet" if _is_out(line) else ""
        fitted = name.truncate(named, ellipsis=True, pad=True).plain
        full = round(bar * line.passes / (line.graded or 1))
        row = Content.assemble(
            text(f"{sign} ", tone),
            text(fitted, plain or "heading"),
            text(f" {'━' * full}", tone),
            text("┄" * (bar - full), "quiet"),
            text(f" {line.rate_in_words:>{figure}}", plain),
            text(f" {standing}", tone),
        )
        rows.append(row.rstrip())
    return rows
