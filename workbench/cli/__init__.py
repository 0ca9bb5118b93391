"""The `workbench` command. Commands import what they need when they run, so that it starts fast."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from workbench import __version__
from workbench.cli.commands import (
    blame,
    capture,
    experiments,
    gate,
    notes,
    promptdiff,
    reporting,
    starting,
)
from workbench.common.errors import Exit, InputError

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for group in (starting, capture, notes, experiments, blame, gate, reporting, promptdiff):
    app.add_typer(group.app)


@app.callback(invoke_without_command=True)
def workbench(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find out why a prompt or an agent misbehaves: how often, at what cost, and what fixes it.

    With no command, opens the app. New here? Try `workbench demo`.
    """
    if version:
        print(f"workbench {__version__}")
        raise typer.Exit
    if not context.invoked_subcommand:
        starting.open_app()


def main() -> None:
    # Imports make many objects and no garbage. Collecting less saves about a tenth of a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a sign must still show the result of a paid batch.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="workbench")
    except (InputError, OSError) as error:
        from workbench.common.text import explained, printable

        print(printable(f"Error: {explained(error)}"), file=sys.stderr)
        sys.exit(getattr(error, "exit", Exit.BAD_INPUT))
