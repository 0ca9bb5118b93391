"""Runs a check that holds users' patterns, away from the event loop and within a time limit.

The `regex` package counts the whole process's CPU time against a pattern's limit, so in threads
one slow pattern would use up the time of every other. A check therefore gets a brief try in a
thread, which is enough for nearly all. If that runs out, it starts again in a process of its own.
"""

import asyncio
import os
import pickle
import sys
from collections.abc import Callable
from typing import TypeVar

from workbench.common import limits
from workbench.graders.base import GraderBroke
from workbench.sandbox.process import run_process
from workbench.sandbox.workspace import Workspace

Result = TypeVar("Result")

_BRIEF_SECONDS = 0.02
_IN_A_PROCESS = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
check, seconds = pickle.load(sys.stdin.buffer)
try:
    result = check(seconds)
except Exception as error:
    result = error
with open(sys.argv[1], "wb") as file:
    pickle.dump(result, file)
"""


class PatternRunner:
    """Runs one grader's patterns, so that slow ones hold up no other grader's."""

    def __init__(self) -> None:
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)

    async def run(self, check: Callable[[float], Result], workspace: Workspace) -> Result:
        """Calls `check` with the seconds that one pattern may take. Raises TimeoutError past them.

        `check` has to be something that `pickle` can send to another process.
        """
        try:
            return await asyncio.to_thread(check, _BRIEF_SECONDS)
        except TimeoutError:
            async with self._cores:
                return await _in_a_process(check, workspace)


async def _in_a_process(check: Callable[[float], Result], workspace: Workspace) -> Result:
    # Not in the outbox, where a confined program could leave a pickle of its own.
    asked, answer = workspace.scratch / "check.pickle", workspace.scratch / "result.pickle"
    asked.write_bytes(pickle.dumps(sys.path) + pickle.dumps((check, limits.PATTERN_SECONDS)))
    printed: list[str] = []
    code = await run_process(
        [sys.executable, "-P", "-c", _IN_A_PROCESS, str(answer)],
        cwd=workspace.scratch,
        env=os.environ,
        stdout=printed.append,
        stderr=printed.append,
        stdin=asked,
    )
    if code:
        last_line = "".join(printed).strip().rpartition("\n")[2]
        raise GraderBroke(f"The pattern's search broke (exit {code}). {last_line}".strip())
    result: Result | Exception = pickle.loads(answer.read_bytes())
    if isinstance(result, Exception):
        raise result
    return result
