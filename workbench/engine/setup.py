"""The three things that a batch needs before it starts, none of which changes as it runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Self

from workbench.common.money import ZERO, Cap, usd
from workbench.engine.budget import Budget, investigation_cap
from workbench.engine.file_watch import UsedFiles, used_files
from workbench.engine.resources import Resources
from workbench.engine.specification import Specification
from workbench.evidence.design import Design
from workbench.notebook import file as notebook
from workbench.runners.base import Runner
from workbench.scenario.model import Scenario
from workbench.scenario.scripts import programs_of
from workbench.scenario.settings import Settings


@dataclass(frozen=True)
class Setup:
    specification: Specification
    resources: Resources
    budget: Budget

    @classmethod
    def of(cls, specification: Specification, *, own_budget: bool = False) -> Self:
        """Sets a batch up.

        With `own_budget`, the batch has the whole of the scenario's budget to itself.
        """
        return cls._with_budget(specification, Resources(specification), own_budget)

    def with_design(self, design: Design) -> Self:
        """The same cases and arms, under other rules."""
        specification = replace(self.specification, design=design)
        return self._with_budget(specification, self.resources, not self.budget.shared)

    @classmethod
    def _with_budget(
        cls, specification: Specification, resources: Resources, own_budget: bool
    ) -> Self:
        scenario, given = specification.scenario, specification.options.budget_usd
        caps = [] if given is None else [Decimal(given)]
        if own_budget and scenario.experiment.budget_usd is not None:
            caps.append(scenario.experiment.budget_usd)
        if scenario.capped_per_batch and not caps:
            caps.append(_worst_total(specification, resources))
        runs = scenario.experiment.budget_runs if own_budget else None
        budget = Budget(Cap(min(caps, default=None), runs), shared=not own_budget)
        return cls(specification, resources, budget)

    @property
    def scenario(self) -> Scenario:
        return self.specification.scenario

    @property
    def design(self) -> Design:
        return self.specification.design

    @cached_property
    def concurrency(self) -> int:
        """As asked for, or less if an arm's runner takes fewer runs at once."""
        most = (runner.most_at_once for runner in self.resources.runners.values())
        return min(self.specification.concurrency, *most)

    @cached_property
    def files(self) -> UsedFiles:
        return used_files(self.specification, self.resources)

    def may_change_unseen(self, arm: str) -> bool:
        """Whether an arm asks a service, or runs a command whose code `files` does not list."""
        settings = self.scenario.arms[arm].settings
        return bool(
            dict(settings).get("url") or (programs_of(settings) and not _lists_files(settings))
        )

    @property
    def arms_are_identical(self) -> bool:
        """Whether there are two arms, and they send the same request on every input."""
        if not (arms := self.design.contrast):
            return False
        # One command runs other code from another folder, as on the two sides of a change.
        old, new = (programs_of(self.scenario.arms[arm].settings) for arm in arms)
        if old != new:
            return False
        slots = self.resources.row_slots
        return all(
            slots[case.input, arms[0]].digests == slots[case.input, arms[1]].digests
            for case in self.design.cases
        )

    def require_cap(self, worst: Decimal | None = None) -> None:
        """Refuses a batch that has no cap, if its runs, or one that costs `worst`, are not free."""
        worst, scenario = self.resources.worst_run if worst is None else worst, self.scenario
        if worst and scenario.experiment.budget_usd is None and not scenario.capped_per_batch:
            raise scenario.error(
                f"a run can cost {usd(worst, self.resources.notional)}, so a cap is required. Add "
                "`budget_usd = 5.00` at the top of the file, with the most it may ever spend."
            )

    def require_known_costs(self, runners: Sequence[Runner]) -> None:
        """Under any cap, refuses a runner whose calls could be billed past it."""
        scenario = self.scenario
        is_capped = scenario.experiment.budget_usd is not None or scenario.capped_per_batch
        is_capped = is_capped or self.specification.options.budget_usd is not None
        if is_capped or investigation_cap(notebook.read(scenario.root)).usd is not None:
            self.resources.require_known_costs(runners)


def _worst_total(specification: Specification, resources: Resources) -> Decimal:
    """What the batch costs with every run at its worst, and none replaced."""
    runs, slots = specification.design.runs_by_input, resources.slots.values()
    return sum((runs[each.input] * each.worst_graded for each in slots), ZERO)


def _lists_files(arm: Settings) -> bool:
    return bool(arm.files or any(tool.files for tool in arm.tool))
