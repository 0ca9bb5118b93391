"""Measuring a scenario: one arm's replies, to read or to count, with no verdict."""

import asyncio

from workbench.evidence.design import BASELINE, ArmName
from workbench.investigation.plan import plan_order
from workbench.investigation.start import RunFile
from workbench.procedures.measure import Measure
from workbench.report.plan import plan_rows
from workbench.scenario.model import Scenario
from workbench.tui.actions import selection
from workbench.tui.actions.batches import confirm_start, labelled
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Picker
from workbench.tui.theme import text


async def start(app: BaseApp) -> None:
    await measure_scenario(app, await selection.scenario(app))


async def measure_scenario(app: BaseApp, scenario: Scenario) -> None:
    """Asks which arm if there are two, shows the plan, and starts the batch."""
    arm: ArmName | None = BASELINE
    if len(scenario.arms) > 1:
        choices = [(text(name), name) for name in scenario.arms]
        arm = await app.push_screen_wait(Picker("Measure which arm?", choices))
    if not arm:
        return
    order = RunFile(Measure(arm), scenario.file)
    plan = await asyncio.to_thread(plan_order, order)
    lines = [labelled(app, label, said) for label, said in plan_rows(plan)]
    lines += [text(f"Warning: {warning}", "unclear") for warning in plan.warnings]
    await confirm_start(app, f"Measure {scenario.file.name}", lines, order)
