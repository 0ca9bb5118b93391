"""The `label` and `patterns` commands."""

from contextlib import closing
from typing import Annotated, Literal

import typer

from workbench.cli.commands.options import BatchName, Everything, Json

app = typer.Typer()


@app.command()
def label(
    run: Annotated[str, typer.Argument(metavar="RUN", help="Such as R12.")],
    judgement: Annotated[Literal["good", "bad"], typer.Argument(metavar="good|bad")],
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
    as_json: Json = False,
) -> None:
    """Label a run's reply as good or bad, in the notebook."""
    from workbench.cli.output import confirm
    from workbench.common.places import current_root
    from workbench.investigation.labels import add_label
    from workbench.investigation.run_record import run_named
    from workbench.store.database import Store

    with closing(Store(current_root(), create=False)) as store:
        added = add_label(store, run_named(store, run), judgement, note)
    confirm(f"{added.run} is labelled {added.label}.", added.model_dump(), as_json)


@app.command()
def patterns(
    batch: BatchName = None,
    by: Annotated[
        Literal["labels", "graders"] | None,
        typer.Option(help="What tells bad from good. By default labels, if there are enough."),
    ] = None,
    arm: Annotated[
        Literal["baseline", "proposed"] | None,
        typer.Option(help="Whose runs to look at. By default the arm that fails most."),
    ] = None,
    case: Annotated[str | None, typer.Option(metavar="NAME", help="Only this case.")] = None,
    everything: Everything = False,
    as_json: Json = False,
) -> None:
    """Say what a batch's failing runs have in common. Spends nothing."""
    from workbench.cli.patterns import show_patterns
    from workbench.investigation.patterns.samples import Asked

    show_patterns(batch, Asked(by, arm, case), everything, as_json)
