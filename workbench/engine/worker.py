"""One run from start to finish: send it, store the reply, and only then grade it."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import asdict
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from workbench.common.doubts import Doubt
from workbench.common.money import ZERO
from workbench.common.places import name_within
from workbench.common.text import os_cause
from workbench.engine.artifacts import Artifacts
from workbench.engine.budget import Caps
from workbench.engine.file_watch import FileChanged, FileWatch
from workbench.engine.files_read import FilesRead
from workbench.engine.grading import Grading, Made
from workbench.engine.live import Live
from workbench.engine.resources import ExtraRunners, Slot
from workbench.engine.run_steps import Allowances, RunSteps
from workbench.engine.setup import Setup
from workbench.engine.spender import Abandoned, Spender, Ticket
from workbench.runners.base import RunError
from workbench.sandbox.workspace import Workspace
from workbench.scenario.model import Case
from workbench.scenario.settings import StoredSettings
from workbench.store import batches, input_rows, runs
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.store.runs import State
from workbench.wire.reading import tools_offered

_POLL_S = 0.01
# A copy is graded, or retried, by its own batch.
_STATE_OF_A_COPY: dict[State, State] = {"graded": "replied", "retried": "failed"}


class Worker:
    """Makes and grades runs.

    Each returns its error, if any. One with no outcome raises NoRoom, Abandoned or FileChanged.
    """

    def __init__(self, store: Store, batch: Batch, setup: Setup) -> None:
        self._store, self._batch, self._setup = store, batch.id, setup
        self._secrets = setup.resources.secrets
        self.run_files = FileWatch(setup.files.runs, store.root, by_graders=False)
        self.grading_files = FileWatch(setup.files.grading, store.root, by_graders=True)
        self._files_read = FilesRead(store, batch.id)
        self._artifacts = Artifacts(
            store, self._secrets, lambda: self.run_files.rewrites + self.grading_files.rewrites
        )
        self._rewrites_at_start: dict[int | None, int] = {}  # By run.
        # Runs in flight must still be judged, so new runs leave room for that.
        self._grading_ahead: Decimal = ZERO
        self._allowances = Allowances(store, batch.id)
        self._unsynced = False
        self._extra_runners = ExtraRunners(setup.resources.all_runners)
        caps = Caps(store, batch, setup.specification, setup.budget)
        self.spender = Spender(store, batch, caps, setup.scenario)
        inputs = [case.input for case in setup.design.cases]
        self.spender.recall_bills(setup.resources.runners, inputs)
        self.live = Live(store, batch.id, self._secrets, batches.get(store, batch.id).progress)
        self.grading = Grading(
            store, batch, setup, self.grading_files, self._artifacts, self.spender, self.live
        )

    @property
    def changed_file(self) -> FileChanged | None:
        return self.run_files.changed or self._files_read.changed or self.grading_files.changed

    def start(self, slot: Slot) -> Ticket:
        """Reserves the run's worst case and gives it its place in the order.

        Raises NoRoom or FileChanged.
        """
        rewrites = self.run_files.look()
        ticket = Ticket(slot.runner, slot.request, "run", None, slot.worst)
        headroom = self._grading_ahead + slot.worst_grading
        if slot.runner.makes_steps(slot.request):
            seconds = self._setup.scenario.experiment.timeout_s
            steps = RunSteps(self._store, self.spender, self.live, self._secrets, slot, seconds)
            ticket.steps, ticket.amount = steps, ZERO
            headroom += self._allowances.room_for(slot)
        self.spender.reserve(ticket, partial(self._add_run, slot), headroom)
        if isinstance(ticket.steps, RunSteps) and ticket.run:
            ticket.steps.begin(ticket.run)
            self._allowances.started(ticket.run, slot)
        self._rewrites_at_start[ticket.run] = rewrites
        self._grading_ahead += slot.worst_grading
        self._unsynced = True
        return ticket

    def start_copy(self, slot: Slot) -> int:
        """Gives a copy of another batch's run its place in the order. It costs nothing."""
        with self._store.writing(durable=False):
            return self._add_run(slot)

    async def share(self, slot: Slot, copy: int) -> RunError | None:
        """Completes a copy once its origin has ended. Raises Abandoned if the origin was lost."""
        assert slot.origin
        state: State = "lost"
        try:
            state = await self._state_for_a_copy(slot.origin)
            if slot.runner.runs_program:
                self._files_read.inherit(runs.state_of(self._store, slot.origin)[0], slot.arm)
        finally:
            with self._store.writing(durable=False):
                if state == "lost":
                    runs.update(self._store, copy, state=state)
                else:
                    runs.fill_in(self._store, copy, slot.origin, state)
        if state == "lost":
            raise Abandoned
        if state == "failed":
            return RunError(runs.get_to_grade(self._store, copy).error or "")
        if self.grading.copy_grades(slot.origin, copy, slot.cases):
            return None
        return await self.grade_stored(copy, slot, slot.cases)

    async def _state_for_a_copy(self, origin: int) -> State:
        """Waits until the origin is graded or will get no further."""
        while True:
            batch, state = runs.state_of(self._store, origin)
            if state not in ("running", "replied"):
                return _STATE_OF_A_COPY.get(state, state)
            # Two batches that are both stopping must not wait for each other's grades.
            is_stopping = state == "replied" and self.spender.stopping
            if is_stopping or not batches.is_alive(self._store, batch):
                return "replied" if state == "replied" else "lost"
            await asyncio.sleep(_POLL_S)

    def _add_run(self, slot: Slot) -> int:
        self._keep_rows(slot)
        if not runs.has_request(self._store, slot.digest):
            record = self._secrets.hide_in(slot.request.record)
            runs.keep_request(self._store, slot.digest, record, slot.common_texts)
        return runs.start(
            self._store,
            self._batch,
            slot.digest,
            arm=slot.arm,
            input=slot.input,
            row=slot.row,
            place=slot.place,
            origin=slot.origin,
            confirms=slot.confirms,
            held_back=slot.held_back,
        )

    def sync(self) -> None:
        """Flushes new reservations and replies to the disk, so that they survive a power cut."""
        if self._unsynced:
            self._store.sync()
            self._unsynced = False

    async def perform(self, slot: Slot, ticket: Ticket) -> RunError | None:
        assert ticket.run is not None
        run, workspace = ticket.run, self._artifacts.fresh(slot.request.settings.fixture)
        try:
            if error := await self._send(run, slot.arm, ticket, workspace):
                return error
            written = runs.get_to_grade(self._store, run).files_written if workspace.used else []
            reply = ticket.reply
            made = Made(reply.text, slot.request.turns, written, reply.refused, reply.cut)
            return await self.grading.grade(run, slot, slot.cases, made, workspace)
        finally:
            self._grading_ahead -= slot.worst_grading
            self.live.end(run)
            workspace.discard()
            await self._extra_runners.give_back(slot.runner)

    async def grade_stored(self, run: int, slot: Slot, cases: Sequence[Case]) -> RunError | None:
        with self._store.writing(durable=False):
            self._keep_rows(slot)  # What a row expects may have been mended.
        return await self.grading.grade_stored(run, slot, cases)

    async def _send(
        self, run: int, arm: str, ticket: Ticket, workspace: Workspace
    ) -> RunError | None:
        stderr = self.live.stderr(run, "runner")
        state: State = "lost"
        error = None
        try:
            await self._extra_runners.take(ticket.runner)
            with self.live.showing(run, ticket):
                await self.spender.send(
                    ticket, workspace, stderr, self._setup.scenario.experiment.timeout_s
                )
        except RunError as failure:
            state, error = "failed", failure
            # Only what is refused for free earns the patience that other inputs are tried with.
            error.about_input = error.about_input and ticket.reply.cost == 0
            stderr(f"{error}\n")
        finally:
            if ticket.reply.whole:  # Even if a stop cut off what followed it.
                state = "replied"
            error = self._store_reply(run, arm, ticket, workspace, state, error)
            self._allowances.ended(run)
        if isinstance(error, _InDoubt):
            raise Abandoned
        return error

    def _store_reply(
        self,
        run: int,
        arm: str,
        ticket: Ticket,
        workspace: Workspace,
        state: State,
        error: RunError | None,
    ) -> RunError | None:
        """Stores the reply and its bill. It never awaits, so no stop can come in between."""
        reply, secrets = ticket.reply, self._secrets
        details = _details(ticket)
        try:
            details |= self._artifacts.keep(run, workspace, ticket.request.settings.fixture)
        except OSError as failure:
            state, error = "failed", RunError(f"Its files could not be kept: {os_cause(failure)}.")
        if not self.run_files.vouches_for(self._rewrites_at_start.pop(run)):
            state, error = "lost", self._in_doubt(self.run_files.culprit)
        elif suspect := self._files_read.note(arm, reply):
            state, error = "lost", self._in_doubt(suspect)
        # Nobody knows how long a stored reply took.
        is_stored = isinstance(ticket.request.settings, StoredSettings)
        self._unsynced = True
        with self._store.writing(durable=False):
            self.spender.settle(ticket)
            runs.update(
                self._store,
                run,
                state=state,
                reply=secrets.hide(reply.text),
                cut=reply.cut,
                refused=reply.refused,
                excused=bool(error and error.fatal),
                error=error and secrets.in_errors.hide(error.message),
                model=reply.model and secrets.hide(str(reply.model)),
                seconds=None if is_stored else reply.seconds,
                details=json.dumps(
                    secrets.hide_in({k: v for k, v in details.items() if v or k == "steps"})
                ),
            )
        return error

    def _keep_rows(self, slot: Slot) -> None:
        """Stores the row that a run is on, so that views need not find it in the user's file."""
        for case in slot.cases:
            if (row := case.row) and not slot.held_back:
                expected = case.expected(case.values(slot.request.settings))
                values = self._secrets.hide_in([row.name, row.text, expected, dict(row.cells)])
                stored = input_rows.InputRow(case.verdict_name, slot.row or 0, *values)
                input_rows.keep(self._store, self._batch, slot.input, stored)

    def _in_doubt(self, path: Path) -> RunError:
        file = name_within(self._store.root, self._setup.scenario.in_checkout(path))
        if not (self.run_files.changed or self._files_read.changed):
            self.spender.doubts["file_rewritten"] = Doubt(
                "file_rewritten",
                f"{file} was rewritten while runs were using it. It is as it was, but may have "
                "differed in between, so those runs do not count and others took their place.",
            )
        return _InDoubt(f"This run does not count, because {file} was written while it ran.")


def _details(ticket: Ticket) -> dict[str, Any]:
    """What is stored beside a run's reply."""
    reply, called = ticket.reply, {call.name for call in ticket.reply.tool_calls}
    details: dict[str, Any] = {"not_replaced": reply.not_replaced, "overridden": reply.overridden}
    details["results_not_replaced"] = reply.results_not_replaced
    if isinstance(ticket.steps, RunSteps):
        ticket.steps.add_up(reply)
        details["unmatched"] = ticket.steps.unmatched
        details["unheard"] = ticket.steps.unheard
        details["least_reserved"] = float(ticket.steps.least_reserved)
        details["dropped_thinking"] = ticket.steps.dropped_thinking
        details["unlike_recording"] = ticket.steps.unlike_recording
        details["replayed"] = ticket.steps.replayed
        called |= ticket.steps.tools_called
    elif ticket.runner.has_steps and not ticket.runner.runs_program:
        reply.steps = 1
        reply.tools_offered.update(tools_offered(ticket.request.settings.params))
    return details | {
        "steps": reply.steps,
        "waited": reply.waited,
        "tokens": reply.usage and vars(reply.usage),
        "tool_calls": [asdict(call) for call in reply.tool_calls],
        "tools_offered": sorted(reply.tools_offered),
        "system_unread": reply.system_unread,
        "tools_called": sorted(called - reply.tools_offered),
        "transcript": reply.transcript,
    }


class _InDoubt(RunError):
    """The run may have seen a file that the batch does not rest on. Its reply is kept, unused."""
