"""Reads the store and the files for the panels. It runs in a worker thread, never in the UI's."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK
from workbench.common.text import explained, printable, words
from workbench.engine.specification import Options
from workbench.investigation.authoring.answers import scenario_files
from workbench.investigation.hypothesis_status import Standing, tested_by
from workbench.investigation.labels import read_labelled
from workbench.investigation.scenarios import Scenarios
from workbench.investigation.state import Investigation, assemble
from workbench.notebook import file as notebook_file
from workbench.notebook.entries import Notebook
from workbench.procedures.blame.procedure import Blame
from workbench.procedures.presenting.panel import Offers
from workbench.procedures.presenting.presenter import Scoreboard
from workbench.procedures.table import presenter_of, procedure_of, scoreboard_of
from workbench.report.labels import labelled_lines
from workbench.report.standings import mark_of, measurements
from workbench.scenario.model import Scenario
from workbench.store import batches, printed, steps
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.tui import describe
from workbench.tui.snapshot import Pick, RaceTable, ScenarioRow, Snapshot

# The notebook and the ledger change slowly, and a large one is slow to put together.
_OVERVIEW_S = 0.5
_LINES_PER_LOOK, _LINE_CHARS = 200, 1000
# Trying a case reads the whole scenario, which may have 10,000 of them.
_CASES_TRIED = 5
_TIMES_AS_LONG, _LONGEST_REST_S = 20, 2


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
        self._due = time.monotonic() + _rest_after(time.thread_time() - began)

    def table(self, investigation: Investigation, selected: Batch) -> RaceTable:
        board, lines = self.board, []
        standings = _standings(investigation, board.batches)
        for batch, line in zip(board.batches, board.table.lines, strict=True):
            mark = mark_of(standings[batch.id]) if batch.id in standings else ""
            lines.append(replace(line, marks=[*line.marks, words(mark)]) if mark else line)
        waiting = filter(None, map(describe.waiting_line, board.batches))
        return RaceTable(
            " ".join([selected.command, *(line.name for line in lines)]),
            (next(waiting, board.headline),),
            replace(board.table, lines=lines),
            selected.hypothesis or "",
            ((board.summary, ""), (board.table.caption, "quiet")),
            _winner(board, standings, selected),
            board.next_step,
        )


class Follower:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._scenarios = Scenarios(root)
        self._store: Store | None = None
        self._notebook: tuple[object, Notebook] = (None, Notebook())
        self._overview_due = self._batch_due = 0.0
        self._runs = BatchRuns(0)
        self._race: RaceWatch | None = None
        self._printed = 0
        self._drawn: object = None
        self._trigger_rests_on: object = None
        self._last = Snapshot()

    def look(self, pick: Pick, *, hurry: bool = False) -> tuple[Snapshot, list[str]]:
        """The panels' content, and the lines printed since the last look at the same batch."""
        lines: list[str] = []
        try:
            store = self._open()
            if hurry or time.monotonic() >= self._overview_due:
                self._overview(store)
            if hurry:
                self._batch_due = 0
            self._focus(store, pick)
            lines = self._lines(store)
        except (InputError, OSError) as error:
            self._last = replace(self._last, pick=pick, error=explained(error))
        return self._last, lines

    def close(self) -> None:
        if self._store:
            self._store.close()

    def _open(self) -> Store:
        if not self._store or self._store.on_disk != Store.exists(self._root):
            self.close()
            self._store, self._runs, self._overview_due = None, BatchRuns(0), 0
            self._race = None
            self._store = Store(self._root, create=False)
        return self._store

    def _overview(self, store: Store) -> None:
        """Reads the notebook and the list of batches again."""
        began, error = time.monotonic(), ""
        # Batches first: one that has ended has already written its finding.
        every, recorders = batches.select(store), batches.recorders(store)
        try:
            self._read_notebook()
        except InputError as broken:
            error = str(broken)
        investigation = assemble(self._notebook[1], every, recorders, self._scenarios)
        rows = tuple(describe.hypothesis_row(each, every) for each in investigation.standings)
        self._last = replace(self._last, investigation=investigation, hypotheses=rows, error=error)
        self._last = replace(self._last, scenarios=tuple(self._scenario_rows(investigation)))
        self._last = replace(self._last, is_reported=self._is_reported())
        now = time.monotonic()
        self._overview_due = now + max(_OVERVIEW_S, _rest_after(now - began))

    def _is_reported(self) -> bool:
        written = [self._root / NOTEBOOK, *self._root.glob("report.*")]
        newest = max(filter(Path.exists, written), key=lambda x: x.stat().st_mtime_ns, default=None)
        return newest in written[1:]

    def _scenario_rows(self, investigation: Investigation) -> Iterator[ScenarioRow]:
        """The scenarios with no hypothesis that have run. If nothing has, those in the folder.

        One that is listed stays so, also while an edit has broken it.
        """
        ran: dict[str, list[Batch]] = {row.file: [] for row in self._last.scenarios}
        for batch in (each for each in investigation.batches if not each.own_budget):
            ran.setdefault(batch.file, []).append(batch)
        if not (ran or investigation.standings) and (self._root / NOTEBOOK).exists():
            ran = {x: [] for x in scenario_files(self._root) if self._scenarios.get(x).scenario}
        tied = {each.hypothesis.scenario for each in investigation.standings}
        for file, its in ran.items():
            if file not in tied and file.endswith(".toml") and (self._root / file).is_file():
                yield describe.scenario_row(file, self._scenarios.get(file), _newest(its))

    def _read_notebook(self) -> None:
        path = self._root / NOTEBOOK
        stamp = path.exists() and (path.stat().st_mtime_ns, path.stat().st_size)
        if stamp != self._notebook[0]:
            self._notebook = (stamp, notebook_file.read(self._root))

    def _focus(self, store: Store, pick: Pick) -> None:
        """Brings up to date all that depends on the chosen hypothesis and batch."""
        if not (investigation := self._last.investigation):
            return
        standing, batch = _chosen(investigation, pick)
        standing = standing or self._added_by(batch, investigation)
        listed = {row.file: row for row in self._last.scenarios}
        if scenario := listed.get(pick.scenario or ""):
            standing, batch = None, scenario.batch
        elif not standing:
            scenario = listed.get(batch.file) if batch else next(iter(listed.values()), None)
        race = self._watch_race(store, batch)
        if race and pick == Pick() and (leader := race.board.leader):
            standing, batch = _chosen(investigation, Pick(batch=leader.id))
        if self._runs.batch != (batch.id if batch else 0):
            self._runs, self._printed = BatchRuns(batch.id if batch else 0), 0
            self._batch_due = 0
        # The notebook panel must not say that a batch has ended while the runs panel does not.
        before = self._last.batch
        if pick != self._last.pick or (batch and before and batch.alive != before.alive):
            self._batch_due = 0
        if not _same_arms(standing, self._last.standing):
            self._last = replace(self._last, difference=describe.difference(standing))
        self._check_trigger(store, standing, batch)
        self._last = replace(
            self._last,
            pick=pick,
            standing=standing,
            scenario=scenario,
            race=race.table(investigation, batch) if race and batch else None,
            rivals=tuple(race.board.batches) if race else (),
            ledger=describe.ledger(investigation, batch, standing),
        )
        if not batch:
            evidence, self._drawn = describe.notebook_evidence(standing), None
            if scenario:
                evidence = describe.scenario_evidence(scenario)
            self._last = replace(
                self._last, batch=None, evidence=evidence, offers=Offers(), clock="", replies=()
            )
            return
        self._runs.refresh(store)
        if time.monotonic() >= self._batch_due:
            self._describe_batch(store, batch, standing)
        if shown := self._last.batch:
            self._last = replace(
                self._last,
                clock=describe.runs_and_time(race.board.batches)
                if race
                else describe.clock(shown, self._runs),
                replies=describe.reply_rows(store, shown, self._runs),
            )

    def _added_by(self, batch: Batch | None, investigation: Investigation) -> Standing | None:
        """The hypothesis that the batch on show has added without testing it, if any."""
        shown = self._last
        name = (
            shown.offers.hypothesis if batch and shown.batch and batch.id == shown.batch.id else ""
        )
        return next((x for x in investigation.standings if x.hypothesis.id == name), None)

    def _check_trigger(self, store: Store, standing: Standing | None, batch: Batch | None) -> None:
        """Works out `can_find_trigger` again if the scenario, the finding or the batch is new."""
        rests_on = None
        if standing and standing.reproduced and standing.finding:
            rests_on = (standing.current, standing.finding.uid, batch.id if batch else None)
        if rests_on != self._trigger_rests_on:
            found = _can_find_trigger(store, standing, batch)
            self._last = replace(self._last, can_find_trigger=found)
        self._trigger_rests_on = rests_on

    def _watch_race(self, store: Store, batch: Batch | None) -> RaceWatch | None:
        """The race that the batch is part of, brought up to date."""
        if not (batch and batch.race):
            return None
        if self._race and self._race.uid == batch.race:
            self._race.refresh(store)
        else:
            self._race = RaceWatch(store, batch.race)
        return self._race

    def _describe_batch(self, store: Store, listed: Batch, standing: Standing | None) -> None:
        """Adds the batch up if it has changed. A large one is not added up at every look."""
        batch = batches.get(store, listed.id)
        if (batch.stop, batch.started) != (listed.stop, listed.started):
            self._overview_due = 0
        caveats = describe.file_caveats(standing, batch)
        if scenario := self._last.scenario:
            caveats = describe.scenario_caveats(scenario, batch)
        stamp, book = self._notebook
        state = (batch.id, batch.changes, batch.progress, batch.stop, batch.stop_requested)
        times = (batch.started, batch.ended, batch.alive, batch.recorded)
        drawn = (state, times, caveats, batch.written, batch.spend, stamp)
        if drawn == self._drawn:
            return
        self._runs.refresh(store)  # So that they are no older than the batch.
        began = time.thread_time()
        presenter = presenter_of(procedure_of(batch).result(batch, self._runs), store)
        evidence = describe.batch_evidence(presenter, standing)
        labels = [(x, "") for x in labelled_lines(read_labelled(store, batch.id, book.labels))]
        own = standing or self._last.scenario
        edit = describe.last_edit_lines(store, own.current, batch) if own else []
        evidence = replace(
            evidence,
            caveats=(*caveats, *edit, *evidence.caveats),
            remarks=(*labels, *evidence.remarks),
            last_edit=bool(edit),
        )
        self._last = replace(self._last, batch=batch, evidence=evidence, offers=presenter.offers())
        self._drawn = drawn
        self._batch_due = time.monotonic() + _rest_after(time.thread_time() - began)

    def _lines(self, store: Store) -> list[str]:
        """The newest lines. A flood is skipped here, and can be read whole in its run."""
        lines: list[str] = []
        pieces = printed.since(store, self._runs.batch, self._printed, _LINES_PER_LOOK)
        for piece in pieces[::-1]:
            self._printed = max(self._printed, piece.id)
            room = _LINES_PER_LOOK - len(lines)
            newest = piece.text.removesuffix("\n").rsplit("\n", room + 1)
            for line in newest[: -room - 1 : -1]:
                shown = printable(line if len(line) <= _LINE_CHARS else f"{line[:_LINE_CHARS]}…")
                lines += [f"{piece.label}: {part}" for part in shown.splitlines()[::-1]]
            if len(newest) > room or len(lines) >= _LINES_PER_LOOK:
                lines.append("… lines skipped here; press o to read a run's stderr")
                break
        return lines[::-1]


def _same_arms(one: Standing | None, other: Standing | None) -> bool:
    if not (one and other):
        return one is other
    return one.current is other.current and one.adopted == other.adopted


def _chosen(investigation: Investigation, pick: Pick) -> tuple[Standing | None, Batch | None]:
    standings = {each.hypothesis.id: each for each in investigation.standings}
    if pick.batch is None and (standing := standings.get(pick.hypothesis or "")):
        measured = measurements(standing, investigation.batches)
        return standing, _newest(standing.batches or measured)
    picked = [batch for batch in investigation.batches if batch.id == pick.batch]
    if batch := _newest(picked or investigation.batches):
        tested = tested_by(batch, investigation.notebook, investigation.root)
        measured_for = (
            each
            for each in standings.values()
            if measurements(each, [batch]) or describe.measures_its_change(each, batch)
        )
        return standings[tested.id] if tested else next(measured_for, None), batch
    return next(iter(standings.values()), None), None


def _newest(candidates: list[Batch]) -> Batch | None:
    """One that is running, else the next in the queue, else the one that ended last.

    Of a gate's batches it is the worst, since a later one that held does not make the gate pass.
    """
    live = [batch for batch in candidates if batch.alive]
    if running := [batch for batch in live if batch.started]:
        return running[-1]
    if live:
        return live[0]
    last = max(candidates, key=lambda batch: batch.ended or batch.created, default=None)
    if not last or last.in_investigation:  # Only a gate is outside it.
        return last
    # A gate makes all its batches before it runs the first.
    since = (x for x in candidates if (x.ended or 0) >= last.created)
    gated = (x for x in since if not x.in_investigation)
    return max((last, *gated), key=_how_bad)


def _how_bad(batch: Batch) -> tuple[bool, bool]:
    result = batch.result
    verdicts = {x.verdict for x in (*result.decisions.values(), *result.groups.values())}
    has_no_answer = "unclear" in verdicts or any(doubt.voids for doubt in result.doubts)
    return "worse" in verdicts or bool(result.broad_drop), has_no_answer


def _can_find_trigger(store: Store, standing: Standing | None, batch: Batch | None) -> bool:
    """Whether a case that reproduced the defect has an input to cut, or steps to replay."""
    if not (standing and standing.reproduced and standing.conclusion and standing.current.scenario):
        return False
    names = [case.name for case in standing.conclusion.cases if case.verdict == "reproduced"]
    for name in names[:_CASES_TRIED]:
        if batch and steps.failed_runs(store, batch.id, name, most=1):
            return True
        if _can_cut_input(standing.current.scenario, name):
            return True
    return False


def _can_cut_input(scenario: Scenario, case: str) -> bool:
    if len(scenario.arms) > 1:  # The scenario has changed since its defect was reproduced.
        return False
    if any(each.in_dataset and each.group == case for each in scenario.cases):
        return False  # The search would refuse too, but only after reading every row.
    try:
        Blame(kind="input").specify(scenario, Options(cases=[case]))
    except InputError:
        return False
    return True


def _states(entered: Sequence[Batch]) -> object:
    return [(x.alive, x.started, x.ended, x.stop_requested, x.recorded) for x in entered]


def _progress(entered: Sequence[Batch]) -> object:
    return [(x.changes, x.progress, x.written, x.spend) for x in entered]


def _winner(board: Scoreboard, standings: Mapping[int, Standing], selected: Batch) -> str | None:
    """The selected rival if it is as good as the leader, or else that, if it can be adopted."""
    batch = next((each for each in board.sound if each.id == selected.id), board.leader)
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


def _rest_after(seconds: float) -> float:
    """The seconds to wait before repeating work that took this long."""
    return min(_TIMES_AS_LONG * seconds, _LONGEST_REST_S)
