"""Starting a search for a fix: what it can show and will cost, or why it is refused."""

import asyncio
from dataclasses import replace

from textual.content import Content

from workbench.common.errors import InputError
from workbench.common.text import count, one_line
from workbench.engine.specification import Options
from workbench.investigation.authoring.typed_values import parse_whole
from workbench.investigation.running.orders import RunFile
from workbench.procedures.improve.outlook import outlook_of
from workbench.procedures.improve.procedure import Improve
from workbench.procedures.improve.target import possible_targets
from workbench.procedures.phrases import points
from workbench.scenario.model import Scenario
from workbench.tui.actions import batches, selection
from workbench.tui.actions.planning import SETTINGS, change_settings, confirm_start, labelled
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form, PageDialog, pick_unless_alone
from workbench.tui.theme import text

_RUNS, _TOP_UP = ("n", "Runs"), ("u", "Top up")


async def start(app: BaseApp) -> None:
    """Shows the plan or the refusal, again after each change, until it starts or is left."""
    scenario = await selection.scenario(app)
    choices = [(text(one_line(x.written_name)), x.written_name) for x in possible_targets(scenario)]
    if not (case := await pick_unless_alone(app, "Look for a fix to which case?", choices)):
        return
    title, options = f"Improve {scenario.file.name}", Options()
    search = Improve(case if len(choices) > 1 else None)
    while True:
        order, more = RunFile(search, scenario.file, options), [_RUNS, _TOP_UP, SETTINGS]
        try:
            rows, warnings = await asyncio.to_thread(_plan, order)
        except InputError as refusal:
            page = text(app.advising_keys(refusal.advice), "error")
            answer = await app.push_screen_wait(PageDialog(title, page, more))
        else:
            lines = [*(labelled(app, *row) for row in rows), *warnings]
            answer = await confirm_start(app, title, lines, order, more)
        if answer == _RUNS[0]:
            resized = await app.push_screen_wait(_size_form(options))
            options = resized or options
        elif answer == _TOP_UP[0]:
            await batches.raise_caps(app, scenario)
        elif answer == SETTINGS[0]:
            await change_settings(app, scenario.file, for_verdict=True)
            scenario = await selection.scenario(app)
        else:
            return


def _plan(order: RunFile) -> tuple[list[tuple[str, str]], list[Content]]:
    """The plan's rows, each with its label, and its warnings."""
    (pending,) = order.prepare()
    outlook = outlook_of(pending.setup)
    screens, confirms = "on its one input", "on fresh runs. That holds for this input only"
    if outlook.shown:
        screens = f"on {count(outlook.shown, 'shown row')}"
        confirms = f"on {count(outlook.held_back, 'held-back row')}, which no fix has seen"
    finds = "no gain reliably: these are too few rows or runs"
    if outlook.gain:
        finds = f"a gain of about {points(outlook.gain)} or more, 8 times in 10"
    runs = f"up to {outlook.runs:,}, of which {outlook.to_screen:,} to screen"
    cost = outlook.cost_in_words if outlook.cost else "free"
    if outlook.most_runs > outlook.runs:
        runs += ". If they cost less than the worst case, it makes more"
    if outlook.if_a_long_prompt_leads:
        runs += f". {outlook.if_a_long_prompt_leads}"
    if outlook.try_number > 1:
        finds += f". This is try {outlook.try_number}, which takes more evidence"
    if pending.setup.scenario.improve:
        cost += ", and the calls for fixes"
    rows = [
        ("Tries", _kinds(pending.setup.scenario)),
        ("Screens", f"them {screens} of {outlook.case}, and drops the worst third in turn"),
        ("Confirms", f"the leader {confirms}"),
        ("Finds", finds),
        ("Runs", runs),
        ("Cost", cost),
    ]
    return rows, [text(f"Warning: {doubt}", "unclear") for doubt in pending.doubts]


def _kinds(scenario: Scenario) -> str:
    own = "fixes such as solved examples, a line on the answer's form, cuts and settings"
    return f"{own}, and edits that a model writes" if scenario.improve else own


def _size_form(options: Options) -> Form[Options]:
    def submit(typed: str) -> Options:
        return replace(options, runs=parse_whole(typed.strip()) if typed.strip() else None)

    field = Field("Runs", str(options.runs or ""), "empty for the usual number")
    intro = "The runs of the whole search, as `--runs` gives them. More show a smaller gain."
    return Form("How large a search?", [field], submit, intro)
