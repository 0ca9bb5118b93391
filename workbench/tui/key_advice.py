"""Rewords advice to run a command as advice to press the key that does the same.

The messages are written once, for the shell, and some are stored with their batch. Only pass
Workbench's own messages: a reply or a note must be shown as it was written.
"""

import re
from collections.abc import Collection

from workbench.common.text import count
from workbench.tui.commands import COMMANDS

_ACTIONS = {
    "measure": "measure.start",
    "regrade": "batches.regrade",
    "resume": "batches.resume",
    "stop": "batches.stop_all",
    "test": "batches.test",
}
# A command with a flag does more than its key, and does not match.
_COMMAND = re.compile(
    r"(?P<lead>\b(?:[Rr]un|[Uu]se) |: |\. )?"
    rf"`workbench (?P<command>{'|'.join(_ACTIONS)})(?: (?P<subject>[^` ]+))?`"
)
_TOP_UP = re.compile(
    r"`workbench topup [^`]+? (?:0 --runs (?P<runs>\d+)|(?P<usd>[\d.]+)) --resume`"
)
# The words before a command, and those that take their place before a key.
_LEADS = {
    "Run ": "Press ",
    "Use ": "Press ",
    "run ": "press ",
    "use ": "press ",
    ": ": ": press ",
    ". ": ". Pressing ",
    None: "pressing ",
}


def with_keys(message: str, on_show: Collection[str] = (), where: str = "") -> str:
    """The message with keys in place of commands. `where` follows each key.

    A key acts on what is on show, so a command that names a batch, hypothesis or file is replaced
    only if that name is in `on_show`.
    """

    def key(found: re.Match[str]) -> str:
        if found["subject"] and found["subject"] not in on_show:
            return found[0]
        return _LEADS[found["lead"]] + COMMANDS[_ACTIONS[found["command"]]].key + where

    def top_up(found: re.Match[str]) -> str:
        amount = f"${found['usd']}" if found["usd"] else count(int(found["runs"]), "run")
        return f"a top-up of {amount} ({COMMANDS['top_up.ask'].key}{where})"

    message = message.replace("in the app, or with `workbench label`", "with g and b")
    return _TOP_UP.sub(top_up, _COMMAND.sub(key, message))
