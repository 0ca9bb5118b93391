"""The investigation's cap in the app."""

from tests.support.server import PRICE
from tests.tui.test_datasets import ran
from workbench.engine.budget import investigation_cap
from workbench.notebook import file as notebook

SMALL = (80, 24)
H1 = '[[hypothesis]]\nid = "H1"\nclaim = "C"\nscenario = "s.toml"\n'


async def test_an_investigation_with_no_cap_is_offered_one(project, opened):
    project.scenario(f"budget_usd = 1\nmax_tokens = 10\n{PRICE}")
    project.write("notebook.toml", H1)
    async with opened(SMALL) as user:
        await user.sees("^p sets a cap")
        await user.fills("ctrl+p Cap", "Cap the investigation", "3")
        await user.sees("$0.00 of $3.00")


async def test_the_top_up_raises_the_caps_that_stopped_the_batch(project, server, opened):
    project.scenario(f"budget_usd = 0.02\nmax_tokens = 10\nruns = 4\n{PRICE}")
    project.write("notebook.toml", f"budget_usd = 0.02\n{H1}")
    await ran(project, "measure", "s.toml")
    async with opened(SMALL) as user:
        await user.sees("Press > to top up")
        await user.fills("greater_than_sign", "Top up the investigation and s.toml", "0.50")
        await user.sees("$0.04 of $0.52", "$0.04/$0.52")
    assert str(investigation_cap(notebook.read(project.root))) == "$0.52"
