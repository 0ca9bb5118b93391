"""Finding the line that matters from the keyboard."""

import threading

import pytest

from tests.procedures.blame.test_commits import add_line, commit, git
from tests.procedures.blame.test_lines import with_rules
from tests.procedures.blame.test_steps import slipping_conversation
from tests.procedures.test_verdicts import hypothesis
from tests.support.datasets import DATASET, answering, tickets
from tests.support.project import NO_BAD
from tests.support.server import chat
from tests.tui.conftest import PAID


async def test_a_search_is_watched_to_a_hypothesis_and_a_saved_prompt(project, server, opened):
    with_rules(project, lambda system: "tags" in system, PAID)
    project.run("add", "The rules help", "--scenario", "s.toml")
    answer, go_on = server.answer, threading.Event()
    server.answer = lambda got: chat(answer(got), wait_for=go_on if got.number == 2 else None)
    async with opened(size=(80, 24)) as user:
        await user.press("ctrl+p Save")
        await user.is_told("No culprit is on show")
        await user.press("ctrl+p Blame")
        await user.sees("differ in 6 pieces", "At worst", "$1.00 is left")
        await user.press("enter")
        await user.sees("B1 blame clean", "Do the arms differ?", "% 2 + Use [/tags].", "▍")
        go_on.set()
        await user.sees("H2 supported", "It is H2", "███  99% 2 + Use [/tags].", "···   0% 1 +")
        await user.fills("greater_than_sign", "Save the smallest prompt", "base.md")
        await user.sees("File exists")
        await user.press("home", "shift+end")
        await user.fills(None, "Save the smallest prompt", "least.md")
        await user.is_told("Wrote least.md")
        await user.press("o")
        await user.sees("R1 ", " mix ")
    assert (project.root / "least.md").read_text() == "You write.\nUse [/tags].\n"


async def test_b_offers_the_kinds_that_apply(project, server, opened):
    project.scenario(PAID, NO_BAD.replace("Write.", "Write. Be quick."), fix=True)
    project.run("add", "The fix helps", "--scenario", "s.toml")
    git(project, "init")
    commit(project, "Start")
    add_line(project, "Rhyme.")
    async with opened(size=(80, 24)) as user:
        await user.press("ctrl+p Blame")
        await user.sees("Which difference", "Which part of the input", "Which commit")
        assert "At which step" not in user.screen
        await user.press("down", "enter")
        await user.sees("The input has 2 pieces", "At worst it takes 706 runs")
        await user.press("L")
        await user.sees("At worst it takes 2,086 runs")
        await user.press("escape", "ctrl+p Blame")
        await user.sees("Which commit")
        await user.press("down", "down", "enter")
        await user.fills(None, "Blame a commit", "HEAD~")
        await user.sees("1 commit changed what the scenario reads")
    assert server.received == []


@pytest.fixture
def slipped(project, server):
    slipping_conversation(project, server)


async def test_b_on_a_run_finds_its_step(slipped, opened):
    async with opened(size=(80, 24)) as user:
        await user.press("o")
        await user.sees("R1 ")
        await user.press("B")
        await user.sees("The run has 3 steps", "It replays from different steps")
        assert "really run" not in user.screen  # It has no tools.
        await user.press("enter")
        await user.sees("H1 reproduced", "step 2 of R1", "% 2 bad 2")


@pytest.fixture
def reproduced_on_one_sentence(project, server):
    server.answer = lambda request: "bad"
    hypothesis(project)
    project.run("test", "H1")


async def test_an_input_that_cannot_be_cut_leads_on_to_a_fix(reproduced_on_one_sentence, opened):
    async with opened() as user:
        await user.sees("reproduced", "Press b to try a fix.")
        assert "> Blame" not in user.screen
        await user.press("ctrl+p Blame")
        await user.is_told("fixture files. Press b to try a fix instead.")


@pytest.fixture
def reproduced_on_two_sentences(project, server):
    server.answer = lambda request: "bad"
    hypothesis(project, PAID, NO_BAD.replace("Write.", "Write. Be quick."))
    project.run("test", "H1")


async def test_an_input_that_can_be_cut_leads_on_to_a_search(reproduced_on_two_sentences, opened):
    async with opened() as user:
        await user.sees("Press > to find what triggers it.")
        await user.press("greater_than_sign")
        await user.sees("The input has 2 pieces")


@pytest.fixture
def reproduced_in_steps(slipped, project, server):
    server.answer = lambda request: "bad"
    project.run("add", "It slips", "--scenario", "s.toml")
    project.run("test", "H1")


async def test_a_defect_with_steps_leads_on_to_a_search(reproduced_in_steps, opened):
    async with opened() as user:
        await user.sees("Press > to find what triggers it.")


@pytest.fixture
def reproduced_on_a_dataset(project, server):
    server.answer = answering(lambda row: False)
    tickets(project, 24)
    hypothesis(project, "", DATASET)
    project.run("test", "H1")


async def test_a_defect_in_a_dataset_leads_on_to_its_rows(reproduced_on_a_dataset, opened):
    async with opened() as user:
        await user.sees("H1 reproduced", "Press v to see where it fails.")
        await user.press("ctrl+p Blame")
        await user.is_told("`triage` is a dataset. Press v for its rows")
