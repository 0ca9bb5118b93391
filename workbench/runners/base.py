"""What a runner is given, and what it gives back."""

import errno
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar, Protocol

from workbench.common import limits
from workbench.common.doubts import Doubt
from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.common.text import one_line, os_cause
from workbench.common.variables import Variables
from workbench.runners import inline_thinking
from workbench.sandbox.process import Sink
from workbench.sandbox.workspace import Workspace
from workbench.scenario.model import Request
from workbench.scenario.settings import Settings
from workbench.steps.step import Step
from workbench.wire import endings
from workbench.wire.model import Answer, Json, ToolCall, Usage, mended
from workbench.wire.providers import Provider

# For a run of several calls, unless `max_run_usd` says otherwise.
DEFAULT_MAX_RUN_USD = Decimal(1)
_LIVE_CHARS = 4000
# One event may hold a whole reply, in UTF-8 and with JSON's escapes.
_BYTES_PER_CHAR = 4
_FREE_SPACE = "Free some space, or set $TMPDIR to a folder that has some."
_NO_SPACE = {errno.ENOSPC: _FREE_SPACE, errno.EDQUOT: _FREE_SPACE}
# These may pass as other runs end.
_SHORTAGES = {
    errno.EMFILE: "Lower `concurrency`, or raise the limit with `ulimit -n`.",
    errno.ENFILE: "Lower `concurrency`.",
    errno.EAGAIN: "Lower `concurrency`, or allow more processes with `ulimit -u`.",
    errno.ENOMEM: "Lower `concurrency`.",
}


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
    # The part of a fatal message that a provider or a program wrote. It may hold the input.
    quoted: str = ""

    def __str__(self) -> str:
        return self.message


@dataclass
class Reply:
    """A call's result. It is filled in as it streams, so a broken run keeps what it had."""

    # None is an unknown bill, which is charged at the reservation or at `cost_at_least`.
    cost: Decimal | None = None
    cost_at_least: Decimal | None = None
    cost_at_most: Decimal | None = None  # For an unknown bill that nothing was reserved for.
    usage: Usage | None = None
    steps: int | None = None  # The model calls that an agent made.
    seconds: float = 0.0  # Of this attempt alone, without any wait for its turn.
    waited: float = 0.0  # What a program's calls waited for their turn, which `seconds` leaves out.
    model: str | None = None
    cut: bool = False
    # The model or the provider's filter declined to answer. The text is whatever it said.
    refused: bool = False
    # All of it arrived, so it can be graded even if the call then times out or is stopped.
    whole: bool = False
    # This reply is good, but it shows that no more calls should be sent. Says why, and the fix.
    halt: str | None = None
    # Entries of {"type": "text" | "thinking" | "tool_call" | "tool_result", "text": ...}.
    transcript: list[dict[str, Any]] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)
    tools_offered: set[str] = field(default_factory=set)  # By name.
    not_replaced: list[str] = field(default_factory=list)  # What a gateway looked for in vain.
    results_not_replaced: list[str] = field(default_factory=list)  # The same, by tool.
    # For each key that a gateway sets, the other values that the program asked for, as JSON.
    overridden: dict[str, list[str]] = field(default_factory=dict)
    system_unread: bool = False  # A program was seen not to read its system prompt.
    # The project's files that a function used, and that `files` lacks. One that was read comes with
    # its change time, in nanoseconds, as it was opened.
    files_read: dict[Path, int] = field(default_factory=dict)
    files_written: list[Path] = field(default_factory=list)
    # For a step that a replay may have to give again: the provider's whole answer.
    response: Json | None = None
    live: str = ""
    _parts: list[str] = field(default_factory=list)
    _counted: int = 0
    _unseen: int = 0

    @property
    def text(self) -> str:
        """What the model said, and then a line of JSON for each tool call."""
        return mended(Answer("".join(self._parts), tuple(self.tool_calls)).as_graded)

    @text.setter
    def text(self, text: str) -> None:
        self._parts, self.tool_calls = [text], []

    @property
    def said(self) -> str:
        """The text without its tool calls."""
        return mended("".join(self._parts))

    @property
    def thinking(self) -> str:
        return "\n".join(each["text"] for each in self.transcript if each["type"] == "thinking")

    @property
    def has_begun(self) -> bool:
        """Whether any text, thinking or tool call has arrived."""
        return self._counted > 0

    def count(self, text: str) -> None:
        """Counts text that the runner keeps, such as thinking. Raises RunError at the limit."""
        self._counted += len(text)
        check_reply_size(self._counted)

    def count_unseen(self, text: str) -> None:
        """Counts what is kept only to be sent back. It may repeat the reply, so it counts apart."""
        self._unseen += len(text)
        check_event_size(self._unseen)

    def write(self, text: str) -> None:
        """Adds to the text that will be graded."""
        if text:
            self.count(text)
            self._parts.append(text)
            self.show(text)

    def write_tool_call(self, call: ToolCall) -> None:
        """Adds a tool call to the graded text, as one line of JSON."""
        self.tool_calls.append(call)
        self.show(f"\n{call.line}")

    def write_thinking(self, text: str) -> None:
        """Keeps a whole passage of thinking in the transcript, where it is not graded."""
        if text:
            self.transcript.append({"type": "thinking", "text": mended(text)})

    def set_thinking_aside(self, request: Request) -> None:
        """Moves thinking that came as part of the text, as in <think> tags, to the transcript."""
        prompt = "\n".join([request.system, *(turn["content"] for turn in request.turns)])
        parts = inline_thinking.split(self.said, prompt, self.cut)
        self._parts = [parts.answer]
        self.write_thinking(parts.thinking)
        for name, arguments in parts.tool_calls:
            self.write_tool_call(ToolCall.parsed(name, arguments))

    def end(self, reason: str | None) -> None:
        """Marks the reply as cut or refused. Raises RunError for any reason that is not known."""
        if not reason:
            raise RunError("The stream ended before the reply was finished.")
        if reason == "schema_enforcement_failed":
            raise RunError("The provider could not hold the reply to the schema in `params`.")
        if not endings.can_be_graded(reason):
            raise RunError(
                "The stream ended before the reply was finished. The provider's reason was "
                f"`{one_line(reason, 60)}`."
            )
        self.cut = not endings.is_normal(reason)
        self.refused = self.refused or endings.is_refusal(reason)

    def show(self, text: str) -> None:
        """Adds to what a viewer sees stream by, such as thinking or a tool call."""
        self.live = (self.live + text)[-_LIVE_CHARS:]


class ReportedCosts:
    """Whether the costs that the user's own code reports have borne out its `max_run_usd`."""

    def __init__(self, max_run_usd: Decimal) -> None:
        self.highest = max_run_usd  # Or a higher bill, which the engine then reserves.
        self.in_doubt = True

    def note(self, cost: Decimal | None, *, worked: bool) -> None:
        """Takes a run's report. One that broke may have spent less than a whole run does."""
        if cost and cost > self.highest:
            self.highest, self.in_doubt = cost, True
        elif worked:
            self.in_doubt = False


def check_reply_size(chars: int) -> None:
    """Raises RunError if a reply is past the limit."""
    if chars > limits.REPLY_CHARS:
        raise RunError(f"The reply passed the limit of {limits.REPLY_CHARS:,} characters.")


def check_event_size(size: int) -> None:
    """Raises RunError if one event or line is already longer than any reply within the limit."""
    check_reply_size(size // _BYTES_PER_CHAR)


@dataclass(frozen=True)
class StepRequest:
    """What a step asks of a model."""

    api: str
    body: Json
    # The body before Workbench changed it, if it did. A recording may hold either.
    as_written: Json | None = None
    # The least that can be reserved for it, if its reply's limit can be lowered to fit a cap.
    least: Decimal | None = None


class Steps(Protocol):
    """How a runner makes a run of several calls. The engine provides it."""

    replayed: int = 0  # How many of its steps a recording has answered.

    async def make(self, runner: "Runner", request: Request, asked: StepRequest) -> Step:
        """Has `runner` make one call, which is reserved, settled and stored as a step.

        If the case's recording answers it, `runner` is not asked. Raises RunError.
        """

    def with_results(self, body: Json, results: Mapping[str, str]) -> tuple[Json, set[str]]:
        """A request with the recorded results of replayed steps, and these results by tool.

        Also returns the tools whose results it replaced by the latter.
        """

    @property
    def spent(self) -> Decimal:
        """What the run's steps have been charged so far."""


class LimitReached(RunError):
    """A step would have passed a limit, so the run can go no further."""

    # If it was refused for its worst case: the most that a cheaper step may cost in its place.
    room: Decimal | None = None


@dataclass(frozen=True)
class Call:
    request: Request
    reply: Reply
    workspace: Workspace  # Made on first use.
    stderr: Sink
    isolate: bool  # The scenario's `isolate`.
    steps: Steps | None = None  # Given if the runner `makes_steps`.
    checkout: Path | None = None  # The repository, if the arms are sides of a change to it.


class Runner(Protocol):
    """A way to get a reply. Subclass it, and override what differs from these defaults."""

    # Its constructor takes an instance of this model, whose fields are the keys that it reads.
    settings_model: ClassVar[type[Settings]] = Settings
    provider: ClassVar[Provider | None] = None  # Who answers when there is no `base_url`.

    sends_images: ClassVar[bool] = False
    replays_turns: ClassVar[bool] = False
    follows_up: ClassVar[bool] = False
    can_judge: ClassVar[bool] = True
    # It starts a program, which works in the run's folder. ProgramRunner sets this.
    runs_program: bool = False
    # That program stays unconfined under `isolate = true`, and the user is warned.
    ignores_isolate: ClassVar[bool] = False
    # Its own reply streams all that its steps say, so theirs need not be shown.
    shows_its_steps: ClassVar[bool] = False
    # Further calls would wait in its own queue, and that wait would count as their time.
    most_at_once: ClassVar[int] = limits.CONCURRENCY
    # How a case is refused, after "the NAME runner", if it has images that cannot be sent.
    images_refusal: ClassVar[str] = "cannot see `images`. Use openai or anthropic."

    # Where `check` looks up keys. The engine adds the scenario's .env files.
    variables: Variables = Variables()

    # Its costs count against the cap, but nobody pays them.
    notional: bool = False
    # Whether Workbench learns how many tokens its runs take, and what their steps are.
    counts_tokens: bool = True
    has_steps: bool = True

    def check_request(self, request: Request) -> None:
        """Raises SetupError if the runner cannot send this request."""
        name = request.settings.runner
        if request.images and not self.sends_images:
            raise SetupError(f"the {name} runner {self.images_refusal}")
        has_earlier_turns = len(request.turns) > 1 or request.turns[0]["role"] != "user"
        if has_earlier_turns and not self.replays_turns:
            raise SetupError(
                f"the {name} runner cannot replay `turns`. Quote them in the prompt, or use the "
                "anthropic runner."
            )
        if request.follow_ups and not self.follows_up:
            raise SetupError(
                f"the {name} runner cannot send `follow_ups`. Use openai, anthropic or local."
            )
        if request.replay and not self.makes_steps(request):
            raise SetupError(
                "a `recording` answers the first calls of a run that makes several. Add a "
                "[gateway] to a `command`, or [[tool]] or `follow_ups` to a model's arm."
            )

    def require_known_costs(self) -> None:
        """Is called under a cap. Raises SetupError if its calls could be billed past it."""
        return

    @property
    def runs_alone(self) -> bool:
        """Whether nothing has yet shown that the cap sees its calls, so one run goes at a time."""
        return False

    def makes_steps(self, request: Request) -> bool:
        """Whether a run makes its calls through `call.steps`, which reserves each by itself.

        `worst_case` is then the most that they may cost together, or zero for no limit.
        """
        return False

    def worst_case(self, request: Request) -> Decimal:
        """The most that one call can cost. It may rise as replies show what is really billed."""

    def cost_of(self, usage: Usage) -> Decimal | None:
        """What these tokens would be billed. None if a run's cost does not follow from tokens."""
        return None

    @property
    def price_in_doubt(self) -> bool:
        """Whether `worst_case` may be too low. Under a cap, calls then go one at a time."""
        return False

    @property
    def payer(self) -> object:
        """Calls with the same payer share what is learnt about their price."""
        return self

    @property
    def doubts(self) -> list[Doubt]:
        """What its runs have shown that may make the result mislead."""
        return []

    def graded_text(self, reply: str) -> str:
        """The part of a stored reply that graders see."""
        return reply

    def check(self) -> None:
        """Raises SetupError if a key or a program is missing. Planning needs neither."""
        return

    async def open(self, progress: Callable[[str], None]) -> None:
        """Does any slow preparation, such as a download. Raises RunError."""
        return

    async def run(self, call: Call) -> None:
        """Makes one attempt, filling in `call.reply`. Raises RunError; never retries."""

    async def close(self) -> None:
        return None


@contextmanager
def before_sending(reply: Reply) -> Iterator[None]:
    """Wraps work that comes before a call. The run is free until the runner unsets its cost."""
    reply.cost = ZERO
    try:
        yield
    except OSError as error:
        raise could_not_start(error) from None


def could_not_start(error: OSError) -> RunError:
    advice = (_NO_SPACE | _SHORTAGES).get(error.errno or 0, "")
    message = f"The run could not start: {os_cause(error)}. {advice}".rstrip()
    return RunError(message, retry=error.errno in _SHORTAGES, fatal=True)


def shortage_behind(error: BaseException | None) -> OSError | None:
    """The lack of files or memory on this machine that a library reported as `error`, if any."""
    if error is None or (isinstance(error, OSError) and error.errno in _SHORTAGES):
        return error
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    found = map(shortage_behind, (*causes, error.__cause__ or error.__context__))
    return next(filter(None, found), None)
