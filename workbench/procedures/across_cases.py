"""Follows the tests that span several cases: a `cases_file` as a whole, and a broad drop."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping

from workbench.evidence import verdicts
from workbench.evidence.broad_drop import BroadDrop
from workbench.evidence.design import ArmName, CaseDesign, Decision, Design, Observation
from workbench.evidence.order import RowOrder
from workbench.store.batch_runs import BatchRuns, Run


class RowsTogether:
    """Reads a `cases_file` as a dataset: its first pass is each row's first pair, and so on."""

    def __init__(self, design: Design, group: CaseDesign, runs: BatchRuns) -> None:
        self._design, self._runs = design, runs
        self.rows = [case for case in design.cases if case.group == group.name]
        self._order = RowOrder(design.seed, len(self.rows))
        self._rule = verdicts.rule_for(design, group)
        self._observed: dict[ArmName, list[Observation]] = {arm: [] for arm in design.arms}
        self._place = 0
        self._together = self.decision = self._rule.decide(self._observed)

    @property
    def pairs_needed(self) -> int:
        """How many pairs each row must have: the passes so far, with the one that it is in."""
        passes = self._place // len(self.rows)
        ended = self._together.verdict or self.decision.verdict
        return passes if ended else passes + 1

    def update(self, decisions: Mapping[str, Decision]) -> None:
        while not self._together.verdict and (pair := self._pair_at(self._place)):
            for arm, observation in pair.items():
                self._observed[arm].append(observation)
            self._place += 1
            self._together = self._rule.decide(self._observed)
        if not self.decision.verdict:
            alone = [decisions[row.name] for row in self.rows]
            self.decision = verdicts.of_group(self._together, alone)

    def _pair_at(self, place: int) -> dict[ArmName, Observation] | None:
        row, turn = self.rows[self._order.row_at(place)], place // len(self.rows)
        observed = {arm: self._runs.observed(row, arm) for arm in self._design.arms}
        if all(len(each) > turn for each in observed.values()):
            return {arm: each[turn] for arm, each in observed.items()}
        return None


class GuardsTogether:
    """Feeds the pairs of all regression cases to one test, in the order in which they started."""

    def __init__(self, design: Design) -> None:
        self._arms, self._test = design.arms, BroadDrop(design)
        self._guards: dict[str, list[str]] = defaultdict(list)  # Their names, by input.
        for case in guards_tested_together(design):
            self._guards[case.input].append(case.name)
        self._waiting: deque[Run] = deque()
        self._newest = 0
        self._unpaired: dict[tuple[str, ArmName], deque[Run]] = defaultdict(deque)

    @property
    def found(self) -> bool:
        return self._test.found

    def take_in(self, changed: Iterable[Run]) -> None:
        for run in changed:
            if run.id > self._newest and run.input in self._guards:
                self._waiting.append(run)
                self._newest = run.id
        while self._waiting and self._has_ended(self._waiting[0]):
            if (run := self._waiting.popleft()).is_evidence:
                self._pair(run)

    def _has_ended(self, run: Run) -> bool:
        return not run.is_evidence or all(map(run.observation, self._guards[run.input]))

    def _pair(self, run: Run) -> None:
        self._unpaired[run.input, run.arm].append(run)
        queues = [self._unpaired[run.input, arm] for arm in self._arms]
        if all(queues):
            before, after = (queue.popleft() for queue in queues)
            graded = [
                (before.observation(x), after.observation(x)) for x in self._guards[run.input]
            ]
            self._test.add([(old, new) for old, new in graded if old and new])


def guards_tested_together(design: Design) -> list[CaseDesign]:
    """The regression cases that no test of their rows covers, if there are several."""
    if not design.contrast or design.fixed_size:
        return []
    grouped = {group.name for group in design.groups}
    guards = [
        case
        for case in design.cases
        if case.kind == "regression" and not case.bets and case.group not in grouped
    ]
    return guards if len({case.input for case in guards}) > 1 else []
