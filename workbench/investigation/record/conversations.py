"""Works out which conversation a call belongs to, since a program does not say.

A call goes on from an earlier one if it holds that call's reply, as the last thing that the model
said, after the same question. So a program may shorten its history or change its system prompt.
A call that quotes no model may still be an agent's next stage: it has an earlier reply pasted into
its prompt, or puts a question that was just asked to other instructions.
"""

import re
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from sys import intern
from typing import NamedTuple

from workbench.steps.matching import is_an_edit, steady
from workbench.steps.step import Step
from workbench.wire.embeddings import only_text
from workbench.wire.model import Json, ToolCall
from workbench.wire.reading import Message, messages_of

_REMEMBERED = 2000  # Conversations that can still go on.
# How long after a call another may be its next stage: with its reply, and with only its question.
_PASTED_S, _ASKED_AGAIN_S = 300, 10
# A shorter text may stand in another by chance.
_TELLING_QUESTION, _TELLING_REPLY = 12, 40


@dataclass(frozen=True)
class _Ending:
    """The last reply in a conversation, and what led to it."""

    reply: int  # A hash.
    question: str
    call_ids: tuple[str, ...]
    questions: int  # A hash of all that the user has said.
    conversation: str = ""
    response_id: str = ""

    @classmethod
    def of(cls, before: Sequence[Message], text: str, calls: Sequence[ToolCall]) -> "_Ending":
        asked = [each.text.strip() for each in before if each.role == "user"]
        reply = "".join(text.split()), *((call.name, call.arguments_text) for call in calls)
        ids = tuple(call.id for call in calls)
        return cls(hash(reply), asked[-1] if asked else "", ids, hash(tuple(asked)))

    def may_be(self, other: "_Ending") -> bool:
        # A program may wrap the newest question in retrieved text, and keep it bare afterwards.
        is_asked = self.question in other.question or other.question in self.question
        return self.reply == other.reply and is_asked


class _Instructions(NamedTuple):
    system: str
    model: str

    def are_like(self, other: "_Instructions") -> bool:
        """Whether they are one prompt for one model, though perhaps filled in for another user."""
        return self.model == other.model and is_an_edit(self.system, other.system)


@dataclass
class _Stage:
    """An answered call, as a later stage of the same agent may show it."""

    conversation: str
    question: str
    reply: str  # Empty if the call was given those very words.
    ended: float
    used: set[_Instructions]  # In its whole conversation.
    passed_to: set[_Instructions] = field(default_factory=set)  # Its reply was pasted for these.

    def is_asked_in(self, messages: Sequence[str]) -> bool:
        is_telling = len(self.question) >= _TELLING_QUESTION
        return any(
            _has_words(x, self.question) if is_telling else self.question == x for x in messages
        )


@dataclass(frozen=True)
class _Embedded:
    name: str
    text: str
    ended: float


class Conversations:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        # In each, the newest comes first.
        self._open: deque[_Ending] = deque(maxlen=_REMEMBERED)
        self._stages: deque[_Stage] = deque(maxlen=_REMEMBERED)
        self._embedded: deque[_Embedded] = deque(maxlen=_REMEMBERED)

    def embedded(self, step: Step) -> str:
        """A name for an answered embedding. If it is of one text, a later call may claim it."""
        name = _new_name()
        if text := _plain(only_text(step.request)):
            self._embedded.appendleft(_Embedded(name, text, self._clock()))
        return name

    def embeddings_for(self, step: Step) -> list[str]:
        """The names of the embeddings just before a call, of texts that it quotes."""
        began = self._clock() - (step.seconds or 0)
        recent = [x for x in self._embedded if 0 <= began - x.ended <= _PASTED_S]
        messages = [x for x in messages_of(step.request) if x.role != "system"] if recent else []
        said = " ".join(_plain(y) for x in messages for y in (x.text, *map(str, x.tool_calls)))
        # Of two users with one question, each has an embedding.
        found = {x.text: x for x in recent[::-1] if _has_words(said, x.text)}
        own = [x for x in found.values() if not any(x.text in y for y in found if y != x.text)]
        for each in own:
            self._embedded.remove(each)
        return [each.name for each in own]

    def place(self, step: Step, held: Sequence[object] = ()) -> str:
        """The id of an answered call's conversation. `held` names input that the provider holds."""
        messages = messages_of(step.request)
        if earlier := self._with_id_in(held) or self._quoted_in(messages):
            # A second call that goes on from the same reply starts a conversation of its own.
            self._open.remove(earlier)
        texts = [(x.role, _plain(x.text)) for x in messages]
        system = " ".join(text for role, text in texts if role == "system")
        instructions = _Instructions(intern(steady(system)), str(step.request.get("model")))
        asked = [text for role, text in texts if role == "user"]
        if earlier:
            conversation = earlier.conversation
            before = next((x for x in self._stages if x.conversation == conversation), None)
        else:
            opens = all(role in ("system", "user") for role, _ in texts) and not any(held)
            began = self._clock() - (step.seconds or 0)
            before = self._stage_before(system, asked, instructions, began) if opens else None
            conversation = before.conversation if before else _new_name()
        used, reply = before.used if before else set(), _plain(step.reply)
        used.add(instructions)
        own = "" if any(reply in text for _, text in texts) else reply
        question = asked[-1] if asked else ""
        self._stages.appendleft(_Stage(conversation, question, own, self._clock(), used))
        response: Json = step.response or {}
        ending = _Ending.of(messages, step.reply, step.tool_calls)
        ending = replace(ending, conversation=conversation, response_id=response.get("id", ""))
        self._open.appendleft(ending)
        return conversation

    def _stage_before(
        self, system: str, asked: Sequence[str], instructions: _Instructions, began: float
    ) -> _Stage | None:
        text = " ".join([system, *asked])
        recent = [x for x in self._stages if began - x.ended <= _PASTED_S]
        pasted = [
            x
            for x in recent
            if x.reply and instructions not in x.passed_to and _has_words(text, x.reply)
        ]
        # Many users may get one reply, so the question decides between them.
        fitting = [x for x in pasted if x.is_asked_in(asked) and instructions not in x.used]
        fitting = fitting or [x for x in pasted if len(x.reply) >= _TELLING_REPLY]
        # A short reply may stand in a message by chance, but hardly as the whole of it.
        if fitting := fitting or [
            x for x in pasted if x.reply in asked and instructions not in x.used
        ]:
            stage = max(fitting, key=lambda x: x.is_asked_in(asked))
            stage.passed_to.add(instructions)
            return stage
        for each in (x for x in recent if began - x.ended <= _ASKED_AGAIN_S and x.question):
            if instructions not in each.used and each.is_asked_in(asked):
                in_parallel = began < each.ended and len(each.question) >= _TELLING_QUESTION
                if in_parallel or not any(map(instructions.are_like, each.used)):
                    return each
        return None

    def _with_id_in(self, held: Sequence[object]) -> _Ending | None:
        return next((x for x in self._open if x.response_id and x.response_id in held), None)

    def _quoted_in(self, messages: Sequence[Message]) -> _Ending | None:
        # One API writes a reply as several messages: its text, and each tool call.
        runs = [list(run) for _, run in groupby(messages, lambda x: x.role == "assistant")]
        while runs and runs[-1][0].role != "assistant":
            runs.pop()
        if not runs:
            return None
        said = runs.pop()
        quoted = _Ending.of(
            [message for run in runs for message in run],
            "".join(each.text for each in said),
            [call for each in said for call in each.tool_calls],
        )
        return max(
            filter(quoted.may_be, self._open),
            key=lambda x: (x.call_ids == quoted.call_ids, x.questions == quoted.questions),
            default=None,
        )


def _new_name() -> str:
    return uuid.uuid4().hex[:12]


def _plain(text: str) -> str:
    return " ".join(text.split())


def _has_words(text: str, words: str) -> bool:
    return words in text and bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text))
