"""A grader that breaks gives `error`, and a reply that crashes still gives `fail`."""

import errno
import json
import shutil
import sys

import pytest

from tests.graders.test_outcomes import ERROR, FAIL, PASS
from workbench.common import limits
from workbench.graders import program, text

OWN = '"$WORKBENCH_SCENARIO_DIR"'
FILES = {
    "imports.py": "import not_installed\n",
    "names.py": "from json import nothing\n",
    "syntax.py": "def (\n",
    "parses.py": "import ast, sys\nast.parse(sys.stdin.read())\n",
    "executes.py": "import sys\nexec(sys.stdin.read())\n",
    "loads.py": "import json, sys\njson.load(sys.stdin)\n",
    "asserts.py": "assert False, 'rude'\n",
    "imports.js": "require('not-installed')\n",
    "imports.mjs": "import x from 'not-installed'\n",
    "syntax.js": "if (\n",
    "loads.js": "JSON.parse(require('fs').readFileSync(0, 'utf8'))\n",
    "syntax.sh": "if then\n",
    "calls.sh": "not-installed\nexit 1\n",
    "fixture/check.py": "import not_installed\n",
    "fixture/tests.py": "import solution\n",
}


def graded(project, command, reply="a reply"):
    project.server.answer = lambda _: reply
    for name, content in FILES.items():
        project.write(name, content)
    if "node" in command and not shutil.which("node"):
        pytest.skip("node is not installed")
    command = command.replace("python ", f"{sys.executable} ")
    case = '[[case]]\nname = "c"\nprompt = "Write solution.py."\nfixture = "fixture"\n'
    project.scenario("runs = 1", f"{case}graders = [{{ command = {json.dumps(command)} }}]")
    return project.json("measure", "s.toml")


@pytest.mark.parametrize(
    "command",
    [
        *(f"python {OWN}/{name}.py" for name in ("imports", "names", "syntax", "missing")),
        *(f"node {OWN}/{name}" for name in ("imports.js", "imports.mjs", "syntax.js", "gone.js")),
        *(f"sh {OWN}/{name}.sh" for name in ("syntax", "calls", "missing")),
        f"bash {OWN}/syntax.sh",
        f"python {OWN}/imports.py 2>&1",
        "python check.py",
        "python imports.py",
        "python -m not_installed",
        "python -c 'import not_installed'",
        "node -e 'require(\"not-installed\")'",
        "if then",
        "not-installed | grep -q x",
        "! not-installed",
        "echo 'cat: write error: No space left on device' >&2; false",
        "ulimit -n 4; echo | cat | cat",
    ],
)
def test_a_command_that_cannot_run_is_an_error(project, command):
    ran = graded(project, command)
    assert ran.counts() == ERROR
    assert "The command" in ran.err


@pytest.mark.parametrize(
    ("command", "reply"),
    [
        ('python "$WORKBENCH_OUTPUT"', "import invented"),
        ("python -", "def ("),
        ('python -c "$(cat)"', "import invented"),
        (f"python {OWN}/parses.py", "def ("),
        (f"python {OWN}/executes.py", "import invented"),
        (f"cat >{OWN}/saved.py; python {OWN}/saved.py", "import invented"),
        ("cat >answer.py; python answer.py", "def ("),
        ("python solution.py", "I wrote nothing."),
        ("python tests.py", "I wrote nothing."),
        ("sh -n", "if then"),
        ("cat >answer.js; node answer.js", "require('invented')"),
        (f"node {OWN}/loads.js", "not JSON"),
        ("cat >&2; false", "OSError: No space left on device"),
    ],
)
def test_a_crash_of_the_models_own_work_is_a_failure(project, command, reply):
    assert graded(project, command, reply).counts() == FAIL


def test_a_planned_fallback_is_no_error(project):
    assert graded(project, "not-installed || true").counts() == PASS


@pytest.mark.parametrize(
    ("command", "crash"),
    [
        (f"python {OWN}/loads.py", "JSONDecodeError"),
        (f"node {OWN}/loads.js", "SyntaxError"),
        (f"python {OWN}/asserts.py", None),
        ("false", None),
    ],
)
def test_failures_that_all_end_in_a_traceback_are_warned_of(project, command, crash):
    ran = graded(project, command)
    assert ran.counts() == FAIL
    assert [crash in each for each in ran.json["warnings"]] == ([True] if crash else [])


def test_a_grader_that_raises_costs_one_run_and_the_batch_goes_on(project, server, monkeypatch):
    def normal(reply):
        return reply if reply != "2" else {}["boom"]

    monkeypatch.setattr(text, "normal", normal)
    server.answer = lambda got: str(got.number)
    project.graded_by("min_length = 1", keys="runs = 4\nconcurrency = 1")
    ran = project.json("measure", "s.toml")
    assert ran.counts() == [3, 0, 0, 1]
    assert "The grader raised KeyError: 'boom'" in ran.err


def test_a_grader_that_cannot_be_started_gives_the_cause(project, monkeypatch):
    async def no_descriptors(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(program.ProgramGrader, "run_unconfined", staticmethod(no_descriptors))
    project.graded_by("command = 'true'")
    ran = project.json("measure", "s.toml")
    assert ran.counts() == ERROR
    assert "The grader could not run: Too many open files." in ran.err


@pytest.mark.parametrize("others", ["additionalProperties", "unevaluatedProperties"])
@pytest.mark.parametrize(
    ("reply", "outcome"), [('{"é": 1}', PASS), ('{"é": "1"}', FAIL), ('{"7": 1}', FAIL)]
)
def test_a_schema_can_match_keys_by_unicode_class(project, server, others, reply, outcome):
    server.answer = lambda _: reply
    keys = r"patternProperties = { '^\p{L}+$' = { type = 'integer' } }"
    project.graded_by(f"json_schema = {{ {keys}, {others} = false }}")
    assert project.json("measure", "s.toml").counts() == outcome


def test_runaway_patterns_leave_a_slow_one_its_own_time(project, server, monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.3)
    monkeypatch.setattr("workbench.graders.patterns._BRIEF_SECONDS", 1e-6)
    server.answer = lambda got: json.dumps("a" * (200 if got.prompt == "long" else 18) + "!")
    rules = ["matches = '^\"(a|aa)+$'", "json_schema = { pattern = '^(a|aa)+$' }"]
    cases = [
        f'[[case]]\nname = "{prompt} {n}"\nprompt = "{prompt}"\ngraders = [{{ {rule} }}]\n'
        for prompt in ("long", "short")
        for n, rule in enumerate(rules)
    ]
    project.scenario("runs = 1", "".join(cases))
    ran = project.json("measure", "s.toml")
    assert [ran.counts(case=n) for n in range(4)] == [ERROR, ERROR, FAIL, FAIL]
