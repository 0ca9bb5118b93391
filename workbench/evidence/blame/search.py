"""The stages that every search goes through: compare, search, confirm.

The posterior only chooses runs and suspects. Whatever is said at the end comes from a sequential
test on fresh runs, so a wrong model can waste runs but cannot raise the rate of false culprits.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import ClassVar, Literal

import numpy as np

from workbench.evidence.betting import Bettor
from workbench.evidence.blame.confirmation import (
    Confirmation,
    MixComparison,
    OutcomesByMix,
    Test,
    case_in,
    sequential_test,
)
from workbench.evidence.blame.suspicion import NO_PIECES, Explanation, Mix, Suspicion, first
from workbench.evidence.design import Design, Outcome
from workbench.evidence.sequential import boundary_for

Stage = Literal["comparing", "searching", "confirming", "shrinking"]
Ending = Literal["confirmed", "identical", "same", "unclear", "not_found", "not_seen"]

# The most runs in flight. Each is chosen without the others' outcomes, so more would waste runs.
AHEAD = 4
# The share of alpha that each attempt at confirmation gets. They add up to 1.
_ALPHA_SHARES = (0.5, 0.25, 0.25)
# The ends are compared while their chance of being equal is above this.
_DOUBT = 0.25
# A mix that has had this many errors, and nothing else, is not run again.
_ERRORS_OF_A_BROKEN_MIX = 2


@dataclass
class Smallest:
    """A small mix that may still have the effect. Its number of fresh runs is fixed in advance."""

    mix: Mix
    runs: int
    outcomes: list[Outcome] = field(default_factory=list)


class Search(ABC):
    """Finds the pieces that matter: `next` says which mix to run, and `add` takes its outcome.

    Add outcomes in starting order. They alone decide its state, so it can be replayed.
    """

    # An explanation goes to confirmation once its chance is above this.
    sure: ClassVar[float] = 0.95
    # The most runs for searching, and for what follows the best guess, in multiples of `runs`.
    search_runs: ClassVar[int] = 6
    confirm_runs: ClassVar[int] = 4
    # Whether only pieces that make runs fail are looked for.
    only_harm: ClassVar[bool] = False

    def __init__(
        self,
        pieces: int,
        design: Design,
        seed: int = 0,
        can_be_made: Callable[[Mix], bool] = lambda _: True,
    ) -> None:
        self.pieces, self.whole = pieces, first(pieces)
        self._design, self._seed, self._can_be_made = design, seed, can_be_made
        self.runs = OutcomesByMix()
        self._errors: Counter[Mix] = Counter()
        self.seen = self.attempts = 0
        self.confirmation: Confirmation | None = None
        self.smallest: Smallest | None = None
        self.stage: Stage = "comparing"
        self.ending: Ending | None = None if pieces else "identical"

    @property
    @abstractmethod
    def suspicion(self) -> Suspicion: ...

    @property
    def most_runs(self) -> int:
        """The most runs that it can take, counting those in flight when a test ends."""
        return (self.search_runs + self.confirm_runs) * self._design.runs + 4 * AHEAD

    @property
    def fewest_to_confirm(self) -> int | None:
        """The fewest runs that can confirm a culprit, or None if `runs` is too low for that."""
        design = replace(self._design, alpha=self._design.alpha * _ALPHA_SHARES[0])
        if not design.is_exact(case_in(design)):
            soonest = Bettor(1 / design.alpha, design.min_effect).soonest
            return 2 * soonest if soonest <= design.runs else None
        pairs = boundary_for(design, "target").endings["gain"].pairs
        return 2 * int(pairs.min()) if len(pairs) else None

    @property
    def ends(self) -> MixComparison:
        """The mix of no piece against that of all."""
        return self.runs.contrast(self._test_of_ends, NO_PIECES, self.whole, up=not self.only_harm)

    @cached_property
    def _test_of_ends(self) -> Test:
        return sequential_test(self._design, "target" if self.only_harm else "compare")

    def add(self, mix: Mix, outcome: Outcome) -> None:
        """Takes in one run's outcome. Runs that land after the end are ignored."""
        if self.ending:
            return
        if outcome == "error":
            self._errors[mix] += 1
        else:
            self.runs[mix].append(outcome)
            self.suspicion.add(mix, outcome == "pass")
        # An error tells nothing, but mixes that all break must not keep the search going for ever.
        if outcome != "error" or self.stage == "searching":
            self.seen += 1
        if self.confirmation:
            # It sees errors too, so that a mix that breaks is not confirmed as helping.
            self.confirmation.add(mix, outcome)
            if self.confirmation.passed:
                self._confirmed()
                return
            is_lost = self.confirmation.failed or self._has_given_up(self.confirmation.explanation)
            if not is_lost and all(map(self.can_run, self.confirmation.mixes)):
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
            return self._most_telling(random, pending)
        runs = self.confirmation.runs if self.confirmation else self.runs
        started = {mix: len(runs[mix]) + pending.count(mix) for mix in self._being_compared()}
        if self.confirmation and pending and min(started.values()) >= self.confirmation.needed:
            return None  # The runs in flight may settle it.
        # They take turns in random order, so that drift favours none.
        behind = [mix for mix in started if started[mix] == min(started.values())]
        return behind[random.integers(len(behind))]

    def place_for(self, mix: Mix, pending: Sequence[Mix] = ()) -> int:
        """Where in a dataset's order the next run of this mix belongs.

        Mixes that are being compared go through the same rows, so that their runs make pairs.
        """
        apart = self.most_runs  # Each test has a stretch of the order to itself.
        if self.confirmation:
            turn = len(self.confirmation.runs[mix]) + pending.count(mix)
            return (1 + self.attempts) * apart + turn
        if self.stage == "comparing":
            return len(self.runs[mix]) + pending.count(mix)
        return apart + self.seen + len(pending)

    def can_run(self, mix: Mix) -> bool:
        """Whether the mix can be made, and has not only ever broken."""
        broken = self._errors[mix] >= _ERRORS_OF_A_BROKEN_MIX and not self.runs.get(mix)
        return not broken and self._can_be_made(mix)

    @abstractmethod
    def _most_telling(self, random: np.random.Generator, pending: Sequence[Mix]) -> Mix | None:
        """The mix to run while searching."""

    @abstractmethod
    def _rest(self, explanation: Explanation) -> Mix:
        """The other pieces that the runs of its confirmation have."""

    def _test(self, explanation: Explanation, alpha: float) -> Test:
        """The test that confirms it."""
        return sequential_test(replace(self._design, alpha=alpha), "target")

    def _is_worth_confirming(self, explanation: Explanation, chance: float) -> bool:
        return chance >= self.sure

    def _has_given_up(self, explanation: Explanation) -> bool:
        """Whether to drop a confirmation before its test ends. That can only name fewer pieces."""
        return False

    def _confirmed(self) -> None:
        self.ending = "confirmed"

    def _being_compared(self) -> list[Mix]:
        contrasts = self.confirmation.contrasts if self.confirmation else [self.ends]
        still_open = (each for each in contrasts if not each.decision.verdict)
        return [mix for each in still_open for mix in (each.without, each.with_)]

    def _doubts_an_effect(self) -> bool:
        """Whether to go on comparing. It sets the ending if there is nothing to search for."""
        verdict = self.ends.decision.verdict
        if self.suspicion.no_difference <= _DOUBT or verdict in ("better", "worse"):
            return False
        if verdict:
            self.ending = "unclear" if verdict == "unclear" else "same"
        return True

    @property
    def _overdue(self) -> int:
        """By how many runs the search is past the last moment to start a confirmation."""
        return self.seen - self.search_runs * self._design.runs

    @property
    def _can_search_on(self) -> bool:
        return self._overdue <= 0 and self.attempts < len(_ALPHA_SHARES)

    def _choose_stage(self) -> None:
        """Decides whether to go on comparing or searching, start a confirmation, or end."""
        doubtful = self._doubts_an_effect()
        self.stage = "comparing" if doubtful else "searching"
        if not self._can_search_on:
            self.ending = self.ending or "not_found"
        if doubtful or self.ending:
            return
        explanation, chance = self.suspicion.likeliest()
        if self._overdue == 0 or self._is_worth_confirming(explanation, chance):
            alpha = self._design.alpha * _ALPHA_SHARES[self.attempts]
            new_test = partial(self._test, explanation, alpha)
            confirmation = Confirmation(explanation, self._rest(explanation), new_test)
            self.attempts += 1
            if all(map(self.can_run, confirmation.mixes)):
                self.confirmation, self.stage = confirmation, "confirming"
