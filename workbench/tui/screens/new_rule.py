"""The forms that add a grader to a batch's scenario, and then grade its stored runs."""

import asyncio
from collections.abc import Callable
from typing import Any

from workbench.common.text import shown
from workbench.common.toml_writer import toml_lines
from workbench.investigation.authoring import answers
from workbench.investigation.running.regrade import Regrade
from workbench.procedures.table import procedure_of
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.writing import new_files as writing
from workbench.store.batches import Batch
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.form import Field, Form


async def ask_for_rule(app: BaseApp, batch: Batch, case: str, phrase: str, rule: str = "") -> bool:
    """Offers a rule on a phrase, for the input of `case`. Returns whether one was added."""

    def add(scenario: Scenario, phrase: str, rule: str, kind: str) -> str:
        return answers.add_rule(scenario, case, rule, phrase, kind)

    fields = [Field("Phrase", phrase), Field("A good reply", rule, choices=list(answers.RULES))]
    return await _ask(app, batch, case, fields, add)


async def ask_for_grader(app: BaseApp, batch: Batch, case: str, grader: dict[str, Any]) -> bool:
    """Offers a grader that is ready made."""
    written = toml_lines(grader).strip()

    def add(scenario: Scenario, kind: str) -> str:
        return answers.add_grader(scenario, case, grader, written, kind)

    return await _ask(app, batch, case, [], add, f"{written}\n")


async def _ask(
    app: BaseApp,
    batch: Batch,
    name: str,
    fields: list[Field],
    add: Callable[..., str],
    opening: str = "",
) -> bool:
    if batch.alive:
        app.say(f"{batch.name} is still running. Make the rule once it has ended.")
        return False
    procedure_of(batch).check_regradable(batch)
    scenario = await asyncio.to_thread(load_scenario, app.root / batch.file)
    case, file = scenario.only([name]).cases[0], shown(writing.case_file(scenario))
    does = f"Adds a case on the same {'rows' if case.row else 'input'} to the end of {file}"
    kind = "regression"
    if case.only_gathers:
        does, kind = f"Gives the case `{case.written_name}` in {file} its first grader", case.kind
    intro = (
        f"{opening}{does}, and grades the stored runs. No run is paid for. The result is "
        "exploratory."
    )
    kinds = Field("Kind of case", kind, choices=list(dict.fromkeys(["regression", "target", kind])))
    form = Form("New rule", [*fields, kinds], lambda *values: add(scenario, *values), intro)
    if added := await app.push_screen_wait(form):
        app.start(Regrade(scenario.file, batch.name))
    return bool(added)
