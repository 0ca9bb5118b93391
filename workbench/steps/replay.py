"""Answers a run's first calls from the steps of an earlier run, and keeps their tools' results."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from workbench.common.fingerprints import digest
from workbench.steps import embeddings
from workbench.steps.matching import Gist, Likeness, closest
from workbench.steps.results import ResultKey, Returned, key_of, returned_in
from workbench.steps.step import Step
from workbench.steps.unheard import Unheard
from workbench.wire.model import Json, ToolCall
from workbench.wire.results import ToolResult


@dataclass(frozen=True)
class Replay:
    """Recorded steps, and the first of them that a run makes afresh."""

    steps: tuple[Step, ...] = field(repr=False)
    live_from: int
    file: Path | None = None

    @cached_property
    def answered(self) -> list[Step]:
        """The recorded steps that a run is answered from.

        A step that broke is left out: the program got nothing from it, and asked again.
        """
        return [step for step in self.steps if step.number < self.live_from and step.is_whole]

    @cached_property
    def results(self) -> list[Returned]:
        """What the tools of the answered steps returned."""
        return [each for each in returned_in(self.steps) if each.step < self.live_from]

    @cached_property
    def digest(self) -> str:
        """Of all that a run gets from it."""
        given: list[object] = [
            [x.reply, [call.line for call in x.tool_calls], x.response] for x in self.answered
        ]
        given += [[x.step, x.result.content, x.result.is_error] for x in self.results]
        given += [x.response for x in embeddings.answered(self.steps, self.live_from)]
        return digest(given)

    @cached_property
    def gists(self) -> dict[int, Gist]:
        """What each step asked that a run may ask again, live ones included."""
        live = [step for step in self.steps if step.number >= self.live_from]
        return {x.number: Gist.of(x.api, x.request) for x in (*self.answered, *live)}


class Replaying:
    """One run's place in a replay."""

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._unused = {step.number: step for step in replay.answered}
        # The steps that have been given out, with how like each its call was.
        self._given: dict[int, Likeness] = {}
        self._confusion: str | None = None
        self._results: dict[ResultKey, Returned] = {key_of(x.result): x for x in replay.results}
        self._put_back: dict[ResultKey, ToolResult | None] = {}
        self._live_calls: set[str] = set()
        self.unheard = Unheard()

    @property
    def unmatched(self) -> str | None:
        """Why the run, once it has ended, is no faithful replay. It quotes nothing."""
        if self._confusion or not self._unused:
            return self._confusion
        return f"no call asked what step {min(self._unused)} of the recording asked"

    def answer(self, api: str, *wordings: Json) -> Step | None:
        """The recorded step that answers a call, or None if the call is live.

        Each call is weighed against the whole recording, so the order of arrival decides nothing.
        The first wording is the one that would be sent, and the last is the program's own.
        """
        if not (self._unused or any(each.differs for each in self._given.values())):
            return None
        gists = [Gist.of(api, x) for x in wordings]
        steps = closest(gists, self._replay.gists)
        if not (number := next((x for x in steps if x in self._unused), None)):
            for taken in (x for x in steps if x in self._given and steps[x].beats(self._given[x])):
                self._confusion = f"two calls could each be step {taken} of the recording"
            return None
        if rival := next((x for x in steps if not self._are_alike(x, number)), None):
            low, high = sorted((number, rival))
            self._confusion = f"a call could be step {low} or step {high} of the recording"
            return None
        self._given[number] = steps[number]
        self.unheard.note_replayed(number, wordings[0], wordings[-1])
        as_sent = gists[0].like(self._replay.gists[number])
        return replace(self._unused.pop(number), differs=not as_sent or as_sent.differs)

    def made_live(self, calls: tuple[ToolCall, ...]) -> None:
        """Notes the calls of a live step, whose results are never the recorded ones."""
        self._live_calls.update(call.id for call in calls)

    def recorded(self, result: ToolResult) -> ToolResult | None:
        """What the tool returned in the recording, if a replayed step called it."""
        if (key := key_of(result)) not in self._put_back:
            self._put_back[key] = self._take_result(result)
        return self._put_back[key]

    def _take_result(self, result: ToolResult) -> ToolResult | None:
        due = {key: x.result for key, x in self._results.items() if x.step in self._given}
        if (key := key_of(result)) not in due:
            # A program may give calls ids of its own, and a log may have had none.
            alike = [other for other, x in due.items() if x.call.line == result.call.line]
            if not alike or result.call.id in self._live_calls:
                return None
            if len({due[other].text for other in alike}) > 1:
                self._confusion = f"a tool's result could be one of {len(alike)} in the recording"
            key = alike[0]
        recorded = self._results.pop(key)
        self.unheard.note_result(recorded.step, recorded.tool, result.text)
        return recorded.result

    def _are_alike(self, one: int, other: int) -> bool:
        """Whether it cannot matter which of two steps a call is taken for."""
        replay = self._replay
        if replay.gists[one] == replay.gists[other]:  # Several samples of one question.
            return True
        answers = [step.answer for step in replay.answered if step.number in (one, other)]
        return len(answers) == 2 and answers[0] == answers[1]
