"""Starting a search for the lines that matter, and saving the prompt that it found."""

import asyncio
from decimal import Decimal

from workbench.common.money import usd
from workbench.common.places import name_within
from workbench.common.text import count, one_line, shown
from workbench.engine.blame import difference_of, setup_to_blame
from workbench.engine.plan import make_plan
from workbench.engine.setup import Options
from workbench.evidence.blame import most_runs
from workbench.investigation.authoring import free_path
from workbench.procedures.gate.scenarios import scenario_of
from workbench.report.blame import Findings, save_prompt
from workbench.scenario.model import Scenario
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Picker, Question
from workbench.tui.screens.form import Field, Form
from workbench.tui.snapshot import Line
from workbench.tui.theme import paragraphs, text, word

# For one piece with a large effect, as docs/blame.md measures it.
_USUAL_RUNS = 50
_LISTED = 500


async def start(app: BaseApp) -> None:
    batch = app.shown.batch
    gate = batch.options["source"].get("gate", {}) if batch and not app.shown.standing else {}
    if batch and gate:
        scenario = await asyncio.to_thread(scenario_of, app.root, batch)
    else:
        scenario = await selection.scenario(app)
    if not (case := await _chosen_case(app, scenario)):
        return
    page = paragraphs(await asyncio.to_thread(_forecast, scenario, case))
    if await app.push_screen_wait(Question(f"Blame {case}", page, [("enter", "Start")])):
        refs = [f"--{side}={gate[side]}" for side in ("base", "head") if gate.get(side)]
        add = ["--add"] * (scenario.file.suffix == ".toml")
        app.start("blame", str(scenario.file), f"--case={case}", *refs, *add)


async def save(app: BaseApp) -> None:
    found = Findings.of(selection.batch(app))
    name = name_within(app.root, free_path(app.root, f"smallest {found.case}", ".md"))
    intro = "The baseline's prompt, with only the change that carries the effect."
    form = Form(
        "Save the smallest prompt",
        [Field("File", name)],
        lambda typed: save_prompt(found, app.root / typed.strip()),
        intro,
    )
    if path := await app.push_screen_wait(form):
        app.say(f"Wrote {shown(path)}.")


async def _chosen_case(app: BaseApp, scenario: Scenario) -> str | None:
    """Those on which the arms were seen to differ are listed first."""
    names = [case.name for case in scenario.cases]
    if len(names) == 1:
        return names[0]
    decisions = app.shown.batch.result.decisions if app.shown.batch else {}
    verdicts = {name: decision.verdict or "" for name, decision in decisions.items()}
    names.sort(key=lambda name: verdicts.get(name) not in ("better", "worse"))
    choices = [(text(f"{one_line(x)}  ") + word(verdicts.get(x, "")), x) for x in names[:_LISTED]]
    return await app.push_screen_wait(Picker("Blame: on which case?", choices))


def _forecast(scenario: Scenario, case: str) -> list[Line]:
    setup = setup_to_blame(scenario, case, Options())
    if not (pieces := len(difference_of(scenario).pieces)):
        raise scenario.error("the arms do not differ, for their prompts are the same.")
    plan, most = make_plan(setup), most_runs(setup.design)
    usual = plan.expected_usd * _USUAL_RUNS / Decimal(plan.expected_runs)
    worst = most * setup.worst_run
    left, runs_left = plan.cap.left(plan.spent), plan.left_runs
    lines = [
        (f"The prompts differ in {count(pieces, 'piece')}.", "heading"),
        ("It runs mixes of the two, then confirms its answer on fresh runs.", ""),
        ("", ""),
        (f"A large effect takes about {_USUAL_RUNS} runs, {usd(usual, plan.notional)}.", ""),
        (f"At worst it takes {most} runs, {usd(worst, plan.notional)}.", ""),
    ]
    if plan.cap.usd is not None:
        lines.append((f"It stops at the cap: {usd(left)} is left of {usd(plan.cap.usd)}.", ""))
    if left < usual or (runs_left is not None and runs_left < _USUAL_RUNS):
        lines.append(("Warning: the budget may run out. Press u first to top up.", "unclear"))
    return lines
