"""promptdiff's command grader, with its own variables, folder and exit code."""

import asyncio
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workbench.common.errors import SetupError
from workbench.evidence.design import Outcome
from workbench.graders.base import Output
from workbench.graders.command import NO_SIGNAL, CommandGrader, CommandSpec
from workbench.scenario.graders import Copier
from workbench.store.runs import Check

NOT_INSTALLED = (
    "a TypeScript grader is run by promptdiff itself, which is not on PATH (an alias does not "
    "count). Install promptdiff, or rewrite the grader as a command."
)


class PromptdiffCommandSpec(CommandSpec):
    cwd: str = "."
    expect_exit_code: int = 0
    needs_promptdiff: bool = False

    def grader_class(self) -> type["PromptdiffCommandGrader"]:
        return PromptdiffCommandGrader

    def as_table(self, to: Copier) -> dict[str, Any]:
        raise SetupError("promptdiff's command graders have no TOML form. Copy it by hand.")


class PromptdiffCommandGrader(CommandGrader):
    spec: PromptdiffCommandSpec

    def __init__(self, spec: PromptdiffCommandSpec) -> None:
        if spec.needs_promptdiff and not shutil.which("promptdiff"):
            raise SetupError(NOT_INSTALLED)
        super().__init__(spec)

    def argv(self, output: Output) -> Sequence[str]:
        cwd = str(output.workspace.folder / self.spec.cwd)
        return ["/bin/sh", "-c", 'cd "$0" || exit 126; exec "$@"', cwd, *super().argv(output)]

    def environment(self, output: Output, text_file: Path) -> Mapping[str, str]:
        return {
            **super().environment(output, text_file),
            "PROMPTDIFF_OUTPUT_FILE": str(text_file),
            "PROMPTDIFF_NO_ARTIFACT_EXIT_CODE": str(NO_SIGNAL),
        }

    def meaning(self, code: int) -> tuple[Outcome, str]:
        if code == self.spec.expect_exit_code:
            return "pass", ""
        if code == 0:
            return "fail", f"exit 0, not {self.spec.expect_exit_code}"
        return super().meaning(code)

    async def grade(self, output: Output) -> Check:
        if not await asyncio.to_thread(lambda: (output.workspace.folder / self.spec.cwd).is_dir()):
            return Check(self.spec.label, "no_signal", f"The run left no folder {self.spec.cwd}.")
        return await super().grade(output)
