"""Starts Workbench in a process that is forked from one which has done the slow imports.

A new Python takes over a second to import what a batch needs, and a fork takes a hundredth.
"""

import fcntl
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, redirect_stderr, suppress
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from pathlib import Path
from unittest.mock import patch

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])
_ONE_THREAD = threading.Lock()
_ROOT, _TEMPORARY = Path(__file__).parents[2], tempfile.gettempdir()


def fork(function, *arguments):
    """Calls the function in a new process, and returns that `multiprocessing.Process`."""
    with (
        _ONE_THREAD,
        chdir(_ROOT),  # The server imports from the folder that it starts in.
        patch.object(tempfile, "tempdir", _TEMPORARY),  # Its socket outlives the test.
        redirect_stderr(sys.__stderr__),  # It is handed stderr, and Textual's has no descriptor.
    ):
        forkserver.ensure_running()
    process = _FORKS.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


class Forked:
    """Stands in for a `subprocess.Popen` of `python -P -m MODULE ...`. Its pipes give text."""

    def __init__(
        self, argv, *, cwd, stdout, stderr, stdin=None, pass_fds=(), start_new_session=False
    ):
        assert argv[:3] == [sys.executable, "-P", "-m"]
        self.stdout = self.stderr = None
        self._argv = argv
        theirs = {number: os.dup(number) for number in pass_fds}
        for number, given in enumerate((stdin or subprocess.DEVNULL, stdout, stderr)):
            if given == subprocess.PIPE:
                ours, theirs[number] = os.pipe()
                setattr(self, "stdout" if number == 1 else "stderr", os.fdopen(ours))
            elif given == subprocess.DEVNULL:
                theirs[number] = os.open(os.devnull, os.O_RDWR)
            else:
                theirs[number] = os.dup(given.fileno())
        with ExitStack() as sent:
            # A Connection is the kind of descriptor that `multiprocessing` can send.
            files = {number: sent.enter_context(Connection(x)) for number, x in theirs.items()}
            self._process = fork(_run, argv[3:], cwd, dict(os.environ), files, start_new_session)
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self._argv, timeout)
        return self.returncode

    def communicate(self, timeout=None):
        readers = ThreadPoolExecutor()
        said = [readers.submit(_rest_of, pipe) for pipe in (self.stdout, self.stderr)]
        readers.shutdown(wait=False)
        self.wait(timeout)
        return tuple(each.result(timeout) for each in said)

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _rest_of(pipe):
    if pipe.closed:
        return ""
    with pipe:
        return pipe.read()


def _run(argv, cwd, variables, files, new_session):
    if new_session:
        os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None  # It is found again, from these variables.
    # Each is first moved out of the way, since one may have the number that another is to get.
    moved = {n: fcntl.fcntl(x.fileno(), fcntl.F_DUPFD, max(files) + 1) for n, x in files.items()}
    for file in files.values():
        file.close()
    for number, descriptor in moved.items():
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    sys.argv = argv
    runpy.run_module(argv[0], run_name="__main__")
