"""Starting a search for the lines that matter, and saving the prompt that it found."""

import asyncio
from decimal import Decimal

from workbench.common.money import usd
from workbench.common.places import name_within
from workbench.common.text import count, one_line, shown
from workbench.engine.specification import Options
from workbench.evidence.blame import most_runs
from workbench.investigation.plan import plan_order
from workbench.investigation.start import RunFile
from workbench.procedures.blame.answer import save_prompt
from workbench.procedures.blame.procedure import Blame
from workbench.procedures.blame.strategy import design_of_search, difference_of
from workbench.procedures.gate.change import Commits
from workbench.scenario.model import Scenario
from workbench.scenario.writing import free_path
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
    file = app.root / (selection.scenario_file(app) or "")
    commits = None if app.shown.standing else app.shown.leads.commits
    search = Blame(
        add=file.suffix == ".toml", commits=commits and Commits(commits.base, commits.head)
    )
    scenario = await asyncio.to_thread(search.read_scenario, file, Options())
    if not (case := await _chosen_case(app, scenario)):
        return
    order = RunFile(search, file, Options(cases=[case]))
    page = paragraphs(await asyncio.to_thread(_forecast, order))
    if await app.push_screen_wait(Question(f"Blame {case}", page, [("enter", "Start")])):
        app.start(order)


async def save(app: BaseApp) -> None:
    found = app.shown.leads.culprit
    assert found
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
    """Asks which case to search on, listing first those on which the arms were seen to differ."""
    names = await asyncio.to_thread(lambda: list(scenario.inputs_of))
    if len(names) == 1:
        return names[0]
    decisions = app.shown.batch.result.decisions if app.shown.batch else {}
    verdicts = {name: decision.verdict or "" for name, decision in decisions.items()}
    names.sort(key=lambda name: verdicts.get(name) not in ("better", "worse"))
    choices = [(text(f"{one_line(x)}  ") + word(verdicts.get(x, "")), x) for x in names[:_LISTED]]
    return await app.push_screen_wait(Picker("Blame: on which case?", choices))


def _forecast(order: RunFile) -> list[Line]:
    """What the search will do and cost, for the person to confirm."""
    setup = order.prepare()[0].setup
    scenario = setup.scenario
    if not (pieces := len(difference_of(scenario).pieces)):
        raise scenario.error("the arms do not differ, for their prompts are the same.")
    plan, most = plan_order(order), most_runs(design_of_search(setup.design))
    usual = plan.expected_usd * _USUAL_RUNS / Decimal(plan.expected_runs)
    worst = most * setup.resources.worst_run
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
