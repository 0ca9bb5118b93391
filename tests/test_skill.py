"""What a coding agent has to go by: the skill, `--help` and the schema."""

import json
import re
import tomllib
from pathlib import Path

import jsonschema
import typer

from tests.support.project import fixed_by_proposed
from workbench.cli import app
from workbench.common.errors import Exit
from workbench.investigation.authoring import skill
from workbench.scenario.schema import keys_explained, scenario_schema

TEXT = skill.skill_text()
COPIES = [".claude/skills/workbench/SKILL.md", ".agents/skills/workbench/SKILL.md"]
COMMANDS = typer.main.get_command(app).commands


def test_it_is_installed_and_updated_but_an_edited_copy_is_kept(project, monkeypatch):
    def changes(*flags):
        return list(project.json("skill", *flags).json["changes"].values())

    with monkeypatch.context() as earlier:
        earlier.setattr(skill, "skill_text", lambda: "An earlier version.\n")
        assert changes() == ["written"] * 2
    assert changes() == ["updated"] * 2
    assert changes() == ["unchanged"] * 2
    ours, theirs = (project.root / name for name in COPIES)
    assert ours.read_text().startswith(TEXT) and ours.read_text() == theirs.read_text()

    installed = ours.read_text()
    ours.unlink()
    for edited in (installed + "Our rule.\n", installed.replace("Never", "Seldom"), "Our own."):
        theirs.write_text(edited)
        error = project.json("skill").json["error"]
        assert (error["exit"], error["file"], "--force" in error["message"]) == (2, COPIES[1], True)
        assert theirs.read_text() == edited and not ours.exists()
    assert changes("--force") == ["written", "overwritten"]


def test_its_front_matter_and_size_follow_the_standard():
    before, head, _ = TEXT.split("---\n", 2)
    keys = dict(line.split(": ", 1) for line in head.splitlines())
    assert (before, list(keys)) == ("", ["name", "description"])
    assert {Path(copy).parent.name for copy in COPIES} == {keys["name"]}
    # Either sign would end a plain YAML value.
    assert len(keys["description"]) <= 1024 and not re.search(r": | #", keys["description"])
    assert TEXT.count("\n") < 500 and len(TEXT) < 10_000


def test_every_command_and_flag_that_it_names_exists():
    def flags(*commands):
        return {flag for each in commands for parameter in each.params for flag in parameter.opts}

    named = re.findall(r"(?:^|`)workbench ([a-z-]+)([^`\n]*)", TEXT, re.M)
    assert len(named) > 10
    for name, rest in named:
        assert set(re.findall(r"--[a-z-]+", rest)) | {"--json"} <= flags(COMMANDS[name]), name
    assert set(re.findall(r"--[a-z][a-z-]+", TEXT)) <= flags(*COMMANDS.values())


def test_every_example_is_a_valid_scenario():
    validator = jsonschema.Draft202012Validator(scenario_schema())
    examples = [tomllib.loads(x) for x in re.findall(r"```toml\n(.*?)```", TEXT, re.S)]
    for example in examples:
        validator.validate(example)
    assert {"python", "command", "http"} <= {example.get("runner") for example in examples}


def test_every_name_in_it_is_a_key_a_command_or_in_the_json_of_its_method(project, server):
    server.answer = fixed_by_proposed
    project.write("rows.csv", "q\n" + "".join(f"question {n}\n" for n in range(20)))
    case = '[[case]]\nname = "c"\nkind = "target"\ndataset = "rows.csv"\nprompt = "{{q}}"\n'
    project.scenario(cases=case + 'graders = [{ not_contains = "bad" }]', fix=True)
    project.run("add", "It helps", "--scenario", "s.toml")
    printed = project.json("test", "H1", "--quiet").out + project.json("test", "H9").out
    values = {"eliminated", "inconclusive", "new_inputs", "voids", "omitted", "workbench"}
    names = set(re.findall(r"`([a-z_]+)`", TEXT)) - values - COMMANDS.keys()
    assert keys_explained(name for name in names if json.dumps(name) not in printed)


def test_every_key_in_the_schema_has_a_description():
    def undescribed(part):
        if isinstance(part, dict):
            keys = part.get("properties", {})
            yield from (key for key, entry in keys.items() if not entry.get("description"))
            part = list(part.values())
        for inner in part if isinstance(part, list) else ():
            yield from undescribed(inner)

    assert list(undescribed({"$defs": {"T": {"properties": {"a": {}}}}})) == ["a"]
    assert list(undescribed(scenario_schema())) == [], "give its Field a description"


def test_schema_explains_one_key_wherever_it_may_stand(project):
    found = project.run("schema", "command", "gateway.replace").json
    assert list(found) == ["tool.command", "command", "case.graders.command", "gateway.replace"]
    assert list(found["gateway.replace"]["keys"]) == ["old", "new"]
    assert "Did you mean `gateway`?" in project.run("schema", "gatway").err


def test_help_gives_the_exit_codes_and_the_gateway(project):
    said = project.run("--help").out
    assert [int(code) for code in re.findall(r"^ +(\d+)  ", said, re.M)] == list(Exit)
    assert "[gateway]" in said and "workbench skill" in said
    lacking = {x for x, it in COMMANDS.items() if "as_json" not in [p.name for p in it.params]}
    # The app has no output, `record`'s is its program's, and `promptdiff` is a group.
    assert lacking == {"open", "record", "promptdiff"}
