"""Adds a case, a grader or a judge to the selected scenario."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from workbench.common.text import one_line, shown
from workbench.evidence.design import BASELINE
from workbench.investigation.authoring.answers import (
    FIELDS,
    GRADERS,
    NO_RULE,
    CaseAnswers,
    add_grader_to,
    add_judge_to,
    add_new_case,
    fields_in,
)
from workbench.investigation.authoring.columns import (
    Columns,
    columns_of,
    dataset_files,
    only_dataset,
    read_columns,
)
from workbench.investigation.authoring.offers import offer_grader, tokens_for_json
from workbench.scenario.model import Scenario
from workbench.scenario.rows.reading import column_name
from workbench.scenario.runner_table import model_runners
from workbench.scenario.writing.new_files import case_file
from workbench.store import runs, search
from workbench.store.database import Store
from workbench.tui.actions import selection
from workbench.tui.actions.case_forms import ask_about_rows, rule_fields
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form, Picker
from workbench.tui.theme import text

_TEXT = Field("this text", example="such as sorry")
_NAME_AND_KIND = [
    Field("Name", example="optional"),
    Field("Kind", choices=["regression", "target", "compare"]),
]
_KINDS = "A target case shows the defect to fix. A regression case must not get worse."
_REPLIES_LOOKED_AT = 30


async def add_case(app: BaseApp) -> None:
    scenario = await selection.scenario(app)
    intro = f"It is added to {shown(case_file(scenario))}. Findings that rest on it go stale."
    # Each asks its questions, and gives the name of the case that it saved.
    choices: list[tuple[str, Callable[[], Awaitable[str | None]]]] = [
        ("a case on one input", partial(_add_one_input, app, scenario, intro)),
        ("a case on a file of rows", partial(_add_dataset, app, scenario, intro)),
    ]
    for what, add in (("a grader", _add_grader), ("a judge", _add_judge)):
        for name in scenario.written_cases:
            label = f"{what} for {one_line(name)}"
            choices.append((label, partial(add, app, scenario, name, intro)))
    picker = Picker("Add what?", [(text(label), add) for label, add in choices])
    if (chosen := await app.push_screen_wait(picker)) and (case := await chosen()):
        app.reload()
        regrade = (
            "Regrade (ctrl+p) regrades the stored runs, and "
            if case in scenario.written_cases
            else ""
        )
        app.say(f"Saved the case {case}. Now {regrade}t tests it.")


async def _add_one_input(app: BaseApp, scenario: Scenario, intro: str) -> str | None:
    fields = [
        *_NAME_AND_KIND,
        Field("User prompt", example="the message to send"),
        Field("A good reply", choices=[*GRADERS, NO_RULE]),
        _TEXT,
    ]

    def submit(*values: str) -> str:
        name, kind, *answers = map(str.strip, values)
        return add_new_case(scenario, name, kind, None, CaseAnswers(*answers))

    return await app.push_screen_wait(Form("New case", fields, submit, f"{_KINDS} {intro}"))


async def _add_dataset(app: BaseApp, scenario: Scenario, intro: str) -> str | None:
    root = scenario.root
    file = Field("Dataset", only_dataset(root), "a file of rows", suggestions=dataset_files(root))

    def submit(dataset: str, name: str, kind: str) -> tuple[str, str, Columns]:
        return name.strip(), kind, read_columns(root, dataset.strip())

    form = Form("New case (1 of 2)", [file, *_NAME_AND_KIND], submit, f"{_KINDS} {intro}", "Go on")
    if not (first := await app.push_screen_wait(form)):
        return None
    name, kind, columns = first

    def save(answers: CaseAnswers) -> tuple[str, str]:
        case = add_new_case(scenario, name, kind, columns, answers)
        return case, _lack_of_room(scenario, columns, answers)

    system = scenario.arms[BASELINE].system
    saved = await ask_about_rows(app, "New case (2 of 2)", columns, system, GRADERS, save)
    case, warning = saved or (None, "")
    if warning:
        app.say(warning, "error")
    return case


async def _add_grader(app: BaseApp, scenario: Scenario, case: str, intro: str) -> str | None:
    rows = [each for each in scenario.cases if each.written_name == case]
    fields = [Field("A good reply", choices=GRADERS), _TEXT]
    if columns := await asyncio.to_thread(columns_of, rows):
        batch = app.shown.batch
        replies = await app.in_store(partial(_some_replies, batch.id)) if batch else []
        wording = "\n".join(scenario.arms[BASELINE].texts(rows[0]))
        offered = offer_grader(columns, wording, "", replies)
        graded = set(map(column_name, rows[0].names_in_graders))
        if graded.issuperset(fields_in(offered.text, columns).values()):
            offered = CaseAnswers(wording, NO_RULE, "")
        fields = rule_fields(columns, offered, GRADERS)
        intro = f"{intro} {_lack_of_room(scenario, columns, offered)}"

    def submit(choice: str, typed: str) -> str:
        return add_grader_to(scenario, case, choice, typed, columns)

    return await app.push_screen_wait(Form(f"Grader for {case}", fields, submit, intro))


def _some_replies(batch: int, store: Store) -> list[str]:
    found = search.find(store, search.Filter(batch), _REPLIES_LOOKED_AT)
    return [runs.get(store, each.id).reply for each in found]


def _lack_of_room(scenario: Scenario, columns: Columns, answers: CaseAnswers) -> str:
    """A warning if the reply limit would cut a right reply's JSON short, or else ""."""
    limit = scenario.arms[BASELINE].settings.model_keys.max_tokens
    if not limit or answers.rule != FIELDS:
        return ""
    needed = tokens_for_json(columns, fields_in(answers.text, columns))
    warning = f"A right reply can take about {needed} tokens, so raise max_tokens from {limit}."
    return warning if limit < needed else ""


async def _add_judge(app: BaseApp, scenario: Scenario, case: str, intro: str) -> str | None:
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
    return await app.push_screen_wait(Form(f"Judge for {case}", fields, submit, f"{what} {intro}"))
