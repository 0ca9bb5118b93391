"""Starts a batch in a process of its own, which outlives the app and its terminal."""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.common.errors import Exit
from workbench.common.next_steps import Advice

if TYPE_CHECKING:  # The first frame must not wait for the engine to load.
    from workbench.investigation.running.orders import Order


class Detached:
    def __init__(self, root: Path, order: "Order", queue: bool) -> None:
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115 (open until the process ends)
        self._refusal = tempfile.TemporaryFile()  # noqa: SIM115
        with tempfile.TemporaryFile() as given:
            pickle.dump((order, queue, self._refusal.fileno()), given)
            given.seek(0)
            self._process = subprocess.Popen(
                # -P keeps a folder of the user's from being imported as Workbench.
                [sys.executable, "-P", "-m", "workbench.cli.background"],
                cwd=root,
                stdin=given,
                stdout=subprocess.DEVNULL,
                stderr=self._messages,
                pass_fds=[self._refusal.fileno()],
                start_new_session=True,
            )

    @property
    def ended(self) -> bool:
        return self._process.poll() is not None

    def interrupt(self) -> None:
        self._process.terminate()

    def complaint(self) -> Advice | None:
        """Why the ended process refused or broke, if it did. Its results are in the store."""
        with self._messages as messages, self._refusal as refusal:
            refusal.seek(0)
            if written := refusal.read():
                advice: Advice = pickle.loads(written)
                return advice
            messages.seek(0)
            said = messages.read().decode(errors="replace").strip()
        return Advice(said[-2000:]) if said and self._process.returncode != Exit.DONE else None
