"""Adding hypotheses, and writing about them."""

from functools import partial

from workbench.investigation import actions, authoring
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.hypotheses import add_hypothesis
from workbench.scenario.example_model import LARGER_EXAMPLE_MODEL
from workbench.scenario.writing import load_within
from workbench.tui.actions import files, selection, starting
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Picker
from workbench.tui.screens.form import Field, Form
from workbench.tui.snapshot import Pick
from workbench.tui.theme import text

_CHANGES: dict[authoring.Varied, tuple[str, str]] = {
    "prompt": ("edit the system prompt", ""),
    "model": ("try another model", LARGER_EXAMPLE_MODEL),
    "parameters": ("change sampling", "temperature = 0.2, top_p = 0.9"),
    "fixture": ("start from other files", "fixtures/long-transcript"),
}


async def add(app: BaseApp) -> None:
    names = authoring.scenario_files(app.root)
    if not names:
        return await starting.set_up(app)
    assert app.shown.investigation
    tied = {each.scenario for each in app.shown.investigation.notebook.hypothesis}
    likely = max(names, key=lambda name: (name not in tied, (app.root / name).stat().st_mtime))

    def submit(claim: str, file: str) -> Hypothesis:
        notebook.create(app.root)
        return add_hypothesis(claim, load_within(app.root, file.strip()))

    fields = [
        Field("Claim", example="What you think is true, in a sentence"),
        Field("Scenario", likely, suggestions=names),
    ]
    return _select(app, await app.push_screen_wait(Form("Add a hypothesis", fields, submit)))


async def branch(app: BaseApp) -> None:
    name, parent = selection.standing(app).hypothesis.id, await selection.scenario(app)
    choices = [
        (text(f"{change:<12}") + text(does, "quiet"), change)
        for change, (does, _) in _CHANGES.items()
    ]
    change = await app.push_screen_wait(Picker(f"Branch from {name}: what changes?", choices))
    if not change:
        return
    fields = [
        Field("Claim", example="What you expect this change to do"),
        Field(
            change.capitalize(),
            authoring.current_value(parent, change),
            _CHANGES[change][1],
            long=change == "prompt",
        ),
    ]
    submit = partial(authoring.branch, parent, change)
    if added := await app.push_screen_wait(Form(f"Branch from {name}", fields, submit)):
        _select(app, added)
        await files.show_difference(app, added.scenario, f"{added.id} · wrote {added.scenario}")


async def note(app: BaseApp) -> None:
    name = selection.standing(app).hypothesis.id
    submit = partial(actions.add_note, app.root, name)
    await app.push_screen_wait(Form(f"Note on {name}", [Field("Note")], submit))


async def set_aside(app: BaseApp) -> None:
    name = selection.standing(app).hypothesis.id
    intro = "It is counted apart from those eliminated. Testing it takes it up again."
    submit = partial(actions.set_aside, app.root, name)
    await app.push_screen_wait(Form(f"Set {name} aside", [Field("Reason")], submit, intro))


def _select(app: BaseApp, added: Hypothesis | None) -> None:
    if added:
        app.reload()
        app.look_at(Pick(hypothesis=added.id))
