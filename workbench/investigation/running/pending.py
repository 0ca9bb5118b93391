"""A batch that is set up and has spent nothing, and the earlier runs that a new one keeps."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from workbench.common.doubts import Doubt
from workbench.common.places import NOTEBOOK, name_within
from workbench.engine import stored_baseline
from workbench.engine.accounts import Spending
from workbench.engine.budget import investigation_cap
from workbench.engine.files_read import ran_todays_program
from workbench.engine.setup import Setup
from workbench.evidence.design import Design
from workbench.investigation.history.recording import note_versions
from workbench.investigation.hypothesis_status import tested_by
from workbench.investigation.running.exports import Exports
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.procedures.base import Procedure
from workbench.store import batches, locks, runs
from workbench.store.batches import Batch
from workbench.store.database import Store


@dataclass(frozen=True)
class Pending(ABC):
    starts_runs: ClassVar[bool] = True

    procedure: Procedure
    setup: Setup
    exports: Exports

    @abstractmethod
    def hold(self, store: Store) -> AbstractContextManager[Batch]:
        """Creates or reopens the batch, and marks it as this process's until the context ends."""

    async def check(self) -> None:
        """Makes the last refusals: a void test, no cap, no key, or an unsound grader."""
        if self.starts_runs and (
            void := next((x for x in self.doubts if x.voids), None)
            or await stored_baseline.before(self.setup)
        ):
            raise self.setup.scenario.error(
                f"the test would be void, so nothing was run. {void.text}", void.next_step
            )
        resources = self.setup.resources
        self.setup.require_cap()
        runners = resources.all_runners if self.starts_runs else resources.judges
        self.setup.require_known_costs(runners)
        await resources.check_access(runners)
        await self.procedure.check(self.setup)

    @cached_property
    def doubts(self) -> list[Doubt]:
        """The doubts that are known before it starts. They are said then, and stored at its end."""
        return self.procedure.doubts(self.setup)


@dataclass(frozen=True)
class NewBatch(Pending):
    hypothesis: Hypothesis | None = None
    together: str | None = None  # The same for all the batches that one `--budget-usd` caps.

    @cached_property
    def doubts(self) -> list[Doubt]:
        scenario, found = self.setup.scenario, super().doubts
        if not self.setup.budget.shared:
            return found
        with closing(Store(scenario.root, create=False)) as store:
            book, digests = notebook.read(scenario.root), self.setup.specification.digests
            return found + Spending(store, book, scenario, digests).renaming_doubts(scenario)

    @contextmanager
    def hold(self, store: Store) -> Iterator[Batch]:
        uid = batches.new_uid()
        with locks.holding(store.folder, uid):
            batch = self._create(store, uid)
            note_versions(store, batch, self.procedure, self.setup)
            if earlier := batch.design.kept_from:
                kept = batches.named(store, earlier)
                with store.writing():
                    for input_ in sorted(_inputs_to_keep(kept, batch.design)):
                        runs.keep(store, batch.id, kept.id, input_)
            yield batch

    def _create(self, store: Store, uid: str) -> Batch:
        procedure, specification = self.procedure, self.setup.specification
        scenario, own_budget = specification.scenario, not self.setup.budget.shared
        return batches.create(
            store,
            uid,
            after=notebook.read(store.root).last_batch(),
            command=procedure.command,
            parameters=procedure,
            race=procedure.race,
            together=self.together,
            scenario=scenario.id,
            account=f"{scenario.id} ({procedure.command})" if own_budget else scenario.id,
            own_budget=own_budget,
            in_notebook=(store.root / NOTEBOOK).exists() and not own_budget,
            file=name_within(scenario.root, scenario.file),
            hypothesis=self.hypothesis and self.hypothesis.id,
            claim=self.hypothesis and self.hypothesis.claim,
            options=specification.options,
            exports=self.exports.as_stored(store.root),
            design=specification.design,
            scripts=self.setup.files.scripts,
            fingerprint=str(specification.fingerprint),
            files=specification.digests.files(),
        )


def going_on_from_clean_runs(store: Store, hypothesis: Hypothesis, setup: Setup) -> Setup:
    """Keeps the runs of the hypothesis's last test, if that saw no defect and this looks harder.

    The two batches are then one longer series of runs, so the error rates hold for it.
    """
    specification = setup.specification
    tests = batches.select(store, "hypothesis IN (?, ?)", hypothesis.id, hypothesis.shared_id)
    if hypothesis.shared_id:
        book = notebook.read(store.root)
        tests = [each for each in tests if tested_by(each, book, store.root) == hypothesis]
    if not tests or specification.options.reuse_baseline:
        return setup
    last = max(tests, key=lambda batch: batch.id)
    reused_baseline = any(case.on_stored for case in last.design.cases)
    if reused_baseline or not _inputs_to_keep(last, specification.design):
        return setup
    if not ran_todays_program(last, setup):
        return setup
    return setup.with_design(replace(setup.design, seed=last.design.seed, kept_from=last.name))


def _inputs_to_keep(earlier: Batch, design: Design) -> set[str]:
    """The inputs on which `earlier` saw no defect, and `design` looks for a rarer one."""
    if earlier.race or earlier.exploratory:
        return set()
    if not earlier.ran_to_its_end or design.fixed_size or design.rivals > 1:
        return set()
    before = {case.question: case for case in earlier.design.cases}
    harder, other = set(), set()
    for case in (case for case in design.cases if case.kind != "regression"):
        old = before.get(case.question)
        decision = old and earlier.result.decisions.get(old.name)
        if old and decision and decision.verdict == "not_reproduced":
            rate = old.defect_rate or earlier.design.for_case(old).min_effect
            if case.defect_rate and case.defect_rate < rate:
                harder.add(case.input)
        else:
            other.add(case.input)
    return harder - other


def lacks_a_cap(pending: Sequence[Pending]) -> bool:
    """Whether these batches spend real money in an investigation that has no cap of its own."""
    paying = (x.setup for x in pending if x.setup.budget.shared and x.setup.resources.worst_run)
    roots = {setup.scenario.root for setup in paying if not setup.resources.notional}
    return any(
        (root / NOTEBOOK).exists() and investigation_cap(notebook.read(root)).usd is None
        for root in roots
    )
