"""The `command` runner: the user's own program is the thing under test."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import InputError, SetupError
from workbench.common.money import ZERO
from workbench.common.text import read_text
from workbench.runners.base import (
    DEFAULT_MAX_RUN_USD,
    Call,
    ReportedCosts,
    RunError,
    before_sending,
)
from workbench.runners.environment import passed, without_github_token
from workbench.runners.gateway.runner import GatewayRunner
from workbench.runners.gateway.upstreams import Upstreams
from workbench.runners.program import Ended
from workbench.sandbox.process import NOT_RUN, WHERE_IT_RUNS
from workbench.scenario.keys import fields
from workbench.scenario.model import Request
from workbench.scenario.settings import GatewayKeys, Settings
from workbench.wire.model import dollars

_NEVER_READ = 1  # An access time, in seconds since 1970.
GRACE_S = 2.0  # Time for a stopped pipeline to write down what it spent.
# The variables that name a run's own files.
PER_RUN = frozenset(f"WORKBENCH_{x}" for x in ("SYSTEM", "TURNS", "IMAGES", "USAGE"))


class OwnProgramSettings(Settings):
    shared_keys = ("files", "max_run_usd", "pass_env")

    gateway: GatewayKeys | None = None


class CommandSettings(OwnProgramSettings):
    command: fields.Text | None = None


class OwnProgramRunner(GatewayRunner):
    """What a command and a function share: their variables, and how their cost is known."""

    sends_images = True
    replays_turns = True
    can_judge = False

    def __init__(self, settings: OwnProgramSettings) -> None:
        self._pass_env = settings.pass_env
        self.upstreams = Upstreams(settings.gateway) if settings.gateway else None
        self._max_run_usd = _run_limit(settings, self.upstreams)
        self._reported = ReportedCosts(self._max_run_usd)
        self.counts_tokens = self.has_steps = bool(self.upstreams)
        self.notional = bool(self.upstreams and self.upstreams.is_notional)

    def worst_case(self, request: Request) -> Decimal:
        return self._max_run_usd

    def require_known_costs(self) -> None:
        super().require_known_costs()
        if self.upstreams:
            self.upstreams.require_some_price()

    @property
    def price_in_doubt(self) -> bool:
        return not self.upstreams and self._reported.in_doubt

    async def run(self, call: Call) -> None:
        worked = False
        try:
            await super().run(call)
            worked = True
        finally:
            cost = call.reply.cost_at_least
            self._reported.note(cost, worked=worked)
            if cost is None and not (self.upstreams or self._reported.highest):
                # It is said to be free, whatever was reserved for fear that it is not.
                call.reply.cost = ZERO

    @property
    def inherited(self) -> Mapping[str, str]:
        return without_github_token(os.environ) | passed(self._pass_env, self.variables)

    @contextmanager
    def reporting_cost(self, call: Call) -> Iterator[dict[str, str]]:
        """Gives the run's own variables, and then reads what the program says that it spent."""
        call.reply.model = call.request.settings.model
        with before_sending(call.reply):
            usage = call.workspace.outbox / "usage.json"
            own = _environment(call.request, call.workspace.scratch, usage)
        try:
            yield {**own, "WORKBENCH_MAX_RUN_USD": f"{self._max_run_usd:f}"}
        finally:
            call.reply.cost_at_least = _reported_cost(usage, call)

    def note_ending(self, call: Call, ended: Ended, own: Mapping[str, str]) -> None:
        # Reads through a read-only mount, such as bubblewrap's, leave no trace.
        call.reply.system_unread = not call.isolate and _is_unread(Path(own["WORKBENCH_SYSTEM"]))
        # What a killed program last wrote down may not be all that it spent.
        if not ended.signal:
            call.reply.cost = call.reply.cost_at_least


class CommandRunner(OwnProgramRunner):
    settings_model = CommandSettings

    def __init__(self, settings: CommandSettings) -> None:
        if not settings.command:
            raise SetupError(
                "`command` is missing. Add one, such as "
                """command = 'python "$WORKBENCH_SCENARIO_DIR/pipeline.py"'."""
            )
        super().__init__(settings)
        self._command = settings.command

    def graded_text(self, reply: str) -> str:
        # As in the shell's $(…): nearly every program ends its output with a newline.
        return reply.rstrip("\r\n")

    async def run_with(self, call: Call, variables: Mapping[str, str]) -> None:
        with self.reporting_cost(call) as own:
            ended = await self.run_program(
                call,
                ["/bin/sh", "-c", self._command],
                {**variables, **own},
                stdin=call.request.prompt,
                stdout=call.reply.write,
                grace_s=GRACE_S,
            )
        self.note_ending(call, ended, own)
        if ended.code in NOT_RUN:
            raise RunError(
                f"The command {ended} {WHERE_IT_RUNS}", fatal=True, quoted=ended.last_line
            )
        if ended.code:
            raise RunError(f"The command {ended}")


def _run_limit(settings: Settings, upstreams: Upstreams | None) -> Decimal:
    limit = settings.max_run_usd
    if upstreams and limit is None:
        return ZERO if upstreams.is_free else DEFAULT_MAX_RUN_USD
    if limit is None:
        raise SetupError(
            "`max_run_usd` is missing, so the cap could not hold. Add the most that one run of "
            "your code can cost, or `max_run_usd = 0` if it is free."
        )
    if upstreams and not (limit or upstreams.is_free):
        raise SetupError("`max_run_usd` is 0, but the gateway's calls have a price. Raise it.")
    return limit


def _environment(request: Request, scratch: Path, usage: Path) -> dict[str, str]:
    """Writes the request to files, and returns the variables that lead the command to them."""
    system, turns, images = scratch / "system.md", scratch / "turns.json", scratch / "images"
    system.write_bytes(request.system.encode())
    os.utime(system, (_NEVER_READ, system.stat().st_mtime))
    turns.write_text(json.dumps(request.turns))
    images.mkdir()
    for number, image in enumerate(request.images, 1):
        (images / f"{number:03}-{image.path.name}").write_bytes(image.data)
    return {
        # Python holds back what it prints to a pipe, which would delay the panel.
        "PYTHONUNBUFFERED": "1",
        "WORKBENCH_SYSTEM": str(system),
        "WORKBENCH_TURNS": str(turns),
        "WORKBENCH_IMAGES": str(images),
        "WORKBENCH_USAGE": str(usage),
        "WORKBENCH_MODEL": request.settings.model or "",
        "WORKBENCH_SCENARIO_DIR": str(request.settings.folder),
    }


def _is_unread(file: Path) -> bool:
    """Whether nothing has read the file. It is False on a disk that keeps no access times."""
    with suppress(OSError):
        if file.stat().st_atime == _NEVER_READ and file.read_bytes():
            return file.stat().st_atime != _NEVER_READ
    return False


def _reported_cost(usage: Path, call: Call) -> Decimal | None:
    if not usage.is_file():
        return None
    with suppress(InputError, ValueError, LookupError, TypeError, RecursionError):
        if (cost := dollars(json.loads(read_text(usage))["cost_usd"])) is not None:
            return cost
    call.stderr(
        '$WORKBENCH_USAGE should hold one object such as {"cost_usd": 0.02}. It does not, so the '
        "run is charged at `max_run_usd`.\n"
    )
    return None
