"""Works out which conversation a call belongs to, since a program does not say.

A call goes on from an earlier one if it holds that call's reply, as the last thing that the model
said, after the same question. So a program may shorten its history or change its system prompt.
"""

import uuid
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from workbench.steps.step import Step
from workbench.wire.model import Json, ToolCall
from workbench.wire.reading import Message, messages_of

_REMEMBERED = 2000  # Conversations that can still go on.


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


class Conversations:
    def __init__(self) -> None:
        self._open: deque[_Ending] = deque(maxlen=_REMEMBERED)  # The newest first.

    def place(self, step: Step, held: Sequence[object] = ()) -> str:
        """The id of an answered call's conversation. `held` names input that the provider holds."""
        messages = messages_of(step.request)
        if earlier := self._with_id_in(held) or self._quoted_in(messages):
            # A second call that goes on from the same reply starts a conversation of its own.
            self._open.remove(earlier)
        conversation = earlier.conversation if earlier else uuid.uuid4().hex[:12]
        response: Json = step.response or {}
        ending = _Ending.of(messages, step.reply, step.tool_calls)
        ending = replace(ending, conversation=conversation, response_id=response.get("id", ""))
        self._open.appendleft(ending)
        return conversation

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
