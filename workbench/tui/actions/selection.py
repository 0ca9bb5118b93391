"""What the selected hypothesis or batch refers to."""

import asyncio

from workbench.investigation.hypothesis_status import Standing
from workbench.scenario.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store.batches import Batch
from workbench.tui.app import Workbench


def standing(app: Workbench) -> Standing:
    assert app.shown.standing
    return app.shown.standing


def batch(app: Workbench) -> Batch:
    assert app.shown.batch
    return app.shown.batch


def scenario_file(app: Workbench) -> str | None:
    if app.shown.standing:
        return app.shown.standing.hypothesis.scenario
    return app.shown.batch.file if app.shown.batch else None


async def scenario(app: Workbench) -> Scenario:
    """As it is on disk now."""
    return await asyncio.to_thread(load_scenario, app.root / (scenario_file(app) or ""))
