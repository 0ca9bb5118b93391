"""However a batch is stopped, no paid run is lost and nothing is left running."""

import signal
import threading
from contextlib import closing
from decimal import Decimal

import pytest

from tests.support.project import finish, is_running, until
from tests.support.server import PRICE, chat, refusal
from workbench.store import batches
from workbench.store.database import Store

PRICED = f"budget_usd = 1\nmax_tokens = 100\n{PRICE}"
LEAVES_A_CHILD = 'sleep 300 & echo $! > "$WORKBENCH_SCENARIO_DIR/child"'


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def in_mid_batch(project, server, release):
    """Four runs are graded and two hang in flight, each billed $0.10."""

    def start(keys="runs = 8"):
        server.answer = lambda got: chat(
            f"reply {got.number}", tokens=100, wait_for=release if got.number in (5, 6) else None
        )
        project.scenario(f"{PRICED}\nconcurrency = 2\n{keys}")
        process = project.start("measure", "s.toml", "--json")
        until(lambda: len(server.received) == 6)
        return process

    return start


def child_of(project):
    file = project.root / "child"
    return int(until(lambda: file.exists() and file.read_text().strip()))


def test_after_kill_9_every_run_is_there_and_resume_pays_only_for_what_is_missing(
    project, server, in_mid_batch
):
    process = in_mid_batch()
    assert project.json("ledger").json["reserved_usd"] == 0.2
    process.kill()
    process.wait()
    ledger = project.json("ledger").json
    assert ledger["cost_usd"] == float(server.billed) == 0.6
    assert (ledger["unconfirmed_usd"], ledger["reserved_usd"]) == (0.2, 0)
    assert {f"reply {number}" for number in (1, 2, 3, 4)} <= set(project.replies())

    ran = project.json("resume")
    assert (ran.code, ran.counts(), len(server.received)) == (0, [8, 0, 0, 0], 10)
    assert ran.json["cost_usd"] == float(server.billed) == 1
    assert "no unfinished batch" in project.run("resume").err


@pytest.mark.parametrize("command", [["resume"], ["measure", "s.toml"]])
def test_a_kill_at_sixty_cents_of_a_dollar_leaves_forty(project, server, in_mid_batch, command):
    process = in_mid_batch("runs = 50")
    process.kill()
    process.wait()
    assert (project.json(*command).json["stop"], server.billed) == ("budget", Decimal(1))


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "stop"])
def test_an_interrupted_batch_exits_130_and_resumes(project, server, in_mid_batch, how):
    process = in_mid_batch()
    if how == "stop":
        assert "still running" in project.run("resume", "B1").err
        assert project.json("stop").json == {"stopped": ["B1"]}
    else:
        process.send_signal(getattr(signal, how))
    ran = finish(process)
    assert (ran.code, ran.json["stop"], ran.counts()) == (130, "interrupted", [4, 0, 0, 0])
    assert (ran.json["cost_usd"], ran.json["unconfirmed_usd"]) == (0.6, 0.2)
    assert "`workbench resume B1` continues" in ran.err
    assert (project.json("resume").counts(), len(server.received)) == ([8, 0, 0, 0], 10)


def test_stop_wait_lets_the_runs_in_flight_finish(project, server, in_mid_batch, release):
    process, stop = in_mid_batch(), project.start("stop", "--wait")
    next(line for line in process.stderr if "(stopping)" in line)
    release.set()
    assert finish(stop).out.startswith("Stopped B1.")
    ran = finish(process)
    assert (ran.code, ran.counts(), ran.json["unconfirmed_usd"]) == (130, [6, 0, 0, 0], 0)
    assert project.run("stop", "B1").out == "B1 is not running.\n"


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["kill", "Ctrl-C"])
def test_a_graders_children_end_with_the_batch_and_its_reply_is_graded_later(
    project, server, ending
):
    project.graded_by(
        f"""command = 'test -e {project.root}/child || {{ {LEAVES_A_CHILD}; wait; }}'"""
    )
    process = project.start("measure", "s.toml")
    child = child_of(project)
    assert is_running(child)
    process.send_signal(ending)
    process.wait()
    until(lambda: not is_running(child))
    assert (project.json("resume").counts(), len(server.received)) == ([1, 0, 0, 0], 1)


def test_a_child_that_a_grader_leaves_behind_is_ended_with_the_run(project):
    project.graded_by(f"command = '{LEAVES_A_CHILD}'")
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    until(lambda: not is_running(child_of(project)))


def test_a_run_that_times_out_is_an_error_charged_at_its_reservation(project, server, release):
    server.answer = lambda _: chat("never whole", wait_for=release)
    project.scenario(f"{PRICED}\nruns = 1\ntimeout_s = 0.2")
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.counts(), ran.json["unconfirmed_usd"]) == (3, [0, 0, 0, 1], 0.1)
    assert "within 0.2 s. Raise `timeout_s`" in ran.err


def test_resume_refuses_a_changed_prompt_and_names_it(project, server):
    project.scenario("budget_runs = 2")
    project.run("measure", "s.toml")
    project.write("base.md", "Changed.")
    ran = project.run("resume")
    assert (ran.code, len(server.received)) == (2, 2)
    assert "base.md changed since it began" in ran.err


def test_a_batch_stored_in_another_folder_says_where_to_resume(project, server):
    server.answer = lambda _: refusal(401)
    project.scenario()
    project.write("sub/child.toml", 'extends = "../s.toml"')
    assert "To resume B1, change to sub first." in project.run("measure", "sub/child.toml").err


def test_a_batch_that_waits_its_turn_says_so_and_can_be_stopped_alone(project, server):
    progress = []

    def answer(got):
        if got.number == 1:
            progress.extend(project.rows("SELECT progress FROM batch WHERE id > 1"))
            assert project.json("stop", "B2").json == {"stopped": ["B2"]}
        return chat("bad")

    server.answer = answer
    project.scenario("concurrency = 1")
    entry = '[[hypothesis]]\nid = "H{}"\nclaim = "It is bad"\nscenario = "s.toml"\n'
    project.write("notebook.toml", "".join(map(entry.format, "123")))
    ran = finish(project.start("test", "H1", "H2", "H3", "--json"))
    assert progress == [("Queued",), ("Queued",)]
    assert [each["stop"] for each in ran.json] == ["decided", "interrupted", "decided"]
    assert project.rows("SELECT DISTINCT batch FROM run ORDER BY id") == [(1,), (3,)]
    assert project.rows("SELECT DISTINCT progress FROM batch") == [("",)]


def test_no_run_starts_once_a_stop_has_been_asked_for(project, server):
    def answer(_):
        with closing(Store(project.root)) as store:
            batches.update(store, 1, stop_requested="wait")
        return "fine"

    server.answer = answer
    ran = project.json("measure", project.scenario("concurrency = 1"))
    assert (ran.code, ran.counts(), len(server.received)) == (130, [1, 0, 0, 0], 1)
