"""Runs batches in this process, and prints their results."""

import asyncio
from collections.abc import Awaitable, Sequence
from functools import partial
from pathlib import Path

from workbench.cli.exports import Exports
from workbench.cli.output import print_json, print_lines, say
from workbench.cli.watch import watched
from workbench.common.errors import Exit
from workbench.common.places import find_root
from workbench.common.text import shown
from workbench.engine import warnings
from workbench.engine.calibration import Calibration
from workbench.engine.examples import refuse_unsound_graders
from workbench.engine.experiment import Experiment
from workbench.engine.job import Job, check_ready, started
from workbench.engine.setup import Setup
from workbench.engine.strategy import Strategy
from workbench.report.as_json import batch_json
from workbench.report.result import BatchResult
from workbench.store import batches
from workbench.store.database import Store


def get_ready(setup: Setup, quiet: bool, *, examples: bool = True) -> None:
    check_ready(setup)
    if examples:
        asyncio.run(refuse_unsound_graders(setup))
    warn(warnings.before(setup), quiet)


def run_setup(command: str, setup: Setup, quiet: bool) -> BatchResult:
    get_ready(setup, quiet, examples=command != "calibrate")
    with started(Store(setup.scenario.root), setup, command) as job:
        return run_jobs([job], quiet)[0]


def run_jobs(jobs: Sequence[Job], quiet: bool, *, queue: bool = False) -> list[BatchResult]:
    """In turn. With `queue`, each also waits for earlier batches of other processes."""

    def my_turn(place: int) -> bool:
        job, ours = jobs[place], jobs[:place]
        if queue and any(each.id < job.batch.id for each in batches.running(job.store)):
            return False
        return not any(batches.get(each.store, each.batch.id).alive for each in ours)

    exports = [Exports(job) for job in jobs]
    turns = [
        job.run(_strategy_for(job), my_turn=partial(my_turn, place))
        for place, job in enumerate(jobs)
    ]
    results = run_watched(jobs, turns, quiet)
    for export, result in zip(exports, results, strict=True):
        export.write(result)
    if jobs[0].batch.command == "blame":
        from workbench.cli.blaming import keep_answer

        return list(map(keep_answer, jobs, results))
    return results


def run_watched(
    jobs: Sequence[Job], work: Sequence[Awaitable[BatchResult]], quiet: bool
) -> list[BatchResult]:
    results = asyncio.run(watched(jobs, work, quiet))
    for job, result in zip(jobs, results, strict=True):
        said = warnings.before(job.setup)
        warn([each for each in result.batch.result.warnings if each not in said], quiet)
        if result.batch.unfinished and not quiet and find_root(Path.cwd()) != job.store.root:
            say(f"To resume {result.batch.name}, change to {shown(job.store.root)} first.")
    return results


def show(results: Sequence[BatchResult], as_json: bool, quiet: bool) -> Exit:
    for result in results:
        if as_json and not quiet and result.batch.stop not in ("finished", "decided"):
            say(result.batch.result.why_stopped)
    if as_json:
        each = [batch_json(result) for result in results]
        print_json(each[0] if len(each) == 1 else each)
    else:
        from workbench.report.terminal import batch_lines

        print_lines([line for result in results for line in ("", *batch_lines(result))][1:])
    return Exit.worst(result.exit for result in results)


def warn(messages: Sequence[str], quiet: bool) -> None:
    for message in () if quiet else messages:
        say(f"Warning: {message}")


def _strategy_for(job: Job) -> Strategy:
    if job.batch.command == "blame":
        from workbench.engine.blame import Blame  # NumPy is slow to import.

        return Blame(job.store, job.batch.id, job.setup)
    kind = Calibration if job.batch.command == "calibrate" else Experiment
    return kind(job.store, job.batch.id, job.setup)
