"""From an empty folder to the next hypothesis, without leaving the app."""

from contextlib import nullcontext

import pytest

from workbench.investigation.state import read_investigation
from workbench.scenario.loading.load import load_scenario


async def test_enter_alone_goes_through_the_set_up_to_a_scenario_that_runs(project, server, opened):
    server.answer = lambda got: f"Sorry {got.number}"
    async with opened((80, 24)) as user:
        await user.sees("Run the demo", "Set up my own")
        await user.press("s")
        first_page = ["Why?", "", "m", server.url, "", "", "Be kind.", "", ""]
        for answer in [*first_page, "Where is it?", None, "sorry"]:
            if answer is None:
                await user.press("space", "down", "enter")
            if answer:
                await user.type(answer)
            await user.press("enter")
        await user.sees("How rare may the defect be?", "1 reply in 20   up to 59 runs")
        await user.press("enter")
        await user.sees("H1 reproduced", "Some replies contain “sorry”")
    assert (server.received[0].system, server.received[0].prompt) == ("Be kind.", "Where is it?")


async def test_a_refused_set_up_says_why_and_leaves_no_file(project, opened):
    async with opened((80, 24)) as user:
        await user.sees("Set up my own")
        answers = ["Why?", None, "unheard-of", None, None, None, "Be kind."]
        await user.fills("s", "Set up an investigation", *answers)
        await user.sees("no price is known")
    assert not [path for path in project.root.rglob("*") if path.is_file()]


async def test_the_demo_is_offered_and_started_in_an_empty_folder(project, opened, monkeypatch):
    started = []
    monkeypatch.setattr(
        "workbench.tui.app.Workbench.start",
        lambda _, order: started.append((order.prepare()[0].procedure.command, *order.names)),
    )
    async with opened() as user:
        await user.sees("Run the demo")
        await user.press("d")
        await user.sees("H3 open")
    assert started == [("test", "H1", "H2", "H3")]


@pytest.mark.parametrize(
    ("moves", "value", "difference"),
    [
        (0, "Be brief. ", "+ Be brief. You write."),
        (1, "other", '+ model = "other"'),
        (3, "temperature = 0.2", "+ temperature = 0.2"),
        (4, "files", "+ fixture = "),
    ],
)
async def test_branching_writes_a_small_file_and_shows_the_difference(
    untested, project, opened, moves, value, difference
):
    project.write("files/a.txt", "a")
    async with opened() as user:
        await user.press("b")
        await user.sees("what changes?")
        await user.press(*["j"] * moves, "enter")
        await user.fills(None, "Branch from H1", "It [helps] more", value)
        await user.sees("H2 · wrote it-helps-more.toml", difference)
    assert len((project.root / "it-helps-more.toml").read_text().splitlines()) == 4
    child = load_scenario(project.root / "it-helps-more.toml")
    assert child.arms["baseline"].system == "You write."


async def test_a_note_and_setting_aside_reach_the_notebook(untested, project, opened):
    async with opened((80, 24)) as user:
        await user.fills("ctrl+p Note", "Note on H1", "Seen on Tuesday")
        await user.sees("Note: Seen on Tuesday")
        await user.fills("ctrl+p Set aside", "Set H1 aside", "")
        await user.sees("The reason is empty")
        await user.fills(None, "Set H1 aside", "Too dear")
        await user.sees("H1 set aside")
    assert read_investigation(project.root).standing("H1").summary == "Set aside: Too dear"


async def test_a_burst_of_keys_acts_in_order_and_saves_once(untested, project, opened):
    project.run("add", "Another", "--scenario", "s.toml")
    async with opened((80, 24)) as user:
        await user.press("j", "ctrl+p Note", *"test", "ctrl+s", "ctrl+s", *"ktt")
        await user.sees("Test H1")
        await user.press("ctrl+c", "ctrl+p Note")
        await user.type("long " * 30)
        await user.press(*"ending")
        await user.sees("long ending")
        await user.press("escape", "ctrl+c")
        await user.until(lambda: user.app.return_code == 0)
    notes = read_investigation(project.root).notebook.note
    assert [(note.hypothesis, note.text) for note in notes] == [("H2", "test")]


async def test_an_edit_shows_at_once_and_a_broken_file_in_place(
    tested, project, opened, monkeypatch
):
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("EDITOR", "echo 'mystery = 1' >>")
    sound = (project.root / "s.toml").read_text()
    async with opened() as user:
        user.app.suspend = nullcontext  # The test has no terminal to hand over.
        project.write("fix.md", "FIX it")
        await user.sees("supported · stale", "fix.md changed")
        await user.press("e")
        await user.sees("Edit", "base.md")
        await user.press("enter")
        await user.sees("broken", "`mystery`", "Press e to edit it", "cap ?")
        await user.press("t")
        await user.is_told("`mystery`")
        await user.press("escape")
        assert not user.app._notifications
        project.write("s.toml", sound)
        await user.sees_no("broken")
        project.write("notebook.toml", "<<<<<<< HEAD\n")
        await user.sees("notebook.toml is not valid TOML", "H1 supported")


async def test_two_apps_on_one_notebook_keep_both_notes(untested, opened):
    async with opened() as first:
        async with opened() as second:
            await second.fills("ctrl+p Note", "Note on H1", "From the second")
            await second.sees("Note: From the second")
        await first.fills("ctrl+p Note", "Note on H1", "From the first")
        await first.sees("Note: From the first", "Note: From the second")
