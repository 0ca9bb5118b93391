"""Makes sure that this process has the file descriptors and threads for its runs in flight."""

import asyncio
import os
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from workbench.common import limits
from workbench.engine.setup import Setup

# For the store, imports, helper processes, and the pipes of a child that is being started.
_SPARE_DESCRIPTORS = 48
# A child's three pipes, the handle that waits for it, and the two ends of a file being copied.
_PER_PROGRAM = 6
# Two connections, to the program and to the provider, for each of a few calls made in parallel.
_PER_GATEWAY_RUN = 8


def runs_at_once(setup: Setup) -> int:
    """The batch's concurrency, or less if the limit on open files cannot be raised to fit it."""
    runners, wanted = setup.resources.all_runners, setup.concurrency
    # A runner keeps a connection open for each call that it has had in flight.
    per_run = sum(not runner.runs_program for runner in runners)
    graders = (grader for case in setup.scenario.cases for grader in case.graders)
    if any(each.runs_program for each in runners) or any(each.runs_program for each in graders):
        per_run += _PER_PROGRAM
    if any(slot.runner.makes_steps(slot.request) for slot in setup.resources.slots.values()):
        per_run += _PER_GATEWAY_RUN
    taken = len(os.listdir(Path("/dev/fd"))) + _SPARE_DESCRIPTORS  # noqa: PTH208
    allowed = _raise_limit(taken + wanted * per_run)
    return max(1, (allowed - taken) // per_run)


def _raise_limit(needed: int) -> int:
    """Returns how many of the needed descriptors may be open. Children inherit the limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return needed
    raised = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    with suppress(ValueError, OSError):  # macOS has a lower ceiling than the one that it reports.
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        return raised
    return soft


def give_every_run_a_thread() -> None:
    """Keeps slow graders from taking the threads that calls need, to look up a host or copy files.

    A run uses one thread at a time, and threads are only started when none is idle.
    """
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * limits.CONCURRENCY))
