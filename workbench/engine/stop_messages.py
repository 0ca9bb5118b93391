"""Why a batch stopped short, and what would let it go on."""

import shlex
from dataclasses import replace
from decimal import ROUND_CEILING, Decimal
from pathlib import Path

from workbench.common.money import usd
from workbench.common.next_steps import Advice, NextStep
from workbench.common.places import NOTEBOOK, STORE
from workbench.common.secrets import Secrets
from workbench.common.text import count, one_line, shown
from workbench.engine.file_watch import FileChanged
from workbench.engine.grading import GraderError
from workbench.engine.setup import Setup
from workbench.engine.spender import NoRoom
from workbench.runners.base import RunError
from workbench.store.batches import GATE, Batch

_CENT = Decimal("0.01")


def interrupted(batch: Batch) -> Advice:
    return _resume(batch, f"Stopped by hand after {_runs(batch)}.", "{Doing} continues.")


def too_few_stored(batch: Batch) -> Advice:
    return _resume(batch, "The stored runs are too few for an answer.", "{Doing} adds more.")


def on_errors(batch: Batch, error: RunError, secrets: Secrets, arm: str | None) -> Advice:
    cause = one_line(secrets.in_errors.hide(error.message), 600)
    if isinstance(error, GraderError):
        said = f"{_because(batch)} a grader keeps breaking."
        then = "The replies are stored: mend it, then {doing} grades them and goes on."
    else:
        said, cause = f"Stopped on errors after {_runs(batch)}.", f"{cause.rstrip('.')}."
        then = "{Doing} tries again; if the fix changes what is sent, or where, start a new batch."
        if arm in batch.design.grid:
            said = f"Stopped on errors in the cell `{arm}` after {_runs(batch)}."
            then = "{Doing} tries again. Or mend or remove it, and measure: stored runs are reused."
    kept = _resume(batch, f"{said} The error is kept with the runs.", then)
    return replace(_resume(batch, f"{said} {cause}", then), to_commit=kept.text)


def on_a_void_test(batch: Batch) -> Advice:
    said = f"{_because(batch)} the test is void, for the reason that the warning gives."
    return _resume(batch, said, "Mend that. If later runs may differ, {doing} tries a few more.")


def at_its_end(batch: Batch) -> Advice:
    return Advice(f"Stopped after {_runs(batch)}.")


def void_at_its_end(batch: Batch) -> Advice:
    said = at_its_end(batch)
    return Advice(f"{said} The test is void, for the reason that the warning gives.")


def on_a_changed_file(batch: Batch, setup: Setup, changed: FileChanged) -> Advice:
    file = setup.scenario.name_of(changed.path)
    if changed.restless:
        said = "keeps being rewritten, so nothing that uses it can be trusted."
        then = "Stop what writes it, then {doing} goes on."
    elif changed.by_graders:
        said = "changed, and a grader uses it. The replies are stored:"
        then = "put it back or finish your edit, then {doing} grades them and goes on."
    else:
        said = (
            "changed, so new runs would test something else. Runs that may have seen the change "
            "do not count."
        )
        then = "Put it back, then {doing} goes on; or start a new batch."
    return _resume(batch, f"{_because(batch)} {file} {said}", then)


def on_a_moved_folder(batch: Batch, folder: Path) -> Advice:
    said = f"{_because(batch)} its folder was moved to {folder}."
    return _resume(batch, said, "{Doing} goes on from there.")


def on_a_deleted_store(batch: Batch) -> Advice:
    said = f"{_because(batch)} {STORE} was deleted, and the stored runs with it."
    return Advice(f"{said} Start a new batch.")


def at_the_cap(batch: Batch, setup: Setup, no_room: NoRoom, runs_left: tuple[int, int]) -> Advice:
    fewest, most = (max(runs, 1) for runs in runs_left)
    more = count(most, "more run") if fewest == most else f"{fewest} to {most} more runs"
    file, cap = shown(setup.scenario.file), no_room.limit.cap
    whose = no_room.limit.whose
    if no_room.in_runs or cap.usd is None:
        said = f"Stopped at the cap of {count(cap.runs or 0, 'run')}. Finishing takes {more}:"
        if whose == "batch":
            return Advice(f"{said} a higher `budget_runs`.")
        return Advice(said, NextStep("topup", "{how}.", file, runs=most))

    notional = setup.resources.notional
    left, spend = no_room.limit.left, batch.spend
    each = spend.cost / spend.runs if spend.runs else no_room.needed
    # The last run needs room for its worst case, whatever it then costs.
    to_finish = each * (most - 1) + no_room.needed
    over = cap.passed_by(no_room.limit.spend)
    top_up = max(to_finish - left + over, _CENT).quantize(_CENT, ROUND_CEILING)
    cost = usd(each * most, notional)
    if fewest != most:
        cost = f"{usd(each * fewest)} to {cost}"
    which = "the investigation's cap" if whose == "investigation" else "the cap"
    state = f"{usd(left)} of {usd(cap.usd, notional)} is left"
    if over:
        state = f"{usd(over)} more than {usd(cap.usd, notional)} is spent"
    # Runs that were refused before their first call say nothing of what one costs.
    estimate = f"about {cost}" if each else "whose cost is not known yet"
    said = (
        f"Stopped at {which}: {state}, and the next call may cost "
        f"{usd(no_room.needed, notional)}. Finishing takes {more}, {estimate}."
    )
    book = shown(setup.scenario.root / NOTEBOOK)
    if batch.own_budget:  # It is started again, and not resumed.
        given = setup.specification.options.budget_usd
        by_flag = given and Decimal(given) == cap.usd and batch.command == GATE
        how = "`--budget-usd`" if by_flag else "`budget_usd`"
        if whose == "investigation":
            how = f"it with `{shlex.join(['workbench', 'topup', book, str(top_up)])}`"
        return Advice(f"{said} Raise {how}.")
    if whose == "batch":
        higher = (cap.usd + top_up).quantize(_CENT, ROUND_CEILING)
        return Advice(said, NextStep("resume", "To go on: {how}.", batch.name, str(higher)))
    # A scenario and its investigation often have the same cap, and so run out together.
    short = {whose, *(other.whose for other in no_room.others if other.left < to_finish)}
    if "investigation" not in short:
        return Advice(said, NextStep("topup", "To go on: {how}.", file, str(top_up)))
    also = file if "scenario" in short else None
    if also:
        other = "scenario" if whose == "investigation" else "investigation"
        said += f" The {other}'s cap is too low for that as well."
    return Advice(said, NextStep("topup", "To go on: {how}.", book, str(top_up), also=also))


def _resume(batch: Batch, said: str, then: str) -> Advice:
    if batch.ends_with_its_call:
        return Advice(f"{said} To try once more, call it again from Python.")
    return Advice(said, NextStep("resume", then, batch.name))


def _because(batch: Batch) -> str:
    return f"Stopped after {_runs(batch)}, because"


def _runs(batch: Batch) -> str:
    return count(batch.spend.runs, "run")
