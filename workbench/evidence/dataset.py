"""The `sequential` rule on a dataset or a `metric`: it bets on the differences within pairs."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from workbench.evidence.betting import Bettor
from workbench.evidence.broad_drop import BroadDrop, NoMeanDrop, bettor_on_a_drop
from workbench.evidence.decisions import (
    Decision,
    Measured,
    Observation,
    Reason,
    RowChanges,
    Verdict,
)
from workbench.evidence.design import CaseDesign, Contrast, Design, SpeaksFor
from workbench.evidence.gain_tests import BettingTest
from workbench.evidence.order import order_of
from workbench.evidence.scales import Passes, Scale, scale_of
from workbench.evidence.two_arms import FOR_PROPOSED, TwoArms
from workbench.evidence.units import GainOnUnits, first_places
from workbench.evidence.weightings import Weighting

# An end of the interval that a verdict has ruled out is shown this much further in.
_JUST = 0.001
_ROUNDING = 1e-9


class _Reweighed(NamedTuple):
    """The two bets on a drop, under another weighting of the rows."""

    reason: Reason
    weights: Weighting
    fell: BroadDrop
    held: NoMeanDrop


class PairedRows(TwoArms):
    """Both arms run on each row, which takes the rows' own difficulty out of the comparison."""

    def __init__(self, design: Design, case: CaseDesign, arms: Contrast) -> None:
        self._order = order_of(design, case)
        # The second takes every dropped run as a failure.
        self._gain, self._strict_gain = (self._gain_on_units(design, case) for _ in range(2))
        super().__init__(design, case, arms, self._gain)
        self._gains: list[float] = []  # The proposed arm's, on each graded pair.
        self._losses: list[float] = []
        self._net: dict[int, float] = {}  # By unit.
        self._unit_of = case.first_of_copies if self._gain or case.weightings else {}
        self._rows_seen: set[int] = set()
        self._rows_by_sign = {-1: 0, 0: 0, 1: 0}
        self._total = 0.0  # Of the gains.
        goal = 1 / design.alpha_for(case.kind)
        self._least_gain = LowerBound(self._scale, goal, self._up)
        self._least_loss = LowerBound(self._scale, goal, self._down)
        ways = case.weightings if case.kind != "target" else []
        self._reweighed = [
            _Reweighed(
                "pasted" if case.pasted and not number else "copies",
                weights,
                BroadDrop(design, case.metric, design.how_many(case.kind)),
                NoMeanDrop(self._down, self._beta, None, self._scale),
            )
            for number, weights in enumerate(ways)
        ]

    def _gain_on_units(self, design: Design, case: CaseDesign) -> GainOnUnits | None:
        """The test for a gain that counts each row once, or None where every pair counts.

        A regression case needs none, since it speaks only for its own rows.
        """
        if not case.units or case.kind == "regression":
            return None
        scale, alpha = scale_of(case.metric), design.alpha_for(case.kind)
        return GainOnUnits(scale, scale.gain(design.min_effect), alpha, self._order, case)

    def _add(self, baseline: Observation, proposed: Observation) -> None:
        for way in () if self._cold else self._reweighed:
            weight = way.weights.get(self._order.row_at(self._seen + self._skipped), 0)
            way.fell.add([(baseline, proposed)], weight)
            way.held.add([(baseline, proposed)], weight)
        super()._add(baseline, proposed)
        if self._gain and self._strict_gain:
            self._strict_gain.add(self._scale.level(proposed) - self._scale.level(baseline))
            self._strict_gain.pass_on()
            self._gain.pass_on()
            if self._gain.won and not self._rates.up.answer:
                self._rates.up.answer = "gain"

    def _end(self) -> tuple[Verdict, Reason | None] | None:
        """The verdict and its reason, or None if the case must go on.

        A drop must be ruled out under every weighting. For `worse`, copies count in full.
        """
        ending = super()._end()
        if not self._reweighed or (ending and ending[0] in ("worse", "better")):
            return ending
        if any(way.fell.found for way in self._reweighed if way.reason == "pasted"):
            return "worse", "pasted"
        if not ending or ending[0] not in ("held", "same"):
            return ending
        is_last = not self._pairs_left
        for way in self._reweighed:
            by_chance = is_last and self._drops.alike and way.held.won_on_graded_runs
            if not (way.held.won or by_chance):
                is_lost = is_last or way.fell.found or not way.weights
                return ("unclear", way.reason) if is_lost else None
        return ending

    def _stands(self, verdict: Verdict, out_of_pairs: bool) -> bool:
        if verdict == "better" and self._strict_gain and self._drops.proposed:
            return self._strict_gain.won and not self._silence.leans_to_gain
        return super()._stands(verdict, out_of_pairs)

    @property
    def _needs_rows(self) -> bool:
        """Whether further pairs could only add to a gain that they can no longer show."""
        if not (self._gain and self._strict_gain and self._strict_gain.over):
            return False
        leans = self._gain.over and _sign(self._total) > 0
        return leans and self._rates.up.answer != "no_gain"

    def _rate(self, baseline: Observation, proposed: Observation) -> None:
        if baseline.dropped or proposed.dropped:
            return
        before, after = self._scale.level(baseline), self._scale.level(proposed)
        self._rates.add(before, after)
        gain, row = after - before, self._order.row_at(self._seen + self._skipped)
        self._gains.append(gain)
        self._losses.append(-gain)
        self._total += gain
        self._rows_seen.add(row)
        if row in self._case.pasted:
            gain = min(gain, 0)
        unit = self._unit_of.get(row, row)
        if (net := self._net.get(unit)) is None:
            net = 0
        elif gain:
            self._rows_by_sign[_sign(net)] -= 1
        else:
            return
        self._net[unit] = net + gain
        self._rows_by_sign[_sign(net + gain)] += 1

    @property
    def _pairs_left(self) -> int:
        return 0 if self._needs_rows else self._design.runs - self._seen - self._skipped

    def _graded_verdict(self) -> tuple[Verdict, Reason | None]:
        verdict, reason = super()._graded_verdict()
        # A harmful change can be ruled out within a few rows, which the baseline may all have
        # passed. That does not show that it fails on none of the others.
        cut_short = self._rows_by_sign[-1] and len(self._rows_seen) < self._order.rows
        if verdict == "not_reproduced" and cut_short and self._rates.up.answer == "no_gain":
            return "no_gain", None
        if reason in ("rare_defect", "near_ceiling") and self._needs_rows:
            return verdict, None
        return verdict, reason

    def _decision(self) -> Decision:
        typical = self._typical_gain()
        changes = RowChanges(
            rows_seen=len(self._rows_seen),
            improved=self._rows_by_sign[1],
            worsened=self._rows_by_sign[-1],
            gain=self._scale.share(typical),
            interval=self._interval(typical),
            repeated=self._seen + self._skipped > self._order.rows,
            speaks_for=self._speaks_for,
            needs_rows=self._needs_rows and not self._rates.up.answer,
        )
        decision = replace(super()._decision(), rows=changes)
        waits = [way.held.likely for way in self._reweighed if not way.held.won]
        if waits and not (decision.verdict or self._rates.open):
            soonest = min(max(waits), decision.room)
            return replace(decision, soonest=soonest, likely=soonest)
        return decision

    @property
    def _counted_copies(self) -> bool:
        """Whether the bets have taken several rows of one cluster for independent."""
        return self._seen + self._skipped > self._places_without_a_copy

    @cached_property
    def _places_without_a_copy(self) -> int:
        firsts = first_places(self._order, self._case.units_run)
        return next((met for met, place in enumerate(firsts) if place > met), len(firsts))

    @property
    def _speaks_for(self) -> SpeaksFor:
        """Which inputs the verdict holds for. Only the test for a gain counts a cluster once."""
        only_these = self._counted_copies and self._rates.up.answer != "gain"
        return "these_rows" if only_these else self._case.speaks_for

    def _typical_gain(self) -> float:
        rates = self._rates
        return (rates.proposed - rates.baseline) / max(rates.pairs, 1)

    def _interval(self, typical: float) -> tuple[float, float]:
        """Every gain that no bet has ruled out, those of the verdict included."""
        of_units = self._gain and self._gain.interval
        low, high = of_units or (
            self._least_gain.of(self._gains),
            -self._least_loss.of(self._losses),
        )
        up, down = self._rates.up.answer, self._rates.down.answer
        if self._counted_copies and self._speaks_for == "new_inputs" and not of_units:
            low = 0  # How far the gain is above it was shown only for these clusters.
        if self._case.pasted:  # The model may only have copied.
            low = min(low, -self._down if self._reweighed else 0)
        if self._gain and up != "gain":  # These bets count a row each time that it is run.
            low = min(low, 0)
        if up == "gain" or down == "no_gain":
            low = max(low, _JUST if up == "gain" else _JUST - self._down)
        if down == "gain" or up == "no_gain":
            high = min(high, -_JUST if down == "gain" else self._up - _JUST)
        # A run of luck can leave the estimate so far outside what earlier pairs had ruled out.
        low, high = self._scale.share(min(low, typical)), self._scale.share(max(high, typical))
        return round(low, 4), round(high, 4)


class LowerBound:
    """The least mean of some gains that no bet has ruled out. It holds at any stop."""

    def __init__(self, scale: Scale, goal: float, margin: float) -> None:
        self._scale, self._goal, self._margin = scale, goal, margin
        self._last_step = round(scale.reach / scale.step) - 1
        self._step = -self._last_step  # The mean that is being bet against, in steps from 0.
        self._bettor, self._fed = self._new_bettor(), 0

    def of(self, gains: Sequence[float]) -> float:
        """The bound after these gains. A later call must start with the same gains."""
        while self._fed < len(gains) and self._step < self._last_step:
            self._bettor.add(gains[self._fed] - self._step * self._scale.step)
            self._fed += 1
            if self._bettor.won:
                self._step = min(self._next_step(gains[: self._fed]), self._last_step)
                self._bettor, self._fed = self._new_bettor(), 0
        # The truth may lie anywhere above the last mean that was ruled out.
        return (self._step - 1) * self._scale.step

    def _next_step(self, won_on: Sequence[float]) -> int:
        """Skips the means for which these gains are all cut to the same value, and so win alike."""
        alike = math.floor((min(won_on) - self._bettor.most_win) / self._scale.step)
        return max(self._step + 1, alike)

    def _new_bettor(self) -> Bettor:
        return self._scale.bettor(self._goal, self._margin, self._step * self._scale.step)


def _sign(number: float) -> int:
    return 1 if number > _ROUNDING else -1 if number < -_ROUNDING else 0


class PairedNumbers(PairedRows):
    """Makes the same bets as on a dataset's passes, with the metric's scale.

    Those are about the typical run. So the totals must agree, and the graders must go on passing.
    """

    def __init__(self, design: Design, case: CaseDesign, arms: Contrast) -> None:
        super().__init__(design, case, arms)
        self._totals, self._passes = dict.fromkeys(arms, 0.0), dict.fromkeys(arms, 0)
        self._graders: BettingTest | None = None  # Its "gain" is a drop in passes.
        if drop := case.drop_in_passes:
            most, fell = design.most_pairs(case), bettor_on_a_drop(design, len(design.cases))
            beta = design.beta_for("regression")
            self._graders = BettingTest(most - case.warms_up, Passes(), drop, fell, beta)

    def _rate(self, baseline: Observation, proposed: Observation) -> None:
        super()._rate(baseline, proposed)
        if not (baseline.dropped or proposed.dropped):
            for arm, run in zip(self._arms, (baseline, proposed), strict=True):
                self._totals[arm] += run.value or 0.0
                self._passes[arm] += int(run.outcome == "pass")
            if self._graders:
                self._graders.add(proposed.outcome == "pass", baseline.outcome == "pass")

    def _end(self) -> tuple[Verdict, Reason | None] | None:
        graders = self._graders
        if graders and graders.answer == "gain":
            return "worse", "graders"
        ending = super()._end()
        if not ending or ending[0] == "unclear" or ending[1]:
            return ending
        agree, favourable = self._totals_agree(ending[0]), ending[0] in FOR_PROPOSED
        if (favourable or not agree) and self._pairs_short and self._pairs_left:
            return None
        if not agree:
            before, after = self._totals.values()
            # Without a set number of pairs for the totals, a saving that is still small may grow.
            may_yet_agree = ending[0] == "better" and after < before and not self._case.least_pairs
            return None if may_yet_agree and self._pairs_left else ("unclear", "totals")
        if favourable and graders and not graders.answer:
            return None if graders.open and self._pairs_left else ("unclear", "graders")
        return ending

    @property
    def _pairs_short(self) -> int:
        return max(self._case.least_pairs - len(self._gains), 0)

    def _totals_agree(self, verdict: Verdict) -> bool:
        """Whether the arms' totals bear out a verdict on the typical run of a saving."""
        before, after = self._totals.values()
        if self._scale.best is not None or after == before:
            return True
        effect = self._design.effect(self._case.kind)
        saved, lost = after <= before * (1 - effect), after >= before * (1 + effect)
        # A total that is only just lower is most often one dear run away from being higher.
        least_saving = max(min(effect, self._scale.share(self._typical_gain())) / 2, 0)
        agrees: dict[Verdict, bool] = {
            "better": after < before * (1 - least_saving),
            "worse": after > before,
            "no_gain": not saved,
            "held": not lost,
            "same": not (saved or lost),
        }
        return agrees[verdict]

    @property
    def _pairs_left(self) -> int:
        if self._case.rows:
            return super()._pairs_left
        # On one input, a dropped run is replaced.
        return max(2 * self._design.runs, self._case.guard_pairs + self._design.runs) - self._seen

    def _typical_gain(self) -> float:
        if self._scale.best is None and self._gains:
            return statistics.median(self._gains)
        return super()._typical_gain()

    def _decision(self) -> Decision:
        decision, pairs = super()._decision(), len(self._gains)
        assert decision.rows
        means = {arm: total / max(pairs, 1) for arm, total in self._totals.items()}
        measured = Measured(pairs, means, decision.rows.gain, decision.rows.interval)
        guarded = self._graders and self._graders.answer == "no_gain"
        return replace(
            decision if self._ending or self._rates.open else self._waiting(decision),
            drop_ruled_out=self._case.drop_in_passes if guarded else None,
            counts={arm: (passes, pairs) for arm, passes in self._passes.items()},
            rows=decision.rows if self._case.rows else None,
            measured=measured if pairs else None,
        )

    def _waiting(self, decision: Decision) -> Decision:
        """The decision with the pairs that its safeguards still need, once the bets are settled."""
        graders = self._graders if self._graders and self._graders.open else None
        if not (graders or self._pairs_short):
            return decision
        most = graders.most_pairs - graders.pairs if graders else 0
        return replace(
            decision,
            soonest=max(self._pairs_short, graders.soonest if graders else 1),
            likely=max(self._pairs_short, graders.likely if graders else 1),
            room=min(decision.room, max(self._pairs_short, most)),
        )
