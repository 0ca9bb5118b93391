"""Tries a grader on the files that it lists under `should_pass` and `should_fail`."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.evidence.design import Outcome
from workbench.graders.base import Ask, Grader, Output
from workbench.graders.case import check_all
from workbench.scenario.model import Case, Request
from workbench.store.runs import Check
from workbench.text import one_line, read_text, shown
from workbench.workspace import Workspace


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


async def try_examples(grader: Grader, case: Case, request: Request, ask: Ask) -> list[Example]:
    """Each file stands for a reply to `request`, or for the case's artifact."""
    expected: dict[Outcome, list[Path]] = {
        "pass": grader.spec.should_pass,
        "fail": grader.spec.should_fail,
    }
    texts = [(file, want, read_text(file)) for want, files in expected.items() for file in files]
    return [
        Example(file, want, await _check(grader, case, request, ask, text))
        for file, want, text in texts
    ]


async def _check(grader: Grader, case: Case, request: Request, ask: Ask, text: str) -> Check:
    workspace = Workspace(lambda: request.settings.fixture)
    try:
        if case.artifact:
            path = await asyncio.to_thread(lambda: workspace.folder) / case.artifact
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.write_text(text, encoding="utf-8")
        values = {**request.settings.vars, **case.vars}
        output = Output(text, request.turns, values, workspace, _unseen, ask)
        (check,) = await check_all([grader], output, case.artifact, False, lambda _: _unseen)
        return replace(check, grader=grader.spec.label)
    finally:
        workspace.discard()


def _unseen(text: str) -> None:
    """The check's own detail and lines say what went wrong."""
