"""The base of runners that start a program in the run's folder."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from workbench.common.money import ZERO
from workbench.common.text import one_line
from workbench.runners.base import Call, RunError, Runner, before_sending, could_not_start
from workbench.sandbox.isolation import NotIsolated, run_isolated
from workbench.sandbox.own_code import on_own_side
from workbench.sandbox.process import Sink, run_process, signal_in

_STDERR_KEPT = 2000


@dataclass
class Ended:
    code: int = 0
    stderr: str = ""  # Only its end.

    @property
    def signal(self) -> int:
        return signal_in(self.code)

    def __str__(self) -> str:
        """How the program ended, worded to follow its name."""
        how = f"was ended by signal {self.signal}" if self.signal else f"exited with {self.code}"
        return f"{how}: {self.last_line}." if self.last_line else f"{how}."

    @property
    def last_line(self) -> str:
        return one_line(self.stderr.strip().rpartition("\n")[2]).rstrip(".")


class ProgramRunner(Runner):
    runs_program = True

    async def run_program(
        self,
        call: Call,
        argv: Sequence[str],
        environment: Mapping[str, str],
        *,
        stdin: str,
        stdout: Sink,
        grace_s: float,
    ) -> Ended:
        """Runs a program in the run's folder, under bubblewrap if the scenario says `isolate`.

        If `stdout` raises RunError, the program is stopped and then the error is raised.
        """
        call = replace(call, isolate=call.isolate and not self.ignores_isolate)
        return await run_in_folder(call, argv, environment, stdin, stdout, grace_s)


async def run_in_folder(
    call: Call,
    argv: Sequence[str],
    environment: Mapping[str, str],
    stdin: str,
    stdout: Sink,
    grace_s: float,
    unconfined: Callable[..., Coroutine[None, None, int]] = run_process,
) -> Ended:
    """Runs a program in the run's folder, and under bubblewrap if `call.isolate`."""
    with before_sending(call.reply):
        folder = await asyncio.to_thread(lambda: call.workspace.folder)
        stdin_file = call.workspace.scratch / "prompt.txt"
        stdin_file.write_bytes(stdin.encode())
    if call.checkout:
        environment = on_own_side(environment, call.checkout)
    if call.request.replay:
        environment = {**environment, "WORKBENCH_REPLAY": "1"}
    ended = Ended()
    errors: list[RunError] = []

    def read_stdout(text: str) -> None:
        if errors:
            return
        try:
            stdout(text)
        except RunError as error:
            errors.append(error)
            deadline.reschedule(0)

    def read_stderr(text: str) -> None:
        ended.stderr = (ended.stderr + text)[-_STDERR_KEPT:]
        call.stderr(text)

    run = partial(unconfined, cwd=folder)
    if call.isolate:
        run = partial(run_isolated, workspace=call.workspace, network=True)
    call.reply.cost = None
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as deadline:
                ended.code = await run(
                    argv,
                    env=environment,
                    stdout=read_stdout,
                    stderr=read_stderr,
                    stdin=stdin_file,
                    grace_s=grace_s,
                )
    except NotIsolated as error:
        call.reply.cost = ZERO
        raise RunError(str(error), fatal=True) from None
    except OSError as error:  # From starting the process.
        call.reply.cost = ZERO
        raise could_not_start(error) from None
    if errors:
        raise errors[0]
    return ended
