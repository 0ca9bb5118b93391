"""Adopting the selected hypothesis, or the winner of the race on show."""

import asyncio

from workbench.investigation.adopt.adopting import adopt, propose
from workbench.report.adoption import outcome, proposal_lines
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import PageDialog
from workbench.tui.snapshot import Pick
from workbench.tui.theme import paragraphs


async def review(app: BaseApp) -> None:
    race = app.shown.race
    name = (race and race.winner) or selection.standing(app).hypothesis.id
    proposal = await asyncio.to_thread(propose, app.root, name)
    if not proposal.standing.adopted:
        page = paragraphs(await asyncio.to_thread(proposal_lines, proposal))
        # Not Enter, which is pressed without reading.
        answers = [("y", "Write it" if proposal.rewrites else "Note the adoption")]
        if not await app.push_screen_wait(PageDialog(f"Adopt {name}", page, answers)):
            return
    adoption = await asyncio.to_thread(adopt, proposal)
    app.reload()
    if race:
        app.look_at(Pick(hypothesis=name))
    app.say(outcome(proposal, adoption))
