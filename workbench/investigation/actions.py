"""What a person does to an investigation, from the command line or the app."""

from decimal import Decimal, InvalidOperation
from pathlib import Path

from workbench.common import limits
from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis, Note, SetAside, TopUp, now
from workbench.scenario.model import Scenario
from workbench.store import batches
from workbench.store.batches import Batch, StopRequest
from workbench.store.database import Store


def add_hypothesis(claim: str, scenario: Scenario) -> Hypothesis:
    claim, file = _said(claim, "claim"), name_within(scenario.root, scenario.file)
    return notebook.append(
        scenario.root, lambda book: Hypothesis(id=book.next_id(), claim=claim, scenario=file)
    )


def add_note(
    root: Path, name: str | None, text: str, run: str | None = None, quote: str | None = None
) -> Note:
    hypothesis = None if name is None else notebook.read(root).find(name).id
    note = Note(hypothesis=hypothesis, text=_said(text, "note"), run=run, quote=quote, at=now())
    return notebook.append(root, note)


def set_aside(root: Path, name: str, reason: str) -> SetAside:
    hypothesis = notebook.read(root).find(name).id
    entry = SetAside(hypothesis=hypothesis, reason=_said(reason, "reason"), at=now())
    return notebook.append(root, entry)


def top_up(scenario: Scenario, usd: Decimal, runs: int = 0) -> TopUp:
    if not usd and not runs:
        raise InputError("That top-up adds nothing. Give an amount above zero.")
    if scenario.capped_per_batch:
        raise scenario.error("it has no total cap. Use `workbench resume --budget-usd USD`.")
    for key, amount in (("budget_usd", usd), ("budget_runs", runs)):
        if amount and getattr(scenario.experiment, key) is None:
            raise scenario.error(f"there is no `{key}` to top up. Set one in the file.")
    return notebook.append(scenario.root, TopUp(scenario=scenario.id, usd=usd, runs=runs, at=now()))


def request_stop(store: Store, batch: Batch, how: StopRequest) -> None:
    batches.update(store, batch.id, stop_requested=how)


def parse_usd(text: str) -> Decimal:
    try:
        amount = Decimal(text.strip().removeprefix("$"))
        if 0 <= amount <= limits.USD:
            return amount + 0  # Writes 1e2 as 100, and rounds away absurd precision.
    except InvalidOperation:
        pass
    raise InputError(f"`{text}` is not an amount from 0 to {limits.USD:,}. Write it like 2.50.")


def _said(text: str, what: str) -> str:
    if not text.strip():
        raise InputError(f"The {what} is empty. Write a few words.")
    return text.strip().encode(errors="replace").decode()
