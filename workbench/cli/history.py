"""What `history` and `rows --against` do."""

from contextlib import closing
from pathlib import Path

from workbench.cli.output import print_json, print_parts
from workbench.cli.paging import Paging
from workbench.common.places import current_root
from workbench.common.text import shown
from workbench.investigation.history.against import arm_named, read_difference
from workbench.investigation.history.versions import read_history
from workbench.report.against import against_json, against_parts
from workbench.report.history import history_json, history_parts
from workbench.scenario.loading.load import load_scenario
from workbench.store import batches
from workbench.store.database import Store


def show_history(file: Path, paging: Paging, as_json: bool) -> None:
    scenario = load_scenario(file)
    with closing(Store(scenario.root, create=False)) as store:
        versions = read_history(store, scenario)
    if scenario.grid and not versions:
        raise scenario.error(
            "it has a [grid], whose cells have no history. `workbench rows BATCH` shows a grid's "
            'table, and `--against "BATCH:CELL"` compares two cells.'
        )
    if as_json:
        print_json(history_json(shown(file), versions), paging)
    else:
        print_parts(history_parts(shown(file), versions, paging.everything), paging)


def show_against(
    name: str | None, arm: str | None, against: str, paging: Paging, as_json: bool
) -> None:
    """Compares the named batch, or else the latest, with another."""
    with closing(Store(current_root(), create=False)) as store:
        before = arm_named(store, against)
        after = arm_named(store, name or batches.select(store)[-1].name, arm)
        for side in (before, after):
            batches.get(store, side.batch).refuse_if_alive()
        found = read_difference(store, before, after)
        if as_json:
            print_json(against_json(store, found), paging)
        else:
            print_parts(against_parts(store, found, paging.everything), paging)
