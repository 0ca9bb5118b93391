"""Adopting from the app, and a run's score on its page."""

from contextlib import nullcontext

import pytest

from tests.support.agents import agent
from tests.support.provider import says


async def test_the_winner_is_written_only_on_a_yes(project, tested, opened):
    async with opened() as user:
        await user.sees("supported")
        await user.press("K")
        await user.sees("Adopt H1", "base.md", "+ FIX", "Write it")
        await user.press("enter", "escape")
        await user.sees_no("Write it")
        assert (project.root / "base.md").read_text() == "You write.\n"
        await user.press("K")
        await user.sees("Write it")
        await user.press("y")
        await user.sees("· adopted", "Adopted on")
        assert "tale" not in user.screen
        assert (project.root / "base.md").read_text() == "You write.\n\nFIX\n"
        await user.press("t")
        await user.sees("H1 is adopted, so")
        await user.press("escape")
        project.write("base.md", "Edited.\n")
        await user.sees("· stale")


async def test_an_untested_hypothesis_is_refused(untested, opened):
    async with opened() as user:
        await user.sees("The fix helps")
        await user.press("K")
        await user.is_told("only a supported hypothesis")


@pytest.fixture
def adopted_by_hand(project, server):
    project.write("notebook.toml", "format = 1\n")
    server.answer = lambda got: says(
        got, f"{'good' if 'FIX' in got.system else 'bad'} {got.number}"
    )
    proposed = '[proposed.gateway]\nreplace = [{ old = "Be curt.", new = "FIX" }]'
    agent(project, "print(ask('a', system='Be curt.'))", 'files = ["agent.py"]', proposed)
    project.run("add", "Other words help", "--scenario", "s.toml")
    project.run("test", "H1")
    assert project.run("adopt", "H1", "--yes").code == 0


async def test_the_file_that_an_adoption_waits_for_is_offered_first(
    adopted_by_hand, project, opened, monkeypatch
):
    monkeypatch.setenv("VISUAL", "echo '# Edited.' >>")
    async with opened() as user:
        user.app.suspend = nullcontext  # The test has no terminal to hand over.
        await user.sees("Press e to make those edits")
        await user.press("e")
        await user.sees("Edit", "agent.py")
        await user.press("enter")
        await user.until(lambda: "# Edited." in (project.root / "agent.py").read_text())


@pytest.fixture
def scored(project):
    project.write("notebook.toml", "format = 1\n")
    project.write("g.py", "def grade(output): return 0.6")
    project.graded_by('name = "g", python = "g.py", weight = 3', "max_length = 400")
    project.run("measure", "s.toml")


async def test_a_runs_page_shows_its_score(scored, opened):
    async with opened() as user:
        await user.until(lambda: user.app.shown.batch)
        await user.press("o")
        await user.sees("score 0.7", "g ×3  Score 0.6.")
