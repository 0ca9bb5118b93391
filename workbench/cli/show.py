"""What `show` does: lists a batch's runs, or prints one run."""

import sys
from contextlib import closing

from workbench.cli.output import WHOLE, fits, json_page, print_json, print_lines
from workbench.cli.paging import Paging
from workbench.common.errors import InputError, suggest
from workbench.common.places import current_root
from workbench.common.text import count
from workbench.investigation.labels import read_labelled
from workbench.investigation.run_record import RunRecord, batch_named, read_run, run_named
from workbench.report.runs import batch_json, batch_lines, outline_json, run_json, run_lines
from workbench.store import batches, grades, search
from workbench.store.database import Store


def show(
    name: str | None, step: int | None, paging: Paging, as_json: bool, arm: str | None = None
) -> None:
    with closing(Store(current_root(), create=False)) as store:
        if name and "R" in name.upper():
            _show_run(read_run(store, run_named(store, name)), step, paging, as_json)
        elif step:
            raise InputError("`--step` is for one run, as in `workbench show R12 --step 3`.")
        else:
            _show_batch(store, name, arm, paging, as_json)


def _show_run(record: RunRecord, step: int | None, paging: Paging, as_json: bool) -> None:
    steps = len(record.conversation)
    if step and step > steps:
        raise InputError(f"{record.name} has {count(steps, 'step')}, so there is no step {step}.")
    if not as_json:
        return print_lines(run_lines(record, paging.everything, step), paging)
    whole, limit = run_json(record, step), paging.limit
    if step or limit is None or fits(whole, limit):
        return print_json(whole, paging)
    # Each request repeats the conversation so far, which is what makes a long run large.
    page = json_page(outline_json(record), limit, paging)
    page["omitted"]["items"]["steps[].request"] = len(page["steps"])
    page["omitted"]["more"] += " `--step N` gives one step with its request."
    return print_json(page, WHOLE)


def _show_batch(
    store: Store, name: str | None, arm: str | None, paging: Paging, as_json: bool
) -> None:
    """Lists the runs of the named batch, or else of the latest."""
    every = [batch_named(store, name)] if name else batches.select(store)
    if not every:
        raise InputError("Nothing has been run here. Start with `workbench measure`.")
    batch = every[-1]
    if arm and arm not in (arms := batch.design.arms):
        raise InputError(f"{batch.name} has no arm `{arm}`. {suggest(arm, arms, 'arms')}")
    found = search.find(store, search.Filter(batch.id, arm=arm or ""), sys.maxsize)
    labelled = read_labelled(store, batch.id)
    held_back = search.held_back_runs(store, batch.id)
    if as_json:
        outcomes = {run.id: search.outcomes_of(store, run.id) for run in found}
        listing = batch_json(batch, found, outcomes, labelled)
        print_json(listing | {"runs_held_back": held_back}, paging)
    else:
        failures = grades.failures_among_several(store, batch.id)
        print_lines(batch_lines(batch, found, labelled, held_back, failures), paging)
