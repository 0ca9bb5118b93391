"""Answers a run's first calls from the steps of an earlier run, and keeps their tools' results."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from workbench.common.fingerprints import digest
from workbench.common.text import one_line
from workbench.steps import embeddings
from workbench.steps.exchanges import exchanges
from workbench.steps.matching import Gist, Likeness, closest
from workbench.steps.results import ResultKey, Returned, key_of, returned_in
from workbench.steps.step import Step
from workbench.steps.unheard import Unheard
from workbench.wire.embeddings import inputs_of
from workbench.wire.model import Json
from workbench.wire.reading import messages_of
from workbench.wire.results import ToolResult

_TELLING = 12  # A shorter result may stand in a prompt by chance.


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

    def can_do_without(self, embedding: Step) -> bool:
        """Whether a run that never asks for a recorded embedding still tells the model the same.

        That is so of an index, which a program may have kept, and of a search inside a tool whose
        result is replayed.
        """
        if embedding.number == 0:
            return len(list(inputs_of(embedding.request))) > 1
        return embedding.number in self._followed_only_by_results

    @cached_property
    def _followed_only_by_results(self) -> set[int]:
        """The steps whose tools' results are all replayed, and after which nothing is pasted in."""
        prompted = [
            each.step.number
            for each in exchanges(self.steps)
            if any(message.role not in ("tool", "assistant") for message in each.new)
        ]
        kept = Counter(each.step for each in self.results)
        return {
            step.number
            for step in self.answered
            if 0 < len(step.tool_calls) <= kept[step.number] and step.number + 1 not in prompted
        }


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
        self.vectors = embeddings.RecordedVectors(replay.steps, replay.live_from)
        # What tools really returned, where the model is told something else.
        self._fresh: list[tuple[str, Returned]] = []
        self._pasted: list[Returned] = []
        self._unheard = Unheard()
        self.unlike = 0  # How many steps were given to calls that asked something else.

    @property
    def unheard(self) -> Unheard:
        """What the run, once it has ended, put to the recording, and what it did not take."""
        results = (*self._results.values(), *self._pasted)
        escaped = {(x.step, f"what `{one_line(x.tool, 60)}` returned") for x in results}
        escaped |= {(x.number, "an embedding") for x in self.vectors.unused}
        return replace(self._unheard, escaped=sorted(escaped))

    @property
    def unmatched(self) -> str | None:
        """Why the run, once it has ended, is no faithful replay. It quotes nothing."""
        if self._confusion:
            return self._confusion
        for each in (x for x in self.vectors.unused if not self._replay.can_do_without(x)):
            when = embeddings.after_which(each.number)
            return f"no call embedded the text that the recording embedded {when}"
        if self._unused:
            return f"no call asked what step {min(self._unused)} of the recording asked"
        for due in (x for x in self._results.values() if x.told_at <= self._replay.live_from):
            return f"no call passed on the result of step {due.step}'s tool, as the recording did"
        return None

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
        self._unheard.note_replayed(number, wordings[0], wordings[-1])
        self.unlike += not gists[0].is_a_version_of(self._replay.gists[number])
        as_sent = gists[0].like(self._replay.gists[number])
        return replace(self._unused.pop(number), differs=not as_sent or as_sent.differs)

    def made_live(self, step: Step) -> None:
        """Notes a live step. The results of its calls are never the recorded ones."""
        self._live_calls.update(call.id for call in step.tool_calls)
        self._unheard.note_live(step.request)
        if self._fresh:
            prompts = [x.text for x in messages_of(step.request) if x.role in ("system", "user")]
            self._pasted += [each for text, each in self._fresh if any(text in x for x in prompts)]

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
            # Or it may keep the id, and rewrite the arguments.
            alike = alike or [
                other for other, x in due.items() if x.call.id and x.call.id == result.call.id
            ]
            if not alike or result.call.id in self._live_calls:
                return None
            if len({due[other].text for other in alike}) > 1:
                self._confusion = f"a tool's result could be one of {len(alike)} in the recording"
            key = alike[0]
        recorded = self._results.pop(key)
        self._unheard.note_result(recorded.step, recorded.tool, result.text)
        if len(fresh := result.text.strip()) >= _TELLING and fresh not in recorded.result.text:
            self._fresh.append((fresh, recorded))
        return recorded.result

    def _are_alike(self, one: int, other: int) -> bool:
        """Whether it cannot matter which of two steps a call is taken for."""
        replay = self._replay
        if replay.gists[one] == replay.gists[other]:  # Several samples of one question.
            return True
        answers = [step.answer for step in replay.answered if step.number in (one, other)]
        return len(answers) == 2 and answers[0] == answers[1]
