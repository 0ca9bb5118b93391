"""The base of runners whose program may make its model calls through a gateway."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from workbench.common.doubts import Doubt
from workbench.common.money import ZERO
from workbench.runners.base import Call
from workbench.runners.gateway.upstream import Upstream
from workbench.runners.program import ProgramRunner
from workbench.scenario.model import Request
from workbench.wire.table import PROVIDERS

if TYPE_CHECKING:
    from workbench.runners.gateway.server import Gateway


class GatewayRunner(ProgramRunner):
    upstream: Upstream | None = None  # None if this arm has no gateway.
    _gateway: "Gateway | None" = None

    @property
    @abstractmethod
    def inherited(self) -> Mapping[str, str]:
        """The variables that the program would get with no gateway."""

    @abstractmethod
    async def run_with(self, call: Call, variables: Mapping[str, str]) -> None:
        """Runs the program, and sets the reply's cost to what the program says that it spent."""

    def makes_steps(self, request: Request) -> bool:
        return bool(self.upstream)

    @property
    def doubts(self) -> list[Doubt]:
        return [*self._gateway.doubts, *self._gateway.upstream.doubts] if self._gateway else []

    def require_known_costs(self) -> None:
        if self.upstream:
            self.upstream.require_known_costs()

    @property
    def runs_alone(self) -> bool:
        gateway = self._gateway
        return bool(gateway and not (gateway.was_called or gateway.upstream.is_free))

    def check(self) -> None:
        if self.upstream:
            self.upstream.check(self.variables)

    async def open(self, progress: Callable[[str], None]) -> None:
        if self.upstream:
            from workbench.runners.gateway.server import Gateway  # aiohttp is slow to import.

            self._gateway = Gateway(self.upstream)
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
            async with gateway.serving(call) as token:
                secrets = gateway.upstream.access.secrets
                await self.run_with(
                    call, _through_gateway(self.inherited, gateway.address, token, secrets)
                )
        finally:
            # Its steps are charged already. This is what it says that it spent beyond them.
            reply.cost = max((reply.cost_at_least or ZERO) - call.steps.spent, ZERO)
            reply.cost_at_least = None
        if reply.halt:  # It made no call here, so what it spent is not known.
            reply.cost, reply.cost_at_most = None, self.worst_case(call.request)


def _through_gateway(
    environment: Mapping[str, str], address: str, token: str, secrets: Sequence[str]
) -> dict[str, str]:
    """The program's environment, with the gateway's address and token in place of any key.

    Every provider's variables are set, so that a call to another cannot slip past the cap.
    """
    logins = [name for each in PROVIDERS.values() for name in each.login_variables]
    kept = {
        name: value
        for name, value in environment.items()
        if name not in logins and not any(_holds(value, each) for each in secrets)
    }
    direct = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1"]))
    for each in PROVIDERS.values():
        kept |= dict.fromkeys(each.url_variables, f"{address}/v1".removesuffix(each.prefix))
        kept[each.key_variable] = token
    # The Agents SDK would send its traces to OpenAI, with the run's token for a key.
    return {"OPENAI_AGENTS_DISABLE_TRACING": "1", **kept, "NO_PROXY": direct, "no_proxy": direct}


def _holds(value: str, key: str) -> bool:
    # A short key is a placeholder such as "ollama", which a path may well contain.
    return key in value if len(key) >= 16 else bool(key) and value.strip() == key
