"""The evidence for one hypothesis, race, batch or history, folded under its title."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from workbench.common.text import count, words
from workbench.investigation.history.table import not_comparable, table_of_versions
from workbench.investigation.history.versions import Version
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.labels import Labelled, read_labelled
from workbench.notebook.entries import Finding, Label
from workbench.pages.charts import Dot, Trend
from workbench.pages.document import DocumentPart, Folded
from workbench.pages.glyphs import GLYPHS
from workbench.pages.parts import Heading, Part, Quoted, Toned, quoted
from workbench.procedures.cases import CaseResult
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.finding import CASES_LISTED, conclusion_of
from workbench.procedures.grid.recorded import table_of
from workbench.procedures.presenting.arms import usage_parts
from workbench.procedures.presenting.listing import DOUBTFUL, FEW_ROWS
from workbench.procedures.presenting.presenter import Scoreboard
from workbench.procedures.result import BatchResult
from workbench.procedures.sentences import STOPPED
from workbench.procedures.table import presenter_of, read_result, runs_as_written
from workbench.report.history import edit_heading
from workbench.report.labels import labelled_lines
from workbench.report.standings import (
    adoption_lines,
    attempt_lines,
    mark_of,
    note_line,
    status_in_words,
    warning_lines,
    why_stale,
)
from workbench.report.write_up.cases import (
    blocks_of,
    deciding_first,
    rates_of,
    rates_table,
    stored_cases,
)
from workbench.report.write_up.frontier import rated_rows, span_of
from workbench.scenario.difference import Line, arm_difference, first_lines, toned
from workbench.store import runs, search
from workbench.store.database import Store
from workbench.store.search import Filter

_CASES, _REPLY_CHARS = 30, 1500


def of_hypothesis(store: Store, standing: Standing, labels: Mapping[str, Label]) -> Folded:
    said = ", ".join(filter(None, [status_in_words(standing), words(mark_of(standing))]))
    status = Toned(f"{GLYPHS[standing.status]} {said}", "" if standing.stale else standing.status)
    title = f"{standing.hypothesis.id}: {standing.hypothesis.claim}"
    return Folded(title, status, list(_hypothesis_parts(store, standing, labels)))


def _hypothesis_parts(
    store: Store, standing: Standing, labels: Mapping[str, Label]
) -> Iterator[DocumentPart]:
    finding, spend = standing.finding, standing.spend
    batch = next((x.id for x in standing.batches if finding and x.uid == finding.uid), None)
    result = read_result(store, batch) if batch else None
    labelled = read_labelled(store, batch, labels) if batch else Labelled()
    yield standing.summary or "Not tested yet."
    if standing.stale:
        yield Toned(why_stale(standing), "unclear")
    yield from (Toned(line, "unclear") for line in warning_lines(standing))
    remarks = [] if standing.stale else adoption_lines(standing)
    if finding:
        conclusion = conclusion_of(finding, standing.alpha)
        yield from _figures(store, finding.batch, conclusion, result)
        remarks.insert(0, f"{finding.batch}: {finding.why_stopped}")
    yield from _arms_side_by_side(store, result) if result else ()
    if len(standing.attempts) > 1:
        remarks += attempt_lines(standing)
    spent = f"{standing.hypothesis.scenario}: {count(spend.runs, 'run')}, {spend}."
    yield from (Toned(line, "quiet") for line in (*remarks, *labelled_lines(labelled), spent))
    yield from usage_parts(result) if result else ()
    if difference := _difference(standing):
        yield from (
            Heading("What the proposed arm changes"),
            Quoted(first_lines(difference), "diff"),
        )
    # A search's runs are of its own mixes, and not of the arms of the hypothesis that it added.
    if result and any(not case.design.metric for case in result.cases):
        yield from _replies(store, result.batch.id, labelled)
    for note in standing.notes:
        yield note_line(note)
        if note.quote:
            yield quoted(note.quote, _REPLY_CHARS)


def _arms_side_by_side(store: Store, result: BatchResult) -> Iterator[DocumentPart]:
    """The other arms that a batch ran, such as the candidates of a search."""
    if table := presenter_of(result, store).table():
        yield from (rated_rows(table, with_notes=True), Toned(table.caption, "quiet"))


def _difference(standing: Standing) -> list[Line]:
    if standing.adoption and standing.adopted:  # The arms no longer show what was tested.
        return toned(standing.adoption.difference)
    scenario = None if standing.stale else standing.current.scenario
    return arm_difference(scenario) if scenario and len(scenario.arms) == 2 else []


def of_race(board: Scoreboard, stale: set[str]) -> Folded:
    names = [line.name for line in board.table.lines]
    table = rated_rows(board.table, with_notes=True)
    parts: list[DocumentPart] = [board.summary, table, Toned(board.table.caption, "quiet")]
    status = board.headline
    if changed := [name for name in names if name in stale]:
        parts.insert(1, Toned(f"Stale since then: {', '.join(changed)}.", "unclear"))
        status = Toned("stale")
    return Folded(f"The {board.batches[0].command} of {', '.join(names)}", status, parts)


def of_batch(store: Store, finding: Finding, batch: int | None, *, is_stale: bool) -> Folded:
    """A batch that tested no hypothesis. Without its stored `batch`, it has just the finding."""
    conclusion = conclusion_of(finding)
    parts: list[DocumentPart] = [finding.summary]
    if is_stale:
        parts.append(Toned("Stale: its files have changed since it ran.", "unclear"))
    parts += [Toned(f"Warning: {each}", "unclear") for each in conclusion.doubts]
    result, remarks = None, [f"{finding.why_stopped} It cost {finding.spend}."]
    if table := table_of(finding):
        parts.append(rated_rows(table))
    elif runs_as_written(finding.command):
        result = read_result(store, batch) if batch else None
        parts += _figures(store, finding.batch, conclusion, result)
        remarks[:0] = labelled_lines(read_labelled(store, batch)) if batch else []
    elif batch:
        parts += _arms_side_by_side(store, read_result(store, batch))
    parts += [Toned(line, "quiet") for line in remarks]
    parts += usage_parts(result) if result else []
    marks = {
        "stale": is_stale,
        "void": conclusion.voided_by,
        "exploratory": finding.exploratory,
        STOPPED.get(finding.stop, ""): finding.stop in STOPPED,
        f"{finding.at:%Y-%m-%d}": True,
    }
    status = Toned(", ".join(mark for mark, has in marks.items() if has))
    return Folded(f"{finding.batch}: {finding.command} {finding.scenario}", status, parts)


def of_history(file: str, versions: Sequence[Version]) -> Folded:
    table, dots, joined = table_of_versions(versions), [], True
    for line in table.lines:
        joined = joined and line.comparable
        if span := span_of(line):
            said = f"{line.name}: {line.rate_in_words}"
            dots.append(Dot(line.name, span, joined=joined, said=said))
            joined = True
    parts: list[DocumentPart] = [Trend(dots)] if len(dots) > 1 else []
    parts += [rated_rows(table), Toned(table.caption, "quiet")]
    for before, after in pairwise(versions):
        if not after.comparable:
            parts.append(Toned(not_comparable(before, after), "quiet"))
        if after.difference:
            parts += [edit_heading(before, after), Quoted(first_lines(after.difference), "diff")]
    status = Toned(count(len({each.digest for each in versions}), "version"))
    return Folded(f"The history of {file}", status, parts)


def _figures(
    store: Store, batch: str, conclusion: Conclusion, result: BatchResult | None
) -> Iterator[DocumentPart]:
    cases, stored = _listed(conclusion), stored_cases(result)
    for block in blocks_of(store, conclusion, result, [x for x in cases if x.design.metric]):
        yield from block.drawn()
    rates = (rate for x in cases for rate in rates_of(x, stored.get(x.name), conclusion.arm))
    if graded := [rate for rate in rates if rate.count[1] or rate.verdict]:
        yield rates_table(graded, with_cases=True)
    yield from (Toned(line, "quiet") for line in _left_out(batch, conclusion, cases))


def _listed(conclusion: Conclusion) -> list[CaseResult]:
    """The cases of one input, those that decide first. Of a long `cases_file`, just a few."""
    alone = [case for case in conclusion.as_written if not case.design.rows]
    rows = [row for total in conclusion.totals for row in conclusion.rows_of(total)]
    if len(rows) > FEW_ROWS:
        doubtful = [row for row in rows if row.verdict in (*DOUBTFUL, "reproduced")]
        rows = sorted(doubtful, key=deciding_first)[:FEW_ROWS]
    return (sorted(alone, key=deciding_first) + sorted(rows, key=deciding_first))[:_CASES]


def _left_out(batch: str, conclusion: Conclusion, listed: list[CaseResult]) -> list[str]:
    rows = sum(total.design.rows or 0 for total in conclusion.totals)
    more = rows + sum(not case.design.rows for case in conclusion.as_written) - len(listed)
    if more <= 0:
        return []
    # The notebook keeps only so many cases, so it may not know how many there were.
    least = "at least " if len(conclusion.cases) >= CASES_LISTED and not rows else ""
    where = f"workbench rows {batch} --all" if rows else "workbench report -o runs.csv"
    return [f"Left out: {least}{count(more, 'more case')}. See `{where}` where the batch ran."]


def _replies(store: Store, batch: int, labelled: Labelled) -> Iterator[Part]:
    """The first failure and the first pass, so that none is picked for effect."""
    for outcome, label in (
        ("fail", "The first failing reply"),
        ("pass", "The first passing reply"),
    ):
        for found in search.find(store, Filter(batch, outcome=outcome), 1):
            reply = runs.get(store, found.id).reply
            marks = [found.arm, f"R{found.id}"]
            if found.refused:
                marks.append("a refusal")
            if found.cut:
                marks.append("cut short")
            if own := labelled.of_run.get(found.id):
                marks.append(f"labelled {own.label}")
            yield Heading(f"{label} ({', '.join(marks)})")
            yield quoted(reply, _REPLY_CHARS)
