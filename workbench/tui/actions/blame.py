"""Starting a search of any kind that applies, and saving the prompt or input that it found."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.common.text import one_line, shown
from workbench.engine.specification import Options
from workbench.evidence.design import BASELINE, PROPOSED, ArmName
from workbench.investigation.running.blame_order import search_of_file
from workbench.investigation.running.orders import RunFile
from workbench.procedures.blame import procedure
from workbench.procedures.blame.answer import KindName, SearchAnswer
from workbench.procedures.git import Repository
from workbench.scenario.model import Scenario
from workbench.scenario.writing.new_files import free_path
from workbench.store import steps
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.blame_forecast import offer_search, offer_search_of_run
from workbench.tui.screens.dialogs import Field, Form, Picker, pick_unless_alone
from workbench.tui.theme import text, word

_LISTED = 500
_OFFERS: dict[KindName, str] = {
    "differences": "Which difference between the arms matters?",
    "input": "Which part of the input triggers the defect?",
    "commits": "Which commit brought it?",
    "steps": "At which step did a run go wrong?",
}


async def start(app: BaseApp) -> None:
    file = selection.scenario_path(app)
    commits = selection.commits(app)
    scenario = await asyncio.to_thread(
        procedure.Blame(commits=commits).read_scenario, file, Options()
    )
    if not (case := await _chosen_case(app, scenario)):
        return
    options = Options(cases=[case])
    gated, head = (commits.base, commits.head) if commits else (None, None)

    def order_for(kind: KindName, base: str | None = gated) -> RunFile:
        arm = _failing_arm(app, scenario, case) if kind == "input" else None
        add = file.suffix == ".toml"
        return search_of_file(file, kind, options, base=base, head=head, arm=arm, add=add)

    batch = app.shown.batch
    failed = await app.in_store(
        lambda s: steps.failed_runs(s, batch.id, case, _LISTED) if batch else []
    )
    input_refusal = await asyncio.to_thread(_refusal_of, order_for("input"))
    applies: dict[KindName, bool] = {
        "differences": len(scenario.arms) > 1,
        "input": not input_refusal,
        "commits": await asyncio.to_thread(_is_in_git, file),
        "steps": bool(failed),
    }
    kinds: list[KindName] = [kind for kind in applies if applies[kind]]
    if not kinds and scenario.only([case]).cases[0].in_dataset:
        raise InputError(
            f"Blame cuts one input, but `{case}` is a dataset. Press v for its rows, and N to make "
            "a case of one that fails."
        )
    if not kinds:  # The input's own refusal says what is missing.
        instead = (
            " Press b to try a fix instead." if app.shown.standing or app.shown.scenario else ""
        )
        raise InputError(f"{input_refusal}{instead}")
    offers = [(text(_OFFERS[each]), each) for each in kinds]
    kind = await pick_unless_alone(app, f"Blame {case}: what to find?", offers)
    if kind == "steps":
        choices = [(text(f"R{run}  {one_line(reply, 80)}"), run) for run, reply in failed]
        if run := await app.push_screen_wait(Picker("Blame: which failed run?", choices)):
            await offer_search_of_run(app, run, options)
    elif kind == "commits" and not commits:
        if order := await app.push_screen_wait(_since_form(partial(order_for, "commits"))):
            await offer_search(app, order, "commits")
    elif kind:
        await offer_search(app, order_for(kind), kind)


async def save(app: BaseApp) -> None:
    found = selection.batch(app).read("details", SearchAnswer)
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


def _failing_arm(app: BaseApp, scenario: Scenario, case: str) -> ArmName:
    """The arm whose input is searched: the baseline, unless the proposed one was found worse."""
    decision = app.shown.batch.result.decisions.get(case) if app.shown.batch else None
    is_worse = decision and decision.verdict == "worse" and PROPOSED in scenario.arms
    return PROPOSED if is_worse else BASELINE


def _since_form(order_since: Callable[[str], RunFile]) -> Form[RunFile]:
    def submit(base: str) -> RunFile:
        if not base.strip():
            raise InputError("Name a commit, such as HEAD~20 or a tag.")
        return order_since(base.strip())

    intro = "Name a commit that did not have the defect. The checkout is left alone."
    return Form("Blame a commit", [Field("Since", example="HEAD~20")], submit, intro)


def _refusal_of(order: RunFile) -> InputError | None:
    """Why this search cannot start, or None if it can."""
    try:
        order.prepare()
    except InputError as refusal:
        return refusal
    return None


def _is_in_git(file: Path) -> bool:
    with suppress(InputError, OSError):
        return bool(Repository.holding(file).commit("HEAD~"))
    return False
