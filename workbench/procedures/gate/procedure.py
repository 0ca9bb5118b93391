"""The gate as a procedure: a comparison whose arms are the two sides of a change."""

from dataclasses import dataclass
from pathlib import Path

from workbench.engine.specification import Options
from workbench.procedures.compare import Compare
from workbench.procedures.gate.presenter import GatePresenter
from workbench.procedures.gate.reach import digest_of_edits
from workbench.procedures.gate.result import GateResult
from workbench.procedures.gate.scenarios import (
    moved_checkout,
    refuse_moved_checkout,
    scenario_between,
    with_changed_files,
    with_its_share,
)
from workbench.procedures.gate.sides import Change
from workbench.procedures.git import Commits, Repository
from workbench.scenario.model import Scenario
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch


@dataclass(frozen=True)
class Gate(Compare):
    command = "gate"
    runs_as_written = False
    own_budget = True  # It runs on pull requests, and must leave the checkout as it found it.
    presenter = GatePresenter

    change: Change

    @property
    def compared_commits(self) -> Commits:
        change = self.change
        return Commits(change.base, change.head, arm=change.arm, with_inputs=change.with_inputs)

    def read_scenario(self, file: Path, options: Options) -> Scenario:
        scenario = with_changed_files(scenario_between(file, self.change), self.change)
        return with_its_share(scenario, self.change)

    def result(self, batch: Batch, runs: BatchRuns) -> GateResult:
        return GateResult(batch, runs, self.change)

    def check_resumable(self, batch: Batch, scenario: Scenario) -> None:
        refuse_moved_checkout(batch, scenario)
        change, repository = self.change, Repository.holding(scenario.file)
        if digest_of_edits(repository, change, change.program_files) != change.program_digest:
            raise moved_checkout(batch, "program's files")
