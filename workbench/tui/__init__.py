"""The app. It reads the store and the notebook, and starts batches as processes of their own."""

from pathlib import Path


def run_app(root: Path, *, test_all: bool = False) -> None:
    from workbench.tui.app import Workbench

    Workbench(root, test_all=test_all).run()
