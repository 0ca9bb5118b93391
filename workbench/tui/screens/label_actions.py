"""What the keys for labels do on the runs screen."""

import asyncio
from contextlib import closing
from functools import partial
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import one_line
from workbench.investigation.authoring.label_examples import judges_of, write_examples
from workbench.investigation.labels import Judgement, add_label
from workbench.notebook.entries import Label
from workbench.report.labels import agreement_said, examples_said
from workbench.scenario.loading.load import load_scenario
from workbench.store.database import Store
from workbench.store.search import Filter
from workbench.tui.screens.base_runs import BaseRunsScreen
from workbench.tui.screens.dialogs import Picker, pick_unless_alone
from workbench.tui.screens.form import Field, Form
from workbench.tui.theme import text

_DISAGREES = "disagrees: "


async def label(screen: BaseRunsScreen, judgement: Judgement) -> None:
    """Labels the selected run, and moves on to the next that has no label."""
    if screen.has_class("paired"):
        raise InputError("Two runs are on show. Press escape, and label one at a time.")
    if run := screen.selected():
        await asyncio.to_thread(_write, screen.app.root, run, judgement)
        await screen.move_on()


async def note(screen: BaseRunsScreen) -> None:
    """Adds a note to the selected run's label. If it has none, to the one that was just made."""
    labels = screen.labelled.of_run
    run = screen.selected() if screen.selected() in labels else screen.just_labelled
    if not (run and (own := labels.get(run))):
        raise InputError("A note goes with a label. Press g or b first.")
    submit = partial(_write, screen.app.root, run, own.label)
    form = Form(
        f"Why R{run} is {own.label}", [Field("Note", own.note)], submit, one_line(own.reply)
    )
    if await screen.app.push_screen_wait(form):
        screen.refresh_list()


def _write(root: Path, run: int, judgement: Judgement, note: str | None = None) -> Label:
    with closing(Store(root, create=False)) as store:
        return add_label(store, run, judgement, note)


async def disagreements(screen: BaseRunsScreen) -> None:
    """Lists the runs on which a grader and the labels differ, or else every run again."""
    everything = Filter(screen.filter.batch)
    if screen.filter.runs_label.startswith(_DISAGREES):
        return screen.narrow(everything)
    agreements = screen.labelled.agreements
    if not agreements:
        raise InputError("No run here has both a label and a grade. Press g or b to label one.")
    if not (differing := [each for each in agreements if each.disagreed]):
        return screen.app.say("Every grader agrees with every label.")
    choices = [(text(f"{one_line(x.grader, 30)} {agreement_said(x)}"), x) for x in differing]
    if chosen := await pick_unless_alone(screen.app, "Where does it disagree?", choices):
        ids = frozenset(chosen.disagreed)
        screen.narrow(Filter(everything.batch, runs=ids, runs_label=_DISAGREES + chosen.grader))
    return None


async def as_examples(screen: BaseRunsScreen) -> None:
    if not screen.record:
        return
    app = screen.app
    scenario = await asyncio.to_thread(load_scenario, app.root / screen.record.batch.file)
    if not (judges := judges_of(scenario)):
        raise scenario.error("it has no judge to give examples to. Add one to a case's `graders`.")
    choices = [(text(one_line(name)), name) for name in judges]
    if name := await app.push_screen_wait(Picker("Make the labels examples for", choices)):
        written = await asyncio.to_thread(write_examples, scenario, name)
        app.say(f"{examples_said(written)} Go back, and press C to calibrate the judge.")
