"""The search among the parts of one input, whose defect may be rare.

There is no second arm, so it runs the whole input until the defect shows. A piece is a culprit if
cutting it makes the defect rarer. At the end it measures the smallest input that still shows it.
"""

import math
from collections.abc import Sequence

import numpy as np

from workbench.evidence.betting import Bettor
from workbench.evidence.blame.among_differences import AmongDifferences, Prior
from workbench.evidence.blame.confirmation import OutcomesByMix, Test
from workbench.evidence.blame.search import AHEAD, Smallest
from workbench.evidence.blame.suspicion import Explanation, Mix
from workbench.evidence.decisions import Decision
from workbench.evidence.design import Outcome
from workbench.evidence.gain_tests import BettingTest
from workbench.evidence.scales import Passes

# Pass rates with the trigger. Without it there are the same, and mostly no failure at all.
_RATES, _CLEAN = (0.03, 0.2, 0.4, 0.6, 0.75, 0.85, 0.93, 0.97), 0.998
_SURE_OF_NO_TRIGGER = 0.99
# The most pairs in a confirmation, in multiples of `runs`.
_PAIRS = 3
# How many small inputs are tried. Each gets the runs in which the whole input would fail so many
# times, and at least the fewest.
_SMALL_INPUTS, _EXPECTED_FAILURES, _FEWEST_RUNS = 3, 3, 8
# Cutting is taken to break the input if cuts with no culprit fail more often than this.
_CUTS_FAIL = 0.1
# A piece is needed if having it adds this much to the logarithm of the odds of passing.
_NEEDED = 0.5
_SHRINKAGE, _ROUNDS = 1.0, 20


class WithinInput(AmongDifferences):
    only_harm = True
    sure = 0.9
    search_runs = 8
    confirm_runs = 4 * _PAIRS + _SMALL_INPUTS

    @property
    def fewest_to_confirm(self) -> int | None:
        soonest = Bettor(2 / self._design.alpha, 1).soonest
        return 2 * soonest if soonest <= _PAIRS * self._design.runs else None

    def add(self, mix: Mix, outcome: Outcome) -> None:
        if not self.smallest or self.ending:
            super().add(mix, outcome)
        elif mix == self.smallest.mix:
            self.seen += 1
            self.smallest.outcomes.append(outcome)
            if len(self.smallest.outcomes) == self.smallest.runs:
                self._shrink()

    def next(self, pending: Sequence[Mix] = ()) -> Mix | None:
        if not (small := self.smallest) or self.ending:
            return super().next(pending)
        started = len(small.outcomes) + pending.count(small.mix)
        return small.mix if started < small.runs and len(pending) < AHEAD else None

    def _prior(self) -> Prior:
        rates = {(a, b): 1.0 for a in _RATES for b in _RATES if a == b or 1 - a < (1 - b) / 2}
        rates |= {(_CLEAN, rate): 6.0 for rate in _RATES}
        return Prior({"alone": 0.65, "together": 0.15, "either": 0.05, "unless": 0.15}, rates)

    def _being_compared(self) -> list[Mix]:
        return super()._being_compared() if self.confirmation else [self.whole]

    def _doubts_an_effect(self) -> bool:
        outcomes = self.runs[self.whole]
        if "fail" not in outcomes:
            if len(outcomes) >= self._design.runs:
                self.ending = "not_seen"
            return True
        # The first cuts may all fail for reasons of their own, which looks like no trigger.
        if self.suspicion.no_difference > _SURE_OF_NO_TRIGGER and self.seen >= self._design.runs:
            self.ending = "same"
        return False

    def _rest(self, explanation: Explanation) -> Mix:
        return self.whole.difference(explanation.pieces)

    def _is_worth_confirming(self, explanation: Explanation, chance: float) -> bool:
        """Whether the explanation is likely enough to be put to the test.

        The bar falls as the search uses up its runs: if several pieces each add to a defect, no one
        explanation ever grows sure.
        """
        used = self.seen / (self.search_runs * self._design.runs)
        return chance >= min(self.sure, 1.25 - used)

    def _test(self, explanation: Explanation, alpha: float) -> Test:
        """Bets on pairs, which needs no limit on how rare the defect is.

        The search's own runs say how large a gap to bet on. Any choice would be valid.
        """
        has = all if explanation.relation == "together" else any
        with_ = {mix for mix in self.runs if has(piece in mix for piece in explanation.pieces)}
        gap = max(self._failing(with_) - self._failing(self.runs.keys() - with_), 0.02)

        def test(whole: Sequence[Outcome], cut: Sequence[Outcome]) -> Decision:
            gain, pairs = Bettor(1 / alpha, max(gap, 0.15)), _PAIRS * self._design.runs
            bets = BettingTest(pairs, Passes(), gap / 2, gain, self._design.beta)
            for before, after in zip(whole, cut, strict=False):
                # A run with no outcome never speaks for the cut.
                bets.add(before != "fail", after == "pass")
            if bets.open:
                return Decision(seen=bets.pairs, soonest=bets.soonest)
            return Decision("better" if bets.answer == "gain" else "no_gain", seen=bets.pairs)

        return test

    def _confirmed(self) -> None:
        assert self.confirmation
        failing = self.confirmation.contrasts[0].outcomes[1]
        runs = math.ceil(_EXPECTED_FAILURES * failing.total() / failing["fail"])
        runs = min(max(runs, _FEWEST_RUNS), self._design.runs)
        self._untried = [Smallest(mix, runs) for mix in self._small_inputs()]
        self.stage = "shrinking"
        self._shrink()

    def _shrink(self) -> None:
        """Ends at the first small input that shows the defect, or else with the tested one."""
        assert self.confirmation
        if self.smallest and "fail" in self.smallest.outcomes:
            self.ending = "confirmed"
        elif self._untried:
            self.smallest = self._untried.pop(0)
        else:
            tested = self.confirmation.contrasts[0]
            outcomes = list(tested.outcomes[1].elements())
            self.smallest = Smallest(tested.with_, len(outcomes), outcomes)
            self.ending = "confirmed"

    def _small_inputs(self) -> list[Mix]:
        """The culprits with as little beside them as the runs so far allow, smallest first."""
        assert self.confirmation
        tested = self.confirmation.contrasts[0]
        least = tested.with_ - tested.without
        suspects = self.confirmation.explanation.pieces
        innocent = {mix for mix in self.runs if mix.isdisjoint(suspects)}
        if self._failing(innocent - {tested.without}) > _CUTS_FAIL:
            least |= needed_pieces(self.runs, self.pieces) & tested.without
        more = [mix for mix in self.runs if least <= mix and "fail" in self.runs[mix]]
        mixes = sorted({least, *more}, key=lambda mix: (len(mix), sorted(mix)))
        mixes = [mix for mix in mixes if len(mix) < len(tested.with_) and self.can_run(mix)]
        return mixes[:_SMALL_INPUTS]

    def _failing(self, mixes: set[Mix]) -> float:
        """The share of failures among the runs of these mixes."""
        outcomes = [outcome for mix in mixes for outcome in self.runs[mix]]
        return outcomes.count("fail") / max(len(outcomes), 1)


def needed_pieces(runs: OutcomesByMix, pieces: int) -> Mix:
    """Guesses which parts an input needs in order to pass at all, such as its question.

    A smallest input without them would fail for another reason than its culprit. The guess is a
    logistic regression, since the search did not choose its mixes evenly.
    """
    rows = [(mix, outcome) for mix, outcomes in runs.items() for outcome in outcomes]
    has = np.array([[piece in mix for piece in range(pieces)] + [True] for mix, _ in rows], float)
    passed = np.array([outcome == "pass" for _, outcome in rows], float)
    penalty = np.diag([_SHRINKAGE] * pieces + [_SHRINKAGE / 100])  # The last is the intercept.
    weights = np.zeros(pieces + 1)
    for _ in range(_ROUNDS):  # Newton's method.
        chances = 1 / (1 + np.exp(-has @ weights))
        slope = has.T @ (passed - chances) - penalty @ weights
        weights += np.linalg.solve((has.T * chances * (1 - chances)) @ has + penalty, slope)
    return frozenset(np.flatnonzero(weights[:-1] > _NEEDED).tolist())
