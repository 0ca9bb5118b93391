"""One rival's part in a race: a test whose baseline runs are shared, at its share of `alpha`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification
from workbench.procedures.hypothesis_test import HypothesisTest
from workbench.procedures.sampler import Sampler
from workbench.scenario.model import Scenario
from workbench.store import shared_runs
from workbench.store.database import Store


@dataclass(frozen=True)
class Rival(HypothesisTest):
    command = "race"

    uid: str  # Of the race.
    rivals: int
    seed: int  # All rivals take a dataset's rows in the same order.

    @property
    def race(self) -> str:
        return self.uid

    def specify(self, scenario: Scenario, options: Options) -> Specification:
        specification = super().specify(scenario, options)
        design = specification.design
        if not design.contrast:
            raise scenario.error(
                f"there is only one arm, so it has no fix to race. Add "
                f"{scenario.wording.second_arm}, or use `workbench test`."
            )
        if design.fixed_size:
            raise scenario.error(
                f"a race needs the sequential rule, not `{design.rule}`. Remove `rule`."
            )
        return replace(specification, design=replace(design, rivals=self.rivals, seed=self.seed))

    def strategy(self, store: Store, batch: int, setup: Setup) -> Sampler:
        return _SharingSampler(store, batch, setup, self.uid)


class _SharingSampler(Sampler):
    """Takes each baseline run from another rival if one has started it, and else pays for it."""

    def __init__(self, store: Store, batch: int, setup: Setup, race: str) -> None:
        super().__init__(store, batch, setup)
        self._race = race

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        slot = super().next(allowed)
        if not slot or slot.arm != self._design.arms[0]:
            return slot
        origin = shared_runs.next_to_share(
            self._store, self._race, self.runs.batch, slot.arm, slot.digest, slot.place
        )
        return replace(slot, origin=origin)
