"""The errors that are a user's to fix, and the exit codes."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum
from pathlib import Path

from workbench.common.next_steps import Advice, NextStep

_NAMES_LISTED = 30


class Exit(IntEnum):
    """The exit codes of every command."""

    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    NO_ANSWER = 3
    INTERRUPTED = 130

    @classmethod
    def worst(cls, exits: Iterable["Exit"]) -> "Exit":
        """The code for a command that ran several batches: the most serious of theirs."""
        worst_first = (cls.INTERRUPTED, cls.FAILED, cls.NO_ANSWER, cls.DONE)
        return min(exits, key=worst_first.index, default=cls.DONE)


class InputError(Exception):
    """Bad usage or input. The message names the file, the cause and the fix."""

    exit = Exit.BAD_INPUT

    def __init__(
        self, message: str, next_step: NextStep | None = None, *, file: Path | None = None
    ) -> None:
        self.advice, self.file = Advice(message, next_step), file
        super().__init__(str(self.advice))


class LateError(InputError):
    """An error after money was spent or something was changed.

    It exits with 3, because exit code 2 promises that nothing happened.
    """

    exit = Exit.NO_ANSWER


class SetupError(Exception):
    """A runner's or grader's settings cannot work. The engine adds the file's name."""

    def __init__(self, cause: str, *, key: str | None = None, fix: str = "") -> None:
        """If the `fix` is to set a `key`, a format that spells that key otherwise gives its own."""
        super().__init__(f"{cause} {fix}".strip())
        self.cause, self.key = cause, key


def suggest(name: str, valid: Iterable[str], what: str = "names") -> str:
    """Lists the valid names and the nearest one, to follow a message like "unknown `name`"."""
    names = list(valid)
    if not names:
        return f"There are no {what}."
    listed = ", ".join(names[:_NAMES_LISTED])
    if len(names) > _NAMES_LISTED:
        listed += ", …"
    sentence = f"Valid {what}: {listed}."
    if near := get_close_matches(name, names, n=1):
        return f"Did you mean `{near[0]}`? {sentence}"
    return sentence
