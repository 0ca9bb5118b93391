"""Starts a command in a process of its own, which outlives the app and its terminal."""

import subprocess
import sys
import tempfile
from pathlib import Path

from workbench.common.errors import Exit


class Detached:
    def __init__(self, root: Path, *arguments: str) -> None:
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115 (open until the process ends)
        self._process = subprocess.Popen(
            # -P keeps a folder of the user's from being imported as Workbench.
            [sys.executable, "-P", "-m", "workbench", *arguments, "--quiet", "--json"],
            cwd=root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self._messages,
            start_new_session=True,
        )

    @property
    def ended(self) -> bool:
        return self._process.poll() is not None

    def interrupt(self) -> None:
        self._process.terminate()

    def complaint(self) -> str:
        """Once it has ended: why it refused or broke, if it did. Results are in the store."""
        with self._messages as messages:
            messages.seek(0)
            said = messages.read().decode(errors="replace").strip()
        return "" if self._process.returncode == Exit.DONE else said[-2000:]
