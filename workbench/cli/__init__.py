"""The `workbench` command. Commands import what they need when they run, so that it starts fast."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import takewhile
from typing import Annotated

import typer

from workbench import __version__
from workbench.cli.commands.groups import EPILOG, GROUPS, ByTask
from workbench.cli.commands.starting import open_app
from workbench.cli.failures import reporting_failures
from workbench.cli.paging import output_limit
from workbench.common.text import well_formed

app = typer.Typer(
    cls=ByTask,
    epilog=EPILOG,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for group in GROUPS:
    app.add_typer(group)


@app.callback(invoke_without_command=True)
def workbench(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find out why a prompt or an agent misbehaves: how often, at what cost, and what fixes it.

    With no command, opens the app. New here? Try `workbench demo`. For a coding agent, run
    `workbench skill`.
    """
    if version:
        print(f"workbench {__version__}")
        raise typer.Exit
    if not context.invoked_subcommand:
        open_app()


def main() -> None:
    arguments = [well_formed(each) for each in sys.argv[1:]]
    # Read here, since the parser may refuse the arguments before it comes to `--json`.
    with exiting(as_json="--json" in takewhile("--".__ne__, arguments)):
        # A shell that asks for completions gives no arguments either.
        if arguments or "_WORKBENCH_COMPLETE" in os.environ:
            _parser()(arguments, prog_name="workbench")
        else:
            open_app()  # The parser would hold up its first frame by a fifth.


@cache
def _parser() -> Callable[..., object]:
    """Builds the commands once. Calling `app` would build them again on every call of `main`."""
    return typer.main.get_command(app)


@contextmanager
def exiting(as_json: bool = False) -> Iterator[None]:
    """Sets the process up, and turns whatever ends it into a message and an exit code."""
    # Collecting garbage less often, and not at exit, saves about a tenth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a sign must still show the result of a paid batch.
        sys.stdout.reconfigure(errors="replace")
    with reporting_failures(as_json):
        output_limit()  # A bad one is refused now, and not once a batch has been paid for.
        yield
