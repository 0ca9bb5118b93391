"""Building a grid from a form, and starting it."""

import asyncio

from workbench.common.errors import InputError
from workbench.common.text import shown
from workbench.investigation.authoring.grids import GridForm
from workbench.scenario.loading.load import load_scenario
from workbench.tui.actions import planning, selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form

_HOW = (
    "One model or file a line. A model with no known price takes USD per million tokens in and "
    "out, as in: my-model 0.25, 2. Between two new prompts, put a line of ---."
)


async def build(app: BaseApp, file: str | None = None) -> None:
    """Changes the grid in this file or the selected one, or else makes one that extends it."""
    if not (file := file or selection.scenario_file(app)):
        raise InputError("A grid starts from a scenario. Press a on the main screen to set one up.")
    path = app.root / file.replace("\\", "/")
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
