"""Merges two edits of one text.

`git merge-file` does the merge. It also gives up where two edits only touch, as when both add a
last line, so those places are looked at again line by line.
"""

import re
import tempfile
from difflib import SequenceMatcher
from itertools import takewhile
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.git import GitError, git

_MARK = 61  # Long enough that no prompt holds such a line by chance.
_CONFLICT = re.compile(
    rf"^<{{{_MARK}}} [^\n]*\n(.*?)^\|{{{_MARK}}} [^\n]*\n(.*?)^={{{_MARK}}}\n(.*?)^>{{{_MARK}}} "
    r"[^\n]*\n",
    re.DOTALL | re.MULTILINE,
)


class Clash(Exception):
    """Two edits change the same thing in different ways. Each side is given as its lines."""

    def __init__(self, what: str, base: list[str], first: list[str], second: list[str]) -> None:
        super().__init__(what)
        self.what, self.base, self.first, self.second = what, base, first, second


def merged_text(what: str, base: str, first: str, second: str) -> str:
    """`base` with both edits. Raises Clash, which calls the text `what`."""
    if first in (base, second):
        return second
    if second == base:
        return first

    def settled(conflict: re.Match[str]) -> str:
        one, old, other = (side.split("\n")[:-1] for side in conflict.groups())
        return "".join(f"{line}\n" for line in _touching(what, old, one, other))

    text = _CONFLICT.sub(settled, _merge_file(first, base, second)).removesuffix("\n")
    was, *are = (each.endswith("\n") for each in (base, first, second))
    return text + "\n" * (all(are) if was else any(are))


def _merge_file(*texts: str) -> str:
    with tempfile.TemporaryDirectory() as temporary:
        folder, names = Path(temporary), ("first", "base", "second")
        for name, text in zip(names, texts, strict=True):
            (folder / name).write_bytes((text.removesuffix("\n") + "\n" if text else "").encode())
        try:
            git(folder, "merge-file", "--diff3", f"--marker-size={_MARK}", *names)
        except GitError:  # A conflict counts as a failure too.
            if not _CONFLICT.search((folder / "first").read_bytes().decode()):
                raise
        except OSError:
            raise InputError("Merging two prompts needs git. Install it.") from None
        return (folder / "first").read_bytes().decode()


def _touching(what: str, base: list[str], first: list[str], second: list[str]) -> list[str]:
    """Both edits, unless they change one line of `base` differently."""
    (first_adds, first_has), (second_adds, second_has) = (
        _by_line(base, first),
        _by_line(base, second),
    )
    lines = _both(first_adds[0], second_adds[0])
    for at, (old, one, other) in enumerate(zip(base, first_has, second_has, strict=True), 1):
        if [old] != one != other != [old]:
            raise Clash(what, base, first, second)
        lines += (other if one == [old] else one) + _both(first_adds[at], second_adds[at])
    return lines


def _by_line(base: list[str], edited: list[str]) -> tuple[list[list[str]], list[list[str]]]:
    """What an edit adds before, between and after the old lines, and what becomes of each."""
    adds: list[list[str]] = [[] for _ in range(len(base) + 1)]
    becomes: list[list[str]] = []
    blocks = SequenceMatcher(None, base, edited, autojunk=False).get_opcodes()
    for _, start, end, first, last in blocks:
        new = edited[first:last]
        becomes += [new[at : at + 1] for at in range(end - start)]
        adds[end] += new[end - start :]
    return adds, becomes


def _both(first: list[str], second: list[str]) -> list[str]:
    """The lines that two edits add at one place. What both add is added once."""
    for whole, part in ((first, second), (second, first)):
        if part and all(line in whole for line in part):
            return whole
    shared = list(takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))
    while shared and not shared[-1][0]:  # A blank line belongs to the paragraph after it.
        shared.pop()
    return first + second[len(shared) :]
