"""Results go to stdout; progress and messages go to stderr."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from workbench.cli.paging import Paging, output_limit, page_of_json, page_of_lines
from workbench.common import limits
from workbench.common.text import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from workbench.pages.parts import Part


WHOLE = Paging(everything=True)


def print_json(value: object, paging: Paging | None = None) -> None:
    """Prints the value, or if it is long one page of it, with a field `omitted` that says so.

    Give `paging` for a command that only reads. Any other must not be run again for its next page,
    so its whole result is saved in a file.
    """
    limit = paging.limit if paging else output_limit()
    if limit is None or fits(value, limit):
        if paging:
            paging.check(1)
    elif isinstance(value, dict):
        value = json_page(value, limit, paging)
    elif isinstance(value, list):  # Several batches, of which none may be missing.
        room = limit // len(value)
        value = [x if fits(x, room) else json_page(x, room, paging) for x in value]
    with reader_may_leave(sys.stdout):
        print(_ENCODER.encode(value))


def fits(value: object, room: int) -> bool:
    """Whether its JSON has at most this many characters. It encodes no more than that."""
    return all((room := room - len(piece)) >= 0 for piece in _ENCODER.iterencode(value))


def json_page(whole: dict[str, Any], limit: int, paging: Paging | None) -> dict[str, Any]:
    page = page_of_json(whole, paging.page if paging else 1, min(limit, limits.PAGE), fits)
    omitted: dict[str, object] = {"items": page.items_omitted, "texts": page.texts_cut}
    if paging:
        paging.check(page.pages)
        more = paging.how_to_go_on(page.number < page.pages)
        omitted |= {"page": page.number, "pages": page.pages, "more": more}
    else:
        # A script may count verdicts, so every case is kept, in brief, as long as there is room.
        completed = _the_rest_in_brief(whole, page.value)
        if fits(page.value | completed, limit):
            omitted["in_brief"] = {key: page.items_omitted.pop(key) for key in completed}
            page.value |= completed
        try:
            omitted |= {"file": _saved(whole), "more": "All of it is in `file`."}
        except OSError:
            return whole  # A paid result is better long than lost.
    return {"omitted": omitted, **page.value}


def _the_rest_in_brief(whole: dict[str, Any], page: dict[str, Any]) -> dict[str, Any]:
    """The page's lists of objects, completed with a brief form of each object that was cut.

    The brief form leaves out the lists and objects inside it.
    """
    found = {}
    for key, items in whole.items():
        rest = items[len(page[key]) :] if isinstance(items, list) else []
        if rest and all(isinstance(each, dict) for each in rest):
            found[key] = page[key] + [
                {name: x for name, x in each.items() if not isinstance(x, dict | list)}
                for each in rest
            ]
    return found


def _saved(value: object) -> str:
    with tempfile.NamedTemporaryFile(
        "w", prefix="workbench-", suffix=".json", delete=False
    ) as file:
        file.write(_ENCODER.encode(value))
    return file.name


def print_text(lines: Iterable[str], paging: Paging) -> None:
    """Prints the lines, each with its own ending, or if they are many one page of them."""
    page, has_more = page_of_lines(lines, paging)
    with reader_may_leave(sys.stdout):
        sys.stdout.writelines(page)
        if has_more is not None:
            rest = "More follows" if has_more else "It is the last"
            print(f"\nThis is page {paging.page}. {rest}. {paging.how_to_go_on(has_more)}")


def print_lines(lines: Iterable["RenderableType"], paging: Paging = WHOLE) -> None:
    print_text(_drawn(lines), paging)


def _drawn(lines: Iterable["RenderableType"]) -> Iterator[str]:
    from rich.console import Console

    class Drawer(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # Rich would exit with a code of its own.

    # In a pipe, a sentence stays on one line, where grep can find it.
    width = None if sys.stdout.isatty() else 10_000
    console = Drawer(markup=False, emoji=False, highlight=False, width=width)
    for line in lines:
        with console.capture() as drawn:
            console.print(line)
        # Rich pads each line of a block to the length of its longest.
        yield from re.sub(r"(?<! ) +$", "", drawn.get(), flags=re.M).splitlines(keepends=True)


def print_parts(parts: Iterable["Part"], paging: Paging = WHOLE) -> None:
    from workbench.pages.terminal import drawn  # Rich is slow to import, and JSON needs none of it.

    print_lines(drawn(parts), paging)


def confirm(message: str, data: object, as_json: bool) -> None:
    """Prints a command's result: the message, or with `as_json` the data. It asks nothing."""
    if as_json:
        print_json(data)
    else:
        with reader_may_leave(sys.stdout):
            print(printable(message))


def say(message: str) -> None:
    """Prints a message on stderr."""
    with reader_may_leave(sys.stderr):
        print(printable(message), file=sys.stderr)


@contextmanager
def reader_may_leave(stream: TextIO) -> Iterator[None]:
    """Drops what is printed once a reader such as `head` has left, so that the exit code stands."""
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        # Python flushes the stream again as it ends, and would exit with 120.
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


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


_ENCODER = json.JSONEncoder(indent=2, default=_plain)
