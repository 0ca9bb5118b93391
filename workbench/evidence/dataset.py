"""The `sequential` rule on a dataset: both arms run on each row, and it bets on the differences."""

from dataclasses import replace

from workbench.evidence.betting import Bettor, LowerBound
from workbench.evidence.design import (
    CaseDesign,
    Contrast,
    Decision,
    Design,
    Observation,
    Reason,
    RowChanges,
    Verdict,
)
from workbench.evidence.gain_tests import BettingTest
from workbench.evidence.order import RowOrder
from workbench.evidence.two_arms import TwoArms

# An end of the interval that a verdict has ruled out is shown this much further in.
_JUST = 0.001


class PairedRows(TwoArms):
    """Pairing by row takes the rows' own difficulty out of the comparison."""

    def __init__(self, design: Design, case: CaseDesign, arms: Contrast) -> None:
        super().__init__(design, case, arms)
        self._order = RowOrder(design.seed, case.rows or 1)
        self._gains: list[int] = []  # The proposed arm's, on each graded pair.
        self._losses: list[int] = []
        self._net: dict[int, int] = {}  # By row.
        self._rows_by_sign = {-1: 0, 0: 0, 1: 0}
        goal, effect = 1 / design.alpha_for(case.kind), design.effect(case.kind)
        self._least_gain, self._least_loss = LowerBound(goal, effect), LowerBound(goal, effect)

    def _test(self, retest: Bettor | None = None) -> BettingTest:
        beta = self._design.beta_for(self._case.kind)
        return BettingTest(self._design.runs, retest or self._bettor(), beta)

    def _rate(self, baseline: Observation, proposed: Observation) -> None:
        if baseline.dropped or proposed.dropped:
            return
        before, after = baseline.outcome == "pass", proposed.outcome == "pass"
        self._rates.add(before, after)
        gain, row = int(after) - int(before), self._order.row_at(self._seen + self._skipped)
        self._gains.append(gain)
        self._losses.append(-gain)
        if row in self._net:
            self._rows_by_sign[_sign(self._net[row])] -= 1
        self._net[row] = self._net.get(row, 0) + gain
        self._rows_by_sign[_sign(self._net[row])] += 1

    @property
    def _pairs_left(self) -> int:
        return self._design.runs - self._seen - self._skipped

    def _graded_verdict(self) -> tuple[Verdict, Reason | None]:
        verdict, reason = super()._graded_verdict()
        # A harmful change can be ruled out within a few rows, which the baseline may all have
        # passed. That does not show that it fails on none of the others.
        cut_short = self._rows_by_sign[-1] and len(self._net) < self._order.rows
        if verdict == "not_reproduced" and cut_short and self._rates.up.answer == "no_gain":
            return "no_gain", None
        return verdict, reason

    def _decision(self) -> Decision:
        rates = self._rates
        changes = RowChanges(
            rows_seen=len(self._net),
            improved=self._rows_by_sign[1],
            worsened=self._rows_by_sign[-1],
            gain=(rates.proposed - rates.baseline) / max(rates.pairs, 1),
            interval=self._interval(),
            repeated=self._seen + self._skipped > self._order.rows,
        )
        return replace(super()._decision(), rows=changes)

    def _interval(self) -> tuple[float, float]:
        """Every mean gain that no bet has ruled out, those of the verdict included."""
        low, high = self._least_gain.of(self._gains), -self._least_loss.of(self._losses)
        up, down = self._rates.up.answer, self._rates.down.answer
        effect = self._design.effect(self._case.kind)
        if up or down:
            low = max(low, _JUST if up == "gain" else -effect + _JUST if down == "no_gain" else -1)
            high = min(high, -_JUST if down == "gain" else effect - _JUST if up == "no_gain" else 1)
        # A run of luck can leave the mean so far outside what earlier pairs had ruled out.
        mean = (self._rates.proposed - self._rates.baseline) / max(self._rates.pairs, 1)
        return round(min(low, mean), 4), round(max(high, mean), 4)


def _sign(number: int) -> int:
    return max(min(number, 1), -1)
