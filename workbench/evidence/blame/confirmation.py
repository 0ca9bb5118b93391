"""Tests an explanation on runs that had no part in choosing it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from workbench.evidence import verdicts
from workbench.evidence.blame.suspicion import Explanation, Mix
from workbench.evidence.decisions import Decision, Observation
from workbench.evidence.design import BASELINE, PROPOSED, ArmName, CaseDesign, Design, Kind, Outcome

# Decides whether the second series of runs passes more often than the first. It may remember what
# it has seen, so it serves one pair of growing series.
Test = Callable[[Sequence[Outcome], Sequence[Outcome]], Decision]


@dataclass(frozen=True)
class MixComparison:
    """A mix without the suspected pieces against one with them, and the runs looked at."""

    without: Mix
    with_: Mix
    decision: Decision
    outcomes: tuple[Counter[Outcome], Counter[Outcome]]


class OutcomesByMix(defaultdict[Mix, list[Outcome]]):
    """The outcomes of each mix's runs, in starting order."""

    def __init__(self) -> None:
        super().__init__(list)

    def contrast(self, test: Test, without: Mix, with_: Mix, up: bool) -> MixComparison:
        """Tests one mix against another. With `up`, the claim is that `with_` passes more."""
        lower, higher = (without, with_) if up else (with_, without)
        decision = test(self[lower], self[higher])
        looked = decision.seen + decision.skipped
        looked_at = (Counter(self[without][:looked]), Counter(self[with_][:looked]))
        return MixComparison(without, with_, decision, looked_at)


class Confirmation:
    """Tests one explanation on fresh runs, as contrasts that must all show the effect.

    Each piece has a contrast in which nothing else differs. So a piece with no effect is named no
    more often than one test errs.
    """

    def __init__(self, explanation: Explanation, rest: Mix, new_test: Callable[[], Test]) -> None:
        """`rest` are the other pieces that its runs all have."""
        self.explanation, self.runs = explanation, OutcomesByMix()
        singles = [rest | {piece} for piece in explanation.pieces]
        whole = rest.union(explanation.pieces)
        self._pairs = [(rest, whole)]
        if explanation.relation == "either":
            self._pairs = [(rest, single) for single in singles]
        elif explanation.relation == "together":
            self._pairs += [(single, whole) for single in singles]
        self._tests = {pair: new_test() for pair in self._pairs}
        self.contrasts = self._contrasts()

    def add(self, mix: Mix, outcome: Outcome) -> None:
        """Takes in one run's outcome."""
        self.runs[mix].append(outcome)
        self.contrasts = self._contrasts()

    @property
    def mixes(self) -> set[Mix]:
        return {mix for pair in self._pairs for mix in pair}

    @property
    def needed(self) -> int:
        """The fewest runs of each mix, in all, that could settle it."""
        decisions = (each.decision for each in self.contrasts if not each.decision.verdict)
        return max(each.seen + each.skipped + max(each.soonest, 1) for each in decisions)

    @property
    def passed(self) -> bool:
        return all(each.decision.verdict == "better" for each in self.contrasts)

    @property
    def failed(self) -> bool:
        return any(each.decision.verdict not in (None, "better") for each in self.contrasts)

    def _contrasts(self) -> list[MixComparison]:
        helps = self.explanation.helps
        return [self.runs.contrast(test, *pair, helps) for pair, test in self._tests.items()]


def sequential_test(design: Design, kind: Kind) -> Test:
    """The rule that gives any two arms their verdict."""
    case = replace(case_in(design), kind=kind)
    # The design must list the case by this kind, since rules share `alpha` among those of a kind.
    design = replace(design, arms=(BASELINE, PROPOSED), cases=(case,))
    rule = verdicts.rule_for(design, case)
    observed: dict[ArmName, list[Observation]] = {arm: [] for arm in design.arms}

    def test(*series: Sequence[Outcome]) -> Decision:
        for seen, outcomes in zip(observed.values(), series, strict=True):
            # An edit that leaves nothing to grade has broken something, so that is no pass.
            seen += [Observation("fail" if x == "no_signal" else x) for x in outcomes[len(seen) :]]
        return rule.decide(observed)

    return test


def case_in(design: Design) -> CaseDesign:
    """The case that is searched on, with no effect of its own: the design has that.

    A search says which difference it ruled out, so it needs none of a hypothesis's safeguards.
    """
    return replace(design.cases[0], effect=None, rules_out_halving=False, drop_in_passes=None)
