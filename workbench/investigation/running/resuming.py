"""`resume`: continues a stored batch, as it was designed before its first run."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.engine.file_watch import Scripts
from workbench.engine.files_read import edited_since
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification
from workbench.investigation.hypothesis_status import changed_files
from workbench.investigation.running.exports import Exports
from workbench.investigation.running.pending import Pending
from workbench.investigation.running.regrading import Regraded
from workbench.investigation.running.reopening import (
    changed_scripts,
    ended_batch,
    refuse_missing_scripts,
    reopened,
    with_its_own_rows,
)
from workbench.notebook import file as notebook
from workbench.procedures.base import Procedure
from workbench.procedures.table import procedure_of, runs_as_written
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store import batches, runs
from workbench.store.batches import Batch
from workbench.store.database import Store


@dataclass(frozen=True)
class Resumed(Pending):
    batch: Batch

    @cached_property
    def doubts(self) -> list[Doubt]:
        setup, found = self.setup, super().doubts
        # A script that a command names is checked, and so is a commit that the gate runs.
        is_checked = setup.files.scripts.runs or self.batch.own_budget or not self.batch.spend.runs
        if is_checked or not any(map(setup.may_change_unseen, setup.scenario.arms)):
            return found
        said = (
            f"{self.batch.name} was resumed, and nothing shows whether its program or service "
            "changed in between. If it did, this result mixes two versions: start a new batch."
        )
        return [*found, Doubt("resumed_unseen", said)]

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
    """An order to resume the named batch, or else all that the latest command left unfinished."""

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
            along = [] if self.batch or race else _unfinished_with(store, batch)
        if batch.stop_before_regrade:
            return [Regraded.of(batch, self._file_of(batch), self.concurrency, afresh=False)]
        # A race goes on as a whole.
        rivals = [each for each in race if each.unfinished and not each.stop_before_regrade]
        return [self._resumed(each) for each in rivals or along or [batch]]

    def _resumed(self, batch: Batch) -> Resumed:
        file = self._file_of(batch)
        procedure, options = procedure_of(batch), self._options(batch)
        scenario = with_its_own_rows(procedure.read_scenario(file, options), batch)
        procedure.check_resumable(batch, scenario)
        specification = self._as_designed(batch, procedure, scenario, options)
        setup = Setup.of(specification, own_budget=batch.own_budget)
        edited = changed_scripts(batch.read("scripts", Scripts).runs, setup.files.scripts.runs)
        if edited := edited + edited_since(self.root, batch):
            raise _changed(batch, edited)
        refuse_missing_scripts(batch, setup)
        return Resumed(procedure, setup, batch.read("exports", Exports).under(self.root), batch)

    def _file_of(self, batch: Batch) -> Path:
        """Its scenario's file or, if that is gone, a hypothesis's or one nearby with its `id`."""
        file = self.root / batch.file
        if file.exists() or batch.own_budget:
            return file
        hypotheses = notebook.read(self.root).hypothesis
        hypotheses = sorted(hypotheses, key=lambda each: each.id != batch.hypothesis)
        files = [self.root / each.scenario for each in hypotheses]
        runs_a_file = not batch.hypothesis and runs_as_written(batch.command)
        for named in files + (sorted(file.parent.glob("*.toml")) if runs_a_file else []):
            with suppress(InputError):
                if load_scenario(named).id == batch.scenario:
                    return named
        if runs_a_file:
            raise InputError(
                f"{batch.name} cannot be resumed: {batch.file} is gone. If you renamed the file, "
                f'keep it in the same folder and write `id = "{batch.scenario}"` at its top.'
            )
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


def resume_after_top_up(root: Path, scenario: Scenario | None) -> tuple[Batch, list[Pending]]:
    """The latest batch that a top-up could help to finish, and what resuming it runs.

    With no scenario, it is the investigation's cap, which stops all the batches of a command.
    """
    with closing(Store(root, create=False)) as store:
        if scenario:
            own = batches.of_scenario(store, scenario.id, name_within(root, scenario.file))
        else:
            own = batches.select(store)
        own = [batch for batch in own if not batch.own_budget]
        at_the_cap = [] if scenario else [batch for batch in own if batch.stop == "budget"]
        batch = _latest_unfinished(store, at_the_cap or own)
    along = [x for x in at_the_cap if batch.together and x.together == batch.together]
    chosen = along if along and not batch.race else [batch]
    return batch, [pending for each in chosen for pending in Resume(root, each.name).prepare()]


def _unfinished_with(store: Store, batch: Batch) -> list[Batch]:
    """In their order, the unfinished batches of the command that started an unfinished one."""
    along = batches.select(store, "together = ?", batch.together) if batch.unfinished else []
    return [x for x in along if x.unfinished and not (x.alive or x.stop_before_regrade)]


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
