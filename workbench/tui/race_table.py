"""Follows a race in the store, and turns it into the table that the runs panel draws."""

import time
from collections.abc import Iterator, Mapping, Sequence

from workbench.common.text import words
from workbench.investigation.hypothesis_status import Standing, tested_by
from workbench.investigation.state import Investigation
from workbench.pages.parts import Rows
from workbench.procedures.presenting.presenter import Scoreboard
from workbench.procedures.table import procedure_of, scoreboard_of
from workbench.report.standings import mark_of
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.tui import describe
from workbench.tui.pacing import rest_after
from workbench.tui.snapshot import Line, RaceTable, RivalRow


class RaceWatch:
    """One race. Each look reads only the runs that are new."""

    def __init__(self, store: Store, uid: str) -> None:
        self.uid = uid
        self._runs: dict[int, BatchRuns] = {}
        self._add_up(store, batches.of_race(store, uid))

    def refresh(self, store: Store) -> None:
        """Adds the race up again: at once if a rival starts or ends, and for new runs when due."""
        entered, before = batches.of_race(store, self.uid), self.board.batches
        moved = _progress(entered) != _progress(before) and time.monotonic() >= self._due
        if moved or _states(entered) != _states(before):
            self._add_up(store, entered)

    def _add_up(self, store: Store, entered: Sequence[Batch]) -> None:
        began, results = time.thread_time(), []
        for batch in entered:
            runs = self._runs.setdefault(batch.id, BatchRuns(batch.id))
            runs.refresh(store)
            results.append(procedure_of(batch).result(batch, runs))
        self.board = scoreboard_of(results)
        self._due = time.monotonic() + rest_after(time.thread_time() - began)

    def table(self, investigation: Investigation, selected: Batch) -> RaceTable:
        board, table = self.board, self.board.table
        standings, rows = _standings(investigation, board.batches), []
        for at, batch in enumerate(board.batches):
            status, marks = table.tones[at], list(board.marks[at])
            if batch.id in standings and (mark := mark_of(standings[batch.id])):
                marks.append(words(mark))
            cells = (*table.rows[at][:-1], ", ".join([status, *marks]))
            rows.append(RivalRow(cells, status, ", ".join(marks), batch.id == selected.id))
        waiting = filter(None, map(describe.waiting_line, board.batches))
        return RaceTable(
            " ".join([selected.command, *(row[0] for row in table.rows)]),
            (next(waiting, board.headline),),
            table.headings,
            tuple(rows),
            ((board.summary, ""), *_in_full(table), (board.footing, "quiet")),
            _winner(board, standings, selected),
        )


def _states(entered: Sequence[Batch]) -> object:
    return [(x.alive, x.started, x.ended, x.stop_requested, x.recorded) for x in entered]


def _progress(entered: Sequence[Batch]) -> object:
    return [(x.changes, x.progress, x.written, x.spend) for x in entered]


def _winner(board: Scoreboard, standings: Mapping[int, Standing], selected: Batch) -> str | None:
    """The selected rival if it is supported, or else the best, unless it cannot be adopted."""
    batch = next((each for each in board.sound if each.id == selected.id), board.best)
    standing = standings.get(batch.id) if batch else None
    if not standing or standing.status != "supported" or standing.live or mark_of(standing):
        return None
    return standing.hypothesis.id


def _standings(investigation: Investigation, entered: Sequence[Batch]) -> dict[int, Standing]:
    """By batch, the hypotheses whose status comes from this race."""
    found = {}
    for batch in entered:
        if tested := tested_by(batch, investigation.notebook, investigation.root):
            standing = investigation.standing(tested.id)
            if any(attempt.uid == batch.uid for attempt in standing.counted):
                found[batch.id] = standing
    return found


def _in_full(table: Rows) -> Iterator[Line]:
    """The table with all its columns, of which a narrow panel shows only some."""
    widths = [max(map(len, column)) for column in zip(table.headings, *table.rows, strict=True)]
    for row in (table.headings, *table.rows):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        yield "  ".join(cells).rstrip(), "quiet" if row is table.headings else ""
