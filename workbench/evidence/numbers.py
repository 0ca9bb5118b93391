"""The `sequential` rule for a case with a `metric`, on one input or on a dataset."""

import statistics
from dataclasses import replace

from workbench.evidence.dataset import PairedRows
from workbench.evidence.design import (
    CaseDesign,
    Contrast,
    Decision,
    Design,
    Measured,
    Observation,
    Verdict,
)


class PairedNumbers(PairedRows):
    """Makes the same bets as on a dataset's passes, with the metric's scale."""

    def __init__(self, design: Design, case: CaseDesign, arms: Contrast) -> None:
        super().__init__(design, case, arms)
        self._totals, self._passes = dict.fromkeys(arms, 0.0), dict.fromkeys(arms, 0)

    def _rate(self, baseline: Observation, proposed: Observation) -> None:
        super()._rate(baseline, proposed)
        if not (baseline.dropped or proposed.dropped):
            for arm, run in zip(self._arms, (baseline, proposed), strict=True):
                self._totals[arm] += run.value or 0.0
                self._passes[arm] += int(run.outcome == "pass")

    @property
    def _pairs_left(self) -> int:
        if self._case.rows:
            return super()._pairs_left
        return 2 * self._design.runs - self._seen  # On one input, a dropped run is replaced.

    def _typical_gain(self) -> float:
        if self._scale.best is None and self._gains:
            return statistics.median(self._gains)
        return super()._typical_gain()

    def _decision(self) -> Decision:
        decision, pairs = super()._decision(), len(self._gains)
        assert decision.rows
        means = {arm: total / max(pairs, 1) for arm, total in self._totals.items()}
        measured = Measured(pairs, means, decision.rows.gain, decision.rows.interval)
        return replace(
            decision,
            counts={arm: (passes, pairs) for arm, passes in self._passes.items()},
            rows=decision.rows if self._case.rows else None,
            measured=measured if pairs else None,
        )


def totals_disagree(verdict: Verdict | None, measured: Measured, effect: float) -> bool:
    """Whether the arms' totals point away from a verdict on the typical run of a saving."""
    before, after = measured.means.values()
    saved, lost = after <= before * (1 - effect), after >= before * (1 + effect)
    disagrees: dict[Verdict | None, bool] = {
        "better": after >= before,
        "worse": after <= before,
        "no_gain": saved,
        "held": lost,
        "same": saved or lost,
    }
    return after != before and disagrees.get(verdict, False)
