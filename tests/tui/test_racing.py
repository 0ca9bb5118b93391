"""Racing rival fixes from the keyboard, on the smallest screen, and adopting the winner."""

import random
import re
import threading

import pytest

from tests.procedures.test_race import ONE_INPUT, always, right_on, rivals, sent
from tests.support.server import PRICE

SMALL = (80, 24)
PAID = f"max_tokens = 10\n{PRICE}\nconcurrency = 1\nruns = 12\nmin_effect = 0.6\nbudget_usd = 5\n"


@pytest.fixture(autouse=True)
def _seeded_order():
    random.seed(1)


@pytest.fixture
def three(project, server):
    """Only H2 helps."""
    rivals(project, "abc", PAID, ONE_INPUT)
    server.answer = right_on(b=always)


async def tick(user, how_many):
    await user.press("ctrl+p Race")
    await user.sees("Race which hypotheses?")
    await user.press(*["space", "j"] * how_many, "enter")


async def race(user, how_many):
    await tick(user, how_many)
    await user.sees("share the baseline's runs", "at worst")
    assert "about $" not in user.screen  # No run has been billed yet.
    await user.press("enter")


async def ended(user):
    await user.until(lambda: user.app.shown.rivals and not user.app.shown.live)
    await user.press("escape")


async def test_a_race_is_stopped_and_resumed_and_its_winner_adopted(three, project, server, opened):
    go_on, answer = threading.Event(), server.answer
    server.answer = lambda got: go_on.wait(60) and answer(got)
    async with opened(SMALL) as user:
        await user.sees("^p Race")
        await race(user, 3)
        await user.sees("race H1 H2 H3", "The race is running", "Gain", "$/1,000")
        await user.until(lambda: server.received)
        await user.press("s")
        await user.sees("Runs in flight finish first")
        go_on.set()
        await ended(user)
        assert [batch.stop for batch in user.app.shown.rivals] == ["interrupted"] * 3
        await user.sees("Press r to resume")
        await user.press("r")
        await user.sees("Only H2 is supported", "Press K to adopt H2")
        await user.press("escape")
        await user.sees("supported", "eliminated")
        rival = r"[✓✗] (H\d) +[+-]\d+ to \+\d+ +(?:\d+ +)?\$10\.00 +(?:supported, )?(\w+) *.?│\n"
        lines = re.search(".*?".join([rival] * 3), user.screen)
        assert lines.groups()[2:4] == ("H2", "supported"), "each rival has one line"
        await user.press("i")
        await user.sees("supported", "charged once")
        await user.press("escape")
        paid = sum(batch.spend.cost for batch in user.app.shown.rivals)
        assert paid == server.billed
        arms = [runs for (arm, _), runs in sent(server).items() if arm != "baseline"]
        assert sent(server)["baseline", 0] <= max(arms) + 1
        await user.press("K")
        await user.sees("Adopt H2", "+ <b>", "Write it")
        assert "<b>" not in (project.root / "base.md").read_text()
        await user.press("y")
        await user.sees("adopted")
        assert "<b>" in (project.root / "base.md").read_text()
        assert "Press K" not in user.screen


@pytest.fixture
def tied(project, server):
    """Both help, and H2's runs cost half as much."""
    rivals(project, "ab", PAID.replace("runs = 12", "runs = 30"), ONE_INPUT)
    server.answer = right_on({"b": 5}, a=always, b=always)
    project.run("race", "H1", "H2")


async def test_tied_rivals_have_no_best_and_either_can_be_adopted(tied, opened):
    async with opened(SMALL) as user:
        await user.sees("No best", "tied, cheapest", "Press K to adopt H2")
        await user.press("k")
        await user.sees("Press K to adopt H1")
        await user.press("K")
        await user.sees("Adopt H1", "+ <a>")
        await user.press("escape", "c")
        await user.sees("Race", "Rival", "tied, cheapest", "a.md")
        await user.press("space", "j", "space")
        await user.sees("+ Combine")
        await user.press("plus")
        await user.sees("Combine H1, H2")


@pytest.fixture
def not_separated(project, server):
    """Both help, but `runs` allows too few runs to rule out a difference."""
    rivals(project, "ab", PAID, ONE_INPUT)
    server.answer = right_on({"b": 5}, a=always, b=always)
    project.run("race", "H1", "H2")


async def test_no_rival_is_recommended_before_they_are_separated(not_separated, opened):
    async with opened(SMALL) as user:
        await user.sees("not yet separated", "to compare their replies")
        assert "Press K" not in user.screen and "cheapest" not in user.screen


@pytest.fixture
def unlike(project):
    rivals(project, "ab", PAID, ONE_INPUT, own={"b": 'model = "other"'})


async def test_rivals_that_share_no_baseline_are_refused_with_the_reason(unlike, server, opened):
    async with opened(SMALL) as user:
        await tick(user, 1)
        await user.sees("A race needs two hypotheses or more")
        await user.press("j", "space", "enter")
        await user.sees("H1 and H2 cannot race", "share no baseline", "[x] ○ H2", "esc Cancel")
    assert not server.received


@pytest.fixture
def capped(project, server):
    rivals(project, "ab", PAID.replace("budget_usd = 5", "budget_usd = 0.03"), ONE_INPUT)
    server.answer = right_on(b=always)
    project.run("race", "H1", "H2")


async def test_a_top_up_raises_each_stopped_rivals_cap_and_the_race_goes_on(capped, opened):
    async with opened(SMALL) as user:
        await user.sees("Press > to top up")
        await user.fills("greater_than_sign", "Top up H1, H2", "1")
        await user.sees("Only H2 is supported")
        await user.press("escape")
        await user.until(lambda: user.screen.count("/$1.03") == 2)


async def test_a_race_can_go_fast(three, opened):
    async with opened(SMALL) as user:
        started = []
        user.app.start = lambda order, **_: started.append(order.options.fast)
        await tick(user, 2)
        await user.sees("f Fast")
        await user.press("f")
        await user.sees("may waste up to 4 runs", "f Not fast")
        await user.press("enter")
        await user.until(lambda: started == [True])
