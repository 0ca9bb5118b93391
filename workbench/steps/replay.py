"""Answers a run's first calls from the steps of an earlier run."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from workbench.steps.step import Step
from workbench.wire.model import Json
from workbench.wire.reading import messages_of


@dataclass(frozen=True)
class Replay:
    """Recorded steps, and the first of them that a run makes afresh."""

    steps: tuple[Step, ...] = field(repr=False)
    live_from: int
    file: Path | None = None

    @cached_property
    def answered(self) -> list[Step]:
        """A step that broke is left out: the program got nothing from it, and asked again."""
        return [step for step in self.steps if step.number < self.live_from and step.is_whole]

    @cached_property
    def digest(self) -> str:
        """Of all that a run gets from it."""
        answers = [
            [x.reply, [call.line for call in x.tool_calls], x.response] for x in self.answered
        ]
        return hashlib.sha256(json.dumps(answers, sort_keys=True).encode()).hexdigest()[:12]

    @cached_property
    def questions(self) -> dict[int, int]:
        """What each step asked, by its number."""
        return {step.number: _question(step.request) for step in self.steps}


class Replaying:
    """One run's place in a replay."""

    def __init__(self, replay: Replay) -> None:
        self._questions = replay.questions
        self._unused = list(replay.answered)
        self._live = {asked for n, asked in self._questions.items() if n >= replay.live_from}

    @property
    def unused(self) -> int:
        return len(self._unused)

    def answer(self, *wordings: Json) -> Step | None:
        """The recorded step that answers a call, or None if the call is live.

        Calls made in parallel arrive in any order, so a call first looks for its own question. One
        that finds none gets the next answer all the same, since the difference may be only a date
        or the very fix that is being tested, and is marked as differing.
        """
        if not self._unused:
            return None
        asked = set(map(_question, wordings))
        for place, step in enumerate(self._unused):
            if self._questions[step.number] in asked:
                return replace(self._unused.pop(place), differs=False)
        if asked & self._live:
            return None
        return replace(self._unused.pop(0), differs=True)


def _question(request: Json) -> int:
    return hash(tuple(message.meaning for message in messages_of(request)))
