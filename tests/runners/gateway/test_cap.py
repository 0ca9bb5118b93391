"""Whatever a program does, the server bills no more than the cap or the ledger."""

import signal
import threading
from decimal import Decimal

from tests.support.agents import agent, errors
from tests.support.project import finish, until
from tests.support.provider import says
from tests.support.server import chat, refusal

FOR_EVER = "while True: ask('Again.')"


def fine(received):
    return says(received, "Fine.")


def charged(project):
    return Decimal(str(project.json("ledger").json["cost_usd"]))


def test_sixteen_programs_that_loop_for_ever_never_pass_the_cap(project, server):
    server.answer = fine
    # They start together only if each has a limit that leaves room for the others.
    keys = "runs = 100\nconcurrency = 16\nbudget_usd = 1.05\nmax_run_usd = 0.05"
    agent(project, "import time\nask('Hello.')\nwhile True: ask('Again.'); time.sleep(0.05)", keys)
    ran = project.json("measure", "s.toml")
    assert ran.counts()[3] >= 16 and ran.counts()[:3] == [0, 0, 0]
    assert Decimal("0.8") <= server.billed == charged(project) <= Decimal("1.05")


def test_a_run_that_meets_the_cap_names_it_and_stops_the_batch(project, server):
    server.answer = fine
    agent(project, FOR_EVER, "runs = 9\nbudget_usd = 0.035")
    ran = project.json("measure", "s.toml")
    assert (ran.json["stop"], server.billed) == ("budget", Decimal("0.03"))
    assert "`budget_usd`" in errors(project)[0]


def test_a_program_that_swallows_a_refusal_is_still_an_error(project, server):
    server.answer = fine
    agent(project, "ask('a'); ask('b'); print('good')", "runs = 1\nmax_run_usd = 0.01")
    assert project.json("measure", "s.toml").counts()[:3] == [0, 0, 0]
    assert "Step 2 was refused" in errors(project)[0]


def test_calls_made_in_parallel_keep_to_the_limit_of_their_run(project, server):
    server.answer = lambda received: chat("Fine.", delay=0.1)
    code = """
        from concurrent.futures import ThreadPoolExecutor
        body = {"model": "m", "max_tokens": 10, "stream": True, "messages": []}
        list(ThreadPoolExecutor(20).map(lambda _: post(body).read(), range(20)))
    """
    agent(project, code, "runs = 1\nbudget_runs = 1\nmax_run_usd = 0.05")
    project.json("measure", "s.toml")
    assert server.billed == charged(project) == Decimal("0.05")


def test_a_call_that_the_program_hangs_up_on_is_read_to_its_bill(project, server):
    server.answer = lambda received: chat("Fine.", tokens=7, delay=0.3)
    code = """
        post({"model": "m", "max_tokens": 10, "stream": True, "messages": []}).close()
        print("good")
    """
    agent(project, code)
    ran = project.json("measure", "s.toml")
    assert (ran.json["cost_usd"], ran.json["unconfirmed_usd"]) == (0.007, 0)
    assert project.json("show", "R1").json["steps"][0]["reply"] == "Fine."


def test_a_kill_keeps_the_ended_steps_and_charges_the_one_in_flight(project, server):
    never = threading.Event()
    server.answer = lambda x: fine(x) if x.number < 3 else chat("Half", tokens=4, wait_for=never)
    agent(project, "ask('a'); ask('b'); ask('c', stream=True)")
    process = project.start("measure", "s.toml")
    until(lambda: len(server.received) == 3)
    process.send_signal(signal.SIGKILL)
    finish(process)
    never.set()
    assert (server.billed, charged(project)) == (Decimal("0.024"), Decimal("0.03"))
    steps = project.json("show", "R1").json["steps"]
    assert [step["reply"] for step in steps] == ["Fine.", "Fine.", ""]


def test_a_call_with_no_limit_gets_one_and_a_larger_one_is_lowered(project, server):
    server.answer = fine
    agent(project, "ask('a', max_tokens=None); ask('b', max_tokens=900)", gateway="max_tokens = 20")
    project.json("measure", "s.toml")
    assert [each.body["max_tokens"] for each in server.received] == [20, 20]


def test_an_outage_that_the_program_hides_is_an_error_unless_a_retry_mends_it(project, server):
    server.answer = lambda x: refusal(500) if x.number in (1, 2) else fine(x)
    code = """
        import pathlib
        mark = pathlib.Path(os.environ["WORKBENCH_SCENARIO_DIR"], "second")
        ask("a")
        if mark.exists():
            ask("a")
        mark.touch()
        print("good")
    """
    agent(project, code, "runs = 2\nbudget_runs = 2\nconcurrency = 1")
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.json["cost_usd"]) == ([1, 0, 0, 1], 0.01)
    assert len(project.json("show", "R2").json["steps"]) == 1
