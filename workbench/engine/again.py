"""Goes back to a stored batch: `resume` continues its test, and `regrade` grades it afresh."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from workbench.common.errors import InputError
from workbench.engine.job import Job, reopened
from workbench.engine.setup import Options, Setup
from workbench.investigation.hypothesis_status import changed_files
from workbench.scenario.model import Scenario
from workbench.store import batches, runs
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store


def batch_to_resume(store: Store, name: str | None, account: str | None = None) -> Batch:
    if name:
        batch = batches.named(store, name)
        if batch.alive:
            raise InputError(f"{batch.name} is still running. Run `workbench` to watch it.")
        return batch
    ended = batches.select(store, "account = coalesce(?, account)", account)[::-1]
    for batch in (each for each in ended if not each.alive):
        if batch.unfinished or has_errors_to_retry(store, batch):
            return batch
    raise InputError("There is no unfinished batch to resume.")


def has_errors_to_retry(store: Store, batch: Batch) -> bool:
    """The sequential rule has already replaced its errors; the others never do."""
    failed = "SELECT 1 FROM run WHERE batch = ? AND state = 'failed' LIMIT 1"
    return bool(store.rows(failed, batch.id)) and batch.design.fixed_size


def batch_to_regrade(store: Store, scenario: Scenario, name: str | None) -> Batch:
    if name:
        batch = batch_to_resume(store, name)
        if batch.scenario != scenario.id:
            raise scenario.error(f"{batch.name} is a batch of {batch.scenario}. Name another.")
        return batch
    usual = "command IN ('measure', 'compare', 'test')"
    found = batches.select(store, f"scenario = ? AND runs > 0 AND {usual}", scenario.id)
    if not found:
        raise scenario.error("no runs of it are stored here. Run `workbench measure` or `test`.")
    return batch_to_resume(store, found[-1].name)


def setup_to_resume(batch: Batch, scenario: Scenario, **changes: Any) -> Setup:
    """The test stays as it was fixed before its first run. Only the graders may have changed."""
    stored = batch.design
    if batch.command == "blame" and batch.hypothesis:
        raise InputError(f"{batch.name} has its answer, which is {batch.hypothesis}. Test that.")
    if changes.get("runs") and stored.mode != "measure":
        raise InputError(
            f"{batch.name}'s `runs` was fixed before its first run, and its error rates rest on "
            "that. Start a new batch with more runs."
        )
    options = replace(Options(**batch.options), **{k: v for k, v in changes.items() if v})
    names = [case.name for case in stored.cases]
    missing = set(names) - {case.name for case in scenario.cases}
    setup = None if missing else Setup(scenario, stored.mode, replace(options, cases=names))
    today = {case.name: case for case in setup.design.cases} if setup else {}
    if not setup or any(today[case.name].input != case.input for case in stored.cases):
        files = changed_files(batch.files, setup.fingerprint.files) if setup else [batch.file]
        raise InputError(
            f"{batch.name} cannot be resumed: {', '.join(files) or batch.file} changed since it "
            "began, so new runs would test something else. Undo that, or start a new batch."
        )
    cases = tuple(replace(case, graders=today[case.name].graders) for case in stored.cases)
    setup.continue_as(
        replace(stored, cases=cases, runs=changes.get("runs") or stored.runs), options
    )
    return setup


def setup_to_regrade(batch: Batch, scenario: Scenario) -> tuple[Setup, list[str]]:
    """Today's cases on the batch's runs, and the names of cases that have no runs there."""
    if batch.command == "blame":
        raise InputError(f"{batch.name} is a search, whose grades chose its runs. Start a new one.")
    stored, options = batch.design, Options(**batch.options)
    setup = Setup(scenario, stored.mode, options)
    if setup.design.arms != stored.arms:
        raise scenario.error(f"its arms are not those of {batch.name}. Start a new batch.")
    then = {case.name: case.input for case in stored.cases}
    # A case keeps its stored runs even if the prompt has been edited since.
    inputs = {case.input: then[case.name] for case in setup.design.cases if case.name in then}
    inputs |= {key: key for key in then.values()}
    cases = [replace(c, input=inputs[c.input]) for c in setup.design.cases if c.input in inputs]
    skipped = [case.name for case in setup.design.cases if case.input not in inputs]
    if not cases:
        raise scenario.error(f"none of its cases has runs in {batch.name}. Start a new batch.")
    left_out = [case.kind for case in setup.design.cases if case.name in skipped]
    kinds = setup.design.left_out + tuple(left_out if stored.mode == "test" else ())
    setup.continue_as(replace(stored, cases=tuple(cases), left_out=kinds), options)
    return setup, skipped


@contextmanager
def continued(store: Store, batch: Batch, setup: Setup, *, retry: bool) -> Iterator[Job]:
    columns: dict[str, object] = {
        "exploratory": batch.exploratory or _seen_before(store, batch, setup)
    }
    same_runs = batch.fingerprint.startswith(setup.fingerprint.runs)
    if same_runs and setup.as_written:
        columns |= {"fingerprint": str(setup.fingerprint), "files": setup.fingerprint.files}
    with reopened(store, batch, setup, **columns) as job:
        if retry:
            runs.retry_failed(store, batch.id)
        yield job


def _seen_before(store: Store, batch: Batch, setup: Setup) -> bool:
    """Whether the grading changed after someone could see how the replies did under the old."""
    before = {case.name: (case.kind, case.graders) for case in batch.design.cases}
    now = {case.name: (case.kind, case.graders) for case in setup.design.cases}
    if before.keys() != now.keys():
        return True
    stored = BatchRuns(batch.id)
    stored.refresh(store)
    return any(
        before[name] != now[name] and graded.observation.outcome in ("pass", "fail")
        for run in stored.runs.values()
        for name, graded in run.grades.items()
        if name in now
    )
