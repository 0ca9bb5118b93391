"""Stopping a batch, and continuing one: resuming, regrading, or raising its cap."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.money import ZERO
from workbench.common.next_steps import NextStep
from workbench.common.places import NOTEBOOK
from workbench.common.text import count
from workbench.investigation import actions
from workbench.investigation.running.regrading import Regrade
from workbench.investigation.running.resuming import Resume
from workbench.notebook.entries import TopUp
from workbench.report.standings import cap_in_words
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store.batches import Batch, StopRequest
from workbench.store.database import Store
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form, PageDialog
from workbench.tui.theme import text

_USD, _RUNS = "USD to add", "Runs to add"
_RECORDED = "It is recorded in the notebook."


async def stop(app: BaseApp) -> None:
    live = [batch for batch in app.shown.together if batch.alive]
    if not live:
        return app.say("The batch on show has ended. Choose Follow or Stop all (ctrl+p).")
    _stop_gently_at_first(app, live)
    if others := len({batch.id for batch in app.shown.live} - {batch.id for batch in live}):
        app.say(
            f"{count(others, 'other batch', 'other batches')} will go on. See Stop all (ctrl+p)."
        )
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


@dataclass(frozen=True)
class _Cap:
    scenario: Scenario
    account: str | None = None  # That of the batch, which may have run under an earlier `id`.

    @property
    def exists(self) -> bool:
        experiment = self.scenario.experiment
        return experiment.budget_usd is not None or experiment.budget_runs is not None

    def share(self, usd: Decimal, runs: int) -> tuple[Decimal, int]:
        """Of what was typed, the parts that this scenario has a cap on."""
        experiment = self.scenario.experiment
        return (
            ZERO if experiment.budget_usd is None else usd,
            0 if experiment.budget_runs is None else runs,
        )


async def top_up(app: BaseApp) -> None:
    stopped = [batch for batch in app.shown.together if batch.stop == "budget"]
    if any(map(_short_of_the_investigation, stopped)):
        return await _top_up_investigation(app, stopped)
    if stopped:
        rivals = [batch for batch in app.shown.rivals if batch in stopped]
    else:  # Until a cap stops one of them, it is for all the rivals that are still in the race.
        rivals = [batch for batch in app.shown.rivals if not batch.ran_to_its_end]
    if rivals:
        caps = await asyncio.to_thread(_caps_of, app, rivals)
        title = f"Top up {', '.join(x.hypothesis or x.name for x in rivals)}"
    else:
        caps = [_Cap(await selection.scenario(app), stopped[0].account if stopped else None)]
        title = f"Top up {caps[0].scenario.id}"
    if len(caps) > 1:
        intro = f"Each of these {len(caps)} rivals has its own cap, and gets the whole amount."
    elif stopped:
        intro = stopped[0].result.stop_advice.text
    else:
        intro = _RECORDED
    step = _top_up_step(stopped[0]) if stopped else None
    if await app.push_screen_wait(_top_up_form(title, intro, caps, step=step)) and stopped:
        app.start(Resume(app.root, stopped[0].name))
    return None


async def raise_caps(app: BaseApp, scenario: Scenario) -> None:
    """Tops up all that a new batch would spend from: its scenario, and the investigation."""
    root = None if app.investigation.limit.cap.usd is None else app.root
    title = f"Top up {scenario.id}{' and the investigation' * bool(root)}"
    await app.push_screen_wait(_top_up_form(title, _RECORDED, [_Cap(scenario)], root))


def _top_up_form(
    title: str,
    intro: str,
    caps: Sequence[_Cap],
    root: Path | None = None,
    step: NextStep | None = None,
) -> Form[list[TopUp]]:
    """With a `root`, that investigation's cap gets the dollars too. `step` has the amounts."""
    experiments = [cap.scenario.experiment for cap in caps]
    fields = []
    if root or any(each.budget_usd is not None for each in experiments):
        fields.append(Field(_USD, _suggested(step), "1.00"))
    if any(each.budget_runs is not None for each in experiments):
        fields.append(Field(_RUNS, str(step.runs) if step and step.runs else "", "20"))
    if not fields:
        raise caps[0].scenario.error("it has no cap to top up.")

    def submit(*values: str) -> list[TopUp]:
        typed = {field.label: value.strip() for field, value in zip(fields, values, strict=True)}
        dollars, runs = typed.get(_USD), typed.get(_RUNS) or "0"
        if not (runs.isdecimal() and len(runs) < 10):
            raise InputError(f"`{runs}` is not a number of runs. Write it like 20.")
        usd = actions.parse_usd(dollars) if dollars else ZERO
        added = _add(caps, usd, int(runs))
        return [*added, actions.top_up_investigation(root, usd)] if root and usd else added

    return Form(title, fields, submit, intro)


async def top_up_investigation(app: BaseApp) -> None:
    stopped = [x for x in app.shown.together if x.stop == "budget"]
    await _top_up_investigation(
        app, stopped if any(map(_short_of_the_investigation, stopped)) else []
    )


async def _top_up_investigation(app: BaseApp, stopped: Sequence[Batch]) -> None:
    """Also tops up the scenarios of those stopped batches that need both."""
    own = [
        x
        for x in stopped
        if (step := _top_up_step(x)) and (step.also or not _short_of_the_investigation(x))
    ]
    caps = await asyncio.to_thread(_caps_of, app, own)
    names = " and ".join(["the investigation", *(cap.scenario.id for cap in caps)])
    title, label = f"Top up {names}", _USD
    needed = ""
    if stopped:
        short = next(filter(_short_of_the_investigation, stopped))
        intro, needed = short.result.stop_advice.text, _suggested(_top_up_step(short))
    elif not (intro := cap_in_words(app.investigation) or ""):
        title, label = "Cap the investigation", "Cap in USD"
        spent = app.investigation.limit.spend
        intro = f"It covers all scenarios together, and counts the {spent} spent so far."

    def submit(typed: str) -> list[TopUp]:
        dollars = actions.parse_usd(typed)
        return [*_add(caps, dollars, 0), actions.top_up_investigation(app.root, dollars)]

    form = Form(title, [Field(label, needed, "5.00")], submit, intro)
    if await app.push_screen_wait(form) and stopped:
        app.start(Resume(app.root, stopped[0].name))


def _suggested(step: NextStep | None) -> str:
    return str(step.usd) if step and step.usd else ""


def _top_up_step(batch: Batch) -> NextStep | None:
    step = batch.result.stop_advice.next_step
    return step if step and step.action == "topup" else None


def _short_of_the_investigation(batch: Batch) -> bool:
    step = _top_up_step(batch)
    return bool(step and Path(step.subject or "").name == NOTEBOOK)


def _caps_of(app: BaseApp, rivals: Sequence[Batch]) -> list[_Cap]:
    """Rivals that spend from one account top it up once."""
    files = {batch.account: batch.file for batch in rivals}
    return [_Cap(load_scenario(app.root / file), account) for account, file in files.items()]


def _add(caps: Sequence[_Cap], usd: Decimal, runs: int) -> list[TopUp]:
    """Tops up all of them, or none if one that has a cap would get nothing."""
    capped = [cap for cap in caps if cap.exists]
    for cap in capped:
        if (usd or runs) and not any(cap.share(usd, runs)):
            raise cap.scenario.error("that adds nothing to its cap. Fill in both fields.")
    return [actions.top_up(x.scenario, *x.share(usd, runs), x.account) for x in capped]
