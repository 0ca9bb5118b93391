"""What the smallest screen says of an elimination, and of a fix that is being confirmed."""

import pytest

from tests.procedures.test_race import ONE_INPUT, always, right_on, rivals
from tests.support.datasets import DATASET


@pytest.fixture(params=[(ONE_INPUT, 12, 30), (DATASET, 22, 10)], ids=["one input", "rows"])
def second_try(request, project, server):
    """H1 does nothing. H2 always works, but its cap stops it while that is being confirmed."""
    cases, runs, margin = request.param
    rivals(project, "ab", "concurrency = 1", cases, own={"b": f"budget_runs = {runs}"})
    server.answer = right_on(b=always)
    assert [project.run("test", name).code for name in ("H1", "H2")] == [0, 3]
    return margin


def in_the_runs_panel(user):
    """Its words, however they were wrapped."""
    lines = (line.partition("││")[2].strip("│▁") for line in user.screen.splitlines())
    return " ".join(" ".join(lines).split())


async def test_both_are_told_in_full(second_try, opened):
    async with opened((80, 24)) as user:
        await user.sees("B2 test H2", "2/2")
        remark = "It passed its screening. These are the fresh runs to confirm that."
        assert remark in in_the_runs_panel(user)
        await user.press("up")
        await user.sees("B1 test H1", "no gain")
        assert f"falls short: any gain is under {second_try} points" in in_the_runs_panel(user)
