"""Making a case of one row of a dataset, or of a slice."""

import asyncio
from collections.abc import Callable
from functools import partial

from workbench.common.errors import InputError
from workbench.common.text import one_line
from workbench.investigation.authoring import answers
from workbench.notebook.entries import Hypothesis
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store.batches import Batch
from workbench.store.input_rows import InputRow
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.form import Field, Form


async def row_as_case(app: BaseApp, batch: Batch, case: str, row: InputRow) -> Hypothesis | None:
    scenario = await scenario_of(app, batch)
    write = partial(answers.row_as_case, scenario, case, row.name)
    return await ask_for_claim(app, scenario, "row", f"“{one_line(row.text, 50)}”", write)


async def slice_as_case(
    app: BaseApp, batch: Batch, case: str, column: str, value: str
) -> Hypothesis | None:
    scenario = await scenario_of(app, batch)
    write = partial(answers.slice_as_case, scenario, case, column, value)
    return await ask_for_claim(
        app, scenario, "slice", f"rows whose {column} is {one_line(value, 40)}", write
    )


async def scenario_of(app: BaseApp, batch: Batch) -> Scenario:
    if app.shown.leads.change:
        raise InputError(
            "The gate's arms are two commits, which a case cannot hold. On the main screen, press "
            "h to make a hypothesis of a worse case, test that, and make the case from its rows."
        )
    return await asyncio.to_thread(load_scenario, app.root / batch.file)


async def ask_for_claim(
    app: BaseApp, scenario: Scenario, what: str, subject: str, write: Callable[[str], Hypothesis]
) -> Hypothesis | None:
    claim = "The change helps on" if len(scenario.arms) > 1 else "Some replies fail on"
    intro = (
        f"Writes a scenario that extends {scenario.file.name}, with this {what} as its only case "
        "and the same cap again, and adds a hypothesis. No finding goes stale, and nothing is "
        f"run. The {what} was chosen after its results were seen, so test it on fresh runs."
    )
    form = Form(f"Case from this {what}", [Field("Claim", f"{claim} {subject}")], write, intro)
    if added := await app.push_screen_wait(form):
        app.say(f"Wrote {added.scenario}. Press t to test {added.id} on fresh runs.")
    return added
