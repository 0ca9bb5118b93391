"""What `patterns` does: prints what sets a stored batch's failing runs apart."""

from contextlib import closing

from workbench.cli.output import print_json, print_parts
from workbench.common.errors import InputError
from workbench.common.places import current_root
from workbench.investigation.patterns.samples import Asked
from workbench.investigation.patterns.search import read_patterns
from workbench.report.patterns import patterns_json, patterns_parts
from workbench.store import batches
from workbench.store.database import Store


def show_patterns(name: str | None, asked: Asked, everything: bool, as_json: bool) -> None:
    with closing(Store(current_root(), create=False)) as store:
        if name:
            batch = batches.named(store, name)
        elif with_runs := [each for each in batches.select(store) if each.spend.runs]:
            batch = with_runs[-1]
        else:
            raise InputError("Nothing has been run here. Start with `workbench measure`.")
        found = read_patterns(store, batch, asked)
    if as_json:
        print_json(patterns_json(found))
    else:
        print_parts(patterns_parts(found, everything))
