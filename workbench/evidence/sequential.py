"""The `sequential` rule on one input: it walks the runs in order, and stops at its verdict."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from workbench.evidence.betting import Bettor
from workbench.evidence.decisions import Decision, Observation, Observed, StoppingRule
from workbench.evidence.design import CaseDesign, Contrast, Design, Kind
from workbench.evidence.figures import clean_runs_needed
from workbench.evidence.gain_tests import PATIENCE, ExactTest, GainTest
from workbench.evidence.scales import Scale
from workbench.evidence.two_arms import TwoArms

if TYPE_CHECKING:
    from workbench.evidence.boundary import Boundary


def boundary_for(design: Design, kind: Kind) -> "Boundary":
    """The exact rule for one kind of case. It is slow to build, and then cached."""
    from workbench.evidence.boundary import build  # NumPy is slow to import.

    return build(design.runs, design.alpha_for(kind), design.beta_for(kind), design.effect(kind))


class Repeats(TwoArms):
    """Two arms on one input. Its runs are all alike, so a dropped one is replaced by the next."""

    def __init__(self, design: Design, case: CaseDesign, arms: Contrast) -> None:
        self._boundary = boundary_for(design, case.kind) if design.is_exact(case) else None
        super().__init__(design, case, arms)
        self._passes: tuple[list[bool], list[bool]] = ([], [])  # Of each arm's graded runs.

    def _test(self, scale: Scale, margin: float, retest: Bettor | None = None) -> GainTest:
        if self._boundary:
            return ExactTest(self._boundary, retest)
        return super()._test(scale, margin, retest)

    def _rate(self, baseline: Observation, proposed: Observation) -> None:
        for passes, run in zip(self._passes, (baseline, proposed), strict=True):
            if not run.dropped:
                passes.append(run.outcome == "pass")
        rates = self._rates
        if rates.open and min(map(len, self._passes)) > rates.pairs:
            rates.add(self._passes[0][rates.pairs], self._passes[1][rates.pairs])

    @property
    def _pairs_left(self) -> int:
        return 2 * self._design.runs - self._seen


@dataclass(frozen=True)
class OneArm(StoppingRule):
    """Tests the claim that one setup triggers the defect: it stops at the first failure."""

    design: Design

    def decide(self, observed: Observed) -> Decision:
        design, (arm,) = self.design, self.design.arms
        needed = clean_runs_needed(design.min_effect, design.alpha)
        enough = min(needed, design.runs)
        seen = skipped = clean = 0
        for run in observed[arm]:
            if run.outcome == "error":
                skipped += 1
                continue
            seen += 1
            if run.outcome == "fail":
                return Decision(
                    "reproduced", None, {arm: (clean, clean + 1)}, seen, skipped=skipped
                )
            if run.outcome == "pass":
                clean += 1
            so_far = Decision(None, None, {arm: (clean, clean)}, seen, skipped=skipped)
            if clean == enough:
                return replace(so_far, verdict="not_reproduced" if clean == needed else "unclear")
            if seen == 2 * design.runs or (seen >= PATIENCE and not clean):
                return replace(so_far, verdict="unclear", reason="few_graded")
        return Decision(
            None, None, {arm: (clean, clean)}, seen, 1, enough - clean, skipped=skipped, likely=1
        )
