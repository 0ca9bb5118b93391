"""What a search has found: as its batch stores it, in sentences, and as JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from workbench.common.errors import InputError
from workbench.common.text import at_least, count, one_line, os_cause
from workbench.evidence.design import OUTCOMES, Outcome
from workbench.report.sentences import EXPLORATORY, rate
from workbench.store.batch_runs import Tally
from workbench.store.batches import Batch

SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_VERBS = {"added": "adding", "removed": "removing", "changed": "rewording to"}

Outcomes = dict[Outcome, int]


@dataclass(frozen=True)
class Suspect:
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
class Findings:
    """From `relation` on, the fields describe the suspects that are being confirmed, or were."""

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

    @classmethod
    def of(cls, batch: Batch) -> Self:
        stored: dict[str, Any] = batch.result.extra.get("blame", {})
        suspects = [Suspect(**each) for each in stored.get("suspects", ())]
        trials = [Trial(**each) for each in stored.get("trials", ())]
        return cls(**{**stored, "suspects": suspects, "trials": trials})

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
        if self.trials:
            return f"Confirming {_mix([each.number for each in self.on_trial])} on fresh runs."
        if self.stage == "searching":
            return "Running mixes of the two prompts."
        return f"Do the arms differ? So far: {self._arms}."

    @property
    def answer(self) -> str:
        return f"Confirmed: {self.claim(self.culprits)}."

    @property
    def _arms(self) -> str:
        return f"baseline {passed(self.arms[0])}, proposed {passed(self.arms[1])}"

    @property
    def summary(self) -> str:
        if self.confirmed:
            return f"{self.answer} On fresh runs: {'; '.join(self.trial_lines())}."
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


def shade(suspicion: float) -> str:
    """Such as "██▒  62%", which needs no colour."""
    levels = [min(max(round(suspicion * 12) - 4 * cell, 0), 4) for cell in range(3)]
    return "".join("·░▒▓█"[level] for level in levels) + at_least(suspicion).rjust(5)


def blame_json(batch: Batch) -> dict[str, Any]:
    """What takes the place of a batch's `cases`."""
    found = Findings.of(batch)
    return {
        "case": found.case,
        "confirmed": found.confirmed,
        "pieces": [vars(each) for each in found.culprits],
        "effect": ("better" if found.helps else "worse") if found.confirmed else None,
        "relation": found.relation if found.confirmed else None,
        "confirmation": [
            {
                side: {"pieces": pieces, **_counts(outcomes)}
                for side, pieces, outcomes in zip(
                    ("without", "with"), (each.without, each.with_), each.outcomes, strict=True
                )
            }
            for each in found.trials
            if found.confirmed
        ],
        "arms": {"baseline": _counts(found.arms[0]), "proposed": _counts(found.arms[1])},
        "suspicion": [each.suspicion for each in found.suspects],
        "hypothesis": batch.hypothesis,
    }


def blame_lines(batch: Batch) -> list[tuple[str, str]]:
    """Each with its style for a terminal."""
    found = Findings.of(batch)
    lines = [(f"{batch.name}  blame {batch.file}, case {found.case}", "bold"), ("", "")]
    for each in found.culprits:
        lines += [(f"piece {each.number} of {len(found.suspects)}, {each.change}", "dim")]
        old = each.text if each.change == "removed" else each.was or ""
        new = "" if each.change == "removed" else each.text
        lines += [(f"- {line}", "red") for line in old.splitlines()]
        lines += [*((f"+ {line}", "green") for line in new.splitlines()), ("", "")]
    lines.append((found.summary, "bold" if found.confirmed else "yellow"))
    if 0 < len(found.culprits) < len(found.suspects):
        lines.append(("The other pieces are not cleared: they may have some effect too.", ""))
    lines += [(EXPLORATORY, "yellow")] * batch.exploratory
    lines += [(f"It is {batch.hypothesis} in the notebook.", "")] * bool(batch.hypothesis)
    spent = f"{count(batch.spend.runs, 'run')}, {batch.spend}"
    return [*lines, (batch.result.why_stopped, ""), (spent, "")]


def save_prompt(found: Findings, path: Path) -> Path:
    """Never over another file, which may be the prompt that the search began from."""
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


def _counts(outcomes: Outcomes) -> dict[str, int]:
    return {each: outcomes.get(each, 0) for each in OUTCOMES if each != "error"}
