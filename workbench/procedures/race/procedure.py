"""One rival's part in a race: a test whose baseline runs are shared, at its share of `alpha`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from workbench.common.next_steps import NextStep
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification
from workbench.evidence.design import Stop
from workbench.evidence.head_to_head import grace
from workbench.procedures.hypothesis_test import HypothesisResult, HypothesisTest
from workbench.procedures.race.presenter import RivalPresenter
from workbench.procedures.race.result import beats_runs
from workbench.procedures.sampler import Sampler
from workbench.scenario.model import Scenario
from workbench.store import batches, runs
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import StoredResult
from workbench.store.database import Store


@dataclass(frozen=True)
class Rival(HypothesisTest):
    command = "race"
    presenter = RivalPresenter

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
                f"{scenario.wording.second_arm},",
                NextStep("test", "or {do}."),
            )
        if design.fixed_size:
            raise scenario.error(
                f"a race needs the sequential rule, not `{design.rule}`. Remove `rule`."
            )
        return replace(specification, design=replace(design, rivals=self.rivals, seed=self.seed))

    def strategy(self, store: Store, batch: int, setup: Setup) -> Sampler:
        return _SharingSampler(store, batch, setup, self.uid)


class _SharingSampler(Sampler):
    """Takes each baseline run from another rival if one has started it, and else pays for it.

    It leaves the race unsettled if a supported rival has beaten it, and its grace has run out.
    """

    def __init__(self, store: Store, batch: int, setup: Setup, race: str) -> None:
        super().__init__(store, batch, setup)
        self._race = race
        self._beaten_by: str | None = None
        self._not_beaten_by: set[int] = set()

    def update(self) -> None:
        super().update()
        # A rival that is only "no worse" may be beaten and still be the one to ship.
        if not (self._status or self._design.claims_no_worse):
            self._beaten_by = self._winner_to_leave_to()
            self._status = "inconclusive" if self._beaten_by else None

    @property
    def ending(self) -> tuple[Stop, str] | None:
        if self._beaten_by:
            return "decided", f"Left the race, because {self._beaten_by} is supported and beat it."
        return super().ending

    def result(self, *, final: bool) -> StoredResult:
        return replace(super().result(final=final), beaten_by=self._beaten_by)

    def _winner_to_leave_to(self) -> str | None:
        claims = (self._decisions[x.name] for x in self._design.cases if x.kind != "regression")
        pairs = max((each.seen for each in claims if not each.verdict), default=0)
        for other in batches.of_race(self._store, self._race):
            if other.id in self._not_beaten_by or other.exploratory or not other.ran_to_its_end:
                continue
            took = max((each.seen for each in other.result.decisions.values()), default=0)
            if other.status == "supported" and pairs >= grace(took):
                winner = HypothesisResult(other, BatchRuns.read(self._store, other.id))
                if beats_runs(winner, self._design, self.runs):
                    return other.hypothesis
                self._not_beaten_by.add(other.id)
        return None

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        slot = super().next(allowed)
        if not slot or slot.arm != self._design.arms[0]:
            return slot
        origin = runs.next_to_share(
            self._store, self._race, self.runs.batch, slot.arm, slot.digest, slot.place
        )
        return replace(slot, origin=origin)
