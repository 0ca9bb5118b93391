"""A run's calls for embeddings. They are kept as steps are, but are no part of its conversation."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from workbench.steps.matching import steady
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


def after_which(after_step: int) -> str:
    return f"after step {after_step}" if after_step else "before step 1"


def without_embeddings(steps: Iterable[Step], after_step: int) -> tuple[Step, ...]:
    """The steps as if the embeddings that came after that one had not been recorded."""
    return tuple(
        replace(step, embeddings=tuple(x for x in step.embeddings if x.number != after_step))
        for step in steps
    )


class RecordedVectors:
    """Answers a run's embeddings. Only the same input gets a recorded vector, and once."""

    def __init__(self, steps: Iterable[Step], live_from: int) -> None:
        self._unused = defaultdict(list)
        self._wordings = defaultdict(set)  # By what they are without their timestamps and ids.
        for each in answered(steps, live_from):
            self._unused[question := question_of(each.request)].append(each)
            self._wordings[steady(question)].add(question)

    @property
    def unused(self) -> list[Step]:
        return [each for same in self._unused.values() for each in same]

    def answer(self, request: Json) -> Step | None:
        question = question_of(request)
        if question not in self._unused and len(alike := self._wordings[steady(question)]) == 1:
            (question,) = alike
        same = self._unused.get(question)
        return same.pop(0) if same else None
