"""Lays entries out so that git cannot fuse them, and finds their order in the file.

Git merges lines, and keeps one copy of those that both sides share. Two entries with lines in
common, such as their header, would be spliced into one. So every line of an entry carries the
entry's random mark, and no two entries have a line in common.
"""

import re
import secrets
from collections import defaultdict
from pathlib import Path

from workbench.common.places import ATTRIBUTES, NOTEBOOK
from workbench.common.text import append_lines
from workbench.common.toml_writer import toml_lines
from workbench.notebook.entries import TABLES, Entry

_MARGIN = 58  # The marks stand in a column, out of a reader's way.
_KEEP_BOTH = f"# Git keeps the entries of both sides.\n/{NOTEBOOK} merge=union\n"
_HAS_A_RULE = re.compile(rb"^[^#\s]*" + re.escape(NOTEBOOK).encode() + rb"\s.*\bmerge\b", re.M)
# Strings and comments are matched only to pass over them: a reply may quote a header.
_HEADER = re.compile(
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"{3,5}'
    r"|'''.*?'{3,5}"
    r'|"(?:[^"\\\n]++|\\.)*+"'
    r"|'[^'\n]*'"
    r"|#[^\n]*"
    r"""|^[ \t]*\[\[[ \t]*["']?(\w+)["']?[ \t]*\]\]""",
    re.M | re.S,
)


def entry_text(entry: Entry) -> str:
    """The entry as it is added to the file, under a new mark."""
    mark = secrets.token_hex(4)
    keys = entry.model_dump(exclude_defaults=True)
    if identity := getattr(entry, "hypothesis_entry", None):
        keys["hypothesis_entry"] = identity
    # A text takes one line, since the lines of a longer one could carry no mark.
    body = toml_lines(keys, multiline=False).split("\n")[:-1]
    lines = [f"[[{TABLES[type(entry)]}]]", *body]
    marked = (f"{line:<{_MARGIN}}  # {mark}" for line in lines)
    return "\n" + "\n".join(marked) + f'\nentry = "{mark}"\n'


def places_in(text: str) -> dict[str, list[int]]:
    """For each table, where each of its headers stands in the text."""
    places = defaultdict(list)
    for found in _HEADER.finditer(text):
        if found[1] in TABLES.values():
            places[found[1]].append(found.start())
    return places


def ask_git_to_keep_both_sides(root: Path) -> None:
    """Adds the notebook to the folder's .gitattributes, unless that says how to merge it."""
    file = root / ATTRIBUTES
    before = file.read_bytes() if file.exists() else b""
    if not _HAS_A_RULE.search(before):
        append_lines(file, _KEEP_BOTH.encode())
