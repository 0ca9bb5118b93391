"""`regrade`: grades a stored batch's runs again with today's graders, and makes no new run."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from workbench.common.doubts import Doubt
from workbench.common.next_steps import NextStep
from workbench.common.places import name_within
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification
from workbench.evidence.design import CaseDesign
from workbench.investigation.running.exports import Exports
from workbench.investigation.running.pending import Pending
from workbench.investigation.running.reopening import (
    ended_batch,
    refuse_missing_scripts,
    reopened,
    with_its_own_rows,
)
from workbench.procedures.table import procedure_of, runs_as_written
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store import batches, grades
from workbench.store.batches import Batch
from workbench.store.database import Store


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
        scenario = with_its_own_rows(procedure.read_scenario(file, options), batch)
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
