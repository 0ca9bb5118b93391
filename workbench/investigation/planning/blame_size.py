"""How many runs a search by `blame` may take and what they cost, known before it spends."""

from dataclasses import dataclass, replace
from decimal import Decimal

from workbench.engine.setup import Setup
from workbench.investigation.planning.plan import Plan, plan_of
from workbench.procedures.blame.procedure import searched

# For one piece, as benchmarks/blame.py measures it: what it finds, and in how many runs.
_USUAL, _USUAL_ON_ROWS = ("A large effect", 50), ("A change of 20 points", 400)


@dataclass(frozen=True)
class BlameSize:
    plan: Plan  # Of a measurement, which gives the cost of a run and what is left under the cap.
    effect: str  # In words, the effect that `usual_runs` can find.
    usual_runs: int
    most_runs: int
    worst_usd: Decimal

    @property
    def usual_usd(self) -> Decimal:
        return self.plan.usd_for(self.usual_runs)

    @property
    def left_usd(self) -> Decimal:
        return self.plan.cap.left(self.plan.spent)

    @property
    def may_run_out(self) -> bool:
        """Whether the cap leaves too little for a usual search."""
        runs = self.plan.left_runs
        return self.left_usd < self.usual_usd or (runs is not None and runs < self.usual_runs)


def size_of_blame(setup: Setup) -> BlameSize:
    specification = searched(setup)
    measuring = specification.with_design(replace(setup.design, mode="measure"))
    plan, most = plan_of(replace(setup, specification=measuring)), specification.search.most_runs
    effect, usual = _USUAL_ON_ROWS if setup.design.cases[0].rows else _USUAL
    return BlameSize(plan, effect, min(usual, most), most, most * setup.resources.worst_run)
