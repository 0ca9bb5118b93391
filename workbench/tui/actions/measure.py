"""Batches with no verdict: measuring one arm's replies, and calibrating the graders."""

from workbench.investigation.running.orders import RunFile
from workbench.procedures.calibrate import Calibrate
from workbench.procedures.measure import Measure
from workbench.scenario.model import Scenario
from workbench.tui.actions import selection
from workbench.tui.actions.planning import plan_and_start
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import pick_unless_alone
from workbench.tui.theme import text


async def start(app: BaseApp) -> None:
    await measure_scenario(app, await selection.scenario(app))


async def measure_scenario(app: BaseApp, scenario: Scenario) -> None:
    """Asks which arm if there are two, shows the plan, and starts the batch."""
    choices = [(text(name), name) for name in scenario.arms]
    if not (arm := await pick_unless_alone(app, "Measure which arm?", choices)):
        return
    order = RunFile(Measure(arm), scenario.file)
    title = f"Measure {scenario.file.name}"
    await plan_and_start(app, title, order, scenario.file, for_verdict=False)


async def calibrate(app: BaseApp) -> None:
    file = (await selection.scenario(app)).file
    does = "Tries each grader on its examples, and each regression case on the baseline."
    order, opening = RunFile(Calibrate(), file), [text(does), text("")]
    title = f"Calibrate {file.name}"
    await plan_and_start(app, title, order, file, for_verdict=False, opening=opening)
