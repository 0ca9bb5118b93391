"""The gateway's server. Each run has a token of its own, which stands in for the API key."""

import asyncio
import secrets
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from workbench.common import limits
from workbench.common.doubts import Doubt
from workbench.common.text import one_line, os_cause
from workbench.runners.base import Call, RunError
from workbench.runners.gateway.delivery import error_answer
from workbench.runners.gateway.upstream import Upstream
from workbench.runners.gateway.visit import Visit
from workbench.wire.table import KEY_HEADERS

# How long a program that was refused has to end by itself, and a call that it left behind to end.
_TO_END_S, _LEFT_BEHIND_S = 2.0, 10.0


class Gateway:
    def __init__(self, upstream: Upstream) -> None:
        self.upstream = upstream
        self._visits: dict[str, tuple[Call, Visit]] = {}
        self._runs_without_calls = 0

    @property
    def doubts(self) -> list[Doubt]:
        doubts = [
            Doubt(
                "change_not_applied",
                f"The gateway's `replace` never found “{one_line(old, 60)}” in a system prompt, so "
                "that change was not tested. Copy the text from a step, as `workbench show` prints "
                "it.",
            )
            for old in self.upstream.never_replaced
        ]
        if self._runs_without_calls:
            doubts.append(
                Doubt(
                    "gateway_bypassed",
                    "Some runs made no call through the gateway. If the program sets its own "
                    "address and key, its calls are neither counted nor capped: let it read them "
                    "from the environment.",
                )
            )
        return doubts

    async def open(self, progress: Callable[[str], None]) -> None:
        await self.upstream.open(progress)
        app = web.Application(client_max_size=limits.REQUEST_BYTES)
        app.router.add_route("*", "/{path:.*}", self._answer)
        self._server = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._server.setup()
        try:
            await web.TCPSite(self._server, "127.0.0.1", 0, backlog=1024).start()
        except OSError as error:
            raise RunError(f"The gateway cannot listen on loopback: {os_cause(error)}.") from None
        self.address = f"http://127.0.0.1:{self._server.addresses[0][1]}"

    async def close(self) -> None:
        await self._server.cleanup()
        await self.upstream.close()

    @asynccontextmanager
    async def serving(self, call: Call) -> AsyncIterator[str]:
        """Gives the token for one run. Raises RunError if the run met a limit or an outage."""
        token, loop = f"sk-workbench-{secrets.token_hex(16)}", asyncio.get_running_loop()

        def stop_the_program() -> None:
            with suppress(RuntimeError):  # It has ended already.
                deadline.reschedule(loop.time() + _TO_END_S)

        visit = Visit(call, self.upstream, stop_the_program)
        self._visits[token] = call, visit
        failure = None
        try:
            try:
                async with asyncio.timeout(None) as deadline:
                    yield token
            except RunError as error:
                failure = error
            except TimeoutError:
                if not deadline.expired():
                    raise
            if visit.in_flight:
                await asyncio.wait(visit.in_flight, timeout=_LEFT_BEHIND_S)
        finally:
            del self._visits[token]
            left = list(visit.in_flight)
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)
        if error_of_run := visit.error or failure:
            raise error_of_run
        if not visit.calls:
            self._runs_without_calls += 1

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        headers = request.headers
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        given = [bearer, *map(headers.get, KEY_HEADERS)]
        known = [self._visits[token] for token in given if token in self._visits]
        if not known:
            return error_answer(
                401, "The gateway takes only the key that it gave to a running run."
            )
        call, visit = known[0]
        try:
            return await visit.answer(request)
        except ConnectionError:  # The program hung up while it was sending.
            return error_answer(400, "The request was cut short.")
        except Exception as error:
            call.stderr("".join(traceback.format_exception(error)))
            broke = RunError(f"The gateway broke: {one_line(repr(error))}.", fatal=True)
            return visit.end(broke, 500)
