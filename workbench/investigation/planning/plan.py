"""What a batch will cost and what it can find, worked out without spending anything."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.money import ZERO, Cap, Spend, usd
from workbench.common.places import name_within
from workbench.common.text import count
from workbench.engine import doubts
from workbench.engine.accounts import Spending
from workbench.engine.budget import Limit, cap_of, investigation_cap
from workbench.engine.examples import judge_doubts, refuse_wrong_examples, uncalibrated_judges
from workbench.engine.resources import RowSlots
from workbench.engine.setup import Setup
from workbench.engine.specification import Options
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.head_to_head import PLAY_ON
from workbench.investigation.adopt.retests import with_undone
from workbench.investigation.planning.outlook import (
    DatasetReach,
    DropTrade,
    Margin,
    MeanDrop,
    Outlook,
    Sensitivity,
)
from workbench.investigation.planning.plan_settings import RATES, with_defect_rate
from workbench.investigation.planning.replayed_tools import tools_run_again
from workbench.investigation.running.orders import Order, RunRace, set_up_in_turn
from workbench.notebook import file as notebook
from workbench.notebook.entries import Notebook
from workbench.procedures.base import Procedure
from workbench.procedures.compare import Compare
from workbench.procedures.grid.procedure import Grid, grid_doubts
from workbench.procedures.grid.reuse import ReusableRuns
from workbench.procedures.hypothesis_test import HypothesisTest, can_settle_a_claim
from workbench.procedures.measure import Measure
from workbench.procedures.past_costs import PastCosts
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.settings import GatewayKeys
from workbench.store.database import Store
from workbench.store.ledger import Purpose


@dataclass(frozen=True)
class Plan:
    scenario: str
    design: Design
    inputs: int
    expected_runs: float
    most_runs: int
    most_wasted_runs: int  # Those that `--fast` may add after the verdicts.
    expected_usd: Decimal
    worst_usd: Decimal
    # The first arm's part of those two, which the rivals of a race share.
    baseline_expected_usd: Decimal
    baseline_worst_usd: Decimal
    past_runs: int
    by_reservations: bool  # Some call has no past bill, and is expected at its worst case.
    expected_judge_calls: float
    most_judge_calls: int
    notional: bool
    # The cap that leaves the least, and what is spent under it.
    cap: Cap
    spent: Spend
    investigation: Limit
    scenario_limit: Limit  # Or the command's own, if that leaves less.
    reach: list[Sensitivity]
    datasets: list[DatasetReach]
    metrics: list[CaseDesign]
    margins: list[Margin]
    mean_drop: MeanDrop | None
    drops: list[DropTrade]
    doubts: list[Doubt]
    tools_run_again: str | None = None  # What its replays may do outside the run.
    reused_runs: int = 0  # A grid's stored runs, which are in none of the figures above.

    @property
    def most_usd(self) -> Decimal:
        """What `most_runs` would cost, going by past runs if there are any."""
        return self.usd_for(self.most_runs)

    def usd_for(self, runs: int) -> Decimal:
        return self.expected_usd * runs / Decimal(f"{max(self.expected_runs, 1):.2f}")

    @property
    def left_runs(self) -> int | None:
        return None if self.cap.runs is None else max(self.cap.runs - self.spent.runs, 0)


@dataclass(frozen=True)
class RacePlan:
    """Each rival pays for its own arm. The baseline runs once, for as long as any rival does."""

    rivals: dict[str, Plan]  # By hypothesis, each as if it paid for the whole baseline.

    @property
    def expected_runs(self) -> float:
        pairs = [plan.expected_runs / 2 for plan in self.rivals.values()]
        return PLAY_ON * sum(pairs) + max(pairs)

    @property
    def most_runs(self) -> int:
        pairs = [plan.most_runs // 2 for plan in self.rivals.values()]
        return sum(pairs) + max(pairs)

    @property
    def expected_usd(self) -> Decimal:
        return _shared([(x.expected_usd, x.baseline_expected_usd) for x in self.rivals.values()])

    @property
    def worst_usd(self) -> Decimal:
        """With every rival supported, and playing on for as long as it may."""
        costs = [(x.worst_usd, x.baseline_worst_usd) for x in self.rivals.values()]
        return _shared(costs) + (PLAY_ON - 1) * sum(whole - shared for whole, shared in costs)


async def plan_file(file: Path, options: Options) -> Plan:
    """Plans a scenario as it will most likely be run, and checks its graders' examples."""
    scenario = load_scenario(file)
    book, name = notebook.read(scenario.root), name_within(scenario.root, scenario.file)
    scenario = with_undone(scenario, [x for x in book.hypothesis if x.scenario == name], book)
    setup = set_up_in_turn(_likely_procedure(scenario), scenario, options)
    plan = await make_plan(setup)
    await refuse_wrong_examples(setup)
    return plan


def plan_order(order: Order) -> Plan:
    """Plans an order of one batch. It blocks, so the app calls it in a thread."""
    (pending,) = order.prepare()
    return asyncio.run(make_plan(pending.setup))


def plan_race(order: RunRace) -> RacePlan:
    """Raises InputError if the rivals cannot race. It blocks, so the app calls it in a thread."""
    return RacePlan(
        {x.hypothesis.id: asyncio.run(make_plan(x.setup)) for x in order.prepare() if x.hypothesis}
    )


def plan_defect_rates(scenario: Scenario, below: float) -> dict[float, Plan]:
    """The plan of a test at each rate on offer that is clearly lower than `below`."""
    if not any(case.kind == "target" and not case.metric for case in scenario.cases):
        raise scenario.error(f"no case looks for a defect. Set {scenario.wording.target} on one.")
    rates = [rate for rate in RATES if rate < 0.9 * below]
    if not rates:
        raise scenario.error("the app offers no lower `defect_rate`. Set one in the file.")
    plans = {}
    with closing(Store(scenario.root, create=False)) as store:
        for rate in rates:
            setup = HypothesisTest().set_up(with_defect_rate(scenario, rate), Options())
            plans[rate] = _Planner(store, setup).plan()
    return plans


def _likely_procedure(scenario: Scenario) -> Procedure:
    if scenario.grid:
        return Grid()
    book, file = notebook.read(scenario.root), name_within(scenario.root, scenario.file)
    if can_settle_a_claim(scenario) and any(each.scenario == file for each in book.hypothesis):
        return HypothesisTest()
    return Compare() if len(scenario.arms) > 1 else Measure()


def _unpriced_gateways(scenario: Scenario) -> Iterator[Doubt]:
    """Warns where the price depends on a model that only the program's first call will name."""
    gateways = (arm.settings.model_keys for arm in scenario.arms.values())
    tables = (x for each in gateways if isinstance(each, GatewayKeys) for x in each.tables.items())
    for name, keys in tables:
        if keys.base_url and not (keys.price or keys.model):
            if keys.is_keyless_and_local:
                then = "its calls count as free, and under a cap a paid model is refused"
            else:
                then = "the first call is refused unless its model's price there is known"
            said = f"[{name}] has a `base_url` and no `price`, so {then}. Add a `price`."
            yield Doubt("unpriced_gateway", said)


def plan_of(setup: Setup) -> Plan:
    """The plan from the store alone, with no call to any provider."""
    setup.require_cap()
    setup.require_known_costs(setup.resources.all_runners)
    with closing(Store(setup.scenario.root, create=False)) as store:
        return _Planner(store, setup).plan()


async def make_plan(setup: Setup) -> Plan:
    plan = plan_of(setup)
    plan.doubts.extend(dict.fromkeys(_unpriced_gateways(setup.scenario)))
    try:
        await setup.resources.check_access(setup.resources.all_runners)
    except InputError as error:
        plan.doubts.append(Doubt("no_access", str(error)))
    return plan


@dataclass(frozen=True)
class _Cost:
    """Of one run's own calls, or of its judges'."""

    likely: Decimal
    worst: Decimal
    past_runs: frozenset[int]  # Those that `likely` comes from.


class _Planner:
    def __init__(self, store: Store, setup: Setup) -> None:
        self._store, self._setup, self._design = store, setup, setup.design
        self._outlook = Outlook(store, setup)
        self._past = PastCosts(store, setup)

    def plan(self) -> Plan:
        setup, outlook = self._setup, self._outlook
        expected, most, arms = outlook.expected_runs(), outlook.most_runs(), len(self._design.arms)
        expected_by_arm = dict.fromkeys(self._design.arms, ZERO)
        worst_by_arm = dict(expected_by_arm)
        past_runs, by_reservations, expected_judged, most_judged = set[int](), False, 0.0, 0
        reusable, reused = ReusableRuns(self._store, setup) if self._design.grid else None, 0
        for (input_, arm), rows in setup.resources.row_slots.items():
            stored = reusable.count(input_, arm) if reusable else 0
            reused += stored
            own, judging = self._cost_of(rows, "run"), self._cost_of(rows, "judge")
            likely = own.likely + judging.likely
            expected_by_arm[arm] += Decimal(f"{expected[input_] - stored:.2f}") * likely
            # Stored runs are judged again if the graders have changed.
            worst_by_arm[arm] += most[input_] * (own.worst + judging.worst) - stored * own.worst
            past_runs |= own.past_runs
            by_reservations |= any(x.worst and not x.past_runs for x in (own, judging))
            judges = sum(spec.asks_model for case in rows[0].cases for spec in case.graders)
            expected_judged += judges * expected[input_]
            most_judged += judges * most[input_]
        expected_usd = sum(expected_by_arm.values(), ZERO)
        book = notebook.read(self._store.root)
        spending = Spending(self._store, book, setup.scenario, setup.specification.digests)
        whole = Limit("investigation", investigation_cap(book), spending.in_all)
        of_scenario = self._own_limit(book, spending)
        cap, used = _nearest(of_scenario, whole)
        expected_runs = arms * sum(expected.values()) - reused
        plan = Plan(
            scenario=setup.scenario.id,
            design=self._design,
            inputs=sum(len(setup.resources.row_slots[x, self._design.arms[0]]) for x in expected),
            expected_runs=expected_runs,
            most_runs=arms * sum(most.values()) - reused,
            reused_runs=reused,
            most_wasted_runs=arms * sum(outlook.most_wasted().values()),
            expected_usd=expected_usd,
            worst_usd=sum(worst_by_arm.values(), ZERO),
            baseline_expected_usd=expected_by_arm[self._design.arms[0]],
            baseline_worst_usd=worst_by_arm[self._design.arms[0]],
            past_runs=len(past_runs),
            by_reservations=by_reservations,
            expected_judge_calls=expected_judged,
            most_judge_calls=most_judged,
            notional=setup.resources.notional,
            cap=cap,
            spent=used,
            investigation=whole,
            scenario_limit=of_scenario,
            reach=outlook.reach(),
            datasets=outlook.reach_of_datasets(),
            metrics=outlook.metrics,
            margins=outlook.margins(_affordable_runs(cap, used, expected_usd, expected_runs)),
            mean_drop=outlook.mean_drop(),
            tools_run_again=tools_run_again(setup),
            drops=outlook.drop_trade(),
            doubts=[*doubts.before(setup), *uncalibrated_judges(setup), *outlook.too_few_runs()],
        )
        plan.doubts.extend(judge_doubts(setup))
        if self._design.grid:
            plan.doubts.extend(grid_doubts(setup))
        plan.doubts.extend(spending.renaming_doubts(setup.scenario))
        plan.doubts.extend(Doubt("short_of_budget", x) for x in self._short_of_budget(plan))
        return plan

    def _own_limit(self, book: Notebook, spending: Spending) -> Limit:
        """The scenario's cap and its spend, unless the batch's own cap leaves less."""
        cap = cap_of(spending.names, self._setup.scenario.experiment, book)
        of_scenario = Limit("scenario", cap, spending.under(spending.names))
        of_batch = Limit("batch", self._setup.budget.own_cap, Spend())
        return of_batch if of_batch.left < of_scenario.left else of_scenario

    def _cost_of(self, rows: RowSlots, purpose: Purpose) -> _Cost:
        reservations = [
            times * (x.worst if purpose == "run" else x.worst_grading) for x, times in rows.by_size
        ]
        worst = sum(reservations, ZERO) / len(rows)
        if purpose == "judge" and not worst:
            return _Cost(ZERO, ZERO, frozenset())
        past = self._past.of_a_run(rows) if purpose == "run" else self._past.of_its_judges(rows)
        return _Cost(min(past.cost, worst) if past.runs else worst, worst, past.runs)

    def _short_of_budget(self, plan: Plan) -> list[str]:
        setup, design = self._setup, self._design
        if (fewest := self._outlook.fewest_runs() - plan.reused_runs) <= 0 < plan.reused_runs:
            return []
        each = plan.usd_for(1)
        left = plan.cap.left(plan.spent)
        runs_left, money = plan.left_runs, f"{usd(left, plan.notional)} is left"
        goal = "reach any verdict" if design.gives_verdicts else "finish"
        if runs_left is not None and runs_left < max(fewest, plan.expected_runs):
            sure = f"cannot {goal}" if runs_left < fewest else "will probably run out"
            return [f"The budget {sure}: {count(runs_left, 'run')} left. Raise the cap."]
        # A cost that goes by reservations may be far too high, so it proves no shortfall.
        known_cost = ZERO if plan.by_reservations else each
        before_the_last = known_cost * (fewest - 1)
        # A run of several steps starts with less than its limit, and reserves each as it comes.
        slots = (slot for rows in setup.resources.row_slots.values() for slot in rows.extremes)
        whole = [slot.worst_graded for slot in slots if not slot.runner.makes_steps(slot.request)]
        if left < before_the_last + max(whole, default=known_cost):
            return [f"The budget cannot {goal}: {money}. Raise the cap."]
        if left < each * fewest:
            said = f"At a run's worst cost, the budget cannot {goal}: {money}."
            if not whole or any(x.runs_program for x in setup.resources.runners.values()):
                said += " Lower `max_run_usd` if your runs cost less."
            return [said]
        if plan.past_runs and left < plan.expected_usd:
            will = "may" if plan.by_reservations else "will probably"
            return [f"The budget {will} run out: {money}."]
        return []


def _nearest(own: Limit, whole: Limit) -> tuple[Cap, Spend]:
    """The dollars of whichever leaves less. Only a scenario has a cap in runs."""
    if own.left <= whole.left:
        return own.cap, own.spend
    return Cap(whole.cap.usd, own.cap.runs), replace(whole.spend, runs=own.spend.runs)


def _affordable_runs(cap: Cap, used: Spend, expected_usd: Decimal, expected_runs: float) -> float:
    by_runs = math.inf if cap.runs is None else max(cap.runs - used.runs, 0)
    if not expected_usd:
        return by_runs
    return min(by_runs, float(cap.left(used)) / float(expected_usd) * expected_runs)


def _shared(costs: list[tuple[Decimal, Decimal]]) -> Decimal:
    """What a race costs, with its baseline paid for once.

    `costs` has each rival's whole cost, and the baseline's part of it.
    """
    own = sum((whole - baseline for whole, baseline in costs), ZERO)
    return own + max(baseline for _, baseline in costs)
