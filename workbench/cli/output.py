"""Results go to stdout; progress and messages go to stderr."""

import json
import re
import sys
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from workbench.common.text import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from workbench.pages.parts import Part


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=_plain))


def print_lines(lines: Iterable["RenderableType"]) -> None:
    from rich.console import Console

    # In a pipe, a sentence stays on one line, where grep can find it.
    width = None if sys.stdout.isatty() else 10_000
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    for line in lines:
        with console.capture() as drawn:
            console.print(line)
        # Rich pads each line of a block to the length of its longest.
        print(re.sub(r"(?<! ) +$", "", drawn.get(), flags=re.M), end="", flush=True)


def print_parts(parts: Iterable["Part"]) -> None:
    from workbench.pages.terminal import drawn  # Rich is slow to import, and JSON needs none of it.

    print_lines(drawn(parts))


def confirm(message: str, data: object, as_json: bool) -> None:
    """Prints a command's result: the message, or with `as_json` the data. It asks nothing."""
    if as_json:
        print_json(data)
    else:
        print(printable(message))


def say(message: str) -> None:
    """Prints a message on stderr."""
    print(printable(message), file=sys.stderr, flush=True)


def agrees(question: str) -> bool:
    """Asks the person at the terminal."""
    say(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def warn(message: str, quiet: bool) -> None:
    if not quiet:
        say(f"Warning: {message}")


def _plain(value: object) -> object:
    if isinstance(value, Decimal):
        return float(value)
    return value.isoformat() if isinstance(value, datetime) else str(value)
