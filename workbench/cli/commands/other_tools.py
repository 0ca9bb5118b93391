"""Commands that teach an editor or a coding agent about Workbench."""

from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.commands.options import Json
from workbench.cli.output import WHOLE, confirm, print_json
from workbench.common.text import shown

app = typer.Typer()


@app.command()
def skill(
    folder: Annotated[
        Path,
        typer.Argument(metavar="[DIR]", exists=True, file_okay=False, help="The project's top."),
    ] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Overwrite an edited copy.")] = False,
    as_json: Json = False,
) -> None:
    """Install a skill that teaches a coding agent the method.

    It writes workbench/SKILL.md in .claude/skills/ and in .agents/skills/. Run it again after an
    upgrade.
    """
    from workbench.investigation.authoring.skill import install_skill

    changes = {shown(path): change for path, change in install_skill(folder, force).items()}
    said = "\n".join(f"{file}: {change}" for file, change in changes.items())
    confirm(said, {"files": list(changes), "changes": changes}, as_json)


@app.command()
def schema(
    keys: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY]...", help="Only these, such as gateway.", show_default=False),
    ] = None,
    as_json: Json = True,
) -> None:
    """Print the JSON Schema of scenario files, or explain some keys."""
    from workbench.scenario.schema import keys_explained, scenario_schema

    print_json(keys_explained(keys) if keys else scenario_schema(), WHOLE)
