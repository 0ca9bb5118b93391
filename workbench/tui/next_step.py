"""The natural next step after the result on show. The runs panel and the footer both offer it."""

from typing import TYPE_CHECKING

from workbench.common.next_steps import NextStep
from workbench.procedures.presenting.panel import READ_THE_RUNS, TRY_A_FIX
from workbench.tui.snapshot import Snapshot

if TYPE_CHECKING:
    from workbench.investigation.hypothesis_status import Standing


# Each sentence must fit on a line of the smallest screen.
_ANOTHER_FIX = NextStep.to("branch", "try another fix")
_FRESH_RUNS = NextStep.to("test", "confirm it on fresh runs")
_AFTER_A_STOP = {
    "budget": NextStep.to("topup", "top up and go on"),
    "errors": NextStep.to("resume", "resume once that is mended"),
    "interrupted": NextStep.to("resume", "resume"),
}


def next_step(shown: Snapshot) -> NextStep | None:
    standing, batch = shown.standing, shown.batch
    if any(each.alive for each in shown.together):
        return None
    if standing and standing.current.error:
        return NextStep.to("edit", "edit it")
    if step := _after_a_stop(shown):
        return step
    if shown.race and shown.race.winner:
        return NextStep.to("adopt", f"adopt {shown.race.winner}")
    if shown.offers.next_step:
        return shown.offers.next_step
    if standing:
        return _for_a_hypothesis(shown, standing)
    return shown.offers.without_hypothesis if batch else None


def _after_a_stop(shown: Snapshot) -> NextStep | None:
    stops = {batch.stop for batch in shown.together if batch.unfinished}
    if shown.batch and shown.batch.own_budget:
        stops.discard("budget")  # A batch's own cap has no top-up.
    if step := next((step for stop, step in _AFTER_A_STOP.items() if stop in stops), None):
        return step
    return NextStep.to("resume", "record the finding") if stops else None


def _for_a_hypothesis(shown: Snapshot, standing: "Standing") -> NextStep | None:
    scenario = standing.current.scenario
    if standing.live:
        return None
    if scenario and any(case.only_gathers for case in scenario.cases):
        return NextStep.to("measure", "gather replies")
    if standing.status == "open":
        return NextStep.to("test", "test it")
    if standing.status == "set_aside":
        return NextStep.to("add", "add a hypothesis")
    if standing.attempts[-1].exploratory:
        return _FRESH_RUNS
    if standing.stale:
        return NextStep.to("test", "test it again")
    return _after_a_finding(shown, standing)


def _after_a_finding(shown: Snapshot, standing: "Standing") -> NextStep:
    if standing.left_to_do:
        return NextStep.to("edit", "make those edits")
    if standing.adopted:
        return NextStep.to("report", "write a report")
    if standing.defect_under or shown.offers.rare:
        return NextStep.to("look_harder", "look for a rarer defect")
    if standing.reproduced:
        return _after_reproducing(shown)
    if standing.status == "supported":
        return _FRESH_RUNS if standing.needs_confirming else NextStep.to("adopt", "adopt it")
    if standing.status == "eliminated" or (shown.batch and shown.batch.result.beaten_by):
        return _ANOTHER_FIX
    return READ_THE_RUNS if shown.offers.ungraded else NextStep.to("test", "test it further")


def _after_reproducing(shown: Snapshot) -> NextStep:
    if shown.can_find_trigger:
        return NextStep.to("blame", "find what triggers it")
    return NextStep.to("rows", "see where it fails") if shown.offers.datasets else TRY_A_FIX
