"""What a race will cost, worked out from its rivals' plans without spending anything."""

import asyncio
from dataclasses import dataclass
from decimal import Decimal

from workbench.common.money import ZERO
from workbench.investigation.planning.plan import Plan, make_plan
from workbench.investigation.running.orders import RunRace


@dataclass(frozen=True)
class RacePlan:
    """Each rival pays for its own arm. The baseline runs once, for as long as any rival does."""

    rivals: dict[str, Plan]  # By hypothesis, each as if it paid for the whole baseline.

    @property
    def expected_runs(self) -> float:
        pairs = [plan.expected_runs / 2 for plan in self.rivals.values()]
        return sum(pairs) + max(pairs)

    @property
    def most_runs(self) -> int:
        pairs = [plan.most_runs // 2 for plan in self.rivals.values()]
        return sum(pairs) + max(pairs)

    @property
    def expected_usd(self) -> Decimal:
        return _shared([(x.expected_usd, x.baseline_expected_usd) for x in self.rivals.values()])

    @property
    def worst_usd(self) -> Decimal:
        return _shared([(x.worst_usd, x.baseline_worst_usd) for x in self.rivals.values()])


def plan_race(order: RunRace) -> RacePlan:
    """Raises InputError if the rivals cannot race. It blocks, so the app calls it in a thread."""
    return RacePlan(
        {x.hypothesis.id: asyncio.run(make_plan(x.setup)) for x in order.prepare() if x.hypothesis}
    )


def _shared(costs: list[tuple[Decimal, Decimal]]) -> Decimal:
    """`costs` has each rival's whole cost, and the baseline's part of it."""
    own = sum((whole - baseline for whole, baseline in costs), ZERO)
    return own + max(baseline for _, baseline in costs)
