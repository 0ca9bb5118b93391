"""Has a case run on past a favourable verdict, for the sake of its checks and its `min_pass`.

A regression case runs on until each check has held, and any other while one leans worse. The
verdict stays as it was given, so its error rates do too.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from workbench.evidence.checks import SHARE_BESIDE_A_VERDICT, CheckTest
from workbench.evidence.decisions import Decision
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.two_arms import FOR_PROPOSED
from workbench.procedures.checks import margin_for_checks
from workbench.procedures.guarded_checks import (
    GuardedChecks,
    Pair,
    first_pass,
    gains_in,
    guarded_checks,
    pairs_of_stage,
)
from workbench.procedures.required_rates import RequiredRates
from workbench.store.batch_runs import BatchRuns

_FOR_CHECKS = "to look for harm to single checks"


class Owed(NamedTuple):
    """The pairs that an input must have by now, in one of its stages."""

    input: str
    confirms: bool
    pairs: int


class RunningOn:
    """Follows the checks of every case whose verdict favours the change."""

    def __init__(
        self,
        design: Design,
        runs: BatchRuns,
        decisions: Mapping[str, Decision],
        groups: Mapping[str, Decision],
        spare: int,
    ) -> None:
        """`spare` pairs may be started beyond those that a check will need."""
        checks: dict[str, set[str]] = defaultdict(set)  # By case, as the file has them.
        for case in design.cases:
            tallies = (runs.tally(stage, arm) for stage in case.stages for arm in design.arms)
            checks[case.group or case.name].update(x for each in tallies for x, _ in each.checks)
        checks = {name: its for name, its in checks.items() if len(its) > 1}
        # The rows of any other `cases_file` have all been run, and each counts once.
        decided = [(case, decisions[case.name]) for case in design.cases if not case.group]
        decided += [(group, groups[name]) for name, group in design.judged_only_together.items()]
        counts = {name: len(its) for name, its in checks.items()}
        guards = guarded_checks(design, runs, decisions, groups, counts)
        self._cases: list[_Checks | _Guard | _OwedToRates] = [
            _Checks(design, runs, case, decision, sum(counts.values()), spare)
            for case, decision in decided
            if case.name in checks and decision.verdict in FOR_PROPOSED and case.name not in guards
        ]
        self._cases += [_Guard(guard, spare) for guard in guards.values() if guard.held]
        self._rates = RequiredRates(design, runs, decisions)
        self._cases += [_OwedToRates(self._rates, spare)] if self._rates.cases else []
        self.inputs: set[str] = set()  # Those that are owed pairs now.

    def update(self, changed: Collection[str], *, wanted: bool) -> list[tuple[str, Owed]]:
        """Reads these inputs' new runs, and gives what each case is owed: none unless `wanted`."""
        self._rates.read_on(changed)
        due = (case for case in self._cases if case.is_due(changed))
        owed = [(case.name, each) for case in due for each in case.update(wanted=wanted)]
        self.inputs = {input_ for case in self._cases for input_ in case.waits_for}
        return owed

    @property
    def purpose(self) -> str:
        """What the cases asked for further pairs for, if any did, as part of a sentence."""
        return " and ".join(dict.fromkeys(case.purpose for case in self._cases if case.ran_on))

    @property
    def pairs_left(self) -> tuple[int, int]:
        """The fewest and the most further pairs."""
        open_ = [case for case in self._cases if case.waits_for]
        return len(open_), sum(case.room for case in open_)


class _OwedToRates:
    """Asks for the pairs that each `min_pass` needs, until all are settled or one is missed."""

    name, purpose = "", "to check `min_pass`"  # No case can have that name.

    def __init__(self, rates: RequiredRates, spare: int) -> None:
        self._rates, self._spare, self.ran_on = rates, spare, False
        self._owed: dict[tuple[str, bool], int] = {}  # By input and stage.
        self.waits_for: set[str] = set()

    @property
    def room(self) -> int:
        return sum(each.room for each in self._rates.decisions.values())

    def is_due(self, changed: Collection[str]) -> bool:
        return True

    def update(self, *, wanted: bool) -> list[Owed]:
        wanted = wanted and not self._rates.any_missed
        before, self._owed, self.waits_for = self._owed, {}, set()
        for case in self._rates.cases:
            decision, key = self._rates.decisions[case.name], (case.input, case.confirming)
            more = min(decision.likely + self._spare, decision.room) if wanted else 0
            self._owed[key] = max(self._owed.get(key, 0), decision.seen + more)
            if more:
                self.waits_for.add(case.input)
        self.ran_on |= bool(self.waits_for)
        return [Owed(*key, pairs) for key, pairs in self._owed.items() if before.get(key) != pairs]


class _Guard:
    """Asks for the pairs that a regression case needs until each of its checks has held."""

    purpose = _FOR_CHECKS

    def __init__(self, checks: GuardedChecks, spare: int) -> None:
        self.name, self._checks, self._spare = checks.name, checks, spare
        self._is_settled = self.ran_on = False
        self._owed: dict[str, int] = {}
        self.waits_for: set[str] = set()

    @property
    def room(self) -> int:
        return len(self._checks.schedule) - self._checks.tests.pairs

    def is_due(self, changed: Collection[str]) -> bool:
        return not self._is_settled

    def update(self, *, wanted: bool) -> list[Owed]:
        self._checks.read_on()
        read, soonest = self._checks.tests.pairs, self._checks.tests.soonest
        self._is_settled = not soonest
        more = soonest + self._spare if wanted and soonest else 0
        owed = {case.input: turn + 1 for case, turn in self._checks.schedule[read : read + more]}
        self.waits_for = set(owed)
        self.ran_on |= bool(owed)
        # What is no longer needed is called off, but for the pairs that were read.
        read_of = {case.input: turn + 1 for case, turn in self._checks.schedule[:read]}
        changed = {input_: read_of.get(input_, 0) for input_ in self._owed} | owed
        self._owed = owed
        return [Owed(input_, False, pairs) for input_, pairs in changed.items()]


class _Checks:
    """The checks of one case that is no guard, or of a `cases_file` that is run as a dataset."""

    purpose = _FOR_CHECKS

    def __init__(
        self,
        design: Design,
        runs: BatchRuns,
        case: CaseDesign,
        decision: Decision,
        checks: int,
        spare: int,
    ) -> None:
        self.name, self._design, self._runs, self._spare = case.name, design, runs, spare
        self._stage = stage = decision.stage_of(case)
        margin = margin_for_checks(design, case)
        self._tests: dict[str, CheckTest] = defaultdict(
            lambda: CheckTest(margin, design.alpha, SHARE_BESIDE_A_VERDICT / checks)
        )
        is_file = case.name in design.judged_only_together
        rows = [row for row in design.cases if row.group == case.name] if is_file else []
        self._rows = first_pass(design, stage, rows) if rows else []
        self._most = len(stage.rows_run) if case.rows else design.most_pairs(stage)
        self._read = self._reach = 0
        self.waits_for: set[str] = set()
        self.ran_on = False
        if decision.screening:
            first = case.stages[0]
            screened = pairs_of_stage(design, runs, first)
            for pair in islice(screened, len(first.rows_run) if case.rows else None):
                self._add(pair)

    @property
    def room(self) -> int:
        return self._most - self._read

    def is_due(self, changed: Collection[str]) -> bool:
        """Whether an update could change what it is owed."""
        return bool(not self._read or self._rows or self.waits_for or self._stage.input in changed)

    def update(self, *, wanted: bool) -> list[Owed]:
        for pair in self._new_pairs():
            self._add(pair)
            self._read += 1
        reach, tests = self._read, self._tests.values()
        leaning = [test.soonest for test in tests if test.leans_worse]
        if wanted and leaning and not any(test.got_worse for test in tests):
            reach = min(reach + min(leaning) + self._spare, self._most)
        self.ran_on |= reach > self._read
        self.waits_for = {self._case_at(place).input for place in range(self._read, reach)}
        before, self._reach = self._reach, reach
        if not self.ran_on or reach == before:
            return []
        if not self._rows:
            return [Owed(self._stage.input, self._stage.confirming, reach)]
        # Copies share their input, so the last of them within reach says how many pairs it needs.
        owed = {row.input: 0 for row, _ in self._rows[min(before, self._read) : max(before, reach)]}
        owed |= {row.input: turn + 1 for row, turn in self._rows[:reach] if row.input in owed}
        return [Owed(input_, False, pairs) for input_, pairs in owed.items()]

    def _add(self, pair: Pair) -> None:
        for name, gain in gains_in(pair).items():
            self._tests[name].add(gain)

    def _case_at(self, place: int) -> CaseDesign:
        return self._rows[place][0] if self._rows else self._stage

    def _new_pairs(self) -> Iterator[Pair]:
        design, runs = self._design, self._runs
        if not self._rows:
            yield from islice(pairs_of_stage(design, runs, self._stage), self._read, self._most)
            return
        for row, turn in islice(self._rows, self._read, None):
            if not (pair := next(islice(pairs_of_stage(design, runs, row), turn, None), None)):
                return
            yield pair
