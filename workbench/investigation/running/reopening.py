"""What `resume` and `regrade` share: taking up a stored batch again, under today's graders."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from workbench.common.errors import InputError
from workbench.common.fingerprints import Fingerprint, digest
from workbench.common.places import NOTEBOOK
from workbench.common.text import shown
from workbench.engine.file_watch import MISSING, Scripts
from workbench.engine.setup import Setup
from workbench.engine.specification import Specification
from workbench.investigation.history.recording import note_graders
from workbench.investigation.hypothesis_status import tested_by
from workbench.investigation.run_record import batch_named
from workbench.notebook import file as notebook
from workbench.scenario.model import Scenario
from workbench.store import batches, grades, ledger, locks
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store


def with_its_own_rows(scenario: Scenario, batch: Batch) -> Scenario:
    """Leaves out a grid, and rows at the end of a dataset, that were added since it began."""
    scenario = scenario if batch.design.grid else scenario.without_grid()
    sizes = {case.name: case.rows for case in batch.design.cases if case.rows}
    later = [row for name, size in sizes.items() for row in scenario.inputs_of.get(name, [])[size:]]
    if not later:
        return scenario
    # Its finding is then about the file as it was, and so reads as stale.
    sources = dict(scenario.sources)
    for file in {case.row.file for case in later if case.row} & sources.keys():
        name = scenario.name_of(file)
        sources[file] = batch.files.get(name, sources[file])
    added = set(map(id, later))
    cases = tuple(case for case in scenario.cases if id(case) not in added)
    return replace(scenario, cases=cases, sources=sources)


def ended_batch(store: Store, name: str) -> Batch:
    batch = batch_named(store, name)
    batch.refuse_if_alive()
    if batch.in_notebook and not (store.root / NOTEBOOK).exists():
        raise InputError(
            f"{shown(store.root / NOTEBOOK)} is gone, and with it the top-ups and the spend that "
            f"{batch.name}'s cap rests on. Put it back, or run `workbench init` to start another.",
            file=store.root / NOTEBOOK,
        )
    return batch


@contextmanager
def reopened(store: Store, batch: Batch, setup: Setup, **columns: object) -> Iterator[Batch]:
    """Holds the batch again. `columns` are what else changes about it."""
    book = notebook.read(store.root)  # One that could not take the finding is refused first.
    if hypothesis := tested_by(batch, book, store.root):
        columns["hypothesis"] = hypothesis.id  # A merge may have changed it.
    specification = setup.specification
    with locks.holding(store.folder, batch.uid):
        fingerprint, files = _fingerprint_from_now_on(batch, specification)
        then, now = batch.read("scripts", Scripts), setup.files.scripts
        changed_late = _graders_changed_late(store, batch, specification)
        if changed_late or changed_scripts(then.grading, now.grading):
            # Old and new grades must not mix, even if the batch stops again half way.
            columns["grades_after"] = grades.last_id(store)
        with store.writing():
            ledger.write_off(store, batch.id)
            batches.update(
                store,
                batch.id,
                **dict.fromkeys(("stop", "stop_requested", "started", "ended")),
                recorded=False,
                exploratory=batch.exploratory or changed_late,
                design=specification.design,
                options=specification.options,
                fingerprint=str(fingerprint),
                files=files,
                scripts=replace(then, runs=then.runs or now.runs, grading=now.grading),
                **columns,
            )
            note_graders(store, batch, setup)
        yield batches.get(store, batch.id)


def changed_scripts(then: dict[str, str], now: dict[str, str]) -> list[str]:
    return [name for name, content in then.items() if now.get(name) != content]


def refuse_missing_scripts(batch: Batch, setup: Setup) -> None:
    """Refuses to grade with a command whose script has gone since the batch last ran."""
    then, now = batch.read("scripts", Scripts).grading, setup.files.scripts.grading
    if gone := [name for name in changed_scripts(then, now) if MISSING in now.get(name, "")]:
        raise setup.scenario.error(f"a grader runs {gone[0]}, which is gone. Put it back.")


def _fingerprint_from_now_on(
    batch: Batch, specification: Specification
) -> tuple[Fingerprint, dict[str, str]]:
    """Names what the finding will rest on: the files of its runs, and today's graders."""
    files = specification.digests.files()
    if specification.as_written and batch.fingerprint.runs == specification.fingerprint.runs:
        return specification.fingerprint, files
    graders = {case.name: case.graders for case in specification.design.cases}
    if graders == {case.name: case.graders for case in batch.design.cases}:
        return batch.fingerprint, batch.files
    # No version of the scenario had both, so none may be taken for the one that was tested.
    scenario = specification.scenario
    paths = {path for c in scenario.cases for grader in c.graders for path in grader.files_read}
    names = {scenario.name_of(path) for path in paths}
    graded_with = {name: content for name, content in files.items() if name in names}
    return Fingerprint(batch.fingerprint.runs, digest(graders)), batch.files | graded_with


def _graders_changed_late(store: Store, batch: Batch, specification: Specification) -> bool:
    """Whether the grading changed after someone could see how the replies did under the old."""
    before = {case.name: (case.kind, case.graders) for case in batch.design.cases}
    now = {case.name: (case.kind, case.graders) for case in specification.design.cases}
    if before.keys() != now.keys():
        return True
    if any(x.only_gathers and before[x.name][1] != now[x.name][1] for x in batch.design.cases):
        return True  # Its first rule was written by someone who had the replies to read.
    return any(
        before[name] != now[name] and graded.observation.outcome in ("pass", "fail")
        for run in BatchRuns.read(store, batch.id).runs.values()
        for name, graded in run.grades.items()
        if name in now
    )
