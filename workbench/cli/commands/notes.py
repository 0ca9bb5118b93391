"""Commands that read and write the notebook and the ledger, or adopt a hypothesis."""

from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.commands.options import Everything, Json, Name, Page, Quiet
from workbench.cli.output import confirm
from workbench.cli.paging import Paging
from workbench.common.errors import InputError
from workbench.common.places import current_root

app = typer.Typer()


@app.command()
def add(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="CLAIM",
            help="What you think is true, in a sentence. With --combine, hypotheses instead.",
        ),
    ] = None,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The scenario that tests it.")
    ] = None,
    cell: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Propose this cell of the scenario's grid."),
    ] = None,
    combine: Annotated[
        bool, typer.Option("--combine", help="Merge fixes into one, as in --combine H1 H2.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Add a hypothesis and print its id."""
    from workbench.investigation.actions import add_claim
    from workbench.investigation.authoring import combining
    from workbench.scenario.loading.load import load_scenario

    words = words or []
    if combine:
        if scenario or cell:
            raise InputError("`--combine` writes its own scenario. Give it only hypotheses.")
        hypothesis = combining.combine(current_root(), words)
    elif len(words) > 1 or not (words or cell) or not scenario:
        raise InputError(
            'Give one claim in quotes, and its scenario: workbench add "CLAIM" --scenario FILE.'
        )
    elif cell:
        hypothesis = combining.hypothesis_of_cell(load_scenario(scenario), cell, *words)
    else:
        hypothesis = add_claim(words[0], scenario)
    confirm(hypothesis.id, hypothesis.model_dump(), as_json)


@app.command()
def note(
    name: Name,
    text: Annotated[str, typer.Argument(help="What you saw or thought.")],
    as_json: Json = False,
) -> None:
    """Add a note to a hypothesis."""
    from workbench.investigation.actions import add_note

    added = add_note(current_root(), name, text)
    confirm(f"Noted on {added.hypothesis}.", added.model_dump(exclude_none=True), as_json)


@app.command()
def set_aside(
    name: Name,
    reason: Annotated[str, typer.Option(help="Why it is not worth testing.")],
    as_json: Json = False,
) -> None:
    """Set a hypothesis aside, with a reason. Testing it takes it up again."""
    from workbench.investigation import actions

    entry = actions.set_aside(current_root(), name, reason)
    confirm(f"{entry.hypothesis} is set aside.", entry.model_dump(), as_json)


@app.command()
def adopt(
    name: Annotated[
        str, typer.Argument(metavar="ID", help="A hypothesis, or a grid's batch for its choice.")
    ],
    cell: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another cell of that grid.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Make a supported fix, or a grid's cell, the baseline."""
    from workbench.cli.adopt import review_and_adopt

    raise typer.Exit(review_and_adopt(current_root(), name, cell, yes, as_json))


@app.command()
def topup(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A scenario, or notebook.toml for the investigation."),
    ],
    amount: Annotated[str, typer.Argument(metavar="USD", help="Dollars to add to its cap.")],
    runs: Annotated[int, typer.Option(min=0, max=10**9, help="Runs to add to `budget_runs`.")] = 0,
    also: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A scenario to top up along with the investigation."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Then resume its batch.")] = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Raise a scenario's cap, or the investigation's."""
    from workbench.cli.topup import Raise, top_up, top_up_and_resume

    asked = Raise.of(file, also, amount, runs)
    if resume:
        raise typer.Exit(top_up_and_resume(asked, as_json, quiet))
    top_up(asked, as_json)


@app.command()
def notebook(page: Page = 1, everything: Everything = False, as_json: Json = False) -> None:
    """Print the hypotheses and their findings."""
    from workbench.cli.reading import show_notebook

    show_notebook(current_root(), as_json, Paging(page, everything))


@app.command()
def ledger(page: Page = 1, everything: Everything = False, as_json: Json = False) -> None:
    """Print what has been spent, against each cap."""
    from workbench.cli.reading import show_ledger

    show_ledger(current_root(), as_json, Paging(page, everything))
