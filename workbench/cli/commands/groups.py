"""Every command, and the task under which `--help` lists it."""

from typing import Any

from typer.core import TyperGroup

from workbench.cli.commands import (
    capture,
    experiments,
    gate,
    notes,
    other_tools,
    promptdiff,
    reporting,
    starting,
)

_MODULES = (starting, capture, notes, experiments, gate, reporting, other_tools, promptdiff)
GROUPS = [each.app for each in _MODULES]
TASKS = {
    "Start": ("demo", "init", "record", "capture", "open"),
    "See what goes wrong": ("measure", "show", "rows", "label", "patterns", "blame"),
    "Test a fix": ("add", "plan", "test", "race", "improve", "compare", "adopt"),
    "Stop and go on": ("stop", "resume", "topup"),
    "Check the graders": ("calibrate", "regrade"),
    "Keep track": ("notebook", "history", "note", "set-aside", "ledger", "report"),
    "Guard a repository": ("gate", "merge", "receipts"),
    "Work with other tools": ("skill", "schema", "promptdiff"),
}
# Click rewraps every paragraph but one that starts with \b.
EPILOG = """\b
Exit codes:
  0    Done. For `test`, the hypothesis was settled either way.
  1    The answer is no: worse, no gain, or a target that was missed.
  2    Bad usage or input. Nothing was spent.
  3    No answer: unclear, or the cap or errors stopped the batch.
  130  Interrupted. `resume` continues.

A scenario is a TOML file. Its `runner` asks a model, or calls your program, function or URL. With a
[gateway] table, your code's own model calls pass through a local server, which caps, records and
can edit them. SDKs find it by OPENAI_BASE_URL or ANTHROPIC_BASE_URL, so the code does not change.
`workbench schema gateway` explains that key, and likewise any other.

Under --json an error is an object under "error" on stdout. Long output is cut, and says what it
omits: add --page N or --all to a command that reads, or set WORKBENCH_MAX_OUTPUT=0.
"""


class ByTask(TyperGroup):
    """Lists the commands under a heading for each task."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        room = formatter.width - width - 4
        for task, names in TASKS.items():
            rows = [(x.ljust(width), self.commands[x].get_short_help_str(room)) for x in names]
            with formatter.section(task):
                formatter.write_dl(rows)
