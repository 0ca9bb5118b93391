"""Says what a search will do and may cost, and starts it if the person agrees."""

import asyncio
from dataclasses import replace

from workbench.common import limits
from workbench.common.text import count
from workbench.engine.specification import Options
from workbench.investigation.planning.blame_size import size_of_blame
from workbench.investigation.planning.replayed_tools import tools_run_again
from workbench.investigation.running.blame_order import search_of_run
from workbench.investigation.running.orders import RunFile
from workbench.procedures.blame import procedure
from workbench.procedures.blame.answer import KindName
from workbench.report.plan import blame_size_said
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import PageDialog
from workbench.tui.snapshot import Line
from workbench.tui.theme import paragraphs

_LONGER = ("L", "Look harder")
# What each search has before it, and what it does.
_FORECASTS: dict[KindName, tuple[str, str, str]] = {
    "differences": ("The arms differ in {}.", "piece", "It runs mixes of the two"),
    "input": ("The input has {}.", "piece", "It runs the input with parts cut out"),
    "commits": ("{} changed what the scenario reads.", "commit", "It runs copies of those commits"),
    "steps": ("The run has {}.", "step", "It replays from different steps"),
}


async def offer_search(app: BaseApp, order: RunFile, kind: KindName) -> bool:
    """Shows the forecast, and starts the search if the person agrees. Returns whether they did."""
    title, answers = f"Blame {order.options.cases[0]}", [("enter", "Start"), _LONGER]
    while True:
        lines, runs = await asyncio.to_thread(_forecast, order, kind)
        answer = await app.push_screen_wait(PageDialog(title, paragraphs(lines), answers))
        if answer != _LONGER[0]:
            break
        order = replace(order, options=replace(order.options, runs=min(3 * runs, limits.RUNS)))
    if answer:
        app.start(order)
    return bool(answer)


async def offer_search_of_run(app: BaseApp, run: int, options: Options) -> bool:
    order = await asyncio.to_thread(search_of_run, app.root, f"R{run}", options, add=True)
    return await offer_search(app, order, "steps")


def _forecast(order: RunFile, kind: KindName) -> tuple[list[Line], int]:
    """What the search will do and cost, for the person to confirm, and the `runs` that size it."""
    setup = order.prepare()[0].setup
    searched = procedure.searched(setup)
    if not (pieces := sum(not piece.follows_a_step for piece in searched.pieces.listed)):
        raise setup.scenario.error("the arms do not differ, for their requests are the same.")
    size = size_of_blame(setup)
    heading, noun, method = _FORECASTS[kind]
    lines = [
        (heading.format(count(pieces, noun)), "heading"),
        (f"{method}, then confirms its answer on fresh runs.", ""),
        ("", ""),
        *((each, "") for each in blame_size_said(size)),
        (f"A rare defect may need more: {_LONGER[0]} triples the runs.", ""),
    ]
    if tools := tools_run_again(setup):
        lines.append((tools, "unclear"))
    if size.may_run_out:
        lines.append(("Warning: the budget may run out. Choose Top up (ctrl+p) first.", "unclear"))
    lines += [(f"Warning: {each}", "unclear") for each in searched.pieces.doubts]
    (case,) = setup.design.cases
    return lines, (case.runs or 1) if case.rows else setup.design.runs
