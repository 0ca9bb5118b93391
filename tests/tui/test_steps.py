"""An agent's steps in the app."""

import pytest

from tests.support.agents import agent, shop
from tests.support.provider import says
from workbench.investigation.adopt.by_hand import edits_by_hand
from workbench.scenario.loading.load import load_scenario

MAKER_AND_CRITIC = """
copy = ask("Draft.")
if ask(copy, system="Review.") == "dull":
    copy = ask(copy, system="Add sparkle.")
print(copy)
"""


@pytest.fixture
def reviewed(project, server):
    """R1 is sent back by the critic, and fails. R2 is not. Their drafts differ too."""
    replies = ["draft one", "dull", "bad [b]sparkle", "draft two", "fine"]
    server.answer = lambda got: says(got, replies[got.number - 1])
    agent(project, MAKER_AND_CRITIC, "runs = 2\nconcurrency = 1")
    project.run("measure", "s.toml")


async def test_a_failing_run_is_laid_beside_a_passing_one_and_replayed(reviewed, project, opened):
    async with opened((80, 24)) as user:
        await user.press("o")
        await user.sees("B1/R1")
        await user.press("F")
        await user.sees("Step 2 of 3", "Step 2 of 2", "reply  dull", "reply  fine")
        await user.press("F", "right_square_bracket")
        await user.sees("Step 3 of 3", "system  Add sparkle.", "reply  bad [b]sparkle")
        await user.fills("N", "Replay B1/R1")
        await user.is_told("Added H1")
        await user.press("escape")
        await user.sees("H1 is not tested yet")
    (case,) = load_scenario(project.root / "r1-from-step-3.toml").cases
    assert case.replay.live_from == 3


@pytest.fixture
def misled(project, tmp_path_factory):
    shop(project, tmp_path_factory.mktemp("outside") / "calls", tools=["policy"])
    project.run("measure", "s.toml", "--runs", 1)


async def test_a_tools_result_is_edited_into_a_hypothesis(misled, project, opened):
    async with opened((80, 24)) as user:
        await user.press("o")
        await user.sees("B1/R1")
        await user.press("B")
        await user.sees("The run has 2 steps", "Up to 316 replays", "`policy`", "`mail`")
        await user.press("escape", "e")
        await user.sees("The result of policy at step 1", "Archived: no returns.")
        await user.press("ctrl+k", *"Yes", "ctrl+s")
        await user.is_told("Added H1")
    made = load_scenario(project.root / "r1-policy-result.toml")
    before, after = (arm.settings.gateway.tool_results for arm in made.arms.values())
    assert (before, [(x.tool, x.result) for x in after]) == ([], [("policy", "Yes")])
    assert made.cases[0].replay.live_from == 2
    assert edits_by_hand(made) == ["In the program, let `policy` return “Yes”."]
