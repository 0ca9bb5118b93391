"""The tables of arms that there are to show, and how each is read. Reading is for a thread."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from workbench.common.errors import InputError
from workbench.investigation.history.table import history_table
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation
from workbench.procedures.arm_table import ArmLine, ArmTable
from workbench.procedures.grid.recorded import table_of
from workbench.procedures.table import presenter_of, read_result, scoreboard_of
from workbench.report.arm_lines import (
    batch_line,
    batch_table,
    hypothesis_line,
    hypothesis_table,
    settings_of,
)
from workbench.scenario.loading.layers import read_layers
from workbench.scenario.loading.load import load_scenario
from workbench.store import batches
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.tui.describe import scenario_caveats
from workbench.tui.snapshot import Line, Snapshot

HYPOTHESES, HISTORY, BATCHES = "Hypotheses", "History", "Batches"
ADOPTED = "adopted"
_MOST_BATCHES = 500


class GridBatch(NamedTuple):
    name: str
    file: str


@dataclass(frozen=True)
class ArmTab:
    title: str
    read: Callable[[Store], ArmTable] = field(compare=False)
    rests_on: object  # It is read again when this has changed.
    headline: tuple[Line, ...] = ()
    grid: GridBatch | None = None  # If its lines are cells.


@dataclass
class ArmTabs:
    """Lists the tabs. It keeps the lines that it has read, so that only changed ones are read."""

    _lines: dict[str, tuple[object, ArmLine]] = field(default_factory=dict)

    def of(self, shown: Snapshot, file: str | None) -> list[ArmTab]:
        """The tabs, first those of the batch on show. `file` is the scenario for the history."""
        if not (known := shown.investigation):
            return []
        tabs = [*_on_show(shown)]
        if known.standings:
            rests_on = [_state_of(each) for each in known.standings]
            tabs.append(ArmTab(HYPOTHESES, partial(self._hypotheses, known), rests_on))
        if not shown.evidence.table:
            tabs += _newest_grid(shown, known)
        if not shown.race:
            tabs += _newest_race(known)
        if file and (known.batches or known.notebook.findings):
            read = partial(_history, known, file)
            tabs.append(ArmTab(HISTORY, read, (file, known.notebook.findings)))
        if known.batches:
            tabs.append(ArmTab(BATCHES, partial(self._batches, known), _states(known.batches)))
        return tabs

    def _hypotheses(self, known: Investigation, store: Store) -> ArmTable:
        return hypothesis_table(
            [
                self._kept(x.hypothesis.id, _state_of(x), partial(hypothesis_line, store, x))
                for x in known.standings
            ]
        )

    def _batches(self, known: Investigation, store: Store) -> ArmTable:
        newest = known.batches[: -_MOST_BATCHES - 1 : -1]
        return batch_table(
            [self._kept(x.uid, _states([x]), partial(batch_line, store, known, x)) for x in newest]
        )

    def _kept(self, name: str, rests_on: object, read: Callable[[], ArmLine]) -> ArmLine:
        if name not in self._lines or self._lines[name][0] != rests_on:
            self._lines[name] = (rests_on, read())
        return self._lines[name][1]


def _states(listed: list[Batch]) -> object:
    return [(x.uid, x.changes, x.alive, x.ended, x.recorded) for x in listed]


def _state_of(x: Standing) -> object:
    written = (x.hypothesis, x.status, x.changed, x.adopted, len(x.attempts), list(x.sizes))
    return written, x.current.fingerprint, _states(x.batches)


def _title(command: str, name: str) -> str:
    return f"{command.capitalize()} {name}"


def _on_show(shown: Snapshot) -> Iterator[ArmTab]:
    """The tabs of the batch on show. The main screen has read their tables already."""
    if race := shown.race:
        title = shown.rivals[0].command.capitalize()
        yield ArmTab(title, partial(_with_settings, race.table), race.table, race.headline)
    if (table := shown.evidence.table) and (batch := shown.batch):
        table = _with_adoption(table, shown.investigation, batch.uid)
        headline = (*shown.evidence.headline[:1], *shown.evidence.caveats, *shown.evidence.warnings)
        grid = GridBatch(batch.name, batch.file) if batch.design.grid else None
        yield ArmTab(_title(batch.command, batch.name), lambda _: table, table, headline, grid)


def _newest_grid(shown: Snapshot, known: Investigation) -> Iterator[ArmTab]:
    """One that is running, or else the last in the notebook, which a clone has too."""
    if live := next((x for x in known.batches if x.alive and x.design.grid), None):
        title, read = _title(live.command, live.name), partial(_of_batch, live)
        yield ArmTab(title, read, _states([live]), grid=GridBatch(live.name, live.file))
    elif found := next((x for x in reversed(known.notebook.findings) if x.grid), None):
        batch = next((x.id for x in known.batches if x.uid == found.uid), None)
        title, table = _title(found.command, found.batch), table_of(found, batch) or ArmTable([])
        table = _with_adoption(table, known, found.uid)
        ran = (x.file for x in known.batches if x.id == batch)
        grid = GridBatch(found.batch, next(ran, found.scenario))
        rows = (x for x in shown.scenarios if x.batch and x.batch.id == batch)
        stale = [line for row in rows for line in scenario_caveats(row, row.batch)]
        warnings = [(f"Warning: {doubt}", "unclear") for doubt in found.doubts]
        yield ArmTab(title, lambda _: table, table, (*stale, (found.summary, ""), *warnings), grid)


def _newest_race(known: Investigation) -> Iterator[ArmTab]:
    if last := next((x for x in reversed(known.batches) if x.race), None):
        rivals = [x for x in known.batches if x.race == last.race]
        yield ArmTab(last.command.capitalize(), partial(_of_race, last), _states(rivals))


def _with_adoption(table: ArmTable, known: Investigation | None, finding: str) -> ArmTable:
    """Marks the cell that was adopted, while the baseline has its change."""
    held = (x.adoption for x in (known.fates if known else []) if x.holds)
    cells = [each.cell for each in held if each.finding == finding]
    marked = (
        replace(x, marks=[*x.marks, ADOPTED]) if x.name in cells[-1:] else x for x in table.lines
    )
    return replace(table, lines=list(marked))


def _of_batch(batch: Batch, store: Store) -> ArmTable:
    return presenter_of(read_result(store, batch.id), store).table() or ArmTable([])


def _of_race(rival: Batch, store: Store) -> ArmTable:
    entered = batches.of_race(store, rival.race or "")
    return _with_settings(scoreboard_of([read_result(store, x.id) for x in entered]).table, store)


def _with_settings(rivals: ArmTable, store: Store) -> ArmTable:
    """Adds each rival's settings, which a race's own table lacks."""
    lines = [replace(line, settings=settings_of(store, line.runs)) for line in rivals.lines]
    return replace(rivals, lines=lines)


def _history(known: Investigation, file: str, store: Store) -> ArmTable:
    # A fix is a change to its baseline, and so has that file's history.
    base = next((x.baseline_file for x in known.standings if x.hypothesis.scenario == file), file)
    if base != file and (table := history_table(store, load_scenario(known.root / base))).lines:
        return table
    scenario = load_scenario(known.root / file)
    table = history_table(store, scenario)
    # A grid or a fix that has no versions of its own has those of the file that it extends.
    for layer in reversed(read_layers(scenario.file)[:-1]):
        if not table.lines:
            with suppress(InputError):  # A file of shared keys is no scenario by itself.
                table = history_table(store, load_scenario(layer.path))
    return table if table.lines else ArmTable([], caption=f"{file} has no measured version yet.")
