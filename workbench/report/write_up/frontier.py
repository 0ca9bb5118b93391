"""Pass rate against cost, among arms that were measured on the same rows by the same graders."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from workbench.common.text import one_line
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.history.versions import Version
from workbench.investigation.subjects import Subject, cell_like, fullest, has_a_fix
from workbench.pages.charts import Dot, Scatter, Span
from workbench.pages.document import DocumentPart, RatedRows, Title
from workbench.pages.parts import Toned
from workbench.procedures.arm_table import ArmLine, ArmTable
from workbench.procedures.grid.recorded import table_of_cells
from workbench.report.standings import status_in_words
from workbench.report.write_up.recommending.recommendation import line_of

_TODAY, _CHOICE = "today", "choice"


def span_of(line: ArmLine) -> Span | None:
    return Span(line.rate, *line.interval) if line.rate is not None and line.interval else None


def rated_rows(table: ArmTable, *, with_notes: bool = False) -> RatedRows:
    """A table of arms with a bar for each rate. Its names or notes tell the settings."""
    spans = list(map(span_of, table.lines))
    if table.figure_noun == ArmTable.figure_noun:
        table = replace(table, figure_noun="Passed (95% interval)" if any(spans) else "Result")
    rows = table.rows(settings=())
    if with_notes:
        lines = zip(rows.rows, table.lines, strict=True)
        rows = replace(
            rows,
            headings=_with_note(rows.headings, table.note_noun),
            rows=[_with_note(row, one_line(line.note, 120)) for row, line in lines],
            right=tuple(column + 1 for column in rows.right[:-1]),
        )
    return RatedRows(rows, 1 + with_notes, spans, minor=("Runs", "Time", "Frontier"))


def _with_note(row: tuple[str, ...], note: str) -> tuple[str, ...]:
    """The note follows the name, and takes the room of the time."""
    name, *figures, _, standing = row
    return name, note, *figures, standing


def on_the_frontier(points: Sequence[tuple[float, float]]) -> list[bool]:
    """For each cost and rate, whether no other is as good in both and better in one."""
    return [
        not any(x <= cost and y >= rate and (x, y) != (cost, rate) for x, y in points)
        for cost, rate in points
    ]


def frontier_parts(subject: Subject, title: str) -> Iterator[DocumentPart]:
    """The charts of pass rate against cost. `title` tells them from other subjects'."""
    for table in (*_of_grid(subject), *_of_hypotheses(subject)):
        lines = [line for line in table.lines if span_of(line)]
        if len(lines) > 1:
            yield from _parts(table, lines, title)


def _of_grid(subject: Subject) -> Iterator[ArmTable]:
    if not ((grid := subject.grid) and (scenario := grid.current.scenario)):
        return
    cells, today = grid.finding.grid, cell_like(scenario, scenario, BASELINE)
    table = table_of_cells(cells, None, f"Every cell of {grid.finding.batch} ran the same inputs.")
    lines = [
        replace(
            line,
            marks=[*line.marks, *[_TODAY] * (line.name == today)],
            # The rate of a cell whose runs mostly broke is of too few of them to be plotted.
            interval=line.interval if cell.is_sound else None,
        )
        for line, cell in zip(table.lines, cells, strict=True)
    ]
    yield replace(table, lines=lines)


def _of_hypotheses(subject: Subject) -> Iterator[ArmTable]:
    """Today's setup and the changes that were measured in full, if they were scored alike."""
    alike: dict[tuple[str, str], dict[str, ArmLine]] = defaultdict(dict)

    def add(version: Version | None, **fields: Any) -> None:
        if version and (written := version.written) and (line := line_of(version)):
            named = replace(line, **fields)
            alike[written.rows, written.graders].setdefault(written.digest, named)

    for current in (each for each in subject.files.values() if each.scenario):
        add(subject.baseline(current), name="Today's setup", marks=[_TODAY])
    for standing in (each for each in subject.standings if has_a_fix(each) and not each.stale):
        add(
            fullest(subject.tested(standing), PROPOSED),
            name=standing.hypothesis.id,
            standing=standing.status,
            standing_said=status_in_words(standing),
        )
    for lines in alike.values():
        ranked = sorted(lines.values(), key=lambda line: -(line.rate or 0))
        yield ArmTable(ranked, standing_noun="Status", caption="Each ran the same inputs in full.")


def _parts(table: ArmTable, lines: Sequence[ArmLine], title: str) -> Iterator[DocumentPart]:
    are_free = not any(line.cost_per_run for line in lines)
    amounts = {
        line.name: float(amount) * (1 if are_free else 1000)
        for line in lines
        if (amount := line.seconds_per_run if are_free else line.cost_per_run) is not None
    }
    lines = [line for line in lines if line.name in amounts]
    leads = on_the_frontier([(amounts[line.name], line.rate or 0) for line in lines])
    frontier = {line.name for line, is_on in zip(lines, leads, strict=True) if is_on}
    dots = [_dot(line, amounts[line.name], line.name in frontier) for line in lines]
    dots.sort(key=lambda dot: (dot.tone != _CHOICE, not dot.tone, not dot.joined))
    what, less = ("time", "is faster") if are_free else ("cost", "costs less")
    of = "the grid" if table.named_by_settings else "the hypotheses"
    yield Title(f"Pass rate against {what}, for {of}{title}")
    yield Toned(
        f"{table.caption}{' All are free, so time stands in for cost.' * are_free} On the "
        f"frontier (filled dots), no other arm {less} and passes as often. It follows the "
        "measured rates, so noise may decide between arms whose 95% intervals overlap.",
        "quiet",
    )
    if len(dots) > 1:
        axis, unit = ("Seconds per run", "{}s") if are_free else ("Cost per 1,000 runs", "${}")
        yield Scatter(dots, axis, unit)
    rated = rated_rows(table)
    marks = ["Frontier", *("●" * (line.name in frontier) for line in table.lines)]
    headings, *rows = (
        (*row[:-1], mark, row[-1])
        for row, mark in zip([rated.rows.headings, *rated.rows.rows], marks, strict=True)
    )
    yield replace(rated, rows=replace(rated.rows, headings=headings, rows=rows))


def _dot(line: ArmLine, amount: float, is_on_frontier: bool) -> Dot:
    span = span_of(line)
    assert span
    tone = next((mark for mark in (_CHOICE, _TODAY) if mark in line.marks), "")
    name = f"{one_line(line.name, 23)} ({tone})" if tone and not line.note else line.name
    said = f"{line.name}: {line.rate_in_words}, {line.cost_in_words} per 1,000 runs"
    return Dot(name, span, amount, is_on_frontier, tone, said)
