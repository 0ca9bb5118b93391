"""Grades one run for one case. Every grader runs, so that one run shows every defect."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from workbench.common.errors import InputError
from workbench.common.text import read_text
from workbench.graders.base import Grader, Output
from workbench.graders.field import narrowed
from workbench.graders.json_text import NotJson
from workbench.sandbox.process import Sink
from workbench.sandbox.workspace import Workspace
from workbench.store.runs import Check


async def check_all(
    graders: Sequence[Grader],
    output: Output,
    artifact: str | None,
    wrote_files: bool,
    stderr_of: Callable[[str], Sink],
) -> list[Check]:
    """`output.text` is the reply, which `artifact` replaces."""
    absent = "The reply is empty."
    if artifact:
        try:
            text = await asyncio.to_thread(_read_artifact, output.workspace, artifact)
        except InputError as error:
            return [Check("artifact", "fail", str(error))]
        absent = f"The run left no {artifact}, or an empty one."
        output, wrote_files = replace(output, text=text), False
    # An agent may do its work in files and say nothing.
    files_to_grade = wrote_files and any(grader.reads_folder for grader in graders)
    if not (output.text.strip() or files_to_grade):
        return [Check("artifact" if artifact else "reply", "no_signal", absent)]
    checks = []
    for grader in graders:
        if output.text.strip() or (grader.reads_folder and not grader.spec.narrows):
            checks.append(await check(grader, replace(output, stderr=stderr_of(grader.spec.label))))
        else:
            checks.append(Check(grader.spec.label, "no_signal", absent))
    return checks


async def check(grader: Grader, output: Output) -> Check:
    spec = grader.spec
    if not spec.narrows:
        return await grader.grade(output)
    try:
        text = await asyncio.to_thread(narrowed, spec, output.text)
    except NotJson as error:
        return Check(spec.label, "fail", str(error))
    graded = await grader.grade(replace(output, text=text))
    # An empty field can break a rule, but that it breaks none shows nothing.
    if graded.outcome == "pass" and not text.strip():
        return Check(spec.label, "no_signal", f"`{spec.field}` is empty.")
    return graded


def _read_artifact(workspace: Workspace, name: str) -> str:
    path = (workspace.folder / name).resolve()
    # A link could point anywhere on this machine.
    if not (path.is_file() and path.is_relative_to(workspace.folder)):
        return ""
    return read_text(path)
