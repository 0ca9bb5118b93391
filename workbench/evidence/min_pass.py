"""The rules for `min_pass`: whether one arm passes at least that share of its runs.

A run with no grade counts as a failure against `met`, and as a pass against `missed`. So does a
pass on a row that a prompt holds: people paste their failures, so leaving those out would flatter
the rest. If a few inputs fill the file, `met` must also hold with each counted once.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from workbench.evidence.decisions import Decision, Observed, Reason, StoppingRule
from workbench.evidence.design import CaseDesign, Design, Outcome
from workbench.evidence.figures import clean_runs_needed
from workbench.evidence.gain_tests import PATIENCE
from workbench.evidence.order import order_of
from workbench.evidence.weightings import evened

# The most of `alpha` that goes to an arm which never fails. The rest is for one that does.
_SHARE_IF_CLEAN = 0.95
# The rates that are bet on, as multiples of the odds of a failure at `min_pass`.
_ABOVE, _BELOW = (0.12, 0.27, 0.47, 0.7), (1.7, 3.0, 8.0, 50.0)
# By default there is room for this many times the runs that a perfect arm takes, in hundreds.
_ROOM, _LEAST_ROOM = 14, 400


@dataclass(frozen=True)
class PassMark:
    """Says what counts of runs show about a rate. Its error rates hold whenever the runs stop.

    Each bet's wealth is a mean of likelihood ratios, to which Ville's inequality applies.
    """

    rate: float
    false_met: float
    false_missed: float

    @classmethod
    def of(cls, design: Design, case: CaseDesign) -> "PassMark":
        """A case's mark. One false `missed` fails the batch, so the cases share that risk.

        A batch passes only if every case is met, so each gets the whole risk of a false `met`.
        """
        assert case.min_pass
        return cls(case.min_pass, design.alpha, design.alpha / max(design.with_min_pass, 1))

    @property
    def clean_runs(self) -> int:
        """How many runs an arm that never fails takes to meet it."""
        return clean_runs_needed(1 - self.rate, _SHARE_IF_CLEAN * self.false_met)

    @property
    def usual_room(self) -> int:
        """Runs that are nearly always enough for an arm with a third of the failures allowed."""
        return max(round(_ROOM * self.clean_runs, -2), _LEAST_ROOM)

    def is_met(self, passes: float, fails: float) -> bool:
        if not fails:
            return passes >= self.clean_runs
        left = self.false_met - self.rate**self.clean_runs
        return self._log_wealth(_ABOVE, passes, fails) >= -math.log(left)

    def is_missed(self, passes: float, fails: float) -> bool:
        return self._log_wealth(_BELOW, passes, fails) >= -math.log(self.false_missed)

    def expected_runs(self, rate: float, most: int) -> float:
        """Roughly how many runs an arm with this true rate takes."""

        def decides(runs: int) -> bool:
            counts = runs * rate, runs * (1 - rate)
            return self.is_met(*counts) or self.is_missed(*counts)

        clean = rate**self.clean_runs
        otherwise = bisect_left(range(most), True, key=decides)
        return clean * min(self.clean_runs, most) + (1 - clean) * otherwise

    def _log_wealth(self, multiples: Sequence[float], passes: float, fails: float) -> float:
        logs = [
            fails * math.log(x) - (passes + fails) * math.log(self.rate + x * (1 - self.rate))
            for x in multiples
        ]
        top = max(logs)
        return top + math.log(sum(math.exp(each - top) for each in logs) / len(logs))


def as_measurement(design: Design, cases: Sequence[CaseDesign]) -> Design:
    """A comparison's proposed arm by itself, with these cases' required rates to check."""
    alone = (replace(x, min_pass=x.required_rate, pairs=design.most_pairs(x)) for x in cases)
    return Design("measure", design.arms[-1:], tuple(alone), alpha=design.alpha, seed=design.seed)


class UntilMetOrMissed(StoppingRule):
    """Walks the runs in order, on one input or through a dataset, and stops at its verdict."""

    def __init__(self, design: Design, case: CaseDesign) -> None:
        (self._arm,), self._most = design.arms, design.runs_for(case)
        self._mark = PassMark.of(design, case)
        self._outcomes: Counter[Outcome] = Counter()
        self._ending: Decision | None = None
        self._order, self._pasted = order_of(design, case), case.pasted
        self._copied = 0  # Passes on rows that a prompt holds.
        self._weights = evened(case.units_run)
        self._weighed = {True: 0.0, False: 0.0}  # The weight of the passes, and of all other runs.

    def decide(self, observed: Observed) -> Decision:
        for run in observed[self._arm][self._outcomes.total() :]:
            if self._ending:
                break
            outcome = self._counted(run.outcome)
            self._outcomes[outcome] += 1
            self._ending = self._end(outcome)
        passes, fails = self._outcomes["pass"], self._outcomes["fail"]
        counts, seen = {self._arm: (passes, passes + fails)}, self._outcomes.total()
        return replace(self._ending or self._open(), counts=counts, seen=seen)

    def _counted(self, outcome: Outcome) -> Outcome:
        """What the next run counts as. It is also added to the weighted counts."""
        if not (self._pasted or self._weights):
            return outcome
        row = self._order.row_at(self._outcomes.total())
        if outcome == "pass" and row in self._pasted:
            self._copied, outcome = self._copied + 1, "no_signal"
        if self._weights:
            self._weighed[outcome == "pass"] += self._weights[row]
        return outcome

    @property
    def _held_down_by(self) -> Reason:
        ungraded = self._outcomes["no_signal"] + self._outcomes["error"]
        return "pasted" if 2 * self._copied > ungraded else "dropped"

    def _end(self, last: Outcome) -> Decision | None:
        mark, seen = self._mark, self._outcomes.total()
        passes, fails = self._outcomes["pass"], self._outcomes["fail"]
        if mark.is_met(passes, seen - passes):
            if not self._weights or mark.is_met(*self._weighed.values()):
                return Decision("met")
            if seen == self._most or mark.is_missed(*self._weighed.values()):
                return Decision("unclear", "copies")
        if mark.is_missed(seen - fails, fails):
            return Decision("missed")
        # The graded runs look good enough, and the others hold the rate down.
        held_down = passes >= mark.rate * (passes + fails) and passes < mark.rate * seen
        if seen == self._most:
            return Decision("unclear", self._held_down_by if held_down else None)
        # Errors may be an outage, at which the batch stops. Once resumed, it may make up for them.
        in_reach = mark.is_met(passes + self._most - seen, seen - passes)
        gives_up = last == "no_signal" or (last != "error" and not in_reach)
        if gives_up and held_down and seen >= PATIENCE and mark.is_missed(passes, seen - passes):
            return Decision("unclear", self._held_down_by)
        return None

    def _open(self) -> Decision:
        mark, seen = self._mark, self._outcomes.total()
        passes, fails, room = self._outcomes["pass"], self._outcomes["fail"], self._most - seen
        more = range(room)
        to_meet = bisect_left(more, True, key=lambda n: mark.is_met(passes + n, seen - passes))
        to_miss = bisect_left(more, True, key=lambda n: mark.is_missed(seen - fails, fails + n))
        # The longer it has gone without a verdict, the less likely a string of failures is.
        likely = min(to_meet, max(to_miss, seen // 2))
        # One more run than is likely is always started.
        return Decision(soonest=max(min(to_meet, to_miss), 1), room=room, likely=max(likely - 1, 0))


class EveryReply(StoppingRule):
    """For a fixed set of replies, whose rate is known once every row has been graded."""

    def __init__(self, design: Design, case: CaseDesign) -> None:
        (self._arm,), self._rows = design.arms, len(case.rows_run)
        self._rate = Fraction(str(case.min_pass))

    def decide(self, observed: Observed) -> Decision:
        runs = observed[self._arm][: self._rows]
        if left := self._rows - len(runs):
            return Decision(seen=len(runs), soonest=left, room=left, likely=left)
        total = Counter(run.outcome for run in runs)
        counts = {self._arm: (total["pass"], total["pass"] + total["fail"])}
        if Fraction(total["pass"], len(runs)) >= self._rate:
            return Decision("met", None, counts, len(runs))
        if 1 - Fraction(total["fail"], len(runs)) < self._rate:
            return Decision("missed", None, counts, len(runs))
        return Decision("unclear", "dropped", counts, len(runs))
