"""promptdiff's graders as ours. Options that only promptdiff has stay out of the TOML schema."""

import shlex
from pathlib import Path
from typing import Any

from workbench.common.places import name_within
from workbench.common.text import one_line
from workbench.common.validation import checked
from workbench.graders.json import JsonSpec
from workbench.graders.judge_spec import JudgeSpec
from workbench.importers.promptdiff.command_grader import PromptdiffCommandSpec
from workbench.importers.promptdiff.endpoints import model_keys
from workbench.importers.promptdiff.schema import GraderTable, PromptdiffFile
from workbench.importers.promptdiff.text_grader import PromptdiffTextSpec
from workbench.scenario.graders import GraderSpec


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
        **keys,
    )


def _judge(table: GraderTable, file: PromptdiffFile, path: Path) -> GraderSpec:
    keys = {"judge": table.rubric, "min_accuracy": max(table.min_accuracy, 0.9)}
    return checked(JudgeSpec, keys | model_keys(table, file), path)
