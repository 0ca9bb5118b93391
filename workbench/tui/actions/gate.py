"""What a person does with the gate's result."""

import asyncio

from workbench.common.text import one_line
from workbench.procedures.gate import merging
from workbench.procedures.gate.github import Method
from workbench.procedures.gate.hypothesis import hypothesis_from
from workbench.procedures.gate.procedure import Gate
from workbench.tui.actions import selection
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import PageDialog, pick_unless_alone
from workbench.tui.theme import paragraphs, text

# Not Enter, which is pressed without reading.
_METHODS: dict[str, Method] = {"m": "merge", "s": "squash", "r": "rebase"}


async def investigate(app: BaseApp) -> None:
    batch, worse = selection.batch(app), app.shown.offers.worse
    choices = [(text(one_line(each)), each) for each in worse]
    if name := await pick_unless_alone(app, "Make a hypothesis of", choices):
        added = await asyncio.to_thread(hypothesis_from, app.root, batch, name)
        app.select_added(added.id)
        app.say(f"Wrote {added.scenario}. Press t to test {added.id}.")


async def approve(app: BaseApp) -> None:
    review = await _review(app)
    answers = [(key, method.capitalize()) for key, method in _METHODS.items()]
    if key := await app.push_screen_wait(PageDialog("Approve", paragraphs(review.lines), answers)):
        await asyncio.to_thread(review.approve, _METHODS[key])
        app.say(f"Merged pull request {review.pull.number}, and noted that.")


async def reject(app: BaseApp) -> None:
    review = await _review(app)
    page = paragraphs([*review.lines, ("This goes in the notebook. It stays open on GitHub.", "")])
    if await app.push_screen_wait(PageDialog("Reject", page, [("y", "Reject")])):
        review.reject()
        app.say(f"Noted that pull request {review.pull.number} is rejected.")


async def _review(app: BaseApp) -> merging.Review:
    change = selection.batch(app).read("parameters", Gate).change
    assert change.pull_request
    return await asyncio.to_thread(
        merging.review, app.root, change.repository, change.pull_request, change.head
    )
