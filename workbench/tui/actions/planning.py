"""The plan dialog: what a batch will cost and can find, its settings, and the key to start it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from textual.content import Content

from workbench.common.errors import InputError
from workbench.common.text import shown
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.planning import plan_settings
from workbench.investigation.planning.plan import plan_order
from workbench.investigation.running.orders import Order, RunFile, RunHypotheses
from workbench.report.plan import plan_rows
from workbench.scenario.loading.load import load_scenario
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import PageDialog, text_width
from workbench.tui.screens.form import Field, Form
from workbench.tui.theme import paragraphs, text
from workbench.tui.widgets.keys import Hint

_SETTINGS = ("e", "Change settings")
PACE_KEY = "f"
NewOrder = TypeVar("NewOrder", bound=RunFile | RunHypotheses)


async def plan_and_start(
    app: BaseApp,
    title: str,
    order: RunFile | RunHypotheses,
    file: Path,
    *,
    for_verdict: bool,
    opening: Sequence[Content] = (),
) -> None:
    """Shows the plan of one scenario's batch, again after each change to its settings."""
    while True:
        await asyncio.to_thread(load_scenario, file)  # A broken file has no settings to offer.
        try:
            plan = await asyncio.to_thread(plan_order, order)
        except InputError as refusal:  # It may only lack a price or a cap.
            page = text(app.advising_keys(refusal.advice), "error")
            answer = await app.push_screen_wait(PageDialog(title, page, [_SETTINGS]))
        else:
            lines = [*opening, *(labelled(app, *row) for row in plan_rows(plan))]
            lines += [text(f"Warning: {warning}", "unclear") for warning in plan.doubts]
            more = [_SETTINGS] if plan.design.fixed_size else [_SETTINGS, pace_hint(order)]
            answer = await confirm_start(app, title, lines, order, more)
        if answer == PACE_KEY:
            order = at_the_other_pace(order)
        elif answer == _SETTINGS[0]:
            await _change_settings(app, file, for_verdict)
        else:
            return


def retest_warning(standing: Standing) -> Content | None:
    """What to say before a settled hypothesis is tested again."""
    if standing.stale or standing.status not in ("supported", "eliminated"):
        return None
    name = standing.hypothesis.id
    return text(f"{name} is settled. A new batch is listed beside the old.", "unclear")


def pace_hint(order: RunFile | RunHypotheses) -> Hint:
    return PACE_KEY, "Not fast" if order.options.fast else "Fast"


def at_the_other_pace(order: NewOrder) -> NewOrder:
    """The same order with `--fast` if it was without, and the other way round."""
    return replace(order, options=replace(order.options, fast=not order.options.fast))


async def confirm_start(
    app: BaseApp, title: str, lines: list[Content], order: Order, more: Sequence[Hint] = ()
) -> str | None:
    """Starts the order if the person says so. Returns the key that they pressed."""
    busy = bool(app.shown.live)
    starts = [("enter", "Queue"), ("r", "Run together")] if busy else [("enter", "Start")]
    answer = await app.push_screen_wait(PageDialog(title, paragraphs(lines), [*starts, *more]))
    if answer in dict(starts):
        app.start(order, queue=busy and answer == "enter")
    return answer


def labelled(app: BaseApp, label: str, said: str) -> Content:
    """One row of a plan. A long sentence goes on under itself, not under the label."""
    start = text(f"{label:<12} ", "quiet")
    parts = text(said).wrap(max(text_width(app.size.width) - start.cell_length, 20))
    return start + Content("\n" + " " * start.cell_length).join(x.rstrip() for x in parts)


async def _change_settings(app: BaseApp, file: Path, for_verdict: bool) -> None:
    scenario = await asyncio.to_thread(load_scenario, file)
    settings = await asyncio.to_thread(plan_settings.settings_of, scenario, for_verdict=for_verdict)
    fields = [Field(each.label, each.value, each.hint) for each in settings]
    files = dict.fromkeys(shown(place.file) for each in settings for place in each.places)
    intro = f"Changes are saved in {' and '.join(files)}. An empty field has its default."

    def submit(*typed: str) -> object:
        return plan_settings.save(scenario, settings, typed)

    await app.push_screen_wait(Form("Settings", fields, submit, intro))
