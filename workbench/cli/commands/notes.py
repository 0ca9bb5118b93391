"""Commands that read and write the notebook and the ledger, or adopt a hypothesis."""

from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.commands.options import Everything, Json, Name, Page, Quiet
from workbench.cli.output import confirm
from workbench.cli.paging import Paging
from workbench.common.places import current_root

app = typer.Typer()


@app.command()
def add(
    claim: Annotated[str, typer.Argument(help="What you think is true, in a sentence.")],
    scenario: Annotated[Path, typer.Option(metavar="FILE", help="The scenario that tests it.")],
    as_json: Json = False,
) -> None:
    """Add a hypothesis and print its id."""
    from workbench.investigation.actions import add_claim

    hypothesis = add_claim(claim, scenario)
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
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Write a supported hypothesis's prompt to the baseline's file."""
    from workbench.cli.adopt import review_and_adopt

    raise typer.Exit(review_and_adopt(current_root(), name, yes, as_json))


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
