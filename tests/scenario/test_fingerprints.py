"""An unchanged scenario keeps the digests that it was released with, so its findings stay fresh."""

import json

import pytest

from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario

FILES = {
    "check.py": "def grade(output): pass\n",
    "rubric.md": "Is it kind?\n",
    "schema.json": "{}",
    "rows.csv": "Product,Rival\nmug,Acme\njug,Globex\n",
}


def fingerprint(project, name):
    for file, text in FILES.items():
        project.write(file, text)
    return str(Digests(load_scenario(project.root / name)).fingerprint())


@pytest.mark.parametrize(
    ("grader", "released"),
    [
        (
            "contains = 'a', ignore_case = true, at_most = 2, name = 'n'",
            "9b6a55ef130a-23ed1382c4a3",
        ),
        (
            "not_matches = ['a', 'b'], max_length = 9, field = 'x', extract_json = true",
            "9b6a55ef130a-fc3eedff665b",
        ),
        ("not_contains = '{{unbound}}'", "9b6a55ef130a-9fe9aa8459cb"),
        (
            "is_json = true, json = 'a == 1', json_schema = 'schema.json'",
            "9b6a55ef130a-74b3c77025a1",
        ),
        ("json_schema = { type = 'object', maximum = 1.5 }", "9b6a55ef130a-b6e4e4bf0b67"),
        (
            "command = 'grep {{rival}}', files = 'check.py', timeout_s = 3",
            "9b6a55ef130a-47b7d89d713b",
        ),
        ("python = 'check.py', function = 'grade'", "9b6a55ef130a-984bac737239"),
        (
            "judge = 'rubric.md', model = 'j', threshold = 3, params = { top_p = 0.5 }",
            "9b6a55ef130a-4beadb70dbe9",
        ),
        (
            "judge = 'rubric.md', model = 'j', runner = 'claude', max_run_usd = 0.5",
            "9b6a55ef130a-fb46acff2453",
        ),
        (
            "judge = 'rubric.md', model = 'j', runner = 'anthropic', max_tokens = 9",
            "9b6a55ef130a-4b7d63369f25",
        ),
    ],
)
def test_each_kind_of_grader_keeps_its_digest(project, grader, released):
    case = "name = 'c'\nprompt = '{{product}}'\ncases_file = 'rows.csv'\nvars = { n = 1.50 }"
    project.write("s.toml", f"model = 'm'\n[[case]]\n{case}\ngraders = [{{ {grader} }}]")
    assert fingerprint(project, "s.toml") == released


@pytest.mark.parametrize(
    ("grader", "released"),
    [
        ({"type": "text", "contains": ["a"], "regex": ["b"]}, "cef349ec2227-bed9fd7a1709"),
        ({"type": "json", "assert": ["a == 1"]}, "cef349ec2227-1a0b200823ad"),
        (
            {"type": "command", "command": "true", "cwd": "x", "expectExitCode": 1},
            "5390b8bfb8c8-e8cc55fda674",
        ),
        ({"type": "judge", "rubric": "rubric.md", "model": "j"}, "cef349ec2227-7d5a3dd2057c"),
        ({"file": "check.py", "name": "n"}, "5390b8bfb8c8-e01c2e9ab67e"),
    ],
)
def test_each_promptdiff_grader_keeps_its_digest(project, grader, released):
    project.write("s.json", json.dumps({"model": "m", "prompt": "Go.", "grader": grader}))
    assert fingerprint(project, "s.json") == released


def test_a_finding_that_took_a_rules_braces_literally_is_stale_but_keeps_its_runs(project):
    case = "name = 'c'\nprompt = '{{product}}'\ncases_file = 'rows.csv'"
    grader = "graders = [{ not_contains = '{{rival}}' }]"
    project.write("s.toml", f"model = 'm'\n[[case]]\n{case}\n{grader}")
    runs, grading = fingerprint(project, "s.toml").split("-")
    assert runs == "9b6a55ef130a"
    assert grading != "7edb383a8a4f"
