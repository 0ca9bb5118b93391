"""A finding is said once and in few words, with the next step under it, on the smallest screen."""

import threading

import pytest

from tests.graders.test_python import write as python_grader
from tests.procedures.test_verdicts import hypothesis, in_turn
from tests.support.github import Repository
from tests.support.project import NO_BAD
from workbench.investigation.planning import outlook
from workbench.tui.commands import likely_next, offer, offered
from workbench.tui.follower import Follower
from workbench.tui.snapshot import Pick

SMALL = (80, 24)


@pytest.mark.parametrize(
    ("keys", "arms", "lead", "key", "purpose"),
    [
        ("", "-+", "The fix works: a gain of 1 to 100 points", "K", "adopt it"),
        ("", "--", "The fix falls short: any gain is under 30 points", "b", "try another fix"),
        ("", "-", "Defect reproduced: 1 of 1 run failed", "b", "try a fix"),
        ("", "+", "Defect not seen: under 28% of runs", ">", "look for a rarer defect"),
        (
            "runs = 2",
            "-+",
            "No clear answer: a change of -43 to +100 points",
            "t",
            "test it further",
        ),
        ("budget_runs = 2", "-+", "Stopped at its cap after 2 runs", ">", "top up and go on"),
    ],
)
def test_each_result_has_its_few_words_and_its_next_step(
    project, server, keys, arms, lead, key, purpose
):
    server.answer = in_turn(*arms)
    hypothesis(project, f"concurrency = 1\n{keys}", NO_BAD, fix=len(arms) == 2)
    project.run("test", "H1")
    follower = Follower(project.root)
    shown, _ = follower.look(Pick())
    follower.close()
    assert [line for line, _ in shown.evidence.headline] == [lead]
    assert offer(shown) == f"Press {key} to {purpose}."
    assert likely_next(shown)[0] is offered(shown)
    assert (offered(shown).key or ">") == key


async def test_a_finding_appears_once_and_its_statistics_are_one_key_behind(tested, opened):
    async with opened(SMALL) as user:
        await user.sees("The fix works", "Press K to adopt it.")
        assert user.screen.count("The fix works") == 1
        assert not any(words in user.screen for words in ("chance", "p =", "Stopped after"))
        await user.press("i")
        await user.sees("chance explains", "Fisher's p =", "Stopped after 8 runs")


async def test_a_slow_plan_says_that_it_is_working(untested, opened, monkeypatch):
    go_on, runs = threading.Event(), outlook.Outlook.expected_runs
    monkeypatch.setattr(outlook.Outlook, "expected_runs", lambda x: go_on.wait(60) and runs(x))
    async with opened(SMALL) as user:
        await user.sees("t Test")
        user.app.simulate_key("t")
        await user.sees("Working…")
        go_on.set()
        await user.sees("Test H1")
        await user.sees_no("Working…")


@pytest.fixture
def gated(project):
    repository = Repository(project, files={"notebook.toml": "format = 1"})
    (project.root / "s.toml").rename(project.root / "a-scenario-with-a-long-name.toml")
    repository.commit()
    repository.git("branch", "--force", "main")
    repository.break_prompt()
    assert repository.gate(files=["a-scenario-with-a-long-name.toml"]).code == 1


async def test_the_ledger_keeps_its_words_whole(gated, opened):
    async with opened(SMALL) as user:
        await user.sees("per batch", "Press > to find the line to blame.")


@pytest.fixture
def asserted(project):
    python_grader(project, "def grade(output):\n    assert False, 'too long'\n")
    project.run("measure", "s.toml")


async def test_a_run_gives_a_python_asserts_message_once(asserted, opened):
    async with opened() as user:
        await user.sees("o Runs")
        await user.press("o")
        await user.sees("too long (check.py, line 2)")
        (line,) = (line for line in user.screen.splitlines() if "check.py" in line)
        assert line.split("││")[-1].count("too long") == 1


@pytest.fixture
def measured_once(untested, project):
    project.run("measure", "s.toml", "--runs", "2")


async def test_a_measurement_says_when_its_prompt_has_changed(measured_once, project, opened):
    project.write("base.md", "Edited.\n")
    async with opened() as user:
        await user.sees("Measured", "Stale: base.md changed since.")


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [("Write.", "Sing.", True), ("budget_usd = 1", "budget_usd = 2", False)],
)
async def test_a_measurement_is_stale_after_an_edit_of_its_scenario_s_prompt_but_not_its_cap(
    measured_once, project, opened, old, new, stale
):
    text = (project.root / "s.toml").read_text()
    assert old in text
    project.write("s.toml", text.replace(old, new))
    async with opened() as user:
        await user.sees("Measured", "H1 open")
        assert ("Stale: s.toml changed since." in user.screen) == stale


async def test_an_untested_hypothesis_counts_the_runs_that_measured_it(measured_once, opened):
    async with opened() as user:
        await user.sees("H1 open", "s.toml · 2 runs measured · $0.02")
        await user.press("i")
        await user.sees("Close", "s.toml · 2 runs measured · $0.02")
