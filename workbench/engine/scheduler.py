"""Keeps runs in flight until the strategy needs no more, or the cap, errors or a person stop it."""

import asyncio
import time
import traceback
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from typing import Any

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.next_steps import Advice
from workbench.common.text import count, explained, one_line
from workbench.engine import doubts, stop_messages, stored_baseline
from workbench.engine.capacity import runs_at_once
from workbench.engine.file_watch import FileChanged
from workbench.engine.grading import GraderError
from workbench.engine.health import Health, SlowRuns, without_its_quote
from workbench.engine.resources import Slot
from workbench.engine.run_steps import AtTheCap
from workbench.engine.setup import Setup
from workbench.engine.spender import Abandoned, NoRoom
from workbench.engine.strategy import SENDING_S, Strategy
from workbench.engine.void_tests import VoidWatch
from workbench.engine.worker import Worker
from workbench.evidence.design import Stop
from workbench.runners.base import RunError
from workbench.store import batches, ledger
from workbench.store.batches import Batch, StopRequest, StoredResult
from workbench.store.database import Store, StoreError

_TICK_S = 0.1
# A reply that is nearly whole is worth a moment more: it has been paid for.
_GRACE_S = 2.0
_PUBLISH_S = 0.25
# The result of thousands of cases is slow to write, so it is written less often.
_PUBLISHING_SHARE = 0.03


class Scheduler:
    def __init__(
        self,
        store: Store,
        batch: Batch,
        setup: Setup,
        strategy: Strategy,
        doubts_before: Sequence[Doubt],
        *,
        new_runs: bool = True,
    ) -> None:
        self._store, self._batch, self._setup, self._strategy = store, batch, setup, strategy
        self._new_runs = new_runs
        self._concurrency = runs_at_once(setup)
        self._worker = Worker(store, batch, setup)
        self._health = Health(slot.input for slot in setup.resources.slots.values())
        self._void = VoidWatch(store, setup, batch.id)
        self._tasks: dict[asyncio.Task[RunError | None], Slot] = {}
        self._slow_runs = SlowRuns()
        self._doubts_before = doubts_before
        self._no_room: NoRoom | None = None
        self._fatal: RunError | None = None
        self._arm_that_broke: str | None = None
        self._errors: dict[str, RunError] = {}  # The latest of each arm.
        self._held_up: str | None = None  # An arm whose next run was refused for its errors.
        self._dropped: list[str] = []  # The arms that the strategy went on without.
        self._interrupted = self._its_turn = self._store_deleted = False
        self._publish_at = 0.0

    def share_seats(self, seats: asyncio.Semaphore) -> None:
        """Makes each call wait for one of these, which other batches take too."""
        self._worker.spender.seats = seats

    async def run(self, my_turn: Callable[[], bool] = lambda: True) -> Stop:
        """Runs the batch once it is its turn, stores the result, and returns why it stopped."""
        work = asyncio.create_task(self._work(my_turn))
        try:
            await self._watch(work)
        finally:
            await self._cut_off(work)
        if not work.cancelled():
            work.result()
        self._worker.live.progress = ""
        self._worker.live.end(None)
        self._worker.live.flush()
        with self._store.writing():
            ledger.write_off(self._store, self._batch.id)
        self._strategy.update()
        result = self._strategy.result(final=True)
        stop, result.stop_advice = self._ending(result)
        result.doubts += [
            *self._doubts_before,
            *self._worker.spender.doubts.values(),
            *self._throttled(),
            *dict.fromkeys(x for each in self._setup.resources.all_runners for x in each.doubts),
            *doubts.after(self._store, self._setup, self._strategy.runs, result),
            *await stored_baseline.after(self._setup, self._strategy.runs, result),
        ]
        if stop == "decided" and any(doubt.voids for doubt in result.doubts):
            batch = batches.get(self._store, self._batch.id)
            result.stop_advice = stop_messages.void_at_its_end(batch)
        self._store_result(result, final=True)
        if not self._new_runs and not self._halted:
            batches.update(self._store, self._batch.id, stop_before_regrade=None)
        return stop

    async def _watch(self, work: asyncio.Task[None]) -> None:
        """Flushes live output, watches the files, and obeys a request to stop."""
        cut_at = None
        while not (await asyncio.wait([work], timeout=_TICK_S))[0]:
            self._worker.live.flush()
            if self._its_turn:
                self._poll_files()
            if request := self._look_for_a_stop():
                if request == "now":
                    cut_at = cut_at or time.monotonic() + _GRACE_S
                if not self._tasks or (cut_at and time.monotonic() >= cut_at):
                    return

    def _look_for_a_stop(self) -> StopRequest | None:
        if request := batches.stop_requested(self._store, self._batch.id):
            self._interrupted = self._worker.spender.stopping = True
        return request

    def _poll_files(self) -> None:
        if self._new_runs:
            self._worker.run_files.poll()
        self._worker.grading_files.poll()
        self._store_deleted = self._store.deleted
        self._worker.spender.stopping = self._halted

    async def _work(self, my_turn: Callable[[], bool]) -> None:
        live = self._worker.live
        while not my_turn():
            live.progress = "Queued"
            await asyncio.sleep(2 * _TICK_S)
        batches.update(self._store, self._batch.id, started=time.time())
        self._its_turn = True
        self._poll_files()  # They may have changed while it was queued.
        resources = self._setup.resources
        runners = resources.all_runners if self._new_runs else resources.judges
        async with AsyncExitStack() as opened:
            try:
                for runner in runners:
                    await runner.open(lambda text: setattr(live, "progress", text))
                    opened.push_async_callback(runner.close)
                opened.push_async_callback(self._cut_off)
                if self._new_runs and self._strategy.starts_unprepared:
                    await self._start_first_runs()
                await self._strategy.prepare(self._worker)
            except Exception as error:
                self._halt_on(error)
                if self._tasks:  # They are paid for.
                    await asyncio.wait(self._tasks)
            else:
                live.progress = ""
                await self._grade_stored()
                await self._run_new()

    async def _start_first_runs(self) -> None:
        self._fill()
        self._worker.sync()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=SENDING_S, return_when="FIRST_COMPLETED")

    async def _grade_stored(self) -> None:
        if not (stored := self._strategy.to_grade()):
            return
        for run, slot, cases in stored:
            while len(self._tasks) >= self._concurrency:
                await self._collect()
            if self._halted:
                break
            self._launch(run.id, slot, self._worker.grade_stored(run.id, slot, cases))
        while self._tasks:
            await self._collect()

    async def _run_new(self) -> None:
        while self._new_runs:
            self._publish()
            waiting = self._fill()
            self._worker.sync()
            room = len(self._tasks) < self._concurrency
            self._worker.live.progress = self._slow_runs.sentence(room_for_more=room)
            if self._tasks:
                await self._collect()
            elif waiting:
                await asyncio.sleep(_TICK_S / 2)
            elif self._halted or self._void.is_void or not self._gets_past_errors():
                return

    def _gets_past_errors(self) -> bool:
        """Tries another input or, failing that, goes on without the arm that holds the rest up."""
        return self._health.probe() or self._drop(self._held_up)

    def _allows(self, slot: Slot) -> bool:
        if not (is_allowed := self._health.allows(slot)):
            self._held_up = slot.arm
        return is_allowed

    def _drop(self, arm: str | None) -> bool:
        """Asks the strategy to go on without a broken arm. A broken grader is no arm's fault."""
        if arm not in self._errors or isinstance(self._errors[arm], GraderError):
            return False
        if goes_on := self._strategy.goes_on_without(arm):
            self._dropped.append(arm)
        return goes_on

    def _fill(self) -> bool:
        """Starts what it can. Returns whether a run waits for room, a pause or a rival."""
        self._look_for_a_stop()  # Quick runs would otherwise go on starting until the next tick.
        if self._void.is_void:  # A run in flight may yet show that it is not.
            return False
        self._held_up = None
        while len(self._tasks) < self._concurrency and not self._halted:
            if not (slot := self._strategy.next(self._allows)):
                return self._strategy.waits
            if slot.origin:
                self._strategy.started(slot)
                copy = self._worker.start_copy(slot)
                self._launch(copy, slot, self._worker.share(slot, copy))
                continue
            if self._worker.spender.must_wait(slot.runner):
                return True
            if slot.runner.runs_alone and any(x.runner.runs_alone for x in self._tasks.values()):
                return True
            try:
                ticket = self._worker.start(slot)
            except NoRoom as no_room:
                if self._tasks or no_room.may_pass:
                    return True
                self._no_room = no_room
                break
            except FileChanged:
                break
            self._strategy.started(slot)
            assert ticket.run is not None
            self._launch(ticket.run, slot, self._worker.perform(slot, ticket))
        return False

    def _launch(self, run: int, slot: Slot, work: Coroutine[Any, Any, RunError | None]) -> None:
        self._health.started(slot)
        task = asyncio.create_task(work)
        self._tasks[task] = slot
        self._slow_runs.follow(run, slot, task)

    async def _collect(self) -> None:
        done, _ = await asyncio.wait(self._tasks, timeout=_TICK_S, return_when="FIRST_COMPLETED")
        for task in done:
            slot, error = self._tasks.pop(task), None
            try:
                error = task.result()
            except Exception as raised:
                self._halt_on(raised, held_back=slot.held_back)
                self._health.abandoned(slot)
            else:
                self._health.ended(slot, error)
                if not error:
                    self._void.graded(slot)
            if isinstance(error, AtTheCap):
                self._no_room, error = error.no_room, None
            if error and not self._fatal:
                self._arm_that_broke = slot.arm
            if error and slot.held_back:
                error = without_its_quote(error)
            if error:
                self._errors[slot.arm] = error
            self._fatal = self._fatal or self._worker.grading.fatal
            if error and error.fatal and not (self._fatal or self._drop(slot.arm)):
                self._fatal = error
        self._fatal = self._fatal or self._worker.spender.halt
        self._worker.spender.stopping = self._halted
        if done:
            self._strategy.update()

    def _halt_on(self, raised: Exception, *, held_back: bool = False) -> None:
        """Notes why a piece of work had no outcome. Runs in flight are paid for, so they go on."""
        match raised:
            case StoreError():
                raise raised  # Nothing more can be stored.
            case Abandoned() | FileChanged():
                pass  # What caused it is known already.
            case NoRoom():
                self._no_room = raised
            case RunError():
                self._fatal = self._fatal or (without_its_quote(raised) if held_back else raised)
            case _ if not self._fatal:
                say = self._worker.live.stderr(None, "workbench")
                if isinstance(raised, OSError | InputError):
                    self._fatal = RunError(explained(raised))
                    say(f"{self._fatal} Mend that, then run `workbench resume`.\n")
                elif held_back:  # An exception's text may quote the row, and its frames cannot.
                    self._fatal = RunError(f"Workbench itself broke: {type(raised).__name__}")
                    say("".join(traceback.format_tb(raised.__traceback__)))
                else:
                    self._fatal = RunError(f"Workbench itself broke: {one_line(repr(raised))}")
                    say("".join(traceback.format_exception(raised)))

    async def _cut_off(self, *also: asyncio.Task[None]) -> None:
        """Cancels every run and waits for it, so that none outlives its runner."""
        for task in (*also, *self._tasks):
            task.cancel()
        await asyncio.gather(*also, *self._tasks, return_exceptions=True)

    @property
    def _halted(self) -> bool:
        causes = (self._interrupted, self._fatal, self._no_room, self._changed, self._store_deleted)
        return any(causes)

    @property
    def _changed(self) -> FileChanged | None:
        return self._worker.changed_file

    def _throttled(self) -> list[Doubt]:
        wanted = self._setup.concurrency
        if self._concurrency == wanted:
            return []
        return [
            Doubt(
                "throttled",
                f"The limit on open files left room for {count(self._concurrency, 'run')} at a "
                f"time, not {wanted}. Raise it with `ulimit -n` to go faster.",
            )
        ]

    def _publish(self) -> None:
        if time.monotonic() > self._publish_at and not self._interrupted:
            began = time.thread_time()
            with self._store.writing(durable=False):
                self._store_result(self._strategy.result(final=False), final=False)
            took = time.thread_time() - began
            self._publish_at = time.monotonic() + max(_PUBLISH_S, took / _PUBLISHING_SHARE)

    def _store_result(self, result: StoredResult, *, final: bool) -> None:
        details = self._strategy.details(final=final)
        batches.update(self._store, self._batch.id, result=result, details=details)

    def _ending(self, result: StoredResult) -> tuple[Stop, Advice]:
        halted_early = self._halted and not self._new_runs
        if (ending := self._strategy.ending) and not halted_early:
            stop, why = ending
            return stop, Advice(why)
        batch = batches.get(self._store, self._batch.id)
        if self._interrupted:
            return "interrupted", stop_messages.interrupted(batch)
        if self._changed and self._store.moved:
            return "errors", stop_messages.on_a_moved_folder(batch, self._store.folder.parent)
        if self._changed:
            return "errors", stop_messages.on_a_changed_file(batch, self._setup, self._changed)
        if self._store_deleted:
            return "errors", stop_messages.on_a_deleted_store(batch)
        if self._void.is_void and self._new_runs and not self._fatal:
            return "errors", stop_messages.on_a_void_test(batch)
        if self._no_room and not self._fatal:
            return "budget", stop_messages.at_the_cap(
                batch, self._setup, self._no_room, result.runs_left
            )
        error, arm = self._fatal or self._health.error_to_show, self._arm_that_broke
        if self._dropped and not self._fatal:
            error, arm = self._errors[self._dropped[0]], self._dropped[0]
        if error:
            secrets = self._setup.resources.secrets
            return "errors", stop_messages.on_errors(batch, error, secrets, arm)
        # Only a regrade gets here: its stored runs are too few for today's graders.
        earlier = self._batch.stop_before_regrade
        if earlier in ("finished", "decided"):
            return "finished", stop_messages.too_few_stored(batch)
        return "budget" if earlier == "budget" else "errors", stop_messages.too_few_stored(batch)
