"""The `claude` runner: headless Claude Code."""

import asyncio
import shutil
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from http import HTTPStatus
from pathlib import Path

from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.runners.api.errors import Rejected
from workbench.runners.base import Call, RunError, before_sending
from workbench.runners.claude import cost, invocation
from workbench.runners.claude.cost import ClaudeUpstream, goes_through_gateway
from workbench.runners.claude.events import Events
from workbench.runners.claude.settings import ClaudeSettings, settings_of
from workbench.runners.environment import passed, without_github_token
from workbench.runners.gateway.runner import GatewayRunner
from workbench.runners.gateway.upstreams import Upstreams
from workbench.scenario.model import Request
from workbench.scenario.settings import GatewayKeys
from workbench.wire.providers import ANTHROPIC

# After SIGINT it reports its cost within a fraction of a second. After SIGTERM it never does.
_GRACE_S = 10.0


class ClaudeRunner(GatewayRunner):
    settings_model = ClaudeSettings
    provider = ANTHROPIC
    # It must write to its login and settings in the user's home, which bubblewrap would forbid.
    ignores_isolate = True
    shows_its_steps = True
    images_refusal = (
        "cannot send `images`. Put them in the `fixture` for it to read, or use the anthropic "
        "runner."
    )

    def __init__(self, settings: ClaudeSettings) -> None:
        if settings.max_run_usd == 0:
            raise SetupError(
                "The limit for one run is 0.",
                key="max_run_usd",
                fix="`max_run_usd` must be above 0 for Claude Code, even on a subscription.",
            )
        self._settings = settings
        self._pricing = cost.pricing_for(settings)
        self.notional = invocation.on_subscription(settings)
        # A judge's call is reserved whole, and so has no steps.
        if goes_through_gateway(settings) and not settings.is_judge:
            self.upstreams = Upstreams(GatewayKeys(), only=ClaudeUpstream(settings))

    def check_request(self, request: Request) -> None:
        super().check_request(request)
        invocation.check(request)

    def worst_case(self, request: Request) -> Decimal:
        if self.upstreams:
            return invocation.max_run_usd(self._settings)
        return cost.worst_case(self._pricing, request)

    def check(self) -> None:
        if not (program := shutil.which("claude")):
            raise SetupError(
                "the `claude` program is not on PATH. Install it with "
                "`npm install -g @anthropic-ai/claude-code`."
            )
        self._program = str(Path(program).absolute())
        inherited = without_github_token(invocation.inherited(self._settings, self.variables))
        self._environment = passed(self._settings.pass_env, self.variables) | inherited
        super().check()

    @property
    def inherited(self) -> Mapping[str, str]:
        return self._environment

    async def run(self, call: Call) -> None:
        try:
            await super().run(call)
        except Rejected as error:
            if error.status == HTTPStatus.UNAUTHORIZED and not self._settings.api_key_env:
                error.message += " Without it, the key is that of ANTHROPIC_API_KEY."
            raise

    async def run_with(self, call: Call, variables: Mapping[str, str]) -> None:
        request, settings = call.request, settings_of(call.request)
        with before_sending(call.reply):
            await asyncio.to_thread(invocation.install_skills, settings, call.workspace)
            arguments = invocation.arguments(request, call.workspace.scratch)
        events = Events(call)
        try:
            ended = await self.run_program(
                call,
                [self._program, *arguments],
                {**variables, **invocation.switches(settings)},
                stdin=invocation.prompt(request),
                stdout=events.feed,
                grace_s=_GRACE_S,
            )
        except asyncio.CancelledError:
            # It may have given its result, and then failed to exit.
            events.end()
            if events.result:
                with suppress(RunError):
                    events.conclude()
                    call.reply.whole = True
            raise
        finally:
            if not call.reply.whole:
                events.end()
            # The gateway has priced each of its calls, and its own total may be at other prices.
            # That total also counts the replayed calls, which cost nothing.
            if not (call.steps and (call.steps.spent or call.steps.replayed)):
                cost.settle(call, events, self._pricing)
            # A key can also come from a Console login or from the user's settings.
            if events.key_source != "none":
                self.notional = False
        if not events.result:
            # It prints a line before its first request, so with no line it sent none.
            if ended.code and not (ended.signal or events.printed):
                call.reply.cost = ZERO
            raise RunError(f"Claude Code gave no result, and {ended}")
        events.conclude()
