"""A run's calls for embeddings. They are kept as steps are, but are no part of its conversation."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from workbench.steps.step import Step
from workbench.wire.embeddings import question_of
from workbench.wire.model import Json
from workbench.wire.table import is_conversation


def as_steps(calls: Sequence[Step]) -> list[Step]:
    """The conversation in a run's calls. Each embedding goes with the next step, or the last."""
    steps = [call for call in calls if is_conversation(call.api)]
    before = defaultdict(list)
    for call in (call for call in calls if not is_conversation(call.api)):
        before[min(call.number + 1, len(steps))].append(call)
    return [
        replace(x, embeddings=tuple(before[x.number])) if before[x.number] else x for x in steps
    ]


def answered(steps: Iterable[Step], live_from: int) -> list[Step]:
    """The embeddings that a replay answers: those that were made before its first live step."""
    made = (each for step in steps for each in step.embeddings)
    return [each for each in made if each.number < live_from and each.is_whole]


class RecordedVectors:
    """Answers a run's embeddings. Only the very same input gets a recorded vector, and once."""

    def __init__(self, steps: Iterable[Step], live_from: int) -> None:
        self._unused = defaultdict(list)
        for each in answered(steps, live_from):
            self._unused[question_of(each.request)].append(each)

    def answer(self, request: Json) -> Step | None:
        same = self._unused.get(question_of(request))
        return same.pop(0) if same else None
