"""A Python grader's failed assertion is a failure, and anything else that goes wrong is not."""

import json

import pytest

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
