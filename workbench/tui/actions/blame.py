"""Starting a search of any kind that applies, and saving the prompt or input that it found."""

import asyncio
from contextlib import closing, suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.money import usd
from workbench.common.places import name_within
from workbench.common.text import count, one_line, shown
from workbench.engine.specification import Options
from workbench.investigation.blame import search_of_file, search_of_run
from workbench.investigation.plan import make_plan
from workbench.investigation.start import RunFile
from workbench.procedures.blame import procedure
from workbench.procedures.blame.answer import KindName
from workbench.procedures.gate.git import Repository
from workbench.scenario.model import Scenario
from workbench.scenario.writing import free_path
from workbench.store import steps
from workbench.store.database import Store
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Picker, Question
from workbench.tui.screens.form import Field, Form
from workbench.tui.snapshot import Line
from workbench.tui.theme import paragraphs, text, word

# For one piece with a large effect, as docs/blame.md measures it.
_USUAL_RUNS = 50
_LISTED = 500
_OFFERS: dict[KindName, str] = {
    "differences": "Which difference between the arms matters?",
    "input": "Which part of the input triggers the defect?",
    "commits": "Which commit brought it?",
    "steps": "At which step did a run go wrong?",
}
# What each search has before it, and what it does.
_FORECASTS: dict[KindName, tuple[str, str, str]] = {
    "differences": ("The arms differ in {}.", "piece", "It runs mixes of the two"),
    "input": ("The input has {}.", "piece", "It runs the input with parts cut out"),
    "commits": ("{} changed what the scenario reads.", "commit", "It runs copies of those commits"),
    "steps": (
        "The run has {}.",
        "step",
        "The agent's own tools really run again in every replay. It replays from different steps",
    ),
}


async def start(app: BaseApp) -> None:
    file = app.root / (selection.scenario_file(app) or "")
    commits = None if app.shown.standing else app.shown.leads.commits
    scenario = await asyncio.to_thread(
        procedure.Blame(commits=commits).read_scenario, file, Options()
    )
    if not (case := await _chosen_case(app, scenario)):
        return
    options = Options(cases=[case])
    gated, head = (commits.base, commits.head) if commits else (None, None)

    def order_for(kind: KindName, base: str | None = gated) -> RunFile:
        # What went wrong in a gate went wrong at its head.
        arm = "proposed" if kind == "input" and commits else None
        add = file.suffix == ".toml"
        return search_of_file(file, kind, options, base=base, head=head, arm=arm, add=add)

    failed = await asyncio.to_thread(_failed_runs_with_steps, app, case)
    applies: dict[KindName, object] = {
        "differences": len(scenario.arms) > 1,
        "input": await asyncio.to_thread(_can_be_prepared, order_for("input")),
        "commits": await asyncio.to_thread(_is_in_git, file),
        "steps": failed,
    }
    # With none, the input's own refusal says what is missing.
    kinds: list[KindName] = [kind for kind in applies if applies[kind]] or ["input"]
    kind: KindName | None = kinds[0]
    if len(kinds) > 1:
        offers = [(text(_OFFERS[each]), each) for each in kinds]
        kind = await app.push_screen_wait(Picker(f"Blame {case}: what to find?", offers))
    if kind == "steps":
        choices = [(text(f"R{run}  {one_line(reply, 80)}"), run) for run, reply in failed]
        if run := await app.push_screen_wait(Picker("Blame: which failed run?", choices)):
            await start_on_run(app, run, options)
    elif kind == "commits" and not commits:
        fields = [Field("Since", example="a commit that did not have the defect, such as HEAD~20")]
        form = Form("Blame a commit", fields, lambda base: order_for("commits", base.strip()))
        if order := await app.push_screen_wait(form):
            await _confirm(app, order, "commits")
    elif kind:
        await _confirm(app, order_for(kind), kind)


async def start_on_run(app: BaseApp, run: int, options: Options) -> None:
    order = await asyncio.to_thread(search_of_run, app.root, f"R{run}", options, add=True)
    await _confirm(app, order, "steps")


async def save(app: BaseApp) -> None:
    found = app.shown.leads.culprit
    assert found
    name = name_within(app.root, free_path(app.root, f"smallest {found.case}", ".md"))
    what, intro = "prompt", "The baseline's prompt, with only the change that carries the effect."
    if found.smallest:
        what, intro = "input", "The least of the input that still showed the defect."
    form = Form(
        f"Save the smallest {what}",
        [Field("File", name)],
        lambda typed: procedure.save(found, app.root / typed.strip()),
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
    names.sort(key=lambda name: verdicts.get(name) not in ("better", "worse", "reproduced"))
    choices = [(text(f"{one_line(x)}  ") + word(verdicts.get(x, "")), x) for x in names[:_LISTED]]
    return await app.push_screen_wait(Picker("Blame: on which case?", choices))


def _failed_runs_with_steps(app: BaseApp, case: str) -> list[tuple[int, str]]:
    if not app.shown.batch:
        return []
    with closing(Store(app.root, create=False)) as store:
        return steps.failed_runs(store, app.shown.batch.id, case, _LISTED)


def _can_be_prepared(order: RunFile) -> bool:
    with suppress(InputError):
        return bool(order.prepare())
    return False


def _is_in_git(file: Path) -> bool:
    with suppress(InputError, OSError):
        return bool(Repository.holding(file).commit("HEAD~"))
    return False


async def _confirm(app: BaseApp, order: RunFile, kind: KindName) -> None:
    page = paragraphs(await asyncio.to_thread(_forecast, order, kind))
    title = f"Blame {order.options.cases[0]}"
    if await app.push_screen_wait(Question(title, page, [("enter", "Start")])):
        app.start(order)


def _forecast(order: RunFile, kind: KindName) -> list[Line]:
    """What the search will do and cost, for the person to confirm."""
    setup = order.prepare()[0].setup
    searched = procedure.searched(setup)
    if not (pieces := len(searched.pieces.listed)):
        raise setup.scenario.error("the arms do not differ, for their requests are the same.")
    # A measurement's plan gives the cost of a run, whatever the arms and the kind of case.
    measuring = searched.with_design(replace(setup.design, mode="measure"))
    plan = asyncio.run(make_plan(replace(setup, specification=measuring)))
    usual = plan.expected_usd * _USUAL_RUNS / Decimal(plan.expected_runs)
    most = searched.search.most_runs
    worst = most * setup.resources.worst_run
    left, runs_left = plan.cap.left(plan.spent), plan.left_runs
    heading, noun, method = _FORECASTS[kind]
    lines = [
        (heading.format(count(pieces, noun)), "heading"),
        (f"{method}, then confirms its answer on fresh runs.", ""),
        ("", ""),
        (f"A large effect takes about {_USUAL_RUNS} runs, {usd(usual, plan.notional)}.", ""),
        (f"At worst it takes {most} runs, {usd(worst, plan.notional)}.", ""),
    ]
    if plan.cap.usd is not None:
        lines.append((f"It stops at the cap: {usd(left)} is left of {usd(plan.cap.usd)}.", ""))
    if left < usual or (runs_left is not None and runs_left < _USUAL_RUNS):
        lines.append(("Warning: the budget may run out. Press u first to top up.", "unclear"))
    return lines + [(f"Warning: {each}", "unclear") for each in searched.pieces.warnings]
