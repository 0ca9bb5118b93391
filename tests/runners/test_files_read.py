"""A function's prompt lives in a file that it reads."""

import pytest

from tests.support.provider import says
from workbench.runners.python.imports import NamedFunction

HEAD = 'runner = "python"\nfunction = "agent:answer"\nmax_run_usd = 0\nconcurrency = 1\n'
CASE = '[[case]]\nname = "c"\nprompt = "Hi"\ngraders = [{ not_contains = "bad" }]\n'
# No look at this code can tell which file it reads. It also keeps a count in a file.
HIDDEN = """
from pathlib import Path
HERE = Path(__file__).parent
load = lambda name: (HERE / f"{name}.md").read_text()
AT_IMPORT = load("prompt")

def answer(prompt):
    count = HERE / "count.json"
    count.write_text(str(int(count.read_text()) + 1))
    (HERE / ".env").read_text()
    return AT_IMPORT + load("tone")
"""


@pytest.fixture
def hidden(project):
    texts = {"prompt.md": "good", "tone.md": "!", "count.json": "0", ".env": "A=1"}
    for name, text in (texts | {"agent.py": HIDDEN, "notebook.toml": 'question = "Why?"'}).items():
        project.write(name, text)
    return project


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ('P = (Path(__file__).parent / "prompt.md").read_text()', ["shop/prompt.md"]),
        ('D = Path(__file__).parents[1] / "texts"\nF = D / "a.txt"\nF.open()', ["texts/a.txt"]),
        ('open(os.path.join(os.path.dirname(__file__), "..", "texts", "a.txt"))', ["texts/a.txt"]),
        ('F = "prompt.md"\nopen(F, encoding="utf-8")', ["shop/prompt.md"]),
        ('F = "prompt.md"\nopen(F)\nopen(F, mode="a")', []),
        ('print("prompt.md"); open("absent.md"); x = x / "a"; x.read_text()', []),
    ],
)
def test_a_prompt_file_that_is_plainly_read_is_known_before_any_run(project, code, found):
    for name in ("shop/prompt.md", "texts/a.txt"):
        project.write(name, "text")
    project.write("shop/agent.py", code)
    files = NamedFunction("shop.agent:answer", project.root).prompt_files
    assert files == [project.root / name for name in found]


def test_resume_and_history_know_the_files_that_it_read(hidden):
    hidden.write("s.toml", HEAD + CASE)
    ran = hidden.json("measure", "s.toml", "--runs", 2)
    assert any("read prompt.md, tone.md, which" in x for x in ran.json["warnings"])
    for name, text in {"prompt.md": "good", "tone.md": "!"}.items():
        hidden.write(name, "bad")
        refused = hidden.json("resume", "B1", "--runs", 3).json["error"]["message"]
        assert f"{name} changed since it began" in refused
        hidden.write(name, text)
    hidden.write(".env", "A=2")
    assert hidden.json("resume", "B1", "--runs", 3).counts() == [3, 0, 0, 0]
    hidden.json("measure", "s.toml", "--runs", 1)
    hidden.write("prompt.md", "bad")
    hidden.json("measure", "s.toml", "--runs", 1)
    versions = hidden.json("history", "s.toml").json["versions"]
    assert [each["same_as"] for each in versions] == [None, "B1", None]


@pytest.mark.parametrize(("files", "runs_again"), [("", 4), ('files = ["agent.py"]\n', 0)])
def test_a_grid_reuses_no_run_of_another_prompt(hidden, files, runs_again):
    hidden.write("s.toml", f'{HEAD}{files}runs = 2\n[grid]\nmodel = ["a", "b"]\n{CASE}')
    assert [hidden.json("measure", "s.toml").json["runs"] for _ in "12"] == [4, runs_again]
    hidden.write("prompt.md", "bad")
    assert [x["passes"] for x in hidden.json("measure", "s.toml").json["grid"]] == [0, 0]


def test_rows_against_calls_only_the_same_prompt_the_same(hidden):
    hidden.write("s.toml", HEAD + CASE)
    for prompt in ("good", "good", "bad"):
        hidden.write("prompt.md", prompt)
        hidden.json("measure", "s.toml", "--runs", 1)
    said = [hidden.run("rows", batch, "--against", "B1").out for batch in ("B2", "B3")]
    assert ["same version" in each for each in said] == [True, False]


@pytest.mark.parametrize("price", ["", "price = { input = 1, output = 1 }"])
def test_plan_warns_of_a_gateway_with_no_price(hidden, server, price):
    gateway = f'[gateway]\nrunner = "openai"\nbase_url = "{server.url}"\n{price}\n'
    hidden.write("s.toml", HEAD.replace("usd = 0", "usd = 0.1\nbudget_usd = 1") + gateway + CASE)
    ran = hidden.run("plan", "s.toml")
    assert (ran.code, "and no `price`" in ran.out + ran.err) == (0, not price)


def test_an_edit_under_a_batch_stops_it(hidden):
    edits = 'import os\nif count.read_text() == "2": os.system(f"echo bad > {HERE}/tone.md")'
    indented = "".join(f"    {line}\n" for line in edits.splitlines())
    hidden.write("agent.py", HIDDEN.replace("    return AT", f"{indented}    return AT"))
    hidden.write("s.toml", HEAD + CASE)
    ran = hidden.json("measure", "s.toml", "--runs", 5)
    assert (ran.json["stop"], ran.counts()) == ("errors", [1, 0, 0, 0])
    assert "tone.md changed" in ran.json["why_stopped"]


def test_a_fix_that_is_made_in_its_prompt_file_reads_as_adopted(project, server):
    code = """
    import json, os, pathlib, urllib.request
    PROMPT = (pathlib.Path(__file__).parent / "prompt.md").read_text()

    def answer(prompt):
        turns = [{"role": "system", "content": PROMPT}, {"role": "user", "content": prompt}]
        body = json.dumps({"model": "m", "max_tokens": 9, "messages": turns}).encode()
        key = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        with urllib.request.urlopen(urllib.request.Request(url, body, key)) as got:
            return json.load(got)["choices"][0]["message"]["content"]
    """
    server.answer = lambda got: says(
        got, f"{'good' if 'FIX' in got.system else 'bad'} {got.number}"
    )
    project.write("agent.py", code)
    project.write("prompt.md", "Be brief.")
    project.write("notebook.toml", 'question = "Why?"')
    gateway = f'[gateway]\nrunner = "openai"\nbase_url = "{server.url}"\n'
    loose = "min_effect = 0.9\nalpha = 0.3\nbeta = 0.3\n"  # So that few runs decide.
    project.write("s.toml", f"{HEAD}budget_runs = 60\n{loose}{gateway}{CASE}kind = 'target'")
    edit = '[proposed.gateway]\nreplace = [{ old = "Be brief.", new = "FIX" }]'
    project.write("fix.toml", f'extends = "s.toml"\n{edit}')
    project.run("add", "It helps", "--scenario", "fix.toml")
    tested = project.json("test", "H1").json
    assert tested["status"] == "supported", (tested["summary"], tested["warnings"])
    adopted = project.run("adopt", "H1", "--yes")
    assert adopted.code == 0 and "cannot tell" not in adopted.out + adopted.err
    project.write("prompt.md", "FIX")
    assert "supported (adopted)" in project.run("notebook").out
