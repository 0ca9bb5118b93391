"""Tries a grader on the files that it lists under `should_pass` and `should_fail`."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.fingerprints import digest
from workbench.common.text import one_line, parse_toml, read_text, shown, words
from workbench.common.validation import Strict, checked
from workbench.evidence.design import Outcome
from workbench.graders.base import Ask, Grader, Output
from workbench.graders.case import check_all
from workbench.graders.judge import JudgeGrader
from workbench.sandbox.workspace import Workspace
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys import fields
from workbench.scenario.model import Arm, Case, Image, Request
from workbench.scenario.rows.images import CaseImages, read_image
from workbench.scenario.rows.reading import column_name
from workbench.scenario.templates.filling import TemplateError, braced
from workbench.steps.recording import SUFFIX, read_recording
from workbench.steps.step import Step, split_tool_calls
from workbench.store.runs import Check

CLASSES: tuple[Outcome, ...] = ("pass", "fail")
_INPUT, _VARS = ".input.txt", ".vars.toml"
# The value that gives an example images of its own.
IMAGES = "images"


class _OwnValues(Strict):
    vars: fields.Vars


@dataclass(frozen=True)
class TriedExample:
    file: Path
    expected: Outcome
    check: Check
    reply: str
    # The case whose values filled the grader's {{names}}, if the example has none of its own.
    values_from: str | None = None

    @property
    def right(self) -> bool:
        return self.check.outcome == self.expected

    def __str__(self) -> str:
        got = words(self.check.outcome)
        detail = f" ({one_line(self.check.detail)})" if self.check.detail else ""
        if self.values_from:
            own = self.file.with_suffix(_VARS).name
            detail += f" with the values of `{self.values_from}` (give it its own in {own})"
        return (
            f"grader `{self.check.grader}` should {self.expected} {shown(self.file)}, "
            f"but gave {got}{detail}"
        )


def example_files(spec: GraderSpec) -> dict[Outcome, list[Path]]:
    return {
        outcome: [file for file in files if not file.name.endswith((_INPUT, _VARS))]
        for outcome, files in spec.examples.items()
    }


def companions(example: Path) -> list[Path]:
    """The files that may lie beside an example, to give it a prompt or values of its own."""
    return [example.with_suffix(_INPUT), example.with_suffix(_VARS)]


def input_of(example: Path) -> str | None:
    """The prompt that an example answers, if that is not its case's."""
    file = example.with_suffix(_INPUT)
    return read_text(file) if file.is_file() else None


def values_of(example: Path) -> dict[str, str]:
    """The values that replace its case's for this example."""
    file = example.with_suffix(_VARS)
    if not file.is_file():
        return {}
    return checked(_OwnValues, {"vars": parse_toml(read_text(file), file)}, file).vars


def reply_key(reply: str) -> str:
    """The same for replies that differ only in case or spacing."""
    return digest(reply.casefold().split())


def likeness(example: Path) -> str:
    """The same for an example and its copies."""
    values = sorted(values_of(example).items())
    return digest([reply_key(read_text(example)), reply_key(input_of(example) or ""), values])


@dataclass(frozen=True)
class _ReadExample:
    """An example, read and ready to be graded."""

    file: Path
    expected: Outcome
    values_from: str | None
    case: Case
    request: Request
    text: str
    steps: Sequence[Step]


def _trial(file: Path, want: Outcome, spec: GraderSpec, case: Case, arm: Arm) -> _ReadExample:
    own = values_of(file)
    filled = any(name in case.values(arm.settings) for name in spec.names_used)
    values_from = case.name if filled and not own else None
    columns = {column_name(name): value for name, value in own.items()}
    used = [
        name for name in (*arm.names_used(case), *spec.names_used) if column_name(name) in columns
    ]
    spelt = {name: columns[column_name(name)] for name in used}
    case = replace(case, vars={**case.vars, **spelt, **own})
    try:
        request = arm.request(case)
        spec.check_values(spec.own_values(case.values(arm.settings)))
    except TemplateError as error:
        raise InputError(
            f"{shown(file.with_suffix(_VARS))}: {error}", file=file.with_suffix(_VARS)
        ) from None
    if prompt := input_of(file):
        request = replace(request, turns=({"role": "user", "content": prompt},))
    if IMAGES in own:
        request = replace(request, images=_images_of(file, own))
    elif own or prompt:  # It is of another input than this row, whose image would mislead a judge.
        request = replace(request, images=tuple(x for x in request.images if not x.from_value))
    text = read_text(file)
    if file.name.endswith(SUFFIX):
        steps: Sequence[Step] = read_recording(text, file)
        text = steps[-1].reply if steps else ""
    else:
        asked = {"system": request.system, "turns": list(request.turns)}
        steps = [Step(1, "turns", asked, *split_tool_calls(text.rstrip()))]
    return _ReadExample(file, want, values_from, case, request, text, steps)


def _images_of(example: Path, own: Mapping[str, str]) -> tuple[Image, ...]:
    try:
        return CaseImages([fields.ImageText(example.parent, braced(IMAGES))], read_image).of(own)
    except TemplateError as error:
        raise InputError(
            f"{shown(example.with_suffix(_VARS))}: {error}", file=example.with_suffix(_VARS)
        ) from None


def _trials(spec: GraderSpec, case: Case, arm: Arm) -> list[_ReadExample]:
    files = example_files(spec)
    return [_trial(file, want, spec, case, arm) for want in files for file in files[want]]


def worst_calls(judge: Grader, case: Case, arm: Arm) -> list[Decimal]:
    """The most that a judge's call on each of its examples can cost."""
    assert isinstance(judge, JudgeGrader)
    return [
        judge.worst_call(x.request, x.text, x.case.values(x.request.settings))
        for x in _trials(judge.spec, case, arm)
    ]


async def try_examples(
    grader: Grader, case: Case, arm: Arm, ask: Ask, at_once: int = 1
) -> list[TriedExample]:
    """Grades each example as if it were the arm's reply to the case, or the case's artifact."""
    trials = _trials(grader.spec, case, arm)
    pending = enumerate(trials)  # The workers share it, so each trial is taken once.
    checks: dict[int, Check] = {}

    async def work() -> None:
        for index, trial in pending:
            checks[index] = await _check(grader, trial, ask)

    # Calls in flight are paid for, so they finish before a failure is raised.
    for failure in await asyncio.gather(*(work() for _ in range(at_once)), return_exceptions=True):
        if failure:
            raise failure
    return [
        TriedExample(x.file, x.expected, checks[n], x.text, x.values_from)
        for n, x in enumerate(trials)
    ]


async def _check(grader: Grader, trial: _ReadExample, ask: Ask) -> Check:
    text, case, request = trial.text, trial.case, trial.request
    workspace = Workspace(lambda: request.settings.fixture)
    try:
        if case.artifact:
            path = await asyncio.to_thread(lambda: workspace.folder) / case.artifact
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.write_text(text, encoding="utf-8")
        values = case.values(request.settings)
        output = Output(
            text,
            request.turns,
            values,
            workspace,
            _unseen,
            ask,
            steps=lambda: trial.steps,
            images=request.images,
        )
        (check,) = await check_all(
            [grader], output, case, [case.artifact] if case.artifact else [], lambda _: _unseen
        )
        if grader.spec.asks_model and check.outcome == "fail" and check.judged is None:
            check = replace(check, outcome="error", detail=f"{check.detail}, so it was not judged")
        return replace(check, grader=grader.spec.label)
    finally:
        workspace.discard()


def _unseen(text: str) -> None:
    """Drops what a grader prints. Its check already says what went wrong."""
