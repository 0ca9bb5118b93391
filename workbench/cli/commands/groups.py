"""Every command, and the task under which `--help` lists it."""

from typing import Any

from typer.core import TyperGroup

from workbench.cli.commands import (
    capture,
    experiments,
    gate,
    notes,
    promptdiff,
    reporting,
    starting,
)

GROUPS = [x.app for x in (starting, capture, notes, experiments, gate, reporting, promptdiff)]
TASKS = {
    "Start": ("demo", "init", "record", "capture", "open"),
    "See what goes wrong": ("measure", "show", "rows", "label", "patterns", "blame"),
    "Test a fix": ("add", "plan", "test", "race", "compare", "adopt"),
    "Stop and go on": ("stop", "resume", "topup"),
    "Check the graders": ("calibrate", "regrade"),
    "Keep track": ("notebook", "note", "set-aside", "ledger", "report"),
    "Guard a repository": ("gate", "merge", "receipts"),
    "Work with other tools": ("schema", "promptdiff"),
}


class ByTask(TyperGroup):
    """Lists the commands under a heading for each task."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        room = formatter.width - width - 4
        for task, names in TASKS.items():
            rows = [(x.ljust(width), self.commands[x].get_short_help_str(room)) for x in names]
            with formatter.section(task):
                formatter.write_dl(rows)
