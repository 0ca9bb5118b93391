"""Follows the tests that span several cases: a `cases_file` as a whole, and the guards together."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from workbench.evidence import retests, verdicts
from workbench.evidence.broad_drop import BroadDrop, NoMeanDrop
from workbench.evidence.decisions import Decision, Observation, Reason
from workbench.evidence.design import ArmName, CaseDesign, Design, Metric, weightings_of
from workbench.evidence.order import RowOrder, order_of
from workbench.evidence.two_arms import Drops
from workbench.evidence.ungraded import MoreUngraded
from workbench.store.batch_runs import BatchRuns, Run

_OPEN = Decision()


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
                # A gain on a row that a prompt holds would offset harm to the others.
                cases = (case for case in self._guards[run.input] if not case.in_a_prompt)
                names = [case.name for case in cases if case.metric == metric]
                graded = [(before.observation(name), after.observation(name)) for name in names]
                test.add([(old, new) for old, new in graded if old and new])


class HeldTogether:
    """Keeps regression cases from holding until their pairs together rule out a mean drop.

    It reads their inputs in turn, and has them run on once a case has held by itself.
    """

    def __init__(self, design: Design, runs: BatchRuns, spare: int) -> None:
        self._arms, self._runs, self._spare = design.arms, runs, spare
        self._cases = {x.name: x for x in design.cases if x.joins_guards}
        self._sharing: dict[str, list[CaseDesign]] = defaultdict(list)  # By input.
        for case in self._cases.values():
            self._sharing[case.input].append(case)
        # An input takes a turn for each row that it has in a `cases_file`.
        self._inputs = [
            input_
            for input_, cases in self._sharing.items()
            for _ in range(max(Counter(x.group or x.name for x in cases).values()))
        ]
        self._order = RowOrder(
            design.seed, CaseDesign("", "regression", "", rows=len(self._inputs))
        )
        # A judged case has a narrower margin, which the mean must then meet.
        margins = [x.drop_in_passes for x in self._cases.values() if x.drop_in_passes]
        self._margin = min(margins, default=0)
        self._most = len(self._sharing) * max(
            (x.guard_pairs for x in self._cases.values()), default=0
        )
        self._beta = retests.beta_for_mean_drop(design, self._cases.values())
        self._ways = weightings_of([self._sharing[input_][0] for input_ in self._inputs])
        self._tests = self._new_tests()
        self._ungraded = {
            name: (MoreUngraded(design, "no_signal"), MoreUngraded(design, "error"))
            for name in self._cases
        }
        self._is_only_guard = len(guards_tested_together(design).get(None, ())) == 1
        self._worse: set[str] = set()
        self._stopped: set[str] = (
            set()
        )  # Since a broad drop was found, they are not worth more runs.
        self._alone: dict[str, Decision] = {}
        self._owed: Counter[str] = Counter()
        self._read: Counter[str] = Counter()
        self._place = self._reach = 0
        self._fell = self._one_held = False

    def _new_tests(self) -> list[NoMeanDrop]:
        """One in which every row weighs the same, and one for each other weighting."""
        return [NoMeanDrop(self._margin, self._beta, self._most) for _ in (None, *self._ways)]

    @property
    def _test(self) -> NoMeanDrop:
        """The first that has not yet won, if any."""
        return next((test for test in self._tests if not test.won), self._tests[0])

    @property
    def _is_over(self) -> bool:
        """Whether further pairs are of no use, as when a prompt holds every row."""
        return self._place >= self._most or (self._tests[0].won and not all(self._ways))

    @property
    def state(self) -> tuple[int, ...]:
        """Changes whenever the verdict of any case may, apart from by its own runs."""
        return self._test.won, self._fell, len(self._worse), self._is_over

    @property
    def _waits(self) -> bool:
        return self._one_held and not any(self.state)

    def waits_for(self, input_: str) -> bool:
        return self._waits and input_ in self._sharing

    def have_stopped(self, names: Sequence[str]) -> bool:
        """Whether these cases get no more runs, though their own rules would go on."""
        return bool(names) and self._stopped.issuperset(names)

    @property
    def runs_left(self) -> tuple[int, int]:
        """The fewest and the most further runs, in both arms."""
        left = 2 * (self._most - self._place) if self._waits else 0
        return min(2 * self._test.likely, left), left

    def update(self, alone: Mapping[str, Decision], *, fell: bool) -> dict[str, Decision]:
        """Takes the decisions that changed, each by its own rule, and gives those that now stand.

        `fell` is whether a broad drop in passes was found.
        """
        before = self.state
        changed = {x: self._with_ungraded_runs(x, alone[x]) for x in alone if x in self._cases}
        self._alone |= changed
        self._fell = fell
        self._one_held |= any(each.verdict == "held" for each in changed.values())
        if worse := {x for x in changed if changed[x].verdict == "worse"} - self._worse:
            # The rest may still hold together, on the pairs that they have.
            self._worse |= worse
            self._tests, self._place = self._new_tests(), 0
            self._read.clear()
        while not (self._test.won or self._is_over) and self._read_next():
            self._place += 1
        names = changed if self.state == before else self._alone
        if fell:
            self._stopped.update(x for x in names if not _worth_naming(self._alone[x]))
        return {**alone, **{name: self._standing(self._cases[name]) for name in names}}

    def newly_owed(self) -> dict[str, int]:
        """The pairs that each input must have by now, where that has changed since last time."""
        reach = self._place
        if self._waits:
            reach = min(reach + self._test.likely + self._spare, self._most)
        between = range(min(reach, self._reach), max(reach, self._reach))
        inputs = [self._input_at(place) for place in between]
        for input_ in inputs:
            self._owed[input_] += 1 if reach > self._reach else -1
        self._reach = reach
        return {input_: self._owed[input_] if self._guards_on(input_) else 0 for input_ in inputs}

    def _with_ungraded_runs(self, name: str, decision: Decision) -> Decision:
        """The decision, unless the pairs run since then show more empty replies or errors."""
        if decision.verdict in (None, "worse"):
            return decision
        before, after = (self._runs.observed(self._cases[name], arm) for arm in self._arms)
        (silent, broken), pairs = self._ungraded[name], min(len(before), len(after))
        if silent.found_in(before, after, pairs):
            return replace(decision, verdict="worse", reason="silent")
        if broken.found_in(before, after, pairs):
            return replace(decision, verdict="unclear", reason="errors")
        return decision

    def _why_not_ruled_out(self, case: CaseDesign) -> Reason:
        """Blames the runs with no grade, if they keep a mean drop from being ruled out."""
        if self._tests[0].won and not self._test.won_on_graded_runs:
            return "pasted" if any(x.in_a_prompt for x in self._cases.values()) else "copies"
        drops = Drops()
        for pair in zip(*(self._runs.observed(case, arm) for arm in self._arms), strict=False):
            drops.add(*pair)
        in_the_way = self._test.won_on_graded_runs or not drops.alike
        return "dropped" if in_the_way and drops.could_explain("held") else "mean_drop"

    def _input_at(self, place: int) -> str:
        return self._inputs[self._order.row_at(place)]

    def _guards_on(self, input_: str) -> list[CaseDesign]:
        """Its cases, but for any that cannot hold, such as one whose runs all break."""
        not_worse = (x for x in self._sharing[input_] if x.name not in self._worse)
        return [x for x in not_worse if not self._alone.get(x.name, _OPEN).reason]

    def _read_next(self) -> bool:
        input_ = self._input_at(self._place)
        turn, pairs = self._read[input_], []
        for case in self._guards_on(input_):
            before, after = (self._runs.observed(case, arm) for arm in self._arms)
            if min(len(before), len(after)) <= turn:
                return False
            pairs.append((before[turn], after[turn]))
        row = self._order.row_at(self._place)
        weights = 1, *(way.get(row, 0) for way in self._ways)
        for test, weight in zip(self._tests, weights, strict=True):
            test.add(pairs, weight)
        self._read[input_] += 1
        return True

    def _standing(self, case: CaseDesign) -> Decision:
        decision = self._alone[case.name]
        if case.name in self._stopped and not decision.verdict:
            return self._after_a_fall(decision)
        if decision.verdict != "held":
            return decision
        # Once one case is worse the change has failed, and more runs of the others are a waste.
        if self._worse and not self._test.won:
            return replace(decision, verdict="unclear", reason="mean_drop")
        if not any(self.state):
            return replace(decision, verdict=None, soonest=1, room=case.guard_pairs - decision.seen)
        decision = self._with_later_pairs(case, decision)
        if self._fell and not self._worse:
            return self._after_a_fall(decision)
        if not self._test.won:
            return replace(decision, verdict="unclear", reason=self._why_not_ruled_out(case))
        return replace(decision, drop_ruled_out=self._margin)

    def _after_a_fall(self, decision: Decision) -> Decision:
        """A case's decision once a broad drop is found: `worse` only if it is the only guard."""
        if self._is_only_guard:
            return replace(decision, verdict="worse")
        return replace(decision, verdict="unclear", reason="fell_together")

    def _with_later_pairs(self, case: CaseDesign, decision: Decision) -> Decision:
        """The decision with the counts of all the pairs that it now rests on."""
        observed = {arm: self._runs.observed(case, arm) for arm in self._arms}
        pairs = min(map(len, observed.values())) if self._fell else self._read[case.input]
        if pairs <= decision.seen + decision.skipped:
            return decision
        outcomes = {arm: Counter(x.outcome for x in its[:pairs]) for arm, its in observed.items()}
        counts = {arm: (x["pass"], x["pass"] + x["fail"]) for arm, x in outcomes.items()}
        return replace(decision, counts=counts, seen=pairs - decision.skipped)


def _worth_naming(decision: Decision) -> bool:
    """Whether a case looks so broken that it should run on, once the change has failed anyway."""
    before, after = [passes for passes, _ in decision.counts.values()] or (0, 0)
    return after < max(before / 2, 2)  # One lucky pass must not clear it.


def guards_tested_together(design: Design) -> dict[Metric | None, list[CaseDesign]]:
    """By metric, the regression cases that no test of their rows covers.

    One input alone is tested only if it runs on past its own verdict.
    """
    if not design.contrast or design.fixed_size:
        return {}
    grouped = {group.name for group in design.groups}
    guards: dict[Metric | None, list[CaseDesign]] = defaultdict(list)
    for case in design.cases:
        if case.kind == "regression" and not case.rows and case.group not in grouped:
            guards[case.metric].append(case)
    return {
        metric: cases
        for metric, cases in guards.items()
        if len({x.input for x in cases}) > 1 or any(x.joins_guards for x in cases)
    }
