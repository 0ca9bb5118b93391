"""Settings, cases, graders, branches and calibration, with no editor."""

import pytest

from tests.support.server import PRICE
from workbench.scenario.loading.load import load_scenario

SMALL = (80, 24)


async def test_the_plan_follows_its_settings(untested, project, opened):
    file = project.root / "s.toml"
    file.write_text("# Mine.\n" + file.read_text())
    async with opened(SMALL) as user:
        await user.press("t")
        await user.sees("at most 60 (ungraded runs are extra)")
        await user.fills("e", "Settings", "10", "5")
        await user.sees("`5` is not a share")
        await user.press("escape")
        await user.sees("e Change settings")
        await user.fills("e", "Settings", "10", "50%", None, "5")
        await user.sees("at most 20 (ungraded runs are extra)")
    scenario = load_scenario(file)
    assert (scenario.experiment.min_effect, file.read_text()[:8]) == (0.5, "# Mine.\n")
    assert scenario.arms["proposed"].settings.max_tokens == 5


@pytest.fixture
def without_a_cap(project):
    project.scenario(f"max_tokens = 20\n{PRICE}")
    project.write("notebook.toml", "format = 1\n")
    project.run("add", "It happens", "--scenario", "s.toml")


async def test_a_plan_that_is_refused_can_be_mended_there(without_a_cap, opened):
    async with opened(SMALL) as user:
        await user.press("t")
        await user.sees("budget_usd", "e Change settings")
        await user.fills("e", "Settings", None, None, None, None, "2")
        await user.sees("$2.00 left of $2.00", "enter Start")


async def test_a_grader_and_a_case_are_added_and_calibrated(untested, project, opened):
    async with opened(SMALL) as user:
        await user.press("ctrl+p New case")
        await user.sees("a grader for clean")
        await user.press("j", "j", "enter")
        await user.fills(None, "Grader for clean", None, "sorry")
        await user.is_told("Regrade (ctrl+p) regrades")
        await user.press("ctrl+p New case")
        await user.sees("Add what?")
        await user.press("enter")
        await user.fills(None, "New case", "greets", None, "Hello.", None, "bad")
        await user.is_told("Saved the case greets")
        await user.press("ctrl+p Calibrate")
        await user.sees("Calibrate s.toml")
        await user.press("enter")
        await user.sees("`greets` always fails")
    first, second = load_scenario(project.root / "s.toml").cases
    assert (len(first.graders), second.prompt, second.kind) == (2, "Hello.", "regression")


@pytest.mark.parametrize("key", ["t", "ctrl+p Test all"])
async def test_the_plan_offers_to_go_fast_and_says_what_that_may_waste(untested, opened, key):
    async with opened(SMALL) as user:
        started = []
        user.app.start = lambda order, **_: started.append(order.options.fast)
        await user.press(key)
        await user.sees("f Fast")
        await user.press("f")
        await user.sees("may waste up to 2 runs (at worst $0.04)", "f Not fast")
        await user.press("enter")
        await user.until(lambda: started == [True])
