"""What the commands that only read do: `plan`, `notebook` and `ledger`."""

import asyncio
from pathlib import Path

from workbench.cli.output import print_json, print_lines
from workbench.engine.specification import Options
from workbench.investigation.planning.plan import plan_file
from workbench.investigation.state import read_investigation
from workbench.report.as_json import ledger_json, notebook_json
from workbench.report.plan import plan_json
from workbench.report.plan_terminal import plan_lines
from workbench.report.terminal import ledger_lines, notebook_lines


def show_plan(file: Path, options: Options, as_json: bool) -> None:
    plan = asyncio.run(plan_file(file, options))
    return print_json(plan_json(plan)) if as_json else print_lines(plan_lines(plan))


def show_notebook(root: Path, as_json: bool) -> None:
    found = read_investigation(root)
    return print_json(notebook_json(found)) if as_json else print_lines(notebook_lines(found))


def show_ledger(root: Path, as_json: bool) -> None:
    found = read_investigation(root)
    return print_json(ledger_json(found)) if as_json else print_lines(ledger_lines(found))
