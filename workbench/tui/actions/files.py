"""The user's files: editing them, seeing how arms differ, and the report."""

import asyncio
import os
import shlex
import subprocess
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK, name_within
from workbench.common.text import shown
from workbench.investigation.adopt.by_hand import edited_program
from workbench.investigation.authoring.answers import scenario_files
from workbench.procedures.gate.scenarios import scenario_between
from workbench.report.files import Table, save
from workbench.scenario.difference import arm_difference
from workbench.scenario.loading.load import load_scenario
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import PageDialog, Picker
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


async def edit(app: BaseApp) -> None:
    standing, batch = app.shown.standing, app.shown.batch
    own = standing or app.shown.scenario
    current = own.current.files if own else {}
    used = current or (batch.files if batch else {})
    names = [selection.scenario_file(app) or NOTEBOOK, *used, NOTEBOOK]
    if standing and standing.left_to_do and standing.current.scenario:
        program = edited_program(standing.current.scenario) or {}
        names = [*(name_within(app.root, file) for file in program), *names]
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
