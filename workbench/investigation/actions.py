"""What a person does to an investigation, from the command line or the app."""

import asyncio
from contextlib import closing
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TextIO

from workbench.common import limits
from workbench.common.errors import InputError
from workbench.common.money import Cap
from workbench.common.places import NOTEBOOK, name_within
from workbench.common.text import shown
from workbench.engine.accounts import Spending, Trace
from workbench.engine.budget import cap_of
from workbench.engine.specification import Options
from workbench.investigation.state import Investigation
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis, Note, SetAside, TopUp, now, typed_text
from workbench.notebook.file import add_hypothesis
from workbench.procedures.measure import Measure
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store import batches
from workbench.store.batches import Batch, StopRequest
from workbench.store.database import Store


def add_note(
    root: Path, name: str | None, text: str, run: str | None = None, quote: str | None = None
) -> Note:
    hypothesis = None if name is None else notebook.read(root).find(name).id
    note = Note(
        hypothesis=hypothesis, text=typed_text(text, "note"), run=run, quote=quote, at=now()
    )
    return notebook.append(root, note)


def set_aside(root: Path, name: str, reason: str) -> SetAside:
    hypothesis = notebook.read(root).find(name).id
    entry = SetAside(hypothesis=hypothesis, reason=typed_text(reason, "reason"), at=now())
    return notebook.append(root, entry)


def top_up(scenario: Scenario, usd: Decimal, runs: int = 0, account: str | None = None) -> TopUp:
    """Raises the scenario's cap. A batch that ran under an earlier `id` names its own account."""
    if not usd and not runs:
        raise InputError("That top-up adds nothing. Give an amount above zero.")
    if scenario.capped_per_batch:
        raise scenario.error("it has no total cap. Use `workbench resume --budget-usd USD`.")
    for key, amount in (("budget_usd", usd), ("budget_runs", runs)):
        if amount and getattr(scenario.experiment, key) is None:
            raise scenario.error(f"there is no `{key}` to top up. Set one in the file.")
    return notebook.append(
        scenario.root, TopUp(scenario=account or scenario.id, usd=usd, runs=runs, at=now())
    )


def top_up_investigation(root: Path, usd: Decimal) -> TopUp:
    """Raises the investigation's cap. One that has none gets this amount as its cap."""
    if not usd:
        raise InputError("That top-up adds nothing. Give an amount above zero.")
    return notebook.append(root, TopUp(scenario=NOTEBOOK, usd=usd, at=now()))


def cap_after(topup: TopUp, scenario: Scenario) -> Cap:
    book = notebook.read(scenario.root)
    with closing(Store(scenario.root, create=False)) as store:
        names = Spending(store, book, scenario, Digests(scenario)).names
    return cap_of({topup.scenario, *names}, scenario.experiment, book)


def request_stop(store: Store, batch: Batch, how: StopRequest) -> None:
    batches.update(store, batch.id, stop_requested=how)


async def stop_batches(root: Path, name: str | None, how: StopRequest) -> list[Batch]:
    """Stops the named batch, or else all that run. Returns them as they were, once they end."""
    with closing(Store(root, create=False)) as store:
        chosen = [batches.named(store, name)] if name else batches.running(store)
        live = [each for each in chosen if each.alive]
        for each in live:
            request_stop(store, each, how)
        while any(batches.get(store, each.id).alive for each in live):
            await asyncio.sleep(0.05)
    return chosen


def add_claim(claim: str, file: Path) -> Hypothesis:
    """Adds a hypothesis, unless its scenario's runners or graders cannot work."""
    scenario = load_scenario(file)
    Measure().suited_to(scenario).set_up(scenario, Options())
    _refuse_a_name_that_moved(scenario)
    return add_hypothesis(claim, scenario)


def _refuse_a_name_that_moved(scenario: Scenario) -> None:
    """Refuses a new file under a renamed scenario's old name.

    It would take that scenario's spending, and so reset its cap.
    """
    book, file = notebook.read(scenario.root), name_within(scenario.root, scenario.file)
    if any(Path(each.scenario) == Path(file) for each in book.hypothesis):
        return
    for trace in (Trace.of_finding(finding, book) for finding in book.findings):
        if trace.account == file and trace.named_now not in (None, file):
            raise scenario.error(
                f"{trace.named_now} was tested under this name, so this file would take its "
                "spending and top-ups. Give this one another name."
            )


def open_report(investigation: Investigation, path: Path, encoding: str) -> TextIO:
    """Opens a file for a report, unless it is one that the investigation rests on."""
    used = {NOTEBOOK, *(name for each in investigation.standings for name in each.current.files)}
    if path.resolve() in {(investigation.root / name).resolve() for name in used}:
        raise InputError(
            f"{shown(path)} is part of the investigation. Name another file.", file=path
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("w", encoding=encoding, newline="")


def parse_usd(text: str) -> Decimal:
    try:
        amount = Decimal(text.strip().removeprefix("$"))
        if 0 <= amount <= limits.USD:
            return amount + 0  # Writes 1e2 as 100, and rounds away absurd precision.
    except InvalidOperation:
        pass
    typed = f"`{text}`" if text.strip() else "That"
    raise InputError(f"{typed} is not an amount from 0 to {limits.USD:,}. Write it like 2.50.")
