"""The app's state, and what screens and actions can ask of it. It imports neither of them."""

import asyncio
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from textual.events import Click
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.worker import get_current_worker

from workbench.common.errors import Exit, InputError
from workbench.common.next_steps import Advice
from workbench.common.text import explained, printable
from workbench.tui.commands import in_keys
from workbench.tui.snapshot import Pick, Snapshot
from workbench.tui.typeahead import TypeaheadApp

if TYPE_CHECKING:  # The first frame must not wait for the engine to load.
    from workbench.investigation.running.orders import Order
    from workbench.investigation.state import Investigation
    from workbench.store.database import Store

Result = TypeVar("Result")
_LOOK_S = 0.1

_CHARS_READ_A_SECOND = 20


class Detached:
    """A batch in a process of its own, which outlives the app and its terminal."""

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


@dataclass
class Looked(Message):
    """Sent by the worker after each look at the store, with the new lines of stderr."""

    shown: Snapshot
    lines: list[str]


class BaseApp(TypeaheadApp):
    """The app without its screens. A worker thread follows the store and keeps `shown` current."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = root
        self.pick = Pick()  # What the user has selected.
        self.shown = Snapshot()  # What the screens draw.
        self.started: list[Detached] = []  # Processes that this app started, until they end.
        self._wake, self._reload = threading.Event(), threading.Event()
        self._looked = asyncio.Event()
        self._said_until: dict[str, float] = {}  # When each message leaves the screen.

    def on_mount(self) -> None:
        self.set_interval(0.3, self._check_started)
        self.call_after_refresh(self.open, self.root)

    @property
    def investigation(self) -> "Investigation":
        """The investigation on show, for what runs only once it has been read."""
        assert self.shown.investigation
        return self.shown.investigation

    async def in_store(self, use: "Callable[[Store], Result]") -> Result:
        """Uses the store in a thread, so that keys are still answered."""
        from workbench.store.database import Store

        def in_thread() -> Result:
            with closing(Store(self.root, create=False)) as store:
                return use(store)

        return await asyncio.to_thread(in_thread)

    def open(self, root: Path) -> None:
        """Starts following the investigation in this folder."""
        self.root, self.shown = root, Snapshot()
        self.run_worker(partial(self._follow, root), group="follow", exclusive=True, thread=True)

    def look_at(self, pick: Pick) -> None:
        """Selects a hypothesis or a batch. The next snapshot is about it."""
        self.pick = pick
        self._wake.set()

    def select_added(self, hypothesis: str) -> None:
        """Selects a hypothesis that has just been written to the notebook."""
        self.reload()
        self.look_at(Pick(hypothesis=hypothesis))

    def reload(self) -> None:
        """Reads the files again now, so that a change to one shows at once."""
        self._reload.set()
        self._wake.set()

    async def caught_up(self) -> None:
        """Waits until `shown` is of what the user last picked, so that a key acts on that."""
        while self.shown.pick != self.pick or not (self.shown.investigation or self.shown.error):
            self._looked.clear()
            await self._looked.wait()

    def start(self, order: "Order", *, queue: bool = False) -> None:
        """Carries out an order in a process of its own, and follows it."""
        self.started.append(Detached(self.root, order, queue))
        self.look_at(Pick())

    def say(self, message: str, severity: SeverityLevel = "information") -> None:
        """Shows a message for a few seconds, unless the same one is already on screen."""
        seconds = 15 if severity == "error" else max(4, len(message) // _CHARS_READ_A_SECOND)
        message = printable(message)
        now = time.monotonic()
        if now >= self._said_until.get(message, now):
            self._said_until[message] = now + seconds
            self.notify(message, severity=severity, timeout=seconds, markup=False)

    def clear_notifications(self) -> None:
        self._said_until.clear()
        super().clear_notifications()

    def on_click(self, click: Click) -> None:
        # A click dismisses a message, which may then be said again. Textual does not say which.
        if click.widget and type(click.widget).__name__ == "Toast":
            self._said_until.clear()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Shows an error that the user can mend as a message, instead of crashing."""
        try:
            yield
        except InputError as error:
            self.say(self.advising_keys(error.advice), "error")
        except OSError as error:
            self.say(explained(error), "error")

    def advising_keys(self, advice: Advice) -> str:
        """Words the advice with a key, if one does its next step to what is on show."""
        standing, batch = self.shown.standing, self.shown.batch
        names = [each.name for each in self.shown.together]
        if standing:
            names += [standing.hypothesis.id, standing.hypothesis.scenario]
        elif own := self.shown.scenario or batch:
            names.append(own.file)
        where = " on the main screen" if len(self.screen_stack) > 1 else ""
        return in_keys(advice, names, where)

    def attempt(self, action: Coroutine[Any, Any, None]) -> None:
        """Runs an action, which may open dialogs."""

        async def guarded() -> None:
            with self.holding_keys(), self.explaining():
                await action
            self.reload()

        self.run_worker(guarded(), group="actions")

    def show_snapshot(self, before: Snapshot, stderr_lines: list[str]) -> None:
        """Draws `shown`, which has just replaced `before`."""
        raise NotImplementedError

    def on_looked(self, looked: Looked) -> None:
        if not self.is_running:  # The worker's last look can arrive after the screen is gone.
            return
        before, self.shown = self.shown, looked.shown
        self.show_snapshot(before, looked.lines)
        self._looked.set()

    def _follow(self, root: Path) -> None:
        """Looks at the store again and again, in a thread, and posts what it finds."""
        from workbench.tui.follower import Follower  # Slow, so it loads after the first frame.

        follower, worker = Follower(root), get_current_worker()
        while not worker.is_cancelled:
            self._wake.clear()
            hurry, began = self._reload.is_set(), time.monotonic()
            self._reload.clear()
            looked = Looked(*follower.look(self.pick, hurry=hurry))
            if not worker.is_cancelled:
                self.post_message(looked)
            # A large batch is looked at less often, to leave the interpreter to the keys.
            self._wake.wait(min(max(_LOOK_S, 3 * (time.monotonic() - began)), 0.5))
        follower.close()

    def _check_started(self) -> None:
        """Forgets the processes that have ended, and shows their errors."""
        for process in [each for each in self.started if each.ended]:
            self.started.remove(process)
            self.reload()
            if complaint := process.complaint():
                self.say(self.advising_keys(complaint), "error")
