"""The command that adopts a winner."""

from typing import Annotated

import typer

from workbench.cli.commands.options import Json, Name

app = typer.Typer()


@app.command()
def adopt(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Write a supported hypothesis's prompt to the baseline's file."""
    from workbench.cli.adopt import review_and_adopt
    from workbench.common.places import current_root

    raise typer.Exit(review_and_adopt(current_root(), name, yes, as_json))
