"""Adding hypotheses, writing about them, and adopting one."""

import asyncio
from collections.abc import Sequence
from functools import partial

from workbench.investigation import actions
from workbench.investigation.adopt import adopting
from workbench.investigation.authoring import answers, combining
from workbench.investigation.authoring.branching import branches_from
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.file import add_hypothesis
from workbench.report.adoption import outcome, proposal_lines
from workbench.scenario.writing.new_files import load_within
from workbench.tui.actions import files, selection, starting
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form, PageDialog, Picker
from workbench.tui.snapshot import Pick
from workbench.tui.theme import paragraphs, text


async def add(app: BaseApp) -> None:
    names = answers.scenario_files(app.root)
    if not names:
        return await starting.set_up(app)
    tied = {each.scenario for each in app.investigation.notebook.hypothesis}
    likely = max(names, key=lambda name: (name not in tied, (app.root / name).stat().st_mtime))
    if app.shown.scenario:
        likely = app.shown.scenario.file

    def submit(claim: str, file: str) -> Hypothesis:
        notebook.create(app.root)
        return add_hypothesis(claim, load_within(app.root, file.strip()))

    fields = [
        Field("Claim", example="What you think is true, in a sentence"),
        Field("Scenario", likely, suggestions=names),
    ]
    if added := await app.push_screen_wait(Form("Add a hypothesis", fields, submit)):
        app.select_added(added.id)
    return None


async def branch(app: BaseApp) -> None:
    standing, parent = app.shown.standing, await selection.scenario(app)
    name = standing.hypothesis.id if standing else parent.file.name
    kinds = branches_from(parent).values()
    choices = [(text(f"{kind.name:<15}") + text(kind.does, "quiet"), kind) for kind in kinds]
    kind = await app.push_screen_wait(Picker(f"Branch from {name}: what changes?", choices))
    if not kind:
        return
    fields = [Field("Claim", example="What you expect this change to do")]
    fields += [Field(each.label, each.value, each.example, long=each.long) for each in kind.asks]
    await _add_by(app, Form(f"Branch from {name}", fields, kind.write))


async def note(app: BaseApp) -> None:
    name = selection.standing(app).hypothesis.id
    submit = partial(actions.add_note, app.root, name)
    await app.push_screen_wait(Form(f"Note on {name}", [Field("Note")], submit))


async def set_aside(app: BaseApp) -> None:
    name = selection.standing(app).hypothesis.id
    intro = "It is counted apart from those eliminated. Testing it takes it up again."
    submit = partial(actions.set_aside, app.root, name)
    await app.push_screen_wait(Form(f"Set {name} aside", [Field("Reason")], submit, intro))


async def adopt(app: BaseApp) -> None:
    """Adopts the selected hypothesis, or else the race's winner or the grid's choice on show."""
    race, batch = app.shown.race, app.shown.batch
    if batch and batch.design.grid and not app.shown.standing:
        await review_and_adopt(app, batch.name)
        return
    name = (race and race.winner) or selection.standing(app).hypothesis.id
    if await review_and_adopt(app, name) and race:
        app.look_at(Pick(hypothesis=name))


async def review_and_adopt(app: BaseApp, name: str, cell: str | None = None) -> bool:
    """Shows what adopting a hypothesis, or a cell of a grid's batch, would do, and asks."""
    proposal = await asyncio.to_thread(adopting.propose, app.root, name, cell)
    if not proposal.is_done:
        page = paragraphs(await asyncio.to_thread(proposal_lines, proposal))
        # Not Enter, which is pressed without reading.
        answers = [("y", "Write it" if proposal.rewrites else "Note the adoption")]
        title = f"Adopt {proposal.cell.name if proposal.cell else name}"
        if not await app.push_screen_wait(PageDialog(title, page, answers)):
            return False
    done = await asyncio.to_thread(adopting.adopt, proposal)
    app.reload()
    app.say(outcome(proposal, *done))
    return True


async def combine(app: BaseApp, names: Sequence[str]) -> Hypothesis | None:
    """Adds a hypothesis with the changes of all these."""
    submit = partial(combining.combine, app.root, names)
    intro = "It is a new try: two fixes that each work may not work together."
    claim = Field("Claim", combining.claim_for(names))
    return await _add_by(app, Form(f"Combine {', '.join(names)}", [claim], submit, intro))


async def from_cell(app: BaseApp, file: str, cell: str) -> Hypothesis | None:
    """Adds a hypothesis that proposes a cell of the grid in `file`."""

    def submit(claim: str) -> Hypothesis:
        return combining.hypothesis_of_cell(load_within(app.root, file), cell, claim)

    claim = Field("Claim", f"{cell} does better")
    return await _add_by(app, Form(f"Propose {cell}", [claim], submit))


async def _add_by(app: BaseApp, form: Form[Hypothesis]) -> Hypothesis | None:
    """Shows a form that writes a hypothesis, and then how the new arms differ."""
    if added := await app.push_screen_wait(form):
        app.select_added(added.id)
        title = f"{added.id} · wrote {added.scenario}"
        await files.show_difference(app, app.root / added.scenario, title)
    return added
