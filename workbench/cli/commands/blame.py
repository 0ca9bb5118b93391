"""The `blame` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from workbench.cli.commands.options import Budget, Concurrency, Json, Quiet
from workbench.common import limits
from workbench.common.errors import InputError

app = typer.Typer()


@app.command()
def blame(
    file: Annotated[Path | None, Argument(help="The scenario. `--run` needs none.")] = None,
    case: Annotated[
        str | None, Option(metavar="NAME", help="The case to search on, if there are several.")
    ] = None,
    in_input: Annotated[
        bool, Option("--input", help="Find the part of the case's input that triggers the defect.")
    ] = False,
    arm: Annotated[
        Literal["baseline", "proposed"] | None,
        Option(help="The arm that `--input` runs, if not the baseline."),
    ] = None,
    base: Annotated[
        str | None, Option(metavar="REF", help="Search the gate's arms: from REF to the change.")
    ] = None,
    head: Annotated[
        str | None, Option(metavar="REF", help="The change, if it is not the working tree.")
    ] = None,
    commits: Annotated[
        bool, Option("--commits", help="Find the commit since `--base` that brought it.")
    ] = False,
    run: Annotated[
        str | None, Option("--run", metavar="RUN", help="Find the step at which a run went wrong.")
    ] = None,
    save: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the smallest prompt or input that keeps the effect."),
    ] = None,
    add: Annotated[
        bool, Option("--add", help="Add the answer to the notebook as a hypothesis.")
    ] = False,
    runs: Annotated[
        int | None, Option(min=1, max=limits.RUNS, help="The most runs per mix in each test.")
    ] = None,
    concurrency: Concurrency = None,
    budget_usd: Budget = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find the line, setting, commit or step that brings a defect."""
    from workbench.cli import experiments
    from workbench.common.places import current_root
    from workbench.investigation.running.blame_order import search_of_file, search_of_run

    options = experiments.options(runs, [case] if case else [], concurrency, budget_usd=budget_usd)
    if run is not None:
        others = {"FILE": file, "--input": in_input, "--arm": arm, "--base": base, "--head": head}
        _refuse_beside("--run", others | {"--commits": commits, "--save": save})
        order = search_of_run(current_root(), run, options, add=add)
    elif file:
        if commits:
            _refuse_beside("--commits", {"--input": in_input, "--save": save})
        order = search_of_file(
            file,
            _kind(commits, in_input),
            options,
            base=base,
            head=head,
            arm=arm,
            save=save,
            add=add,
        )
    else:
        raise InputError("Name a scenario's file, or a run as in `--run R12`.")
    raise typer.Exit(experiments.run(order, as_json, quiet))


def _kind(commits: bool, in_input: bool) -> Literal["commits", "input", "differences"]:
    if commits:
        return "commits"
    return "input" if in_input else "differences"


def _refuse_beside(flag: str, others: dict[str, object]) -> None:
    if given := [name for name, value in others.items() if value]:
        raise InputError(f"`{given[0]}` does not go with `{flag}`. Leave one out.")
