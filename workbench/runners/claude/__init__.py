"""The `claude` runner: headless Claude Code."""

import asyncio
import shutil
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.runners.base import Call, RunError
from workbench.runners.claude import cost, environment, invocation, skills
from workbench.runners.claude.events import Events
from workbench.runners.claude.settings import ClaudeSettings
from workbench.runners.program import ProgramRunner
from workbench.runners.starting import before_sending
from workbench.scenario.model import Request

# After SIGINT it reports its cost within a fraction of a second. After SIGTERM it never does.
_GRACE_S = 10.0


class ClaudeRunner(ProgramRunner):
    settings_model = ClaudeSettings
    provider = "anthropic"
    # It must write to its login and settings in the user's home, which bubblewrap would forbid.
    ignores_isolate = True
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
        self.notional = environment.on_subscription(settings)

    def check_request(self, request: Request) -> None:
        super().check_request(request)
        invocation.check(request)

    def worst_case(self, request: Request) -> Decimal:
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
        request, settings = call.request, call.request.settings.read_as(ClaudeSettings)
        with before_sending(call.reply):
            await asyncio.to_thread(skills.install, settings, call.workspace)
            arguments = invocation.arguments(request, call.workspace.scratch)
        events = Events(call)
        try:
            ended = await self.run_program(
                call,
                [self._program, *arguments],
                self._environment | environment.switches(settings),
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

    counts_steps = True
