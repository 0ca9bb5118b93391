"""Racing rival hypotheses: choose them, read the plan, and start."""

import asyncio
from collections.abc import Iterator, Sequence

from textual.content import Content

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.text import one_line
from workbench.investigation.planning.plan import RacePlan, plan_race
from workbench.investigation.running.orders import RunRace
from workbench.report.plan import budget_in_words, fast_rows, short_cost, what_it_finds
from workbench.tui.actions.planning import (
    PACE_KEY,
    at_the_other_pace,
    confirm_start,
    labelled,
    pace_hint,
    retest_warning,
)
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Checklist
from workbench.tui.snapshot import HypothesisRow
from workbench.tui.theme import glyph, text


async def start(app: BaseApp) -> None:
    choices = [(_label(row), row.id) for row in app.shown.hypotheses]
    names: list[str] = []
    error = ""
    while True:
        dialog = Checklist("Race which hypotheses?", choices, names, error)
        if (ticked := await app.push_screen_wait(dialog)) is None:
            return None
        names = ticked
        order = RunRace(app.root, names)
        try:
            _refuse_unready(app, names)
            plan = await asyncio.to_thread(plan_race, order)
        except InputError as refusal:
            error = app.advising_keys(refusal.advice)
        else:
            return await _confirm(app, order, plan)


async def _confirm(app: BaseApp, order: RunRace, plan: RacePlan) -> None:
    title = f"Race {', '.join(order.names)}"
    while True:
        lines = [*_plan_lines(app, plan), *_retests(app, order.names)]
        if await confirm_start(app, title, lines, order, [pace_hint(order)]) != PACE_KEY:
            return
        order = at_the_other_pace(order)
        plan = await asyncio.to_thread(plan_race, order)


def _label(row: HypothesisRow) -> Content:
    name = text(f" {one_line(row.id)} ", "heading")
    return Content.assemble(glyph(row.status), name, text(one_line(row.claim)))


def _refuse_unready(app: BaseApp, names: list[str]) -> None:
    assert app.shown.investigation
    if len(names) < 2:
        raise InputError("A race needs two hypotheses or more. Press space to tick one.")
    for name in names:
        if live := app.shown.investigation.standing(name).live:
            raise InputError(f"{name} is being tested already, as {live.name}.")


def _plan_lines(app: BaseApp, race: RacePlan) -> Iterator[Content]:
    runs = f"about {race.expected_runs:,.0f}, at most {race.most_runs:,} that give a grade"
    cost = short_cost(race.rivals.values(), race.expected_usd, race.worst_usd)
    yield text("The rivals share the baseline's runs, and each leaves once it is settled.")
    yield Content()
    yield labelled(app, "Runs", runs)
    yield labelled(app, "Cost", cost if race.worst_usd else "free")
    yield from (labelled(app, *row) for row in fast_rows(list(race.rivals.values())))
    for name, plan in race.rivals.items():
        yield labelled(app, f"{name} budget", budget_in_words(plan))
    # What a rival can find is said once if it is the same for all.
    finds = {name: next(iter(what_it_finds(plan)), "") for name, plan in race.rivals.items()}
    if len(set(finds.values())) == 1:
        yield from (labelled(app, "Each finds", said) for said in set(finds.values()) if said)
    else:
        yield from (labelled(app, f"{name} finds", said) for name, said in finds.items() if said)
    warned: dict[Doubt, list[str]] = {}
    for name, plan in race.rivals.items():
        for warning in plan.doubts:
            warned.setdefault(warning, []).append(name)
    for warning, names in warned.items():
        yield text(f"Warning ({', '.join(names)}): {warning}", "unclear")


def _retests(app: BaseApp, names: Sequence[str]) -> Iterator[Content]:
    assert app.shown.investigation
    for name in names:
        if warning := retest_warning(app.shown.investigation.standing(name)):
            yield warning
