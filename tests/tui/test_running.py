"""Testing, stopping, resuming and topping up from the keyboard."""

import threading

import pytest

from tests.support.project import finish, fixed_by_proposed
from tests.support.server import chat
from tests.tui.conftest import PAID
from workbench.investigation.state import read_investigation


def stall(server):
    """Replies stream half way, and then wait for the event."""
    go_on = threading.Event()
    server.answer = lambda got: chat(fixed_by_proposed(got) + " half-way....", wait_for=go_on)
    return go_on


async def start_test(user, answer="enter"):
    await user.press("t")
    await user.sees("at worst", "left of $1.00")
    await user.press(answer)


async def test_a_hypothesis_is_added_and_watched_to_its_finding(project, server, opened):
    go_on = stall(server)
    grader = 'graders = [{ name = "g", command = "! grep bad >&2" }]'
    project.scenario(
        PAID, f'[[case]]\nname = "c"\nkind = "target"\nprompt = "Go"\n{grader}', fix=True
    )
    project.write("notebook.toml", "format = 1\n")
    async with opened() as user:
        await user.sees("Press a to add one")
        await user.fills("a", "Add a hypothesis", "The fix helps", None)
        await user.sees("H1 open", "Press t to test it")
        await start_test(user)
        await user.sees("H1 running", "◌ R1", "▍")
        go_on.set()
        await user.sees(
            "H1 supported", "baseline ✗✗✗✗", "proposed ✓✓✓✓", "g: bad", "0/1 eliminated"
        )
        await user.sees(f"${server.billed:.2f}/$1.00")
        await user.is_told("H1 is supported")


async def test_a_batch_is_stopped_and_resumed_without_paying_twice(untested, server, opened):
    go_on = stall(server)
    async with opened() as user:
        await user.press("r")
        await user.is_told("needs no resuming")
        await start_test(user)
        await user.sees("▍")
        await user.press("s")
        await user.sees("Runs in flight finish first")
        go_on.set()
        await user.sees("Press r to resume")
        await user.press("r")
        await user.sees("H1 supported")
        assert user.app.shown.batch.spend.runs == len(server.received)
        assert not user.app.shown.batch.spend.unconfirmed


async def test_a_top_up_is_recorded_and_the_batch_goes_on(untested, project, opened):
    project.scenario(PAID.replace("budget_usd = 1", "budget_usd = 0.04"), fix=True)
    async with opened() as user:
        await user.press("ctrl+p Test all")
        await user.sees("Test 1 hypothesis", "Warning")
        await user.press("enter")
        await user.sees("Stopped at its cap", "Press > to top up")
        await user.fills("greater_than_sign", "Top up s.toml", "lots")
        await user.sees("`lots` is not an amount")
        await user.press("home", "shift+end")
        await user.fills(None, "Top up", "0.50")
        await user.sees("H1 supported", "/$0.54")
    assert "[[topup]]" in (project.root / "notebook.toml").read_text()


async def test_a_top_up_goes_to_the_id_that_the_batch_began_under(
    untested, project, server, opened
):
    keys = PAID.replace("budget_usd = 1", "budget_usd = 0.04")
    project.scenario(keys, fix=True)
    finish(project.start("test", "H1"))
    project.scenario(f'id = "x"\n{keys}', fix=True)
    async with opened() as user:
        await user.sees("Press > to top up")
        await user.fills("ctrl+p Top up", "Top up", "0.02")
        await user.until(lambda: user.app.shown.batch.spend.runs == 5 and user.app.shown.batch.stop)
        assert (user.app.shown.batch.stop, len(server.received)) == ("budget", 5)


@pytest.mark.new_python
async def test_a_batch_outlives_the_app_and_is_there_on_reopening(
    untested, project, server, opened
):
    go_on = stall(server)
    async with opened() as user:
        await start_test(user)
        await user.sees("▍")
        await user.press("q")
        await user.sees("B1 can go on without the app")
        await user.press("enter")
    async with opened() as user:
        await user.sees("H1 running", "▍")
        await user.press("q")
        await user.sees("Stop it")
        await user.press("s")
    await user.until(lambda: not read_investigation(project.root).batches[0].alive)
    assert read_investigation(project.root).batches[0].stop == "interrupted"
    go_on.set()


async def test_a_queued_hypothesis_waits_for_a_batch_from_another_terminal(
    untested, project, server, opened
):
    go_on = stall(server)
    async with opened() as user:
        project.start("measure", "s.toml", "--runs", "1")
        await user.sees("B1 measure s.toml", "▍")
        await user.press("j")
        await start_test(user)
        await user.sees("H1 queued", "B1 measure")
        assert len(server.received) == 1
        go_on.set()
        await user.sees("H1 supported", "B2 test H1")
        await user.press("c")
        await user.sees("Batches")
        await user.press("h")
        await user.sees("B1", "B2", "measure")
        await user.press("j", "enter")
        await user.sees("B1 measure", "B1 tests no hypothesis")
        await user.press("ctrl+p Follow")
        await user.sees("B2 test H1")


async def test_a_killed_batch_has_nothing_in_flight(untested, project, server, opened):
    go_on = stall(server)
    async with opened() as user:
        process = project.start("test", "H1")
        await user.sees("▍")
        await user.press("o")
        await user.sees("◌ R1", "running")
        process.kill()
        await user.sees("– R1")
        await user.press("escape")
        await user.sees("Press r to resume")
        await user.sees_no("◌")
    go_on.set()


async def test_a_batch_that_refuses_to_start_says_why(untested, project, opened):
    project.scenario(PAID + 'api_key_env = "NO_SUCH_KEY"', fix=True)
    async with opened() as user:
        await start_test(user)
        await user.is_told("$NO_SUCH_KEY is not set")
