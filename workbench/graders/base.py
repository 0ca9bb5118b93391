"""What a grader is given."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import ClassVar, Protocol

from workbench.common.money import ZERO
from workbench.common.secrets import MASK
from workbench.common.variables import Variables
from workbench.runners.base import Reply, Runner
from workbench.sandbox.process import Sink
from workbench.sandbox.workspace import Workspace
from workbench.scenario.graders import GraderSpec
from workbench.scenario.model import Image, Request
from workbench.steps.step import Step
from workbench.store.runs import Check
from workbench.wire.model import Turn

# Sends a request through the ledger, within so many seconds. Raises RunError. A reply that the last
# argument accepts is stored, and given again whenever the same is asked about the same run.
Ask = Callable[[Runner, Request, float, Callable[[Reply], bool]], Awaitable[Reply]]

MASKED = (
    "It holds the value of a secret variable, which was masked when it was stored, so the "
    "original cannot be graded."
)


class GraderBroke(Exception):
    """A grader could not do its work. The message becomes the detail of an `error` outcome."""


@dataclass(frozen=True)
class Output:
    """One run, as a grader sees it. It never says which arm made it."""

    text: str  # The reply, or the case's artifact, or the grader's field of either.
    turns: Sequence[Turn]
    vars: Mapping[str, str]
    workspace: Workspace
    stderr: Sink
    ask: Ask
    refused: bool = False  # The provider marked the reply as a refusal.
    # Reads the run's model calls. It gives none for a program that Workbench cannot see into.
    steps: Callable[[], Sequence[Step]] = tuple
    cut: bool = False  # The reply ended at `max_tokens`.
    only_acted: bool = False  # It called tools, but left no text and no file to grade.
    images: tuple[Image, ...] = ()  # Those that went with the input.

    @property
    def has_masked_calls(self) -> bool:
        """Whether a secret was masked in a tool call. Steps are always read from the store."""
        calls = (call for step in self.steps() for call in step.tool_calls)
        return any(MASK in call.name + call.arguments_text for call in calls)


def unreadable(spec: GraderSpec, values: Mapping[str, str], why: str) -> Check:
    """The check of a reply that lacks the JSON to grade. Each of the grader's fields fails too."""
    fields = spec.expected_fields(values)
    parts = [Check(name, "fail", why, expected=expected) for name, expected in fields.items()]
    return Check(spec.label, "fail", why, expected=spec.expected(values), parts=parts)


class Grader(Protocol):
    """Grades one run. Its constructor takes its settings. Subclass it to inherit the defaults."""

    # The model of its settings. With none, its only key is its name in the table of graders.
    settings_model: ClassVar[type[GraderSpec] | None] = None
    spec: GraderSpec
    # It looks at the run's folder, so there may be something to grade though the reply is empty.
    reads_folder: bool = False
    # It may look at the run's steps, so the same holds for a run that called tools.
    reads_steps: bool = False
    # Any program that it runs goes under bubblewrap. The engine sets this.
    isolated: bool = False
    checkout: Path | None = None  # The repository, if the arms are sides of a change to it.
    variables: Variables = Variables()  # The engine sets these too.
    # The model that it asks, which the engine checks, opens and closes.
    runner: Runner | None = None

    async def grade(self, output: Output) -> Check: ...

    @property
    def needs_whole_reply(self) -> bool:
        """Whether the missing end of a cut reply could have turned its pass into a failure."""
        return True

    def worst_case(self, request: Request, values: Mapping[str, str]) -> Decimal:
        """The most that grading one reply to this request should cost."""
        return ZERO
