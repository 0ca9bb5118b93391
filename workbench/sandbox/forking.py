"""Runs one of our scripts in a process that is forked from a waiting Python, to spare its start."""

import asyncio
import codecs
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from workbench.sandbox.process import DRAIN_SECONDS, Sink, run_process, signal_group

# -P keeps a script's neighbours, such as json.py, from shadowing Python's own modules.
PYTHON = (sys.executable, "-P", "-B")
_SERVER = Path(__file__).with_name("fork_server.py")
# These variables differ from run to run. Python may read any other as it starts.
_PER_RUN = "WORKBENCH_"
_servers: dict[object, "ForkingPython"] = {}
_lives: set[asyncio.Task[Any]] = set()  # The loop holds its tasks only weakly.


async def run_forked(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdout: Sink,
    stderr: Sink,
    stdin: Path,
) -> int:
    """As `run_process`, for `PYTHON` and a script that has a `main` and a `prepare`."""
    code, arguments = None, argv[len(PYTHON) :]
    if _can_fork(env):
        own = {name: value for name, value in env.items() if name.startswith(_PER_RUN)}
        server = _server_for(arguments[0], {k: v for k, v in env.items() if k not in own})
        code = await server.run(request_for(arguments, cwd, stdin, own), stdout, stderr)
    if code is None:
        return await run_process(argv, cwd=cwd, env=env, stdout=stdout, stderr=stderr, stdin=stdin)
    return code


def request_for(argv: Sequence[str], cwd: Path, stdin: Path, own: Mapping[str, str]) -> bytes:
    """What a fork needs for a run. `own` has the variables that its server lacks."""
    return marshal.dumps([[*map(str, argv)], str(cwd), str(stdin), dict(own)])


def _can_fork(env: Mapping[str, str]) -> bool:
    """Whether a fork can stand in for a fresh Python.

    It cannot on macOS, where forking is unsafe, nor if Python is to import from the folder that it
    starts in.
    """
    folders = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    return sys.platform == "linux" and all(Path(each).is_absolute() for each in folders)


def _server_for(script: str, env: Mapping[str, str]) -> "ForkingPython":
    key = asyncio.get_running_loop(), script, tuple(env.items())
    if key not in _servers or not _servers[key].alive:
        _servers[key] = ForkingPython.start(PYTHON, [script], env)
        _servers[key].life.add_done_callback(lambda _: _servers.pop(key, None))
    return _servers[key]


class ForkingPython:
    """A process that serves as `fork_server.py` does. It ends with the event loop, or sooner."""

    life: asyncio.Task[Any]

    def __init__(self, requests: socket.socket, process: subprocess.Popen[bytes] | None) -> None:
        """Without a `process`, whoever started it also ends it."""
        self._requests, self._process = requests, process
        requests.setblocking(False)  # If it falls far behind, a fresh Python takes the run.

    @classmethod
    def start(cls, python: Sequence[str], script: Sequence[str], env: Mapping[str, str]) -> Self:
        """Starts a fork server. `script` is a file, and then the arguments of its `prepare`."""
        requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            process = subprocess.Popen(
                [*python, str(_SERVER), str(theirs.fileno()), *script],
                cwd="/",
                env=env,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        started = cls(requests, process)
        started.life = asyncio.create_task(asyncio.Event().wait())  # The loop's end cancels it.
        started.life.add_done_callback(lambda _: started.close())
        _lives.add(started.life)
        started.life.add_done_callback(_lives.discard)
        return started

    @property
    def alive(self) -> bool:
        return not self._process or self._process.poll() is None

    async def run(self, request: bytes, stdout: Sink, stderr: Sink) -> int | None:
        """The exit code of a process for this request, or None if none could be started."""
        said: list[str] = []
        with ExitStack() as held:
            with ExitStack() as sent:
                line, theirs = socket.socketpair()
                held.enter_context(line)
                sent.enter_context(theirs)
                pipes = [_pipe(held, sent), _pipe(held, sent)]
                ends = [*(write for _, write in pipes), theirs.fileno()]
                try:
                    socket.send_fds(self._requests, [request], ends)
                except OSError:
                    return None
            ended = _read_into(said.append, line.fileno(), held)
            drained = [
                _read_into(sink, read, held)
                for sink, (read, _) in zip((stdout, stderr), pipes, strict=True)
            ]
            try:
                await asyncio.wait([ended])
            finally:
                with suppress(OSError):
                    line.shutdown(socket.SHUT_WR)
                numbers = [int(each) for each in "".join(said).split()]
                if ended.done() and len(numbers) == 1:  # The server died, and left the process.
                    signal_group(numbers[0], signal.SIGKILL)
                    numbers.append(-signal.SIGKILL)
                # A descendant that left the group can hold the pipes open for ever.
                if waiting := [each for each in (ended, *drained) if not each.done()]:
                    await asyncio.wait(waiting, timeout=DRAIN_SECONDS)
        return numbers[-1] if numbers else None

    def close(self) -> None:
        self._requests.close()
        if process := self._process:
            try:
                process.wait(DRAIN_SECONDS)
            except subprocess.TimeoutExpired:
                signal_group(process.pid, signal.SIGKILL)
                process.wait()


def _pipe(closes_reading_end: ExitStack, closes_writing_end: ExitStack) -> tuple[int, int]:
    read, write = os.pipe()
    closes_reading_end.callback(os.close, read)
    closes_writing_end.callback(os.close, write)
    return read, write


def _read_into(sink: Sink, descriptor: int, until: ExitStack) -> asyncio.Future[None]:
    """Passes on what comes, as text. The future is done once the other end has closed."""
    loop, decoder = asyncio.get_running_loop(), codecs.getincrementaldecoder("utf-8")("replace")
    closed: asyncio.Future[None] = loop.create_future()

    def read() -> None:
        if data := os.read(descriptor, 65536):
            sink(decoder.decode(data))
        else:
            loop.remove_reader(descriptor)
            closed.set_result(None)

    loop.add_reader(descriptor, read)
    until.callback(loop.remove_reader, descriptor)
    return closed
