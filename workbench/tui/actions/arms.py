"""Opening the table of arms, and building a grid from a form."""

import asyncio
from functools import partial

from workbench.common.errors import InputError
from workbench.common.text import shown
from workbench.investigation.authoring.grids import GridForm
from workbench.scenario.loading.load import load_scenario
from workbench.tui.actions import files, hypotheses, planning, selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.arms import ArmCommands, ArmsScreen
from workbench.tui.screens.dialogs import Field, Form

_HOW = (
    "One model or file a line. A model with no known price takes USD per million tokens in and "
    "out, as in: my-model 0.25, 2. Between two new prompts, put a line of ---."
)


async def table(app: BaseApp) -> None:
    commands = ArmCommands(
        selected_file=partial(selection.scenario_file, app),
        grid=partial(grid, app),
        adopt=partial(hypotheses.review_and_adopt, app),
        from_cell=partial(hypotheses.from_cell, app),
        combine=partial(hypotheses.combine, app),
        branch=partial(hypotheses.branch, app),
        test=partial(planning.test, app),
        report=partial(files.report, app),
    )
    await app.push_screen(ArmsScreen(commands))


async def grid(app: BaseApp, file: str | None = None) -> None:
    """Changes the grid in this file or the selected one, or else makes one that extends it."""
    if not (file := file or selection.scenario_file(app)):
        raise InputError("A grid starts from a scenario. Press a on the main screen to set one up.")
    path = app.root / file
    form = await asyncio.to_thread(lambda: GridForm(load_scenario(path)))
    models, prompts, temperatures = form.as_typed
    fields = [
        Field("Models", models, long=True, lines=4, is_a_list=True),
        Field("Prompt files", prompts, long=True, lines=4, is_a_list=True),
        Field("New prompts", long=True, lines=5),
        Field("Temperatures", temperatures, "optional, such as 0, 0.7"),
    ]
    title = f"{'A grid on' if form.is_new else 'The grid in'} {shown(form.base.file)}"
    if scenario := await app.push_screen_wait(
        Form(title, fields, form.write, _HOW, "See the plan")
    ):
        app.reload()
        await planning.measure_scenario(app, scenario)
