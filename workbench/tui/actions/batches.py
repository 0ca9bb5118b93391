"""Testing, measuring and calibrating, and stopping or continuing the batches that do it."""

import asyncio
from contextlib import closing
from dataclasses import replace

from textual.content import Content

from workbench.common.text import count
from workbench.investigation import actions
from workbench.investigation.planning.plan import plan_order
from workbench.investigation.running.orders import RunFile, RunHypotheses
from workbench.investigation.running.reopening import Regrade, Resume
from workbench.notebook.entries import Hypothesis
from workbench.procedures.calibrate import Calibrate
from workbench.procedures.measure import Measure
from workbench.report.plan import fast_rows, short_cost
from workbench.scenario.model import Scenario
from workbench.store.batches import Batch, StopRequest
from workbench.store.database import Store
from workbench.tui.actions import selection
from workbench.tui.actions.planning import (
    PACE_KEY,
    at_the_other_pace,
    confirm_start,
    pace_hint,
    plan_and_start,
    retest_warning,
)
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import PageDialog, pick_unless_alone
from workbench.tui.theme import text


async def test(app: BaseApp) -> None:
    standing = selection.standing(app)
    name = standing.hypothesis.id
    if standing.live:
        return app.say(f"{name} is being tested already, as {standing.live.name}.")
    opening = [text(standing.hypothesis.claim, "heading"), retest_warning(standing) or Content()]
    order, file = RunHypotheses(app.root, [name]), selection.scenario_path(app)
    return await plan_and_start(app, f"Test {name}", order, file, for_verdict=True, opening=opening)


async def test_all(app: BaseApp) -> None:
    assert app.shown.investigation
    waiting = [each.hypothesis for each in app.shown.investigation.unsettled]
    if not waiting:
        return app.say("Every hypothesis is settled, set aside or being tested.")
    title = f"Test {count(len(waiting), 'hypothesis', 'hypotheses')} in turn"
    order = RunHypotheses(app.root, [each.id for each in waiting])
    while True:
        lines = await asyncio.to_thread(_short_plans, waiting, order)
        if await confirm_start(app, title, lines, order, [pace_hint(order)]) != PACE_KEY:
            return None
        order = at_the_other_pace(order)


def _short_plans(hypotheses: list[Hypothesis], order: RunHypotheses) -> list[Content]:
    lines = []
    for hypothesis in hypotheses:
        plan = plan_order(replace(order, names=[hypothesis.id]))
        cost = short_cost([plan], plan.expected_usd, plan.worst_usd)
        lines.append(text(f"{hypothesis.id} {hypothesis.claim}"))
        lines.append(text(f"   about {plan.expected_runs:.0f} runs, {cost}", "quiet"))
        lines += [text(f"   {label}: {said}", "quiet") for label, said in fast_rows([plan])]
        lines += [text(f"   Warning: {warning}", "unclear") for warning in plan.doubts]
    return lines


async def stop(app: BaseApp) -> None:
    live = [batch for batch in app.shown.together if batch.alive]
    if not live:
        return app.say(
            "The batch on show has ended. Press f for the running one, or S to stop all."
        )
    _stop_gently_at_first(app, live)
    if others := len({batch.id for batch in app.shown.live} - {batch.id for batch in live}):
        app.say(f"{count(others, 'other batch', 'other batches')} will go on. S stops all.")
    return None


async def stop_all(app: BaseApp) -> None:
    _stop_gently_at_first(app, app.shown.live)


async def resume(app: BaseApp) -> None:
    """Resumes the batch on show, with its rivals if it is in a race."""
    app.start(Resume(app.root, next(x for x in app.shown.together if x.unfinished).name))


async def regrade(app: BaseApp) -> None:
    batch = selection.batch(app)
    app.start(Regrade(app.root / batch.file, batch.name))


async def quit_asking(app: BaseApp) -> None:
    names = ", ".join(batch.name for batch in app.shown.live) or "A batch"
    page = f"{names} can go on without the app, inside the cap. Open Workbench again to watch."
    answers = [("enter", "Leave it running"), ("s", "Stop it")]
    answer = await app.push_screen_wait(PageDialog("Quit", text(page), answers))
    if answer == "s":
        _request(app, app.shown.live, "now")
        for process in app.started:
            process.interrupt()
    if answer:
        app.exit()


def _stop_gently_at_first(app: BaseApp, batches: list[Batch]) -> None:
    """The first press lets the runs in flight finish, and the second cuts them off."""
    _request(app, batches, "now" if all(batch.stop_requested for batch in batches) else "wait")


def _request(app: BaseApp, batches: list[Batch], how: StopRequest) -> None:
    with closing(Store(app.root, create=False)) as store:
        for batch in batches:
            actions.request_stop(store, batch, how)


async def measure(app: BaseApp) -> None:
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
