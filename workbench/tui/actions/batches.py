"""Starting, stopping and continuing batches. Each runs in a process of its own."""

import asyncio
from contextlib import closing

from textual.content import Content

from workbench.common.errors import InputError
from workbench.common.money import ZERO, usd
from workbench.common.text import count
from workbench.investigation import actions
from workbench.investigation.plan import Plan, plan_order
from workbench.investigation.regrade import Regrade
from workbench.investigation.resume import Resume
from workbench.investigation.start import RunHypotheses
from workbench.notebook.entries import Hypothesis, TopUp
from workbench.report.plan import plan_rows
from workbench.store.batches import Batch, StopRequest
from workbench.store.database import Store
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Question
from workbench.tui.screens.form import Field, Form
from workbench.tui.theme import paragraphs, text


async def test(app: BaseApp) -> None:
    standing = selection.standing(app)
    name = standing.hypothesis.id
    if standing.live:
        return app.say(f"{name} is being tested already, as {standing.live.name}.")
    plan = await _plan(app, standing.hypothesis)
    lines = [text(standing.hypothesis.claim, "heading"), Content()]
    lines += [text(f"{label:<13}", "quiet") + text(said) for label, said in plan_rows(plan)]
    lines += [text(f"Warning: {warning}", "unclear") for warning in plan.warnings]
    if standing.status in ("supported", "eliminated") and not standing.stale:
        lines.append(text(f"{name} is settled. A new batch is listed beside the old.", "unclear"))
    return await _confirm_test(app, f"Test {name}", lines, [name])


async def test_all(app: BaseApp) -> None:
    assert app.shown.investigation
    waiting = [each.hypothesis for each in app.shown.investigation.unsettled]
    if not waiting:
        return app.say("Every hypothesis is settled, set aside or being tested.")
    lines = []
    for hypothesis in waiting:
        plan = await _plan(app, hypothesis)
        cost = f"about {usd(plan.expected_usd)}, at worst {usd(plan.worst_usd, plan.notional)}"
        lines.append(text(f"{hypothesis.id} {hypothesis.claim}"))
        lines.append(text(f"   about {plan.expected_runs:.0f} runs, {cost}", "quiet"))
        lines += [text(f"   Warning: {warning}", "unclear") for warning in plan.warnings]
    title = f"Test {count(len(waiting), 'hypothesis', 'hypotheses')} in turn"
    return await _confirm_test(app, title, lines, [each.id for each in waiting])


async def stop(app: BaseApp) -> None:
    shown = app.shown.batch
    if not (shown and shown.alive):
        return app.say(
            "The batch on show has ended. Press f for the running one, or S to stop all."
        )
    _request(app, [shown], "now" if shown.stop_requested else "wait")
    if others := len(app.shown.live) - 1:
        app.say(f"{count(others, 'other batch', 'other batches')} will go on. S stops all.")
    return None


async def stop_all(app: BaseApp) -> None:
    live = app.shown.live
    _request(app, live, "now" if all(batch.stop_requested for batch in live) else "wait")


async def resume(app: BaseApp) -> None:
    app.start(Resume(app.root, selection.batch(app).name))


async def regrade(app: BaseApp) -> None:
    batch = selection.batch(app)
    app.start(Regrade(app.root / batch.file, batch.name))


async def top_up(app: BaseApp) -> None:
    scenario, batch = await selection.scenario(app), app.shown.batch
    stopped = batch if batch and batch.stop == "budget" else None
    experiment = scenario.experiment
    fields = []
    if experiment.budget_usd is not None:
        fields.append(Field("USD to add", example="1.00"))
    if experiment.budget_runs is not None:
        fields.append(Field("Runs to add", example="20"))
    if not fields:
        raise scenario.error("it has no cap to top up.")

    def submit(*values: str) -> TopUp:
        typed = {field.label: value.strip() for field, value in zip(fields, values, strict=True)}
        dollars, runs = typed.get("USD to add"), typed.get("Runs to add") or "0"
        if not (runs.isdecimal() and len(runs) < 10):
            raise InputError(f"`{runs}` is not a number of runs. Write it like 20.")
        amount = actions.parse_usd(dollars) if dollars else ZERO
        return actions.top_up(scenario, amount, int(runs), stopped.account if stopped else None)

    intro = stopped.result.why_stopped if stopped else "It is recorded in the notebook."
    if await app.push_screen_wait(Form(f"Top up {scenario.id}", fields, submit, intro)) and stopped:
        app.start(Resume(app.root, stopped.name))


async def quit_asking(app: BaseApp) -> None:
    names = ", ".join(batch.name for batch in app.shown.live) or "A batch"
    page = f"{names} can go on without the app, inside the cap. Open Workbench again to watch."
    answers = [("enter", "Leave it running"), ("s", "Stop it")]
    answer = await app.push_screen_wait(Question("Quit", text(page), answers))
    if answer == "s":
        _request(app, app.shown.live, "now")
        for process in app.started:
            process.interrupt()
    if answer:
        app.exit()


async def _plan(app: BaseApp, hypothesis: Hypothesis) -> Plan:
    return await asyncio.to_thread(plan_order, RunHypotheses(app.root, [hypothesis.id]))


async def _confirm_test(app: BaseApp, title: str, lines: list[Content], names: list[str]) -> None:
    busy = bool(app.shown.live)
    answers = [("enter", "Queue"), ("r", "Run together")] if busy else [("enter", "Start")]
    if answer := await app.push_screen_wait(Question(title, paragraphs(lines), answers)):
        app.start(RunHypotheses(app.root, names), queue=busy and answer == "enter")


def _request(app: BaseApp, batches: list[Batch], how: StopRequest) -> None:
    with closing(Store(app.root, create=False)) as store:
        for batch in batches:
            actions.request_stop(store, batch, how)
