"""Makes a recorded program's calls: each is reserved, sent, logged, and only then answered."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime

import httpx
from aiohttp import web

from workbench.common.money import ZERO, usd
from workbench.common.places import NOTEBOOK
from workbench.common.secrets import Secrets
from workbench.common.text import os_cause, shown
from workbench.engine.spender import NoRoom, Spender, Ticket
from workbench.importers.logs.credentials import Credentials, with_its_query_hidden
from workbench.investigation.record.conversations import Conversations
from workbench.investigation.record.log_file import LogFile
from workbench.runners.base import LimitReached, RunError, Runner, StepRequest
from workbench.runners.gateway.relay import Delivery, Relay, error_answer
from workbench.runners.gateway.server import Visit
from workbench.sandbox.workspace import Workspace
from workbench.scenario.model import Request
from workbench.steps.step import Step
from workbench.store.database import Store
from workbench.wire.assembler import WRONG_FORMAT, StreamError
from workbench.wire.dialect import Dialect, Event
from workbench.wire.model import Json
from workbench.wire.results import ToolResult, with_results
from workbench.wire.table import DIALECTS


class OpenEndedVisit(Visit):
    """The use of the gateway by a program that goes on when one of its calls is refused."""

    def end(self, error: RunError, status: int) -> web.Response:
        assert isinstance(self._call.steps, LoggedCalls)
        self._call.steps.refused += 1
        self._call.stderr(error.message)
        return error_answer(status, error.message)

    def _note_times(self, came: float, step: Step) -> None:
        """Notes nothing: a recorded program is not timed."""


class _WithheldEnding(Delivery):
    """Passes an answer on as it arrives, but holds back its end until `release`."""

    def __init__(self, delivery: Delivery, dialect: Dialect) -> None:
        self._delivery, self._assembler = delivery, dialect.assembler(lambda *_: None)
        self._held: list[Event] = []
        self._is_finished = False

    async def begin(self, response: httpx.Response) -> None:
        await self._delivery.begin(response)

    async def hear(self, event: Event) -> None:
        with suppress(StreamError, *WRONG_FORMAT):  # The reader reports it.
            self._assembler.read(event.data)
        if self._held or self._assembler.is_whole or self._assembler.saw_last_event:
            self._held.append(event)
        else:
            await self._delivery.hear(event)

    async def finish(self) -> None:
        self._is_finished = True

    async def release(self) -> None:
        for event in self._held:
            await self._delivery.hear(event)
        if self._is_finished:
            await self._delivery.finish()


class LoggedCalls:
    """The `Steps` of a program that is recorded."""

    spent = ZERO  # It is no run, so it has no cost of its own to report.
    replayed = 0

    def __init__(
        self,
        store: Store,
        spender: Spender,
        log: LogFile,
        secrets: Secrets,
        seconds: float,
        say: Callable[[str], None],
    ) -> None:
        self._store, self._spender, self._log, self._secrets = store, spender, log, secrets
        self._seconds, self._say = seconds, say
        self._conversations = Conversations()
        self.logged = self.refused = 0

    def with_results(self, body: Json, results: Mapping[str, str]) -> tuple[Json, set[str]]:
        def told(result: ToolResult) -> ToolResult | None:
            name = result.call.name
            return result.saying(results[name]) if name in results else None

        return with_results(body, told, {}) if results else body, set()

    async def make(self, runner: Runner, request: Request, asked: StepRequest) -> Step:
        assert isinstance(runner, Relay)
        if halt := self._spender.halt:
            raise LimitReached(halt.message)
        credentials = Credentials(asked.body, self._secrets)
        line = {
            "at": datetime.now(UTC).isoformat(),
            "api": asked.api,
            "url": with_its_query_hidden(str(runner.endpoint.url)),
            "request": credentials.hide_in(asked.body),
        }
        ending = _WithheldEnding(runner.delivery, runner.dialect)
        ticket = Ticket(replace(runner, delivery=ending), request, "run", None, ZERO)
        error = "It was cut off."
        try:
            await self._spender.send(ticket, Workspace(), self._say, self._seconds)
        except NoRoom as no_room:
            refusal = LimitReached(_refusal(no_room))
            refusal.room = no_room.room
            raise refusal from None
        except RunError as failure:
            error = self._secrets.in_errors.hide(failure.message)
            raise
        finally:
            reply = ticket.reply
            step = Step(
                self.logged + 1,
                asked.api,
                asked.body,
                reply.said,
                tuple(reply.tool_calls),
                response=reply.response,
                error=None if reply.whole else error,
                tokens=asdict(reply.usage) if reply.usage else {},
                cost=reply.cost,
                seconds=reply.seconds,
            )
            if ticket.call is not None:
                try:
                    self._write(line, step, credentials)
                finally:
                    with self._store.writing(durable=False):
                        self._spender.settle(ticket)
            await ending.release()
        return step

    def _write(self, line: Json, step: Step, credentials: Credentials) -> None:
        conversation = None
        # A call that failed stands alone, so that its retry takes its place in the conversation.
        if step.is_whole and (dialect := DIALECTS.get(step.api)):
            held = [step.request.get(key) for key in dialect.held_keys]
            conversation = self._conversations.place(step, held)
            if embeddings := self._conversations.embeddings_for(step):
                line = line | {"embeddings": embeddings}
        elif step.is_whole:
            line = line | {"id": self._conversations.embedded(step)}
        ended = {
            "response": credentials.hide_in(step.response),
            "error": credentials.hide_in(step.error),
            "conversation": conversation,
            "cost_usd": None if step.cost is None else float(step.cost),
            "seconds": step.seconds,
        }
        try:
            self._log.add(line | ended)
        except OSError as error:
            # This reply is paid for, so the program still gets it.
            self._spender.halt = RunError(
                f"{shown(self._log.path)} cannot be written, so no more calls are passed on: "
                f"{os_cause(error)}. Mend that, and record again."
            )
            self._say(self._spender.halt.message)
        else:
            self.logged += 1


def _refusal(no_room: NoRoom) -> str:
    limit = no_room.limit
    whose, fix = "this command's", "Record again with a higher `--budget-usd`"
    if limit.whose == "investigation":
        whose, fix = "the investigation's", f"Raise it with `workbench topup {NOTEBOOK} USD`"
    return (
        f"A call was refused: it may cost {usd(no_room.needed)}, and {usd(limit.left)} of {whose} "
        f"cap of {limit.cap} is left. {fix}."
    )
