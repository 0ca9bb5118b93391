"""Asks how rare a defect may be, shows what each answer costs, and looks for it."""

import asyncio

from textual.content import Content

from workbench.common.money import usd
from workbench.investigation.planning.plan import Plan, plan_defect_rates
from workbench.investigation.planning.plan_settings import set_defect_rate
from workbench.investigation.running.orders import RunHypotheses
from workbench.notebook.entries import Hypothesis
from workbench.report.plan import how_sure
from workbench.scenario.model import Scenario
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Picker
from workbench.tui.theme import text


async def look_harder(app: BaseApp) -> None:
    standing = selection.standing(app)
    name, scenario = standing.hypothesis.id, await selection.scenario(app)
    if standing.live:
        return app.say(f"{name} is being tested already, as {standing.live.name}.")
    seen_to = 1.0 if standing.stale else standing.defect_under or 1.0
    return await ask_how_rare(app, standing.hypothesis, scenario, seen_to)


async def ask_how_rare(
    app: BaseApp, hypothesis: Hypothesis, scenario: Scenario, seen_to: float = 1.0
) -> None:
    """Offers the rates below `seen_to`, each with its cost, and tests at the one chosen."""
    plans = await asyncio.to_thread(plan_defect_rates, scenario, seen_to)
    choices = [(_choice(rate, plan), rate) for rate, plan in plans.items()]
    intro = "The runs so far are kept. " if seen_to < 1 else ""
    intro += f"Your answer is saved in {hypothesis.scenario}, and the test starts."
    if rate := await app.push_screen_wait(Picker("How rare may the defect be?", choices, intro)):
        await asyncio.to_thread(set_defect_rate, scenario, rate, plans[rate].design)
        app.start(RunHypotheses(app.root, [hypothesis.id]), queue=bool(app.shown.live))


def _choice(rate: float, plan: Plan) -> Content:
    cost = plan.most_usd
    line = text(f"1 reply in {round(1 / rate):<4}", "heading")
    line += text(f" up to {plan.most_runs:,} runs")
    if cost:
        line += text(f", {how_sure([plan])} {usd(cost, plan.notional)}")
    too_many = plan.left_runs is not None and plan.most_runs > plan.left_runs
    if too_many or cost > plan.cap.left(plan.spent):
        line += text("  past the cap", "unclear")
    return line
