"""Commands that start or open an investigation."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.commands.options import Json
from workbench.cli.output import confirm, say
from workbench.common.errors import InputError
from workbench.common.places import find_root

app = typer.Typer()
Folder = Annotated[Path, typer.Argument(metavar="[DIR]", file_okay=False, show_default=False)]


@app.command()
def demo(
    folder: Folder = Path("workbench-demo"),
    headless: Annotated[bool, typer.Option("--headless", help="Print, with no app.")] = False,
    as_json: Json = False,
) -> None:
    """Run a sample investigation on the embedded model."""
    from workbench.investigation.authoring.new_investigation import start_demo

    start_demo(folder)
    if headless or as_json or not sys.stdout.isatty():
        from workbench.cli.experiments import run_demo

        raise typer.Exit(run_demo(folder.resolve(), as_json))
    from workbench.tui import run_app

    run_app(folder.resolve(), test_all=True)


@app.command()
def init(
    folder: Folder = Path(),
    question: Annotated[str, typer.Option(help="What you want to find out.")] = "",
    budget_usd: Annotated[
        str, typer.Option(metavar="USD", help="The most that the whole investigation may spend.")
    ] = "5.00",
    command: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Test a program that reads a prompt and prints a reply."),
    ] = None,
    function: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="Test a Python function.")
    ] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Test a service.")] = None,
    max_run_usd: Annotated[
        str | None,
        typer.Option(metavar="USD", help="With one of those: the most that one run can cost."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Start an investigation, with a commented scenario to edit."""
    from workbench.common.text import shown
    from workbench.investigation.actions import parse_usd
    from workbench.investigation.authoring.new_investigation import start_empty
    from workbench.investigation.authoring.own_code import USUAL_MAX_RUN_USD, OwnCode, OwnRunner

    named: dict[OwnRunner, str | None] = {"command": command, "python": function, "http": url}
    limit = max_run_usd or USUAL_MAX_RUN_USD
    given = [OwnCode(runner, typed, limit) for runner, typed in named.items() if typed is not None]
    if len(given) > 1 or (max_run_usd and not given):
        raise InputError("Say what to test with just one of --command, --function and --url.")
    own = given[0] if given else None
    written = start_empty(folder, question, parse_usd(budget_usd), own)
    files = [shown(file) for file in written]
    confirm(f"Wrote {', '.join(files)}.", {"folder": folder, "files": files}, as_json)
    enter = "" if shown(folder) == "." else f"cd {shlex.quote(shown(folder))} && "
    if own and not max_run_usd:
        say(f"The cap assumes that a run costs at most ${limit}. If not, change `max_run_usd`.")
    file = written[-1] if own else folder / "scenario.toml"
    verb = "measure" if own else 'add "YOUR CLAIM" --scenario'
    say(f"Edit {shown(file)}, then: {enter}workbench {verb} {file.name}")


@app.command("open")
def open_app(folder: Folder = Path()) -> None:
    """Open the app."""
    if not folder.is_dir():
        raise InputError(f"The folder {folder} does not exist. `workbench init {folder}` makes it.")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The app needs a terminal. `workbench --help` lists the other commands.")
    from workbench.tui import run_app

    run_app(find_root(folder) or folder.resolve())
