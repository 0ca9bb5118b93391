"""The base of runners whose program may make its model calls through a gateway."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from workbench.common.doubts import Doubt
from workbench.common.money import ZERO
from workbench.runners.base import Call
from workbench.runners.gateway.upstreams import Upstreams
from workbench.runners.program import ProgramRunner
from workbench.scenario.model import Request

if TYPE_CHECKING:
    from workbench.runners.gateway.server import Gateway


class GatewayRunner(ProgramRunner):
    upstreams: Upstreams | None = None  # None if this arm has no gateway.
    _gateway: "Gateway | None" = None

    @property
    @abstractmethod
    def inherited(self) -> Mapping[str, str]:
        """The variables that the program would get with no gateway."""

    @abstractmethod
    async def run_with(self, call: Call, variables: Mapping[str, str]) -> None:
        """Runs the program, and sets the reply's cost to what the program says that it spent."""

    def token_for(self, call: Call) -> str | None:
        """The token by which the gateway is to know this run, or None for a new one."""
        return None

    def makes_steps(self, request: Request) -> bool:
        return bool(self.upstreams)

    @property
    def doubts(self) -> list[Doubt]:
        return [*self._gateway.doubts, *self._gateway.upstreams.doubts] if self._gateway else []

    def require_known_costs(self) -> None:
        if self.upstreams:
            self.upstreams.require_known_costs()

    @property
    def runs_alone(self) -> bool:
        gateway = self._gateway
        return bool(gateway and not (gateway.has_worked or gateway.upstreams.is_free))

    def check(self) -> None:
        if self.upstreams:
            self.upstreams.check(self.variables)

    async def open(self, progress: Callable[[str], None]) -> None:
        if self.upstreams:
            from workbench.runners.gateway.server import Gateway  # aiohttp is slow to import.

            self._gateway = Gateway(self.upstreams)
            await self._gateway.open(progress)

    async def close(self) -> None:
        if self._gateway:
            await self._gateway.close()

    async def run(self, call: Call) -> None:
        if not (self._gateway and call.steps):
            await self.run_with(call, self.inherited)
            return
        gateway, reply = self._gateway, call.reply
        try:
            async with gateway.serving(
                call, self.inherited, token=self.token_for(call)
            ) as variables:
                await self.run_with(call, variables)
        finally:
            # Its steps are charged already. This is what it says that it spent beyond them.
            reply.cost = max((reply.cost_at_least or ZERO) - call.steps.spent, ZERO)
            reply.cost_at_least = None
        if reply.halt:  # It made no call here, so what it spent is not known.
            reply.cost, reply.cost_at_most = None, self.worst_case(call.request)
