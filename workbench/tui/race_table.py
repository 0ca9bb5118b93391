"""Follows a race in the store, and turns it into the table that the runs panel draws."""

import time
from collections.abc import Iterator, Mapping

from workbench.common.text import words
from workbench.investigation.hypothesis_status import Standing, tested_by
from workbench.investigation.state import Investigation
from workbench.pages.parts import Rows
from workbench.procedures.hypothesis_test import HypothesisResult
from workbench.procedures.race.presenter import marks_of, race_footing, race_lead, race_table
from workbench.procedures.race.result import RaceResult, RivalResult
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

    def __init__(self, uid: str) -> None:
        self.uid = uid
        self.result = RaceResult([])
        self._runs: dict[int, BatchRuns] = {}
        self._table = Rows((), [])
        self._states: object = None
        self._progress: object = None
        self._due = 0.0

    @property
    def batches(self) -> tuple[Batch, ...]:
        return tuple(rival.result.batch for rival in self.result.rivals)

    def refresh(self, store: Store) -> None:
        """Adds the race up again: at once if a rival starts or ends, and for new runs when due."""
        entered = batches.of_race(store, self.uid)
        states = [(x.alive, x.started, x.ended, x.stop_requested, x.recorded) for x in entered]
        progress = [(x.changes, x.progress, x.written, x.spend) for x in entered]
        if states == self._states and (progress == self._progress or time.monotonic() < self._due):
            return
        began, rivals = time.thread_time(), []
        for batch in entered:
            runs = self._runs.setdefault(batch.id, BatchRuns(batch.id))
            runs.refresh(store)
            rivals.append(RivalResult(HypothesisResult(batch, runs)))
        self.result = RaceResult(rivals)
        self._table = race_table(self.result)
        self._states, self._progress = states, progress
        self._due = time.monotonic() + rest_after(time.thread_time() - began)

    def leader(self) -> Batch | None:
        """The batch to show once the race has ended, if the user has picked none."""
        race = self.result
        rival = race.best or race.cheapest or next(iter(race.tied), None)
        return rival.result.batch if rival else None

    def table(self, investigation: Investigation, selected: Batch) -> RaceTable:
        race, standings = self.result, _standings(investigation, self.batches)
        rows = []
        for rival, (*cells, _) in zip(race.rivals, self._table.rows, strict=True):
            batch, status, marks = (
                rival.result.batch,
                rival.status or "running",
                marks_of(race, rival),
            )
            if batch.id in standings and (mark := mark_of(standings[batch.id])):
                marks.append(words(mark))
            cells.append(", ".join([status, *marks]))
            rows.append(RivalRow(tuple(cells), status, ", ".join(marks), batch.id == selected.id))
        winner = _winner(race, standings, selected)
        details = ((race.headline(), ""), *_in_full(self._table), (race_footing(race), "quiet"))
        title = " ".join(["race", *(rival.hypothesis for rival in race.rivals)])
        return RaceTable(
            title, _headline(race, self.batches), self._table.headings, tuple(rows), details, winner
        )


def _standings(investigation: Investigation, entered: tuple[Batch, ...]) -> dict[int, Standing]:
    """By batch, the hypotheses whose status comes from this race."""
    found = {}
    for batch in entered:
        if tested := tested_by(batch, investigation.notebook, investigation.root):
            standing = investigation.standing(tested.id)
            if any(attempt.uid == batch.uid for attempt in standing.counted):
                found[batch.id] = standing
    return found


def _winner(race: RaceResult, standings: Mapping[int, Standing], selected: Batch) -> str | None:
    """The selected rival if it is supported, or else the best, unless it cannot be adopted."""
    if race.running:
        return None
    rival = next((x for x in race.supported if x.result.batch.id == selected.id), race.best)
    standing = standings.get(rival.result.batch.id) if rival else None
    if not standing or standing.status != "supported" or standing.live or mark_of(standing):
        return None
    return standing.hypothesis.id


def _headline(race: RaceResult, entered: tuple[Batch, ...]) -> tuple[Line, ...]:
    live = [batch for batch in entered if batch.alive]
    if waiting := next(filter(None, map(describe.waiting_line, live)), None):
        return (waiting,)
    return ((race_lead(race), "running" if live else "supported" if race.best else "unclear"),)


def _in_full(table: Rows) -> Iterator[Line]:
    """The table with all its columns, of which a narrow panel shows only some."""
    widths = [max(map(len, column)) for column in zip(table.headings, *table.rows, strict=True)]
    for row in (table.headings, *table.rows):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        yield "  ".join(cells).rstrip(), "quiet" if row is table.headings else ""
