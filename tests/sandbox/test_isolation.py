"""`isolate = true`, under real bubblewrap."""

import asyncio
import fcntl
import json
import os
import shutil
import signal
import sys
from dataclasses import replace

import pytest

from tests.support.project import finish, until
from workbench.common.errors import SetupError
from workbench.engine.specification import Options
from workbench.investigation.running.carry_out import carry_out
from workbench.investigation.running.exports import Exports
from workbench.investigation.running.pending import NewBatch
from workbench.procedures.measure import Measure
from workbench.sandbox.isolation import check_isolation
from workbench.scenario.loading.load import load_scenario

pytestmark = pytest.mark.isolated

ISOLATED, OPEN = "runs = 1\nisolate = true", "runs = 1"
PASS, FAIL, ERROR = [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]
OUTSIDE = """command = 'echo x > "$WORKBENCH_SCENARIO_DIR/escaped"'"""


@pytest.fixture(scope="module")
def bubblewrap():
    try:
        asyncio.run(check_isolation())
    except SetupError as error:
        pytest.skip(str(error))
    return shutil.which("bwrap")


def pipeline(project, script, grader="contains = 'done'"):
    project.write("run.sh", script)
    project.write(
        "s.toml",
        f"""
        runs = 1
        isolate = true
        runner = "command"
        command = 'exec sh "$WORKBENCH_SCENARIO_DIR/run.sh"'
        max_run_usd = 1
        budget_usd = 5
        case = [{{ name = "c", prompt = "Write.", graders = [{{ {grader} }}] }}]
        """,
    )


def stand_in(project, monkeypatch, script):
    project.write("bin/bwrap", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root / 'bin'}:{os.environ['PATH']}")


def test_a_grader_writes_in_the_runs_folder_and_nowhere_else(project, bubblewrap):
    project.graded_by("command = 'echo x > kept && mktemp && grep fine'", keys=ISOLATED)
    assert project.json("measure", "s.toml").counts() == PASS
    project.graded_by(OUTSIDE, keys=ISOLATED)
    ran = project.json("measure", "s.toml")
    assert ran.counts() == FAIL
    assert "Read-only file system" in str(ran.arm()["fired"])
    assert project.json("regrade", "s.toml").counts() == FAIL
    project.write("bad.txt", "bad")
    project.graded_by(f"{OUTSIDE}, should_fail = 'bad.txt'", keys=ISOLATED)
    assert project.run("plan", "s.toml").code == 0
    assert not (project.root / "escaped").exists()


def test_promptdiffs_command_grader_is_confined_too(project, server, bubblewrap):
    project.write("agent.md", "You write.")
    grader = {"type": "command", "command": 'touch kept && ! touch "$WORKBENCH_SCENARIO_DIR/out"'}
    keys = {"agent": "agent.md", "runner": "openai", "model": "m", "baseUrl": server.url}
    keys |= {"mode": "text", "baselineSkills": [], "proposedSkills": ["agent.md"]}
    cases = [{"name": "c", "prompt": "Write.", "grader": grader}]
    scenario = load_scenario(project.write("s.json", json.dumps({**keys, "scenarios": cases})))
    isolated = replace(
        scenario, experiment=scenario.experiment.model_copy(update={"isolate": True})
    )
    pending = NewBatch(Measure(), Measure().set_up(isolated, Options(runs=1)), Exports())
    (case,) = carry_out([pending])[0].cases
    assert case.arms["baseline"].count == (1, 1)


@pytest.mark.parametrize(("keys", "counts"), [(OPEN, PASS), (ISOLATED, FAIL)])
@pytest.mark.parametrize(
    "reaches",
    [
        "socket.socket().connect_ex(('127.0.0.1', {port})) == 0",
        "'ODD_NAME' in os.environ",
        "os.path.exists('/proc/{pid}/environ')",
    ],
)
def test_a_grader_reaches_no_server_and_no_key(
    project, server, monkeypatch, bubblewrap, reaches, keys, counts
):
    monkeypatch.setenv("ODD_NAME", "a-key-for-this-test")
    check = reaches.format(port=server.origin.rpartition(":")[2], pid=os.getpid())
    # httpx comes from the virtual environment, which must stay readable.
    imports = "import importlib.util, os, socket\nassert importlib.util.find_spec('httpx')"
    project.write("g.py", f"{imports}\ndef grade(output):\n    return {check}\n")
    project.graded_by("python = 'g.py'", keys=keys)
    assert project.json("measure", "s.toml").counts() == counts


def test_the_runner_keeps_its_network_and_its_bill_but_cannot_write_outside(
    project, server, bubblewrap
):
    port = server.origin.rpartition(":")[2]
    script = f"""
        echo x > "$WORKBENCH_SCENARIO_DIR/escaped"
        ln -s "$WORKBENCH_SCENARIO_DIR/escaped" ../output.txt
        echo '{{"cost_usd": 0.25}}' > "$WORKBENCH_USAGE"
        {sys.executable} -c "import socket; socket.create_connection(('127.0.0.1', {port}))" &&
        echo done > made
    """
    pipeline(project, script, "command = 'grep done made'")
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.json["cost_usd"]) == (PASS, 0.25)
    assert not (project.root / "escaped").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_even_a_detached_child_ends_with_the_run(project, bubblewrap, stop):
    script = """
        trap 'echo "{\\"cost_usd\\": 2}" > "$WORKBENCH_USAGE"; exit' INT
        setsid flock "$WORKBENCH_SCENARIO_DIR/run.sh" sleep 300 &
        wait
    """
    pipeline(project, script)

    def is_held():
        with (project.root / "run.sh").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    process = project.start("measure", "s.toml", "--json")
    until(is_held)
    process.send_signal(stop)
    ran = finish(process)
    until(lambda: not is_held())
    if stop == signal.SIGINT:
        assert ran.json["cost_usd"] == 2  # It had time to say what it spent.


@pytest.mark.parametrize("cause", ["not on PATH", "No permissions"])
def test_without_a_working_bubblewrap_nothing_is_spent(project, server, monkeypatch, cause):
    stand_in(project, monkeypatch, "echo 'bwrap: No permissions' >&2; exit 1")
    if cause == "not on PATH":
        monkeypatch.setenv("PATH", str(project.root))
    elif sys.platform != "linux":
        pytest.skip("Bubblewrap runs only on Linux.")
    project.graded_by(OUTSIDE, keys=ISOLATED)
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, [])
    assert "isolate = true" in ran.err and cause in ran.err
    project.graded_by("contains = 'fine'", keys=ISOLATED)
    assert project.json("measure", "s.toml").counts() == PASS


@pytest.mark.parametrize("breaks", ["grader", "runner"])
def test_a_failure_of_bubblewrap_is_an_error_and_never_a_fail(
    project, monkeypatch, bubblewrap, breaks
):
    once = f'mkdir "{project.root}/probed" 2>/dev/null && exec {bubblewrap} "$@"'
    stand_in(project, monkeypatch, f"{once}\nexit 1")
    if breaks == "grader":
        project.graded_by("command = 'true'", keys=ISOLATED)
    else:
        pipeline(project, "echo done")
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.json["cost_usd"]) == (ERROR, 0)
    assert "Bubblewrap failed" in ran.err


def test_the_claude_runner_is_said_to_be_unconfined(project):
    project.graded_by("contains = 'x'", keys=f"{ISOLATED}\nrunner = 'claude'\nbudget_usd = 9")
    assert "not the `claude` runner" in project.run("plan", "s.toml").out


def test_an_isolated_grader_returns_a_numpy_score(project, bubblewrap):
    project.write("g.py", "import numpy\ndef grade(output): return numpy.float32(0.25)")
    project.graded_by('name = "g", python = "g.py"', keys=ISOLATED)
    assert "g: under the threshold of 0.5" in project.json("measure", "s.toml").arm()["fired"]
