"""What graders that run a program share: its folder, its input, its limits and its stderr."""

import asyncio
import os
from abc import abstractmethod
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from workbench.common.text import one_line
from workbench.evidence.design import Outcome
from workbench.graders.base import Grader, Output
from workbench.runners.environment import passed, without_provider_keys
from workbench.sandbox.isolation import NotIsolated, run_isolated, without_keys
from workbench.sandbox.own_code import on_own_side
from workbench.sandbox.process import run_process
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys import fields
from workbench.scenario.settings import VariableName
from workbench.store.runs import Check

_KEPT_CHARS = 20_000
_COUNTED_LINES = 20


@dataclass
class StreamEnds:
    """The start and the end of what a program printed on one stream."""

    start: str = ""
    end: str = ""

    def add(self, text: str) -> None:
        self.start += text[: _KEPT_CHARS - len(self.start)]
        self.end = (self.end + text)[-_KEPT_CHARS:]


@dataclass(frozen=True)
class Ending:
    code: int
    stdout: StreamEnds
    stderr: StreamEnds
    began_ns: int  # By the clock that stamps files.


class ProgramSpec(GraderSpec):
    runs_program = True

    files: fields.Globs = []
    timeout_s: fields.Seconds = 120.0
    folder: fields.OwnFolder = Path()
    pass_env: list[VariableName] = []

    @property
    def passed_variables(self) -> list[str]:
        return self.pass_env

    @property
    def files_read(self) -> list[Path]:
        return self.files


class ProgramGrader(Grader):
    spec: ProgramSpec
    reads_folder = True
    run_unconfined: Callable[..., Coroutine[None, None, int]] = staticmethod(run_process)

    @abstractmethod
    def argv(self, output: Output) -> Sequence[str]:
        """The program to run, with its arguments."""

    @abstractmethod
    def meaning(self, code: int) -> tuple[Outcome, str]:
        """The outcome that an exit code stands for, and why."""

    def environment(self, output: Output, text_file: Path) -> Mapping[str, str]:
        return {"WORKBENCH_OUTPUT": str(text_file), "WORKBENCH_SCENARIO_DIR": str(self.spec.folder)}

    @cached_property
    def _inherited(self) -> Mapping[str, str]:
        kept = without_keys(os.environ) if self.isolated else without_provider_keys(self.variables)
        kept = {name: value for name, value in kept.items() if not name.startswith("WORKBENCH_VAR")}
        return kept | passed(self.spec.pass_env, self.variables)

    async def grade(self, output: Output) -> Check:
        folder = await asyncio.to_thread(lambda: output.workspace.folder)
        text_file = output.workspace.scratch / "output.txt"
        text_file.write_bytes(output.text.encode())
        began_ns = text_file.stat().st_mtime_ns
        stdout, stderr = StreamEnds(), StreamEnds()

        def on_stderr(text: str) -> None:
            stderr.add(text)
            output.stderr(text)

        run = partial(self.run_unconfined, cwd=folder)
        if self.isolated:
            run = partial(run_isolated, workspace=output.workspace, network=False)
        # Python holds back what it prints to a pipe, which would delay the panel.
        env = {**self._inherited, "PYTHONUNBUFFERED": "1", **self.environment(output, text_file)}
        if self.checkout:
            env = on_own_side(env, self.checkout)
        try:
            async with asyncio.timeout(self.spec.timeout_s):
                code = await run(
                    self.argv(output), env=env, stdout=stdout.add, stderr=on_stderr, stdin=text_file
                )
        except NotIsolated as error:
            return Check(self.spec.label, "error", str(error))
        except TimeoutError:
            detail = f"The grader took over {self.spec.timeout_s:g} s. Raise its `timeout_s`."
            return self.check("error", detail, stdout, stderr)
        return self.check_of(Ending(code, stdout, stderr, began_ns), output)

    def check_of(self, ending: Ending, output: Output) -> Check:
        return self.check(*self.meaning(ending.code), ending.stdout, ending.stderr)

    def check(self, outcome: Outcome, detail: str, stdout: StreamEnds, stderr: StreamEnds) -> Check:
        lines = [line for line in dict.fromkeys(map(one_line, stderr.start.splitlines())) if line]
        if outcome == "error" and lines:
            detail += f" It printed: {lines[-1]}"
        detail = f"{detail}\n{stdout.start}".strip()
        return Check(self.spec.label, outcome, detail, lines[:_COUNTED_LINES])
