"""What happens without a key press: a welcome in an empty folder, and word of batches that end."""

from workbench.common.places import NOTEBOOK
from workbench.investigation.running.orders import RunHypotheses
from workbench.procedures.sentences import STOPPED
from workbench.report.standings import batch_in_words
from workbench.tui.base_app import BaseApp
from workbench.tui.snapshot import Snapshot


async def arrive(app: BaseApp, test_all: bool) -> None:
    """Starts the tests that the app was opened for, or offers a set-up in an empty folder."""
    investigation = app.investigation
    if test_all and investigation.unsettled:
        app.start(RunHypotheses(app.root, [x.hypothesis.id for x in investigation.unsettled]))
    elif any(each.alive for each in investigation.recorders) and not app.shown.live:
        from workbench.tui.actions.logs import open_log  # Slow, and seldom needed.

        await open_log(app)
    elif not (investigation.batches or (app.root / NOTEBOOK).exists()):
        from workbench.tui.actions.starting import welcome

        await welcome(app)


def announce_endings(app: BaseApp, before: Snapshot) -> None:
    now = app.investigation
    assert before.investigation
    seen = {each.id for each in before.investigation.recorders}
    if any(each.alive and each.id not in seen for each in now.recorders):
        app.say("A program is being recorded. Choose Open a log (ctrl+p) to watch its calls.")
    known = {(batch.id, batch.ended) for batch in before.investigation.batches if not batch.alive}
    for batch in now.batches:
        if not batch.alive and (batch.id, batch.ended) not in known:
            name, status = batch.hypothesis or batch.file, batch_in_words(now, batch)
            if stopped := STOPPED.get(batch.stop or ""):
                said = f"{batch.name}: {name} was {stopped}."
            elif status and not batch.design.contrast and batch.status != "inconclusive":
                said = f"{batch.name}: {name}'s defect was {status}."
            else:
                said = f"{batch.name}: {name} is {status or 'finished'}."
            app.say(said, "warning" if batch.unfinished else "information")
