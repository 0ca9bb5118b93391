"""Compares one arm of any two batches, on the rows that both graded."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from workbench.common.errors import InputError, suggest
from workbench.evidence.design import CaseDesign, Outcome
from workbench.evidence.units import sign_flip_p
from workbench.investigation.history.describing import row_digests
from workbench.investigation.history.diffs import stored_difference
from workbench.investigation.history.recording import version_that_ran
from workbench.investigation.run_record import batch_named
from workbench.procedures.arm_table import StoredArm
from workbench.procedures.rows import RowResult, RowResults
from workbench.procedures.table import arms_apart, read_result
from workbench.scenario.difference import Line, request_difference
from workbench.store import batches, input_rows, runs
from workbench.store.batch_runs import Run
from workbench.store.database import Store
from workbench.store.input_rows import InputRow
from workbench.store.runs import HELD_BACK
from workbench.store.versions import ArmVersion

ALPHA = 0.05
Graders = Literal["same", "different", "unknown"]


@dataclass(frozen=True)
class RowMoves:
    """How the rows moved, as a whole or in one check. Held-back rows are counted."""

    broke: int
    mended: int
    p: float | None  # The chance of so uneven a split either way. None where no test is fair.
    rose: bool  # Whether the later side did better, over all rows.

    @property
    def beyond_noise(self) -> bool | None:
        return None if self.p is None else self.p <= ALPHA


@dataclass(frozen=True)
class BatchDifference:
    before: StoredArm
    after: StoredArm
    # Its arms are the two names, such as "B3" and "B7:proposed". Both have as many runs of a row.
    rows: RowResults
    units: dict[int, Hashable]  # By the id of a later run. Those of one unit count as one.
    unshared: tuple[int, int]  # Rows that only the earlier batch graded, and only the later.
    edited: int  # Rows that are left out, since a cell such as their answer has changed.
    unpaired: int  # Runs that are left out, since one side ran their row more often.
    graders: Graders
    stopped_early: list[str]  # The sides that stopped at a verdict.
    same_version: bool
    has_metric: bool
    difference: list[Line]  # Of the two arms' prompts and settings.
    pasted: frozenset[Hashable] = frozenset()  # The units that a prompt of either side holds.
    # The same with ungraded runs as failures, if there are any.
    strict: "BatchDifference | None" = None

    @property
    def is_fair(self) -> bool:
        """Whether a difference can be put down to the arms or to chance, and nothing else."""
        return self.graders == "same" and not self.stopped_early

    @cached_property
    def moves(self) -> RowMoves:
        """How the rows moved. To be beyond noise, that must hold with ungraded runs failed too."""
        moves = self._moves(None, tests=1)
        if moves.p is None or not self.strict:
            return moves
        strict = self.strict.moves
        return replace(moves, p=max(moves.p, strict.p or 0) if strict.rose == moves.rose else 1)

    @cached_property
    def checks(self) -> dict[str, RowMoves]:
        """The checks that both sides have, the worst first. `p` allows for their number."""
        old, new = (
            {
                x
                for row in self.rows.in_totals
                for run, _ in row.runs[arm]
                for x in _checks(row, run)
            }
            for arm in self.rows.arms
        )
        moves = {name: self._moves(name, len(old & new)) for name in sorted(old & new)}
        return dict(sorted(moves.items(), key=lambda each: each[1].mended - each[1].broke))

    def moved(self, sign: int, check: str | None = None) -> list[RowResult]:
        """The shown rows that broke, for -1, or were mended, for 1."""
        return [x for x in self.rows.rows if sign * sum(g for _, g in _gains(x, check)) > 0]

    def _moves(self, check: str | None, tests: int) -> RowMoves:
        by_unit: dict[Hashable, float] = defaultdict(float)
        nets = []
        for row in self.rows.in_totals:
            gains = list(_gains(row, check))
            nets.append(sum(gain for _, gain in gains))
            for run, gain in gains:
                by_unit[self.units[run.id]] += gain / len(gains)  # Every row weighs alike.
        p, sums = None, list(by_unit.values())
        if self.is_fair and sums:
            # It must show without the rows that a prompt holds, too.
            ways = sums, [x for at, x in by_unit.items() if at not in self.pasted]
            one_way = (max(sign_flip_p(sign * x for x in way) for way in ways) for sign in (1, -1))
            p = min(1, 2 * tests * min(one_way))
        return RowMoves(
            sum(net < 0 for net in nets), sum(net > 0 for net in nets), p, sum(sums) > 0
        )


def arm_named(store: Store, name: str, arm: str | None = None) -> StoredArm:
    """The runs that a name such as B3, B3:baseline or B3:CELL stands for.

    Of a test's two arms, a batch's name alone means the proposed one.
    """
    name, _, named = name.partition(":")
    batch = batch_named(store, name)
    design = batch.design
    arms = {design.true_arm(stored): stored for stored in design.arms}
    if not (arm := named.strip() or arm) and design.grid:
        raise InputError(f'{batch.name} is a grid. Name a cell, as in "{name}:{design.arms[0]}".')
    if arm and arm not in arms:
        raise InputError(f"{batch.name} has no arm `{arm}`. {suggest(arm, arms, 'arms')}")
    return StoredArm(batch.id, arms[arm] if arm else design.arms[-1])


def read_difference(store: Store, before: StoredArm, after: StoredArm) -> BatchDifference:
    old, new = _Scored(store, before), _Scored(store, after)
    if before == after:
        raise InputError(f"Both sides are {new.name}. Name another batch or arm.")
    found = _difference(store, old, new, before, after)
    if not (old.ungraded or new.ungraded):
        return found
    old.count_ungraded()
    new.count_ungraded()
    return replace(found, strict=_difference(store, old, new, before, after))


def _difference(
    store: Store, old: "_Scored", new: "_Scored", before: StoredArm, after: StoredArm
) -> BatchDifference:
    cases = _paired_cases(old, new)
    pairs = [pair for then, now in cases for pair in _paired_rows(old.rows[then], new.rows[now])]
    kept = [(then, now) for then, now in pairs if not _is_edited(then.row, now.row)]
    rows = RowResults((old.name, new.name))
    units: dict[int, Hashable] = {}
    pasted = set()
    on_rows = any(now.unit is not None for _, now in kept)
    for then, now in kept:
        row = _row_result(then, now, rows.arms)
        (rows.held_back if then.is_held_back or now.is_held_back else rows.rows).append(row)
        for run, _ in row.runs[new.name]:
            # With no rows to speak for, the repeats of an input are what there is to test.
            units[run.id] = (run.input, now.unit) if on_rows else run.id
            if then.is_pasted or now.is_pasted:
                pasted.add(units[run.id])
    verdicts = {_graders(old, new, *pair) for pair in cases}
    return BatchDifference(
        before,
        after,
        rows,
        units,
        (old.count - len(pairs), new.count - len(pairs)),
        len(pairs) - len(kept),
        sum(abs(len(then.runs) - len(now.runs)) for then, now in kept),
        "different" if "different" in verdicts else "unknown" if "unknown" in verdicts else "same",
        [side.name for side in (old, new) if side.stopped_early],
        _are_known_alike(old.version, new.version),
        any(case.metric for case in new.batch.design.cases),
        _arm_difference(store, old, new, rows),
        frozenset(pasted),
    )


class _GradedRow(NamedTuple):
    row: InputRow
    keys: tuple[Hashable, ...]  # What it is known by in another batch, the surest first.
    unit: int | None  # None for a single input.
    runs: list[Run]
    is_pasted: bool

    @property
    def is_held_back(self) -> bool:
        return self.runs[0].held_back


class _Scored:
    """One side: an arm's graded rows, by their case's name in the scenario file."""

    def __init__(self, store: Store, arm: StoredArm) -> None:
        is_apart = arm.arm in arms_apart(batches.get(store, arm.batch))
        result = read_result(store, arm.batch, arm.arm if is_apart else None)
        self.batch = batch = result.batch
        design = batch.design
        is_plain = len(design.arms) == 1 and not design.only_arm
        self.name = batch.name if is_plain else f"{batch.name}:{design.true_arm(arm.arm)}"
        self.version = version_that_ran(store, batch, arm.arm)
        self.stopped_early = any(x.verdict and not x.ran_in_full for x in result.as_written)
        self._texts = {(x.case, x.number): x for x in input_rows.of_batch(store, batch.id)}
        by_input = defaultdict(list)
        for run in result.runs.runs.values():
            if run.arm == arm.arm and run.counts:
                by_input[run.input].append(run)
        self._by_input, self.ungraded = by_input, 0
        self._read(with_ungraded=False)

    def count_ungraded(self) -> None:
        """Reads its rows again, with the runs that got no grade."""
        self._read(with_ungraded=True)

    def _read(self, *, with_ungraded: bool) -> None:
        self.rows: dict[str, list[_GradedRow]] = defaultdict(list)
        for case in self.batch.design.cases:
            made = [x for x in self._by_input[case.input] if x.observation(case.name)]
            graded = [x for x in made if not x.grades[case.name].observation.dropped]
            self.ungraded += 0 if case.only_gathers or with_ungraded else len(made) - len(graded)
            counted = made if with_ungraded and not case.only_gathers else graded
            self.rows[case.group or case.name] += self._graded(case, counted)
        self.count = sum(map(len, self.rows.values()))

    def _graded(self, case: CaseDesign, made: list[Run]) -> Iterator[_GradedRow]:
        by_row = defaultdict(list)
        for run in made:
            by_row[run.row or 0].append(run)
        basis = self.version and self.version.cases.get(case.group or case.name)
        unit_of = {row: at for at, rows in enumerate(case.all_units) for row in rows}
        for number, its in sorted(by_row.items()):
            keys: tuple[Hashable, ...]
            if row := self._texts.get((case.name, number)):
                keys = row_digests(row.cells, row.text)
            elif its[0].held_back:
                row = InputRow(case.name, number, HELD_BACK, HELD_BACK, None, {})
                keys = basis.held_back.get(number, ()) if basis else ()
            else:
                row = InputRow(case.name, number, case.name, case.name, None, {})
                # Of an earlier release's case, only the name is known.
                keys = (basis.rows if basis else case.name,) * 2
            unit = unit_of.get(number) if case.rows or case.group else None
            yield _GradedRow(row, keys, unit, its, number in case.pasted)


def _paired_cases(old: _Scored, new: _Scored) -> list[tuple[str, str]]:
    """Cases of one name. If just one is left on each side, it is taken to have been renamed."""
    pairs = [(name, name) for name in new.rows if name in old.rows]
    gone, added = old.rows.keys() - new.rows.keys(), new.rows.keys() - old.rows.keys()
    return pairs + list(zip(gone, added, strict=True)) if len(gone) == len(added) == 1 else pairs


def _paired_rows(
    old: list[_GradedRow], new: list[_GradedRow]
) -> list[tuple[_GradedRow, _GradedRow]]:
    """Pairs the rows with the same cells, and then those with the same input. Copies go in turn."""
    partners: dict[int, int] = {}
    for way in range(2):
        taken, waiting = set(partners.values()), defaultdict(list)
        for at in reversed(range(len(old))):
            if old[at].keys and at not in taken:
                waiting[old[at].keys[way]].append(at)
        for at, row in enumerate(new):
            # A held-back row has no cells here, by which to tell that its answer was edited.
            if way and (row.is_held_back or not row.row.cells):
                continue
            if row.keys and at not in partners and (found := waiting[row.keys[way]]):
                partners[at] = found.pop()
    return [(old[partners[at]], new[at]) for at in sorted(partners)]


def _is_edited(then: InputRow, now: InputRow) -> bool:
    """Whether a column that both have holds another value."""
    return any(now.cells.get(column, cell) != cell for column, cell in then.cells.items())


def _row_result(then: _GradedRow, now: _GradedRow, names: tuple[str, ...]) -> RowResult:
    case, series = now.row.case, []
    both = min(len(then.runs), len(now.runs))
    for side in (then, now):
        own = side.row.case
        its = side.runs[:both]
        its = its if own == case else [replace(x, grades={case: x.grades[own]}) for x in its]
        outcomes: list[tuple[Run, Outcome]] = [(x, x.grades[case].observation.outcome) for x in its]
        series.append(outcomes)
    row = RowResult(now.row, dict(zip(names, series, strict=True)))
    if then.is_held_back:
        row.row = InputRow(case, now.row.number, HELD_BACK, HELD_BACK, None, {})
    row.net = sum(gain for _, gain in _gains(row, None))
    return row


def _checks(row: RowResult, run: Run) -> dict[str, bool]:
    return dict(run.passes(row.row.case))


def _gains(row: RowResult, check: str | None) -> Iterator[tuple[Run, int]]:
    """For each pair of runs, the later run and its gain: 1, 0 or -1."""
    for (old, was), (new, is_now) in zip(*row.runs.values(), strict=True):
        if check is None:
            yield new, (is_now == "pass") - (was == "pass")
        elif check in (before := _checks(row, old)) and check in (after := _checks(row, new)):
            yield new, after[check] - before[check]


def _graders(old: _Scored, new: _Scored, then: str, now: str) -> Graders:
    if old.batch.id == new.batch.id:
        return "same"
    if old.version and new.version and then in old.version.cases and now in new.version.cases:
        same = old.version.cases[then].graders == new.version.cases[now].graders
        return "same" if same else "different"
    # These digests also change with the rows.
    before, after = (
        [case.graders for case in side.batch.design.cases if name in (case.group, case.name)]
        for side, name in ((old, then), (new, now))
    )
    return "same" if before == after else "unknown"


def _arm_difference(store: Store, old: _Scored, new: _Scored, rows: RowResults) -> list[Line]:
    if old.version and new.version:
        return stored_difference(store, old.version, new.version)
    # An earlier release's batch has only its requests. A held-back run's would have no text.
    for row in rows.rows[:1]:
        return request_difference(*(runs.get(store, x[0][0].id).request for x in row.runs.values()))
    return []


def _are_known_alike(old: ArmVersion | None, new: ArmVersion | None) -> bool:
    return bool(old and new and old.digest == new.digest and not new.may_change_unseen)
