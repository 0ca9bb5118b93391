"""`resume`: continues a stored batch, as it was designed before its first run."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification
from workbench.engine.used_files import Scripts
from workbench.investigation.hypothesis_status import changed_files
from workbench.investigation.running.exports import Exports
from workbench.investigation.running.pending import Pending
from workbench.investigation.running.regrade import Regraded
from workbench.investigation.running.reopening import (
    changed_scripts,
    ended_batch,
    refuse_missing_scripts,
    reopened,
)
from workbench.notebook import file as notebook
from workbench.procedures.base import Procedure
from workbench.procedures.table import procedure_of
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store import batches, runs
from workbench.store.batches import Batch
from workbench.store.database import Store


@dataclass(frozen=True)
class Resumed(Pending):
    batch: Batch

    @contextmanager
    def hold(self, store: Store) -> Iterator[Batch]:
        # The scenario's file may have been renamed.
        renamed = not (self.batch.own_budget or (store.root / self.batch.file).exists())
        file = name_within(store.root, self.setup.scenario.file) if renamed else self.batch.file
        with reopened(store, self.batch, self.setup, file=file) as batch:
            runs.retry_failed(store, batch.id)
            yield batch


@dataclass(frozen=True)
class Resume:
    """An order to resume the named batch, or else the latest that is unfinished."""

    root: Path
    batch: str | None = None
    runs: int | None = None
    concurrency: int | None = None
    budget_usd: str | None = None
    fast: bool | None = None

    def prepare(self) -> list[Pending]:
        with closing(Store(self.root, create=False)) as store:
            name = self.batch or _latest_unfinished(store, batches.select(store)).name
            batch = ended_batch(store, name)
            race = batches.of_race(store, batch.race) if batch.race else []
        if batch.stop_before_regrade:
            return [Regraded.of(batch, self._file_of(batch), self.concurrency, afresh=False)]
        # A race goes on as a whole.
        rivals = [each for each in race if each.unfinished and not each.stop_before_regrade]
        return [self._resumed(each) for each in rivals or [batch]]

    def _resumed(self, batch: Batch) -> Resumed:
        file = self._file_of(batch)
        procedure, options = procedure_of(batch), self._options(batch)
        scenario = procedure.read_scenario(file, options)
        procedure.check_resumable(batch, scenario)
        specification = self._as_designed(batch, procedure, scenario, options)
        setup = Setup.of(specification, own_budget=batch.own_budget)
        if edited := changed_scripts(batch.read("scripts", Scripts).runs, setup.files.scripts.runs):
            raise _changed(batch, edited)
        refuse_missing_scripts(batch, setup)
        return Resumed(procedure, setup, batch.read("exports", Exports).under(self.root), batch)

    def _file_of(self, batch: Batch) -> Path:
        """Its scenario's file or, if that is gone, a hypothesis's that has the same `id`."""
        file = self.root / batch.file
        if file.exists() or batch.own_budget:
            return file
        hypotheses = notebook.read(self.root).hypothesis
        for hypothesis in sorted(hypotheses, key=lambda each: each.id != batch.hypothesis):
            named = self.root / hypothesis.scenario.replace("\\", "/")
            with suppress(InputError):
                if load_scenario(named).id == batch.scenario:
                    return named
        if not batch.hypothesis:
            return file  # Its procedure may not read it from the folder at all.
        raise InputError(
            f"{batch.name} cannot be resumed: {batch.file} is gone, and no hypothesis names a "
            f'scenario that loads and has `id = "{batch.scenario}"`. If you renamed the file, give '
            f"it that `id` and put its new name in {batch.hypothesis}'s `scenario`."
        )

    def _options(self, batch: Batch) -> Options:
        if self.runs and batch.design.gives_verdicts:
            raise InputError(
                f"{batch.name}'s `runs` was fixed before its first run, and its error rates rest "
                "on that. Start a new batch with more runs."
            )
        stored = batch.read("options", Options)
        return replace(
            stored,
            runs=self.runs or stored.runs,
            concurrency=self.concurrency or stored.concurrency,
            budget_usd=self.budget_usd or stored.budget_usd,
            fast=stored.fast if self.fast is None else self.fast,
        )

    def _as_designed(
        self, batch: Batch, procedure: Procedure, scenario: Scenario, options: Options
    ) -> Specification:
        """The batch's own design. Of all that it rests on, only the graders may have changed."""
        stored = batch.design
        names = [case.name for case in stored.cases]
        if not {*scenario.inputs_of, *(case.name for case in scenario.cases)} >= set(names):
            raise _changed(batch, [])
        today = procedure.specify(scenario, replace(options, cases=names))
        now = {case.name: case for case in today.design.cases}
        # Of the digests, only the fingerprint has the prices that a cost rests on.
        repriced = any(case.metric == "cost" for case in stored.cases) and (
            batch.fingerprint.runs != today.fingerprint.runs
        )
        if repriced or any(
            c.name not in now or now[c.name].input != c.input or now[c.name].metric != c.metric
            for c in stored.cases
        ):
            raise _changed(batch, changed_files(batch.files, today.digests.files()))
        cases = tuple(replace(case, graders=now[case.name].graders) for case in stored.cases)
        if self.runs:  # A measurement, whose cases' own numbers give way.
            cases = tuple(replace(case, runs=now[case.name].runs) for case in cases)
        design = replace(stored, cases=cases, runs=self.runs or stored.runs)
        return procedure.specify(scenario, options).with_design(design)


def unfinished_batch_of(scenario: Scenario) -> Batch:
    """The scenario's latest batch that a top-up could help to finish."""
    with closing(Store(scenario.root, create=False)) as store:
        own = batches.of_scenario(store, scenario.id, name_within(scenario.root, scenario.file))
        return _latest_unfinished(store, [batch for batch in own if not batch.own_budget])


def _latest_unfinished(store: Store, candidates: Sequence[Batch]) -> Batch:
    for batch in (each for each in candidates[::-1] if not each.alive):
        # Only a fixed-size batch has failed runs to retry: the sequential rule replaced its own.
        if batch.unfinished or (runs.any_failed(store, batch.id) and batch.design.fixed_size):
            return batch
    raise InputError("There is no unfinished batch to resume.")


def _changed(batch: Batch, files: list[str]) -> InputError:
    return InputError(
        f"{batch.name} cannot be resumed: {', '.join(files) or batch.file} changed since it "
        "began, so new runs would test something else. Undo that, or start a new batch."
    )
