"""What a batch will cost and what it can find, worked out without spending anything."""

import asyncio
from contextlib import closing
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.money import ZERO, Cap, Spend, usd
from workbench.common.places import name_within
from workbench.common.text import count
from workbench.engine import warnings
from workbench.engine.budget import cap_of, new_account_warnings, spent
from workbench.engine.examples import refuse_wrong_examples, uncalibrated_judges
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.specification import Options
from workbench.evidence import forecast
from workbench.evidence.design import CaseDesign, Design, Kind
from workbench.evidence.figures import clean_runs_needed, fisher_p, rate_ruled_out
from workbench.investigation.start import Order
from workbench.notebook import file as notebook
from workbench.procedures.base import Procedure
from workbench.procedures.compare import Compare
from workbench.procedures.hypothesis_test import HypothesisTest, can_settle_a_claim
from workbench.procedures.measure import Measure
from workbench.procedures.sampler import SPARE
from workbench.scenario.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store import history
from workbench.store.database import Store

# With no past runs: a regression case usually passes, and a target is as hard as it can be.
_USUAL_GUARD_RATE = 0.95
_DROPS = (0.3, 0.5, 0.7)


@dataclass(frozen=True)
class _Rates:
    baseline: float
    proposed: float
    measured: bool


@dataclass(frozen=True)
class Reach:
    """The smallest effect that cases of one kind can find."""

    kind: Kind
    effect: float | None
    baseline: float | None  # The pass rate, as estimated from past runs.


@dataclass(frozen=True)
class DropTrade:
    """On an unchanged prompt: the runs that a `max_drop` takes, and the chance that all hold."""

    max_drop: float
    runs: float
    all_held: float


@dataclass(frozen=True)
class Plan:
    scenario: str
    design: Design
    inputs: int
    expected_runs: float
    most_runs: int
    expected_usd: Decimal
    worst_usd: Decimal
    past_runs: int
    notional: bool
    cap: Cap
    spent: Spend
    reach: list[Reach]
    drops: list[DropTrade]
    warnings: list[str]

    @property
    def left_runs(self) -> int | None:
        return None if self.cap.runs is None else max(self.cap.runs - self.spent.runs, 0)


async def plan_file(file: Path, options: Options) -> Plan:
    """Plans a scenario as it will most likely be run, and checks its graders' examples."""
    scenario = load_scenario(file)
    setup = _likely_procedure(scenario).set_up(scenario, options)
    plan = await make_plan(setup)
    await refuse_wrong_examples(setup)
    return plan


def plan_order(order: Order) -> Plan:
    """Plans an order of one batch. It blocks, so the app calls it in a thread."""
    (pending,) = order.prepare()
    return asyncio.run(make_plan(pending.setup))


def _likely_procedure(scenario: Scenario) -> Procedure:
    book, file = notebook.read(scenario.root), name_within(scenario.root, scenario.file)
    if can_settle_a_claim(scenario) and any(each.scenario == file for each in book.hypothesis):
        return HypothesisTest()
    return Compare() if len(scenario.arms) > 1 else Measure()


async def make_plan(setup: Setup) -> Plan:
    setup.require_cap()
    with closing(Store(setup.scenario.root, create=False)) as store:
        plan = _Planner(store, setup).plan()
    try:
        await setup.resources.check_access(setup.resources.all_runners)
    except InputError as error:
        plan.warnings.append(str(error))
    return plan


class _Planner:
    def __init__(self, store: Store, setup: Setup) -> None:
        self._store, self._setup, self._design = store, setup, setup.design
        self._slots = setup.resources.slots
        self._cases = [case for case in setup.design.cases if setup.design.has_verdict(case)]
        self._rates = {case.name: self._rates_of(case) for case in self._cases}
        self._sequential = not setup.design.fixed_size

    def plan(self) -> Plan:
        setup, book = self._setup, notebook.read(self._store.root)
        account, expected = setup.scenario.id, self._expected_runs()
        costs = {key: self._cost_of(slot) for key, slot in self._slots.items()}
        cap, used = (
            cap_of(account, setup.scenario.experiment, book),
            spent(self._store, book, account),
        )
        if setup.budget.own_cap.left(Spend()) < cap.left(used):
            cap, used = setup.budget.own_cap, Spend()
        plan = Plan(
            scenario=setup.scenario.id,
            design=self._design,
            inputs=len(expected),
            expected_runs=sum(expected[input_] for input_, _ in self._slots),
            most_runs=sum(map(self._most_runs, self._slots.values())),
            expected_usd=sum(
                (Decimal(f"{expected[key[0]]:.2f}") * cost for key, (cost, _) in costs.items()),
                ZERO,
            ),
            worst_usd=sum(
                (self._most_runs(s) * s.worst_graded for s in self._slots.values()), ZERO
            ),
            past_runs=sum(runs for _, runs in costs.values()),
            notional=setup.resources.notional,
            cap=cap,
            spent=used,
            reach=[self._reach(kind) for kind in dict.fromkeys(c.kind for c in self._cases)],
            drops=self._drop_trade(),
            warnings=warnings.before(setup) + uncalibrated_judges(setup),
        )
        plan.warnings.extend(new_account_warnings(self._store, book, setup.scenario))
        plan.warnings.extend(self._out_of_reach() + self._short_of_budget(plan))
        return plan

    def _rates_of(self, case: CaseDesign) -> _Rates:
        slots = [self._slots[case.input, arm] for arm in self._design.arms]
        counts = [history.passes(self._store, slot.digest, case.graders) for slot in slots]
        # Half a pass and half a failure keep a few runs from claiming certainty.
        seen = [(passes + 0.5) / (graded + 1) if graded else None for passes, graded in counts]
        effect = self._design.min_effect
        usual = _USUAL_GUARD_RATE if case.kind == "regression" else 0.5 - effect / 2
        baseline = seen[0] or (1 - effect / 2 if len(seen) == 1 else usual)
        hoped = baseline if case.kind == "regression" else min(baseline + effect, 1)
        return _Rates(baseline, seen[-1] or hoped, seen[0] is not None)

    def _cost_of(self, slot: Slot) -> tuple[Decimal, int]:
        """A run's likely cost, and how many past runs that comes from."""
        mean, runs = history.mean_cost(self._store, slot.digest, self._setup.scenario.id, slot.arm)
        return (min(mean, slot.worst_graded) if runs else slot.worst_graded), runs

    def _expected_runs(self) -> dict[str, float]:
        """The runs per arm for each input. Cases that share one take as long as the slowest."""
        design = self._design
        if not self._sequential:
            return {
                slot.input: self._setup.specification.runs_for(slot.cases)
                for slot in self._slots.values()
            }
        expected = {case.input: 0.0 for case in design.cases}
        # Runs in flight at a verdict are paid for too.
        in_flight = min((self._setup.specification.concurrency - 1) / len(self._slots) / 2, SPARE)
        for case in self._cases:
            rates = self._rates[case.name]
            runs = forecast.expected_runs(design, case.kind, rates.baseline, rates.proposed)
            most = self._most_runs(self._slots[case.input, design.arms[0]])
            expected[case.input] = max(expected[case.input], min(runs + in_flight, most))
        return expected

    def _most_runs(self, slot: Slot) -> int:
        design = self._design
        if self._sequential and not design.contrast:
            if not any(case.kind == "target" for case in slot.cases):
                return 0
            return min(design.runs, clean_runs_needed(design.min_effect, design.alpha))
        return self._setup.specification.runs_for(slot.cases)

    def _reach(self, kind: Kind) -> Reach:
        design = self._design
        rates = [self._rates[case.name] for case in self._cases if case.kind == kind]
        known = [each.baseline for each in rates if each.measured]
        baseline = sum(known) / len(known) if known else None
        if not design.contrast:
            runs = max(map(self._most_runs, self._slots.values()))
            return Reach(kind, rate_ruled_out(runs, design.alpha), None)
        if self._sequential:
            return Reach(kind, forecast.smallest_effect(design, kind, baseline), baseline)
        return Reach(kind, forecast.smallest_significant(design.runs, design.alpha), None)

    def _drop_trade(self) -> list[DropTrade]:
        """What other values of `max_drop` would cost on an unchanged prompt."""
        guards = [case for case in self._cases if case.kind == "regression"]
        if not (guards and self._sequential) or self._design.runs > 60:
            return []
        trades = []
        for drop in sorted({*_DROPS, self._design.max_drop}):
            design = replace(self._design, max_drop=drop)
            held, runs = 1.0, dict.fromkeys((case.input for case in guards), 0.0)
            for case in guards:
                rate = self._rates[case.name].baseline
                unchanged = forecast.forecast(design, "regression", rate, rate)
                held *= unchanged.no_gain
                runs[case.input] = max(runs[case.input], 2 * unchanged.runs)
            trades.append(DropTrade(drop, sum(runs.values()), held))
        return trades

    def _out_of_reach(self) -> list[str]:
        design, found = self._design, []
        too_few = f"`runs = {design.runs}` is too few"
        if self._sequential or not design.contrast:
            for kind in dict.fromkeys(case.kind for case in self._cases):
                show, rule_out = forecast.fewest_runs(design, kind)
                if not (show and rule_out):
                    lacks = "rule a change out" if show else "reach any verdict"
                    lacks = "show a change" if rule_out else lacks
                    found.append(f"{too_few} for a {kind} case to {lacks}. Raise it.")
        elif self._cases and fisher_p((0, design.runs), (design.runs, design.runs)) > design.alpha:
            found.append(f"{too_few}: noise could explain any verdict. Raise it.")
        return found

    def _short_of_budget(self, plan: Plan) -> list[str]:
        setup, design = self._setup, self._design
        fewest = plan.most_runs
        if self._sequential:
            soonest = [forecast.fewest_runs(design, case.kind) for case in self._cases]
            pairs = min((runs for each in soonest for runs in each if runs), default=design.runs)
            fewest = pairs * len(design.arms)
        each = plan.expected_usd / Decimal(f"{max(plan.expected_runs, 1):.2f}")
        left = plan.cap.left(plan.spent)
        runs_left, money = plan.left_runs, f"{usd(left, plan.notional)} is left"
        goal = "reach any verdict" if design.gives_verdicts else "finish"
        if runs_left is not None and runs_left < max(fewest, plan.expected_runs):
            sure = f"cannot {goal}" if runs_left < fewest else "will probably run out"
            return [f"The budget {sure}: {count(runs_left, 'run')} left. Raise the cap."]
        before_the_last = each * (fewest - 1) if plan.past_runs else ZERO
        if left < before_the_last + setup.resources.worst_run:
            return [f"The budget cannot {goal}: {money}. Raise the cap."]
        if left < each * fewest:
            return [f"At a run's worst cost, the budget cannot {goal}: {money}."]
        if plan.past_runs and left < plan.expected_usd:
            return [f"The budget will probably run out: {money}."]
        return []
