"""Starting an investigation from the user's own function, program or service."""

import sys
import tomllib

import pytest

from workbench.common.errors import InputError
from workbench.investigation.authoring.answers import NO_RULE, CaseAnswers
from workbench.investigation.authoring.first_scenario import ArmAnswers, check_arm, first_scenario
from workbench.investigation.authoring.own_code import OwnCode

URL = "http://127.0.0.1:9/ask"


def test_init_writes_a_scenario_that_finds_the_code_from_another_folder(project):
    project.write("agent.py", "def answer(prompt):\n    return 'from a function'\n")
    project.write("agent.sh", "echo from a program\n")
    project.write("pkg/__main__.py", "print('from a package')\n")
    for folder, flag, named in [
        ("m", "--command", f"{sys.executable} -S -m pkg"),
        ("f", "--function", "agent.py:answer"),
        ("c", "--command", "sh agent.sh 'agent.py'"),
    ]:
        assert project.run("init", folder, flag, named, "--max-run-usd", 0).code == 0
        ran = project.json("measure", f"{folder}/scenario.toml", "--runs", 1)
        assert (ran.counts(), ran.json["cost_usd"]) == ([0, 0, 1, 0], 0)  # A reply, with no grader.
    assert tomllib.loads((project.root / "c/scenario.toml").read_text())["files"] == ["../agent.sh"]
    files = tomllib.loads((project.root / "m/scenario.toml").read_text())["files"]
    assert files == ["../pkg/__main__.py"]
    assert "at most $0.05" in project.run("init", "u", "--url", URL).err
    assert project.run("plan", "u/scenario.toml").code == 0


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--url", "ask"], "should start with http://"),
        (["--function", "gone.py:answer"], "names gone.py"),
        (["--url", URL, "--command", "cat"], "just one of"),
    ],
)
def test_a_refused_init_leaves_nothing(project, flags, said):
    ran = project.run("init", "new", *flags)
    assert ran.code == 2 and said in ran.err
    assert not (project.root / "new").exists()


def test_init_keeps_under_the_cap_and_adds_nothing_to_a_scenario(project):
    project.run("init", "a", "--url", URL, "--max-run-usd", 0, "--budget-usd", 0.25)
    assert tomllib.loads((project.root / "a/scenario.toml").read_text())["budget_usd"] == 0.25
    project.write("b/scenario.toml", "")
    assert project.run("init", "b").code == 0
    assert not (project.root / "b/prompts").exists()


def test_the_set_up_takes_a_services_body_reply_and_key(project):
    project.write("t.csv", "ticket,user\nWhere is it?,u1\nIt broke,u2\n")
    body = '{"q": "{{prompt}}", "user": "{{user}}"}'
    arm = ArmAnswers(dataset="t.csv", own=OwnCode("http", URL, "0.01", body, "a.b", "x-key=SHOP"))
    check_arm(project.root, arm)
    first_scenario(project.root, arm, CaseAnswers("{{ticket}}", NO_RULE, ""))
    keys = tomllib.loads((project.root / "scenario.toml").read_text())
    assert keys["body"] == {"q": "{{prompt}}", "user": "{{user}}"}
    assert (keys["reply"], keys["headers_env"]) == ("a.b", {"x-key": "SHOP"})
    for own, said in [
        (OwnCode("http", URL, "0", '{"q": 1}'), "would not be sent"),
        (OwnCode("http", URL, "0", "q={{prompt}}"), "should be a JSON object"),
        (OwnCode("command", "cat", ""), "the most that one run can cost"),
    ]:
        with pytest.raises(InputError, match=said):
            check_arm(project.root, ArmAnswers(own=own))
