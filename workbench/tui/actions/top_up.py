"""Raising the cap of a scenario, or of each rival in a race, and going on."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from workbench.common.errors import InputError
from workbench.common.money import ZERO
from workbench.investigation import actions
from workbench.investigation.running.reopening import Resume
from workbench.notebook.entries import TopUp
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store.batches import Batch
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.form import Field, Form

_USD, _RUNS = "USD to add", "Runs to add"


@dataclass(frozen=True)
class _Cap:
    scenario: Scenario
    account: str | None = None  # That of the batch, which may have run under an earlier `id`.

    @property
    def exists(self) -> bool:
        experiment = self.scenario.experiment
        return experiment.budget_usd is not None or experiment.budget_runs is not None

    def share(self, usd: Decimal, runs: int) -> tuple[Decimal, int]:
        """Of what was typed, the parts that this scenario has a cap on."""
        experiment = self.scenario.experiment
        return (
            ZERO if experiment.budget_usd is None else usd,
            0 if experiment.budget_runs is None else runs,
        )


async def ask(app: BaseApp) -> None:
    stopped = [batch for batch in app.shown.together if batch.stop == "budget"]
    if stopped:
        rivals = [batch for batch in app.shown.rivals if batch in stopped]
    else:  # Until a cap stops one of them, it is for all the rivals that are still in the race.
        rivals = [batch for batch in app.shown.rivals if not batch.ran_to_its_end]
    if rivals:
        caps = await asyncio.to_thread(_caps_of, app, rivals)
        title = f"Top up {', '.join(x.hypothesis or x.name for x in rivals)}"
    else:
        caps = [_Cap(await selection.scenario(app), stopped[0].account if stopped else None)]
        title = f"Top up {caps[0].scenario.id}"
    experiments = [cap.scenario.experiment for cap in caps]
    fields = []
    if any(each.budget_usd is not None for each in experiments):
        fields.append(Field(_USD, example="1.00"))
    if any(each.budget_runs is not None for each in experiments):
        fields.append(Field(_RUNS, example="20"))
    if not fields:
        raise caps[0].scenario.error("it has no cap to top up.")

    def submit(*values: str) -> list[TopUp]:
        typed = {field.label: value.strip() for field, value in zip(fields, values, strict=True)}
        dollars, runs = typed.get(_USD), typed.get(_RUNS) or "0"
        if not (runs.isdecimal() and len(runs) < 10):
            raise InputError(f"`{runs}` is not a number of runs. Write it like 20.")
        return _add(caps, actions.parse_usd(dollars) if dollars else ZERO, int(runs))

    if len(caps) > 1:
        intro = f"Each of these {len(caps)} rivals has its own cap, and gets the whole amount."
    elif stopped:
        intro = app.advising_keys(stopped[0].result.stop_advice)
    else:
        intro = "It is recorded in the notebook."
    if await app.push_screen_wait(Form(title, fields, submit, intro)) and stopped:
        app.start(Resume(app.root, stopped[0].name))


def _caps_of(app: BaseApp, rivals: Sequence[Batch]) -> list[_Cap]:
    """Rivals that spend from one account top it up once."""
    files = {batch.account: batch.file for batch in rivals}
    return [_Cap(load_scenario(app.root / file), account) for account, file in files.items()]


def _add(caps: Sequence[_Cap], usd: Decimal, runs: int) -> list[TopUp]:
    """Tops up all of them, or none if one that has a cap would get nothing."""
    capped = [cap for cap in caps if cap.exists]
    for cap in capped:
        if (usd or runs) and not any(cap.share(usd, runs)):
            raise cap.scenario.error("that adds nothing to its cap. Fill in both fields.")
    return [actions.top_up(x.scenario, *x.share(usd, runs), x.account) for x in capped]
