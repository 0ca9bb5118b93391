"""The user's files: editing them, adding a case, seeing how arms differ, and the report."""

import asyncio
import os
import shlex
import subprocess
from functools import partial
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK
from workbench.common.text import one_line, shown
from workbench.evidence.design import BASELINE
from workbench.investigation.adopt.by_hand import files_to_edit
from workbench.investigation.authoring.answers import (
    GRADERS,
    NO_RULE,
    ROWS_TO_HOLD_BACK,
    add_grader_to,
    add_judge_to,
    add_new_case,
    dataset_files,
    scenario_files,
)
from workbench.procedures.gate.scenarios import scenario_between
from workbench.report.files import Table, save
from workbench.scenario.difference import arm_difference
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.runner_table import model_runners
from workbench.scenario.writing.new_files import case_file
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form, PageDialog, Picker
from workbench.tui.theme import paragraphs, text

_COMMAND_NOT_FOUND = 127
_REPORTS: dict[str, tuple[Table, str]] = {
    "report.html": ("runs", "one page with charts, to share"),
    "report.md": ("runs", "the same in Markdown"),
    "runs.csv": ("runs", "every run, for a spreadsheet"),
    "ledger.csv": ("ledger", "every call and its cost"),
    "runs.jsonl": ("runs", "every run, for a script"),
    "ledger.jsonl": ("ledger", "every call, for a script"),
}
_TEXT = Field("this text", example="such as sorry, or {{expected}} for a column")


async def edit(app: BaseApp) -> None:
    standing, batch = app.shown.standing, app.shown.batch
    current = standing.current.files if standing else {}
    used = current or (batch.files if batch else {})
    names = [selection.scenario_file(app) or NOTEBOOK, *used, NOTEBOOK]
    if standing and standing.left_to_do and standing.current.scenario:
        names = [*files_to_edit(standing.current.scenario), *names]
    if not current:
        names += scenario_files(app.root)
    choices = [(text(name), name) for name in dict.fromkeys(names) if (app.root / name).is_file()]
    if not choices:
        return app.say("There is nothing to edit yet. Press a to start.")
    if name := await app.push_screen_wait(Picker("Edit", choices)):
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        with app.suspend():
            # Through the shell, as git does it, because $EDITOR may hold arguments.
            code = subprocess.call(f"{editor} {shlex.quote(str(app.root / name))}", shell=True)
        if code == _COMMAND_NOT_FOUND:
            raise InputError(f"The editor `{editor}` was not found. Set $EDITOR.")
    return None


async def difference(app: BaseApp) -> None:
    file, lines = selection.scenario_file(app) or "", app.shown.offers.difference
    if not lines and (commits := selection.commits(app)):
        lines = arm_difference(await asyncio.to_thread(scenario_between, app.root / file, commits))
    if lines:
        await app.push_screen_wait(PageDialog(f"What changed · {file}", paragraphs(lines)))
    else:
        await show_difference(
            app, selection.scenario_path(app), f"From baseline to proposed · {file}"
        )


async def show_difference(app: BaseApp, path: Path, title: str) -> None:
    lines = await asyncio.to_thread(lambda: arm_difference(load_scenario(path)))
    await app.push_screen_wait(PageDialog(title, paragraphs(lines)))


async def report(app: BaseApp) -> None:
    choices = [
        (text(f"{name:<14}") + text(holds, "quiet"), name) for name, (_, holds) in _REPORTS.items()
    ]
    if name := await app.push_screen_wait(Picker("Write a report", choices)):
        table, _ = _REPORTS[name]
        await asyncio.to_thread(save, app.investigation, app.root / name, None, table)
        app.say(f"Wrote {shown(app.root / name)}.")


async def add_case(app: BaseApp) -> None:
    scenario = await selection.scenario(app)
    intro = f"It is added to {shown(case_file(scenario))}. Findings that rest on it go stale."
    choices = [(text("a case, on another input or dataset"), _case_form(scenario, intro))]
    for name in scenario.written_cases:
        fields = [Field("A good reply", choices=GRADERS), _TEXT]
        form = Form(f"Grader for {name}", fields, partial(add_grader_to, scenario, name), intro)
        choices.append((text(f"a grader for {one_line(name)}"), form))
    for name in scenario.written_cases:
        choices.append((text(f"a judge for {one_line(name)}"), _judge_form(scenario, name, intro)))
    if not (chosen := await app.push_screen_wait(Picker("Add what?", choices))):
        return
    if case := await app.push_screen_wait(chosen):
        app.reload()
        regrade = "g regrades the stored runs, and " if case in scenario.written_cases else ""
        app.say(f"Saved the case {case}. Now {regrade}t tests it.")


def _judge_form(scenario: Scenario, case: str, intro: str) -> Form[str]:
    baseline, runners = scenario.arms[BASELINE].settings.model_keys, model_runners()
    fields = [
        Field("Rubric", example="what passes, and what fails"),
        Field("Runner", baseline.runner if baseline.runner in runners else "", choices=runners),
        Field("Model", baseline.model or "", example="the judge's own"),
        Field("Base URL", baseline.base_url or "", example="empty for the provider's own"),
        Field("Price", example="USD per million tokens in and out; empty if it is listed"),
    ]

    def submit(*answers: str) -> str:
        return add_judge_to(scenario, case, *map(str.strip, answers))

    what = "A judge is a model that grades each reply. It may favour its own replies."
    return Form(f"Judge for {case}", fields, submit, f"{what} {intro}")


def _case_form(scenario: Scenario, intro: str) -> Form[str]:
    fields = [
        Field("Name", example="optional"),
        Field("Kind", choices=["regression", "target", "compare"]),
        Field("Dataset", example="empty for one input", suggestions=dataset_files(scenario.root)),
        Field("User prompt", example="the message to send; {{name}} is a column"),
        Field("A good reply", choices=[*GRADERS, NO_RULE]),
        _TEXT,
    ]
    kinds = "A target case shows the defect to fix. A regression case must not get worse."

    def submit(*answers: str) -> str:
        return add_new_case(scenario, *map(str.strip, answers))

    held_back = (
        f"Of {ROWS_TO_HOLD_BACK} rows or more, half are held back unseen, to confirm a fix on."
    )
    return Form("New case", fields, submit, f"{kinds} {held_back} {intro}")
