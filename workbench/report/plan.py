"""A plan, in words and as JSON."""

from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import Any

from workbench.common.doubts import doubts_json
from workbench.common.money import ZERO, usd
from workbench.common.text import at_least, at_most, count
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.min_pass import PassMark, as_measurement
from workbench.investigation.planning.blame_size import BlameSize
from workbench.investigation.planning.outlook import DatasetReach, Margin, MeanDrop, Sensitivity
from workbench.investigation.planning.plan import Plan
from workbench.procedures.phrases import as_percent, margin_in_words, points
from workbench.procedures.sentences import CHANGES
from workbench.report.standings import limit_json
from workbench.scenario.keys.metrics import METRICS


def plan_rows(plan: Plan) -> list[tuple[str, str]]:
    """The plan's rows, each a label and a sentence."""
    design = plan.design
    rule = f"the {design.rule} rule" if design.gives_verdicts else "no verdict"
    shape = [
        count(len(design.arms), "cell" if design.grid else "arm"),
        count(len(design.cases), "case"),
    ]
    runs = f"about {plan.expected_runs:,.0f}, at most {plan.most_runs:,}"
    if not design.measures:  # Towards `min_pass`, every run counts.
        runs += " (ungraded runs are extra)"
    rows = [
        ("Design", f"{', '.join(shape)} on {count(plan.inputs, 'input')}, {rule}"),
        ("Runs", f"{plan.most_runs:,}" if design.fixed_size else runs),
        *([("Reused", f"{plan.reused_runs:,} more are stored already")] * bool(plan.reused_runs)),
        *_tries(design),
        *_judge_calls(plan),
        ("Cost", _cost(plan)),
        ("Budget", budget_in_words(plan)),
        *fast_rows([plan]),
        *([("Tools", plan.tools_run_again)] if plan.tools_run_again else []),
    ]
    if not plan.inputs:  # A calibration with no regression case.
        rows[:2] = [("Runs", "none")]
    rows += [("" if number else "Finds", said) for number, said in enumerate(what_it_finds(plan))]
    rows += [("" if n else "No worse", _margin(plan, x)) for n, x in enumerate(plan.margins)]
    rows += [("Guards", _mean_drop(plan.mean_drop))] if plan.mean_drop else []
    for index, trade in enumerate(plan.drops):
        now = " (as set)" if trade.max_drop == design.max_drop and not plan.mean_drop else ""
        held = "over 99%" if trade.all_held > 0.99 else f"{trade.all_held:.0%}"
        odds = f"about {trade.runs:,.0f} runs, all held {held} of the time"
        rows.append(("" if index else "If unchanged", f"max_drop {trade.max_drop:g}: {odds}{now}"))
    return rows


def _tries(design: Design) -> list[tuple[str, str]]:
    """The row that says what earlier tries and held-back rows add to the batch, if anything."""
    cases, number = design.cases + design.groups, _try_number(design)
    said = [f"try {number} on this baseline"] if number > 1 else []
    if staged := [case for case in cases if case.stages[1:]]:
        stored = " on stored baseline runs" if staged[0].on_stored else ""
        where = "the held-back rows" if staged[0].held_back_use else "fresh runs"
        said.append(f"a first test{stored}; a win is tested again on {where} (the runs cover both)")
    if any(case.stages[-1].share < 1 for case in cases):
        claim = "“no worse”" if design.claims_no_worse else "a gain"
        said.append(f"{claim} takes more evidence than at first")
    return [("Tries", "; ".join(said))] if said else []


def _try_number(design: Design) -> int:
    return max(case.try_number for case in design.cases + design.groups)


def what_it_finds(plan: Plan) -> list[str]:
    """The smallest change that each kind of case can find."""
    finds = [_reach(plan.design, each) for each in plan.reach] + list(map(_on_rows, plan.datasets))
    alone = plan.design
    if alone.contrast:
        alone = as_measurement(alone, [case for case in alone.cases if case.required_rate])
    checked = {case.group or case.name: case for case in alone.cases if case.min_pass}
    finds += [_of_min_pass(alone, name, case) for name, case in checked.items()]
    return finds + [_of_metric(plan.design, case) for case in plan.metrics]


def _of_min_pass(design: Design, name: str, case: CaseDesign) -> str:
    mark = PassMark.of(design, case)
    said = f"whether `{name}` passes at least {as_percent(mark.rate)} of the time"
    if case.has_fixed_replies:
        return f"{said}, from every stored reply"
    return f"{said}: met after {count(mark.clean_runs, 'run')} if none fails, and later if a few do"


def fast_rows(plans: Sequence[Plan]) -> list[tuple[str, str]]:
    """The row that says what `--fast` may waste in all these batches, if anything."""
    if not (runs := sum(plan.most_wasted_runs for plan in plans)):
        return []
    cost = sum((plan.usd_for(plan.most_wasted_runs) for plan in plans), ZERO)
    notional = any(plan.notional for plan in plans)
    price = f" ({how_sure(plans)} {usd(cost, notional)})" if cost else ""
    return [("Fast", f"may waste up to {count(runs, 'run')}{price} that no verdict needs")]


def how_sure(plans: Iterable[Plan]) -> str:
    """The words before a cost: "about" if it goes by past bills, and otherwise "at worst"."""
    return "at worst" if any(plan.by_reservations for plan in plans) else "about"


def blame_size_said(size: BlameSize) -> list[str]:
    """Sentences on what a search by `blame` is likely to take, and the most that it can."""
    plan = size.plan
    usual = f"{how_sure([plan])} {usd(size.usual_usd, plan.notional)}"
    most = f"and {usd(size.worst_usd, plan.notional)}"
    if size.worst_usd and not plan.by_reservations:
        most += f" (about {usd(plan.usd_for(size.most_runs), plan.notional)} at past costs)"
    said = [
        f"{size.effect} takes about {size.usual_runs:,} runs, {usual}.",
        f"At worst it takes {size.most_runs:,} runs {most}.",
    ]
    if plan.cap.usd is not None:
        said.append(f"It stops at the cap: {usd(size.left_usd)} is left of {usd(plan.cap.usd)}.")
    return said


def short_cost(plans: Collection[Plan], expected: Decimal, worst: Decimal) -> str:
    """The cost of these batches in a few words, with a likely one only if past bills give it."""
    at_worst = f"at worst {usd(worst, any(plan.notional for plan in plans))}"
    if any(plan.by_reservations for plan in plans):
        return at_worst
    return f"about {usd(expected)}, {at_worst}"


def plan_json(plan: Plan) -> dict[str, Any]:
    return {
        "scenario": plan.scenario,
        "rule": plan.design.rule,
        "try_number": _try_number(plan.design),
        "expected_runs": round(plan.expected_runs, 1),
        "most_runs": plan.most_runs,
        "cells": list(plan.design.grid),
        "reused_runs": plan.reused_runs,
        "most_wasted_runs": plan.most_wasted_runs,
        "most_wasted_usd": plan.usd_for(plan.most_wasted_runs),
        "expected_usd": plan.expected_usd,
        "worst_usd": plan.worst_usd,
        "past_runs": plan.past_runs,
        "by_reservations": plan.by_reservations,
        "most_judge_calls": plan.most_judge_calls,
        "notional": plan.notional,
        "cap_usd": plan.cap.usd,
        "left_usd": None if plan.cap.usd is None else plan.cap.left(plan.spent),
        "left_runs": plan.left_runs,
        "investigation": limit_json(plan.investigation),
        "smallest_effect": {x.case.kind: x.in_all_passes for x in plan.datasets}
        | {x.kind: x.effect for x in plan.reach},
        "datasets": [
            {
                "name": each.case.name,
                "rows": each.case.rows,
                "passes": each.case.runs,
                "smallest_effect": each.in_one_pass,
                "smallest_effect_on_these_rows": each.in_all_passes,
            }
            for each in plan.datasets
        ],
        "margins": [
            {"name": each.case.name, "pairs": each.pairs, "max_drop": each.max_drop}
            for each in plan.margins
        ],
        "mean_drop": vars(plan.mean_drop) if plan.mean_drop else None,
        "max_drop": [vars(trade) for trade in plan.drops],
        **doubts_json(plan.doubts),
    }


def _cost(plan: Plan) -> str:
    worst = usd(plan.worst_usd, plan.notional)
    if not plan.worst_usd:
        return "free"
    if not plan.by_reservations:
        past = count(plan.past_runs, "past run")
        return f"about {usd(plan.expected_usd)} going by {past}, at worst {worst}"
    # A reservation can be a thousand times the bill, so no likely cost is made of it.
    why = "some calls have no past bill" if plan.past_runs else "no past runs with a bill"
    return (
        f"at worst {worst}; {why}, so this goes by reservations (each call's worst case), and "
        "the real cost may be far lower"
    )


def _judge_calls(plan: Plan) -> list[tuple[str, str]]:
    if not plan.most_judge_calls:
        return []
    calls = f"{plan.most_judge_calls:,}"
    if not plan.design.fixed_size:
        calls = f"about {plan.expected_judge_calls:,.0f}, at most {calls}"
    return [("Judge calls", f"{calls}; the cost includes them")]


def budget_in_words(plan: Plan) -> str:
    own, whole, parts = plan.scenario_limit, plan.investigation, []
    if own.cap.usd is not None:
        parts.append(f"{usd(own.left)} left of {usd(own.cap.usd, plan.notional)}")
    if own.cap.runs is not None:
        parts.append(f"{plan.left_runs:,} left of {count(own.cap.runs, 'run')}")
    if whole.cap.usd is None:
        return ", ".join(parts) or "no cap"
    first = f"{usd(whole.left)} left of the investigation's {usd(whole.cap.usd, plan.notional)}"
    return f"{first}; its own: {', '.join(parts)}" if parts else first


def _reach(design: Design, reach: Sensitivity) -> str:
    change = CHANGES[reach.kind]
    start = "" if reach.baseline is None else f" from a rate of about {reach.baseline:.0%}"
    if reach.effect is None:
        if reach.kind == "target" and reach.baseline and reach.baseline > 0.8:
            return (
                f"probably nothing: the baseline passes about {reach.baseline:.0%} of runs "
                "already. For a defect so rare, set `defect_rate`"
            )
        return f"probably nothing: `runs` is too low to show a {change}{start}"
    if reach.of_rare_defect:
        rate = at_most(reach.effect)
        found = "a fix that removes" if reach.kind == "target" else "the return of"
        return f"{found} a defect in {rate} of runs, at least 80% of the time"
    if not design.contrast:
        often = at_least(1 - design.alpha)
        return f"a defect in {at_most(reach.effect)} of runs or more, {often} of the time"
    sure = "beyond noise" if design.fixed_size else "at least 80% of the time"
    return f"a {change} of {reach.effect * 100:.0f} points{start}, {sure}"


def _on_rows(reach: DatasetReach) -> str:
    case, change = reach.case, CHANGES[reach.case.kind]
    rows = f"in `{case.name}`, {count(case.rows or 0, 'row')}"
    said = f"{rows} are too few to show a {change}"
    if reach.in_one_pass:
        said = f"{rows} show a {change} of about {points(reach.in_one_pass)}, 80% of the time"
    if reach.in_all_passes and reach.in_all_passes != reach.in_one_pass:
        smallest = points(reach.in_all_passes)
        said += f"; {case.runs} runs of each row show one of {smallest}"
    return said


def _of_metric(design: Design, case: CaseDesign) -> str:
    assert case.metric
    own = design.for_case(case)
    change, size = margin_in_words(case.metric, case.kind, own.effect(case.kind))
    said = (
        f"in `{case.name}`, {change} of {size} in {METRICS[case.metric].noun}, within "
        f"{count(own.runs, 'pair')}; "
    )
    if case.least_pairs:
        said += (
            f"to pass, its totals must agree over {count(min(case.least_pairs, own.runs), 'pair')}"
        )
    else:
        said += "the less it varies, the fewer that takes"
    if case.drop_in_passes:
        said += f". Its graders must rule out a drop of {points(case.drop_in_passes)}"
    return said


def _mean_drop(together: MeanDrop) -> str:
    return (
        f"a {'mean ' * (together.cases > 1)}drop of {points(together.drop)} must be ruled out over "
        f"{count(together.cases, 'regression case')}. At a pass rate of {together.rate:.0%} that "
        f"takes about {2 * together.pairs:,.0f} runs, and at most {2 * together.most_pairs:,}. "
        "Set `max_drop` to use only that margin"
    )


def _margin(plan: Plan, margin: Margin) -> str:
    case, now = margin.case, plan.design.for_case(margin.case).max_drop
    limits = "the rows, `runs` and the budget" if case.rows else "`runs` and the budget"
    allowed = f"in `{case.name}`, {limits} allow {count(margin.pairs, 'pair')}"
    if plan.by_reservations and margin.pairs < plan.design.runs_for(case):
        allowed += " at a run's worst cost"
    if not margin.max_drop:
        return f"{allowed}, too few to show any margin"
    return (
        f"{allowed}. If the arms are equal, that is about enough to set "
        f"max_drop = {margin.max_drop:g}. It is now {now:g}"
    )
