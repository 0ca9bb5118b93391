"""The `sequential` rule: walks one case's runs in starting order, and stops at its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from workbench.evidence.design import (
    ArmName,
    CaseDesign,
    Contrast,
    Decision,
    Design,
    Kind,
    Observation,
    Observed,
    Outcome,
    Reason,
    StoppingRule,
    Verdict,
)
from workbench.evidence.figures import clean_runs_needed

if TYPE_CHECKING:
    from workbench.evidence.boundary import Answer, Boundary

# After this many runs per arm with nothing to grade, or with a guard whose baseline has not
# passed, more of the same is a waste of money.
PATIENCE = 10


def boundary_for(design: Design, kind: Kind) -> "Boundary":
    from workbench.evidence.boundary import build  # NumPy is slow to import.

    return build(design.runs, design.alpha_for(kind), design.beta_for(kind), design.effect(kind))


@dataclass
class _Test:
    """Asks whether the second of two series succeeds more often. Its first answer stands."""

    boundary: "Boundary"
    pairs: int = 0
    first: int = 0
    second: int = 0
    answer: "Answer | None" = None

    @property
    def open(self) -> bool:
        return self.answer is None and self.pairs < self.boundary.pairs

    @property
    def soonest(self) -> int:
        return self.boundary.soonest(self.pairs, self.first, self.second) if self.open else 0

    def add(self, first: bool, second: bool) -> None:
        if self.open:
            self.pairs += 1
            self.first += first
            self.second += second
            self.answer = self.boundary.answer(self.pairs, self.first, self.second)


class _Comparison:
    """The pass rates of two arms, pair by pair."""

    def __init__(self, kind: Kind, boundary: "Boundary") -> None:
        self.kind = kind
        self.up, self.down = _Test(boundary), _Test(boundary)
        self.tests = {"target": [self.up], "regression": [self.down]}.get(
            kind, [self.up, self.down]
        )
        self.pairs = self.baseline = self.proposed = 0
        self._patience = min(PATIENCE, boundary.pairs)

    @property
    def open(self) -> bool:
        gained = any(test.answer == "gain" for test in self.tests)
        # A baseline that merely began badly must not be taken for one that never passes.
        unproven = self.kind == "regression" and not self.baseline and self.pairs < self._patience
        return not gained and (unproven or any(test.open for test in self.tests))

    def add(self, baseline: bool, proposed: bool) -> None:
        self.pairs += 1
        self.baseline += baseline
        self.proposed += proposed
        self.up.add(baseline, proposed)
        self.down.add(proposed, baseline)

    def verdict(self) -> tuple[Verdict, Reason | None]:
        if self.up.answer == "gain" and self.kind != "regression":
            return "better", None
        if self.down.answer == "gain" and self.kind != "target":
            return "worse", None
        ruled_out = all(test.answer == "no_gain" for test in self.tests)
        if self.kind == "compare":
            return "same" if ruled_out else "unclear", None
        if self.kind == "regression":
            if not self.baseline:
                return "unclear", "guards_nothing"
            return "held" if ruled_out else "unclear", None
        if self.baseline == self.pairs:
            return "not_reproduced", None
        if ruled_out and self.proposed == self.pairs:
            return "unclear", "rare_defect"
        return "no_gain" if ruled_out else "unclear", None


@dataclass(frozen=True)
class TwoArms(StoppingRule):
    """Compares two arms on one input, pair by pair."""

    design: Design
    case: CaseDesign
    arms: Contrast

    def prepare(self) -> None:
        boundary_for(self.design, self.case.kind)

    def decide(self, observed: Observed) -> Decision:
        return two_arms(self.design, self.case.kind, {arm: observed[arm] for arm in self.arms})


def two_arms(design: Design, kind: Kind, observed: Observed) -> Decision:
    """Walks the runs of two arms, the baseline's first, until they give a verdict."""
    baseline, proposed = observed
    boundary = boundary_for(design, kind)
    rates = _Comparison(kind, boundary)
    # A second test, on empty replies: dropping them from the pass rate must not help an arm.
    silence = _Test(boundary)
    graded: tuple[list[bool], list[bool]] = ([], [])
    steps = zip(_usable(observed[baseline]), _usable(observed[proposed]), strict=False)
    seen, most = 0, 2 * design.runs

    def decision(verdict: Verdict | None = None, reason: Reason | None = None) -> Decision:
        counts: dict[ArmName, tuple[int, int]] = {
            baseline: (rates.baseline, rates.pairs),
            proposed: (rates.proposed, rates.pairs),
        }
        return Decision(verdict, reason, counts, seen)

    for seen, step in enumerate(islice(steps, most), 1):
        silence.add(step[0] == "no_signal", step[1] == "no_signal")
        for passes, outcome in zip(graded, step, strict=True):
            if outcome != "no_signal":
                passes.append(outcome == "pass")
        if rates.open and min(map(len, graded)) > rates.pairs:
            rates.add(graded[0][rates.pairs], graded[1][rates.pairs])
        suspect = silence.open and silence.second > silence.first
        if silence.answer == "gain":
            return decision("worse", "silent")
        if not rates.open and not (suspect and rates.verdict()[0] in ("better", "held", "same")):
            return decision(*rates.verdict())
        if seen == most or (seen >= PATIENCE and not rates.pairs and not suspect):
            return decision("unclear", "few_graded")
    waiting = [test for test in rates.tests if test.open] if rates.open else [silence]
    room = min(design.runs - (rates if rates.open else silence).pairs, most - seen)
    return replace(decision(), soonest=min((t.soonest for t in waiting), default=1), room=room)


@dataclass(frozen=True)
class OneArm(StoppingRule):
    """Tests the claim that one setup triggers the defect: it stops at the first failure."""

    design: Design

    def decide(self, observed: Observed) -> Decision:
        design, (arm,) = self.design, self.design.arms
        needed = clean_runs_needed(design.min_effect, design.alpha)
        enough = min(needed, design.runs)
        seen = clean = 0
        for seen, outcome in enumerate(_usable(observed[arm]), 1):
            if outcome == "fail":
                return Decision("reproduced", None, {arm: (clean, clean + 1)}, seen)
            if outcome == "pass":
                clean += 1
            if clean == enough:
                verdict: Verdict = "not_reproduced" if clean == needed else "unclear"
                return Decision(verdict, None, {arm: (clean, clean)}, seen)
            if seen == 2 * design.runs or (seen >= PATIENCE and not clean):
                return Decision("unclear", "few_graded", {arm: (clean, clean)}, seen)
        return Decision(None, None, {arm: (clean, clean)}, seen, 1, enough - clean)


def _usable(observed: Sequence[Observation]) -> list[Outcome]:
    return [each.outcome for each in observed if each.outcome != "error"]
