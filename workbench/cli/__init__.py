"""The `workbench` command. Commands import what they need when they run, so that it starts fast."""

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated

import typer

from workbench import __version__
from workbench.cli.commands.groups import GROUPS, ByTask
from workbench.cli.commands.starting import open_app
from workbench.common.errors import Exit, InputError
from workbench.common.text import explained, printable, well_formed

_CRASHED = "Workbench itself broke. Stored runs are safe, and `workbench resume` continues a batch."

app = typer.Typer(
    cls=ByTask,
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

    With no command, opens the app. New here? Try `workbench demo`.
    """
    if version:
        print(f"workbench {__version__}")
        raise typer.Exit
    if not context.invoked_subcommand:
        open_app()


def main() -> None:
    with exiting():
        _parser()([well_formed(each) for each in sys.argv[1:]], prog_name="workbench")


@cache
def _parser() -> Callable[..., object]:
    """Builds the commands once. Calling `app` would build them again on every call of `main`."""
    return typer.main.get_command(app)


@contextmanager
def exiting() -> Iterator[None]:
    """Sets the process up, and turns whatever ends it into a message and an exit code."""
    # Collecting garbage less often, and not at exit, saves about a tenth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a sign must still show the result of a paid batch.
        sys.stdout.reconfigure(errors="replace")
    try:
        yield
    except (InputError, OSError) as error:
        print(printable(f"Error: {explained(error)}"), file=sys.stderr)
        sys.exit(error.exit if isinstance(error, InputError) else Exit.BAD_INPUT)
    except SystemExit as exit_:
        # Typer exits with 1 on a closed pipe or an EOFError, though nothing got worse.
        if isinstance(exit_.__context__, BrokenPipeError | typer.Abort):
            sys.exit(Exit.NO_ANSWER)
        raise
    except Exception:
        # Python would exit with 1, which tells a script that something got worse.
        traceback.print_exc()
        print(_CRASHED, file=sys.stderr)
        sys.exit(Exit.NO_ANSWER)
