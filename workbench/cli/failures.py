"""Turns whatever ends a command into a message, an exit code and, under `--json`, an `error`."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import typer

from workbench.cli.output import WHOLE, print_json, say
from workbench.common.errors import Exit, InputError, LateError
from workbench.common.text import explained, one_line, shown

_CRASHED = "Workbench itself broke. Stored runs are safe, and `workbench resume` continues a batch."

FailureKind = Literal["usage", "input", "cap", "runs", "system", "late", "interrupted", "crash"]


@dataclass(frozen=True)
class CommandFailure:
    """Why a command has no result."""

    kind: FailureKind
    message: str
    exit: int
    file: Path | None = None
    next_step: str | None = None  # A command.

    def json(self) -> dict[str, object]:
        return {"error": vars(self) | {"file": self.file and shown(self.file)}}


_INTERRUPTED = CommandFailure("interrupted", "Interrupted.", Exit.INTERRUPTED)


@contextmanager
def reporting_failures(as_json: bool) -> Iterator[None]:
    """Turns an error in the block into a message on stderr, perhaps JSON, and an exit code."""
    try:
        yield
        return
    except (InputError, OSError) as error:
        failure = _refusal(error)
        say(f"Error: {failure.message}")
    except SystemExit as exit_:
        if not (ended := _ended_by_typer(exit_.__context__)):
            raise
        failure = ended
    except KeyboardInterrupt:
        failure = _INTERRUPTED
    except Exception as error:
        traceback.print_exc()
        say(_CRASHED)
        # Python would exit with 1, which tells a script that something got worse.
        message = f"{one_line(repr(error), 500)}. {_CRASHED}"
        failure = CommandFailure("crash", message, Exit.NO_ANSWER)
    if as_json:
        with suppress(OSError):  # The failure may be that stdout is closed or full.
            print_json(failure.json(), WHOLE)
    sys.exit(failure.exit)


def _refusal(error: InputError | OSError) -> CommandFailure:
    if isinstance(error, OSError):
        file = Path(error.filename) if isinstance(error.filename, str | Path) else None
        return CommandFailure("system", explained(error), Exit.BAD_INPUT, file)
    step = error.advice.next_step
    kind: FailureKind = "late" if isinstance(error, LateError) else "input"
    command = step.command if step else None
    return CommandFailure(kind, explained(error), error.exit, error.file, command)


def _ended_by_typer(cause: BaseException | None) -> CommandFailure | None:
    """The failure for which Typer exits, having printed what it has to say. None if it is none."""
    if isinstance(cause, typer.TyperException):
        context = getattr(cause, "ctx", None)
        help_ = f"{context.command_path if context else 'workbench'} --help"
        return CommandFailure("usage", cause.format_message(), cause.exit_code, next_step=help_)
    if isinstance(cause, BrokenPipeError | typer.Abort):
        # Typer exits with 1 on these, though nothing got worse.
        return CommandFailure("system", "Its input or output was closed.", Exit.NO_ANSWER)
    if cause and isinstance(cause.__cause__, KeyboardInterrupt):
        return _INTERRUPTED
    return None
