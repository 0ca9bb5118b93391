"""What the commands that run batches do."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from workbench.cli.output import agrees, confirm, say
from workbench.cli.results import show_results
from workbench.cli.watch import run_watched
from workbench.common.errors import Exit, InputError
from workbench.engine.setup import Setup
from workbench.engine.specification import Options
from workbench.evidence.design import Rule
from workbench.investigation import actions
from workbench.investigation.planning.replayed_tools import tools_run_again
from workbench.investigation.running.orders import Order, RunHypotheses
from workbench.investigation.running.pending import Pending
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
    order: Order,
    as_json: bool,
    quiet: bool,
    *,
    queue: bool = False,
    by: list[str] | None = None,
    ask: bool = False,
    forecast: Callable[[Setup], str] | None = None,
) -> Exit:
    """Carries out any order, and prints its results as the command that began them would.

    With `ask`, the person must first agree to any replays that run an agent's tools. `forecast`
    gives what to say of each batch before it spends.
    """
    pending, asked = order.prepare(), RowsAsked(by or [])
    scenarios = [each.setup.scenario for each in pending]
    if by and any(scenario.grid for scenario in scenarios):
        raise InputError(
            "`--by` splits one cell of a [grid]. Leave it out, and afterwards run "
            "`workbench rows --arm CELL --by COLUMN`."
        )
    asked.check(column for scenario in scenarios for column in _columns_of(scenario))

    def before_spending() -> None:
        for each in pending:
            if forecast and not quiet:
                say(forecast(each.setup))
        if ask:
            _ask_before_replays(pending)

    try:
        results = run_watched(pending, quiet, queue=queue, once_checked=before_spending)
    except _Declined:
        confirm("Nothing was run.", {"runs": 0}, as_json)
        return Exit.NO_ANSWER
    return show_results(pending[0], results, asked, as_json, quiet)


class _Declined(Exception):
    """The person said no."""


def _ask_before_replays(pending: Sequence[Pending]) -> None:
    """Raises unless the replays may go ahead.

    A script may run a case with a recording, which somebody wrote down knowingly. A search makes
    its own replays, and several hundred of them.
    """
    if not (said := "\n".join(filter(None, (tools_run_again(each.setup) for each in pending)))):
        return
    if sys.stdin.isatty():
        if not agrees(f"{said}\nGo on?"):
            raise _Declined
    elif not any(each.setup.specification.own_replays for each in pending):
        say(said)
    else:
        raise InputError(f"{said} Nothing was run. Run this at a terminal, or add `--yes`.")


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
