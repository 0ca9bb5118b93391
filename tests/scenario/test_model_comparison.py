"""Each arm has its own runner, model and fixture, so comparing models is an ordinary scenario."""

import shutil
from pathlib import Path

from tests.support.messages import message
from tests.support.server import chat

SAMPLE = Path(__file__).parents[2] / "sample_scenarios/model-comparison"


def test_the_sample_compares_two_providers_by_cost_per_run_and_per_pass(project, server):
    def answer(received):
        label = "safety" if "handle" in received.prompt else "delivery"
        if received.path == "/v1/messages":
            return message(label)
        asked = sum(each.body == received.body for each in server.received)
        return chat("refund" if label == "delivery" and asked % 2 else label, tokens=100)

    server.answer = answer
    shutil.copytree(SAMPLE, project.root, dirs_exist_ok=True)
    project.write(
        "here.toml",
        f"""
        extends = "scenario.toml"
        base_url = "{server.url}"
        rule = "contracts"
        runs = 4
        baseline.price = {{ input = 2, output = 10 }}
        proposed.price = {{ input = 0, output = 1 }}
        """,
    )
    assert project.run("plan", "scenario.toml").code == 0
    ran = project.json("compare", "here.toml")
    assert {(each.path, each.body["model"]) for each in server.received} == {
        ("/v1/messages", "claude-sonnet-5"),
        ("/v1/chat/completions", "gpt-6-luna"),
    }
    arms = ran.json["cases"][1]["arms"].values()
    costs = [(arm["pass"], arm["cost_per_run_usd"], arm["cost_per_pass_usd"]) for arm in arms]
    assert costs == [(4, 0.004, 0.004), (2, 0.0001, 0.0002)]
    (warning,) = [each for each in ran.json["warnings"] if "production" in each]
    assert "proposed arm tests gpt-6-luna, but production uses claude-sonnet-5" in warning


def test_each_arm_can_have_its_own_fixture(project):
    project.write("old/brief.txt", "bad")
    project.write("new/brief.txt", "good")
    project.write(
        "s.toml",
        """
        runner = "command"
        command = "cat brief.txt"
        max_run_usd = 0
        baseline.fixture = "old"
        proposed.fixture = "new"
        case = [{ name = "c", kind = "target", prompt = "", graders = [{ contains = "good" }] }]
        """,
    )
    assert project.json("compare", "s.toml").verdicts == ["better"]
