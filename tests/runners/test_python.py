"""A user's own function as the thing under test."""

import json
import os
import subprocess
import sys
from decimal import Decimal

import pytest

from tests.support.server import PRICE, json_answer
from workbench.runners.python.imports import NamedFunction
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario

HEAD = 'runner = "python"\nfunction = "shop.agent:answer"\n'
CASE = '[[case]]\nname = "c"\ndataset = "rows.csv"\nprompt = "{{ask}}"\n'
GRADERS = 'graders = [{ not_contains = "bad" }]\n'
needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def scenario(project, code, asks=("a",), keys="max_run_usd = 0\nconcurrency = 1", runs=1):
    project.write("shop/agent.py", code)
    project.write("rows.csv", "ask,tier\n" + "".join(f"{ask},gold\n" for ask in asks))
    return project.write("s.toml", f"{HEAD}runs = {runs}\n{keys}\n{CASE}{GRADERS}")


def by_prompt(project):
    asks = (project.root / "rows.csv").read_text().replace(",gold", "").split()[1:]
    ended = project.rows("SELECT row, coalesce(error, reply) FROM run")
    return {sorted(asks)[row]: said for row, said in ended}


@needs_fork
def test_it_is_imported_once_and_each_run_starts_afresh_with_its_row(project):
    code = """
    import dataclasses, pathlib, sys
    with open("imports.log", "a") as log:
        log.write("x")
    seen = []
    Point = dataclasses.make_dataclass("Point", ["x"])

    async def answer(prompt, vars, system):
        print("noise")
        seen.append(prompt)
        if prompt == "raises":
            open("rows.csv")
        if prompt == "exits":
            sys.exit(3)
        return {
            "text": f"{seen} {vars['tier']} {system} é",
            "data": {"é": Point(1)},
            "stream": (word for word in ("a ", "b")),
            "other": object(),
        }[prompt]
    """
    project.write("system.md", "Be kind.")
    keys = 'max_run_usd = 0.25\nbudget_usd = 5\nconcurrency = 1\nsystem = ["system.md"]'
    scenario(project, code, ["text", "data", "stream", "raises", "exits", "other"], keys)
    ran = project.json("measure", "s.toml")
    assert by_prompt(project) == {
        "text": "['text'] gold Be kind. é",
        "data": '{"é": {"x": 1}}',
        "stream": "a b",
        "raises": "`answer` raised FileNotFoundError: [Errno 2] No such file or directory: "
        "'rows.csv'. It runs in the run's folder: find your files from `__file__`.",
        "exits": "`answer` raised SystemExit: 3.",
        "other": "`answer` returned `object`. Return a string, or data that JSON can hold.",
    }
    assert ran.json["cost_usd"] == 0.25 * ran.json["runs"]
    assert (project.root / "imports.log").read_text() == "x"


@needs_fork
def test_a_client_made_at_import_is_charged_to_the_run_that_calls(project):
    code = """
    import http.client, json, os
    HOST, KEY = os.environ["OPENAI_BASE_URL"].split("/")[2], os.environ["OPENAI_API_KEY"]

    def answer(prompt):
        for _ in range(int(prompt)):
            link = http.client.HTTPConnection(HOST)
            body = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "."}]}
            link.request("POST", "/v1/chat/completions", json.dumps(body), {"x-api-key": KEY})
            link.getresponse().read()
        return prompt
    """
    choice = {"message": {"role": "assistant", "content": "fine"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1}
    project.server.answer = lambda _: json_answer({"choices": [choice], "usage": usage})
    gateway = f'gateway = {{ base_url = "{project.server.url}", {PRICE} }}'
    scenario(project, code, "12345", f"budget_usd = 5\nconcurrency = 2\n{gateway}")
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), Decimal(str(ran.json["cost_usd"]))) == ([5, 0, 0, 0], Decimal("0.015"))
    for reply, details in project.rows("SELECT reply, details FROM run"):
        assert json.loads(details)["steps"] == int(reply)


@pytest.mark.parametrize(
    ("made", "used"),
    [
        ("import random; rng = random.Random()", "rng.random()"),
        ("import random; file = open(__file__)", "file.read(1)[0] + str(random.random())"),
        (
            "import os, concurrent.futures as f; pool = f.ThreadPoolExecutor(1); pool.submit(int)",
            "pool.submit(os.getpid).result(5)",
        ),
    ],
)
def test_what_a_fork_would_get_wrong_runs_in_a_fresh_python(project, made, used):
    scenario(project, f"{made}\ndef answer(prompt):\n    return {used}", "ab")
    assert project.json("measure", "s.toml").counts() == [2, 0, 0, 0]
    assert len(set(project.replies())) == 2


@pytest.mark.parametrize(
    ("code", "keys", "exit", "said"),
    [
        ("def answr(prompt): ...", "", 2, "Did you mean `answr`?"),
        ("def answer(prompt): ...", 'interpreter = "no/python"', 2, "no/python is not a program"),
        ("import absent\ndef answer(prompt): ...", "", 3, "set `interpreter`"),
        ("def answer(prompt, user): ...", "", 3, "cannot be called with the prompt alone"),
        ("def answer(prompt):\n while 1: 0", "timeout_s = 0.2\nbudget_runs = 1", 3, "`timeout_s`"),
    ],
)
def test_a_function_that_cannot_work_says_why(project, code, keys, exit, said):
    scenario(project, code, keys=f"max_run_usd = 0\n{keys}")
    ran = project.run("measure", "s.toml")
    assert (ran.code, said in " ".join((ran.out + ran.err).split())) == (exit, True), ran


@pytest.mark.isolated
@pytest.mark.skipif(os.system("bwrap --ro-bind / / true 2>/dev/null"), reason="needs bubblewrap")
def test_another_python_without_workbench_runs_it_isolated(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / "v"], check=True)
    code = """
    import importlib.util as u, os, sys
    def answer(prompt):
        return [sys.prefix[-2:], u.find_spec("workbench"), os.access(__file__, os.W_OK)]
    """
    scenario(project, code, keys='max_run_usd = 0\ninterpreter = "v/bin/python"\nisolate = true')
    project.run("measure", "s.toml")
    assert project.replies() == ['["/v", null, false]']


def test_the_files_that_it_imports_are_found_without_running_them(project):
    code = """
    import json, helpers
    from . import sibling
    raise SystemExit
    def answer(prompt):
        from .deep.lazy import thing
        importlib.import_module(f"shop.tools.{prompt}")
    """
    used = ["src/helpers.py", "shop/__init__.py", "shop/sibling.py", "shop/tools/a.py", "far.py"]
    for name in [*used, "pyproject.toml", "shop/unused.py", "evals/x"]:
        project.write(name, "")
    project.write("shop/deep/lazy.py", "import far, shop.agent")
    file = scenario(project, code)
    for written in ("shop.agent:answer", "../shop/agent.py:answer"):
        found = NamedFunction(written, project.root / "evals").files
        names = {str(each.relative_to(project.root)) for each in found}
        assert names == {*used, "shop/agent.py", "shop/deep/lazy.py"}

    settings = load_scenario(file).arms["baseline"].settings
    assert settings.keys_from(project.root / "evals") == {}
    assert settings.keys_from(project.root.parent) == {"function": "project/shop/agent.py:answer"}

    def runs_rest_on():
        return Digests(load_scenario(file)).fingerprint().runs

    first = runs_rest_on()
    project.write("shop/unused.py", "x = 1")
    project.write("rows.csv", "ask,tier\na,silver\n")  # It does not take `vars`.
    assert runs_rest_on() == first
    project.write("far.py", "x = 1")
    assert runs_rest_on() != first
    scenario(project, "def answer(prompt, vars): ...")
    gold = runs_rest_on()
    project.write("rows.csv", "ask,tier\na,silver\n")
    assert runs_rest_on() != gold


def test_an_edit_stops_the_batch_and_an_import_that_its_code_hides_is_pointed_out(project):
    code = """
    def answer(prompt):
        import lazy
        name = "hidden"
        __import__(name)
        open(lazy.__file__, "a").write("#")
        return "fine"
    """
    project.write("lazy.py", "")
    project.write("hidden.py", "")
    scenario(project, code, "ab")
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.counts()[0], "lazy.py" in ran.json["why_stopped"]) == (3, 0, True)
    assert any("read hidden.py" in doubt["text"] for doubt in ran.json["doubts"])


def test_each_side_of_a_gate_runs_its_own_code(project):
    def git(*words):
        who = ("-c", "user.name=t", "-c", "user.email=t@example.com")
        subprocess.run(["git", *who, *words], cwd=project.root, check=True, capture_output=True)

    project.write("words.py", "WORD = 'good'")
    project.write("shop/agent.py", "def answer(prompt):\n import words\n return words.WORD")
    case = '[[case]]\nname = "c"\nprompt = "Go."\n'
    project.write("s.toml", f"{HEAD}max_run_usd = 0\nconcurrency = 1\n{case}{GRADERS}")
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Start")
    project.write("words.py", "WORD = 'bad'")
    assert project.run("gate", "s.toml", "--base", "main").code == 1
    assert set(project.rows("SELECT arm, reply FROM run WHERE state = 'graded'")) == {
        ("baseline", "good"),
        ("proposed", "bad"),
    }
