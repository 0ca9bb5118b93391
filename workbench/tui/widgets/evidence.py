"""Fits a batch's headline, caveats, next step and figures into the runs panel."""

from collections.abc import Iterator

from textual.content import Content

from workbench.common.text import count, one_line
from workbench.tui.snapshot import Evidence, RaceTable
from workbench.tui.theme import text
from workbench.tui.widgets.cases import case_lines, case_notes, usage_lines
from workbench.tui.widgets.race import race_lines
from workbench.tui.widgets.suspects import suspect_lines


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
        del tried[2:]  # It must be scrolled anyway, so the next step stays at the top.
    return tried[-1]


def _layouts(
    evidence: Evidence, race: RaceTable | None, offer: str, width: int, height: int, roomy: bool
) -> Iterator[tuple[list[Content], list[Content]]]:
    """The lines that should be in sight, and those that follow, from roomy to tight."""
    headline, caveats, warnings, remarks = (
        [text(*line) for line in part]
        for part in (evidence.headline, evidence.caveats, evidence.warnings, evidence.remarks)
    )
    offered = [text(offer, "running")] if offer else []
    table: list[Content] = []
    if race:
        table = [*(text(*x) for x in race.headline), *offered, *race_lines(race, width)]
        table, offered = [*table, Content(), text(evidence.title, "heading")], []
    top = [*table, *headline, *caveats, *warnings, *offered]
    if evidence.suspects and width:
        room = height - _rows([*top, *remarks], width)
        yield [*top, *suspect_lines(evidence.suspects, width, room)], remarks
        return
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


def _figures(evidence: Evidence, width: int, roomy: bool, *, notes: bool) -> Iterator[Content]:
    for case in evidence.cases:
        if roomy:
            yield Content()
        yield from case_lines(case, width, roomy)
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
