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


TOOL = "[[tool]]\nname = 'f'\nresult = 'ok'"
PRICE = "price = { input = 1, output = 2 }"
ARMS = {
    "chat": "model = 'm'",
    "chat, all keys": "model = 'm'\nbase_url = 'http://127.0.0.1:1/v1'\napi_key_env = 'K'\n"
    f"auth = 'bearer'\nheaders = {{ x-a = 'b' }}\nheaders_env = {{ x-c = 'D' }}\n{PRICE}\n"
    "max_tokens = 9\nretries = 1\ntimeout_s = 5\nparams = { top_p = 0.5 }\nsystem = 'rubric.md'",
    "chat, tools": f"model = 'm'\nmax_turns = 3\nmax_run_usd = 0.5\n{TOOL}",
    "responses": "model = 'm'\napi = 'responses'\nparams = { reasoning_effort = 'low' }",
    "anthropic": "runner = 'anthropic'\nmodel = 'm'",
    "anthropic, tools": f"runner = 'anthropic'\nmodel = 'm'\nmax_tokens = 9\n{PRICE}\n{TOOL}",
    "local": "runner = 'local'",
    "local, tools": f"runner = 'local'\nmax_tokens = 9\nparams = {{ seed = 1 }}\n{TOOL}",
    "claude": "runner = 'claude'\nmodel = 'haiku'",
    "claude, all keys": "runner = 'claude'\nmodel = 'haiku'\nmode = 'artifact'\ntools = ['Read']\n"
    "max_turns = 3\neffort = 'low'\nmax_run_usd = 0.5\nmax_tokens = 9\nuser_settings = true",
    "command": "runner = 'command'\ncommand = 'true'\nfiles = 'check.py'\nmax_run_usd = 0",
    "gateway": "runner = 'command'\ncommand = 'true'\n[gateway]",
    "gateway, all keys": "runner = 'command'\ncommand = 'true'\n[gateway]\nrunner = 'anthropic'\n"
    f"model = 'm'\nmax_tokens = 9\n{PRICE}\nparams = {{ top_p = 0.5 }}\napi_key_env = 'K'\n"
    "base_url = 'http://127.0.0.1:1'\nreplace = [{ old = 'a', new = 'b' }]",
    "gateway, local": "runner = 'command'\ncommand = 'true'\n[gateway]\nrunner = 'local'",
}
# Of each arm: the scenario's fingerprint, and the digest of its request.
RELEASED = {
    "chat": ("508dce3dc06f-7260139807e2", "d982f721e45b"),
    "chat, all keys": ("63b8c0be4caf-85a8e5c6d1bd", "40cb160859ab"),
    "chat, tools": ("e4f7c906e50b-b438914a4823", "4283d40cbd0d"),
    "responses": ("3ec68c32e524-5c5423dbd6d6", "fec8a88676d4"),
    "anthropic": ("e201395e5108-45917b2a7d20", "f605a35c3d4a"),
    "anthropic, tools": ("9250570347f4-a85f210b6fd0", "10066fc285c8"),
    "local": ("64ce0aefb9b1-dd3e9c9a5e25", "2e4259e40fad"),
    "local, tools": ("304b46c2d907-3ca157a61f07", "889b271f6faf"),
    "claude": ("7b12558e81a9-fe165e7b4433", "5cb7fd793d70"),
    "claude, all keys": ("297eea4541c9-28654f5e8259", "8c2d73178893"),
    "command": ("043e4f1b1f13-ac780326b245", "536147037007"),
    "gateway": ("49345eaff5f2-2986dfeded1a", "c938efa26793"),
    "gateway, all keys": ("bd1fac2bb754-595bf45bb1ab", "4ae98c21c6b8"),
    "gateway, local": ("7dab9ed1c62c-206a401c297b", "4bbcef8d7d59"),
}


@pytest.mark.parametrize("name", ARMS)
def test_each_kind_of_arm_keeps_its_digests(project, name):
    case = "[[case]]\nname = 'c'\nprompt = 'Go.'\ngraders = [{ contains = 'a' }]"
    project.write("s.toml", f"{ARMS[name]}\n{case}")
    whole = fingerprint(project, "s.toml")
    scenario = load_scenario(project.root / "s.toml")
    request = Digests(scenario).request(scenario.request("baseline", scenario.cases[0]))
    assert (whole, request) == RELEASED[name]
