"""What a search has found so far, as its batch stores it and in sentences."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import one_line, os_cause
from workbench.evidence.design import Outcome
from workbench.procedures.sentences import rate
from workbench.store.batch_runs import Tally

_VERBS = {"added": "adding", "removed": "removing", "changed": "rewording to"}

Outcomes = dict[Outcome, int]


@dataclass(frozen=True)
class Suspect:
    """One piece of the difference, with the chance that it has a part in the effect."""

    number: int  # From 1, in the prompt's order.
    change: str
    text: str
    was: str | None
    suspicion: float


@dataclass(frozen=True)
class Trial:
    """One test of a confirmation: the pieces in two mixes, and how each did on fresh runs."""

    without: list[int]
    with_: list[int]
    outcomes: tuple[Outcomes, Outcomes]


@dataclass(frozen=True)
class Answer:
    """The state of a search. From `relation` on, it is about the suspects put to the test."""

    case: str = ""
    stage: str = "comparing"
    ending: str | None = None
    suspects: list[Suspect] = field(default_factory=list)
    arms: tuple[Outcomes, Outcomes] = ({}, {})
    min_effect: float = 0
    relation: str | None = None
    helps: bool = False
    trials: list[Trial] = field(default_factory=list)
    # The baseline's prompt, and the smallest change to it that has the effect.
    prompts: list[str] = field(default_factory=list)

    @property
    def confirmed(self) -> bool:
        return self.ending == "confirmed"

    @property
    def on_trial(self) -> list[Suspect]:
        numbers = {number for trial in self.trials for number in trial.with_}
        return [each for each in self.suspects if each.number in numbers]

    @property
    def culprits(self) -> list[Suspect]:
        return self.on_trial if self.confirmed else []

    @property
    def doing(self) -> str:
        """What a search that is still running is busy with."""
        if self.trials:
            return f"Confirming {_mix([each.number for each in self.on_trial])} on fresh runs."
        if self.stage == "searching":
            return "Running mixes of the two prompts."
        return f"Do the arms differ? So far: {self._arms}."

    @property
    def confirmation(self) -> str:
        return f"Confirmed: {self.claim(self.culprits)}."

    @property
    def _arms(self) -> str:
        return f"baseline {passed(self.arms[0])}, proposed {passed(self.arms[1])}"

    @property
    def summary(self) -> str:
        if not self.case:
            return "No culprit is named: the search had not begun."
        if self.confirmed:
            return f"{self.confirmation} On fresh runs: {'; '.join(self.trial_lines())}."
        arms, points = self._arms, f"{self.min_effect * 100:.0f} points"
        why = {
            None: "the search has not finished",
            "identical": "the arms do not differ, for their prompts are the same",
            "same": f"the arms do not differ by {points} or more ({arms})",
            "unclear": f"the arms do not clearly differ ({arms}). Raise `runs` to look harder",
            "not_found": (
                "no piece or pair of pieces was confirmed. The effect may be small, or spread over "
                "more pieces. Raise `runs` to look harder"
            ),
        }
        return f"No culprit is named: {why[self.ending]}."

    def claim(self, pieces: Sequence[Suspect]) -> str:
        edits = [_edit(piece) for piece in pieces]
        effect = f"`{self.case}` {'pass' if self.helps else 'fail'} more often"
        if len(edits) == 1:
            return f"{edits[0]} makes {effect}"
        if self.relation == "either":
            return f"either {' or '.join(edits)} is enough to make {effect}"
        return f"{' and '.join(edits)} together make {effect}"

    def trial_lines(self) -> list[str]:
        return [
            f"{passed(each.outcomes[1])} passed with {_mix(each.with_)}, "
            f"{passed(each.outcomes[0])} with {_mix(each.without)}"
            for each in self.trials
        ]


def passed(outcomes: Outcomes) -> str:
    return rate(Tally(Counter(outcomes)))


def save_prompt(found: Answer, path: Path) -> Path:
    """Writes the smallest prompt that keeps the effect. It never replaces a file."""
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(found.prompts[1] + "\n")
    except OSError as error:
        raise InputError(f"{os_cause(error)}. Choose another place for the prompt.") from None
    return path


def _edit(piece: Suspect) -> str:
    return f"{_VERBS[piece.change]} " + (f"“{one_line(piece.text, 60)}”" if piece.text else "space")


def _mix(pieces: list[int]) -> str:
    if len(pieces) == 1:
        return f"piece {pieces[0]}"
    return "pieces {} and {}".format(*pieces) if pieces else "the baseline"
