"""The demo without the app."""

from pathlib import Path

from workbench.cli.reading import show_ledger, show_notebook
from workbench.cli.watch import run_watched
from workbench.common.errors import Exit
from workbench.investigation.running.orders import RunHypotheses
from workbench.investigation.state import read_investigation


def run_demo(root: Path, as_json: bool) -> Exit:
    names = [each.hypothesis.id for each in read_investigation(root).unsettled]
    results = run_watched(RunHypotheses(root, names).prepare(), quiet=False)
    show_notebook(root, as_json)
    if not as_json:
        print()
        show_ledger(root, as_json)
    return Exit.worst(result.exit for result in results)
