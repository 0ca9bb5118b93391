"""The first minutes in an empty folder: the demo, or a guided set-up."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from workbench.common.places import name_within
from workbench.investigation.authoring.answers import (
    ANSWER,
    NO_RULE,
    RULES,
    CaseAnswers,
    newest_scenario,
)
from workbench.investigation.authoring.columns import Columns, dataset_files, only_dataset
from workbench.investigation.authoring.first_scenario import (
    ArmAnswers,
    check_arm,
    first_scenario,
    text_of,
)
from workbench.investigation.authoring.new_investigation import start_demo
from workbench.investigation.running.orders import RunHypotheses
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.file import add_hypothesis
from workbench.scenario.example_model import EXAMPLE_MODEL
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.runner_table import model_runners
from workbench.tui.actions.case_forms import ask_about_rows
from workbench.tui.actions.planning import ask_how_rare, measure_scenario
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form, PageDialog
from workbench.tui.theme import paragraphs

_SECOND_PAGE = "Set up the input (2 of 2)"
_WELCOME = [
    ("The demo tests three hypotheses on a small model, on this machine.", ""),
    ("It is free, and downloads 724 MB once.", "quiet"),
    ("", ""),
    ("The set-up asks a few questions and writes your first scenario.", ""),
    ("Or open a log of real calls, and make a case of one.", ""),
]


async def welcome(app: BaseApp) -> None:
    answers = [("d", "Run the demo"), ("s", "Set up my own"), ("o", "Open a log")]
    lines = [("There is no investigation in this folder yet.", "heading")]
    if scenario := await asyncio.to_thread(newest_scenario, app.root):
        answers.insert(0, ("enter", "Use it"))
        lines = [
            (f"This folder has a scenario, {name_within(app.root, scenario.file)}.", "heading"),
            ("Use it to start a notebook, with a hypothesis that you can test.", ""),
        ]
    page = paragraphs([*lines, ("", ""), *_WELCOME])
    answer = await app.push_screen_wait(PageDialog("Welcome", page, answers))
    if answer == "enter" and scenario:
        await _start_from(app, scenario)
    elif answer == "o":
        from workbench.tui.actions.logs import open_log  # Slow, and seldom needed.

        await open_log(app)
    elif answer == "s":
        await set_up(app)
    elif answer == "d":
        folder = app.root / "workbench-demo" if any(app.root.iterdir()) else app.root
        start_demo(folder)
        app.open(folder)
        app.start(RunHypotheses(folder, [each.id for each in notebook.read(folder).hypothesis]))


async def _start_from(app: BaseApp, scenario: Scenario) -> None:
    def submit(claim: str) -> Hypothesis:
        notebook.create(app.root)
        return add_hypothesis(claim, scenario)

    claim = Field("Claim", "The defect shows" if len(scenario.arms) == 1 else "The change helps")
    if await app.push_screen_wait(Form(f"A hypothesis on {scenario.file.name}", [claim], submit)):
        app.say("Press t to test it, then b to try a fix.")


async def set_up(app: BaseApp) -> None:
    """Asks two pages of questions. Leaving the second goes back to the first."""
    root = app.root
    arm, added = ArmAnswers(dataset=only_dataset(root)), None
    while not added:
        if not (first := await app.push_screen_wait(_arm_form(root, arm))):
            return
        arm, columns = first
        save, read = partial(first_scenario, root, arm), partial(text_of, root)
        if columns:
            system = read(arm.system)
            added = await ask_about_rows(app, _SECOND_PAGE, columns, system, [*RULES], save, read)
        else:
            added = await app.push_screen_wait(_one_input_form(save))
    app.reload()
    scenario = await asyncio.to_thread(load_scenario, root / added.scenario)
    if columns or scenario.cases[0].only_gathers:
        await measure_scenario(app, scenario)
    else:
        await ask_how_rare(app, added, scenario)


def _arm_form(root: Path, so_far: ArmAnswers) -> Form[tuple[ArmAnswers, Columns | None]]:
    datasets = dataset_files(root)
    such_as = datasets[0] if datasets else "a CSV, JSON or .xlsx file"
    fields = {
        "question": Field("Question", example="Why does the bot keep apologising?"),
        "runner": Field("Runner", choices=model_runners()),
        "model": Field("Model", example=f"{EXAMPLE_MODEL}; leave empty for the local runner"),
        "base_url": Field("Base URL", example="optional, such as http://127.0.0.1:11434/v1"),
        "price": Field("Price", example="optional: USD per million tokens in, out"),
        "max_tokens": Field("Max tokens", example="optional: the longest reply to allow"),
        "system": Field("System prompt", example="its text, or the path of a file"),
        "dataset": Field(
            "Dataset", example=f"such as {such_as}; leave empty for one input", suggestions=datasets
        ),
        "cap": Field("Cap in USD"),
    }

    def submit(*values: str) -> tuple[ArmAnswers, Columns | None]:
        arm = ArmAnswers(**dict(zip(fields, map(str.strip, values), strict=True)))
        return arm, check_arm(root, arm)

    filled = [replace(field, value=getattr(so_far, name)) for name, field in fields.items()]
    return Form("Set up an investigation (1 of 2)", filled, submit)


def _one_input_form(save: Callable[[CaseAnswers], Hypothesis]) -> Form[Hypothesis]:
    intro = "You need no rule yet. You can read and label replies first, and make one from them."
    fields = [
        Field("User prompt", example="the message to send, or the path of a file"),
        Field("A good reply", choices=[NO_RULE, *RULES, ANSWER]),
        Field("this text", example="only for a rule, such as: sorry"),
    ]
    return Form(_SECOND_PAGE, fields, lambda *x: save(CaseAnswers(*map(str.strip, x))), intro)
