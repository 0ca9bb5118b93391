"""What every procedure provides. Its instance holds its parameters, which its batch stores."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from workbench.common.doubts import Doubt
from workbench.engine.doubts import before
from workbench.engine.examples import judge_doubts, refuse_unsound_graders
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification
from workbench.engine.strategy import Strategy
from workbench.evidence.design import ArmName
from workbench.procedures.presenting.presenter import Presenter
from workbench.procedures.result import BatchResult
from workbench.procedures.sampler import Sampler
from workbench.scenario.conflicts import refuse_conflicts
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store

if TYPE_CHECKING:  # Most batches need no git.
    from workbench.procedures.git import Commits


@dataclass(frozen=True)
class Procedure(ABC):
    command: ClassVar[str]  # Its name in the store, in the notebook and on the command line.
    # Whether its runs are those of a file's own arms and cases, and not of variants or a selection
    # that it makes. Only then is its batch a result about that file, to report and to regrade.
    runs_as_written: ClassVar[bool] = True
    # Whether each batch has the scenario's whole budget to itself, and leaves the notebook alone.
    own_budget: ClassVar[bool] = False
    presenter: ClassVar[type[Presenter]] = Presenter

    @property
    def race(self) -> str | None:
        """Names the race, if its batch shares runs with others."""
        return None

    @property
    def compared_commits(self) -> "Commits | None":
        """The change whose two sides are its arms, if they come from git."""
        return None

    def suited_to(self, scenario: Scenario) -> "Procedure":
        """The procedure that a new batch on this scenario follows, when this one is asked for."""
        return self

    @abstractmethod
    def specify(self, scenario: Scenario, options: Options) -> Specification:
        """Says what a batch on this scenario would do. Raises InputError if it cannot be run."""

    @abstractmethod
    def result(self, batch: Batch, runs: BatchRuns) -> BatchResult:
        """Reads what a batch has found so far."""

    def set_up(self, scenario: Scenario, options: Options) -> Setup:
        refuse_conflicts(scenario)
        return Setup.of(self.specify(scenario, options), own_budget=self.own_budget)

    def read_scenario(self, file: Path, options: Options) -> Scenario:
        """Reads the scenario as it is today, for a new batch or to go on with a stored one."""
        return load_scenario(file, options.flags)

    def described_by(self, setup: Setup) -> Scenario | None:
        """The scenario, with all its cases, that the batch's arms are versions of.

        None if they are no versions of any, as the variants that blame runs are not.
        """
        return setup.specification.whole if self.runs_as_written or self.own_budget else None

    def doubts(self, setup: Setup) -> list[Doubt]:
        """The doubts that are known before its batch starts."""
        return [*before(setup), *judge_doubts(setup)]

    async def check(self, setup: Setup) -> None:
        """Raises InputError if its batch may not start or go on, as with an unsound grader."""
        await refuse_unsound_graders(setup)

    def strategy(self, store: Store, batch: int, setup: Setup) -> Strategy:
        """What chooses the batch's runs."""
        return Sampler(store, batch, setup)

    def next_stage(
        self, store: Store, batch: Batch, setup: Setup
    ) -> "tuple[Procedure, Setup] | None":
        """What the batch goes on with, once its strategy needs no more runs.

        It is called before the finding is recorded, and stores whatever changes about the batch.
        """
        return None

    def arms_apart(self, batch: Batch) -> Collection[ArmName]:
        """Those of its arms whose runs are read one arm at a time, as a grid's cells are."""
        return batch.design.grid

    def arm_alone(self, batch: Batch, arm: ArmName) -> Batch:
        """One of `arms_apart`, as if the batch had measured only that arm."""
        return batch.of_cell(arm)

    def check_resumable(self, batch: Batch, scenario: Scenario) -> None:
        """Raises InputError if this procedure has a reason of its own not to go on."""
        return

    def check_regradable(self, batch: Batch) -> None:
        """Raises InputError if grading its runs again would mean nothing."""
        return

    def follow_up(self, store: Store, batch: Batch, setup: Setup) -> list[str]:
        """Does what was asked for once the batch has ended, and returns what to tell the user."""
        return []
