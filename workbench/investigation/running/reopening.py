"""Takes up a stored batch under today's graders.

`resume` continues it, as it was designed before its first run. `regrade` grades its runs again.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.fingerprints import Fingerprint
from workbench.common.next_steps import NextStep
from workbench.common.places import NOTEBOOK, name_within
from workbench.common.text import shown
from workbench.engine.file_watch import MISSING, Scripts
from workbench.engine.files_read import edited_since
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification
from workbench.evidence.design import CaseDesign
from workbench.investigation.history.recording import note_graders
from workbench.investigation.hypothesis_status import changed_files, tested_by
from workbench.investigation.running.exports import Exports
from workbench.investigation.running.pending import Pending
from workbench.notebook import file as notebook
from workbench.procedures.base import Procedure
from workbench.procedures.table import procedure_of, runs_as_written
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario, digest
from workbench.store import batches, grades, ledger, locks, runs
from workbench.store.batch_runs import BatchRuns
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
        scenario = _with_its_own_rows(procedure.read_scenario(file, options), batch)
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


def _with_its_own_rows(scenario: Scenario, batch: Batch) -> Scenario:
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


@dataclass(frozen=True)
class Regraded(Pending):
    starts_runs = False

    batch: Batch
    without_runs: list[str]  # Today's cases that the batch has no runs for.
    afresh: bool  # False to finish a regrade that was cut off.

    @classmethod
    def of(cls, batch: Batch, file: Path, concurrency: int | None, *, afresh: bool) -> Self:
        procedure, options = procedure_of(batch), batch.read("options", Options)
        procedure.check_regradable(batch)
        options = replace(options, concurrency=concurrency or options.concurrency)
        scenario = _with_its_own_rows(procedure.read_scenario(file, options), batch)
        today = procedure.specify(scenario, options)
        specification, without_runs = _on_stored_runs(today, batch)
        setup = Setup.of(specification, own_budget=batch.own_budget)
        refuse_missing_scripts(batch, setup)
        # No receipts: the prompt files may no longer be those that these runs had.
        return cls(procedure, setup, Exports(), batch, without_runs, afresh)

    @cached_property
    def doubts(self) -> list[Doubt]:
        return super().doubts + [
            Doubt("case_without_runs", f"{self.batch.name} has no runs for the case `{x}`.", case=x)
            for x in self.without_runs
        ]

    @contextmanager
    def hold(self, store: Store) -> Iterator[Batch]:
        columns = {"stop_before_regrade": self.batch.stop_before_regrade or self.batch.stop}
        # Every run is graded again, since a command may depend on files that it does not list.
        set_aside = {"grades_after": grades.last_id(store)} if self.afresh else {}
        with reopened(store, self.batch, self.setup, **columns, **set_aside) as batch:
            yield batch


@dataclass(frozen=True)
class Regrade:
    """An order to regrade the named batch, or else the scenario's latest."""

    file: Path
    batch: str | None = None
    concurrency: int | None = None

    def prepare(self) -> list[Pending]:
        scenario = load_scenario(self.file)
        with closing(Store(scenario.root, create=False)) as store:
            batch = self._batch(store, scenario)
        return [Regraded.of(batch, scenario.file, self.concurrency, afresh=True)]

    def _batch(self, store: Store, scenario: Scenario) -> Batch:
        own = batches.of_scenario(store, scenario.id, name_within(scenario.root, scenario.file))
        if self.batch:
            batch = ended_batch(store, self.batch)
            if batch.uid not in {each.uid for each in own}:
                raise scenario.error(f"{batch.name} is a batch of {batch.scenario}. Name another.")
            return batch
        for batch in own[::-1]:
            if batch.has_runs and runs_as_written(batch.command):
                return ended_batch(store, batch.name)
        raise scenario.error(
            "no runs of it are stored here.", NextStep("measure", "{Do}, or test it.")
        )


def _on_stored_runs(today: Specification, batch: Batch) -> tuple[Specification, list[str]]:
    """Puts today's cases on the batch's runs, and names the cases that have no runs there."""
    stored, design = batch.design, today.design
    if design.arms != stored.arms:
        raise today.scenario.error(f"its arms are not those of {batch.name}. Start a new batch.")
    then = {case.name: case.input for case in stored.cases}
    # A case keeps its stored runs even if the prompt has been edited since.
    # A dataset does not, since its runs could no longer be matched with its rows.
    alone = {case.name for case in stored.cases if not case.rows}
    inputs = {c.input: then[c.name] for c in design.cases if c.name in alone and not c.rows}
    inputs |= {key: key for key in then.values()}
    cases = [replace(c, input=inputs[c.input]) for c in design.cases if c.input in inputs]
    whole_groups = [g for g in design.groups if g.rows == sum(c.group == g.name for c in cases)]
    cases, groups = _as_planned(cases, stored.cases), _as_planned(whole_groups, stored.groups)
    skipped = [case for case in design.cases if case.input not in inputs]
    if not cases:
        raise today.scenario.error(
            f"none of its cases has runs in {batch.name}. Start a new batch."
        )
    left_out = design.left_out
    if stored.settles_claim:
        left_out += tuple(case.kind for case in skipped)
    regraded = replace(stored, cases=tuple(cases), groups=tuple(groups), left_out=left_out)
    return today.with_design(regraded), [case.name for case in skipped]


def _as_planned(today: list[CaseDesign], stored: Sequence[CaseDesign]) -> list[CaseDesign]:
    """Gives today's cases what was fixed for them before the first run."""
    planned = {case.name: case for case in stored}
    return [
        replace(then, input=case.input, graders=case.graders, only_gathers=case.only_gathers)
        if (then := planned.get(case.name)) and (then.kind, then.metric) == (case.kind, case.metric)
        else replace(case, units=then.units if then else case.units)
        for case in today
    ]


def ended_batch(store: Store, name: str) -> Batch:
    batch = batches.named(store, name)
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
