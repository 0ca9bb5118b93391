"""The plan of a calibration, which asks each judge about its examples and runs only the guards."""

import asyncio
from dataclasses import replace

from workbench.common.doubts import Doubt
from workbench.common.money import ZERO, usd
from workbench.engine.examples import worst_example_calls
from workbench.investigation.planning.plan import Plan, make_plan
from workbench.investigation.running.orders import Order
from workbench.procedures.calibrate import guards_of


def plan_calibration(order: Order) -> Plan:
    """Plans a calibration. It blocks, so the app calls it in a thread."""
    (pending,) = order.prepare()
    setup = pending.setup
    guarded = {case.input for case in guards_of(setup.design)}
    if names := [case.name for case in setup.design.cases if case.input in guarded]:
        options = replace(setup.specification.options, cases=names)
        plan = asyncio.run(make_plan(pending.procedure.set_up(setup.specification.whole, options)))
    else:
        plan = _without_runs(asyncio.run(make_plan(setup)))
    calls = worst_example_calls(setup)
    cost, left = sum(calls, ZERO), plan.cap.left(plan.spent)
    doubts = [x for x in plan.doubts if x.kind not in ("uncalibrated_judge", "unchecked_judge")]
    if left < cost:
        said = f"The budget may not cover the judges' examples: {usd(left, plan.notional)} is left."
        doubts.append(Doubt("short_of_budget", said))
    return replace(
        plan,
        expected_judge_calls=plan.expected_judge_calls + len(calls),
        most_judge_calls=plan.most_judge_calls + len(calls),
        expected_usd=plan.expected_usd + cost,
        worst_usd=plan.worst_usd + cost,
        by_reservations=plan.by_reservations or bool(cost),
        doubts=doubts,
    )


def _without_runs(plan: Plan) -> Plan:
    return replace(
        plan,
        inputs=0,
        expected_runs=0,
        most_runs=0,
        expected_usd=ZERO,
        worst_usd=ZERO,
        past_runs=0,
        by_reservations=False,
        expected_judge_calls=0,
        most_judge_calls=0,
        doubts=[each for each in plan.doubts if each.kind != "short_of_budget"],
    )
