"""The gate's one comment on a pull request, which also carries its verdict to `merge`."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import count
from workbench.procedures.gate.github import COMMENT_CHARS, MARKER, GitHub
from workbench.procedures.gate.result import GatedFile, gate_exit, headline

_VERDICT = re.compile(rf"{MARKER} head=(\w+) exit=(\d+) -->\r?\n<!-- (.*?) -->")


def publish(results: Sequence[GatedFile], page: Callable[[int], str]) -> None:
    """Writes or replaces the comment. `page` gives the report in at most so many characters."""
    change = results[0].change
    assert change.pull_request
    github = GitHub(change.repository, Path.cwd())
    if github.pull_request(change.pull_request).head != change.head:
        raise InputError("The pull request has moved on, so this result is of an older commit.")
    # Only our own words and numbers, which cannot end the HTML comment that hides them.
    notes = sum(len(each.change.notes) for each in results)
    verdict = headline(results)
    if notes:
        verdict += f" Read its {count(notes, 'note')} first."
    hidden = f"{MARKER} head={change.head} exit={gate_exit(results):d} -->\n"
    hidden += f"<!-- {verdict} -->\n"
    body = hidden + page(COMMENT_CHARS - len(hidden))
    github.keep_comment(change.pull_request, body)


def published(github: GitHub, number: int) -> list[tuple[str, int, str]]:
    """The commit, exit code and headline in each of the gate's comments."""
    found = filter(None, map(_VERDICT.match, github.gate_comments(number)))
    return [(each[1], int(each[2]), each[3]) for each in found]
