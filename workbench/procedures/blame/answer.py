"""What a search has found so far, as its batch stores it."""

from dataclasses import dataclass, field
from typing import Literal

from workbench.evidence.design import Outcome

KindName = Literal["differences", "input", "commits", "steps"]
# Where a piece lies. "prompt" is the last message, and "turn" an earlier one.
Part = Literal[
    "system", "prompt", "turn", "setting", "fixture", "commit", "step", "result", "retrieval"
]
Outcomes = dict[Outcome, int]


@dataclass(frozen=True, kw_only=True)
class Piece:
    """One thing that a run has or lacks."""

    change: str = "added"  # Or "removed" or "changed": what having it does.
    text: str
    was: str | None = None  # What a changed piece replaces.
    part: Part = "system"
    commit: str | None = None
    # Of a run's pieces, a step's reply is one, each result another, and its embeddings a third.
    step: int | None = None
    tool: str | None = None  # Whose result it is.

    @property
    def follows_a_step(self) -> bool:
        return self.part in ("result", "retrieval")

    @staticmethod
    def between(was: str | None, now: str | None, part: Part) -> "Piece":
        """The change from one text to another. None stands for a side that has no such thing."""
        if now is None:
            return Piece(change="removed", text=was or "", part=part)
        return Piece(change="added" if was is None else "changed", text=now, was=was, part=part)


@dataclass(frozen=True, kw_only=True)
class Suspect(Piece):
    """A piece, with the chance that it has a part in the effect."""

    number: int  # From 1.
    suspicion: float

    @property
    def at_step(self) -> int:
        """The number of its step. A search among whole steps stored only the piece's own."""
        return self.number if self.step is None else self.step


@dataclass(frozen=True)
class Trial:
    """One test of a confirmation: the pieces in two mixes, and how each did on fresh runs."""

    without: list[int]
    with_: list[int]
    outcomes: tuple[Outcomes, Outcomes]


@dataclass(frozen=True)
class SmallestInput:
    """The fewest pieces of an input that were seen to show its defect, and their fresh runs."""

    pieces: list[int]
    text: str
    outcomes: Outcomes
    file: str | None = None  # The scenario that holds it as a case.


@dataclass(frozen=True)
class SearchAnswer:
    """The state of a search. From `relation` on, it is about the suspects put to the test."""

    case: str = ""
    kind: KindName = "differences"
    run: int | None = None  # The run whose steps are searched.
    rule: str | None = None  # In an input: the one rule whose failures count.
    stage: str = "comparing"
    ending: str | None = None
    suspects: list[Suspect] = field(default_factory=list)
    arms: tuple[Outcomes, Outcomes] = ({}, {})  # Of the runs with no piece, and with all.
    min_effect: float = 0
    alpha: float = 0.05
    relation: str | None = None
    helps: bool = False
    trials: list[Trial] = field(default_factory=list)
    # If the suspects are lines of the system prompt: the baseline's, and its smallest change.
    prompts: list[str] = field(default_factory=list)
    smallest: SmallestInput | None = None

    @property
    def confirmed(self) -> bool:
        return self.ending == "confirmed"

    @property
    def on_trial(self) -> list[Suspect]:
        numbers = {x for trial in self.trials for x in set(trial.with_) - set(trial.without)}
        return [each for each in self.suspects if each.number in numbers]

    @property
    def culprits(self) -> list[Suspect]:
        return self.on_trial if self.confirmed else []

    @property
    def text_to_save(self) -> str | None:
        """The smallest system prompt or input that has the effect, if that is the answer."""
        if not self.confirmed:
            return None
        if self.smallest:
            return self.smallest.text
        return self.prompts[1] if self.prompts else None
