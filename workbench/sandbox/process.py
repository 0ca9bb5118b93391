"""Runs a child process so that it, and all it started, ends with the run."""

import asyncio
import codecs
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

Sink = Callable[[str], None]

# A shell script that starts the program beside a watcher, which reads a pipe from us. If we are
# killed outright the pipe closes, and the watcher kills the whole process group.
_RUN_WITH_WATCHER = """exec 3<&0
( { read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 & )
input=$1; shift
exec "$@" <"$input" 3<&-"""
DRAIN_SECONDS = 1.0
# The shell's exit codes for a program that never started, and the usual remedy.
NOT_RUN = {126: "could not be executed", 127: "was not found"}
WHERE_IT_RUNS = 'It runs in the run\'s folder: reach your files by "$WORKBENCH_SCENARIO_DIR/…".'


def signal_in(code: int) -> int:
    """The signal that ended a child, or 0. A shell reports one as 128 plus its number."""
    if 128 < code <= 128 + 64:
        return code - 128
    return max(-code, 0)


class _Child(asyncio.SubprocessProtocol):
    """Passes a child's output on as text, and notes when it exits and its pipes close."""

    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")
        self._streams = {1: (decoder("replace"), stdout), 2: (decoder("replace"), stderr)}
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        decoder, sink = self._streams[fd]
        sink(decoder.decode(data))

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdout: Sink,
    stderr: Sink,
    stdin: Path = Path(os.devnull),
    grace_s: float = 0.0,
) -> int:
    """Streams the child's output to the sinks and returns its exit code, negative for a signal.

    When cancelled, a child with `grace_s` gets SIGINT and then SIGTERM first, with that long each.
    """
    transport, child = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Child(stdout, stderr),
        *("/bin/sh", "-c", _RUN_WITH_WATCHER, "sh", str(stdin), *argv),
        cwd=cwd,
        env=env,
        start_new_session=True,
    )
    group = transport.get_pid()
    try:
        await child.exited.wait()
    finally:
        try:
            for polite in (signal.SIGINT, signal.SIGTERM):
                if grace_s and not child.exited.is_set():
                    signal_group(group, polite)
                    await _wait_at_most(child.exited, grace_s)
            signal_group(group, signal.SIGKILL)
            # A descendant that left the group can hold the pipes open for ever.
            await _wait_at_most(child.drained, DRAIN_SECONDS)
        finally:
            transport.close()
    code = transport.get_returncode()
    assert code is not None
    return code


def signal_group(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


async def _wait_at_most(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
