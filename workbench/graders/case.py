"""Grades one run for one case. Every grader runs, so that one run shows every defect."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from workbench.common.errors import InputError
from workbench.common.text import one_line, os_cause, read_text, well_formed
from workbench.graders.base import Ask, Grader, GraderBroke, Output, unreadable
from workbench.graders.json_text import NotJson, extract, parse
from workbench.runners.base import Reply, RunError
from workbench.sandbox.process import Sink
from workbench.sandbox.workspace import Workspace
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys.json_paths import filled_path, parse_path, select
from workbench.scenario.model import Case
from workbench.scenario.templates.filling import braced, fill
from workbench.scenario.templates.values import Value, as_json, is_null
from workbench.store.grades import NO_GRADER
from workbench.store.runs import Check

_REFUSAL = "refusal"
_NOT_WANTED = "The model refused. To grade refusals, set `wants_refusal = true` on the case."
_CUT = "The reply was cut short, so the rest might have broken this rule. Raise `max_tokens`."


class _EngineStopped(Exception):
    """Carries what the engine raised in a judge's call, such as a full cap, past the grader."""


async def check_all(
    graders: Sequence[Grader],
    output: Output,
    case: Case,
    files_written: Sequence[str],
    stderr_of: Callable[[str], Sink],
) -> list[Check]:
    """Each grader's check of the reply in `output`, or of the case's artifact in its place."""
    if case.only_gathers:
        return [NO_GRADER]
    if output.refused and not case.wants_refusal:
        return [Check(_REFUSAL, "no_signal", _NOT_WANTED)]
    if output.refused and not output.text.strip():
        return [Check(_REFUSAL, "pass", "The model refused, as this case wants.")]
    artifact = None if output.refused else case.artifact
    absent, wrote_files = "The reply is empty.", bool(files_written)
    if artifact:
        try:
            text = await asyncio.to_thread(_read_artifact, output.workspace, artifact)
        except InputError as error:
            return [Check("artifact", "fail", str(error))]
        except OSError as error:
            return [Check("artifact", "error", f"It could not be read: {os_cause(error)}.")]
        if text.strip() and not _was_written(output.workspace, artifact, files_written):
            detail = f"The run never wrote {artifact}, which is as the fixture has it."
            return [Check("artifact", "no_signal", detail)]
        absent = f"The run left no {artifact}, or an empty one."
        output, wrote_files = replace(output, text=text, cut=False), False
    # An agent may do its work in files or with tools, and say nothing.
    files_to_grade = wrote_files and (not graders or any(each.reads_folder for each in graders))
    acted = not (output.text.strip() or artifact) and _called_tools(output)
    calls_to_grade = acted and any(map(_sees_steps, graders))
    if not (output.text.strip() or files_to_grade or calls_to_grade):
        return [Check("artifact" if artifact else "reply", "no_signal", absent)]
    output = replace(output, only_acted=acted and not files_to_grade)
    checks = []
    for grader in graders:
        has_other_work = (files_to_grade and grader.reads_folder) or (acted and _sees_steps(grader))
        if output.text.strip() or (has_other_work and not grader.spec.narrows):
            made = await check(grader, replace(output, stderr=stderr_of(grader.spec.label)))
        else:
            made = Check(grader.spec.label, "no_signal", absent)
        checks.append(replace(made, weight=grader.spec.weight))
    # A rule that is broken already stays broken, however the reply would have gone on.
    if output.cut and all(each.outcome == "pass" for each in checks):
        return [
            Check(each.grader, "no_signal", _CUT) if _misses_the_end(grader) else each
            for grader, each in zip(graders, checks, strict=True)
        ]
    return checks


def _misses_the_end(grader: Grader) -> bool:
    # A `field` comes from JSON that parsed, and so is whole.
    return grader.needs_whole_reply and not grader.spec.field


def _was_written(workspace: Workspace, name: str, files_written: Sequence[str]) -> bool:
    """Whether the run wrote the file, or the one that it is a link to."""
    paths = (workspace.folder / name, (workspace.folder / name).resolve())
    return any(path.relative_to(workspace.folder).as_posix() in files_written for path in paths)


def _called_tools(output: Output) -> bool:
    return any(step.tool_calls for step in output.steps())


def _sees_steps(grader: Grader) -> bool:
    return grader.spec.needs_steps or grader.reads_steps


async def check(grader: Grader, output: Output) -> Check:
    """One grader's check. Whatever it raises becomes an `error` outcome, so the batch goes on."""
    try:
        return await _check(grader, replace(output, ask=_marking_stops(output.ask)))
    except _EngineStopped as stopped:
        raise stopped.args[0] from None
    except GraderBroke as error:
        detail = str(error)
    except OSError as error:
        detail = f"The grader could not run: {os_cause(error)}."
    except Exception as error:
        detail = f"The grader raised {type(error).__name__}: {one_line(str(error), 500)}"
    return Check(grader.spec.label, "error", detail)


def _marking_stops(ask: Ask) -> Ask:
    async def asking(*question: Any) -> Reply:
        try:
            return await ask(*question)
        except RunError:
            raise
        except Exception as error:
            raise _EngineStopped(error) from None

    return asking


async def _check(grader: Grader, output: Output) -> Check:
    spec = grader.spec
    output = replace(output, vars=spec.own_values(output.vars))
    if empty := spec.empty_names(output.vars):
        detail = f"{braced(empty[0])} is empty, so there is nothing to check against."
        return Check(spec.label, "no_signal", detail)
    if not spec.narrows:
        return await grader.grade(output)
    try:
        text = await asyncio.to_thread(_narrowed, spec, output.text, output.vars)
    except NotJson as error:
        return unreadable(spec, output.vars, str(error))
    graded = await grader.grade(replace(output, text=text))
    # An empty field can break a rule, but that it breaks none shows nothing.
    if graded.outcome == "pass" and graded.expected is None and not text.strip():
        return Check(spec.label, "no_signal", f"`{spec.field}` is empty.")
    return graded


def _narrowed(spec: GraderSpec, text: str, values: Mapping[str, str]) -> str:
    """The part of the text that the grader sees. Raises NotJson, also for a missing field."""
    if spec.extract_json:
        text = extract(text)
    if not spec.field:
        return text
    path = filled_path(parse_path(spec.field), values)
    whole = parse(text, numbers_as_written=True)
    if not (found := select(whole, path)):
        if isinstance(whole, dict) and any(is_null(values.get(x, "")) for x in spec.columns_needed):
            return Value.of(None)
        raise NotJson(f"no `{fill(spec.field, values)}` in the JSON")
    value = found if None in path else found[0]
    # A Value keeps its type, so that a rule can tell the number 44.0 from a text.
    return well_formed(as_json(value)) if spec.wants_field_as_json else Value.of(value)


def _read_artifact(workspace: Workspace, name: str) -> str:
    path = (workspace.folder / name).resolve()
    # A link could point anywhere on this machine.
    if not (path.is_file() and path.is_relative_to(workspace.folder)):
        return ""
    # Failing to open it is no fault of the run's, but `read_text` would report it as one.
    path.open("rb").close()
    return read_text(path)
