"""The errors that are a user's to fix, and the exit codes."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    NO_ANSWER = 3
    INTERRUPTED = 130

    @classmethod
    def worst(cls, exits: Iterable["Exit"]) -> "Exit":
        """Of several batches."""
        worst_first = (cls.INTERRUPTED, cls.FAILED, cls.NO_ANSWER, cls.DONE)
        return min(exits, key=worst_first.index, default=cls.DONE)


class InputError(Exception):
    """Bad usage or input. The message names the file, the cause and the fix."""

    exit = Exit.BAD_INPUT


class LateError(InputError):
    """It came after money was spent or something was done, which exit 2 would deny."""

    exit = Exit.NO_ANSWER


class SetupError(Exception):
    """A runner's or grader's settings cannot work. The engine adds the file's name."""


def suggest(name: str, valid: Iterable[str], what: str = "names") -> str:
    """The sentence that follows "unknown `name`"."""
    names = list(valid)
    if not names:
        return f"There are no {what}."
    listed = ", ".join(names[:30]) + (", …" if len(names) > 30 else "")
    near = get_close_matches(name, names, n=1)
    return (f"Did you mean `{near[0]}`? " if near else "") + f"Valid {what}: {listed}."
