"""The part of reading a streamed reply that is the same in every provider's format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from workbench.runners import finish_reasons
from workbench.runners.base import Reply
from workbench.runners.billing import Bill


class ReplyReader(ABC):
    """Fills in a reply from the events of one answer. A subclass knows the provider's format."""

    def __init__(self, reply: Reply, bill: Bill) -> None:
        self.reply, self.bill = reply, bill
        self.finish_reason: str | None = None
        self.saw_last_event = False

    @property
    def is_whole(self) -> bool:
        """Whether the provider has said that the reply is over, for a reason that is no fault."""
        return finish_reasons.can_be_graded(self.finish_reason)

    def read(self, data: str) -> None:
        """Takes the data of one event. Raises StreamError if it is the provider's error."""
        if data.strip() == "[DONE]":
            self.saw_last_event = True
        else:
            self.read_event(json.loads(data))

    def note_finish_reason(self, reason: str | None) -> None:
        # A gateway may repeat "stop" with the usage, which must not hide an earlier cut.
        if reason and (not self.finish_reason or finish_reasons.is_normal(self.finish_reason)):
            self.finish_reason = reason

    def finish(self) -> None:
        """Completes the reply after the last event. Raises RunError if it is unfinished."""
        self.write_thinking()
        finish_reasons.mark(self.reply, self.finish_reason)
        self.write_tool_calls()
        self.reply.whole = True

    @abstractmethod
    def read_event(self, event: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def write_thinking(self) -> None: ...

    @abstractmethod
    def write_tool_calls(self) -> None: ...
