"""The app. It reads the store and the notebook, and starts batches as processes of their own."""

import os
from pathlib import Path


def run_app(root: Path, *, test_all: bool = False) -> None:
    from workbench.tui.app import Workbench

    os.chdir(root)  # Messages name files from here.
    Workbench(root, test_all=test_all).run()
