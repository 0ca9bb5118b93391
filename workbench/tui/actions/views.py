"""Opening the other screens, and choosing what the panels show."""

from functools import partial

from workbench.common.text import one_line
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.describe import history
from workbench.tui.screens.dialogs import PageDialog, pick_unless_alone
from workbench.tui.screens.ledger import LedgerScreen
from workbench.tui.screens.patterns import PatternsScreen
from workbench.tui.screens.rows import RowsScreen
from workbench.tui.screens.runs import RunsScreen
from workbench.tui.snapshot import Line, Pick
from workbench.tui.theme import paragraphs, text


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


async def follow(app: BaseApp) -> None:
    app.look_at(Pick())
