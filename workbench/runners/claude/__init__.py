"""The `claude` runner: headless Claude Code."""

import asyncio
import shutil
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.runners.base import Call, RunError, Runner
from workbench.runners.claude import cost, environment, invocation, skills
from workbench.runners.claude.events import Events
from workbench.runners.program import run_program
from workbench.scenario.model import Request
from workbench.scenario.settings import Settings

# After SIGINT it reports its cost within a fraction of a second. After SIGTERM it never does.
_GRACE_S = 10.0


class ClaudeRunner(Runner):
    def __init__(self, settings: Settings) -> None:
        if settings.max_run_usd == 0:
            raise SetupError(
                "`max_run_usd` must be above 0 for Claude Code, even on a subscription."
            )
        self._settings = settings
        self._pricing = cost.pricing_for(settings)
        self.notional = environment.on_subscription(settings)

    def worst_case(self, request: Request) -> Decimal:
        invocation.check(request)
        return cost.worst_case(self._pricing, request)

    def check(self) -> None:
        if not (program := shutil.which("claude")):
            raise SetupError(
                "the `claude` program is not on PATH. Install it with "
                "`npm install -g @anthropic-ai/claude-code`."
            )
        self._program = str(Path(program).absolute())
        self._environment = environment.inherited(self._settings)

    async def run(self, call: Call) -> None:
        request, settings = call.request, call.request.settings
        await asyncio.to_thread(skills.install, settings, call.workspace)
        events = Events(call)
        try:
            ended = await run_program(
                call,
                [self._program, *invocation.arguments(request, call.workspace.scratch)],
                self._environment | environment.switches(settings),
                stdin=invocation.prompt(request),
                stdout=events.feed,
                grace_s=_GRACE_S,
            )
        finally:
            events.end()
            cost.settle(call, events, self._pricing)
            # A key can also come from a Console login or from the user's settings.
            self.notional &= events.key_source == "none"
        if not events.result:
            # It announces itself before its first request.
            if ended.code and not (ended.signal or events.printed):
                call.reply.cost = ZERO
            raise RunError(f"Claude Code gave no result, and {ended}")
        events.conclude()
