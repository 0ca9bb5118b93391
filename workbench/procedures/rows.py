"""Where a dataset passes and fails: each row's runs, and the rows added up by column and answer."""

import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from math import comb, inf

from workbench.common.text import one_line
from workbench.evidence.decisions import Observation
from workbench.evidence.design import ArmName, Metric, Outcome
from workbench.evidence.figures import Count
from workbench.evidence.order import order_of
from workbench.evidence.scales import scale_of
from workbench.graders.written_values import as_amount
from workbench.procedures.cases import CaseResult, added_up, as_counted
from workbench.procedures.result import BatchResult
from workbench.scenario.templates.values import NULL
from workbench.store import input_rows
from workbench.store.batch_runs import Run, Tally
from workbench.store.database import Store
from workbench.store.grades import checks_of
from workbench.store.input_rows import InputRow
from workbench.store.runs import HELD_BACK, Check

# A column with more values than this, or with hardly any repeated, is an input and not a category.
_MOST_VALUES = 50
# Chi-squared per degree of freedom, above which a column is moved ahead of the file's order.
_CLEARLY_UNEVEN = 4
_ROWS_TO_A_VALUE, _ROWS_SAMPLED = 3, 40
NO_ANSWER = "(no clear answer)"
_DIGITS = 9  # A smaller gain is a rounding error.


@dataclass
class RowResult:
    """One row, and how each arm did on it."""

    row: InputRow
    runs: dict[ArmName, list[tuple[Run, Outcome]]]  # In starting order.
    # The proposed arm's extra passes, or its gain in the metric, over the verdict's pairs.
    net: float = 0
    metric: Metric | None = None

    def values(self, arm: ArmName) -> list[float]:
        """The values of the case's metric in this arm's runs."""
        seen = (run.observation(self.row.case) for run, _ in self.runs[arm])
        return [each.value for each in seen if each and each.value is not None]

    def mean(self, arm: ArmName) -> float | None:
        return _mean(self.values(arm))

    def count(self, arm: ArmName) -> Count:
        outcomes = [outcome for _, outcome in self.runs[arm]]
        return outcomes.count("pass"), outcomes.count("pass") + outcomes.count("fail")

    def fails(self, arm: ArmName, check: str) -> list[Run]:
        """The arm's runs that failed this check."""
        return [run for run, _ in self.runs[arm] if (check, False) in run.passes(self.row.case)]

    def flickers(self, arm: ArmName) -> bool:
        """Whether the same request both passed and failed."""
        passes, graded = self.count(arm)
        return 0 < passes < graded

    def example(self, arm: ArmName, outcome: Outcome) -> Run | None:
        """Its first run with that outcome, or else its first.

        With a metric, its best run stands for a pass, and its worst for a failure.
        """
        if self.metric and self.values(arm):
            levels = {
                scale_of(self.metric).level(seen): run
                for run, _ in reversed(self.runs[arm])
                if (seen := run.observation(self.row.case)) and not seen.dropped
            }
            return levels[max(levels) if outcome == "pass" else min(levels)]
        runs = sorted(self.runs[arm], key=lambda each: each[1] != outcome)
        return runs[0][0] if runs else None


@dataclass(frozen=True)
class Slice:
    """The rows that have one value in a column."""

    value: str
    rows: int
    counts: dict[ArmName, Count]
    means: dict[ArmName, float | None]  # Of the case's metric.


@dataclass(frozen=True)
class RowResults:
    """The rows of a dataset or a `cases_file` that have been run."""

    arms: tuple[ArmName, ...]
    rows: list[RowResult] = field(default_factory=list)
    held_back: list[RowResult] = field(default_factory=list)  # They have no text.

    @property
    def in_totals(self) -> list[RowResult]:
        return self.rows + self.held_back

    @property
    def metric(self) -> Metric | None:
        return next((each.metric for each in chain(self.rows, self.held_back)), None)

    def worst_by_metric(self, arm: ArmName) -> list[RowResult]:
        """The rows that have a value, the worst first."""
        measured = (each for each in self.rows if each.values(arm))
        return sorted(measured, key=lambda each: self._goodness(each.mean(arm)))

    def _goodness(self, mean: float | None) -> float:
        return inf if mean is None else scale_of(self.metric).level(Observation("pass", value=mean))

    @property
    def worsened(self) -> list[RowResult]:
        """The rows that got worse, the worst first."""
        return sorted((each for each in self.rows if each.net < 0), key=lambda each: each.net)

    @property
    def improved(self) -> list[RowResult]:
        return sorted((each for each in self.rows if each.net > 0), key=lambda each: -each.net)

    def failing(self, arm: ArmName) -> list[RowResult]:
        return [x for x in self.rows if any(outcome == "fail" for _, outcome in x.runs[arm])]

    def tally(self, arm: ArmName) -> Tally:
        return Tally.of_runs((run, x.row.case) for x in self.in_totals for run, _ in x.runs[arm])

    def flickering(self, arm: ArmName) -> list[RowResult]:
        return [each for each in self.rows if each.flickers(arm)]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for each in self.rows for column in each.row.cells))

    @property
    def categories(self) -> list[str]:
        """The columns that sort the rows into a few kinds, the most telling first."""
        most = min(_MOST_VALUES, len(self.rows) // 2)
        found = [
            column
            for column in self.columns
            if 1 < len({value_in(each.row, column) for each in self.rows}) <= most
        ]
        return sorted(found, key=self._unevenness, reverse=True) if len(found) > 1 else found

    def _unevenness(self, column: str) -> float:
        """How far the last arm's pass rate varies with the column, or 0 if chance explains it."""
        counts = [each.counts[self.arms[-1]] for each in self.by_column(column)]
        overall = _share(added_up(counts))
        spread = sum(each[1] * (_share(each) - overall) ** 2 for each in counts)
        by_chance = overall * (1 - overall) * (len(counts) - 1)
        return spread / by_chance if spread > _CLEARLY_UNEVEN * by_chance else 0

    def by_column(self, column: str) -> list[Slice]:
        """A slice for each value, the one where the last arm does worst first."""
        having: dict[str, list[RowResult]] = defaultdict(list)
        for each in self.rows:
            having[value_in(each.row, column)].append(each)
        slices = [
            Slice(
                value,
                len(rows),
                {arm: added_up(x.count(arm) for x in rows) for arm in self.arms},
                {arm: _mean([v for x in rows for v in x.values(arm)]) for arm in self.arms},
            )
            for value, rows in having.items()
        ]
        if self.metric:
            return sorted(slices, key=lambda x: (self._goodness(x.means[self.arms[-1]]), x.value))
        return sorted(slices, key=lambda x: (_share(x.counts[self.arms[-1]]), -x.rows, x.value))

    def all_pass(self, arm: ArmName) -> dict[int, float]:
        """For each k that most rows have that many runs for: the chance that k tries all pass."""
        counts, chances = [each.count(arm) for each in self.in_totals], {}
        for tries in range(1, max((graded for _, graded in counts), default=0) + 1):
            enough = [(passes, graded) for passes, graded in counts if graded >= tries]
            if 2 * len(enough) >= len(counts):
                each_row = (comb(passes, tries) / comb(graded, tries) for passes, graded in enough)
                chances[tries] = sum(each_row) / len(enough)
        return chances


def value_in(row: InputRow, column: str) -> str:
    # An accent can be written in two ways that look the same.
    return unicodedata.normalize("NFC", row.cells.get(column, "").strip())


def read_rows(store: Store, result: BatchResult, case: CaseResult) -> RowResults:
    """The rows of a dataset, or of a `cases_file` whose total this is."""
    stored = {(row.case, row.number): row for row in input_rows.of_batch(store, result.batch.id)}
    return _rows(result, case, stored)


def with_counted_checks(result: BatchResult, case: CaseResult) -> CaseResult:
    """The case, with its checks counted over the same runs as its sentence."""
    if not (case.tested.checks and case.counted):
        return case
    counted = as_counted(result.runs, case).arms
    if case.design.rows:
        rows = paired(in_time(result, case, _rows(result, case, None)))
        counted = {arm: rows.tally(arm) for arm in rows.arms}
    arms = {arm: replace(x, checks=counted[arm].checks) for arm, x in case.arms.items()}
    return replace(case, arms=arms)


def _rows(
    result: BatchResult, case: CaseResult, texts: Mapping[tuple[str, int], InputRow] | None
) -> RowResults:
    """Each row that has been run, with its runs. Without `texts`, no row has its text."""
    arms, metric, stored = result.batch.design.arms, case.design.metric, texts or {}
    members = result.conclusion.rows_of(case) if case.is_total else [case]
    found: dict[tuple[str, int], RowResult] = {}
    tried = result.runs.inputs
    for member in (member for member in members if member.design.input in tried):
        for arm in arms:
            for run in result.runs.series(member.design, arm):
                key, seen = (member.name, run.row or 0), run.observation(member.name)
                if run.counts and seen and (key in stored or run.held_back or texts is None):
                    if key not in found:
                        row = stored.get(key) or InputRow(*key, HELD_BACK, HELD_BACK, None, {})
                        found[key] = RowResult(row, {x: [] for x in arms}, metric=metric)
                    found[key].runs[arm].append((run, seen.outcome))
    if len(arms) > 1:
        every_pair = case.is_total and (case.decision.reason or not case.decision.rows)
        reach = _reach(result, case)
        for each in found.values():
            each.net = _net(each, inf if every_pair else reach[each.row.case])
    shown = [found[key] for key in sorted(found) if key in stored]
    return RowResults(arms, shown, [each for key, each in found.items() if key not in stored])


def failed_checks(store: Store, row: RowResult, run: Run) -> dict[str, Check]:
    """The checks that a run on this row failed, by name."""
    made = checks_of(store, run.id, row.row.case)
    return {name: check for name, check in made.items() if check.outcome == "fail"}


def telling_columns(store: Store, rows: RowResults) -> list[str]:
    """The categories worth showing unasked: with several rows to a value, and no expected value.

    The labels of a case's only check do count, since their rates say which label is missed.
    """
    expected: dict[str, list[tuple[InputRow, str]]] = defaultdict(list)  # By check.
    for each in rows.rows[:_ROWS_SAMPLED]:
        for run, _ in each.runs[rows.arms[-1]][:1]:
            for name, check in checks_of(store, run.id, each.row.case).items():
                if check.expected not in (None, NULL):
                    expected[name].append((each.row, check.expected or ""))

    if len(expected) == 1 and all(as_amount(x) is None for _, x in chain(*expected.values())):
        expected.clear()

    def is_telling(column: str) -> bool:
        sizes = Counter(value_in(each.row, column) for each in rows.rows).values()
        return statistics.median(sizes) >= _ROWS_TO_A_VALUE and not any(
            all(row.cells.get(column, "").strip() == value for row, value in its)
            for its in expected.values()
        )

    return list(filter(is_telling, rows.categories))


def check_with_answers(store: Store, rows: RowResults, case: CaseResult) -> str | None:
    """The worst of the case's checks that expects one value, if it has several checks."""
    for row in rows.rows:
        for run in (run for run, _ in row.runs[rows.arms[-1]] if run.passes(row.row.case)):
            made = checks_of(store, run.id, row.row.case)
            expecting = (x for x in case.checks if x in made and made[x].expected is not None)
            return next(expecting, None)
    return None


def answers_given(
    store: Store, rows: RowResults, arm: ArmName, check: str | None = None
) -> dict[str, Counter[str]]:
    """For each expected answer, how often each answer was given. Empty if none is expected."""
    table: dict[str, Counter[str]] = defaultdict(Counter)
    for _, expected, given in each_answer(store, rows, arm, check):
        table[expected][given] += 1
    return dict(sorted(table.items()))


def each_answer(
    store: Store, rows: RowResults, arm: ArmName, check: str | None
) -> Iterator[tuple[RowResult, str, str]]:
    """The row, the expected answer and the given one, for each graded run that expects one.

    Without a `check`, they are the row's own answer and the first that any grader read.
    """
    found = []
    for each in (each for each in rows.rows if check or each.row.expected):
        for run in (run for run, outcome in each.runs[arm] if outcome in ("pass", "fail")):
            made = checks_of(store, run.id, each.row.case)
            if not check:
                read = next((x for x in made.values() if x.given is not None), None)
                found.append((each, each.row.expected or "", read))
            elif (read := made.get(check)) and read.expected is not None:
                found.append((each, read.expected, read))
    # A wrong answer that is another row's right one goes under that, whatever its letter case.
    spellings = {expected.casefold(): expected for _, expected, _ in found}
    for each, expected, read in found:
        given = (read and read.given) or NO_ANSWER
        if read and read.outcome == "pass":  # Such as 1,000 for 1000, which is no mistake.
            given = expected
        elif given.casefold() != expected.casefold():
            given = spellings.get(given.casefold()) or one_line(given, 60)
        yield each, expected, given


def _net(row: RowResult, reach: float) -> float:
    """The proposed arm's gain on a row, over the pairs before the place `reach`."""
    scale = scale_of(row.metric)
    before, after = (
        {
            _place(turn, run): scale.level(seen)
            for turn, (run, _) in enumerate(runs)
            if (seen := run.observation(row.row.case)) and not seen.dropped
        }
        for runs in row.runs.values()
    )
    places = (place for place in before.keys() & after.keys() if place < reach)
    return round(sum(after[place] - before[place] for place in places), _DIGITS)


def _mean(values: list[float]) -> float | None:
    return statistics.fmean(values) if values else None


def _share(counted: Count) -> float:
    return counted[0] / counted[1] if counted[1] else 1.0


def counted_rows(store: Store, result: BatchResult, case: CaseResult) -> RowResults:
    """The rows alone, with the runs that a breakdown counts."""
    rows = read_rows(store, result, case)
    if not case.counted:
        return rows
    return with_screened_rows(store, result, case, paired(in_time(result, case, rows)))


def with_screened_rows(
    store: Store, result: BatchResult, case: CaseResult, rows: RowResults
) -> RowResults:
    """Adds the shown rows of the screening, if the verdict is that of the held-back ones."""
    screening = case.decision.screening
    if not (screening and case.design.side == "held_back"):
        return rows
    planned = next(each for each in result.batch.design.cases if each.name == case.name)
    first = counted_rows(store, result, replace(case, design=planned.stages[0], decision=screening))
    return replace(rows, rows=first.rows)


def in_time(result: BatchResult, case: CaseResult, rows: RowResults) -> RowResults:
    """The rows without the runs that the verdict did not wait for."""
    reach = _reach(result, case)
    return _only(rows, lambda row, turn, run: _place(turn, run) < reach[row.row.case])


def _reach(result: BatchResult, case: CaseResult) -> Counter[str]:
    """By case, how many places the verdict looked at."""
    places = case.decision.seen + case.decision.skipped
    if not case.is_total:
        return Counter({case.name: places})
    members = result.conclusion.rows_of(case)
    order = order_of(result.batch.design, case.design)
    return Counter(members[order.row_at(place)].name for place in range(places))


def _place(turn: int, run: Run) -> int:
    """What the runs of a pair share: their place in a dataset, or else their turn on the row."""
    return turn if run.place is None else run.place


def paired(rows: RowResults) -> RowResults:
    """The rows without the graded runs whose partner in the other arm has no grade."""
    graded = Counter(
        (row.row.case, _place(turn, run))
        for row in rows.in_totals
        for series in row.runs.values()
        for turn, (run, outcome) in enumerate(series)
        if outcome in ("pass", "fail")
    )

    def keep(row: RowResult, turn: int, run: Run) -> bool:
        seen = run.observation(row.row.case)
        whole = graded[row.row.case, _place(turn, run)] >= len(rows.arms)
        return whole or bool(seen and seen.dropped)

    return _only(rows, keep)


def _only(rows: RowResults, keep: Callable[[RowResult, int, Run], bool]) -> RowResults:
    """The rows with the runs to keep. `keep` also gets a run's turn among those of its arm."""

    def kept(some: list[RowResult]) -> Iterator[RowResult]:
        for row in some:
            series = {
                arm: [each for turn, each in enumerate(its) if keep(row, turn, each[0])]
                for arm, its in row.runs.items()
            }
            if any(series.values()):
                yield replace(row, runs=series)

    return RowResults(rows.arms, list(kept(rows.rows)), list(kept(rows.held_back)))
