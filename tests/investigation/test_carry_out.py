"""Batches run from Python, without the command."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.project import fixed_by_proposed, until
from workbench.common.errors import Exit, InputError
from workbench.investigation.running.carry_out import Watcher, carry_out
from workbench.investigation.running.orders import RunFile
from workbench.procedures.compare import Compare
from workbench.procedures.measure import Measure


class Heard(Watcher):
    def __init__(self, server):
        self.server, self.doubts, self.ended = server, [], []

    def doubt(self, doubt):
        self.doubts.append((doubt.kind, bool(self.server.received)))

    def progress(self, jobs):
        self.ended.append(all(job.has_ended for job in jobs))


def test_a_thread_gets_a_verdict_and_nothing_is_printed(project, server, capfd):
    server.answer = fixed_by_proposed
    pending = RunFile(Compare(), project.scenario(fix=True)).prepare()
    with ThreadPoolExecutor() as pool:  # Where a signal handler could not be set.
        (result,) = pool.submit(carry_out, pending).result()
    assert (result.exit, result.cases[0].verdict) == (Exit.DONE, "better")
    assert len(project.replies()) == len(server.received)
    assert capfd.readouterr() == ("", "")


def test_a_watcher_hears_each_doubt_once_and_as_early_as_it_is_known(project, server):
    server.answer, heard = lambda _: "good", Heard(server)
    file = project.scenario("runs = 6\nparams = { seed = 1, temperature = 0 }", fix=True)
    carry_out(RunFile(Compare(), file).prepare(), heard)
    in_each_arm = [("identical_replies", True)] * 2
    assert heard.doubts == [("fixed_seed", False), *in_each_arm]
    assert heard.ended[-1]


def test_a_watcher_can_still_refuse_after_the_checks(project, server):
    class Refusing(Watcher):
        def checked(self):
            raise InputError("Not today.")

    with pytest.raises(InputError, match="Not today"):
        carry_out(RunFile(Measure(), project.scenario()).prepare(), Refusing())
    assert not server.received
    assert not (project.root / ".workbench").exists()


SCRIPT = """
import signal
from pathlib import Path
from workbench.investigation.running.carry_out import carry_out
from workbench.investigation.running.orders import RunFile
from workbench.procedures.measure import Measure

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
carry_out(RunFile(Measure(), Path("s.toml")).prepare())
"""


def test_ctrl_c_in_a_script_stops_the_batch_cleanly_and_is_passed_on(project, server):
    server.answer = lambda _: "good"
    project.scenario("runs = 10000\nconcurrency = 1")
    command = [sys.executable, "-c", SCRIPT]
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.PIPE, text=True) as script:
        until(lambda: server.received)
        script.send_signal(signal.SIGINT)
        assert script.communicate()[1].endswith("KeyboardInterrupt\n")
    assert project.rows("SELECT stop, ended > 0 FROM batch") == [("interrupted", 1)]
