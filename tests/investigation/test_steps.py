"""Reading a run's steps with `show`, and replaying them as a case."""

import json

import pytest

from tests.support.agents import agent
from tests.support.provider import says

THREE_ROUNDS = """
    said = [sys.stdin.read()]
    for _ in range(3):
        said.append(ask(*said))
    print(said[-1])
"""


@pytest.fixture
def measured(project, server):
    server.answer = lambda received: says(received, f"[b]Reply {received.number}\x1b[2J")
    agent(project, THREE_ROUNDS)
    project.json("measure", "s.toml")


def replay_from(project, step):
    return project.json("capture", "--run", "B1/R1", "--step", step).json["scenario"]


def test_show_lists_a_batchs_runs_and_prints_each_message_once_as_text(project, measured):
    listed = project.json("show", "B1").json
    assert listed["batch"] == "B1" and listed == project.json("show").json
    assert listed["runs"][0] | {"run": "R1", "outcomes": {"c": "pass"}} == listed["runs"][0]
    assert "R1" in project.run("show", "B1").out
    printed = project.run("show", "r1").out
    assert (printed.count("Be brief."), printed.count("Step ")) == (1, 3)
    assert "[b]Reply 3" in printed and "\x1b" not in printed


@pytest.mark.parametrize("name", ["R9", "B9", "B2/R1", "Rx"])
def test_show_names_what_is_not_there(project, measured, name):
    ran = project.run("show", name)
    assert ran.code == 2 and name in ran.err


def test_a_replay_pays_only_from_its_step_on(project, server, measured):
    ran = project.json("measure", replay_from(project, 3), "--runs", 2)
    assert (ran.json["cost_usd"], len(server.received), ran.json["warnings"]) == (0.02, 5, [])
    assert server.received[4].body == server.received[2].body


def test_a_program_that_asks_something_else_is_counted(project, measured):
    scenario = replay_from(project, 3)
    program = project.root / "agent.py"
    program.write_text(program.read_text().replace("Be brief.", "Be long."))
    ran = project.json("measure", scenario, "--runs", 2)
    assert "2 runs asked something else than was recorded" in " ".join(ran.json["warnings"])
    assert [x["differs"] for x in project.json("show", "R2").json["steps"]] == [True, True, False]


def test_a_case_can_join_the_scenario_and_says_that_tools_run_again(project, measured):
    ran = project.run("capture", "--run", "R1", "--step", 2, "--into", "s.toml", "--name", "late")
    assert "really run again" in ran.out
    assert project.json("measure", "s.toml", "--case", "late").json["cost_usd"] == 0.02


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--run", "R1"], "Add `--step N`"),
        (["--run", "R1", "--step", 9], "has 3 steps"),
        (["--step", 1], "--run R12"),
        (["--run", "R1", "--step", 1, "-o", "s.toml"], "a new .toml file"),
    ],
)
def test_a_capture_that_cannot_work_writes_nothing(project, measured, arguments, said):
    ran = project.run("capture", *arguments)
    assert ran.code == 2 and said in ran.err
    assert not list(project.root.glob("recordings/*"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{", "not JSON"),
        ("[]", "no `steps`"),
        (json.dumps({"format": 9, "steps": []}), "newer"),
        (json.dumps({"steps": [{"repeats": {"messages": {"step": 4}}}]}), "step 4 lacks"),
        (json.dumps({"steps": []}), "has 0 steps"),
    ],
)
def test_a_mangled_recording_is_refused_by_name(project, measured, text, said):
    scenario = replay_from(project, 3)
    project.write("recordings/r1.steps.json", text)
    ran = project.run("measure", scenario)
    assert ran.code == 2 and said in ran.err and "r1.steps.json" in ran.err
