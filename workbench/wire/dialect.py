"""What must be known about an API to call it, pass it on, replay it and read its logs."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

from workbench.wire.assembler import Assembler
from workbench.wire.bounded import Bounded, values_at
from workbench.wire.model import Answer, Json, ModelRequest, Turn
from workbench.wire.providers import Provider

# Keys that choose a service tier, in any API.
TIER_KEYS = ("service_tier", "speed")


class Event(NamedTuple):
    """A server-sent event."""

    data: str
    name: str = "message"  # What an event without a name is called.

    @classmethod
    def typed(cls, kind: str, **fields: Any) -> "Event":
        return cls(json.dumps({"type": kind, **fields}), kind)


class Refusal(Exception):
    """A program's request will not be passed on. The message says why, and the fix."""

    def __init__(self, message: str, status: int = 400, *, fatal: bool = False) -> None:
        super().__init__(message)
        self.status, self.fatal = status, fatal


class Dialect(ABC):
    name: ClassVar[str]
    provider: ClassVar[Provider]
    path: ClassVar[str]  # After /v1.
    assembler: ClassVar[type[Assembler]]

    # The keys of a request.
    system_key: ClassVar[str] = "system"
    conversation_key: ClassVar[str] = "messages"
    limit_keys: ClassVar[tuple[str, ...]]  # Those that may say how long the reply can be.
    params: ClassVar[set[str]]  # Those that shape a reply, which `capture` keeps.
    held_keys: ClassVar[tuple[str, ...]] = ()  # Those that name input which the provider holds.
    repeated_keys: ClassVar[tuple[str, ...]] = ()  # Those that a response repeats.
    # Those that are left out if false, or once a server's error has matched their pattern.
    dispensable: ClassVar[dict[str, str]] = {"stream_options": "stream_options|include_usage"}

    bounded: ClassVar[Bounded]
    schema_paths: ClassVar[tuple[str, ...]]  # Where a request may give a schema for its reply.

    # The `type` of a tool that is a function, and the key of its schema.
    tool_type: ClassVar[str | None] = "function"
    schema_key: ClassVar[str] = "parameters"

    # Where a request's tokens are counted free of charge, and the keys that are taken there.
    counting_path: ClassVar[str | None] = None
    counted_keys: ClassVar[tuple[str, ...]] = ()
    # Where a stored response, or a `part` of one, is read by its `id` free of charge. A pattern.
    stored_path: ClassVar[str | None] = None
    needs_limit: ClassVar[bool] = False
    takes_prefill: ClassVar[bool] = False  # A request may end with the start of the reply.
    mark: ClassVar[tuple[str, str]]  # A key and its value, which a whole response has.
    advice: ClassVar[dict[str, str]] = {}  # What to do about an error that matches a pattern.

    # Writing a request

    @abstractmethod
    def body(self, request: ModelRequest) -> Json:
        """The request, for a streamed answer."""

    def tool(self, function: Json) -> Json:
        """Declares a function that is given by its `name`, `description` and `parameters`."""
        return {"type": "function", "function": function}

    def check_params(self, params: Json) -> None:
        """Raises SetupError for `params` that cannot go to this API."""
        return

    def limit_key(self, host: str) -> str:
        """The key under which this host takes the longest reply."""
        return self.limit_keys[0]

    def limit_key_wanted(self, error: str) -> str | None:
        """The key for the longest reply that a server's error asks for."""
        return None

    # Bounding what a request, `body`, is billed for

    def passes(self, body: Json) -> int:
        """How often the model may read the input, and write."""
        return 1

    def extra_output(self, body: Json) -> int:
        """The tokens of output in each pass that the limit on the reply does not cover."""
        return 0

    def surcharges(self, body: Json) -> tuple[Decimal, ...]:
        """What its price may be multiplied by. The first applies if the answer does not say."""
        return (Decimal(1),)

    def has_schema(self, body: Json) -> bool:
        return any(any(values_at(body, path)) for path in self.schema_paths)

    # Passing on a program's request, `body`

    def limits_in(self, body: Json) -> dict[str, int]:
        """The limits on the reply's length, by their keys. Raises Refusal."""
        limits = {key: body[key] for key in self.limit_keys if body.get(key) is not None}
        for key, limit in limits.items():
            if not isinstance(limit, int) or limit < 1:
                raise Refusal(f"The program sent a `{key}` that is no positive whole number.")
        return limits

    def shortened(self, body: Json, longest: int) -> Json:
        """The request with a lower limit on its reply."""
        return body | dict.fromkeys(self.limits_in(body), longest)

    def to_count(self, body: Json) -> Json | None:
        """The request as `counting_path` takes it, or None if some of its input would be missed."""
        left_out = (key for key in self.held_keys if body.get(key) and key not in self.counted_keys)
        if not self.counting_path or any(left_out):
            return None
        return {key: body[key] for key in self.counted_keys if key in body}

    def replies(self, body: Json) -> int:
        """How many replies it asks for. Raises Refusal."""
        return 1

    def metered(self, body: Json) -> Json:
        """Adds what is needed to learn the bill."""
        return body

    def is_expected(self, event: Json, body: Json) -> bool:
        """Whether the program is to get an event, which `metered` may have brought about."""
        return True

    # Replaying

    @abstractmethod
    def response_for(self, answer: Answer, step: int) -> Json:
        """An answer as a whole response, for a step that was recorded in another API."""

    def as_replayed(self, response: Json, body: Json) -> Json:
        """A recorded response, as this request is to get it."""
        return response

    @abstractmethod
    def events(self, response: Json, body: Json) -> Iterator[Event]:
        """A whole response as a stream."""

    # Reading a log

    @abstractmethod
    def stream_in(self, chunks: list[Json]) -> list[Json]:
        """The events of the first reply, or none if these chunks are not of this API."""

    def is_whole_response(self, value: Json) -> bool:
        return value.get(self.mark[0]) == self.mark[1]

    def logged_tool(self, function: Json) -> Json:
        """As `tool`, for a logged function, which `body` must send as it was."""
        return self.tool(function)

    def as_messages(self, turn: Turn) -> list[Turn]:
        """A turn, split as this API splits it."""
        return [turn]

    def adapted(self, body: Json) -> Json:
        """Puts parameters that a tracer has written as for another API as this one takes them."""
        return with_stop_under("stop", body)


def with_stop_under(key: str, body: Json) -> Json:
    """The request with its stop sequences under this one of their two names."""
    body = dict(body)
    stop = body.pop("stop_sequences" if key == "stop" else "stop", None)
    if stop and not body.get(key):
        body[key] = [stop] if isinstance(stop, str) else stop
    return body


def if_given(**keys: Any) -> Json:
    return {key: value for key, value in keys.items() if value}
