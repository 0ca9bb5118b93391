"""A script that loads another once, and calls its `main` in a new process for each request.

It imports nothing of ours, and a user's Python may run it. Each process starts from the same state,
whatever the last one did. `forking.py` is the other end.

The script's `prepare` does the imports. It returns a function that is asked before each fork
whether that is still safe. If it is not, or there is no such function, the server ends.

A request comes on a socket. It is marshalled, with descriptors for stdout, stderr and a
line back. The line is sent the process's id and then its exit code. Closing it kills the process.
"""

import gc
import marshal
import os
import runpy
import select
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

_REQUEST_BYTES = 200_000
# Taken out of `sys.modules`, so that they do not hide a user's own file of that name.
_FORGOTTEN = ("select", "selectors", "signal", "socket")


class ForkServer:
    def __init__(
        self, main: Callable[[], None], requests: int, is_ready: Callable[[], bool]
    ) -> None:
        self._main, self._is_ready = main, is_ready
        self._requests = socket.socket(fileno=requests)
        self._lines: dict[int, int] = {}  # By process id.
        self._woken, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        self._events = select.poll()
        self._events.register(self._requests, select.POLLIN)
        self._events.register(self._woken, select.POLLIN)

    def serve(self) -> None:
        """Serves until the socket closes, which it does however Workbench ends."""
        try:
            while True:
                ready = {descriptor for descriptor, _ in self._events.poll()}
                for child in [child for child, line in self._lines.items() if line in ready]:
                    self._end(child)
                if self._woken in ready:
                    self._end_those_that_exited()
                if self._requests.fileno() in ready:
                    request, descriptors, *_ = socket.recv_fds(self._requests, _REQUEST_BYTES, 3)
                    if not (request and self._is_ready()):
                        return
                    self._start(request, *descriptors)
        finally:
            for child in list(self._lines):
                self._end(child)

    def _start(self, request: bytes, stdout: int, stderr: int, line: int) -> None:
        try:
            child = os.fork()
        except OSError:
            os.close(line)  # With no id sent, the other end knows that nothing started.
        else:
            if not child:
                self._let_go()
                _run(self._main, request, stdout, stderr, line)
            self._lines[child] = line
            self._events.register(line, select.POLLIN)
        os.close(stdout)
        os.close(stderr)

    def _let_go(self) -> None:
        """In a child: gives up all that belongs to the server, or to other children."""
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for descriptor in (self._requests.detach(), self._woken, self._wake, *self._lines.values()):
            os.close(descriptor)

    def _end_those_that_exited(self) -> None:
        os.read(self._woken, 4096)
        # Until a child is waited for, no other process can be given the id of its group.
        only_looking = os.WEXITED | os.WNOHANG | os.WNOWAIT
        while self._lines and (exited := os.waitid(os.P_ALL, 0, only_looking)):
            self._end(exited.si_pid)

    def _end(self, child: int) -> None:
        """Kills a child with all that it started, and sends its exit code."""
        for send in (os.kill, os.killpg):  # It may not yet have a group of its own.
            with suppress(ProcessLookupError, PermissionError):
                send(child, signal.SIGKILL)
        code, line = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), self._lines.pop(child)
        with suppress(OSError):
            os.write(line, b"%d\n" % code)
        self._events.unregister(line)
        os.close(line)


def _run(main: Callable[[], None], request: bytes, stdout: int, stderr: int, line: int) -> NoReturn:
    """Makes this new process as a fresh Python would be, and calls `main`."""
    code = 1
    try:
        os.setsid()
        os.write(line, b"%d\n" % os.getpid())
        os.close(line)
        argv, cwd, stdin, variables = marshal.loads(request)
        for target, source in enumerate((os.open(stdin, os.O_RDONLY), stdout, stderr)):
            os.dup2(source, target)
            os.close(source)
        os.chdir(cwd)
        for name, value in (*variables.items(), ("PWD", cwd)):
            os.environ[name] = value
        sys.argv = argv
        main()
        code = 0
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(code)


def _serve(requests: int, file: str, arguments: list[str]) -> None:
    os.set_inheritable(requests, False)
    with suppress(ValueError):  # This file's neighbours must not hide a user's modules.
        sys.path.remove(os.path.dirname(os.path.realpath(__file__)))  # noqa: PTH120
    script = runpy.run_path(file)
    for module in _FORGOTTEN:
        sys.modules.pop(module, None)
    if is_ready := script["prepare"](*arguments):
        gc.freeze()  # A collection in a child would copy every page.
        ForkServer(script["main"], requests, is_ready).serve()


if __name__ == "__main__":
    try:
        _serve(int(sys.argv[1]), sys.argv[2], sys.argv[3:])
    finally:
        os.killpg(0, signal.SIGKILL)  # With any thread or process that an import started.
