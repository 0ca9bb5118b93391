"""The app. It reads the store and the notebook, and starts batches as processes of their own."""

import os
import sys
from pathlib import Path

from workbench.common.errors import Exit


def run_app(root: Path, *, test_all: bool = False) -> None:
    # Textual draws a key's answer at the next frame, and reads this when it is imported.
    os.environ.setdefault("TEXTUAL_FPS", "200")
    from workbench.tui.app import Workbench

    os.chdir(root)  # Messages name files from here.
    # While a worker thread computes, a key waits this long for each turn at the interpreter.
    sys.setswitchinterval(0.0005)
    (app := Workbench(root, test_all=test_all)).run()
    if app.return_code:  # Textual prints a crash, and returns as if all were well.
        sys.exit(Exit.NO_ANSWER)
