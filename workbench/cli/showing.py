"""Prints the notebook and the ledger. Rich is imported only when it is needed."""

from pathlib import Path

from workbench.cli.output import print_json, print_lines
from workbench.investigation.state import read_investigation
from workbench.report.as_json import ledger_json, notebook_json


def show_notebook(root: Path, as_json: bool) -> None:
    investigation = read_investigation(root)
    if as_json:
        return print_json(notebook_json(investigation))
    from workbench.report.terminal import notebook_lines

    return print_lines(notebook_lines(investigation))


def show_ledger(root: Path, as_json: bool) -> None:
    investigation = read_investigation(root)
    if as_json:
        return print_json(ledger_json(investigation))
    from workbench.report.terminal import ledger_lines

    return print_lines(ledger_lines(investigation))
