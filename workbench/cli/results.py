"""Prints the results of batches, as text or as JSON."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from workbench.cli.output import print_json, print_lines, say
from workbench.common.errors import Exit
from workbench.procedures.presenting.breakdown.tables import Asked, Breakdowns, read_breakdowns
from workbench.procedures.race.result import read_race
from workbench.procedures.result import BatchResult
from workbench.report.as_json import batch_json
from workbench.report.race import race_json
from workbench.store.database import Store

Explained = tuple[BatchResult, Breakdowns]  # A result, and where its datasets fail.


def explained(root: Path, results: Sequence[BatchResult], asked: Asked) -> list[Explained]:
    """Pairs each result with where its datasets fail."""
    with closing(Store(root, create=False)) as store:
        return [(result, read_breakdowns(store, result, asked)) for result in results]


def show_results(results: Sequence[Explained], as_json: bool, quiet: bool) -> Exit:
    """Prints the results, and returns the most serious of their exit codes."""
    for result, _ in results:
        if as_json and not quiet and not result.batch.ran_to_its_end:
            say(result.batch.result.why_stopped)
    print_results(results, as_json)
    return Exit.worst(result.exit for result, _ in results)


def print_results(results: Sequence[Explained], as_json: bool) -> None:
    if as_json:
        each = [batch_json(*result) for result in results]
        print_json(each[0] if len(each) == 1 else each)
    else:
        from workbench.report.batch_terminal import batch_lines  # Rich is slow to import.

        for number, result in enumerate(results):
            if number:
                print()
            print_lines(batch_lines(*result))


def show_race(root: Path, uid: str, asked: Asked, as_json: bool, quiet: bool) -> Exit:
    with closing(Store(root, create=False)) as store:
        race = read_race(store, uid)
    if as_json:
        for batch in (rival.result.batch for rival in race.rivals):
            if not (quiet or batch.ran_to_its_end):
                say(f"{batch.hypothesis}: {batch.result.why_stopped}")
        results = explained(root, [rival.result for rival in race.rivals], asked)
        print_json(race_json(race, [batch_json(*each) for each in results]))
    else:
        from workbench.report.race_terminal import race_lines  # Rich is slow to import.

        print_lines(race_lines(race))
    return race.exit
