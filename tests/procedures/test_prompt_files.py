"""The gate and blame, on prompts that lie in a case's file or an arm's `template`."""

import json

import pytest

from tests.support.github import KEYS, Repository
from workbench.procedures.gate.hypothesis import hypothesis_from
from workbench.store import batches
from workbench.store.database import Store

CASE = """
[[case]]
name = "kind"
vars = { content = "Ann", rude = ["bad"] }
graders = [{ not_contains = "{{rude}}" }]
"""
CHAT = json.dumps([{"role": "system", "content": "Hi."}, {"role": "user", "content": "PROMPT"}])
SETUPS = {
    "prompt_file": ("", "prompt_file = 'prompt.md'", "PROMPT"),
    "template": ("template = 'prompt.md'", "", "PROMPT"),
    "jinja": ("template = 'prompt.md'\ntemplates = 'jinja'", "", "{% if rude %}PROMPT{% endif %}"),
    "turn": ("", "turns = [{ role = 'user', content_file = 'prompt.md' }]", "PROMPT"),
    "chat": ("", "prompt_file = 'prompt.md'", CHAT),
}


def repository_with(project, keys="", case="prompt_file = 'prompt.md'", text="PROMPT"):
    files = {"prompt.md": text.replace("PROMPT", "Greet {{content}}.")}
    repository = Repository(project, KEYS + keys, CASE + case, files)
    project.server.answer = lambda got: f"{'good' if 'Ann' in got.prompt else 'bad'} {got.number}"
    return repository


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_a_broken_prompt_file_fails_the_gate_and_becomes_a_hypothesis(project, setup):
    repository_with(project, *setup).edit("{{content}}", "nobody", "prompt.md")
    ran = project.run("gate", "s.toml", "--base", "main")
    assert ran.code == 1
    assert "prompt.md" in ran.out and "nobody" in ran.out and "edits the input" not in ran.out
    added = hypothesis_from(project.root, batches.get(Store(project.root), 1), "kind")
    assert project.json("test", added.id).json["status"] == "supported"


def test_each_side_fills_its_own_file_with_the_bases_values(project, server):
    repository = repository_with(project)
    project.write("second.md", "Welcome {{content}}.")
    repository.edit("prompt.md", "second.md")
    repository.edit('"Ann"', '"Bob"')
    ran = repository.gate("--receipts", "receipts")
    assert {got.prompt for got in server.received} == {"Greet Ann.", "Welcome Ann."}
    assert (ran.code, "edits the input" in ran.json["notes"][0]) == (3, True)
    repository.edit('"Bob"', '"Ann"')
    assert repository.gate("--receipts", "receipts").code == 0
    assert project.run("receipts", "second.md").code == 0


def test_dropping_the_case_does_not_hide_an_edit_of_its_file(project):
    repository = repository_with(project)
    repository.edit("{{content}}", "nobody", "prompt.md")
    repository.edit('"kind"', '"other"')
    assert repository.gate().code == 1


def test_a_file_without_placeholders_is_tested_too(project, server):
    repository = repository_with(project, text="Greet Ann.")
    project.write("prompt.md", "Greet {{content}} twice.")
    assert repository.gate().verdicts == ["held"]
    assert {got.prompt for got in server.received} == {"Greet Ann.", "Greet Ann twice."}


def test_a_change_cannot_set_a_value_that_a_rule_uses(project):
    files = {"base.md": "Avoid {{rival}}."}
    case = "[[case]]\nname = 'c'\nprompt = 'Go.'\ngraders = [{ not_contains = '{{rival}}' }]"
    repository = Repository(project, KEYS + "vars.rival = 'bad'", case, files)
    project.write("base.md", "BROKEN {{rival}}")
    repository.edit("'bad'", "'never'")
    assert repository.gate().code == 1


@pytest.mark.parametrize(
    ("keys", "system", "cause"),
    [
        ("templates = 'jinja'\n[proposed]\ntemplate = 'if.md'", "{# a #}b", "Jinja code"),
        (
            "templates = 'jinja'\n[proposed]\nsystem = 'if.md'",
            "{% if 1 %}a{% endif %}",
            "Jinja code",
        ),
    ],
)
def test_blame_refuses_what_it_cannot_cut_before_spending(project, server, keys, system, cause):
    project.write("prompt.md", "Greet {{content}}.")
    project.write("if.md", system)
    project.scenario(f"template = 'prompt.md'\n{keys}", CASE)
    ran = project.run("blame", "s.toml")
    assert (ran.code, server.received, cause in ran.err) == (2, [], True)


def test_blame_searches_with_a_shared_template_and_adds_its_answer(project, server):
    server.answer = lambda got: f"{'good' if 'FIX' in got.system else 'bad'} {got.number}"
    project.write("prompt.md", "{% for x in words %}{{ x }}{% endfor %} {{ price }}")
    project.write("rows.jsonl", '{"words": ["a", "b"], "price": 1.50}')
    keys = "template = 'prompt.md'\ntemplates = 'jinja'"
    project.scenario(keys, CASE + "cases_file = 'rows.jsonl'", fix=True)
    ran = project.json("blame", "s.toml", "--add")
    assert (ran.code, {got.prompt for got in server.received}) == (0, {"ab 1.50"})
    assert "supported" in project.run("notebook").out
