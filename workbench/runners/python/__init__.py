"""The `python` runner: a function of the user's is the thing under test."""

import ast
import json
import math
import os
import re
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from workbench.common.doubts import Doubt
from workbench.common.errors import SetupError, suggest
from workbench.common.money import ZERO
from workbench.common.places import STORE, name_within
from workbench.common.text import one_line, shown
from workbench.runners.base import Call, RunError, before_sending
from workbench.runners.command import GRACE_S, PER_RUN, OwnProgramRunner, OwnProgramSettings
from workbench.runners.program import Ended, run_in_folder
from workbench.runners.python.imports import NamedFunction
from workbench.runners.python.seats import Seats
from workbench.sandbox.own_code import copy_holding
from workbench.sandbox.snapshot import snapshot_for
from workbench.scenario.keys import fields

CALLER = Path(__file__).with_name("caller.py")
_SLOW_START_S = 0.05
_GIVEN, _RESULT = "vars.json", "function.json"
_FUNCTION = re.compile(r"(.+\.py|\w+(\.\w+)*):\w+(\.\w+)*")


def _function(value: str) -> str:
    if not _FUNCTION.fullmatch(value):
        raise ValueError(
            'should be a module or a file, a colon and a name, such as "shop.agent:answer" or '
            '"agent.py:answer"'
        )
    return value


class PythonSettings(OwnProgramSettings):
    function: Annotated[str, AfterValidator(_function)] | None = Field(
        None,
        description='The function that gets the prompt and returns the reply: "shop.agent:answer" '
        'or "agent.py:answer". It may be async, and may take `vars`, `system` and `turns`.',
    )
    interpreter: fields.Text | None = Field(
        None,
        description='The Python that runs `function`, such as ".venv/bin/python". By default it is '
        "Workbench's own.",
    )

    def with_its_code(self) -> Self:
        if not self.function:
            return self
        named = NamedFunction(self.function, self.folder)
        patterns = self.files.patterns if isinstance(self.files, fields.MatchedFiles) else []
        files = _Code(dict.fromkeys([*self.files, *named.files, *named.prompt_files]), patterns)
        files.takes_vars = named.may_take_vars
        return self.model_copy(update={"files": files})

    def values_given(self, values: Mapping[str, str]) -> Mapping[str, str]:
        # Otherwise, mending what a row expects would make its stored runs useless.
        return values if getattr(self.files, "takes_vars", True) else {}

    def keys_from(self, folder: Path) -> dict[str, str]:
        keys, named = {}, NamedFunction(self.function or "", self.folder)
        if named.file and NamedFunction(named.written, folder).file != named.file:
            keys["function"] = f"{name_within(folder, named.file)}:{named.name}"
        if self.interpreter and os.sep in self.interpreter and self.interpreter[0] not in "/~":
            keys["interpreter"] = name_within(folder, self.folder / self.interpreter)
        return keys


class _Code(fields.MatchedFiles):
    """An arm's `files`, with what they showed when they were read."""

    takes_vars = True


class PythonRunner(OwnProgramRunner):
    settings_model = PythonSettings

    def __init__(self, settings: PythonSettings) -> None:
        if not settings.function:
            raise SetupError('`function` is missing. Add one, such as "shop.agent:answer".')
        super().__init__(settings)
        self._settings, self._named = settings, NamedFunction(settings.function, settings.folder)
        self._seats = Seats(settings.files, not self._named.reads_on_import(PER_RUN))
        self._listed = set(settings.files)
        self._read: set[Path] = set()  # The project's other files, as runs have reported them.
        self._written: set[Path] = set()
        _check_name(self._named)

    def check(self) -> None:
        super().check()
        # A copy of a commit lacks an ignored .venv, and each run takes the checkout's.
        if not copy_holding(self._named.folder):
            self._python(None)

    @property
    def doubts(self) -> list[Doubt]:
        if not (files := self._read - self._written):
            return super().doubts
        names = ", ".join(sorted(name_within(self._named.folder, file) for file in files)[:5])
        said = (
            f"`{self._named.name}` read {names}, which could not be told from its code. List "
            "that in `files`, or an edit there will not make a finding stale."
        )
        # A row may have chosen the file, so its name stays out of the notebook.
        kept = f"`{self._named.name}` read files that `files` does not list."
        return [*super().doubts, Doubt("unlisted_code", said, to_commit=kept)]

    async def close(self) -> None:
        self._seats.close()
        await super().close()

    async def run(self, call: Call) -> None:
        with self._seats.taken(call):
            await super().run(call)

    def token_for(self, call: Call) -> str:
        return self._seats.of(call).token

    async def run_with(self, call: Call, variables: Mapping[str, str]) -> None:
        with before_sending(call.reply):
            given, result = call.workspace.scratch / _GIVEN, call.workspace.outbox / _RESULT
            given.write_text(json.dumps(dict(call.request.vars)))
            result.unlink(missing_ok=True)
        try:
            python = self._python(call.checkout)
        except SetupError as error:
            raise RunError(str(error), fatal=True) from None
        argv = [python, "-B", str(CALLER), json.dumps(self._place), str(given), str(result)]
        began = time.monotonic()
        with self.reporting_cost(call) as own:
            env, prompt = {**variables, **own}, call.request.prompt
            run = (snapshot_for(self._named.file) or self._seats.of(call)).run
            ended = await run_in_folder(call, argv, env, prompt, call.stderr, GRACE_S, run)
        self.note_ending(call, ended, own)
        outcome = _outcome_in(result, ended, self._named)
        self._note_files(call, outcome)
        starting = time.monotonic() - began - outcome.get("seconds", math.inf)
        if starting > _SLOW_START_S:  # Its imports are no part of the function's time.
            call.reply.waited = starting
        if "error" in outcome:
            raise self._error(outcome, call)
        call.reply.write(outcome["reply"])

    def _note_files(self, call: Call, outcome: dict[str, Any]) -> None:
        """Tells the engine which of the project's files the run used beyond `files`."""
        scratch = call.workspace.scratch

        def is_unlisted(file: Path) -> bool:
            if file in self._listed or file.resolve() in self._listed:
                return False
            # A key in .env may be mended between a stop and `resume`.
            is_ours = STORE in file.parts and not copy_holding(file)
            return not (is_ours or file.name.startswith(".env") or file.is_relative_to(scratch))

        read = {Path(x): at for x, at in outcome["read"].items() if is_unlisted(Path(x))}
        written = list(filter(is_unlisted, map(Path, outcome["written"])))
        self._read.update(file.resolve() for file in read)
        self._written.update(file.resolve() for file in written)
        self._seats.of(call).close_if_edited({x: at for x, at in read.items() if x not in written})
        if not copy_holding(self._named.folder):  # A commit's files cannot change.
            call.reply.files_read = read
            call.reply.files_written = written

    @cached_property
    def _place(self) -> dict[str, Any]:
        named = self._named
        folders = {"folder": str(named.folder), "top": str(named.top)}
        roots = list(map(str, named.roots))
        return {"module": named.module, "name": named.name, "roots": roots, **folders}

    def _python(self, checkout: Path | None) -> str:
        if not (written := self._settings.interpreter):
            return sys.executable
        # Links are kept, because a virtual environment is known by the path that starts it.
        folders = [self._named.folder]
        if checkout and (copy := copy_holding(self._named.folder)):
            folders.append(checkout / self._named.folder.relative_to(copy))
        paths = [str(x / Path(written).expanduser()) for x in folders]
        found = map(shutil.which, paths if os.sep in written else [written])
        if python := next(filter(None, found), None):
            return python
        raise SetupError(
            f"the `interpreter` {written} is not a program. Give the path of a Python, from the "
            'scenario\'s folder, such as ".venv/bin/python".'
        )

    def _error(self, outcome: dict[str, Any], call: Call) -> RunError:
        said = one_line(outcome["error"], 500).rstrip(".")
        if "seconds" not in outcome:
            if call.reply.cost is None and not self.upstreams:
                call.reply.cost = ZERO  # It was never called.
            fix = ""
            if said.startswith("raised ModuleNotFoundError"):
                fix = " Check its name, or set `interpreter` to the Python that has your packages."
            subject = "Importing " if said.startswith("raised") else ""
            message = f"{subject}`{self._named.written}` {said}.{fix}"
            return RunError(message, fatal=True, quoted=said)
        fix, missing = "", outcome.get("missing")
        if missing and any(os.path.lexists(root / missing) for root in self._named.roots):
            fix = " It runs in the run's folder: find your files from `__file__`."
        return RunError(f"`{self._named.name}` {said}.{fix}")


def _outcome_in(result: Path, ended: Ended, named: NamedFunction) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if not ended.code and not result.is_symlink():
            return dict(json.loads(result.read_bytes()))
    raise RunError(f"`{named.name}` never returned: Python {ended}")


def _check_name(named: NamedFunction) -> None:
    """Refuses a function that its file plainly lacks. Only an import can tell for certain."""
    if not named.file:
        if (place := named.written.rpartition(":")[0]).endswith(".py"):
            raise SetupError(f"`function` names {place}, which is not in {shown(named.folder)}.")
        return
    name, code = named.name.partition(".")[0], ast.dump(named.tree)
    if named.tree.body and not any(repr(x) in code for x in (name, "*", "__getattr__")):
        kinds = ast.FunctionDef | ast.AsyncFunctionDef
        defined = [each.name for each in named.tree.body if isinstance(each, kinds)]
        raise SetupError(
            f"{shown(named.file)} has no `{name}`. {suggest(name, defined, 'functions')}"
        )
