"""The steps of one run: each is answered from the recording, or reserved, sent and stored."""

from collections.abc import Mapping
from dataclasses import asdict, astuple, replace
from decimal import Decimal

from workbench.common import limits
from workbench.common.money import ZERO, Cap, usd
from workbench.common.secrets import Secrets
from workbench.engine.live import Live
from workbench.engine.resources import Slot
from workbench.engine.spender import NoRoom, Spender, StepTerms, Ticket
from workbench.runners.base import LimitReached, Reply, RunError, Runner, StepRequest
from workbench.sandbox.workspace import Workspace
from workbench.scenario.model import Request
from workbench.steps.replay import Replaying
from workbench.steps.step import Step
from workbench.store import ledger, steps
from workbench.store.database import Store
from workbench.store.steps import StepWriter
from workbench.wire.model import Json, ToolCall, Usage
from workbench.wire.reading import tools_offered
from workbench.wire.results import ToolResult, with_results
from workbench.wire.signed_thinking import without_signed_thinking
from workbench.wire.table import is_conversation


class AtTheCap(LimitReached):
    """A step did not fit under the cap. That says nothing about the arm, and stops the batch."""

    no_room: NoRoom


class RunSteps:
    def __init__(
        self,
        store: Store,
        spender: Spender,
        live: Live,
        secrets: Secrets,
        slot: Slot,
        seconds: float,
    ) -> None:
        self._store, self._spender, self._live, self._secrets = store, spender, live, secrets
        self._limit, self._seconds = Cap(slot.worst or None), seconds
        self._replaying = Replaying(slot.request.replay) if slot.request.replay else None
        self._common = slot.common_texts
        self._asked = self._embedded = 0
        self._made = self.replayed = 0
        self._ends_cut = False
        self.tools_called: set[str] = set()
        self._calls: dict[str, ToolCall] = {}  # By their ids.
        self.dropped_thinking = False
        self.least_reserved = ZERO  # What the dearest of its calls could not have done without.
        self._usage: Usage | None = None
        self._model: str | None = None
        self._tools: set[str] = set()

    def begin(self, run: int) -> None:
        self._run = run
        self._writer = StepWriter(self._store, run, self._secrets.hide_in, self._common)
        self._stderr = self._live.stderr(run, "runner")

    @property
    def spent(self) -> Decimal:
        return ledger.committed_in_run(self._store, self._run).cost

    @property
    def unlike_recording(self) -> int:
        """The recorded steps that were given to calls which were not much like them."""
        return self._replaying.unlike if self._replaying else 0

    @property
    def unmatched(self) -> str | None:
        """Why the run is no faithful replay of its recording, if it has one."""
        return self._replaying.unmatched if self._replaying else None

    @property
    def unheard(self) -> Json | None:
        """What it put to its recording in place of the model, as its details keep that."""
        return asdict(self._replaying.unheard) if self._replaying else None

    def with_results(self, body: Json, results: Mapping[str, str]) -> tuple[Json, set[str]]:
        replaced: set[str] = set()

        def told(result: ToolResult) -> ToolResult | None:
            recorded = self._replaying.recorded(result) if self._replaying else None
            if result.call.name not in results:
                return recorded
            replaced.add(result.call.name)
            return result.saying(results[result.call.name])

        if self._replaying or results:
            body = with_results(body, told, self._calls)
        return body, replaced

    def add_up(self, reply: Reply) -> None:
        """Gives the run's own reply the totals of its steps."""
        reply.steps, reply.usage = self._made or reply.steps or 0, self._usage or reply.usage
        reply.model = self._model or reply.model
        reply.tools_offered |= self._tools
        reply.cut |= self._ends_cut  # A program passes on a cut reply as if it were whole.

    async def make(self, runner: Runner, request: Request, asked: StepRequest) -> Step:
        if not is_conversation(asked.api):
            return await self._embed(runner, request, asked)
        self._asked += 1
        if self._asked > limits.STEPS:
            raise LimitReached(
                f"The run passed the limit of {limits.STEPS:,} steps. It may be in a loop."
            )
        self._tools.update(tools_offered(asked.body))
        wordings = filter(None, (asked.body, asked.as_written))
        if self._replaying and (recorded := self._replaying.answer(asked.api, *wordings)):
            step = self._replay(recorded, asked)
        else:
            step = await self._send(runner, request, asked)
            if self._replaying:
                self._replaying.made_live(step)
        self._calls |= {call.id: call for call in step.tool_calls}
        self._ends_cut = step.cut
        self.tools_called.update(call.name for call in step.tool_calls)
        return step

    async def _embed(self, runner: Runner, request: Request, asked: StepRequest) -> Step:
        self._embedded += 1
        if self._embedded > limits.EMBEDDINGS:
            raise LimitReached(
                f"The run passed the limit of {limits.EMBEDDINGS:,} calls for embeddings. Send "
                "many texts in one call."
            )
        if not (self._replaying and (recorded := self._replaying.vectors.answer(asked.body))):
            return await self._send(runner, request, asked)
        step = replace(recorded, tokens={}, cost=ZERO, seconds=0.0, replayed=True)
        with self._store.writing(durable=False):
            self._writer.end(self._writer.start(step.api, asked.body), step)
        return step

    def _replay(self, recorded: Step, asked: StepRequest) -> Step:
        self._made += 1
        self.replayed += 1
        # A fix would break the signature. It goes from every arm, so that all are treated alike.
        response = without_signed_thinking(recorded.response)
        self.dropped_thinking |= response != recorded.response
        step = replace(
            recorded,
            number=self._made,
            api=asked.api,
            request=asked.body,
            response=response if recorded.api == asked.api else None,
            tokens={},
            cost=ZERO,
            seconds=0.0,
            replayed=True,
        )
        if step.differs:
            self._stderr(
                f"Step {step.number} asked something else than the recording's step "
                f"{recorded.number} did, and got its answer all the same.\n"
            )
        with self._store.writing(durable=False):
            self._writer.end(self._writer.start(step.api, step.request), step)
        return step

    async def _send(self, runner: Runner, request: Request, asked: StepRequest) -> Step:
        stored: list[int] = []  # The step's id, once it has a reservation.

        def store_it(call: int) -> None:
            if not stored:
                stored.append(self._writer.start(asked.api, asked.body))
            self._writer.charge_to(stored[0], call)

        ticket = Ticket(runner, request, "run", self._run, ZERO)
        ticket.step = StepTerms(self._limit, store_it)
        error: str | None = "It was cut off."
        try:
            with self._live.showing(self._run, ticket):
                await self._spender.send(ticket, Workspace(), self._stderr, self._seconds)
        except NoRoom as no_room:
            self._asked -= 1  # It may be asked again, with a shorter reply.
            name = f"Step {self._made + 1}" if is_conversation(asked.api) else "An embedding"
            refusal = _limit_reached(no_room, name, runner.notional)
            refusal.room = no_room.room
            raise refusal from None
        except RunError as failure:
            error = self._secrets.in_errors.hide(failure.message)
            # Making the whole run again would pay for its earlier steps twice.
            failure.retry = False
            raise
        finally:
            step = self._as_step(asked, ticket.reply, None if ticket.reply.whole else error)
            if stored:
                self.least_reserved = max(self.least_reserved, asked.least or ticket.amount)
                self._end(stored[0], ticket, step)
        return step

    def _end(self, step_id: int, ticket: Ticket, step: Step) -> None:
        reply = ticket.reply
        with self._store.writing(durable=False):
            self._spender.settle(ticket)
            # A request that was turned away is no step: its retry takes its number.
            if step.error and reply.cost == 0 and not reply.has_begun:
                self._writer.drop(step_id)
                return
            self._writer.end(step_id, step)
        if is_conversation(step.api):
            self._made += 1
            self._model = reply.model or self._model
        if reply.usage:
            counts = zip(astuple(self._usage or Usage()), astuple(reply.usage), strict=True)
            self._usage = Usage(*map(sum, counts))

    def _as_step(self, asked: StepRequest, reply: Reply, error: str | None) -> Step:
        return Step(
            self._made + 1,
            asked.api,
            asked.body,
            reply.said,
            tuple(reply.tool_calls),
            reply.thinking,
            reply.response,
            reply.model and str(reply.model),
            reply.cut,
            reply.refused,
            error,
            asdict(reply.usage) if reply.usage else {},
            reply.cost,
            reply.seconds,
        )


def _limit_reached(no_room: NoRoom, name: str, notional: bool) -> LimitReached:
    cap, left = no_room.limit.cap.usd or ZERO, no_room.limit.left
    refused = f"{name} was refused: it may cost {usd(no_room.needed, notional)}, and"
    if no_room.limit.whose == "run":
        return LimitReached(
            f"{refused} {usd(left)} of the run's `max_run_usd` of {usd(cap)} is left. Raise "
            "`max_run_usd`."
        )
    error = AtTheCap(f"{refused} {usd(left)} of the cap of {usd(cap)} (`budget_usd`) is left.")
    error.no_room, error.fatal = no_room, True
    return error


class Allowances:
    """Keeps a run of several steps from starting when it is unlikely to have the money to finish.

    Such a run reserves each call as it comes, so nothing in the ledger stands for its later steps.
    """

    def __init__(self, store: Store, batch: int) -> None:
        self._store, self._batch = store, batch
        self._most_needed: dict[str, Decimal | None] = {}  # By arm.
        self._in_flight: dict[int, Slot] = {}

    def room_for(self, slot: Slot) -> Decimal:
        """What must be left under the cap for this run to start, beside those in flight."""
        others = sum(map(self._expected, self._in_flight.values()), ZERO)
        if not (self._in_flight or self._seen(slot) is not None):
            return ZERO  # Its limit may be far above what it takes, which only a run can show.
        return others + self._expected(slot)

    def started(self, run: int, slot: Slot) -> None:
        self._in_flight[run] = slot

    def ended(self, run: int) -> None:
        if slot := self._in_flight.pop(run, None):
            known = (self._seen(slot), steps.most_needed(self._store, self._batch, slot.arm, run))
            self._most_needed[slot.arm] = max((x for x in known if x is not None), default=None)

    def _expected(self, slot: Slot) -> Decimal:
        seen = self._seen(slot)
        return slot.worst if seen is None else min(seen, slot.worst or seen)

    def _seen(self, slot: Slot) -> Decimal | None:
        if slot.arm not in self._most_needed:
            self._most_needed[slot.arm] = steps.most_needed(self._store, self._batch, slot.arm)
        return self._most_needed[slot.arm]
