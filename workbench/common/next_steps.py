"""What a person can do next. The command line words it as a command, and the app as a key."""

import shlex
from dataclasses import dataclass
from typing import Literal, Self

# Each is named after its command, if it has one.
Action = Literal[
    "add",
    "adopt",
    "blame",
    "branch",
    "edit",
    "improve",
    "label",
    "look_harder",
    "measure",
    "merge",
    "patterns",
    "read_runs",
    "regrade",
    "report",
    "resume",
    "rows",
    "save",
    "stop",
    "test",
    "topup",
]
# The command that stands for an action with none of its own. `open` leads to those of the app.
_STAND_INS: dict[Action, str] = {
    "branch": "open",
    "edit": "open",
    "look_harder": "open",
    "read_runs": "show",
    "save": "open",
}


@dataclass(frozen=True)
class NextStep:
    """An action, what it acts on, and the sentence that recommends it.

    The sentence has a place for the action, and holds nobody else's text. `{do}` becomes "run
    `workbench test H1`" or "press t". `{doing}` becomes the command alone or "pressing t", and
    `{how}` the command alone or "press t". `{Do}` and `{Doing}` start a sentence.
    """

    __pydantic_config__ = {"extra": "forbid", "strict": False}

    action: Action
    sentence: str
    subject: str | None = None  # A batch, hypothesis or file. None for whichever is at hand.
    usd: str | None = None  # The money of a top-up, or the higher cap to resume under.
    runs: int | None = None  # The runs of a top-up.
    arm: str | None = None  # What to measure.
    also: str | None = None  # A scenario to top up along with the investigation.

    @classmethod
    def to(cls, action: Action, purpose: str) -> Self:
        """A step that reads as "Press t to test it." The purpose may hold any text."""
        return cls(action, f"{{Do}} to {purpose.replace('{', '{{').replace('}', '}}')}.")

    @property
    def command(self) -> str:
        verb = _STAND_INS.get(self.action, self.action)
        words = ["workbench", verb, *([self.subject] if self.subject else [])]
        if self.action == "topup":
            words += [self.usd or "0", *(["--runs", str(self.runs)] if self.runs else [])]
            words += [*(["--also", self.also] if self.also else []), "--resume"]
        elif self.usd:
            words += ["--budget-usd", self.usd]
        return shlex.join(words + (["--arm", self.arm] if self.arm else []))

    def worded(self, do: str, doing: str, how: str) -> str:
        """The sentence, with these words in the action's place."""
        starts = {"Do": do[0].upper() + do[1:], "Doing": doing[0].upper() + doing[1:]}
        return self.sentence.format(do=do, doing=doing, how=how, **starts)

    def __str__(self) -> str:
        command = f"`{self.command}`"
        return self.worded(f"run {command}", command, command)


@dataclass(frozen=True)
class Advice:
    """What happened, and perhaps what to do about it. `str` words it for the command line."""

    text: str = ""
    next_step: NextStep | None = None
    to_commit: str | None = None  # As for a `Doubt`.

    def __str__(self) -> str:
        return f"{self.text} {self.next_step}" if self.next_step else self.text
