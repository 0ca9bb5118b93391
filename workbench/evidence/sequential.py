"""The `sequential` rule: walks one case's runs in starting order, and stops at its verdict."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from workbench.evidence import retests
from workbench.evidence.betting import Bettor
from workbench.evidence.design import (
    CaseDesign,
    Contrast,
    Decision,
    Design,
    Kind,
    Observation,
    Observed,
    Reason,
    StoppingRule,
    Verdict,
)
from workbench.evidence.dropped import FOR_PROPOSED, Drops, is_outage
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

    @property
    def leans_to_gain(self) -> bool:
        return self.open and self.second > self.first

    def add(self, first: bool, second: bool) -> None:
        if self.open:
            self.pairs += 1
            self.first += int(first)
            self.second += int(second)
            self.answer = self._answer(int(second) - int(first))

    def _answer(self, difference: int) -> "Answer | None":
        return self.boundary.answer(self.pairs, self.first, self.second)


@dataclass(kw_only=True)
class _Retest(_Test):
    """The same question asked again. Only the wealth that all retests share can show a gain."""

    bettor: Bettor

    def _answer(self, difference: int) -> "Answer | None":
        self.bettor.add(difference)
        if self.bettor.won:
            return "gain"
        return "no_gain" if super()._answer(difference) == "no_gain" else None


class _Comparison:
    """The pass rates of two arms, pair by pair."""

    def __init__(self, kind: Kind, boundary: "Boundary", retest: Bettor | None = None) -> None:
        self.kind = kind
        self.up = _Retest(boundary, bettor=retest) if retest else _Test(boundary)
        self.down = _Test(boundary)
        tests = {"target": [self.up], "regression": [self.down], "compare": [self.up, self.down]}
        self.tests = tests[kind]
        self.pairs = self.baseline = self.proposed = 0
        self._patience = min(PATIENCE, boundary.pairs)

    @property
    def soonest(self) -> int:
        return min((test.soonest for test in self.tests if test.open), default=1)

    @property
    def open(self) -> bool:
        gained = any(test.answer == "gain" for test in self.tests)
        # A baseline that merely began badly must not be taken for one that never passes.
        unproven = self.kind == "regression" and not self.baseline and self.pairs < self._patience
        return not gained and (unproven or any(test.open for test in self.tests))

    def add(self, baseline: bool, proposed: bool) -> None:
        self.pairs += 1
        self.baseline += int(baseline)
        self.proposed += int(proposed)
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
        return two_arms(self.design, self.case, {arm: observed[arm] for arm in self.arms})


def two_arms(design: Design, case: CaseDesign, observed: Observed) -> Decision:
    """Walks the runs of two arms, the baseline's first, until they give a verdict."""
    walk = _Walk(design, case)
    for baseline, proposed in zip(*observed.values(), strict=False):
        walk.add(baseline, proposed)
        if ending := walk.ending():
            return walk.decision(Contrast(*observed), *ending)
    waiting = walk.decision(Contrast(*observed))
    return replace(waiting, soonest=walk.soonest, room=walk.room)


class _Walk:
    """One case's pairs of runs so far, and the tests that they feed."""

    def __init__(self, design: Design, case: CaseDesign) -> None:
        boundary = boundary_for(design, case.kind)
        self._case, self._runs = case, design.runs
        self._retest = None if case.carried is None else retests.bettor_for_gain(design, case)
        self._rates = _Comparison(case.kind, boundary, self._retest)
        # These take every dropped run as a failure. The first checks that a change was ruled
        # out, and the others that one was shown.
        self._strict = _Comparison(case.kind, boundary)
        self._leads: dict[Verdict, Bettor] = {
            "better": Bettor(1 / design.alpha_for(case.kind), design.effect(case.kind)),
            "worse": Bettor(1 / design.alpha_for(case.kind), design.effect(case.kind)),
        }
        self._silence, self._errors = _Test(boundary), _Test(boundary)
        self._drops = Drops()
        self._passes: tuple[list[bool], list[bool]] = ([], [])  # Of each arm's graded runs.
        self._seen = self._skipped = 0

    def add(self, baseline: Observation, proposed: Observation) -> None:
        if is_outage(baseline, proposed):
            self._skipped += 1
            return
        self._seen += 1
        self._drops.add(baseline, proposed)
        self._silence.add(baseline.outcome == "no_signal", proposed.outcome == "no_signal")
        self._errors.add(baseline.outcome == "error", proposed.outcome == "error")
        if self._strict.open and not (baseline.dropped and proposed.dropped):
            self._strict.add(baseline.outcome == "pass", proposed.outcome == "pass")
        lead = int(proposed.outcome == "pass") - int(baseline.outcome == "pass")
        self._leads["better"].add(lead)
        self._leads["worse"].add(-lead)
        for passes, run in zip(self._passes, (baseline, proposed), strict=True):
            if not run.dropped:
                passes.append(run.outcome == "pass")
        rates = self._rates
        if rates.open and min(map(len, self._passes)) > rates.pairs:
            rates.add(self._passes[0][rates.pairs], self._passes[1][rates.pairs])

    def ending(self) -> tuple[Verdict, Reason | None] | None:
        if self._silence.answer == "gain":
            return "worse", "silent"
        out_of_pairs = self._seen == 2 * self._runs
        if self._rates.open:
            rising = self._silence.leans_to_gain or self._errors.leans_to_gain
            nothing_graded = self._seen >= PATIENCE and not self._rates.pairs and not rising
            return ("unclear", "few_graded") if out_of_pairs or nothing_graded else None
        verdict, reason = self._rates.verdict()
        if verdict == "unclear" and self._retest and not reason:
            return verdict, "retest"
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

    def decision(
        self, arms: Contrast, verdict: Verdict | None = None, reason: Reason | None = None
    ) -> Decision:
        rates = self._rates
        counts = {
            arms.baseline: (rates.baseline, rates.pairs),
            arms.proposed: (rates.proposed, rates.pairs),
        }
        wealth = retests.own_wealth(self._case, self._retest)
        return Decision(verdict, reason, counts, self._seen, skipped=self._skipped, wealth=wealth)

    @property
    def soonest(self) -> int:
        return self._rates.soonest

    @property
    def room(self) -> int:
        left = 2 * self._runs - self._seen
        return min(self._runs - self._rates.pairs, left) if self._rates.open else left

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
        return Decision(None, None, {arm: (clean, clean)}, seen, 1, enough - clean, skipped=skipped)
