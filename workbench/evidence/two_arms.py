"""What the sequential rules for two arms share: the tests that each pair of runs feeds.

A run that breaks, refuses or says nothing enters no pass rate. An arm that does so in place of
failing would look better than it is. So a verdict must also hold with those runs as failures:

- `better` stands if a second test, which counts every dropped run as a failure, shows a gain too.
- Any other verdict that favours the arm with more dropped runs stands if it is the same with them
  as failures, or if by the last pair both arms have dropped about as many.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace

from workbench.evidence import retests
from workbench.evidence.betting import Bettor
from workbench.evidence.decisions import (
    Decision,
    Observation,
    Observed,
    Reason,
    StoppingRule,
    Verdict,
)
from workbench.evidence.design import CaseDesign, Contrast, Design
from workbench.evidence.figures import clean_runs_needed
from workbench.evidence.gain_tests import (
    PATIENCE,
    BettingTest,
    GainEvidence,
    GainTest,
    PairedLevels,
)
from workbench.evidence.scales import Passes, Scale, scale_of
from workbench.evidence.ungraded import MoreUngraded

FOR_PROPOSED: tuple[Verdict, ...] = ("better", "held", "same")
_FOR_BASELINE: tuple[Verdict, ...] = ("worse", "no_gain", "not_reproduced", "same")


def is_outage(baseline: Observation, proposed: Observation) -> bool:
    """Whether a pair broke in both arms, which says nothing about either."""
    return baseline.outcome == proposed.outcome == "error"


@dataclass
class Drops:
    """How many runs each arm has dropped."""

    baseline: int = 0
    proposed: int = 0

    def add(self, baseline: Observation, proposed: Observation) -> None:
        self.baseline += int(baseline.dropped)
        self.proposed += int(proposed.dropped)

    def could_explain(self, verdict: Verdict) -> bool:
        """Whether the verdict favours the arm that has dropped more runs."""
        if self.proposed > self.baseline:
            return verdict in FOR_PROPOSED
        return self.baseline > self.proposed and verdict in _FOR_BASELINE

    @property
    def in_both_arms(self) -> bool:
        return bool(self.baseline and self.proposed)

    @property
    def alike(self) -> bool:
        """Whether the counts are within two standard deviations of each other."""
        return (self.proposed - self.baseline) ** 2 <= 4 * (self.proposed + self.baseline)


class TwoArms(StoppingRule):
    """Walks one case's pairs of runs in order, and stops at its verdict."""

    def __init__(
        self, design: Design, case: CaseDesign, arms: Contrast, gain: GainEvidence | None = None
    ) -> None:
        """`gain` takes the place of the usual bet that the proposed arm is better."""
        self._design, self._case, self._arms = design, case, arms
        self._scale = scale = scale_of(case.metric)
        self._beta = design.beta_for(case.kind)
        if case.kind == "regression" and case.defect_rate:
            # To call a defect still fixed takes as much as to say that it was never there.
            self._beta = min(self._beta, design.alpha)
        effect = design.effect(case.kind)
        # The changes to rule out, in levels: the proposed arm's gain, and the baseline's.
        self._up, self._down = up, down = scale.gain(effect), -scale.gain(-effect)
        self._retest = retests.bettor_for_claim(design, case, scale)
        on_gain = None if case.kind == "regression" else self._retest
        self._rates = PairedLevels(
            case.kind,
            scale,
            BettingTest(design.runs, scale, up, gain, self._beta)
            if gain
            else self._test(scale, up, on_gain),
            self._test(scale, down),
            _clean_pairs(design, case),
            len(case.rows_run) - case.warms_up if case.units else 0,
            0 if case.metric else min(effect, case.drop_in_passes or effect),
        )
        if case.rules_out_halving:
            self._rates.up.rule_out_halving(self._beta)
        # These take every dropped run as a failure. The first checks that a change was ruled
        # out, and the others that one was shown.
        self._strict = PairedLevels(
            case.kind, scale, self._test(scale, up), self._test(scale, down)
        )
        self._leads: dict[Verdict, Bettor] = {
            "better": self._bettor(scale, up),
            "worse": self._bettor(scale, down),
        }
        self._silence, self._errors = self._test(Passes(), effect), self._test(Passes(), effect)
        self._more_silent = MoreUngraded(design, "no_signal")
        self._drops = Drops()
        self._unchecked: list[tuple[Observation, Observation]] = []
        self._seen = self._skipped = 0
        self._cold = case.warms_up
        self._ending: tuple[Verdict, Reason | None] | None = None

    def _test(self, scale: Scale, margin: float, retest: Bettor | None = None) -> GainTest:
        """A new test at the case's error rates."""
        gain = retest or self._bettor(scale, margin)
        return BettingTest(self._design.runs, scale, margin, gain, self._beta)

    @abstractmethod
    def _rate(self, baseline: Observation, proposed: Observation) -> None:
        """Adds what it can of this pair to `_rates`, which takes only graded runs."""

    @property
    @abstractmethod
    def _pairs_left(self) -> int:
        """The most further pairs that the case may have."""

    def decide(self, observed: Observed) -> Decision:
        baseline, proposed = (observed[arm] for arm in self._arms)
        for place in range(self._seen + self._skipped, min(len(baseline), len(proposed))):
            if self._ending:
                break
            self._add(baseline[place], proposed[place])
            self._ending = self._end()
            if self._more_silent.found_in(baseline, proposed, place + 1):
                self._ending = "worse", "silent"
        return self._decision()

    def _decision(self) -> Decision:
        rates, arms = self._rates, self._arms
        decision = Decision(
            counts={
                arms.baseline: (int(rates.baseline), rates.pairs),
                arms.proposed: (int(rates.proposed), rates.pairs),
            },
            seen=self._seen,
            skipped=self._skipped,
            wealth=retests.own_wealth(self._case, self._retest),
        )
        if self._ending:
            return replace(decision, verdict=self._ending[0], reason=self._ending[1])
        room = 1 if self._cold else self._pairs_left  # No run may start beside the warm-up.
        if rates.open:
            room = min(room, self._design.runs - rates.pairs)
        return replace(decision, soonest=rates.soonest, likely=rates.likely, room=room)

    def _bettor(self, scale: Scale, margin: float) -> Bettor:
        return scale.bettor(1 / self._design.alpha_for(self._case.kind), margin)

    def _add(self, baseline: Observation, proposed: Observation) -> None:
        if is_outage(baseline, proposed) or self._cold:
            self._cold = self._cold and is_outage(baseline, proposed)
            self._skipped += 1
            return
        self._rate(baseline, proposed)
        self._seen += 1
        if baseline.dropped or proposed.dropped:
            self._drops.add(baseline, proposed)
        if self._retest and self._case.kind == "regression" and not baseline.dropped:
            self._retest.add(self._scale.level(proposed) - self._scale.level(baseline) + self._down)
        # The checks are most of the work, and can change no verdict until a run is dropped.
        self._unchecked.append((baseline, proposed))
        if self._drops.baseline or self._drops.proposed:
            for pair in self._unchecked:
                self._check(*pair)
            self._unchecked.clear()

    def _check(self, baseline: Observation, proposed: Observation) -> None:
        """Adds a pair to the tests that keep dropped runs from helping an arm."""
        self._silence.add(baseline.outcome == "no_signal", proposed.outcome == "no_signal")
        self._errors.add(baseline.outcome == "error", proposed.outcome == "error")
        before, after = self._scale.level(baseline), self._scale.level(proposed)
        if self._strict.open and not (baseline.dropped and proposed.dropped):
            self._strict.add(before, after)
        lead = after - before
        self._leads["better"].add(lead)
        self._leads["worse"].add(-lead)

    def _end(self) -> tuple[Verdict, Reason | None] | None:
        """The verdict and its reason, or None if the case must go on."""
        if self._silence.answer == "gain":
            return "worse", "silent"
        out_of_pairs = not self._pairs_left
        if self._rates.open:
            if self._rates.pairs and not out_of_pairs:
                return None
            rising = self._silence.leans_to_gain or self._errors.leans_to_gain
            nothing_graded = self._seen >= PATIENCE and not self._rates.pairs and not rising
            if not (out_of_pairs or nothing_graded):
                return None
            if 2 * self._rates.pairs <= self._seen + self._skipped:
                return "unclear", "few_graded"
        verdict, reason = self._graded_verdict()
        if verdict == "unclear" and self._retest and not reason:
            return verdict, "retest"
        if verdict == "held" and self._retest and not self._retest.won:
            return ("unclear", "retest") if out_of_pairs else None
        if verdict in FOR_PROPOSED and self._only_proposed_breaks():
            long_enough = self._errors.answer == "gain" and self._seen >= 2 * PATIENCE
            return ("unclear", "errors") if long_enough or out_of_pairs else None
        if self._stands(verdict, out_of_pairs):
            return verdict, reason
        may_yet_stand = verdict in self._leads or self._strict.open or self._drops.in_both_arms
        may_yet_fall = self._silence.leans_to_gain
        return (
            None if (may_yet_stand or may_yet_fall) and not out_of_pairs else ("unclear", "dropped")
        )

    def _graded_verdict(self) -> tuple[Verdict, Reason | None]:
        """What the graded runs alone say."""
        return self._rates.verdict()

    def _stands(self, verdict: Verdict, out_of_pairs: bool) -> bool:
        """Whether the verdict of the graded runs holds with the dropped ones as failures."""
        drops = self._drops
        if verdict in FOR_PROPOSED and self._silence.leans_to_gain:
            return False
        if verdict == "better":
            return not drops.proposed or self._leads[verdict].won
        if not drops.could_explain(verdict):
            return True
        if verdict == "worse":
            return self._leads[verdict].won
        agrees = not self._strict.open and self._strict.verdict()[0] == verdict
        return agrees or (out_of_pairs and drops.alike)

    def _only_proposed_breaks(self) -> bool:
        """Whether its errors have risen, or may yet be shown to, with no sign of an outage."""
        rising = self._errors.answer == "gain" or self._errors.leans_to_gain
        return rising and not self._drops.baseline


def _clean_pairs(design: Design, case: CaseDesign) -> int:
    """How many runs a target's baseline must pass before it is said never to fail."""
    if case.defect_rate:
        return clean_runs_needed(case.defect_rate, design.alpha)
    if case.bets:
        return 0
    return min(clean_runs_needed(design.min_effect, design.alpha), design.runs)
