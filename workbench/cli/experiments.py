"""What the commands that run batches do."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from workbench.cli.results import show_results
from workbench.cli.watch import run_watched
from workbench.common.errors import Exit
from workbench.engine.specification import Options
from workbench.evidence.design import Rule
from workbench.investigation import actions
from workbench.investigation.running.orders import Order, RunHypotheses
from workbench.investigation.state import read_investigation
from workbench.procedures.presenting.breakdown import RowsAsked
from workbench.scenario.model import Scenario


def options(
    runs: int | None,
    cases: list[str] | None,
    concurrency: int | None,
    rule: Rule | None = None,
    budget_usd: str | None = None,
    reuse_baseline: bool = False,
    *,
    fast: bool = False,
) -> Options:
    return Options(
        runs, cases or [], concurrency, rule, amount_of(budget_usd), reuse_baseline, fast=fast
    )


def run(
    order: Order, as_json: bool, quiet: bool, *, queue: bool = False, by: list[str] | None = None
) -> Exit:
    """Carries out any order, and prints its results as the command that began them would."""
    pending, asked = order.prepare(), RowsAsked(by or [])
    scenarios = [each.setup.scenario for each in pending]
    asked.check(column for scenario in scenarios for column in _columns_of(scenario))
    results = run_watched(pending, quiet, queue=queue)
    return show_results(pending[0], results, asked, as_json, quiet)


def _columns_of(scenario: Scenario) -> Iterator[str]:
    """The columns of its files of rows. A row that is run by itself has nothing to be split by."""
    sizes = Counter(case.group for case in scenario.cases)
    for case in scenario.cases:
        if case.row and (case.in_dataset or sizes[case.group] > 1):
            yield from case.row.cells


def amount_of(usd: str | None) -> str | None:
    return None if usd is None else str(actions.parse_usd(usd))


def run_demo(root: Path, as_json: bool) -> Exit:
    """The demo without the app."""
    from workbench.cli.reading import show_ledger, show_notebook  # Only the demo needs Rich here.

    names = [each.hypothesis.id for each in read_investigation(root).unsettled]
    results = run_watched(RunHypotheses(root, names).prepare(), quiet=False)
    show_notebook(root, as_json)
    if not as_json:
        print()
        show_ledger(root, as_json)
    return Exit.worst(result.exit for result in results)
