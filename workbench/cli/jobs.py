"""Runs batches in this process: warnings first, then progress, then the results."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from workbench.cli.output import print_json, print_lines, say
from workbench.cli.watch import watched
from workbench.common.errors import Exit
from workbench.common.money import ZERO, usd
from workbench.common.places import find_root
from workbench.common.text import shown
from workbench.investigation.running.job import Job, holding, run_in_turn
from workbench.investigation.running.pending import Pending
from workbench.procedures.race.result import read_race
from workbench.procedures.result import BatchResult
from workbench.report.as_json import batch_json
from workbench.report.breakdown.tables import Asked, Breakdowns, read_breakdowns
from workbench.report.race import race_json
from workbench.store.database import Store

Explained = tuple[BatchResult, Breakdowns]  # A result, and where its datasets fail.


def check(pending: Sequence[Pending], quiet: bool) -> None:
    """Refuses what cannot work, and warns of what may mislead. Nothing is spent."""
    said: list[str] = []
    for each in pending:
        asyncio.run(each.check())
        # The rivals of a race have most of their warnings in common.
        repeats = said if each.procedure.race else []
        warn((warning for warning in each.warnings if warning not in repeats), quiet)
        said += each.warnings
    rivals = [each.setup.budget.own_cap.usd for each in pending if each.procedure.race]
    if most := sum(filter(None, rivals), ZERO):
        warn([f"`--budget-usd` caps each rival, so the race may spend up to {usd(most)}."], quiet)


def carry_out(pending: Sequence[Pending], quiet: bool, *, queue: bool = False) -> list[BatchResult]:
    check(pending, quiet)
    return run_checked(pending, quiet, queue=queue)


def run_checked(
    pending: Sequence[Pending], quiet: bool, *, queue: bool = False
) -> list[BatchResult]:
    with holding(pending) as jobs:
        asyncio.run(watched(jobs, run_in_turn(jobs, queue=queue), quiet))
        if not quiet:
            for job in jobs:
                _warn_afterwards(job)
        for job in jobs:
            for message in job.deliver():
                say(message)
        return [job.result for job in jobs]


def explained(root: Path, results: Sequence[BatchResult], asked: Asked) -> list[Explained]:
    """Pairs each result with where its datasets fail."""
    with closing(Store(root, create=False)) as store:
        return [(result, read_breakdowns(store, result, asked)) for result in results]


def show(results: Sequence[Explained], as_json: bool, quiet: bool) -> Exit:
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


def warn(messages: Iterable[str], quiet: bool) -> None:
    if not quiet:
        for message in messages:
            say(f"Warning: {message}")


def _warn_afterwards(job: Job) -> None:
    batch, said = job.now, job.pending.warnings
    warn((each for each in batch.result.warnings if each not in said), quiet=False)
    if batch.unfinished and find_root(Path.cwd()) != job.store.root:
        say(f"To resume {batch.name}, change to {shown(job.store.root)} first.")
