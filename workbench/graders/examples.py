"""Tries a grader on the files that it lists under `should_pass` and `should_fail`."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.common.text import one_line, read_text, shown
from workbench.evidence.design import Outcome
from workbench.graders.base import Ask, Grader, Output
from workbench.graders.case import check_all
from workbench.sandbox.workspace import Workspace
from workbench.scenario.graders import GraderSpec
from workbench.scenario.model import Case, Request
from workbench.store.runs import Check

CLASSES: tuple[Outcome, ...] = ("pass", "fail")
_INPUT = ".input.txt"


@dataclass(frozen=True)
class Example:
    file: Path
    expected: Outcome
    check: Check

    @property
    def right(self) -> bool:
        return self.check.outcome == self.expected

    def __str__(self) -> str:
        got = self.check.outcome.replace("_", " ")
        detail = f" ({one_line(self.check.detail)})" if self.check.detail else ""
        return (
            f"grader `{self.check.grader}` should {self.expected} {shown(self.file)}, "
            f"but gave {got}{detail}"
        )


def example_files(spec: GraderSpec) -> dict[Outcome, list[Path]]:
    files = spec.examples
    return {each: [f for f in files[each] if not f.name.endswith(_INPUT)] for each in CLASSES}


def input_of(example: Path) -> str | None:
    """The prompt that an example answers, if that is not its case's."""
    file = example.with_suffix(_INPUT)
    return read_text(file) if file.is_file() else None


async def try_examples(
    grader: Grader, case: Case, request: Request, ask: Ask, at_once: int = 1
) -> list[Example]:
    """Each file stands for a reply to `request`, or for the case's artifact."""
    files = [(file, want) for want, each in example_files(grader.spec).items() for file in each]
    pending, checks = enumerate([(read_text(file), input_of(file)) for file, _ in files]), {}

    async def work() -> None:
        for index, (text, prompt) in pending:
            own = replace(request, turns=({"role": "user", "content": prompt},)) if prompt else None
            checks[index] = await _check(grader, case, own or request, ask, text)

    # Calls in flight are paid for, so they finish before a failure is raised.
    for failure in await asyncio.gather(*(work() for _ in range(at_once)), return_exceptions=True):
        if failure:
            raise failure
    return [Example(file, want, checks[index]) for index, (file, want) in enumerate(files)]


async def _check(grader: Grader, case: Case, request: Request, ask: Ask, text: str) -> Check:
    workspace = Workspace(lambda: request.settings.fixture)
    try:
        if case.artifact:
            path = await asyncio.to_thread(lambda: workspace.folder) / case.artifact
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.write_text(text, encoding="utf-8")
        values = case.values(request.settings)
        output = Output(text, request.turns, values, workspace, _unseen, ask)
        (check,) = await check_all([grader], output, case.artifact, False, lambda _: _unseen)
        if grader.runner and check.outcome == "fail" and check.judged is None:
            check = replace(check, outcome="error", detail=f"{check.detail}, so it was not judged")
        return replace(check, grader=grader.spec.label)
    finally:
        workspace.discard()


def _unseen(text: str) -> None:
    """The check's own detail and lines say what went wrong."""
