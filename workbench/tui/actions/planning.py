"""Starting a batch or a race: what it will cost and can find, its settings, and the go-ahead."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from textual.content import Content

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.money import usd
from workbench.common.text import count, one_line, shown
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.planning import plan_settings
from workbench.investigation.planning.calibration import plan_calibration
from workbench.investigation.planning.plan import (
    Plan,
    plan_defect_rates,
    plan_order,
    plan_race,
)
from workbench.investigation.planning.plan_settings import set_defect_rate
from workbench.investigation.running.orders import Order, RunFile, RunHypotheses, RunRace
from workbench.notebook.entries import Hypothesis
from workbench.procedures.calibrate import Calibrate
from workbench.procedures.measure import Measure
from workbench.procedures.sentences import BOTH_ARMS
from workbench.report.plan import (
    budget_in_words,
    fast_rows,
    how_sure,
    plan_rows,
    short_cost,
    what_it_finds,
)
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import (
    Checklist,
    Field,
    Form,
    PageDialog,
    Picker,
    pick_unless_alone,
    text_width,
)
from workbench.tui.snapshot import HypothesisRow
from workbench.tui.theme import glyph, paragraphs, text
from workbench.tui.widgets.keys import Hint

SETTINGS = ("e", "Change settings")
_PACE_KEY = "f"
NewOrder = TypeVar("NewOrder", bound=RunFile | RunHypotheses)


async def test(app: BaseApp) -> None:
    standing = selection.standing(app)
    name = standing.hypothesis.id
    if standing.live:
        return app.say(f"{name} is being tested already, as {standing.live.name}.")
    opening = [text(standing.hypothesis.claim, "heading"), _retest_warning(standing) or Content()]
    order, file = RunHypotheses(app.root, [name]), selection.scenario_path(app)
    return await _plan_and_start(
        app, f"Test {name}", order, file, for_verdict=True, opening=opening
    )


async def test_all(app: BaseApp) -> None:
    waiting = [each.hypothesis for each in app.investigation.unsettled]
    if not waiting:
        return app.say("Every hypothesis is settled, set aside or being tested.")
    title = f"Test {count(len(waiting), 'hypothesis', 'hypotheses')} in turn"
    order = RunHypotheses(app.root, [each.id for each in waiting])
    return await _confirm_at_a_pace(app, title, order, partial(_short_plans, waiting))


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


async def measure(app: BaseApp) -> None:
    await measure_scenario(app, await selection.scenario(app))


async def measure_scenario(app: BaseApp, scenario: Scenario) -> None:
    """Asks which arm if there are two, shows the plan, and starts the batch."""
    choices = [(text(name), name) for name in scenario.arms]
    if len(choices) > 1:
        standing = app.shown.standing
        at = 0 if standing and standing.to_find_the_size else len(choices)
        choices.insert(at, (text("both, to find the size of the change"), BOTH_ARMS))
    if not (arm := await pick_unless_alone(app, "Measure which arm?", choices)):
        return
    order = RunFile(Measure(arm), scenario.file)
    title = f"Measure {scenario.file.name}"
    await _plan_and_start(app, title, order, scenario.file, for_verdict=False)


async def calibrate(app: BaseApp) -> None:
    file = (await selection.scenario(app)).file
    does = "Tries each grader on its examples, and each regression case on the baseline."
    order, opening = RunFile(Calibrate(), file), [text(does), text("")]
    title = f"Calibrate {file.name}"
    await _plan_and_start(
        app, title, order, file, for_verdict=False, opening=opening, planner=plan_calibration
    )


async def _plan_and_start(
    app: BaseApp,
    title: str,
    order: RunFile | RunHypotheses,
    file: Path,
    *,
    for_verdict: bool,
    opening: Sequence[Content] = (),
    planner: Callable[[Order], Plan] = plan_order,
) -> None:
    """Shows the plan of one scenario's batch, again after each change to its settings."""
    while True:
        await asyncio.to_thread(load_scenario, file)  # A broken file has no settings to offer.
        try:
            plan = await asyncio.to_thread(planner, order)
        except InputError as refusal:  # It may only lack a price or a cap.
            page = text(app.advising_keys(refusal.advice), "error")
            answer = await app.push_screen_wait(PageDialog(title, page, [SETTINGS]))
        else:
            lines = [*opening, *(labelled(app, *row) for row in plan_rows(plan))]
            lines += [text(f"Warning: {warning}", "unclear") for warning in plan.doubts]
            more = [SETTINGS] if plan.design.fixed_size else [SETTINGS, _pace_hint(order)]
            answer = await confirm_start(app, title, lines, order, more)
        if answer == _PACE_KEY:
            order = _at_the_other_pace(order)
        elif answer == SETTINGS[0]:
            await change_settings(app, file, for_verdict)
        else:
            return


def _retest_warning(standing: Standing) -> Content | None:
    """What to say before a settled hypothesis is tested again."""
    if standing.stale or standing.status not in ("supported", "eliminated"):
        return None
    name = standing.hypothesis.id
    return text(f"{name} is settled. A new batch is listed beside the old.", "unclear")


def _pace_hint(order: RunFile | RunHypotheses) -> Hint:
    return _PACE_KEY, "Not fast" if order.options.fast else "Fast"


def _at_the_other_pace(order: NewOrder) -> NewOrder:
    """The same order with `--fast` if it was without, and the other way round."""
    return replace(order, options=replace(order.options, fast=not order.options.fast))


async def _confirm_at_a_pace(
    app: BaseApp, title: str, order: NewOrder, plan: Callable[[NewOrder], list[Content]]
) -> None:
    """Shows the order's plan, again whenever its pace is changed."""
    while True:
        lines = await asyncio.to_thread(plan, order)
        if await confirm_start(app, title, lines, order, [_pace_hint(order)]) != _PACE_KEY:
            return
        order = _at_the_other_pace(order)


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


async def change_settings(app: BaseApp, file: Path, for_verdict: bool) -> None:
    scenario = await asyncio.to_thread(load_scenario, file)
    settings = await asyncio.to_thread(plan_settings.settings_of, scenario, for_verdict=for_verdict)
    fields = [Field(each.label, each.value, each.hint) for each in settings]
    files = dict.fromkeys(shown(place.file) for each in settings for place in each.places)
    intro = f"Changes are saved in {' and '.join(files)}. An empty field has its default."

    def submit(*typed: str) -> object:
        return plan_settings.save(scenario, settings, typed)

    await app.push_screen_wait(Form("Settings", fields, submit, intro))


async def race(app: BaseApp) -> None:
    choices = [(_label(row), row.id) for row in app.shown.hypotheses]
    names: list[str] = []
    error = ""
    while True:
        dialog = Checklist("Race which hypotheses?", choices, names, error)
        if (ticked := await app.push_screen_wait(dialog)) is None:
            return None
        names = ticked
        try:
            _refuse_unready(app, names)
            title, order = f"Race {', '.join(names)}", RunRace(app.root, names)
            return await _confirm_at_a_pace(app, title, order, lambda x: [*_race_plan(app, x)])
        except InputError as refusal:
            error = app.advising_keys(refusal.advice)


def _label(row: HypothesisRow) -> Content:
    name = text(f" {one_line(row.id)} ", "heading")
    return Content.assemble(glyph(row.status), name, text(one_line(row.claim)))


def _refuse_unready(app: BaseApp, names: list[str]) -> None:
    if len(names) < 2:
        raise InputError("A race needs two hypotheses or more. Press space to mark one.")
    for name in names:
        if live := app.investigation.standing(name).live:
            raise InputError(f"{name} is being tested already, as {live.name}.")


def _race_plan(app: BaseApp, order: RunRace) -> Iterator[Content]:
    race = plan_race(order)
    runs = f"about {race.expected_runs:,.0f}, at most {race.most_runs:,} (ungraded runs are extra)"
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
    yield from filter(None, (_retest_warning(app.investigation.standing(x)) for x in order.names))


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
