"""A Python grader's failed assertion is a failure, and anything else that goes wrong is not."""

import json
import os
import signal
import sys

import pytest

from tests.support.project import finish, is_running, until

CASE = """
[[case]]
name = "c"
kind = "target"
prompt = "Describe {{thing}}."
vars = { thing = "a mug", most = 2 }
graders = [{ name = "g", python = "checks/check.py" KEYS }]
"""


def write(project, source, keys=""):
    project.server.answer = lambda _: '{"clips": [1, 2, 3]}'
    project.write("checks/check.py", source)
    project.scenario("runs = 1", CASE.replace("KEYS", keys))


def only_check(project):
    return json.loads(project.rows("SELECT checks FROM grade")[-1][0])[0]


@pytest.mark.parametrize(
    ("body", "outcome", "said"),
    [
        ("assert output.json['clips']", "pass", ""),
        ("return True", "pass", ""),
        ("assert False, 'too long'", "fail", "too long (check.py, line 2)"),
        ("return 'mug' in output.text", "fail", "returned False"),
        ("output.text = 'NaN'; output.json", "fail", "not JSON"),
        ("output.no_signal('a refusal')", "no_signal", "a refusal"),
        ("output.json['cuts']", "error", "KeyError: 'cuts' (check.py, line 2)"),
        ("return 'fail'", "error", "Use `assert`"),
        ("yield", "error", "Use `assert`"),
        ("raise SystemExit(0)", "error", "SystemExit"),
        ("import os; os._exit(0)", "error", "never returned"),
        ("import os; os._exit(1)", "error", "exit 1"),
    ],
)
def test_how_the_function_ends_decides_the_outcome(project, body, outcome, said):
    write(project, f"def grade(output):\n    {body}\n")
    assert project.json("measure", "s.toml").arm()[outcome] == 1
    assert said in only_check(project)["detail"]


def test_a_bare_assert_is_counted_by_its_source_even_in_an_optimised_python(project, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    source = (
        "\ufeffdef short(out):\r\n    assert (\r\n        len(out.json['clips']) < 3\r\n    )\r\n"
    )
    write(project, source.encode(), ', function = "short"')
    fired = project.json("measure", "s.toml", "--runs", 2).arm()["fired"]
    assert fired == {"g": 2, "g: assert len(out.json['clips']) < 3": 2}


def test_the_function_sees_the_run_and_can_import_its_neighbours(project):
    project.write("checks/rules.py", "MOST = '2'")
    project.write("job/json.py", "raise SystemExit")
    source = """
        from dataclasses import dataclass
        from rules import MOST

        @dataclass
        class Clip:
            start: "int"

        def grade(output):
            assert (output.text, output.json) == ("[1, 2, 3]", [1, 2, 3])
            assert output.vars == {"thing": "a mug", "most": MOST}
            assert output.prompt == "Describe a mug."
            assert output.turns == [{"role": "user", "content": output.prompt}]
            assert [file.name for file in output.folder.iterdir()] == ["json.py"]

        if __name__ == "__main__":
            raise SystemExit
    """
    write(project, source)
    project.scenario('runs = 1\nfixture = "job"', CASE.replace("KEYS", ', field = "clips"'))
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0], only_check(project)
    assert not (project.root / "checks/__pycache__").exists()


def test_an_assertion_that_fails_on_import_is_an_error(project):
    write(project, "assert False\ndef grade(output): pass")
    assert project.json("measure", "s.toml").counts() == [0, 0, 0, 1]


def test_a_function_that_hangs_is_an_error(project):
    write(project, "import signal\ndef grade(output): signal.pause()", ", timeout_s = 0.2")
    assert project.json("measure", "s.toml").counts() == [0, 0, 0, 1]


def test_nothing_that_one_call_does_reaches_the_next(project):
    source = """
        import builtins, json, os, signal, sys
        import rules

        def grade(output):
            assert not (rules.SEEN or hasattr(builtins, "left") or "LEFT" in os.environ)
            assert signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL
            assert sys.stdin.read() == output.text == open(os.environ["WORKBENCH_OUTPUT"]).read()
            assert sys.stdin.seek(0) == 0 and sys.stdin.buffer.read() == output.text.encode()
            assert output.json and os.getcwd() == os.environ["PWD"]
            assert len(os.listdir("/dev/fd")) == 4, "it holds another call's descriptors"
            rules.SEEN.append(1)
            builtins.left = os.environ["LEFT"] = "behind"
            json.loads = None
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            os.chdir("/")
    """
    write(project, source)
    project.write("checks/rules.py", "SEEN = []")
    ran = project.json("measure", "s.toml", "--runs", 6, "--concurrency", 3)
    assert ran.counts() == [6, 0, 0, 0], only_check(project)


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        ("pass", "pass"),
        ("signal.pause()", "error"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "error"),
    ],
)
def test_what_a_call_started_ends_with_it_and_the_next_call_works(project, ending, outcome):
    source = f"""
        import os, pathlib, signal

        def grade(output):
            if not (noted := pathlib.Path(__file__).with_name("child")).exists():
                noted.write_text(str(os.fork() or signal.pause()))
                {ending}
    """
    write(project, source, ", timeout_s = 1")
    project.json("measure", "s.toml", "--runs", 2, "--concurrency", 1)
    assert project.rows("SELECT outcome FROM grade ORDER BY id") == [(outcome,), ("pass",)]
    until(lambda: not is_running(int((project.root / "checks/child").read_text())))


HANGS_ONCE = """
    import os, pathlib, signal

    def grade(output):
        if not (noted := pathlib.Path(__file__).with_name("ids")).exists():
            noted.write_text(f"{os.getpid()} {os.getppid()}")
            signal.pause()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has a fork server.")
@pytest.mark.parametrize("killed", ["workbench", "the fork server"])
def test_a_kill_leaves_no_call_running(project, killed):
    write(project, HANGS_ONCE)
    process = project.start("measure", "s.toml", "--runs", 2, "--concurrency", 1, "--json")
    noted = project.root / "checks/ids"
    until(lambda: noted.exists() and noted.read_text())
    call, server = map(int, noted.read_text().split())
    os.kill(process.pid if killed == "workbench" else server, signal.SIGKILL)
    until(lambda: not (is_running(call) or is_running(server)))
    if killed != "workbench":
        assert finish(process).counts() == [1, 0, 0, 1]


def test_a_neighbour_may_be_named_like_a_module_of_pythons(project):
    project.write("checks/selectors.py", "TITLE = 'h1'")
    write(project, "from selectors import TITLE\ndef grade(output): pass")
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]


def test_a_relative_pythonpath_is_taken_from_the_runs_folder(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ".")
    project.write("job/solution.py", "")
    write(project, "def grade(output): import solution")
    project.scenario('runs = 1\nfixture = "job"', CASE.replace("KEYS", ""))
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def grade(output):\n    assert (\n", "check.py, line 2"),
        ("def grades(output): pass", "Did you mean `grades`?"),
        ("def grade(): pass", "one argument"),
        ("def grade(text, vars): pass", "one argument"),
        ("async def grade(output): pass", "plain function"),
    ],
)
def test_a_file_that_cannot_grade_is_refused_before_any_request(project, server, source, cause):
    write(project, source)
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, [])
    assert cause in ran.err


def test_editing_a_variable_that_only_the_grader_reads_makes_a_finding_stale(project):
    write(project, "def grade(output): assert False")
    project.write("notebook.toml", "format = 1\n")
    project.run("add", "It runs long", "--scenario", "s.toml")
    assert project.run("test", "H1", "--runs", 3, "--concurrency", 1).code == 0
    assert not project.json("notebook").json["hypotheses"][0]["stale"]
    project.scenario("runs = 1", CASE.replace("KEYS", "").replace("most = 2", "most = 3"))
    assert project.json("notebook").json["hypotheses"][0]["stale"]
