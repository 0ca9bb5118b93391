"""The gate as a procedure: a comparison whose arms are the two sides of a change."""

from dataclasses import dataclass
from pathlib import Path

from workbench.engine.specification import Options
from workbench.procedures.compare import Compare
from workbench.procedures.gate.presenter import GatePresenter
from workbench.procedures.gate.result import GateResult
from workbench.procedures.gate.scenarios import (
    refuse_moved_checkout,
    scenario_between,
    sharing_alpha,
)
from workbench.procedures.gate.sides import Change
from workbench.procedures.git import Commits
from workbench.scenario.model import Scenario
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch


@dataclass(frozen=True)
class Gate(Compare):
    command = "gate"
    regraded_by_default = False
    own_budget = True  # It runs on pull requests, and must leave the checkout as it found it.
    own_section = False
    presenter = GatePresenter

    change: Change

    @property
    def compared_commits(self) -> Commits:
        return Commits(self.change.base, self.change.head)

    def read_scenario(self, file: Path, options: Options) -> Scenario:
        return sharing_alpha(scenario_between(file, self.change), self.change.batches)

    def result(self, batch: Batch, runs: BatchRuns) -> GateResult:
        return GateResult(batch, runs, self.change)

    def check_resumable(self, batch: Batch, scenario: Scenario) -> None:
        refuse_moved_checkout(batch, scenario)
