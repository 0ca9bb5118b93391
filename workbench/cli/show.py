"""What `show` does: lists a batch's runs, or prints one run."""

import sys
from contextlib import closing

from workbench.cli.output import print_json, print_lines
from workbench.common.errors import InputError
from workbench.common.places import current_root
from workbench.investigation.labels import read_labelled
from workbench.investigation.run_record import read_run, run_named
from workbench.report.runs import batch_json, batch_lines, run_json, run_lines
from workbench.store import batches, grades, search
from workbench.store.database import Store


def show(name: str | None, everything: bool, as_json: bool) -> None:
    with closing(Store(current_root(), create=False)) as store:
        if name and "R" in name.upper():
            record = read_run(store, run_named(store, name))
            if as_json:
                print_json(run_json(record))
            else:
                print_lines(run_lines(record, everything))
        else:
            _show_batch(store, name, as_json)


def _show_batch(store: Store, name: str | None, as_json: bool) -> None:
    """Lists the runs of the named batch, or else of the latest."""
    every = [batches.named(store, name)] if name else batches.select(store)
    if not every:
        raise InputError("Nothing has been run here. Start with `workbench measure`.")
    batch = every[-1]
    found = search.find(store, search.Filter(batch.id), sys.maxsize)
    labelled = read_labelled(store, batch.id)
    held_back = search.held_back_runs(store, batch.id)
    if as_json:
        outcomes = {run.id: search.outcomes_of(store, run.id) for run in found}
        print_json(batch_json(batch, found, outcomes, labelled) | {"runs_held_back": held_back})
    else:
        failures = grades.failures_among_several(store, batch.id)
        print_lines(batch_lines(batch, found, labelled, held_back, failures))
