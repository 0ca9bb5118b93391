"""Follows the checks of a regression case, which passes only once a drop in each is ruled out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count as counting

from workbench.engine.specification import DATASET_PAIRS
from workbench.evidence.checks import SHARE_BESIDE_A_VERDICT, ChecksOfGuard
from workbench.evidence.decisions import Decision
from workbench.evidence.design import CaseDesign, Design, weightings_of
from workbench.evidence.order import order_of
from workbench.store.batch_runs import BatchRuns, Run

Pair = tuple[str, Sequence[Run]]  # The case that graded it, and each arm's run.
_OPEN = Decision()


class GuardedChecks:
    """The checks of one regression case, or of all rows of a `cases_file`.

    Rows may repeat, as they do for the total: a test suite is its own population.
    """

    def __init__(
        self,
        design: Design,
        runs: BatchRuns,
        members: Sequence[CaseDesign],
        decisions: Mapping[str, Decision],
        groups: Mapping[str, Decision],
        checks: int,
    ) -> None:
        """`members` are the rows of the file, or else the one case. The batch has `checks`."""
        self._design, self._runs, self._members = design, runs, members
        first = members[0]
        self.name = (first.group if len(members) > 1 else None) or first.name
        self._file = next((x for x in design.groups if x.name == self.name), None)
        alone = [decisions.get(each.name, _OPEN) for each in members]
        if self.name in design.judged_only_together:
            alone = [groups.get(self.name, _OPEN)]
        self.held = all(each.verdict == "held" for each in alone)
        self._number_of = {each.name: number for number, each in enumerate(members)}
        whole = self._file or first
        self._ways = whole.weightings if whole.rows else weightings_of(members)
        own = design.for_case(self._file or first)
        is_whole_mean = len(members) > 1 or design.guards_joined == 1
        in_passes = first.drop_in_passes if first.metric or is_whole_mean else None
        self.tests = ChecksOfGuard(
            own.max_drop if self._file and not first.metric else in_passes or own.max_drop,
            design.alpha * SHARE_BESIDE_A_VERDICT / checks,
            own.beta_for("regression"),
            held_after=len(alone) * min(each.seen + each.skipped for each in alone),
        )

    @cached_property
    def schedule(self) -> list[tuple[CaseDesign, int]]:
        """Every pair that it may take, in an order fixed beforehand: its case, and its place."""
        design, members = self._design, self._members
        if len(members) == 1:
            stage = members[0].stages[0]
            return [(stage, place) for place in range(design.most_pairs(stage))]
        file = self._file or CaseDesign(self.name, "regression", "", rows=len(members))
        order, turns, found = order_of(design, file), Counter[str](), []
        copies = Counter(row.input for row in members)
        for place in range(max(order.rows, DATASET_PAIRS)):
            row = members[order.row_at(place)]
            if turns[row.input] >= design.most_pairs(row) * copies[row.input]:
                break
            found.append((row, turns[row.input]))
            turns[row.input] += 1
        return found

    def read_on(self) -> list[Pair]:
        """Tests the pairs that have ended since last time, and returns them."""
        ended: dict[str, list[Pair]] = {}
        read = []
        for case, place in self.schedule[self.tests.pairs :]:
            if case.name not in ended:
                ended[case.name] = list(pairs_of_stage(self._design, self._runs, case))
            if place >= len(ended[case.name]):
                break
            read.append(pair := ended[case.name][place])
            before, after = (run.grades[case.name].observation.outcome for run in pair[1])
            row = (pair[1][0].row or 0) if case.rows else self._number_of[case.name]
            weights = [way.get(row, 0) for way in self._ways]
            self.tests.add(gains_in(pair), (after == "pass") - (before == "pass"), weights)
        return read


def guarded_checks(
    design: Design,
    runs: BatchRuns,
    decisions: Mapping[str, Decision],
    groups: Mapping[str, Decision],
    checks: Mapping[str, int],
) -> dict[str, GuardedChecks]:
    """By name, for the regression cases among `checks`, which counts those of each case."""
    members = defaultdict(list)
    for case in () if design.fixed_size else design.cases:
        # A metric with no `drop_in_passes` makes no promise about its graders.
        if case.kind == "regression" and (case.drop_in_passes or not case.metric):
            members[case.group or case.name].append(case)
    found = (
        GuardedChecks(design, runs, its, decisions, groups, sum(checks.values()))
        for name, its in members.items()
        if name in checks or its[0].name in checks
    )
    return {each.name: each for each in found}


def first_pass(
    design: Design, file: CaseDesign, rows: Sequence[CaseDesign]
) -> list[tuple[CaseDesign, int]]:
    """The rows of a `cases_file` in order, each with the place of its pair. Copies share runs."""
    order, turns, found = order_of(design, file), Counter[str](), []
    for place in range(order.rows):
        row = rows[order.row_at(place)]
        found.append((row, turns[row.input]))
        turns[row.input] += 1
    return found


def gains_in(pair: Pair) -> dict[str, int]:
    case, runs = pair
    before, after = (dict(run.passes(case)) for run in runs)
    return {name: after[name] - before[name] for name in before if name in after}


def pairs_of_stage(design: Design, runs: BatchRuns, stage: CaseDesign) -> Iterator[Pair]:
    """Its pairs up to the first that has not ended, so that fast runs have no edge."""

    def holds_its_place(run: Run) -> bool:
        return run.counts if design.fixed_size else run.is_evidence

    arms = [
        {
            turn if run.place is None else run.place: run
            for turn, run in enumerate(filter(holds_its_place, runs.series(stage, arm)))
            if run.observation(stage.name)
        }
        for arm in design.arms
    ]
    for place in counting():
        if not all(place in arm for arm in arms):
            break
        yield stage.name, [arm[place] for arm in arms]
