"""The search for the pieces that make two arms differ: from outcomes to the next mix to run.

The posterior only chooses runs and suspects. Whatever is said at the end comes from the
sequential rule, so a wrong model can waste runs but cannot raise the rate of false culprits.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from workbench.evidence import verdicts
from workbench.evidence.betting import Bettor
from workbench.evidence.design import (
    CaseDesign,
    Decision,
    Design,
    Kind,
    Observation,
    Outcome,
)
from workbench.evidence.figures import fisher_p
from workbench.evidence.pieces import Mix
from workbench.evidence.sequential import boundary_for
from workbench.evidence.suspicion import Explanation, Suspicion

Stage = Literal["comparing", "searching", "confirming"]
Ending = Literal["confirmed", "identical", "same", "unclear", "not_found"]

BASELINE: Mix = frozenset()
# The most runs in flight. Each is chosen without the others' outcomes, so more would waste runs.
AHEAD = 4
# The share of alpha that each attempt at confirmation gets. They add up to 1.
_ALPHA_SHARES = (0.5, 0.25, 0.25)
# The arms are compared while their chance of being equal is above the first figure. An
# explanation goes to confirmation once its chance is above the second.
_DOUBT, _SURE = 0.1, 0.95
# The most runs for searching, and for confirming the best guess, in multiples of `runs`.
_SEARCH_RUNS, _CONFIRM_RUNS = 6, 4


def most_runs(design: Design) -> int:
    """The most runs that a search can take, counting those in flight when a test ends."""
    return (_SEARCH_RUNS + _CONFIRM_RUNS) * design.runs + 4 * AHEAD


def fewest_to_confirm(design: Design) -> int | None:
    """The fewest runs that can confirm a culprit, or None if `runs` is too low for that."""
    first = _design_of_attempt(design, 0)
    if _dataset_in(design):
        soonest = Bettor(1 / first.alpha, first.min_effect).soonest
        return 2 * soonest if soonest <= design.runs else None
    pairs = boundary_for(first, "target").endings["gain"].pairs
    return 2 * int(pairs.min()) if len(pairs) else None


@dataclass(frozen=True)
class MixComparison:
    """A mix without the suspected pieces against one with them, and the runs looked at."""

    without: Mix
    with_: Mix
    decision: Decision
    outcomes: tuple[Counter[Outcome], Counter[Outcome]]


class _OutcomesByMix(defaultdict[Mix, list[Outcome]]):
    """The outcomes of each mix's runs, in starting order."""

    def __init__(self) -> None:
        super().__init__(list)

    def contrast(
        self, design: Design, kind: Kind, without: Mix, with_: Mix, up: bool
    ) -> MixComparison:
        """Applies the sequential rule to two mixes. With `up`, `with_` should pass more."""
        # An edit that leaves nothing to grade has broken something, so that counts as not passing.
        lower, higher = (without, with_) if up else (with_, without)
        low, high = (
            [Observation("fail" if outcome == "no_signal" else outcome) for outcome in self[mix]]
            for mix in (lower, higher)
        )
        case = replace(_dataset_in(design) or CaseDesign("", kind, ""), kind=kind)
        decision = verdicts.decide(design, case, dict(zip(design.arms, (low, high), strict=True)))
        looked = decision.seen + decision.skipped
        looked_at = (Counter(self[without][:looked]), Counter(self[with_][:looked]))
        return MixComparison(without, with_, decision, looked_at)


class Confirmation:
    """Tests one explanation, on runs that had no part in choosing it.

    Every contrast must show the effect, and each piece has one in which nothing else differs. So
    an idle piece is named no more often than one test errs.
    """

    def __init__(self, design: Design, explanation: Explanation) -> None:
        self.explanation, self._design, self.runs = explanation, design, _OutcomesByMix()
        singles = [frozenset([piece]) for piece in explanation.pieces]
        self._pairs = [(BASELINE, single) for single in singles]
        if explanation.relation == "together":
            self._pairs = [(mix, frozenset(explanation.pieces)) for mix in (BASELINE, *singles)]
        self.contrasts = self._contrasts()

    def add(self, mix: Mix, outcome: Outcome) -> None:
        """Takes in one run's outcome."""
        self.runs[mix].append(outcome)
        self.contrasts = self._contrasts()

    @property
    def smallest(self) -> Mix:
        """The fewest pieces that have the effect."""
        return self.contrasts[0].with_

    @property
    def passed(self) -> bool:
        return all(each.decision.verdict == "better" for each in self.contrasts)

    @property
    def failed(self) -> bool:
        return any(each.decision.verdict not in (None, "better") for each in self.contrasts)

    def _contrasts(self) -> list[MixComparison]:
        helps = self.explanation.helps
        return [self.runs.contrast(self._design, "target", *pair, helps) for pair in self._pairs]


class Search:
    """Finds the pieces that matter: `next` says which mix to run, and `add` takes its outcome.

    It compares the arms, searches for an explanation, and then confirms it. Add outcomes in
    starting order. They alone decide its state, so it can be replayed.
    """

    def __init__(self, pieces: int, design: Design, seed: int = 0) -> None:
        self._design, self._seed = design, seed
        self.proposed: Mix = frozenset(range(pieces))
        self.suspicion = Suspicion(pieces, design.min_effect)
        self.runs = _OutcomesByMix()
        self.seen = self.attempts = 0
        self.confirmation: Confirmation | None = None
        self.stage: Stage = "comparing"
        self.ending: Ending | None = None if pieces else "identical"

    @property
    def arms(self) -> MixComparison:
        """The whole baseline against the whole proposed prompt."""
        return self.runs.contrast(self._design, "compare", BASELINE, self.proposed, up=True)

    def add(self, mix: Mix, outcome: Outcome) -> None:
        """Takes in one run's outcome. Runs that land after the end are ignored."""
        # An error cannot guide the search, but a mix that breaks must not be confirmed as helping.
        if self.ending or (outcome == "error" and not self.confirmation):
            return
        if outcome != "error":
            self.seen += 1
            self.runs[mix].append(outcome)
            self.suspicion.add(mix, outcome == "pass")
        if self.confirmation:
            self.confirmation.add(mix, outcome)
            if self.confirmation.passed:
                self.ending = "confirmed"
            if not self.confirmation.failed:
                return
            self.confirmation = None
        self._choose_stage()

    def next(self, pending: Sequence[Mix] = ()) -> Mix | None:
        """The mix to run next, or None if the search has ended or must wait.

        `pending` are the runs that have started, but are not yet added.
        """
        if self.ending or len(pending) >= AHEAD:
            return None
        random = np.random.default_rng([self._seed, self.seen + len(pending)])
        if self.stage == "searching":
            return self.suspicion.most_telling(random)
        runs, contrasts = self.runs, [self.arms]
        if self.confirmation:
            runs, contrasts = self.confirmation.runs, self.confirmation.contrasts
        started = {}
        for each in contrasts:
            if not each.decision.verdict:
                for mix in (each.without, each.with_):
                    started[mix] = len(runs[mix]) + pending.count(mix)
        # They take turns in random order, so that drift favours none.
        behind = [mix for mix in started if started[mix] == min(started.values())]
        return behind[random.integers(len(behind))]

    def place_for(self, mix: Mix, pending: Sequence[Mix] = ()) -> int:
        """Where in a dataset's order the next run of this mix belongs.

        Mixes that are being compared go through the same rows, so that their runs make pairs.
        """
        apart = most_runs(self._design)  # Each test has a stretch of the order to itself.
        if self.confirmation:
            turn = len(self.confirmation.runs[mix]) + pending.count(mix)
            return (1 + self.attempts) * apart + turn
        if self.stage == "comparing":
            return len(self.runs[mix]) + pending.count(mix)
        return apart + self.seen + len(pending)

    def _choose_stage(self) -> None:
        """Decides whether to go on comparing or searching, start a confirmation, or end."""
        arms = self.arms.decision.verdict
        doubtful = self.suspicion.no_difference > _DOUBT and arms not in ("better", "worse")
        explanation, chance = self.suspicion.likeliest()
        overdue = self.seen - _SEARCH_RUNS * self._design.runs
        self.stage = "comparing" if doubtful else "searching"
        if doubtful and arms:
            self.ending = "same" if arms == "same" else "unclear"
        elif overdue > 0 or self.attempts == len(_ALPHA_SHARES):
            self.ending = "not_found"
        elif not doubtful and (
            chance >= _SURE or overdue == 0 or self._each_works_alone(explanation)
        ):
            self.confirmation = Confirmation(
                _design_of_attempt(self._design, self.attempts), explanation
            )
            self.stage, self.attempts = "confirming", self.attempts + 1

    def _each_works_alone(self, explanation: Explanation) -> bool:
        """Whether both pieces of an `either` explanation seem to have the effect alone.

        It is then worth confirming early: if a third piece is enough too, no pair ever grows sure,
        and more runs would only rank them.
        """
        if explanation.relation != "either" or self.attempts:
            return False
        mixes = [BASELINE, *(frozenset([piece]) for piece in explanation.pieces)]
        without, *alone = ((self.runs[mix].count("pass"), len(self.runs[mix])) for mix in mixes)
        tables = [(without, each) if explanation.helps else (each, without) for each in alone]
        return all(fisher_p(*table, "less") < _DOUBT for table in tables)


def _design_of_attempt(design: Design, number: int) -> Design:
    """The design for one attempt at confirmation, with that attempt's share of alpha."""
    return replace(design, alpha=design.alpha * _ALPHA_SHARES[number])


def _dataset_in(design: Design) -> CaseDesign | None:
    """The dataset that is searched on, with no effect of its own: the design has that."""
    return next((replace(case, effect=None) for case in design.cases if case.rows), None)
