"""Runs a program behind the gateway, under a cap, and leaves it the terminal."""

import asyncio
import os
import shutil
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError, SetupError
from workbench.common.money import Cap, Spend
from workbench.common.places import name_within, root_for
from workbench.common.secrets import Secrets
from workbench.common.text import shown
from workbench.common.variables import ENV_FILE, Variables, env_files_around
from workbench.engine.budget import Budget, Caps
from workbench.engine.spender import Spender
from workbench.investigation.record.calls import LoggedCalls, OpenEndedVisit
from workbench.investigation.record.log_file import LogFile, usual_log
from workbench.investigation.record.providers import Reached, RecordedProgram, named_by
from workbench.investigation.running.recording import record_costs_of_recorders
from workbench.notebook import file as notebook
from workbench.runners.base import Call, Reply, RunError
from workbench.runners.environment import is_providers_key, passed
from workbench.runners.gateway.server import Gateway
from workbench.runners.gateway.upstreams import Upstreams
from workbench.sandbox.workspace import Workspace
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Request
from workbench.scenario.schema import Experiment
from workbench.scenario.settings import GatewayKeys, Settings
from workbench.store import batches, locks
from workbench.store.database import Store

_FROM_A_TERMINAL = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_A_TERMINAL, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Recorded:
    """How a recorded program ended."""

    exit_code: int
    log: Path
    calls: int
    refused: int
    was_called: bool  # Whether any call reached the gateway, even one that it refused.
    spend: Spend
    doubts: list[Doubt]


class Recorder:
    """Runs a program behind the gateway, and logs its calls.

    Making one raises InputError for settings that cannot work, before anything is written or
    started.
    """

    def __init__(
        self, command: Sequence[str], file: Path | None, say: Callable[[str], None]
    ) -> None:
        """`file` is a scenario with a gateway. `say` is given each message for the user, once."""
        if not shutil.which(command[0]):
            raise InputError(
                f"`{command[0]}` is no program that can be run here. Write the command as you "
                "would type it, as in `workbench record -- python app.py`."
            )
        self._command, self._said, self._tell = command, set[str](), say
        scenario = load_scenario(file) if file else None
        self._root = scenario.root if scenario else root_for(Path.cwd())
        self._seconds = (scenario.experiment if scenario else Experiment()).timeout_s
        own = [Path.cwd() / ENV_FILE, self._root / ENV_FILE]
        env_files = [*scenario.env_files, *own] if scenario else own
        variables, pass_env = Variables(env_files), []
        if scenario:
            arm = scenario.arms["baseline"].settings
            keys, pass_env = arm.model_keys, arm.pass_env
            if not isinstance(keys, GatewayKeys):
                raise scenario.error("it has no [gateway]. Add one, or leave out `--scenario`.")
        else:
            keys = named_by(variables)
        try:
            self._upstreams = Upstreams(keys)
            self._upstreams.require_known_costs()
            self._upstreams.check(variables)
            self._inherited = os.environ | passed(pass_env, variables)
        except SetupError as error:
            raise scenario.error(str(error)) if scenario else InputError(str(error)) from None
        self._request = Request(Settings(retries=0, pass_env=pass_env), "", ())
        every_file = [*env_files, *env_files_around(Path.cwd())]
        self._secrets = Secrets([*keys.secret_variables, *pass_env], Variables(every_file))
        self._program = RecordedProgram.started(command, keys, pass_env, self._root, self._secrets)
        notebook.read(self._root)  # Its cap must be known.

    def record(self, cap: Decimal, output: Path | None) -> Recorded:
        """Returns once the program has ended, and its last calls are in the log."""
        with ExitStack() as held:
            store = held.enter_context(closing(Store(self._root)))
            log = held.enter_context(closing(LogFile(output or usual_log(self._root))))
            held.enter_context(locks.holding(store.folder, uid := batches.new_uid()))
            name = name_within(self._root, log.path)
            reached = Reached.through(self._upstreams, self._program)
            row = batches.create_recorder(store, uid, name, reached)
            caps = Caps(store, row, None, Budget(Cap(cap), shared=True))
            spender = Spender(store, row, caps, None)
            calls = LoggedCalls(store, spender, log, self._secrets, self._seconds, self._say)
            self._say(
                f"Recording to {shown(log.path)}, under a cap of {Cap(cap)}. To watch the calls, "
                "run `workbench` here in another terminal."
            )
            gateway = Gateway(self._upstreams)
            code = asyncio.run(self._serve(gateway, calls))
            batches.update(store, row.id, stop="finished", ended=time.time())
            record_costs_of_recorders(store)
            spend = batches.spenders(store, "id = ?", row.id)[0].spend
        doubts = [*spender.doubts.values(), *self._upstreams.doubts]
        return Recorded(
            code, log.path, calls.logged, calls.refused, gateway.was_called, spend, doubts
        )

    async def _serve(self, gateway: Gateway, calls: LoggedCalls) -> int:
        code = None
        call = Call(self._request, Reply(), Workspace(), self._say, False, calls)
        try:
            await gateway.open(self._say)
        except RunError as error:
            raise InputError(error.message) from None
        try:
            # A call that the provider failed has been told of, and was the program's to handle.
            with suppress(RunError):
                async with gateway.serving(call, self._inherited, OpenEndedVisit) as variables:
                    self._tell_of_withheld(variables)
                    code = await _run_in_the_terminal(self._command, variables)
        finally:
            await gateway.close()
        assert code is not None
        return code

    def _tell_of_withheld(self, variables: Mapping[str, str]) -> None:
        if names := sorted(filter(is_providers_key, self._inherited.keys() - variables.keys())):
            self._say(
                f"The program does not get ${', $'.join(names)}, with which it could spend past "
                "the cap. If it needs that provider, give `--scenario` a file whose [gateway] or "
                "`pass_env` names it."
            )

    def _say(self, message: str) -> None:
        message = self._secrets.in_errors.hide(message.strip())
        if message not in self._said:
            self._said.add(message)
            with suppress(OSError):  # The terminal may be gone, and calls are still in flight.
                self._tell(message)


async def _run_in_the_terminal(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """Returns the exit code, as a shell gives it. Signals are the program's to act on."""
    program = await asyncio.create_subprocess_exec(*command, env=variables)

    def pass_on(number: signal.Signals) -> None:
        # A terminal sends Ctrl-C to the program too, and many take a second one for "stop now".
        if not (number in _FROM_A_TERMINAL and _is_in_the_foreground()):
            with suppress(ProcessLookupError):
                program.send_signal(number)

    # These stay while the last calls end, so that another Ctrl-C loses none of them.
    for number in _PASSED_ON:
        asyncio.get_running_loop().add_signal_handler(number, pass_on, number)
    code = await program.wait()
    return 128 - code if code < 0 else code


def _is_in_the_foreground() -> bool:
    with suppress(OSError), Path("/dev/tty").open() as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
