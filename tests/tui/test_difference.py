"""The difference of two lines of a table of arms."""

from contextlib import closing
from dataclasses import replace

import pytest

from tests.investigation.test_history import measured, question  # noqa: F401
from workbench.investigation.history.table import history_table
from workbench.scenario.loading.load import load_scenario
from workbench.store.database import Store
from workbench.tui.screens.rows import open_difference


@pytest.fixture
def lines(project, measured):  # noqa: F811
    for system in ("Know 11", "Know 3"):
        measured(system)
    with closing(Store(project.root)) as store:
        return history_table(store, load_scenario(project.root / "s.toml")).lines


async def test_a_difference_shows_the_edit_and_the_rows_that_it_broke(lines, opened):
    before, after = lines
    async with opened((80, 24)) as user:
        await user.sees("8 rows broke", "c Arms")
        await user.press("c")
        await user.sees("d Difference")
        await user.press("d")
        await user.sees("B1 → B2", "- Know 11", "+ Know 3", "8 broke", "B2 is worse", question(3))
        await user.press("l")
        await user.sees("right (0 mended, worse)")
        await user.press("h", "enter", "enter")
        await user.sees("yes", "no", "B1/R", "B2/R")
        await user.press("escape", "escape", "d")
        await user.sees("From B1 to B2", "You answer.")
        await user.press("escape")
        user.app.attempt(open_difference(user.app, replace(before, runs=None), after))
        await user.sees("+ Know 3", "No runs of B1 are stored here")
