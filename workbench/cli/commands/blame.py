"""The `blame` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from workbench.cli.commands.options import Budget, Concurrency, File, Json, Quiet
from workbench.common import limits

app = typer.Typer()


@app.command()
def blame(
    file: File,
    case: Annotated[
        str | None, Option(metavar="NAME", help="The case to search on, if there are several.")
    ] = None,
    base: Annotated[
        str | None, Option(metavar="REF", help="Search the gate's arms: from REF to the change.")
    ] = None,
    head: Annotated[
        str | None, Option(metavar="REF", help="The change, if it is not the working tree.")
    ] = None,
    save: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the smallest prompt that keeps the effect."),
    ] = None,
    add: Annotated[
        bool, Option("--add", help="Add the answer to the notebook as a hypothesis.")
    ] = False,
    runs: Annotated[
        int | None, Option(min=1, max=limits.RUNS, help="The most runs per prompt in each test.")
    ] = None,
    concurrency: Concurrency = None,
    budget_usd: Budget = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find the lines of the prompt that make the arms differ."""
    from workbench.cli import experiments
    from workbench.investigation.start import RunFile
    from workbench.procedures.blame.procedure import Blame

    options = experiments.options(runs, [case] if case else [], concurrency, budget_usd=budget_usd)
    order = RunFile(Blame.asked(file, base, head, save, add), file, options)
    raise typer.Exit(experiments.run(order, as_json, quiet))
