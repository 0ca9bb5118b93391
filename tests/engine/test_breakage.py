"""One input, run or resource that breaks takes no others with it."""

import asyncio
import errno
import resource
import threading
import time

import pytest

from tests.support.project import finish, fixed_by_proposed, until
from tests.support.server import PRICE, chat, refusal
from workbench.engine import grading
from workbench.engine.spender import own_timeout
from workbench.runners.openai import OpenAIRunner

ROWS = """
[[case]]
name = "c"
cases_file = "rows.csv"
prompt = "{{word}}"
graders = [{ contains = "fine" }]
"""
PRICED = f"budget_usd = 5\nmax_tokens = 10\n{PRICE}"


def write_rows(project, bad, good):
    words = [f"bad{n}" for n in range(bad)] + [f"good{n}" for n in range(good)]
    project.write("rows.csv", "\n".join(["word", *words]))


def totals(ran):
    counts = [ran.counts(case=n) for n in range(len(ran.json["cases"]))]
    return [sum(column) for column in zip(*counts, strict=True)]


@pytest.mark.parametrize(("bad", "good", "concurrency"), [(10, 2, 1), (10, 20, 8), (40, 40, 1)])
def test_rows_that_a_filter_refuses_are_errors_and_the_rest_run(
    project, server, bad, good, concurrency
):
    server.answer = lambda got: (
        refusal(400, code="content_filter") if "bad" in got.prompt else "fine"
    )
    write_rows(project, bad, good)
    project.scenario(f"runs = 1\nconcurrency = {concurrency}", ROWS)
    assert totals(project.json("measure", "s.toml")) == [good, 0, 0, bad]


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("good", [0, 10])
def test_rows_that_crash_a_command_are_errors_unless_all_do(project, concurrency, good):
    write_rows(project, 10 if good else 100, good)
    keys = "runner = 'command'\ncommand = 'grep -q good && echo fine'\nmax_run_usd = 0.01"
    project.write("s.toml", f"{keys}\nbudget_usd = 5\nruns = 1\nconcurrency = {concurrency}{ROWS}")
    ran = project.json("measure", "s.toml")
    if good:
        assert totals(ran) == [10, 0, 0, 10]
    else:
        assert (ran.json["stop"], ran.json["runs"] <= max(3, concurrency) + 4) == ("errors", True)


@pytest.mark.parametrize(
    "raised", [KeyError("odd"), SystemExit(1), asyncio.CancelledError()], ids=repr
)
def test_a_runner_that_raises_makes_one_error_and_loses_no_other_run(project, monkeypatch, raised):
    run, calls = OpenAIRunner.run, []

    async def breaks_once(self, call):
        calls.append(call)
        if len(calls) == 3:
            raise raised
        await run(self, call)

    monkeypatch.setattr(OpenAIRunner, "run", breaks_once)
    ran = project.json("measure", project.scenario())
    assert (ran.code, ran.counts()) == (0, [11, 0, 0, 1])
    assert f"The runner itself broke: {raised!r}" in ran.err


@pytest.mark.parametrize("raised", [KeyError("odd"), OSError(errno.ENOSPC, "No space")], ids=repr)
def test_runs_in_flight_are_stored_when_the_engine_breaks(project, server, monkeypatch, raised):
    def broken(*_):
        raise raised

    server.answer = lambda got: chat("fine", delay=0.3 if got.number > 1 else 0)
    project.scenario(f"runs = 4\n{PRICED}")
    with monkeypatch.context() as patch:
        patch.setattr("workbench.engine.grading.check_all", broken)
        ran = project.json("measure", "s.toml")
    assert (ran.code, ran.json["stop"], ran.json["unconfirmed_usd"]) == (3, "errors", 0)
    assert ("Traceback" in ran.err) == isinstance(raised, KeyError)
    assert (project.json("resume").counts(), len(server.received)) == ([4, 0, 0, 0], 4)


@pytest.mark.parametrize("raised", [KeyError("odd"), EOFError()], ids=repr)
def test_a_crash_never_exits_as_if_something_got_worse(project, monkeypatch, raised):
    def broken(*_):
        raise raised

    monkeypatch.setattr("workbench.investigation.running.carry_out.record_finding", broken)
    assert project.run("measure", project.scenario("runs = 1")).code == 3


@pytest.mark.parametrize(("soft", "hard"), [(128, 4096), (256, 256), (40, 40)])
def test_few_file_descriptors_are_raised_or_throttle_the_batch(project, server, soft, hard):
    project.graded_by("command = 'sleep 0.02'", keys=f"runs = 64\nconcurrency = 256\n{PRICED}")

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    ran = finish(project.start("measure", "s.toml", "--json", preexec_fn=limit))
    assert (ran.code, ran.counts(), len(server.received)) == (0, [64, 0, 0, 0], 64)
    assert ("ulimit -n" in ran.err, "Traceback" in ran.err) == (soft == hard, False)


async def test_time_in_which_the_loop_is_held_up_does_not_time_a_call_out():
    async with own_timeout(0.2):
        time.sleep(0.3)
        for _ in range(5):  # Reading a reply that is waiting takes a few turns of the loop.
            await asyncio.sleep(0)
    with pytest.raises(TimeoutError):
        async with own_timeout(0.01):
            await asyncio.Event().wait()


def test_graders_that_block_their_threads_leave_one_for_every_call(project, monkeypatch):
    """Forty graders wait for each other in threads, which a usual pool has too few of."""
    everyone = threading.Barrier(40, timeout=30)
    check_all = grading.check_all

    async def blocking(*arguments):
        await asyncio.to_thread(everyone.wait)
        return await check_all(*arguments)

    monkeypatch.setattr(grading, "check_all", blocking)
    project.scenario("runs = 40\nconcurrency = 40")
    assert project.json("measure", "s.toml").counts() == [40, 0, 0, 0]


def test_a_batch_that_has_ended_can_be_resumed_while_its_process_goes_on(project, server):
    project.run("init")
    project.scenario("budget_runs = 2\nconcurrency = 1", fix=True)
    project.scenario("concurrency = 1", fix=True, name="t.toml")
    for file in ("s.toml", "t.toml"):
        project.run("add", "It helps", "--scenario", file)
    go_on = threading.Event()
    server.answer = lambda got: chat(
        fixed_by_proposed(got), wait_for=go_on if got.number == 3 else None
    )
    process = project.start("test", "H1", "H2", "--json")
    until(lambda: len(server.received) == 3)
    resumed = project.json("topup", "s.toml", 0, "--runs", 50, "--resume")
    go_on.set()
    assert resumed.json["status"] == "supported"
    assert [each["stop"] for each in finish(process).json] == ["budget", "decided"]
