"""The gate's result in the app."""

import time
from contextlib import closing

import pytest

from tests.support.github import GitHub, Repository
from workbench.notebook import file as notebook
from workbench.store import batches
from workbench.store.database import Store


@pytest.fixture
def github(project, monkeypatch):
    repository = Repository(project)
    repository.break_prompt()
    github = GitHub(repository, monkeypatch)
    assert project.run("gate", "s.toml", "--pr", "7").code == 1
    repository.git("switch", "--quiet", "main")
    yield github
    github.server.close()


async def test_one_command_makes_a_worse_case_a_hypothesis(project, github, opened):
    async with opened((80, 24)) as user:
        await user.sees("This change made 1 test worse.", "per batch")
        await user.press("d")
        await user.sees("+ BROKEN")
        await user.press("escape", "ctrl+p Investigate")
        await user.sees("H1 open")
        await user.press("t")
        await user.sees("Test H1", "Undoing the change in B1 mends kind", "2 arms")


async def test_approve_and_reject_show_the_verdict_and_wait_for_a_key(project, github, opened):
    async with opened((80, 24)) as user:
        await user.press("ctrl+p Reject")
        await user.sees("Tidy [the] prompt", "It stays open")
        await user.press("y")
        await user.is_told("rejected")
        await user.press("ctrl+p Approve")
        await user.sees("The gate did not pass it.", "Squash")
        await user.press("enter")
        assert not github.merges
        await user.press("m")
        await user.is_told("Merged")
    assert github.merges == [{"sha": github.head, "merge_method": "merge"}]
    assert [each.decision for each in notebook.read(project.root).merge] == ["rejected", "merged"]


@pytest.fixture
def failed_then_held(project):
    repository = Repository(project)
    text = (project.root / "s.toml").read_text()
    project.write("t.toml", text.replace('"bad"', '"never said"'))
    repository.git("switch", "--quiet", "main")
    repository.commit()
    repository.git("switch", "--quiet", "--create", "later")
    repository.break_prompt()
    assert repository.gate("--runs", 12, files=["s.toml", "t.toml"]).code == 1
    with closing(Store(project.root)) as store, store.writing():
        batches.update(store, 2, ended=time.time())


async def test_after_a_failed_gate_the_app_opens_on_its_worst_batch(failed_then_held, opened):
    async with opened((80, 24)) as user:
        await user.sees("This change made 1 test worse.")


@pytest.fixture
def measured_then_failed(project):
    repository = Repository(project, files={"notebook.toml": "format = 1\n"})
    assert project.run("measure", "s.toml", "--runs", 1).code == 0
    repository.break_prompt()
    assert repository.gate().code == 1


async def test_a_stale_measurement_does_not_come_before_blame(measured_then_failed, opened):
    async with opened((80, 24)) as user:
        await user.sees("Press > to find the line to blame.")
