"""Metrics, margins and each arm's cost, all in sight on the smallest screen."""

import random
import re
import shutil

import pytest

from tests.procedures.test_metrics import PAID, case, sized
from tests.procedures.test_verdicts import hypothesis
from tests.support.datasets import KINDS, row_in, tickets
from tests.support.server import chat
from workbench.tui.snapshot import Numbers
from workbench.tui.widgets.cases import metric_lines

SMALL = (80, 24)
SHORTER = '[[case]]\nname = "shorter"\nkind = "target"\nmetric = "length"\nmin_effect = 0.5\n'


@pytest.fixture(autouse=True)
def _seeded_order():
    random.seed(1)


def panel(user):
    return "\n".join(line[35:-1].strip() for line in user.screen.splitlines())


@pytest.fixture
def shorter(project, server):
    """On a dataset, the fix says the right answer once, and not five times."""

    def answer(received):
        right = KINDS[row_in(received.prompt) % 4].ljust(10, ".")
        return chat(right, tokens=2) if "FIX" in received.system else chat(right * 5, tokens=10)

    tickets(project, 60)
    server.answer = answer
    rows = 'dataset = "tickets.csv"\nprompt = "{{ticket}}"\n'
    guard = '[[case]]\nname = "still-right"\nkind = "regression"\nmax_drop = 0.3\n'
    graders = 'graders = [{ contains = "{{expected}}" }]\n'
    hypothesis(project, PAID, SHORTER + rows + guard + rows + graders, fix=True)
    assert project.json("test", "H1").json["status"] == "supported"


async def test_a_shorter_reply_and_its_guard_fit_with_each_arms_cost(shorter, project, opened):
    async with opened(SMALL) as user:
        await user.sees(
            "The fix works", "shorter target → better", "regression → held", "margin -30"
        )
        assert re.search(
            r"baseline +·+█\nproposed +█·+\n10 characters +50 characters\n", panel(user)
        )
        assert re.search(r"Typically \d+% to \d+% lower", panel(user))
        assert re.search(r"baseline +\$0\.01/run +\d+→10 tokens +[\d.]+ s", panel(user))
        assert re.search(r"proposed +\$0\.002/run +\d+→2 tokens +[\d.]+ s", panel(user))
        await user.press("i")
        await user.sees("Supported:", "these 60 rows")
        await user.press("escape", "v")
        await user.sees("shorter", "still-right", "esc Cancel")
        await user.press("enter")
        await user.sees("By length in proposed")
        await user.press("j")
        await user.sees("baseline (50 characters)", "proposed (10 characters)")
        await user.press("l")
        await user.until(lambda: re.search(r"= e-mail +\d+ +50 characters +10 char", user.screen))
    shutil.rmtree(project.root / ".workbench")
    async with opened(SMALL) as user:
        await user.sees("% lower", "margin -30")
        assert "mean 50" not in user.screen and "No run has given" not in user.screen


@pytest.fixture
def no_worse(project, server):
    server.answer = lambda received: chat(f"x{received.number}", tokens=100)
    passing = '[[case]]\nname = "p"\nkind = "regression"\nprompt = "Go."\nmax_drop = 0.4\n'
    cases = case("cost", "max_drop = 0.25", "regression") + passing
    hypothesis(project, PAID, cases + 'graders = [{ contains = "x" }]', fix=True)
    assert project.json("test", "H1").json["status"] == "supported"


async def test_no_worse_shows_the_margin_of_each_case(no_worse, opened):
    async with opened(SMALL) as user:
        await user.sees("Margin: a rise of 25%", "Margin: a drop of 40 points", "$0.10/run")
        await user.press("t")
        await user.sees("Test H1")
        assert re.search(r"│ No worse {5}in .*\n.*│ {14}\S", user.screen), "it wraps under itself"


@pytest.fixture
def measured(project, server):
    server.answer = sized(100, 100)
    project.scenario(PAID, case("output_tokens"))
    project.write("notebook.toml", "format = 1\n")
    project.run("measure", "s.toml", "--runs", "3")


async def test_one_arm_shows_its_spread_and_no_change(measured, opened):
    async with opened(SMALL) as user:
        await user.until(lambda: re.search(r"baseline +·+█·+ +100\n100 tokens +mean", panel(user)))
        assert "Typically" not in user.screen and "3/3" not in user.screen


def test_long_figures_on_the_axis_move_the_means_under_it():
    values, means = {"baseline": (9000.0,), "proposed": (1000.0,)}, {"baseline": 9000.0}
    lines = [x.plain for x in metric_lines(Numbers("length", values, means, None), 43, "")]
    assert max(map(len, lines)) <= 43 and lines[-1] == "baseline mean 9,000 characters"
