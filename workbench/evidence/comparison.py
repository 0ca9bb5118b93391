"""Turns the answers of one or two gain tests into the verdict for a kind of case."""

from workbench.evidence.design import Kind, Reason, Verdict
from workbench.evidence.gain_tests import GainTest
from workbench.evidence.scales import Scale

# After this many runs per arm with nothing to grade, or with a guard whose baseline has not
# passed, more of the same is a waste of money.
PATIENCE = 10


class PairedLevels:
    """The levels of two arms, pair by pair."""

    def __init__(
        self, kind: Kind, scale: Scale, up: GainTest, down: GainTest, clean_pairs: int = 0
    ) -> None:
        """`up` asks whether the proposed arm does better, and `down` whether the baseline does.

        A target's baseline is not called clean before it has passed `clean_pairs` runs.
        """
        self.kind, self.up, self.down = kind, up, down
        self.tests = {"target": [up], "regression": [down], "compare": [up, down]}[kind]
        self.pairs = 0
        self.baseline = self.proposed = 0.0  # The sums of their levels, such as their passes.
        self._best = scale.best
        self._clean_pairs = clean_pairs
        self._patience = min(PATIENCE, up.most_pairs)

    @property
    def soonest(self) -> int:
        return min((test.soonest for test in self.tests if test.open), default=1)

    @property
    def likely(self) -> int:
        return min((test.likely for test in self.tests if test.open), default=1)

    @property
    def open(self) -> bool:
        if self.up.answer == "gain" or self.down.answer == "gain":
            return False
        for test in self.tests:
            if test.open:
                return True
        # A baseline that merely began badly must not be taken for one that never passes.
        unproven = self.kind == "regression" and self._never_passed and self.pairs < self._patience
        may_yet_fail = self._clean_too_briefly and self.pairs < self.up.most_pairs
        return unproven or may_yet_fail

    @property
    def _clean_too_briefly(self) -> bool:
        clean = self.kind == "target" and self._is_perfect(self.baseline)
        return clean and self.pairs < self._clean_pairs

    @property
    def _never_passed(self) -> bool:
        return self._best is not None and not self.baseline

    def _is_perfect(self, levels: float) -> bool:
        return self._best is not None and levels == self.pairs * self._best

    def add(self, baseline: float, proposed: float) -> None:
        self.pairs += 1
        self.baseline += baseline
        self.proposed += proposed
        if self.kind != "regression":
            self.up.add(baseline, proposed)
        if self.kind != "target":
            self.down.add(proposed, baseline)

    def verdict(self) -> tuple[Verdict, Reason | None]:
        if self.up.answer == "gain":
            return "better", None
        if self.down.answer == "gain":
            return "worse", None
        ruled_out = all(test.answer == "no_gain" for test in self.tests)
        if self.kind == "compare":
            return "same" if ruled_out else "unclear", None
        if self.kind == "regression":
            if self._never_passed:
                return "unclear", "guards_nothing"
            return "held" if ruled_out else "unclear", None
        if self._clean_too_briefly:
            return "unclear", "too_few_clean"
        if self._is_perfect(self.baseline):
            return "not_reproduced", None
        if ruled_out and self._is_perfect(self.proposed):
            return "unclear", "rare_defect"
        return "no_gain" if ruled_out else "unclear", None
