"""Why a batch stopped short, and what would let it go on."""

import shlex
from decimal import ROUND_CEILING, Decimal
from pathlib import Path

from workbench.common.money import usd
from workbench.common.places import STORE, name_within
from workbench.common.text import count, one_line, shown
from workbench.engine.file_watch import FileChanged
from workbench.engine.setup import Setup
from workbench.engine.spender import NoRoom
from workbench.engine.worker import GraderError
from workbench.runners.base import RunError
from workbench.store.batches import Batch

_CENT = Decimal("0.01")


def interrupted(batch: Batch) -> str:
    return f"Stopped by hand after {_runs(batch)}. `workbench resume {batch.name}` continues."


def too_few_stored(batch: Batch) -> str:
    return f"The stored runs are too few for an answer. `workbench resume {batch.name}` adds more."


def on_errors(batch: Batch, error: RunError) -> str:
    cause = one_line(error.message, 600)
    if isinstance(error, GraderError):
        return (
            f"Stopped after {_runs(batch)}, because a grader keeps breaking. {cause} The replies "
            f"are stored: mend it, then `workbench resume {batch.name}` grades them and goes on."
        )
    return (
        f"Stopped on errors after {_runs(batch)}. {cause.rstrip('.')}. `workbench resume "
        f"{batch.name}` tries again; if the fix changes what is sent, or where, start a new batch."
    )


def on_a_changed_file(batch: Batch, setup: Setup, changed: FileChanged) -> str:
    file = name_within(setup.scenario.root, setup.scenario.in_checkout(changed.path))
    stopped, resume = f"Stopped after {_runs(batch)}, because", f"`workbench resume {batch.name}`"
    if changed.restless:
        return (
            f"{stopped} {file} keeps being rewritten, so nothing that uses it can be trusted. "
            f"Stop what writes it, then {resume} goes on."
        )
    if changed.by_graders:
        return (
            f"{stopped} {file} changed, and a grader uses it. The replies are stored: put it back "
            f"or finish your edit, then {resume} grades them and goes on."
        )
    return (
        f"{stopped} {file} changed, so new runs would test something else. Runs that may have seen "
        f"the change do not count. Put it back, then {resume} goes on; or start a new batch."
    )


def on_a_moved_folder(batch: Batch, folder: Path) -> str:
    return (
        f"Stopped after {_runs(batch)}, because its folder was moved to {folder}. "
        f"`workbench resume {batch.name}` goes on from there."
    )


def on_a_deleted_store(batch: Batch) -> str:
    return (
        f"Stopped after {_runs(batch)}, because {STORE} was deleted, and the stored runs with it. "
        "Start a new batch."
    )


def at_the_cap(batch: Batch, setup: Setup, no_room: NoRoom, runs_left: tuple[int, int]) -> str:
    fewest, most = (max(runs, 1) for runs in runs_left)
    more = count(most, "more run") if fewest == most else f"{fewest} to {most} more runs"
    file, cap = shlex.quote(shown(setup.scenario.file)), no_room.cap
    if no_room.in_runs or cap.usd is None:
        if no_room.whose == "batch":
            fix = "a higher `budget_runs`"
        else:
            fix = f"`workbench topup {file} 0 --runs {most} --resume`"
        return (
            f"Stopped at the cap of {count(cap.runs or 0, 'run')}. Finishing takes {more}: {fix}."
        )

    notional = setup.resources.notional
    left, spend = cap.left(no_room.spend), batch.spend
    each = spend.cost / spend.runs if spend.runs else no_room.needed
    # The last run needs room for its worst case, whatever it then costs.
    short = each * (most - 1) + no_room.needed - left
    top_up = max(short, _CENT).quantize(_CENT, ROUND_CEILING)
    fix = f"workbench topup {file} {top_up} --resume"
    if no_room.whose == "batch":
        higher = (cap.usd + top_up).quantize(_CENT, ROUND_CEILING)
        fix = f"workbench resume {batch.name} --budget-usd {higher}"
    cost = usd(each * most, notional)
    if fewest != most:
        cost = f"{usd(each * fewest)} to {cost}"
    advice = "Raise `budget_usd`" if batch.own_budget else f"To go on: `{fix}`"
    return (
        f"Stopped at the cap: {usd(left)} of {usd(cap.usd, notional)} is left, and the next "
        f"call may cost {usd(no_room.needed, notional)}. Finishing takes {more}, about "
        f"{cost}. {advice}."
    )


def _runs(batch: Batch) -> str:
    return count(batch.spend.runs, "run")
