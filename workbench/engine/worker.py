"""One run from start to finish: send it, store the reply, and only then grade it."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict
from decimal import Decimal
from functools import partial
from typing import TypeVar

from workbench.common.errors import InputError
from workbench.common.money import ZERO
from workbench.common.places import name_within
from workbench.common.text import os_cause
from workbench.engine.artifacts import Artifacts
from workbench.engine.file_watch import FileWatch
from workbench.engine.live import Live
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.spender import Abandoned, Spender, Ticket
from workbench.graders.base import Output
from workbench.graders.case import check_all
from workbench.runners.base import Reply, RunError, Runner
from workbench.sandbox.workspace import Workspace
from workbench.scenario.model import Case, Request, Turn
from workbench.store import batches, input_rows, runs
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.store.runs import Check, Grade, State, StoredRun

Graded = TypeVar("Graded")


class Worker:
    """Makes and grades runs.

    Each returns its error, if any. One with no outcome raises NoRoom, Abandoned or FileChanged.
    """

    def __init__(self, store: Store, batch: Batch, setup: Setup) -> None:
        self._store, self._batch, self._setup = store, batch.id, setup
        self._secrets = setup.resources.secrets
        self.run_files = FileWatch(setup.files.runs, store.root, by_graders=False)
        self.grading_files = FileWatch(setup.files.grading, store.root, by_graders=True)
        self._artifacts = Artifacts(
            store, self._secrets, lambda: self.run_files.rewrites + self.grading_files.rewrites
        )
        self._rewrites_at_start: dict[int | None, int] = {}  # By run.
        self._graders = {case.name: case.graders for case in setup.design.cases}
        # Runs in flight must still be judged, so new runs leave room for that.
        self._grading_ahead: Decimal = ZERO
        self._unsynced = False
        self.spender = Spender(store, batch, setup)
        self.live = Live(store, batch.id, self._secrets)
        # Set by a judge that can never succeed, such as one with a bad key.
        self.fatal: RunError | None = None

    def start(self, slot: Slot) -> Ticket:
        """Reserves the run's worst case and gives it its place in the order.

        Raises NoRoom or FileChanged.
        """

        def start_run() -> int:
            record = self._secrets.hide_in(slot.request.record)
            self._keep_rows(slot)
            where = {"arm": slot.arm, "input": slot.input, "row": slot.row, "place": slot.place}
            return runs.start(self._store, self._batch, slot.digest, record, **where)

        rewrites = self.run_files.look()
        ticket = Ticket(slot.runner, slot.request, "run", None, slot.worst)
        self.spender.reserve(ticket, start_run, self._grading_ahead + slot.worst_grading)
        self._rewrites_at_start[ticket.run] = rewrites
        self._grading_ahead += slot.worst_grading
        self._unsynced = True
        return ticket

    def sync(self) -> None:
        """Flushes new reservations and replies to the disk, so that they survive a power cut."""
        if self._unsynced:
            self._store.sync()
            self._unsynced = False

    async def perform(self, slot: Slot, ticket: Ticket) -> RunError | None:
        assert ticket.run is not None
        run, workspace = ticket.run, self._artifacts.fresh(slot.request.settings.fixture)
        try:
            if error := await self._send(run, ticket, workspace):
                return error
            wrote = workspace.used and runs.get(self._store, run).wrote_files
            reply, turns = ticket.reply.text, slot.request.turns
            return await self._grade(
                run, slot, slot.cases, reply, turns, wrote, workspace, ticket.reply.refused
            )
        finally:
            self._grading_ahead -= slot.worst_grading
            self.live.end(run)
            workspace.discard()

    async def grade_stored(self, run: int, slot: Slot, cases: Sequence[Case]) -> RunError | None:
        with self._store.writing(durable=False):
            self._keep_rows(slot)  # What a row expects may have been mended.
        stored = runs.get(self._store, run)
        workspace = self._artifacts.as_left_by(stored, slot.request.settings.fixture)
        turns, wrote = stored.request["turns"], stored.wrote_files
        try:
            return await self._grade(
                run, slot, cases, _answer_in(stored, slot), turns, wrote, workspace, stored.refused
            )
        finally:
            self.live.end(run)
            workspace.discard()

    async def with_steady_graders(self, grade: Callable[[], Awaitable[Graded]]) -> Graded:
        """Grades again if a grader's file was rewritten meanwhile. Raises FileChanged."""
        while True:
            rewrites = self.grading_files.look()
            try:
                graded = await grade()
            except (OSError, InputError):
                if self.grading_files.vouches_for(rewrites):
                    raise
            else:
                if self.grading_files.vouches_for(rewrites):
                    return graded

    async def ask(
        self,
        run: int | None,
        runner: Runner,
        request: Request,
        seconds: float,
        is_verdict: Callable[[Reply], bool],
    ) -> Reply:
        """Makes a judge's call, once: asking again would give the run a second chance."""
        question = f"{self._batch} {run} {self._setup.specification.digests.request(request)}"
        ticket = Ticket(runner, request, "judge", run, runner.worst_case(request))
        if (known := runs.answer_to(self._store, question)) is not None:
            ticket.reply.text = known
            return ticket.reply
        workspace, answered = Workspace(), False
        try:
            await self.spender.send(ticket, workspace, self.live.stderr(run, "judge"), seconds)
            answered = is_verdict(ticket.reply)
        except RunError as error:
            self.fatal = error if error.fatal else self.fatal
            raise
        finally:
            with self._store.writing():
                self.spender.settle(ticket)
                if answered:
                    reply = self._secrets.hide(ticket.reply.text)
                    runs.keep_answer(self._store, question, reply)
            workspace.discard()
        return ticket.reply

    async def _send(self, run: int, ticket: Ticket, workspace: Workspace) -> RunError | None:
        began, stderr = time.monotonic(), self.live.stderr(run, "runner")
        state: State = "lost"
        error = None
        self.live.streaming[run] = ticket
        try:
            await self.spender.send(
                ticket, workspace, stderr, self._setup.scenario.experiment.timeout_s
            )
        except RunError as failure:
            state, error = "failed", failure
            # Only what is refused for free earns the patience that other inputs are tried with.
            error.about_input = error.about_input and ticket.reply.cost == 0
            stderr(f"{error}\n")
        finally:
            del self.live.streaming[run]
            if ticket.reply.whole:  # Even if a stop cut off what followed it.
                state = "replied"
            error = self._store_reply(
                run, ticket, workspace, state, error, time.monotonic() - began
            )
        if isinstance(error, _InDoubt):
            raise Abandoned
        return error

    def _store_reply(
        self,
        run: int,
        ticket: Ticket,
        workspace: Workspace,
        state: State,
        error: RunError | None,
        seconds: float,
    ) -> RunError | None:
        """Stores the reply and its bill. It never awaits, so no stop can come in between."""
        reply, secrets = ticket.reply, self._secrets
        details = {"tokens": reply.usage and asdict(reply.usage), "transcript": reply.transcript}
        try:
            details |= self._artifacts.keep(run, workspace, ticket.request.settings.fixture)
        except OSError as failure:
            state, error = "failed", RunError(f"Its files could not be kept: {os_cause(failure)}.")
        if not self.run_files.vouches_for(self._rewrites_at_start.pop(run)):
            state, error = "lost", self._in_doubt()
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
                error=error and secrets.hide(error.message),
                model=reply.model and secrets.hide(str(reply.model)),
                seconds=seconds,
                details=json.dumps(secrets.hide_in({k: v for k, v in details.items() if v})),
            )
        return error

    def _keep_rows(self, slot: Slot) -> None:
        """Stores the row that a run is on, so that views need not find it in the user's file."""
        for case in slot.cases:
            if row := case.row:
                expected = case.expected(case.values(slot.request.settings))
                values = self._secrets.hide_in([row.name, row.text, expected, dict(row.cells)])
                stored = input_rows.InputRow(case.verdict_name, slot.row or 0, *values)
                input_rows.keep(self._store, self._batch, slot.input, stored)

    def _as_left_by(self, run: int, slot: Slot) -> Workspace:
        return self._artifacts.as_left_by(runs.get(self._store, run), slot.request.settings.fixture)

    def _in_doubt(self) -> RunError:
        file = name_within(
            self._store.root, self._setup.scenario.in_checkout(self.run_files.culprit)
        )
        if not self.run_files.changed:
            self.spender.warnings["rewritten"] = (
                f"{file} was rewritten while runs were using it. It is as it was, but may have "
                "differed in between, so those runs do not count and others took their place."
            )
        return _InDoubt(f"This run does not count, because {file} was written while it ran.")

    async def _grade(
        self,
        run: int,
        slot: Slot,
        cases: Sequence[Case],
        reply: str,
        turns: Sequence[Turn],
        wrote_files: bool,
        workspace: Workspace,
        refused: bool,
    ) -> RunError | None:
        stderr_of = partial(self.live.stderr, run)
        reply = slot.runner.graded_text(reply)
        unused = [workspace]

        async def grade(case: Case) -> Grade:
            graders = self._setup.resources.graders(case)
            # A grader may write in the folder, which no later grading may see.
            workspace = unused.pop() if unused else self._as_left_by(run, slot)
            values = case.values(slot.request.settings)
            ask = partial(self.ask, run)
            output = Output(reply, turns, values, workspace, stderr_of(""), ask, refused)
            checks = await check_all(graders, output, case, wrote_files, stderr_of)
            hidden = [Check(**self._secrets.hide_in(asdict(check))) for check in checks]
            if any(grader.reads_folder for grader in graders):
                await asyncio.to_thread(workspace.discard)
            else:
                unused.append(workspace)
            return Grade(case.verdict_name, self._graders[case.verdict_name], hidden)

        grades = [await self.with_steady_graders(partial(grade, case)) for case in cases]
        with self._store.writing(durable=False):
            # A grader may have been edited in a file that it does not list.
            if any(runs.overturns(self._store, run, grade) for grade in grades):
                batches.update(self._store, self._batch, exploratory=True)
            runs.add_grades(self._store, self._batch, run, grades)
        for each in unused:
            each.discard()
        broken = [check for grade in grades for check in grade.checks if check.outcome == "error"]
        for check in broken:
            stderr_of(check.grader)(f"{check.detail}\n")
        return GraderError(f"`{broken[0].grader}`: {broken[0].detail}") if broken else None


def _answer_in(run: StoredRun, slot: Slot) -> str:
    """A stored reply without its inline thinking, which an older Workbench left in it."""
    if any(entry["type"] == "thinking" for entry in run.details.get("transcript", ())):
        return run.reply
    reply = Reply(cut=run.cut)
    reply.text = run.reply
    reply.set_thinking_aside(slot.request)
    return reply.text


class _InDoubt(RunError):
    """The run may have seen a file that the batch does not rest on. Its reply is kept, unused."""


class GraderError(RunError):
    """A grader broke. The reply is stored, so mending it and regrading recovers the run."""
