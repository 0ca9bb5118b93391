"""Opening the other screens, and choosing what the panels show."""

from datetime import datetime
from functools import partial

from workbench.common.text import count, one_line
from workbench.report.standings import batch_in_words
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.describe import history
from workbench.tui.screens.dialogs import PageDialog, Picker, pick_unless_alone
from workbench.tui.screens.patterns import PatternsScreen
from workbench.tui.screens.rows import RowsScreen
from workbench.tui.screens.runs import RunsScreen
from workbench.tui.screens.tables import CompareScreen, LedgerScreen
from workbench.tui.snapshot import Line, Pick
from workbench.tui.theme import paragraphs, text

_LISTED = 500


async def details(app: BaseApp) -> None:
    shown = app.shown
    lines: list[Line] = []
    standing, evidence = shown.standing, shown.evidence
    if shown.race:
        lines += [*shown.race.details, ("", "")]
    if standing:
        lines.append((standing.hypothesis.claim, "heading"))
    lines += [*evidence.details, *evidence.warnings]
    if standing:
        said = {line for line, _ in lines}
        known = history(standing, app.investigation.batches, shown.batch)
        lines += [line for line in known if line[0] not in said]
    title = standing.hypothesis.id if standing else evidence.title
    await app.push_screen_wait(PageDialog(title, paragraphs(lines or evidence.headline)))


async def runs(app: BaseApp) -> None:
    await app.push_screen(RunsScreen(selection.batch(app)))


async def patterns(app: BaseApp) -> None:
    batch = selection.batch(app)
    await app.push_screen_wait(PatternsScreen(batch, partial(RunsScreen, batch)))


async def rows(app: BaseApp) -> None:
    batch, names = selection.batch(app), app.shown.offers.datasets
    choices = [(text(one_line(each)), each) for each in names]
    name = await pick_unless_alone(app, "The rows of which case?", choices)
    if name and (added := await app.push_screen_wait(RowsScreen(batch, name))):
        app.select_added(added)


async def ledger(app: BaseApp) -> None:
    await app.push_screen(LedgerScreen(selection.scenario_file(app)))


async def compare(app: BaseApp) -> None:
    if name := await app.push_screen_wait(CompareScreen()):
        app.look_at(Pick(hypothesis=name))


async def follow(app: BaseApp) -> None:
    app.look_at(Pick())


async def pick_batch(app: BaseApp) -> None:
    choices = []
    for batch in reversed(app.investigation.batches[-_LISTED:]):
        when = datetime.fromtimestamp(batch.created).strftime("%b %d %H:%M")
        label = text(f"{batch.name:<5}{batch.command} {batch.hypothesis or batch.file}  ")
        state = batch.status or batch.stop or "running"
        label += text(batch_in_words(app.investigation, batch) or state, state)
        spent = f"  {count(batch.spend.runs, 'run')}, {batch.spend}, {when}"
        choices.append((label + text(spent, "quiet"), batch.id))
    if number := await app.push_screen_wait(Picker("Show a batch", choices)):
        app.look_at(Pick(batch=number))
