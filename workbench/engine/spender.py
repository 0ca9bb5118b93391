"""Every paid call goes through here: reserved under the cap, sent, retried and settled."""

import asyncio
import random
import time
import traceback
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from decimal import Decimal

from workbench.common.doubts import Doubt, DoubtKind
from workbench.common.money import ZERO, Cap, Spend, usd
from workbench.common.text import one_line
from workbench.engine.budget import Caps, Limit
from workbench.runners.base import (
    Call,
    Reply,
    RunError,
    Runner,
    Steps,
    before_sending,
    could_not_start,
)
from workbench.sandbox.process import Sink
from workbench.sandbox.workspace import Workspace
from workbench.scenario.model import Request, Scenario
from workbench.store import ledger
from workbench.store.batches import Batch
from workbench.store.database import Store

_POLL_S = 0.05
# Being told to slow down is no failure, so it is borne for longer.
_THROTTLED_RETRIES = 3

_TICKS = 20


@dataclass
class NoRoom(Exception):
    """A call does not fit under a cap."""

    limit: Limit
    needed: Decimal
    in_runs: bool  # It is the cap in runs, not the one in dollars.
    others: Sequence[Limit] = ()  # The other caps that the call comes under.

    @property
    def room(self) -> Decimal:
        """What the cap leaves if the calls in flight cost nothing."""
        return self.limit.cap.left(Spend(cost=self.limit.spend.cost))

    @property
    def may_pass(self) -> bool:
        """Whether calls in flight could settle below their reservations and make room."""
        return not self.in_runs and self.needed <= self.room


class Abandoned(Exception):
    """The batch is stopping, so a call that was not yet sent never will be."""


@dataclass(eq=False)
class Ticket:
    """One request, across its retries."""

    runner: Runner
    request: Request
    purpose: ledger.Purpose
    run: int | None
    amount: Decimal
    call: int | None = None  # The reservation that is not yet settled.
    reply: Reply = field(default_factory=lambda: Reply(cost=ZERO))
    # For a run of several calls. It reserves nothing itself, since each step has a ticket.
    steps: Steps | None = None
    step: "StepTerms | None" = None  # For one of those steps.

    @property
    def kind(self) -> tuple[int, str]:
        """Calls of one kind are expected to cost alike."""
        return id(self.runner.payer), "step" if self.step else self.purpose

    @property
    def starts_run(self) -> bool:
        """Whether a batch that is stopping can still do without it."""
        return self.purpose == "run" and not self.step


@dataclass(frozen=True)
class StepTerms:
    run_limit: Cap
    # Stores the step. It is given the call's id, in the transaction that reserves it.
    on_reserved: Callable[[int], None]


class Spender:
    def __init__(self, store: Store, batch: Batch, caps: Caps, scenario: Scenario | None) -> None:
        """With no scenario, it makes only calls that start no program."""
        self._store, self._batch, self._caps = store, batch, caps
        self._isolate = bool(scenario and scenario.experiment.isolate)
        self._checkout = scenario.checkout if scenario else None
        self._highest_bill: dict[tuple[int, str], Decimal] = {}
        self._earlier_bill: dict[str, Decimal] = {}  # Of a step or a judge, whoever was paid.
        self._paused_until = 0.0
        self._unsettled: Counter[int] = Counter()  # Calls, by the id of their payer.
        self._unreserved_bill = ledger.highest_unreserved_bill(store, batch.account)
        self.stopping = False
        # The batches of a race share these, so that together they keep to one `concurrency`.
        self.seats: AbstractAsyncContextManager[object] = nullcontext()
        # Set by a good reply which shows that no more calls should be sent.
        self.halt: RunError | None = None
        self.doubts: dict[DoubtKind, Doubt] = {}  # The latest of each kind.

    @property
    def paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def recall_bills(self, runners: Mapping[str, Runner], inputs: Sequence[str]) -> None:
        """Has calls reserve what earlier ones on these inputs were billed above their worst case.

        An input's digest covers `max_run_usd`, so a batch with another one starts afresh.
        """
        account = self._batch.account
        for arm, kind, bill in ledger.bills_above_reservations(self._store, account, inputs):
            if kind != "run":
                self._earlier_bill[kind] = max(bill, self._earlier_bill.get(kind, ZERO))
            elif arm in runners:
                key = id(runners[arm].payer), kind
                self._highest_bill[key] = max(bill, self._highest_bill.get(key, ZERO))

    def must_wait(self, runner: Runner) -> bool:
        """Whether a new call must wait: for a pause to end, or for a call to show its price."""
        in_doubt = runner.price_in_doubt and self._unsettled[id(runner.payer)] > 0
        return self.paused or (in_doubt and self._caps.any_in_dollars)

    def reserve(
        self, ticket: Ticket, start_run: Callable[[], int] | None = None, headroom: Decimal = ZERO
    ) -> None:
        """Reserves the call's worst case, or raises NoRoom. `headroom` must fit too, unreserved."""
        self._caps.refresh()
        try:
            self._reserve(ticket, start_run, headroom)
        except NoRoom:
            # A dead process's reservations will never settle, so nothing should wait for them.
            ledger.write_off_dead(self._store)
            self._reserve(ticket, start_run, headroom)

    async def send(
        self, ticket: Ticket, workspace: Workspace, stderr: Sink, seconds: float
    ) -> None:
        """Makes the call, with its retries. The caller settles the last attempt.

        Raises RunError, NoRoom or Abandoned.
        """
        attempt = 0
        while True:
            await self._wait_for_turn(ticket)
            try:
                async with nullcontext() if ticket.step else self.seats:  # Its run has a seat.
                    if self._cancels(ticket):
                        raise Abandoned
                    ticket.reply = Reply()
                    call = Call(
                        ticket.request,
                        ticket.reply,
                        workspace,
                        stderr,
                        self._isolate,
                        ticket.steps,
                        self._checkout,
                    )
                    return await _attempt(ticket.runner, call, seconds)
            except RunError as error:
                throttled = error.pause_s is not None
                retries = ticket.request.settings.retries
                retries *= _THROTTLED_RETRIES if throttled else 1
                if not error.retry or attempt >= retries:
                    raise
                wait = error.pause_s or min(8, 0.5 * 2**attempt) * random.uniform(0.75, 1)
                stderr(f"{error} Trying again in {wait:.1f} s.\n")
            with self._store.writing():
                self.settle(ticket)
            if not ticket.step:
                workspace.discard()
            attempt += 1
            if throttled:
                self._paused_until = max(self._paused_until, time.monotonic() + wait)
            else:
                await asyncio.sleep(wait)

    def settle(self, ticket: Ticket) -> None:
        """Replaces the reservation with the bill. Call it inside a transaction."""
        if ticket.call is None:
            return
        reply = ticket.reply
        # A runner may learn only from a call that its dollars are real.
        notional = ticket.runner.notional
        if_unknown = reply.cost_at_most or reply.cost_at_least
        ledger.settle(self._store, ticket.call, reply.cost, if_unknown, notional)
        ticket.call = None
        if not ticket.steps:
            self._unsettled[id(ticket.runner.payer)] -= 1
        if reply.halt:
            self.halt = RunError(reply.halt, fatal=True)
            self.doubts["halted"] = Doubt("halted", reply.halt)
        bill = reply.cost or reply.cost_at_least or ZERO
        if bill > self._amount(ticket):
            self._highest_bill[ticket.kind] = bill
            if not ticket.amount:  # A runner that has yet to make a call may use the same server.
                self._unreserved_bill = max(self._unreserved_bill, bill)
            self.doubts["billed_above_worst_case"] = Doubt(
                "billed_above_worst_case",
                f"A call was billed {usd(bill)}, above its worst case of {usd(ticket.amount)}. "
                "The cap holds only if `price`, `max_tokens` and `max_run_usd` are true.",
            )

    def _cancels(self, ticket: Ticket) -> bool:
        """Whether the batch began to stop while this run of a race waited for its seat."""
        return self.stopping and ticket.starts_run and bool(self._batch.race)

    async def _wait_for_turn(self, ticket: Ticket) -> None:
        while self.paused or ticket.call is None:
            if self.stopping and (ticket.starts_run or (self.paused and not ticket.step)):
                raise Abandoned
            try:
                if not self.must_wait(ticket.runner):
                    self.reserve(ticket)
                    return
            except NoRoom as no_room:
                if not no_room.may_pass:
                    raise
            await asyncio.sleep(_POLL_S)

    def _reserve(
        self, ticket: Ticket, start_run: Callable[[], int] | None, headroom: Decimal
    ) -> None:
        if not ticket.steps:
            # Earlier replies may have shown that calls cost more than was planned for.
            ticket.amount = max(ticket.amount, ticket.runner.worst_case(ticket.request))
            if ticket.runner.price_in_doubt and not ticket.amount:
                ticket.amount = self._unreserved_bill
        store, amount = self._store, self._amount(ticket)
        # The scheduler flushes the runs that it starts together, before any of them is sent.
        with store.writing(durable=not start_run):
            if ticket.step and ticket.run:
                in_run = ledger.committed_in_run(store, ticket.run)
                _check([Limit("run", ticket.step.run_limit, in_run)], amount, False)
            _check(self._caps.limits(), amount + headroom, bool(start_run))
            run = start_run() if start_run else ticket.run
            notional = ticket.runner.notional
            call = ledger.reserve(store, self._batch.id, run, ticket.purpose, amount, notional)
            if ticket.step:
                ticket.step.on_reserved(call)
        ticket.run, ticket.call, ticket.reply = run, call, Reply(cost=ZERO)
        if not ticket.steps:
            self._unsettled[id(ticket.runner.payer)] += 1

    def _amount(self, ticket: Ticket) -> Decimal:
        earlier = self._earlier_bill.get(ticket.kind[1], ZERO) if ticket.amount else ZERO
        return max(ticket.amount, earlier, self._highest_bill.get(ticket.kind, ZERO))


async def _attempt(runner: Runner, call: Call, seconds: float) -> None:
    """Makes one attempt at a call. Raises RunError."""
    try:
        if runner.runs_program and call.request.settings.fixture:
            # Copying a large fixture is our work, and so no part of the call's time.
            with before_sending(call.reply):
                await asyncio.to_thread(lambda: call.workspace.folder)
            call.reply.cost = None
        began = time.monotonic()
        try:
            async with own_timeout(seconds):
                await runner.run(call)
        finally:
            call.reply.seconds = time.monotonic() - began - call.reply.waited
        call.reply.whole = True
    except TimeoutError:
        if not call.reply.whole:
            raise RunError(f"No whole reply within {seconds:g} s. Raise `timeout_s`.") from None
    except OSError as error:
        raise could_not_start(error) from None
    except RunError:
        raise
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise  # The batch is being stopped.
        if not call.reply.whole:
            call.stderr("".join(traceback.format_exception(error)))
            raise RunError(f"The runner itself broke: {one_line(repr(error))}.") from None
    finally:
        if call.reply.whole:
            call.reply.set_thinking_aside(call.request)


def _check(limits: Sequence[Limit], needed: Decimal, new_run: bool) -> None:
    """Raises NoRoom for the tightest of the caps that a call does not fit under."""
    for limit in sorted(limits, key=lambda each: each.left):
        cap = limit.cap
        in_runs = new_run and cap.runs is not None and limit.spend.runs >= cap.runs
        if in_runs or needed > limit.left:
            raise NoRoom(limit, needed, in_runs, [each for each in limits if each is not limit])


@asynccontextmanager
async def own_timeout(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but it hardly counts the time in which the event loop is held up.

    A reply may be waiting whole in its socket while another run's files are copied or graded. So
    the time is counted in ticks, and a tick that ends late still counts as only one.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def count_down(ticks_left: int) -> None:
        nonlocal timer
        if ticks_left:
            timer = loop.call_later(seconds / _TICKS, count_down, ticks_left - 1)
        else:
            deadline.reschedule(0)

    async with asyncio.timeout(None) as deadline:
        timer = loop.call_later(seconds / _TICKS, count_down, _TICKS - 1)
        try:
            yield
        finally:
            timer.cancel()
