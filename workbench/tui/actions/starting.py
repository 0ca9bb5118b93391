"""The first minutes in an empty folder: the demo, or a guided set-up."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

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
    FirstScenario,
    check_arm,
    first_scenario,
    text_of,
)
from workbench.investigation.authoring.new_investigation import start_demo
from workbench.investigation.authoring.own_code import OwnCode, OwnRunner
from workbench.investigation.running.orders import RunHypotheses
from workbench.notebook import file as notebook
from workbench.scenario.example_model import EXAMPLE_MODEL
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.runner_table import model_runners
from workbench.tui.actions.case_forms import ask_about_rows
from workbench.tui.actions.planning import ask_how_rare, measure_scenario
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form, PageDialog, Picker
from workbench.tui.snapshot import Pick
from workbench.tui.theme import paragraphs, text

_FIRST_PAGE = "Set up an investigation (1 of 2)"
_SECOND_PAGE = "Set up the input (2 of 2)"
_WELCOME = [
    ("The demo tests three hypotheses on a small model, on this machine.", ""),
    ("It is free, and downloads 724 MB once.", "quiet"),
    ("", ""),
    ("The set-up asks a few questions and writes your first scenario.", ""),
    ("Press s for a prompt on a model, or c for a function, program or URL.", ""),
    ("Or open a log of real calls, and make a case of one.", ""),
]
# For each kind of the user's own code: what it is, and the field that names it.
_OWN_CODE: dict[OwnRunner, tuple[str, Field]] = {
    "python": (
        "A Python function, which gets the prompt and returns the reply",
        Field("Function", example="such as shop.agent:answer or agent.py:answer"),
    ),
    "command": (
        "A program, which reads the prompt and prints the reply",
        Field("Command", example="such as python3 agent.py"),
    ),
    "http": (
        "A service, which answers at a URL",
        Field("URL", example="such as http://127.0.0.1:8000/ask"),
    ),
}
_OF_A_SERVICE = {
    "body": Field("Body", example='JSON, by default {"prompt": "{{prompt}}"}'),
    "reply": Field("Reply", example="optional: its JSON path, such as data.answer"),
    "key": Field("Key", example="optional: header=VARIABLE, such as x-api-key=SHOP_KEY"),
}


async def welcome(app: BaseApp) -> None:
    answers = [("d", "Run the demo"), ("s", "Set up my own"), ("c", "My code"), ("o", "Open a log")]
    lines = [("There is no investigation in this folder yet.", "heading")]
    if scenario := await asyncio.to_thread(newest_scenario, app.root):
        # With one more, the usual words would not fit in 80 columns.
        answers = [("enter", "Use it"), ("d", "Demo"), ("s", "Set up"), *answers[2:]]
        lines = [
            (f"This folder has a scenario, {name_within(app.root, scenario.file)}.", "heading"),
            ("Use it to start a notebook. You can then measure it, and try fixes.", ""),
        ]
    page = paragraphs([*lines, ("", ""), *_WELCOME])
    answer = await app.push_screen_wait(PageDialog("Welcome", page, answers))
    if answer == "enter" and scenario:
        notebook.create(app.root)
        app.look_at(Pick(scenario=name_within(app.root, scenario.file)))
    elif answer == "o":
        from workbench.tui.actions.logs import open_log  # Slow, and seldom needed.

        await open_log(app)
    elif answer == "s":
        await set_up(app)
    elif answer == "c":
        kinds = [(text(about), runner) for runner, (about, _) in _OWN_CODE.items()]
        if runner := await app.push_screen_wait(Picker("What gives the reply?", kinds)):
            await set_up(app, OwnCode(runner, max_run_usd=""))
    elif answer == "d":
        folder = app.root / "workbench-demo" if any(app.root.iterdir()) else app.root
        start_demo(folder)
        app.open(folder)
        app.start(RunHypotheses(folder, [each.id for each in notebook.read(folder).hypothesis]))


async def set_up(app: BaseApp, own: OwnCode | None = None) -> None:
    """Asks two pages of questions. Leaving the second goes back to the first."""
    root = app.root
    arm, added = ArmAnswers(dataset=only_dataset(root), own=own), None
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
    if added.hypothesis:
        await ask_how_rare(app, added.hypothesis, scenario)
    else:
        await measure_scenario(app, scenario)


def _arm_form(root: Path, so_far: ArmAnswers) -> Form[tuple[ArmAnswers, Columns | None]]:
    datasets = dataset_files(root)
    such_as = datasets[0] if datasets else "a CSV, JSON or .xlsx file"
    own = so_far.own
    of_own_code = _own_code_fields(own.runner) if own else {}
    fields = {
        "question": Field("Question", example="Why does the bot keep apologising?"),
        **(of_own_code or _model_fields()),
        "dataset": Field(
            "Dataset", example=f"such as {such_as}; leave empty for one input", suggestions=datasets
        ),
        "cap": Field("Cap in USD"),
    }

    def submit(*values: str) -> tuple[ArmAnswers, Columns | None]:
        typed: dict[str, Any] = dict(zip(fields, map(str.strip, values), strict=True))
        code = own and OwnCode(own.runner, **{name: typed.pop(name) for name in of_own_code})
        arm = ArmAnswers(**typed, own=code)
        return arm, check_arm(root, arm)

    answers = vars(so_far) | (vars(own) if own else {})
    filled = [replace(field, value=answers[name]) for name, field in fields.items()]
    return Form(_FIRST_PAGE, filled, submit)


def _model_fields() -> dict[str, Field]:
    return {
        "runner": Field("Runner", choices=model_runners()),
        "model": Field("Model", example=f"{EXAMPLE_MODEL}; leave empty for the local runner"),
        "base_url": Field("Base URL", example="optional, such as http://127.0.0.1:11434/v1"),
        "price": Field("Price", example="optional: USD per million tokens in, out"),
        "max_tokens": Field("Max tokens", example="optional: the longest reply to allow"),
        "system": Field("System prompt", example="its text, or the path of a file"),
    }


def _own_code_fields(runner: OwnRunner) -> dict[str, Field]:
    return {
        "named": _OWN_CODE[runner][1],
        **(_OF_A_SERVICE if runner == "http" else {}),
        "max_run_usd": Field(
            "USD per run", example="the most that one run can cost; 0 if it is free"
        ),
    }


def _one_input_form(save: Callable[[CaseAnswers], FirstScenario]) -> Form[FirstScenario]:
    intro = "You need no rule yet. You can read and label replies first, and make one from them."
    fields = [
        Field("User prompt", example="the message to send, or the path of a file"),
        Field("A good reply", choices=[NO_RULE, *RULES, ANSWER]),
        Field("this text", example="only for a rule, such as: sorry"),
    ]
    return Form(_SECOND_PAGE, fields, lambda *x: save(CaseAnswers(*map(str.strip, x))), intro)
