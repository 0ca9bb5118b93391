"""Records a program. Its stdout is its own, so all that Workbench says goes to stderr."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from workbench.cli.output import say
from workbench.common.text import count, shown
from workbench.investigation.actions import parse_usd
from workbench.investigation.record.recorder import Recorder

_NO_CALL = (
    "If the program sets its own address and key, its calls are neither logged nor capped: let it "
    "read them from the environment."
)


def record(command: Sequence[str], cap: str, output: Path | None, scenario: Path | None) -> int:
    """Runs and records the program, and returns its exit code."""
    usd = parse_usd(cap)
    ended = Recorder(command, scenario, _tell).record(usd, output)
    for doubt in ended.doubts:
        _tell(doubt.text)
    refused = f" Refused {count(ended.refused, 'call')}." if ended.refused else ""
    _tell(f"Recorded {count(ended.calls, 'call')} for {ended.spend}.{refused}")
    if ended.calls:
        listing = shlex.join(["workbench", "capture", shown(ended.log), "--list"])
        _tell(f"To make a case of one, choose Open a log (ctrl+p) in the app, or run `{listing}`.")
    elif not ended.was_called:
        _tell(_NO_CALL)
    elif not scenario:
        _tell("To set a provider's address or price, give `--scenario` a file with a [gateway].")
    return ended.exit_code


def _tell(message: str) -> None:
    say(f"workbench: {message}")
