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

from workbench.sandbox.process import DRAIN_SECONDS, Sink, run_process, signal_group

# -P keeps a script's neighbours, such as json.py, from shadowing Python's own modules.
PYTHON = (sys.executable, "-P", "-B")
_SERVER = Path(__file__).with_name("fork_server.py")
# These variables differ from run to run. Python may read any other as it starts.
_PER_RUN = "WORKBENCH_"
_servers: dict[object, "_Server"] = {}


async def run_forked(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdout: Sink,
    stderr: Sink,
    stdin: Path,
) -> int:
    """As `run_process`, for `PYTHON` and a script that has a `main` and an `IMPORTED_LATER`."""
    code, arguments = None, argv[len(PYTHON) :]
    if _can_fork(env):
        own = {name: value for name, value in env.items() if name.startswith(_PER_RUN)}
        server = _server_for(arguments[0], {k: v for k, v in env.items() if k not in own})
        request = marshal.dumps([[*map(str, arguments)], str(cwd), str(stdin), own])
        code = await server.run(request, stdout, stderr)
    if code is None:
        return await run_process(argv, cwd=cwd, env=env, stdout=stdout, stderr=stderr, stdin=stdin)
    return code


def _can_fork(env: Mapping[str, str]) -> bool:
    """Not on macOS, where it is unsafe, nor if Python is to import from the folder it starts in."""
    folders = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    return sys.platform == "linux" and all(Path(each).is_absolute() for each in folders)


def _server_for(script: str, env: Mapping[str, str]) -> "_Server":
    key = asyncio.get_running_loop(), script, tuple(env.items())
    if key not in _servers or not _servers[key].alive:
        _servers[key] = _Server(script, env)
        _servers[key].life.add_done_callback(lambda _: _servers.pop(key, None))
    return _servers[key]


class _Server:
    """A process of `fork_server.py`, which ends with the event loop."""

    def __init__(self, script: str, env: Mapping[str, str]) -> None:
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._requests.setblocking(False)  # If it falls far behind, a fresh Python takes the run.
        with theirs:
            self._process = subprocess.Popen(
                [*PYTHON, str(_SERVER), script, str(theirs.fileno())],
                cwd="/",
                env=env,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.life = asyncio.create_task(asyncio.Event().wait())  # The loop's end cancels it.
        self.life.add_done_callback(self._close)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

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

    def _close(self, _: object) -> None:
        self._requests.close()
        try:
            self._process.wait(DRAIN_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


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
