"""`workbench.measure` and `workbench.compare`, called as a user's tests call them."""

import http.client
import json
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import workbench
from tests.support.server import json_answer
from tests.test_docs import ROOT, blocks
from workbench.engine import stop_messages
from workbench.store import batches
from workbench.store.database import Store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
ROWS = [{"ask": f"question {n}", "expected": str(n)} for n in range(6)]
ON_ROWS = {"dataset": ROWS, "prompt": "{{ask}}", "graders": [{"answer": "{{expected}}"}]}
ONE = {"prompt": "Go.", "graders": [{"contains": "fine"}]}
KEY = "sk-test-0123456789abcdef"


@pytest.fixture(autouse=True)
def _in_the_project(project, monkeypatch):
    monkeypatch.chdir(project.root)


def answering(server):
    choice = {"message": {"role": "assistant", "content": "fine"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1}
    server.answer = lambda _: json_answer({"choices": [choice], "usage": usage})
    price = {"input": 0, "output": 1000}
    return {"base_url": server.url, "api_key_env": "OPENAI_API_KEY", "price": price}


async def test_closures_run_apart_and_leave_only_the_store(project):
    lock, seen = threading.Lock(), []  # Nothing could pickle a lock.
    project.write("notebook.toml", "format = 1\n")
    project.write("word.txt", "question ")

    async def answer(prompt, vars):
        with lock:
            seen.append(prompt)
        return prompt.removeprefix(Path("word.txt").read_text()) * len(seen)

    def is_short(output):
        assert output.text != "3", "three is too much"

    keys = ON_ROWS | {"graders": [*ON_ROWS["graders"], is_short, lambda _: True, lambda _: True]}
    for batch in ("B1", "B2"):  # The second has the whole cap again.
        result = workbench.measure(answer, **keys, runs=1, max_run_usd=0.1, budget_usd=0.6)
        arm = result.cases[0].arms["baseline"]
        assert (result.batch, result.passed, result.cost_usd) == (batch, True, 0.6)
        assert (arm.pass_, arm.fail, seen) == (5, 1, [])
    (row,) = result.cases[0].failing_rows
    assert "three is too much" in row.failed_checks[0].detail
    assert "question 3" in project.run("show", row.arms["baseline"].run).out
    assert project.json("rows", "B2").json["summary"] == result.summary

    stopped = workbench.measure(answer, **keys, runs=1, max_run_usd=0.1, budget_usd=0.2)
    assert (bool(stopped), stopped.stop, stopped.runs) == (False, "budget", 2)
    assert "Call it again" in project.run("resume", "B3").err
    assert "no unfinished batch" in project.run("resume").err
    with closing(Store(project.root, create=False)) as store:
        batch = batches.select(store)[-1]
    assert (batch.unfinished, stop_messages.interrupted(batch).next_step) == (False, None)
    assert sorted(x.name for x in Path().iterdir()) == [".workbench", "notebook.toml", "word.txt"]
    assert Path("notebook.toml").read_text() == "format = 1\n"


def test_a_failed_comparison_quotes_rows_but_none_that_is_held_back(project):
    rows = [{"ask": f"question {n}", "expected": str(n)} for n in range(60)]
    keys = ON_ROWS | {"dataset": rows, "hold_back": 0.5, "max_run_usd": 0}
    result = workbench.compare(lambda ask: ask.split()[1], lambda ask: f"no: {ask[:8]}", **keys)
    shown = result.cases[0].worsened_rows[:5]
    assert (result.passed, result.cases[0].verdict) == (False, "worse")
    assert result.summary.count("reply: no: question") == len(shown) > 0
    held = project.rows("SELECT reply FROM run WHERE held_back AND arm = 'baseline'")
    assert held and not [n for (n,) in held if f"question {n}\n" in result.summary]


def test_runs_draw_their_own_random_numbers(project):
    generator = random.Random(0)
    workbench.measure(lambda _: generator.random(), **ONE, runs=3, max_run_usd=0)
    assert len(set(project.replies())) == 3


def test_what_was_made_before_the_call_cannot_go_round_the_gateway(server, monkeypatch):
    openai = pytest.importorskip("openai")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    gateway, client = answering(server), openai.OpenAI(max_retries=0)
    headers = {"key": os.environ["OPENAI_API_KEY"]}

    def ask(prompt):
        said = [{"role": "user", "content": prompt}]
        reply = client.chat.completions.create(model="m", messages=said, max_tokens=9)
        return f"{reply.choices[0].message.content} {'test' in headers['key']}"

    def direct(prompt):
        link = http.client.HTTPConnection(*server.address)
        link.request("POST", "/v1/chat/completions", json.dumps({}))

    assert ask("Go.") == "fine True"  # That leaves a connection open.
    graders = [{"equals": "fine False"}, lambda _: "test" not in client.api_key]
    keys = {"prompt": "Go.", "gateway": gateway, "budget_usd": 5, "runs": 3}
    result = workbench.measure(ask, graders=graders, **keys)
    assert (result.cases[0].arms["baseline"].pass_, result.cost_usd) == (3, 0.003)
    assert ask("Go.") == "fine True"
    refused = workbench.measure(direct, graders=graders, **keys, budget_runs=1)
    assert (refused.passed, len(server.received)) == (False, 5)


def test_a_file_keeps_its_own_cap_unless_the_call_has_one(project):
    project.write("notebook.toml", "format = 1\n")
    project.scenario("budget_runs = 2\nruns = 2")
    assert [workbench.measure("s.toml").passed for _ in range(2)] == [True, False]
    assert workbench.measure(Path("s.toml"), budget_usd=1).passed
    arm = {"model": "m", "base_url": project.server.url, "system": [Path("base.md")]}
    assert workbench.measure(arm, **ONE, runs=1).cases[0].arms["baseline"].pass_ == 1
    assert Path("notebook.toml").read_text() == "format = 1\n"


def test_the_investigations_cap_adds_up_calls_that_have_their_own(project):
    project.write("notebook.toml", "format = 1\nbudget_usd = 0.5\n")
    keys = ONE | {"runs": 3, "max_run_usd": 0.1, "budget_usd": 1}
    first, second = (workbench.measure(lambda _: "fine", **keys) for _ in range(2))
    assert (first.passed, first.runs, second.passed, second.runs) == (True, 3, False, 2)
    assert "`workbench topup notebook.toml 0.10`" in second.summary
    assert project.json("ledger").json["left_usd"] == 0
    project.run("topup", "notebook.toml", "0.3")
    assert workbench.measure(lambda _: "fine", **keys).passed


def test_a_pool_whose_threads_were_not_copied_ends_the_run_and_says_why(monkeypatch):
    monkeypatch.setattr("workbench.sandbox.snapshot._LOOK_EVERY_S", 0.01)

    def with_its_own(prompt):
        with ThreadPoolExecutor(1) as own:
            return own.submit(lambda: threading.Event().wait(0.1) or "fine").result()

    keys = ONE | {"runs": 1, "max_run_usd": 0, "timeout_s": 20}
    with ThreadPoolExecutor(1) as pool:
        pool.submit(str).result()
        stuck = workbench.measure(lambda ask: pool.submit(str, ask).result(), **keys)
        assert workbench.measure(with_its_own, **keys).cases[0].arms["baseline"].pass_ == 1
    assert not stuck.passed
    assert "Make the pool or the thread inside the function" in stuck.summary


def test_stored_replies_are_held_to_min_pass_and_ranked_in_a_grid():
    rows = [{"ask": f"q{n}", "a": "fine" if n > 1 else "no", "b": "fine"} for n in range(10)]
    keys = {"dataset": rows, "prompt": "{{ask}}", "graders": [{"contains": "fine"}]}
    arm = {"runner": "stored", "column": "a"}
    results = [workbench.measure(arm, **keys, min_pass=least) for least in (0.8, 0.9)]
    assert [(x.passed, x.cases[0].verdict) for x in results] == [(True, "met"), (False, "missed")]
    ranked = workbench.measure(arm, **keys, grid={"column": ["a", "b"]})
    assert [(x.values["column"], x.passes) for x in ranked.grid] == [("b", 10), ("a", 8)]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "`max_run_usd` is missing"),
        ({"max_run_usd": 1}, "a cap is required"),
        ({"budget": 1}, "Did you mean `budget_usd`"),
        ({"dataset": ["a"]}, "a list of one dict or more"),
        ({"max_run_usd": 0, "isolate": True}, "cannot be imported"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(keys, said):
    with pytest.raises(workbench.InputError, match=said):
        workbench.measure(lambda _: "fine", **ONE, **keys)


def test_importing_it_imports_nothing_else():
    code = "import sys, workbench; print([x for x in sys.modules if x.startswith('workbench.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
    assert Path(workbench.__file__).with_name("py.typed").exists()


def test_the_guide_goes_from_a_function_and_a_csv_to_a_passing_test(project):
    page = ROOT / "docs/guide/python.md"
    (rows,), (code,) = blocks(page, "csv"), blocks(page, "python")
    project.write("tickets.csv", rows)
    assert len(code.splitlines()) < 15
    defined = {}
    exec(code, defined)
    defined["test_routing"]()
    defined["route"] = lambda ticket: "billing"
    with pytest.raises(AssertionError, match=r"expected: delivery\s+reply: billing"):
        defined["test_routing"]()


def test_two_functions_of_one_name_are_told_apart_by_their_modules(project):
    old, new = (lambda prompt: "good"), (lambda prompt: "good")
    old.__module__, new.__module__ = "shop.old", "shop.new"
    keys = {"prompt": "Hi", "graders": [{"contains": "good"}], "runs": 1, "max_run_usd": 0}
    result = workbench.compare(old, new, **keys)
    assert result.scenario == "compare(shop.old:lambda, shop.new:lambda)"
