"""Runs batches in this process: doubts first, then progress."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path

from workbench.cli.output import say
from workbench.cli.watch import watched
from workbench.common.doubts import Doubt
from workbench.common.money import ZERO, usd
from workbench.common.places import find_root
from workbench.common.text import shown
from workbench.investigation.running.job import Job, holding, run_in_turn
from workbench.investigation.running.pending import Pending
from workbench.procedures.result import BatchResult


def check(pending: Sequence[Pending], quiet: bool) -> None:
    """Refuses what cannot work, and warns of what may mislead. Nothing is spent."""
    said: list[Doubt] = []
    for each in pending:
        asyncio.run(each.check())
        # The rivals of a race have most of their doubts in common.
        repeats = said if each.procedure.race else []
        warn((doubt for doubt in each.doubts if doubt not in repeats), quiet)
        said += each.doubts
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


def warn(messages: Iterable[Doubt | str], quiet: bool) -> None:
    if not quiet:
        for message in messages:
            say(f"Warning: {message}")


def _warn_afterwards(job: Job) -> None:
    batch, said = job.now, job.pending.doubts
    warn((each for each in batch.result.doubts if each not in said), quiet=False)
    if batch.unfinished and find_root(Path.cwd()) != job.store.root:
        say(f"To resume {batch.name}, change to {shown(job.store.root)} first.")
