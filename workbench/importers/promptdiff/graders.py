"""promptdiff's graders as ours. Options that only promptdiff has stay out of the TOML schema."""

import asyncio
import json
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.common import limits
from workbench.common.errors import SetupError
from workbench.common.places import name_within
from workbench.common.text import one_line
from workbench.common.validation import checked
from workbench.evidence.design import Outcome
from workbench.graders.base import Output
from workbench.graders.command import NO_SIGNAL, CommandGrader, CommandSpec
from workbench.graders.json import JsonSpec
from workbench.graders.judge_keys import JudgeSpec
from workbench.graders.normal_form import normal
from workbench.graders.text import TextGrader, TextSpec, filled_patterns
from workbench.importers.promptdiff.schema import GraderTable, PromptdiffFile, model_keys
from workbench.sandbox.process import run_process
from workbench.scenario.graders import Copier, GraderSpec
from workbench.store.runs import Check

# Nothing can interrupt `regress`, so it runs in a process that a timer of CPU time ends.
_SEARCH = """
import json, signal, sys, regress
seconds, patterns, text = json.loads(sys.stdin.buffer.read())
signal.setitimer(signal.ITIMER_PROF, seconds)
print(json.dumps([each for each in patterns if not regress.Regex(each).find(text)]))
"""
NOT_INSTALLED = (
    "a TypeScript grader is run by promptdiff itself, which is not on PATH (an alias does not "
    "count). Install promptdiff, or rewrite the grader as a command."
)


def _escaped(text: str) -> str:
    """Text as a JavaScript pattern that matches just that text."""
    return re.sub(r"[\\^$.*+?()\[\]{}|/-]", r"\\\g<0>", text)


class PromptdiffTextSpec(TextSpec):
    """A text grader whose patterns are JavaScript's."""

    reads_words = False

    regex: list[str] = []

    @property
    def searched_for(self) -> list[str]:
        return [*super().searched_for, *self.regex]

    def grader_class(self) -> type["PromptdiffTextGrader"]:
        return PromptdiffTextGrader

    def as_table(self, to: Copier) -> dict[str, Any]:
        table = super().as_table(to)
        return {"matches" if key == "regex" else key: value for key, value in table.items()}


class PromptdiffTextGrader(TextGrader):
    spec: PromptdiffTextSpec

    async def grade(self, output: Output) -> Check:
        check = await super().grade(output)
        if check.outcome == "error" or not self.spec.regex:
            return check
        search = output.workspace.scratch / "search.json"
        patterns = [
            normal(each)
            for rule in self.spec.regex
            for each in filled_patterns(rule, output.vars, _escaped)
        ]
        asked = [limits.PATTERN_SECONDS, patterns, normal(output.text)]
        search.write_text(json.dumps(asked))
        printed: list[str] = []
        code = await run_process(
            [sys.executable, "-P", "-c", _SEARCH],
            cwd=search.parent,
            env=os.environ,
            stdout=printed.append,
            stderr=output.stderr,
            stdin=search,
        )
        if code == -signal.SIGPROF:
            detail = f"The pattern took over {limits.PATTERN_SECONDS:g} s. Simplify its repeats."
            return Check(self.spec.label, "error", detail)
        if code:
            return Check(self.spec.label, "error", f"The pattern's search broke (exit {code}).")
        faults = [f"no match for `{one_line(each, 60)}`" for each in json.loads("".join(printed))]
        if not faults:
            return check
        return replace(
            check, outcome="fail", detail="; ".join(filter(None, [check.detail, *faults]))
        )


class PromptdiffCommandSpec(CommandSpec):
    """A command grader with promptdiff's own variables, folder and exit code."""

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


def grader_spec(table: GraderTable, file: PromptdiffFile, path: Path) -> GraderSpec:
    if table.type == "text":
        return _text(table)
    if table.type == "json":
        return checked(JsonSpec, {"json": table.assertions, "extract_json": True}, path)
    if table.type == "judge":
        return _judge(table, file, path)
    return _command(table, path.parent)


def _text(table: GraderTable) -> PromptdiffTextSpec:
    rules = table.model_dump(by_alias=True, include={"contains", "not_contains", "regex"})
    name = "; ".join(f"{key} {', '.join(values)}" for key, values in rules.items() if values)
    return PromptdiffTextSpec.model_construct(
        name=one_line(name, 60),
        contains=table.contains,
        not_contains=table.not_contains,
        regex=table.regex,
    )


def _command(table: GraderTable, folder: Path) -> PromptdiffCommandSpec:
    keys: dict[str, Any] = {"command": table.command}
    if table.file:
        # By way of the variable, so that the fingerprint is the same in every clone.
        script = f'"$WORKBENCH_SCENARIO_DIR"/{shlex.quote(name_within(folder, table.file))}'
        command = f"promptdiff grade --file {script} --name {shlex.quote(table.name or '')}"
        keys = {"command": command, "files": [table.file], "needs_promptdiff": True}
    return PromptdiffCommandSpec.model_construct(
        name=table.name,
        cwd=table.cwd or ".",
        expect_exit_code=table.expect_exit_code,
        timeout_s=table.timeout_ms / 1000,
        folder=folder,
        pass_env=table.pass_env,
        **keys,
    )


def _judge(table: GraderTable, file: PromptdiffFile, path: Path) -> GraderSpec:
    keys = {"judge": table.rubric, "min_accuracy": max(table.min_accuracy, 0.9)}
    return checked(JudgeSpec, keys | model_keys(table, file), path)
