"""A folder of a user's files, and the `workbench` command run in it."""

import io
import json
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from textwrap import dedent
from unittest.mock import patch

from tests.support.forked import Forked
from workbench.cli import main

NO_BAD = """
[[case]]
name = "clean"
kind = "target"
prompt = "Write."
graders = [{ name = "bad", not_contains = "bad" }]
"""
WITH_FIX = """
[proposed]
system = ["base.md", "fix.md"]
"""


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, f"exit {self.code}: {self.err}"
        return json.loads(self.out)

    def arm(self, name="baseline", case=0):
        return self.json["cases"][case]["arms"][name]

    def counts(self, name="baseline", case=0):
        """Pass, fail, no signal, error."""
        return [self.arm(name, case)[key] for key in ("pass", "fail", "no_signal", "error")]

    @property
    def verdicts(self):
        return [case["verdict"] for case in self.json["cases"]]


class Project:
    def __init__(self, root, server):
        self.root, self.server = root, server
        self._processes = []

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return path

    def scenario(self, keys="", cases=NO_BAD, *, fix=False, name="s.toml"):
        """On the test's server. With `fix`, a proposed arm has FIX in its system prompt."""
        self.write("base.md", "You write.\n")
        self.write("fix.md", "FIX\n")
        head = f'model = "m"\nbase_url = "{self.server.url}"\nsystem = ["base.md"]\n'
        return self.write(name, head + dedent(keys) + "\n" + WITH_FIX * fix + dedent(cases))

    def graded_by(self, *graders, keys="runs = 1", case=""):
        """A scenario of one case. Each grader is what goes between its braces."""
        listed = ", ".join(f"{{ {grader} }}" for grader in graders)
        head = '[[case]]\nname = "c"\nprompt = "Write."'
        return self.scenario(keys, f"{head}\n{case}\ngraders = [{listed}]\n")

    def run(self, *arguments):
        """In this process, which is much faster than `start`."""
        out, err = io.StringIO(), io.StringIO()
        argv = patch.object(sys, "argv", ["workbench", *map(str, arguments)])
        with chdir(self.root), argv, redirect_stdout(out), redirect_stderr(err):
            try:
                main()
                code = 0
            except SystemExit as exit_:
                code = int(exit_.code or 0)
        return Ran(code, out.getvalue(), err.getvalue())

    def json(self, *arguments):
        return self.run(*arguments, "--json")

    def start(self, *arguments, **options):
        """In a process of its own, for tests of signals and of two commands at once.

        With any of Popen's options it is a new Python, and otherwise a fork, which is much faster.
        """
        process = (partial(subprocess.Popen, text=True, **options) if options else Forked)(
            [sys.executable, "-P", "-m", "workbench", *map(str, arguments)],
            cwd=self.root,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self._processes.append(process)
        return process

    def rows(self, sql, *values):
        with closing(sqlite3.connect(self.root / ".workbench/store.sqlite")) as database:
            return database.execute(sql, values).fetchall()

    def replies(self):
        return [reply for (reply,) in self.rows("SELECT reply FROM run ORDER BY id")]

    def close(self):
        for process in self._processes:
            process.send_signal(signal.SIGKILL)
            process.communicate()


def finish(process):
    out, err = process.communicate(timeout=120)
    return Ran(process.returncode, out, err)


def until(condition, seconds=60):
    """The limit only ends a hung test: it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_running(pid):
    """A zombie that nobody has reaped has ended."""
    if Path("/proc/self").exists():
        with suppress(FileNotFoundError, ProcessLookupError):
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        return False
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def fixed_by_proposed(received):
    return f"good {received.number}" if "FIX" in received.system else f"bad {received.number}"
