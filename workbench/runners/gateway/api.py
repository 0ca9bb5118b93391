"""What the gateway must know about each API that it passes on."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import httpx

from workbench.runners.base import Reply
from workbench.runners.billing import Bill
from workbench.runners.http_body import Event
from workbench.runners.reply_reader import ReplyReader
from workbench.steps.step import Api, Json, Step


class Refusal(Exception):
    """The gateway will not pass a request on. The message says why, and the fix."""

    def __init__(self, message: str, status: int = 400, *, fatal: bool = False) -> None:
        super().__init__(message)
        self.status, self.fatal = status, fatal


class Dialect(ABC):
    """One API. An instance follows one call, and puts its answer together as it passes."""

    api: ClassVar[Api]
    path: ClassVar[str]  # After /v1.
    provider: ClassVar[str]
    # The keys that may say how long the reply can be.
    limit_keys: ClassVar[tuple[str, ...]]

    def __init__(self, body: Json) -> None:
        """`body` is the request as the program wrote it."""
        self.body, self.streamed = body, bool(body.get("stream"))

    def limit_key(self, url: httpx.URL) -> str:
        """The key under which to send a limit that the program did not."""
        return self.limit_keys[0]

    def to_send(self, body: Json) -> Json:
        """Adds what is needed to learn the bill."""
        return body

    def replies(self, body: Json) -> int:
        """How many replies the request asks for."""
        return 1

    def passes_on(self, event: Json) -> bool:
        """Takes in one event, or a whole answer. Returns whether the program is to get it."""
        return True

    def as_replayed(self, response: Json) -> Json:
        """A recorded answer, as this request is to get it."""
        return response

    @abstractmethod
    def reader(self, reply: Reply, bill: Bill) -> ReplyReader: ...

    @abstractmethod
    def response(self, reply: Reply) -> Json:
        """The answer that has passed, as it would be if it were not streamed."""

    @abstractmethod
    def response_for(self, step: Step) -> Json:
        """An answer that says what a step did, for one that was recorded in another API."""

    @abstractmethod
    def events(self, response: Json) -> Iterator[Event]:
        """A whole answer as a stream."""


def call_id(step: Step, place: int) -> str:
    return step.tool_calls[place].id or f"call_{step.number}_{place}"
