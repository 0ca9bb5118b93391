"""Fits a batch's headline, next step and figures into the runs panel, under any race's table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from textual.content import Content

from workbench.common.text import at_least, at_most, count, one_line
from workbench.pages.parts import Heading, Quoted
from workbench.procedures.arm_table import ArmTable
from workbench.procedures.presenting.checks import MOST_CHECKS
from workbench.procedures.presenting.panel import Ranked
from workbench.tui.snapshot import Evidence, RaceTable
from workbench.tui.theme import glyph, text
from workbench.tui.widgets.arm_columns import table_lines
from workbench.tui.widgets.candidates import candidate_lines
from workbench.tui.widgets.cases import FEW_CHECKS, case_lines, case_notes, usage_lines

_FEWEST_ROWS = 4
# From these chances on, a piece is no longer dimmed, and then stands out.
_POSSIBLE, _LIKELY = 0.05, 0.5


def evidence_lines(
    evidence: Evidence, race: RaceTable | None, offer: str, width: int, height: int, roomy: bool
) -> list[Content]:
    """Returns the lines to draw, in the fullest layout that shows the result without scrolling."""
    tried = []
    for in_sight, below in _layouts(evidence, race, offer, width, height, roomy):
        tried.append([*in_sight, *below])
        if not width or _rows(in_sight, width) <= height:
            break
    else:
        del tried[max(len(tried) - 1, 1) :]  # It scrolls anyway, so the next step stays on top.
    if not (width and evidence.rows_to_read):
        return tried[-1]
    room = height - _rows(tried[-1], width)
    return [*tried[-1], *_rows_to_read(evidence.rows_to_read, width, room, roomy)]


def _rows_to_read(
    parts: Sequence[Heading | Quoted], width: int, room: int, roomy: bool
) -> list[Content]:
    """The rows that fit, under their heading. Nothing, if not even the first has two lines."""
    lines = [Content()] if roomy else []
    least = len(lines) + 3
    for part in parts:
        if isinstance(part, Heading):
            aside = f", {part.aside}" if part.aside else ""
            lines.append(text(part.text, "heading") + text(f"{aside} (v)", "quiet"))
        elif room - len(lines) >= 2:
            (first, tone), *reasons = part.lines
            lines += [glyph("fail") + " " + text(first, tone), *(text(*x) for x in reasons)]
    return [line.truncate(width, ellipsis=True) for line in lines[:room]] if room >= least else []


def _layouts(
    evidence: Evidence, race: RaceTable | None, offer: str, width: int, height: int, roomy: bool
) -> Iterator[tuple[list[Content], list[Content]]]:
    """The lines that should be in sight, and those that follow, from roomy to tight."""
    headline, warnings, remarks = (
        [text(*line) for line in part]
        for part in (evidence.headline, evidence.warnings, evidence.remarks)
    )
    caveats = [text(line, tone) for line, tone in evidence.caveats if tone != "quiet"]
    offered = [text(offer, "running")] if offer else []
    table: list[Content] = []
    if race:
        table = [
            *(text(*x) for x in race.headline),
            *offered,
            *table_lines(race.table, width, race.selected),
        ]
        table, offered = [*table, Content(), text(evidence.title, "heading")], []
    # A quiet caveat is a further offer, and gives way to the figures as the first one does.
    offered += [text(line, tone) for line, tone in evidence.caveats if tone == "quiet"]
    top = [*table, *headline, *caveats, *warnings, *offered]
    if evidence.table and width:
        if warnings and headline and _rows(top, width) + len(evidence.table.lines) >= height:
            headline[0] += text(f" · {count(len(warnings), 'warning')} (i)", "unclear")
            top = [*headline, *caveats, *offered]
        if evidence.table.note_noun:
            top += _above_candidates(evidence, width, roomy)
            room = height - _rows(top, width)
            yield [*top, *candidate_lines(evidence.table, width, room)], remarks
            return
        yield [*top, *_first_lines(evidence.table, width, height - _rows(top, width))], remarks
        return
    if evidence.ranking and width:
        room = height - _rows([*top, *remarks], width)
        yield [*top, *_ranked_lines(evidence.ranking, width, room)], remarks
        return
    if any(len(case.checks) > FEW_CHECKS for case in evidence.cases):
        yield [*top, *_figures(evidence, width, roomy, notes=True, checks=MOST_CHECKS)], remarks
    figures = [*_figures(evidence, width, roomy, notes=True)]
    yield [*top, *figures], remarks
    if warnings and headline:
        headline[0] += text(f" · {count(len(warnings), 'warning')} (i)", "unclear")
    if len(evidence.cases) > 1:
        figures = [*_figures(evidence, width, roomy, notes=False)]
        remarks = [*_notes(evidence), *remarks]
    top, below = [*table, *headline, *caveats], [*warnings, *remarks]
    yield [*top, *offered, *figures], below
    yield [*top, *figures], [*offered, *below]  # The footer offers the same key first.


def _above_candidates(evidence: Evidence, width: int, roomy: bool) -> list[Content]:
    """The figures of the leader's confirmation once that has begun, and the table's heading."""
    figures = [*_figures(replace(evidence, usage={}), width, roomy, notes=False)]
    heading = text("In the screening", "heading") + text(", passes of runs", "quiet")
    return [*figures, *[Content()] * roomy, *[heading] * bool(figures)]


def _figures(
    evidence: Evidence, width: int, roomy: bool, *, notes: bool, checks: int = FEW_CHECKS
) -> Iterator[Content]:
    for case in evidence.cases:
        if roomy:
            yield Content()
        yield from case_lines(case, width, roomy, checks)
        if notes:
            yield from case_notes(case)
    if roomy and evidence.usage:
        yield Content()
    yield from usage_lines(evidence.usage, width)


def _notes(evidence: Evidence) -> Iterator[Content]:
    """The notes of all cases, apart from their figures."""
    for case in evidence.cases:
        if notes := [*case_notes(case)]:
            yield from (text(one_line(case.name), "heading"), *notes)


def _rows(lines: list[Content], width: int) -> int:
    return sum(max(len(line.wrap(width)), 1) for line in lines)


def _first_lines(table: ArmTable, width: int, height: int) -> list[Content]:
    """The lines that fit, always with the choice among them."""
    rows = max(height - 1, _FEWEST_ROWS)
    if len(table.lines) <= rows:
        return table_lines(table, width)
    ahead = sorted(table.lines, key=lambda line: line.name != table.choice)[: rows - 1]
    kept = [line for line in table.lines if line in ahead]
    more = f"… {len(table.lines) - len(kept)} more. Press c for all."
    return [*table_lines(replace(table, lines=kept), width), text(more, "quiet")]


def _ranked_lines(pieces: Sequence[Ranked], width: int, height: int) -> list[Content]:
    """A line per piece, in their order. If room is short, the least suspected go."""
    rows = max(height, _FEWEST_ROWS)
    ranked = sorted(pieces, key=lambda each: -each.chance)
    if len(ranked) > rows:
        rows -= 1  # The last row counts those that are left out.
    shown, rest = ranked[:rows], ranked[rows:]
    digits = len(str(len(pieces)))
    lines = [
        _ranked_line(each, digits, width) for each in sorted(shown, key=lambda each: each.number)
    ]
    if rest:
        more = f"… {count(len(rest), 'more piece')}, at most {at_most(rest[0].chance)} each"
        lines.append(text(more, "quiet"))
    return lines


def _ranked_line(piece: Ranked, digits: int, width: int) -> Content:
    possible = piece.chance >= _POSSIBLE
    row = Content.assemble(
        text(_shade(piece.chance), "unclear" if possible else "quiet"),
        text(f" {piece.number:>{digits}} ", "quiet"),
        text(piece.sign, piece.tone),
        text(one_line(piece.text, 500), "" if possible else "quiet"),
    ).truncate(width, ellipsis=True, pad=True)
    if piece.chance >= _LIKELY:
        row = row.stylize("bold")
    if possible:
        row = row.stylize(f"on $warning {round(30 * piece.chance)}%")
    return row


def _shade(chance: float) -> str:
    """A chance as a bar that needs no colour, such as "██▒  62%"."""
    levels = [min(max(round(chance * 12) - 4 * cell, 0), 4) for cell in range(3)]
    return "".join("·░▒▓█"[level] for level in levels) + at_least(chance).rjust(5)
