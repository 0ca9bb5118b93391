"""The gate is green only on what it ran: any other change exits 3, or is said to be left out."""

import json
import subprocess
import sys
import sysconfig

import pytest

from tests.support.agents import agent
from tests.support.datasets import DATASET, answering, tickets
from tests.support.github import CASES, KEYS, GitHub, Repository
from tests.support.provider import says
from workbench.procedures.gate.hypothesis import hypothesis_from
from workbench.scenario.loading.load import load_scenario
from workbench.store import batches
from workbench.store.database import Store

DIR = "$WORKBENCH_SCENARIO_DIR"
RUN = f'sh "{DIR}/run.sh"'
SCRIPTS = {"run.sh": f'cat "{DIR}/lib/word"; echo " $$"', "lib/word": "good"}
BOTH = KEYS + '[proposed]\nsystem = ["base.md", "fix.md"]\n'


def bad_if_broken_anywhere(got):
    return f"{'bad' if 'BROKEN' in json.dumps(got.body) else 'good'} {got.number}"


def program(project, command=RUN, keys="", files=SCRIPTS, cases=CASES):
    text = f"runner = 'command'\ncommand = '{command}'\nmax_run_usd = 0\nruns = 12\n{keys}\n{cases}"
    return Repository(project, files={"s.toml": text, **files})


def test_the_baseline_is_gated_though_a_proposed_arm_is_left_in_the_file(project):
    repository = Repository(project, KEYS + '[proposed]\nsystem = ["fix.md"]\n')
    repository.break_prompt()
    ran = repository.gate()
    assert (ran.code, ran.json["arm"], ran.json["other_arm"]) == (1, "baseline", None)
    blamed = project.run("blame", "s.toml", "--base", "main")
    assert (blamed.code, "BROKEN" in blamed.out) == (0, True)


@pytest.mark.parametrize("hurt", ["baseline", "proposed"])
def test_two_changed_arms_are_both_gated_and_the_worse_stands_for_the_file(project, server, hurt):
    repository = Repository(project, BOTH, files={"fix.md": "FIX"})
    repository.break_prompt()
    server.answer = lambda got: (
        bad_if_broken_anywhere(got) if ("FIX" in got.system) == (hurt == "proposed") else "good"
    )
    ran = repository.gate()
    assert (ran.code, ran.json["passed"], ran.json["arm"]) == (1, False, hurt)
    assert ran.json["other_arm"]["passed"]


@pytest.mark.parametrize(("cap", "flags"), [("0.1", []), ("1", ["--budget-usd", "0.1"])])
def test_two_arms_share_the_cap(project, server, cap, flags):
    repository = Repository(project, BOTH.replace("budget_usd = 1", f"budget_usd = {cap}"))
    project.write("base.md", "You write well.\n")
    assert repository.gate(*flags).code == 3
    assert 0.05 < server.billed <= 0.1


INPUTS = {
    "prompt_file": ("", "prompt_file = 'in.md'"),
    "turn": ("", "turns = [{ role = 'user', content_file = 'in.md' }]"),
    "vars": ("vars.rules = { file = 'in.md' }", "prompt = 'Greet. {{rules}}'"),
    "skill": ("skills = ['in.md']", "prompt = 'Greet.'"),
}


def with_input(project, keys, case):
    cases = CASES.replace('prompt = "Greet."', case)
    repository = Repository(project, KEYS + keys, cases, {"in.md": "Be kind."})
    project.server.answer = bad_if_broken_anywhere
    return repository


@pytest.mark.parametrize("setup", INPUTS.values(), ids=INPUTS)
def test_a_file_that_is_sent_is_tested(project, setup):
    repository = with_input(project, *setup)
    project.write("in.md", "BROKEN")
    ran = repository.gate()
    assert (ran.code, "+ BROKEN" in ran.json["diff"]) == (1, True)
    added = hypothesis_from(project.root, batches.get(Store(project.root), 1), "kind")
    assert project.json("test", added.id).json["status"] == "supported"


def test_a_value_that_is_written_in_an_extended_file_is_tested(project, server):
    files = {"t.toml": "extends = 's.toml'"}
    cases = CASES.replace("Greet.", "Greet {{how}}.")
    repository = Repository(project, KEYS + "vars.how = 'kindly'", cases, files)
    server.answer = bad_if_broken_anywhere
    repository.edit("kindly", "BROKEN")
    assert repository.gate(files=["t.toml"]).code == 1


@pytest.mark.parametrize("setup", ["prompt_file", "vars"])
def test_an_input_that_changes_along_with_the_prompt_cannot_pass(project, server, setup):
    repository = with_input(project, *INPUTS[setup])
    project.write("in.md", "BROKEN")
    project.write("base.md", "You write well.\n")
    ran = repository.gate("--allow-unclear", "--junit", "out.xml", "--receipts", "receipts")
    assert (ran.code, ran.json["passed"]) == (3, False)
    assert ran.json["summary"].startswith(
        "The gate does not pass. The change to in.md was not tested"
    )
    assert 'errors="1"' in (project.root / "out.xml").read_text()
    assert project.run("receipts", "base.md").code != 0


@pytest.mark.parametrize(
    ("case", "file"),
    [
        ("prompt = '{{rules}}'\nvars.rules = { file = 'in.md' }", "in.md"),
        ("prompt = 'Look.'\nimages = ['in.png']", "in.png"),
    ],
)
def test_a_file_of_one_case_is_named_as_untested(project, server, case, file):
    project.write("in.png", b"old")
    repository = with_input(project, "", case)
    project.write(file, b"new")
    ran = repository.gate("--allow-unclear")
    assert (ran.code, server.received, file in ran.json["summary"]) == (3, [], True)


@pytest.mark.parametrize(("text", "code"), [("BROKEN", 3), ("Be kind.", 0)])
@pytest.mark.parametrize("old", ["prompt_file = 'in.md'", "prompt = 'Be kind.'"])
def test_moving_a_prompt_and_renaming_its_case_hides_no_edit(project, old, text, code):
    repository = with_input(project, "", old)
    (project.root / "in.md").unlink()
    project.write("moved.md", text)
    repository.edit(old, "prompt_file = 'moved.md'")
    repository.edit('"kind"', '"renamed"')
    repository.commit()
    ran = repository.gate()
    assert (ran.code, "moved.md" in ran.json["summary"]) == (code, bool(code))


def test_a_hypothesis_from_the_gate_holds_the_same_rows_back(project):
    rows = "x,who\n" + "".join(f"row {n},{n // 2}\n" for n in range(40))
    keys = '"{{x}}"\ndataset = "rows.csv"\nhold_back = 0.5\ncluster = "who"'
    cases = CASES.replace('"Greet."', keys)
    repository = Repository(project, cases=cases, files={"rows.csv": rows})
    repository.break_prompt()
    assert repository.gate().code == 1
    added = hypothesis_from(project.root, batches.get(Store(project.root), 1), "kind")
    old, new = (
        {case.row.text for case in load_scenario(project.root / file).cases if case.row.held_back}
        for file in ("s.toml", added.scenario)
    )
    assert old and old == new


def test_a_files_name_cannot_end_the_hidden_verdict_of_a_comment(project, monkeypatch):
    project.write("a-->b.png", b"old")
    repository = with_input(project, "", "prompt = 'Look.'\nimages = ['a-->b.png']")
    project.write("a-->b.png", b"new")
    github = GitHub(repository, monkeypatch)
    assert project.run("gate", "s.toml", "--pr", 7).code == 3
    assert github.comments[0]["body"].splitlines()[1].count("-->") == 1


@pytest.mark.parametrize(("where", "code"), [("arm", 1), ("case", 3)])
def test_a_changed_fixture_does_not_pass(project, where, code):
    keys = {"keys": "fixture = 'lib'"} if where == "arm" else {"cases": CASES + "fixture = 'lib'"}
    repository = program(project, "cat word", **keys)
    project.write("lib/word", "bad")
    assert repository.gate().code == code


def test_edits_to_the_tests_and_new_scenarios_are_said_to_be_left_out(project, server):
    repository = Repository(project)
    repository.edit('"kind"', '"renamed"')
    project.write("new.toml", "extends = 's.toml'")
    repository.commit()
    ran = repository.gate(files=["*.toml"])
    assert (ran.code, server.received) == (0, [])
    assert ran.json["summary"].endswith(
        "Not tested: new.toml, which the base does not have; its edits to the tests in s.toml."
    )


@pytest.mark.parametrize("keys", ["", "files = ['run.sh']", "depends_on = ['lib']"])
@pytest.mark.parametrize("committed", [False, True])
def test_a_program_runs_when_a_file_that_it_does_not_list_changes(project, keys, committed):
    repository = program(project, keys=keys)
    assert repository.gate().json["changed"] is False
    project.write("lib/word", "bad")
    if committed:
        repository.commit()
    ran = repository.gate(*(["--head", "HEAD"] if committed else []))
    assert (ran.code, "lib/word" in ran.json["diff"]) == (1, True)
    assert "identical_arms" not in [each["kind"] for each in ran.json["doubts"]]


def test_an_untracked_file_is_a_change(project):
    repository = program(project, files={"run.sh": f'echo good; cat "{DIR}"/*.txt; true'})
    project.write("new.txt", "bad")
    assert repository.gate().code == 1


@pytest.mark.parametrize(
    ("patterns", "file", "runs"),
    [
        (["lib"], "README.md", False),
        (["!*.md"], "README.md", False),
        (["!*.md"], "lib/new", True),
        (["lib/**/*"], "lib/new", True),
        (["lib/*"], "lib/deep/new", True),
        ([], "lib/new", False),
        ([], "run.sh", True),
    ],
)
def test_depends_on_narrows_what_starts_a_program(project, patterns, file, runs):
    repository = program(project, keys=f"depends_on = {patterns}")
    project.write(file, "echo good")
    summary = (ran := repository.gate("--runs", 1)).json["summary"]
    assert (ran.json["changed"], "1 changed file outside `depends_on`" in summary) == (
        runs,
        not runs,
    )


def test_a_change_cannot_narrow_its_own_gate_and_a_typo_is_refused(project):
    repository = program(project)
    repository.edit("runs = 12", "runs = 12\ndepends_on = ['lbi']")
    project.write("lib/word", "bad")
    assert repository.gate().code == 1
    repository.commit()
    ran = project.run("gate", "s.toml", "--base", "HEAD")
    assert (ran.code, "`lbi` in `depends_on` matches no file" in ran.err) == (2, True)


def test_a_tools_script_is_a_program_too(project):
    tool = f"max_run_usd = 0.1\n[[tool]]\nname = 'look'\ncommand = '{RUN}'\n"
    repository = Repository(project, KEYS + tool, files=SCRIPTS)
    project.write("lib/word", "bad")
    assert repository.gate("--runs", 1).json["changed"]


def test_a_gate_is_not_resumed_on_other_code(project):
    repository = program(project, keys="budget_runs = 2")
    project.write("lib/word", "bad")
    assert repository.gate().code == 3
    project.write("lib/word", "good again")
    assert "program's files changed since B1" in project.run("resume", "B1").err


FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(self, name, path=None, target=None):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.append(Finder())
"""


def python_with_the_package(project, how, monkeypatch):
    """A Python in the checkout that finds `shop` as each way of installing it would."""
    root, venv = project.root, project.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    site = sysconfig.get_path("purelib", vars={"base": ".venv"})
    if how == "PYTHONPATH":
        monkeypatch.setenv("PYTHONPATH", str(root / "src"))
    elif how == "editable path":
        project.write(f"{site}/shop.pth", str(root / "src"))
    elif how == "editable finder":
        project.write(f"{site}/shop.pth", "import shop_finder")
        project.write(f"{site}/shop_finder.py", FINDER.format(f"{root}/src/shop/__init__.py"))
    else:
        project.write(f"{site}/shop/__init__.py", "WORD = 'good, as installed'")
        project.write(f"{site}/shop-1.dist-info/RECORD", "shop/__init__.py,,\n")
        origin = json.dumps({"url": root.as_uri(), "dir_info": {}})
        project.write(f"{site}/shop-1.dist-info/direct_url.json", origin)
    return venv / "bin/python"


PACKAGE = {
    ".gitignore": ".venv",
    "src/shop/__init__.py": "from shop.words import WORD",
    "src/shop/words.py": "WORD = 'good'",
}


@pytest.mark.parametrize("how", ["PYTHONPATH", "editable path", "editable finder", "copied"])
def test_each_side_imports_its_own_package(project, monkeypatch, how):
    python = python_with_the_package(project, how, monkeypatch)
    repository = program(project, f'{python} -c "import shop; print(shop.WORD)"', files=PACKAGE)
    project.write("src/shop/words.py", "WORD = 'bad one'")
    assert repository.gate().verdicts == ["worse"]


@pytest.mark.parametrize("how", ["editable path", "copied"])
def test_both_sides_share_an_ignored_interpreter_and_no_edit_to_the_command_is_shown(
    project, monkeypatch, how
):
    python = python_with_the_package(project, how, monkeypatch)
    code = '-c "import shop; print(shop.WORD)"'
    # The full path names the checkout on both sides.
    command = f'test -e {python} && "{DIR}/.venv/bin/python" {code}'
    repository = program(project, command, files=PACKAGE)
    project.write("src/shop/words.py", "WORD = 'bad one'")
    ran = repository.gate()
    assert (ran.verdicts, ran.json["untested"]) == (["worse"], [])
    assert "python" not in ran.json["diff"] and python.exists()


def test_the_turns_of_a_dataset_are_run_from_each_side_beside_another_change(project, server):
    def answer(got):
        return answering(lambda _: "Solved" in json.dumps(got.body))(got)

    example = "{ role = 'user', content = 'Solved?' }, { role = 'assistant', content = 'Yes.' }"
    tickets(project, 40)
    repository = Repository(project, "", f"{DATASET}turns = [{example}]\n")
    server.answer = answer
    repository.edit(f"turns = [{example}]", "")
    project.write("base.md", "You write well.\n")
    ran = repository.gate()
    assert (ran.code, ran.json["untested"], "- Solved?" in ran.json["diff"]) == (1, [], True)


def test_a_gate_speaks_only_of_the_part_that_ran_and_gives_each_warning_once(project, server):
    repository = Repository(project, KEYS + "params = { seed = 1, temperature = 0 }\n")
    repository.edit("Greet.", "Wave.")
    project.write("base.md", "You write well.\n")
    ran = project.run("gate", "s.toml", "--base", "main")
    assert (ran.code, "made no test worse" in ran.out) == (3, False)
    assert "In the part that ran, no test was shown to be worse: 1 test held." in ran.out
    assert (ran.out + ran.err).count("fixes a `seed`") == 1


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_leaves_the_exit_code_as_it_is(project, flags):
    Repository(project).break_prompt()
    process = project.start("gate", "s.toml", "--base", "main", *flags)
    process.stdout.close()
    process.stderr.close()
    assert process.wait() == 1


def test_a_grader_imports_the_bases_package(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project.root / "src"))
    check = f'{sys.executable} -c "import shop; exit(shop.WORD not in input())"'
    cases = CASES.replace('not_contains = "bad"', f"command = '{check}'")
    repository = Repository(project, cases=cases, files=PACKAGE)
    repository.break_prompt()
    project.write("src/shop/words.py", "WORD = ''")
    assert repository.gate().verdicts == ["worse"]


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("cat {root}/lib/word", "by its full path"),
        ("echo good", "names nothing of the repository"),
        (f'{sys.executable} -I -c "print(1)"', "one installed package"),
    ],
)
def test_a_program_that_may_be_the_same_on_both_sides_cannot_pass(project, command, why):
    repository = program(project, command.format(root=project.root))
    project.write("lib/word", "good, perhaps")
    ran = repository.gate("--allow-unclear", "--runs", 2)
    assert (ran.code, why in ran.json["summary"], "lib/word" in ran.json["summary"]) == (3, 1, 1)


@pytest.mark.parametrize(
    ("file", "code", "is_untested"),
    [
        ("run.sh", "cat {root}/lib/word", True),
        ("run.sh", 'cat "{root}/lib/"w*', True),
        ("run.sh", f'cat "{DIR}/lib/word" 2>{{root}}/errors', False),
        ("app.py", "def answer(x): return open('{root}/lib/word').read()", True),
        ("app.py", "def answer(x, end='rd'): return open(f'{root}/lib/wo{{end}}').read()", True),
    ],
)
def test_a_changed_file_that_code_opens_by_its_full_path_is_untested(
    project, file, code, is_untested
):
    keys = f"runner = 'command'\ncommand = '{RUN}'"
    if file == "app.py":
        keys = "runner = 'python'\nfunction = 'app:answer'"
    files = {"s.toml": f"{keys}\nmax_run_usd = 0\n{CASES}", "lib/word": "good"}
    repository = Repository(project, files={**files, file: code.format(root=project.root)})
    project.write("lib/word", "good, perhaps")
    ran = repository.gate("--allow-unclear", "--runs", 2)
    said = "lib/word was not tested, since the base's program holds a full path"
    assert (ran.code, said in ran.json["summary"]) == (3 if is_untested else 0, is_untested)


@pytest.mark.parametrize(
    ("start", "untested"), [("", ["pyproject.toml", "requirements.txt"]), (": uv sync; ", [])]
)
def test_new_dependencies_are_untested_unless_each_side_installs_its_own(project, start, untested):
    keys = f"runner = 'command'\ncommand = '{start}{RUN}'\nmax_run_usd = 0\n{CASES}"
    bumped = {
        "pyproject.toml": "[project]\ndependencies = ['prompts==1']",
        "lib/pyproject.toml": "[project]\nversion = '1'",
        "requirements.txt": "prompts==1",
        "requirements-dev.txt": "pytest==1",
    }
    repository = Repository(project, files={"s.toml": keys, "run.sh": "echo good", **bumped})
    for name in bumped:
        repository.edit("1", "2", name)
    ran = repository.gate("--allow-unclear", "--runs", 2)
    said = [each.partition(" was not")[0] for each in ran.json["untested"]]
    assert said == [f"The change to {', '.join(untested)}"] * bool(untested)
    assert ran.code == (3 if untested else 0)


def test_a_gateways_setting_is_tested(project, server):
    repository = Repository(project)
    server.answer = lambda got: says(got, bad_if_broken_anywhere(got))
    agent(project, "print(ask('a'))", "depends_on = []", "replace = []")
    repository.commit()
    repository.edit("replace = []", "replace = [{ old = 'brief', new = 'BROKEN' }]")
    assert project.run("gate", "s.toml", "--base", "HEAD").code == 1


@pytest.mark.parametrize(("edit", "doubted"), [("'a' ", True), ("'b'", False), ("'a'  ", False)])
def test_equal_requests_are_a_doubt_if_a_changed_file_may_not_have_run(
    project, server, edit, doubted
):
    repository = Repository(project, files={"server.py": "", "README.md": ""})
    server.answer = lambda got: says(got, "good")
    agent(project, "print(ask('a'))")
    repository.commit()
    repository.edit("'a'", edit, "agent.py")
    project.write("README.md" if edit == "'a'  " else "server.py", "# New.")
    ran = project.json("gate", "s.toml", "--base", "HEAD").json
    assert ("equal_requests" in [each["kind"] for each in ran["doubts"]]) == doubted
    assert ("may have run the same code" in ran["summary"]) == doubted


CALLS_A_SERVER = {"run.sh": "echo good", "server.py": "WORD = 'good'", "base.md": "You write."}


def test_a_gate_whose_sides_cannot_be_told_apart_does_not_vouch_for_the_change(project):
    repository = program(project, files=CALLS_A_SERVER)
    project.write("server.py", "WORD = 'bad'")
    ran = repository.gate()
    assert ran.code == 0  # A refactoring gives the very same runs.
    assert " held, but nothing shows that the change was run. " in ran.json["summary"]
    assert "a server which was already running" in ran.json["summary"]


@pytest.mark.parametrize(
    ("address", "edited", "code"),
    [
        ("http://localhost:8000/ask", "server.py", 3),
        ("http://localhost:8000/ask", "run.sh", 0),
        ("http://127.0.0.1:8000/v1/chat/completions", "server.py", 0),
        ("http://localhost:$PORT/ask", "server.py", 0),
    ],
)
def test_a_server_on_a_fixed_port_is_the_same_on_both_sides(project, address, edited, code):
    files = CALLS_A_SERVER | {"run.sh": f": curl {address}; echo good $$"}  # Nothing is called.
    repository = program(project, keys="max_drop = 0.9", files=files)
    project.write(edited, files[edited] + "\n")
    ran = repository.gate("--allow-unclear", "--runs", 2)
    assert (ran.code, "one server at localhost:8000" in ran.json["summary"]) == (code, bool(code))


def test_a_prompt_that_only_a_grid_sends_is_not_tested(project, server):
    keys = KEYS + "[grid]\nsystem = [['a.md'], ['base.md']]\n"
    repository = Repository(project, keys, CASES + "min_pass = 0.9\n", {"a.md": "Be kind."})
    repository.edit("min_pass = 0.9", "min_pass = 0.1")
    repository.commit()
    ran = repository.gate()
    assert ran.code == 0 and "This change edits `min_pass`." in ran.json["notes"][0]
    project.write("a.md", "BROKEN")
    ran = repository.gate()
    assert (ran.code, server.received) == (3, []) and "a.md was not tested" in ran.json["summary"]


def test_a_skills_file_that_is_never_sent_is_not_tested(project):
    files = {"skill/SKILL.md": "---\nname: a\n---\nSee rules.md.", "skill/rules.md": "Be kind."}
    repository = Repository(project, KEYS + "max_drop = 0.9\nskills = ['skill']", files=files)
    repository.edit("name: a", "name: b", "skill/SKILL.md")
    project.write("skill/rules.md", "BROKEN")
    ran = repository.gate("--allow-unclear", "--runs", 2)
    assert ran.code == 3 and "Not tested: the front matter of skill/SKILL.md" in ran.json["summary"]
    assert "The change to skill/rules.md was not tested" in ran.json["summary"]


@pytest.mark.parametrize(
    ("script", "code"), [("echo good", 3), ('cat "$WORKBENCH_SYSTEM" >&2; echo good', 0)]
)
def test_a_new_prompt_that_was_never_read_and_changed_no_reply_cannot_pass(project, script, code):
    files = CALLS_A_SERVER | {"run.sh": script}
    repository = program(project, keys="system = ['base.md']", files=files)
    repository.break_prompt()
    ran = repository.gate("--allow-unclear")
    assert (ran.code, "never read $WORKBENCH_SYSTEM" in ran.json["summary"]) == (code, bool(code))


def test_the_gate_says_that_a_cache_may_have_answered_both_sides(project, server):
    tickets(project, 40)
    repository = Repository(project, "", DATASET)
    server.answer = answering(lambda row: True, lambda row: True)
    repository.break_prompt()
    ran = repository.gate()
    assert ran.code == 0 and "so does a cache that ignores the change" in ran.json["summary"]
