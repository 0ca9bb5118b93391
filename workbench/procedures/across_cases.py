"""Follows the tests that span several cases: a `cases_file` as a whole, and a broad drop."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping

from workbench.evidence import verdicts
from workbench.evidence.broad_drop import BroadDrop
from workbench.evidence.design import ArmName, CaseDesign, Decision, Design, Metric, Observation
from workbench.evidence.order import order_of
from workbench.store.batch_runs import BatchRuns, Run


class RowsTogether:
    """Reads a `cases_file` as a dataset: its first pass is each row's first pair, and so on."""

    def __init__(self, design: Design, group: CaseDesign, runs: BatchRuns, spare: int) -> None:
        """`spare` pairs may be started beyond those that the verdict will need."""
        self._design, self._group, self._runs, self._spare = design, group, runs, spare
        self._rows = [case for case in design.cases if case.group == group.name]
        self._order = order_of(design, group)
        self._rule = verdicts.rule_for(design, group)
        self._observed: dict[ArmName, list[Observation]] = {arm: [] for arm in design.arms}
        # By input, which the copies of a row share: the pairs that were read, and those asked for.
        self._read: Counter[str] = Counter()
        self._owed: Counter[str] = Counter()
        self._place = self._reach = 0
        self._together = self.decision = self._rule.decide(self._observed)

    def update(self, decisions: Mapping[str, Decision]) -> None:
        while not self._together.verdict and (pair := self._next_pair()):
            for arm, observation in pair.items():
                self._observed[arm].append(observation)
            self._read[self._row_at(self._place).input] += 1
            self._place += 1
            self._together = self._rule.decide(self._observed)
        if self._group.name in self._design.judged_only_together:
            self.decision = self._together
        elif not self.decision.verdict:
            alone = [decisions[self._rows[row].name] for row in self._group.rows_run]
            self.decision = verdicts.of_group(self._together, alone)

    def newly_owed(self) -> dict[str, int]:
        """The pairs that each input must have by now, where that has changed since last time."""
        together, reach = self._together, self._place
        if not (together.verdict or self.decision.verdict):
            reach += min(together.likely + self._spare, together.room)
        step = 1 if reach > self._reach else -1
        between = range(min(reach, self._reach), max(reach, self._reach))
        inputs = [self._row_at(place).input for place in between]
        for input_ in inputs:
            self._owed[input_] += step
        self._reach = reach
        return {input_: self._owed[input_] for input_ in inputs}

    def _row_at(self, place: int) -> CaseDesign:
        return self._rows[self._order.row_at(place)]

    def _next_pair(self) -> dict[ArmName, Observation] | None:
        row = self._row_at(self._place)
        turn = self._read[row.input]
        observed = {arm: self._runs.observed(row, arm) for arm in self._design.arms}
        if all(len(each) > turn for each in observed.values()):
            return {arm: each[turn] for arm, each in observed.items()}
        return None


class GuardsTogether:
    """Feeds the pairs of all regression cases to one test for each metric, in starting order."""

    def __init__(self, design: Design) -> None:
        self._arms, together = design.arms, guards_tested_together(design)
        self._tests = {metric: BroadDrop(design, metric, len(together)) for metric in together}
        self._guards: dict[str, list[CaseDesign]] = defaultdict(list)  # By input.
        for case in (case for cases in together.values() for case in cases):
            self._guards[case.input].append(case)
        self._waiting: deque[Run] = deque()
        self._newest = 0
        self._unpaired: dict[tuple[str, ArmName], deque[Run]] = defaultdict(deque)

    @property
    def found(self) -> bool:
        return any(test.found for test in self._tests.values())

    @property
    def metric(self) -> Metric | None:
        """What got worse, if that was found and is not passes."""
        return next((metric for metric, test in self._tests.items() if test.found), None)

    def take_in(self, changed: Iterable[Run]) -> None:
        for run in changed:
            if run.id > self._newest and run.input in self._guards:
                self._waiting.append(run)
                self._newest = run.id
        while self._waiting and self._has_ended(self._waiting[0]):
            if (run := self._waiting.popleft()).is_evidence:
                self._pair(run)

    def _has_ended(self, run: Run) -> bool:
        return not run.is_evidence or all(run.observation(x.name) for x in self._guards[run.input])

    def _pair(self, run: Run) -> None:
        self._unpaired[run.input, run.arm].append(run)
        queues = [self._unpaired[run.input, arm] for arm in self._arms]
        if all(queues):
            before, after = (queue.popleft() for queue in queues)
            for metric, test in self._tests.items():
                names = [case.name for case in self._guards[run.input] if case.metric == metric]
                graded = [(before.observation(name), after.observation(name)) for name in names]
                test.add([(old, new) for old, new in graded if old and new])


def guards_tested_together(design: Design) -> dict[Metric | None, list[CaseDesign]]:
    """By metric, the regression cases that no test of their rows covers, if there are several."""
    if not design.contrast or design.fixed_size:
        return {}
    grouped = {group.name for group in design.groups}
    guards: dict[Metric | None, list[CaseDesign]] = defaultdict(list)
    for case in design.cases:
        if case.kind == "regression" and not case.rows and case.group not in grouped:
            guards[case.metric].append(case)
    return {metric: cases for metric, cases in guards.items() if len({x.input for x in cases}) > 1}
