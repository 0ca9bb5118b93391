"""Finds the entries that a merge dropped although both of its sides had them.

That takes clones that pull from each other in a ring. Git then builds a common ancestor that may
hold an entry twice, sees each side as deleting another of the two copies, and keeps neither.
"""

import os
import re
from collections import defaultdict
from pathlib import Path

from workbench.common.git import git_or_nothing

_MARK = re.compile(r'(?:  # |^entry = ")([0-9a-f]{8})"?$')
# Git leaves no empty line where it has joined the entries of two sides.
_SEAM = re.compile(r'^entry = "[0-9a-f]{8}"\n\[\[', re.M)
# Older history is not searched, since the next entry that is added writes the dropped ones back.
_LOOK_BACK = "--since=90.days"


def dropped_entries(path: Path, text: str) -> str:
    """The text of each entry that a recent merge dropped, and that this notebook still lacks."""
    if not _SEAM.search(text):
        return ""
    options = ["--merges", "--full-history", _LOOK_BACK, "-c", "--unified=0", "--format=%x00%H"]
    plain = ["--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature"]
    found = {}
    for merge in _git(path, "log", *options, *plain).split("\0")[1:]:
        commit, *lines = merge.split("\n")
        ours, theirs = _removed(lines, 0), _removed(lines, 1)
        for mark in (mark for mark in ours if mark in theirs and mark not in text):
            # If the merge only moved it, a person has deleted it since.
            if not _git(path, "grep", "--files-with-matches", mark, commit):
                found[mark] = ours[mark]
    return "".join("\n" + "\n".join(lines) + "\n" for lines in found.values())


def _removed(diff: list[str], side: int) -> dict[str, list[str]]:
    """By mark, the whole entries that one side had where the merge has none."""
    lines: dict[str, list[str]] = defaultdict(list)
    whole = {}
    for line in (line[2:] for line in diff if line[side : side + 1] == "-"):
        if found := _MARK.search(line):
            lines[mark := found[1]].append(line)
            if line.startswith("entry = ") and (entry := lines.pop(mark))[0].startswith("[["):
                whole[mark] = entry
    return whole


def _git(path: Path, *arguments: str) -> str:
    """What git prints about this file, read as UTF-8 whatever the locale."""
    printed = git_or_nothing(path.parent, *arguments, "--", path.name)
    return os.fsencode(printed).decode(errors="replace")
