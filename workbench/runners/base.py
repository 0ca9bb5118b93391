"""What a runner is given, and what it gives back."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Protocol

from workbench.common import limits
from workbench.runners.prices import Usage
from workbench.sandbox.process import Sink
from workbench.sandbox.workspace import Workspace
from workbench.scenario.model import Request

_LIVE_CHARS = 4000


@dataclass
class RunError(Exception):
    """The runner broke. The message says why and, where it can, what to do."""

    message: str
    retry: bool = False
    # Every other run would fail the same way, so the batch stops.
    fatal: bool = False
    # The provider asked everyone to wait this long.
    pause_s: float | None = None
    # The provider may have objected to this one input, so other inputs are still worth sending.
    about_input: bool = False

    def __str__(self) -> str:
        return self.message


@dataclass
class Reply:
    """Filled in as it streams, so that a run that breaks or is stopped keeps what it had."""

    # None is an unknown bill, which is charged at the reservation or at `cost_at_least`.
    cost: Decimal | None = None
    cost_at_least: Decimal | None = None
    usage: Usage | None = None
    model: str | None = None
    cut: bool = False
    # The model or the provider's filter declined to answer. The text is whatever it said.
    refused: bool = False
    # Entries of {"type": "text" | "thinking" | "tool_call" | "tool_result", "text": ...}.
    transcript: list[dict[str, Any]] = field(default_factory=list)
    live: str = ""
    _parts: list[str] = field(default_factory=list)
    _length: int = 0

    @property
    def text(self) -> str:
        return "".join(self._parts)

    @text.setter
    def text(self, text: str) -> None:
        self._parts, self._length = [text], len(text)

    def write(self, text: str) -> None:
        """Adds to the text that will be graded."""
        self._length += len(text)
        if self._length > limits.REPLY_CHARS:
            raise RunError(f"The reply passed the limit of {limits.REPLY_CHARS:,} characters.")
        self._parts.append(text)
        self.show(text)

    def write_tool_call(self, name: str, arguments: str) -> None:
        """A tool call that nothing will answer is the reply: a line of JSON to grade."""
        try:
            parsed = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            parsed = arguments
        line = json.dumps({"tool": name, "arguments": parsed}, ensure_ascii=False)
        self.write("\n" * bool(self._length) + line)

    def show(self, text: str) -> None:
        """Adds to what a viewer sees stream by, such as thinking or a tool call."""
        self.live = (self.live + text)[-_LIVE_CHARS:]


@dataclass(frozen=True)
class Call:
    request: Request
    reply: Reply
    workspace: Workspace  # Made on first use.
    stderr: Sink


class Runner(Protocol):
    """Its constructor takes an arm's Settings. Subclass it to inherit these defaults."""

    # Its dollars are not really paid.
    notional: bool = False
    # Its program goes under bubblewrap. The engine sets this, for the `command` runner.
    isolated: bool = False

    def worst_case(self, request: Request) -> Decimal:
        """The most that one call can cost. Raises SetupError if it cannot send this request."""

    def check(self) -> None:
        """Raises SetupError if a key or a program is missing. Planning needs neither."""
        return

    async def open(self, progress: Callable[[str], None]) -> None:
        """Slow preparation, such as a download. Raises RunError."""
        return

    async def run(self, call: Call) -> None:
        """Makes one attempt, filling in `call.reply`. Raises RunError; never retries."""

    async def close(self) -> None:
        return None
