"""What the selected hypothesis or batch refers to."""

import asyncio
from pathlib import Path

from workbench.investigation.hypothesis_status import Standing
from workbench.procedures.git import Commits
from workbench.procedures.table import procedure_of
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store.batches import Batch
from workbench.tui.base_app import BaseApp


def standing(app: BaseApp) -> Standing:
    assert app.shown.standing
    return app.shown.standing


def batch(app: BaseApp) -> Batch:
    assert app.shown.batch
    return app.shown.batch


def scenario_file(app: BaseApp) -> str | None:
    if app.shown.standing:
        return app.shown.standing.hypothesis.scenario
    if app.shown.scenario:
        return app.shown.scenario.file
    return app.shown.batch.file if app.shown.batch else None


def scenario_path(app: BaseApp) -> Path:
    return app.root / (scenario_file(app) or "")


async def scenario(app: BaseApp) -> Scenario:
    """Loads the selected scenario as it is on disk now."""
    return await asyncio.to_thread(load_scenario, scenario_path(app))


def commits(app: BaseApp) -> Commits | None:
    """The change whose two sides are the arms on show, if they come from git."""
    if app.shown.standing or not app.shown.batch:
        return None
    return procedure_of(app.shown.batch).compared_commits
