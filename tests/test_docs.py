"""The examples, commands and links in the docs are real."""

import json
import re
import shlex
import shutil
import sys
import tomllib
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import get_args

import jsonschema
import pytest
import tomli_w
import typer

from workbench.cli import app, experiments
from workbench.common.next_steps import Action, NextStep
from workbench.investigation.running.orders import RunFile
from workbench.notebook import file as notebook
from workbench.procedures.table import PROCEDURES
from workbench.scenario.example_model import EXAMPLE_MODEL
from workbench.scenario.grader_table import GRADERS
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.runner_table import RUNNERS
from workbench.tui.commands import offer
from workbench.tui.follower import Follower
from workbench.tui.snapshot import Pick

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SCHEMA = json.loads((ROOT / "scenario.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
CASE = {"name": "c", "prompt": "Go.", "graders": [{"contains": "a"}]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def as_scenario(block):
    """A fragment's first line says where it stands."""
    data, place = tomllib.loads(block), block.partition("\n")[0]
    if not place.startswith("#"):
        return data
    if "In a grader" in place:
        data = {"graders": [data]}
    if re.search(r"In a (grader|case|\[\[case)", place):
        data = {"case": [CASE | data]}
    return {"case": [CASE]} | data


@pytest.mark.parametrize(
    ("page", "block"),
    [pytest.param(page, x, id=page.name) for page in PAGES for x in blocks(page, "toml")],
)
def test_every_toml_example_loads(project, page, block):
    if block.startswith("# notebook.toml"):
        project.write("notebook.toml", block)
        assert notebook.read(project.root).model_fields_set
        return
    content = {".csv": "".join(blocks(page, "csv")), ".toml": "", ".json": "{}"}
    for name in re.findall(r'"([\w/*.-]+\.(?:md|txt|py|sh|json|csv|png|toml))"', block):
        project.write(name.replace("*", "a"), content.get(Path(name).suffix, "text"))
    for folder in re.findall(r'fixture = "(.*?)"', block):
        (project.root / folder).mkdir(parents=True)
    if block.startswith('extends = "base.toml"'):  # The guide's examples extend the demo.
        shutil.copytree(ROOT / "workbench/samples/demo", project.root, dirs_exist_ok=True)
    data = as_scenario(block)
    assert load_scenario(project.write("example.toml", tomli_w.dumps(data))).cases
    VALIDATOR.validate(data)


def test_the_starter_scenario_runs_from_init_to_report(project, server):
    server.answer = lambda got: f"A-1042 {got.number}" + " sorry" * ("Do not" not in got.system)
    for line in (
        'init --question "Why does the assistant keep apologising?"',
        "plan scenario.toml",
        "measure scenario.toml",
        'add "Telling it not to apologise is enough" --scenario scenario.toml',
        "test H1",
        "notebook",
        "report -o report.html",
    ):
        assert project.run(*shlex.split(line)).code == 0, line
        scenario = project.root / "scenario.toml"
        free_server = f'base_url = "{server.url}"\nprice = {{ input = 0, output = 0 }}'
        scenario.write_text(re.sub("# base_url.*", free_server, scenario.read_text()))
    assert "Supported" in (project.root / "report.html").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_flag_that_a_page_names_exists(page):
    commands = typer.main.get_command(app).commands
    for name, rest in re.findall(
        r"(?:^|`|\$ )workbench ([a-z][a-z-]+)([^`\n]*)", page.read_text(), re.M
    ):
        command = commands[name]
        within = getattr(command, "commands", {"": command}).values()
        flags = {flag for each in within for parameter in each.params for flag in parameter.opts}
        assert set(re.findall(r" (--[a-z-]+)", rest)) <= flags | {"--help"}, name


def test_all_advice_names_a_command_that_exists():
    source = Path(notebook.__file__).parents[1]
    said = [NextStep(action, "{do}").command for action in get_args(Action)]
    said += re.findall(
        r"`(workbench [a-z][a-z-]+)", "".join(x.read_text() for x in source.rglob("*.py"))
    )
    assert {command.split()[1] for command in said} <= typer.main.get_command(app).commands.keys()


def test_every_command_is_in_the_reference():
    reference = (ROOT / "docs/reference/commands.md").read_text()
    assert [
        name for name in typer.main.get_command(app).commands if f"`{name}" not in reference
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]


def test_every_page_is_in_the_index():
    index = (ROOT / "docs/README.md").read_text()
    pages = (page.relative_to(ROOT / "docs") for page in ROOT.glob("docs/*/*.md"))
    assert [page for page in pages if f"]({page})" not in index] == []


def test_every_page_that_the_code_names_exists():
    for folder in ("workbench", "benchmarks", "scripts", "sample_scenarios"):
        for file in (ROOT / folder).rglob("*"):
            if file.suffix in (".py", ".toml", ".yml"):
                for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text()):
                    assert (ROOT / name).exists(), file


def test_the_published_schema_is_current_and_tells_good_from_bad(project):
    assert project.run("schema").json == SCHEMA, "run: workbench schema > scenario.schema.json"
    VALIDATOR.check_schema(SCHEMA)
    samples = [*ROOT.glob("sample_scenarios/*/*.toml"), *ROOT.glob("workbench/samples/*/*.toml")]
    for sample in (each for each in samples if each.name != "notebook.toml"):
        VALIDATOR.validate(tomllib.loads(sample.read_text()))
    for bad in ({"budget": 1}, {"alpha": 0.9}, {"case": [CASE | {"graders": [{"contain": "a"}]}]}):
        assert not VALIDATOR.is_valid(bad)


def test_the_shell_completes_commands(project, monkeypatch):
    asked = {
        "_WORKBENCH_COMPLETE": "complete_bash",
        "COMP_WORDS": "workbench re",
        "COMP_CWORD": "1",
    }
    for name, value in asked.items():
        monkeypatch.setenv(name, value)
    assert {"regrade", "report", "resume"} <= set(project.run().out.split())


def test_the_example_runner_and_grader_work_in_a_batch(project, monkeypatch):
    defined = {}
    for block in blocks(ROOT / "docs/reference/architecture.md", "python"):
        exec(block, defined)
    monkeypatch.setitem(sys.modules, "workbench.runners.echo", SimpleNamespace(**defined))
    monkeypatch.setitem(RUNNERS, "echo", "workbench.runners.echo:EchoRunner")
    monkeypatch.setitem(sys.modules, "workbench.graders.upper", SimpleNamespace(**defined))
    monkeypatch.setitem(GRADERS, "upper", "workbench.graders.upper:UpperGrader")
    case = CASE | {"graders": [{"upper": True}]}
    cases = [case, case | {"name": "loud", "prompt": "GO."}]
    keys = {"runner": "echo", "budget_usd": 1, "runs": 2}
    project.write("s.toml", tomli_w.dumps(keys | {"case": cases}))
    ran = project.json("measure", "s.toml")
    assert [ran.counts(case=0), ran.counts(case=1)] == [[2, 0, 0, 0], [0, 2, 0, 0]]
    assert ran.json["cost_usd"] == 0.008


def test_the_example_procedure_is_told_by_every_view(project, server, monkeypatch, capsys):
    module = ModuleType("workbench.procedures.smoke")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(PROCEDURES, "smoke", f"{module.__name__}:Smoke")
    examples = blocks(ROOT / "docs/reference/architecture.md", "python")
    exec(next(each for each in examples if "class Smoke" in each), vars(module))
    server.answer = lambda _: "bad"
    project.graded_by('not_contains = "bad"', keys="runs = 5")
    order = RunFile(module.Smoke(), project.root / "s.toml")

    assert experiments.run(order, as_json=True, quiet=True) == 0
    found = json.loads(capsys.readouterr().out)
    (name,) = found["broken"]
    assert (found["runs"], found["cases"][0]["name"]) == (1, name)
    experiments.run(order, as_json=False, quiet=True)
    assert f"`{name}` is broken." in capsys.readouterr().out
    with closing(Follower(project.root)) as follower:
        shown, _ = follower.look(Pick())
    assert (f"`{name}` is broken.", "worse") in shown.evidence.headline
    assert offer(shown) == "Press e to mend the prompt."
    assert "## B2: smoke" in project.run("report").out


def test_the_examples_name_models_with_no_announced_shutdown(project):
    package = Path(find_spec("openai").origin).parent
    current, deprecated = (package / "types/shared/chat_model.py").read_text().split("Deprecated")
    examples = {EXAMPLE_MODEL, "gpt-6-sol"}  # One sample compares it with a larger model.
    assert all(f'"{x}"' in current and f'"{x}"' not in deprecated for x in examples)
    samples = [*ROOT.glob("sample_scenarios/*/*.*"), *ROOT.glob("workbench/samples/*/*.toml")]
    text = "".join(file.read_text() for file in [*PAGES, *samples] if file.is_file())
    assert set(re.findall(r'model"? ?[=:] "(gpt-[^"]+)"', text)) == examples
    for name in ("system", "fix"):
        project.write(f"prompts/{name}.md", name)
    project.write("s.toml", blocks(ROOT / "README.md", "toml")[0])
    assert project.run("plan", "s.toml").code == 0
