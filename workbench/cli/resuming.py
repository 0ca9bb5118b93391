"""What `resume` and `regrade` do."""

import asyncio
from pathlib import Path
from typing import Any

from workbench.cli.jobs import get_ready, run_jobs, run_watched, show, warn
from workbench.common.errors import Exit
from workbench.engine import again
from workbench.engine.examples import refuse_unsound_graders
from workbench.engine.experiment import Experiment
from workbench.engine.job import check_ready
from workbench.procedures.gate.scenarios import scenario_of
from workbench.report.result import BatchResult
from workbench.scenario.load import load_scenario
from workbench.scenario.model import Flags, Scenario
from workbench.store.database import Store


def resume(
    root: Path,
    name: str | None,
    as_json: bool,
    quiet: bool,
    account: str | None = None,
    **changes: Any,
) -> Exit:
    store = Store(root, create=False)
    batch = again.batch_to_resume(store, name, account)
    setup = again.setup_to_resume(batch, scenario_of(root, batch), **changes)
    get_ready(setup, quiet, examples=batch.command != "calibrate")
    with again.continued(store, batch, setup, retry=True) as job:
        return _show_again(store, run_jobs([job], quiet)[0], as_json, quiet)


def check_resumable(scenario: Scenario) -> None:
    """Refuses what `resume` would, so that a refused `topup --resume` can safely be run again."""
    batch = again.batch_to_resume(Store(scenario.root, create=False), None, scenario.id)
    check_ready(again.setup_to_resume(batch, scenario_of(scenario.root, batch)))


def regrade(
    file: Path, name: str | None, concurrency: int | None, as_json: bool, quiet: bool
) -> Exit:
    scenario = load_scenario(file)
    store = Store(scenario.root, create=False)
    batch = again.batch_to_regrade(store, scenario, name)
    if batch.command == "gate":
        scenario = scenario_of(store.root, batch, to_run=False)
    elif source := batch.options["source"]:
        scenario = load_scenario(
            file,
            Flags(source["promptdiff"], source.get("flags_only", False))
            if "promptdiff" in source
            else None,
        )
    setup, skipped = again.setup_to_regrade(batch, scenario)
    setup.concurrency = concurrency or setup.concurrency
    setup.check_budget()
    setup.check_access(setup.judges)
    asyncio.run(refuse_unsound_graders(setup))
    warn([f"{batch.name} has no runs for the case `{each}`." for each in skipped], quiet)
    with again.continued(store, batch, setup, retry=False) as job:
        work = job.run(Experiment(store, batch.id, setup, regrade=True), new_runs=False)
        return _show_again(store, run_watched([job], [work], quiet)[0], as_json, quiet)


def _show_again(store: Store, result: BatchResult, as_json: bool, quiet: bool) -> Exit:
    if result.batch.command != "gate":
        return show([result], as_json, quiet)
    from workbench.cli.gating import show_again

    return show_again(store, result, as_json)
