"""Adding a grader or a case to the selected scenario."""

from functools import partial

from workbench.common.text import one_line, shown
from workbench.investigation.authoring.answers import (
    GRADERS,
    NO_RULE,
    add_grader_to,
    add_new_case,
    dataset_files,
)
from workbench.scenario.model import Scenario
from workbench.scenario.writing.new_files import case_file
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Picker
from workbench.tui.screens.form import Field, Form
from workbench.tui.theme import text

_TEXT = Field("this text", example="such as sorry, or {{expected}} for a column")


async def add(app: BaseApp) -> None:
    scenario = await selection.scenario(app)
    intro = f"It is added to {shown(case_file(scenario))}. Findings that rest on it go stale."
    choices = [(text("a case, on another input or dataset"), _case_form(scenario, intro))]
    for name in scenario.written_cases:
        fields = [Field("A good reply", choices=GRADERS), _TEXT]
        form = Form(f"Grader for {name}", fields, partial(add_grader_to, scenario, name), intro)
        choices.append((text(f"a grader for {one_line(name)}"), form))
    if not (chosen := await app.push_screen_wait(Picker("Add what?", choices))):
        return
    if case := await app.push_screen_wait(chosen):
        app.reload()
        regrade = "g regrades the stored runs, and " if case in scenario.written_cases else ""
        app.say(f"Saved the case {case}. Now {regrade}t tests it.")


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

    return Form("New case", fields, submit, f"{kinds} {intro}")
