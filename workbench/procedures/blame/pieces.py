"""What each kind of piece provides: its pieces, any mix of them, and a hypothesis at the end."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from workbench.common.doubts import Doubt
from workbench.common.text import count
from workbench.engine.specification import Options, Specification
from workbench.evidence.blame.search import Search
from workbench.evidence.blame.suspicion import Mix
from workbench.evidence.design import BASELINE, OUTCOMES, PROPOSED, ArmName
from workbench.notebook.entries import CaseFinding
from workbench.procedures.blame.answer import KindName, Outcomes, Piece, SearchAnswer
from workbench.procedures.blame.parts.texts import groups_of
from workbench.procedures.blame.result import passed
from workbench.procedures.gate.scenarios import scenario_between
from workbench.procedures.git import Commits
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Arm, Case, Scenario
from workbench.steps.step import Step


@dataclass(frozen=True, kw_only=True)
class Question:
    """Which pieces are to be searched."""

    kind: KindName = "differences"
    commits: Commits | None = None  # The arms are the two sides of this change, as in the gate.
    tip: str | None = None  # The last commit to look at.
    run: int | None = None  # The run whose steps are searched.
    arm: ArmName | None = None  # For an input or a run, which need only one.


@dataclass(frozen=True)
class Draft:
    """A scenario that shows an answer, and what the search's fresh runs found about its cases."""

    header: str
    arms: dict[ArmName, Arm]
    cases: list[Case]
    findings: list[CaseFinding]
    evidence: str  # The counts, as part of a sentence.


class Pieces(ABC):
    """The pieces of one case. Making them refuses, with InputError, what cannot be searched."""

    search: ClassVar[type[Search]]
    # Whether only the rule that fired first counts as the defect.
    counts_one_rule: ClassVar[bool] = False

    listed: list[Piece]

    def __init__(self, question: Question, specification: Specification) -> None:
        self.scenario = specification.scenario
        # One row stands for all those of a dataset.
        self.case = self.scenario.cases[0]
        self.doubts: list[Doubt] = []

    @classmethod
    def read_scenario(cls, question: Question, file: Path, options: Options) -> Scenario:
        if question.commits:
            scenario = scenario_between(file, question.commits)
        else:
            scenario = load_scenario(file, options.flags)
        if not question.arm:
            return scenario
        if question.arm not in scenario.arms:
            raise scenario.error(f"there is no {question.arm} arm. Leave out `--arm`.")
        return replace(scenario, arms={question.arm: scenario.arms[question.arm]})

    @abstractmethod
    def mixed(self, mix: Mix, case: Case) -> tuple[Arm, Case]:
        """The arm and the case of a run that has these pieces. Raises InputError if none can."""

    def own_arm(self, mix: Mix) -> ArmName | None:
        """The scenario's arm that is this very mix, if there is one."""
        return {0: BASELINE, len(self.listed): PROPOSED}.get(len(mix))

    @property
    def temporary(self) -> dict[Path, str]:
        """The folders that go when this process ends, each with a name for a lasting copy."""
        copies = (copy for copy, checkout in self.scenario.copies.items() if copy != checkout)
        return dict(zip(copies, ("base", "head"), strict=False))

    def described(self, found: SearchAnswer) -> SearchAnswer:
        """Adds what only this kind has to say."""
        return found

    def why_unmatched(self, mix: Mix, made: Sequence[Step]) -> Doubt | None:
        """What it can tell from the steps of a run that could not be matched to its recording."""
        return None

    def draft(self, found: SearchAnswer) -> Draft:
        """The two mixes of the first confirming test, as arms."""
        trial = found.trials[0]
        arms = [self.mixed(mix_of(x), self.case)[0] for x in (trial.without, trial.with_)]
        counts = [counts_of(each) for each in trial.outcomes]
        # A hypothesis claims a gain, so for a piece that does harm, the arm without it is proposed.
        if not found.helps:
            arms.reverse()
            counts.reverse()
        before, after = counts
        name = self.case.verdict_name
        return Draft(
            "The two arms that `workbench blame` confirmed. The proposed one passes more often.",
            {BASELINE: arms[0], PROPOSED: arms[1]},
            [replace(self.case, kind="target")],
            [
                CaseFinding(
                    name=name, kind="target", verdict="better", baseline=before, proposed=after
                )
            ],
            f"{passed(trial.outcomes[1])} passed with the change and {passed(trial.outcomes[0])} "
            "without it",
        )


def mix_of(numbers: Iterable[int]) -> Mix:
    return frozenset(number - 1 for number in numbers)


def numbers_of(mix: Mix) -> list[int]:
    return sorted(piece + 1 for piece in mix)


def counts_of(outcomes: Outcomes) -> list[int]:
    """The number of runs with each outcome, in the order in which a finding lists them."""
    return [outcomes.get(each, 0) for each in OUTCOMES]


class Grouping:
    """Lists the pieces of several parts as one series, short enough to search."""

    def __init__(self, parts: Sequence[Sequence[Piece]]) -> None:
        self._parts = len(parts)
        places = [(part, number) for part, each in enumerate(parts) for number in range(len(each))]
        self._groups = [places[each.start : each.stop] for each in groups_of(len(places))]
        self.pieces = [_joined([parts[part][n] for part, n in group]) for group in self._groups]

    def by_part(self, mix: Mix) -> list[Mix]:
        """For each part, those of its own pieces that the mix has."""
        places = [place for piece in mix for place in self._groups[piece]]
        return [frozenset(n for at, n in places if at == part) for part in range(self._parts)]


def _joined(pieces: list[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    texts = [piece.text for piece in pieces]
    if len(texts) > 20:
        texts[10:-1] = [f"… {count(len(texts) - 11, 'more piece')} …"]
    changes = {piece.change for piece in pieces}
    change = changes.pop() if len(changes) == 1 else "changed"
    return replace(pieces[0], change=change, text="\n".join(texts), was=None)
