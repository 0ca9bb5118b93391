"""Sorts a dataset's rows into the groups that the rows screen lists. It runs in a thread."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from workbench.common.text import count, one_line
from workbench.evidence.design import ArmName, Outcome
from workbench.evidence.figures import Count
from workbench.investigation.history.against import BatchDifference
from workbench.procedures.cases import CaseResult
from workbench.procedures.phrases import percent
from workbench.procedures.presenting.arms import rate_ends
from workbench.procedures.presenting.checks import check_figure, failure_said
from workbench.procedures.rows import (
    RowResult,
    RowResults,
    check_with_answers,
    counted_rows,
    each_answer,
    failed_checks,
    telling_columns,
    value_in,
    with_counted_checks,
)
from workbench.procedures.table import read_result
from workbench.report.against import against_caveats, against_headline, noise_in_words
from workbench.scenario.difference import Line
from workbench.scenario.keys.metrics import METRICS
from workbench.store import search
from workbench.store.database import Store
from workbench.store.grades import checks_of
from workbench.tui.theme import interval_text

# More lines than this in one list would hold up the keys.
_MOST_GROUPS, _MOST_TRIES = 200, 5
_LEADS = "Leads, not verdicts: among many slices, some look bad by chance."
_DIFF_LINES, _DIFF_CHARS = 4, 74
_BLANK = "(blank)"


@dataclass(frozen=True)
class Group:
    """Some rows, and a line about them."""

    label: str
    rows: list[RowResult]
    figures: tuple[str, ...] = ()  # One for each arm.
    tone: str = ""
    where: tuple[str, str] | None = None  # For a slice: its column and its value.
    rate: tuple[Count, tuple[float, float]] | None = None  # For a slice: the tested arm's.
    check: str | None = None  # The one that its rows fail.


@dataclass(frozen=True)
class Tab:
    title: str
    note: str
    groups: list[Group]


@dataclass(frozen=True)
class RowTabs:
    """All that the rows screen shows of one dataset."""

    arms: tuple[ArmName, ...] = ()
    seen: str = ""
    columns: list[str] = field(default_factory=list)
    tabs: list[Tab] = field(default_factory=list)
    lead: list[Line] = field(default_factory=list)  # What stands above every tab.


@dataclass(frozen=True)
class RunOfRow:
    """The run that stands for one arm on one row."""

    run: int
    outcome: str
    reply: str
    failed: dict[str, str]  # If its case has several checks: how each went wrong.
    given: str | None = None  # If it has one: the answer that this read in the reply.


def read_tabs(
    store: Store, batch: int, name: str, column: str | None, cell: str | None = None
) -> RowTabs:
    """The rows of this case. Without a `column`, they are sliced by each that has few values."""
    result = read_result(store, batch, cell)
    case = next((each for each in result.as_written if each.name == name), None)
    if not case:  # A regrade has dropped it.
        return RowTabs()
    rows = counted_rows(store, result, case)
    tabs = [
        _outcomes(rows),
        _slices(rows, [column] if column else telling_columns(store, rows), case.size_known),
    ]
    if (case := with_counted_checks(result, case)).checks:
        tabs.insert(0, _checks(rows, case))
    check = check_with_answers(store, rows, case)
    if check or any(each.row.expected for each in rows.rows):
        tabs.append(_answers(store, rows, check))
    seen = sum(each.count(rows.arms[-1])[1] > 0 for each in rows.in_totals)
    of_all = f"{seen:,} of {count(case.design.rows or 0, 'row')}"
    if held_back := case.design.rows_held_back:
        of_all += f", {held_back:,} held back"
    return RowTabs(rows.arms, of_all, rows.columns, tabs)


def tabs_of_difference(found: BatchDifference, column: str | None) -> RowTabs:
    """The rows that two batches share, under what changed between their arms."""
    rows, (before, after) = found.rows, found.rows.arms
    groups = [
        Group("Broke", found.moved(-1), tone="worse"),
        Group("Mended", found.moved(1), tone="better"),
        Group("Fail in both", [x for x in rows.failing(after) if not x.net]),
    ]
    tabs = [Tab("Changes", " ".join(against_caveats(found)), groups)]
    if found.checks:
        by_check = []
        for name, moves in found.checks.items():
            said = filter(None, [f"{moves.mended:,} mended", noise_in_words(moves)])
            label = f"{one_line(name, 30)} ({', '.join(said)})"
            by_check.append(Group(label, found.moved(-1, name), check=name))
        tabs.append(Tab("Checks", "The rows on which each check broke.", by_check))
    columns = [column] if column else rows.categories
    tabs.append(_slices(rows, columns, not found.stopped_early))
    changed = [line for line in found.difference if line[1] in ("added", "removed")]
    lead = [(one_line(line, _DIFF_CHARS), tone) for line, tone in changed[:_DIFF_LINES]]
    if len(changed) > _DIFF_LINES:
        lead[-1] = (f"… {len(changed) - _DIFF_LINES + 1:,} more lines: press d", "quiet")
    figures = (check_figure(rows.tally(x).count, not found.stopped_early) for x in (before, after))
    seen = " → ".join(figures) if rows.in_totals else ""
    return RowTabs(rows.arms, seen, rows.columns, tabs, [*lead, against_headline(found)])


def read_examples(store: Store, row: RowResult, check: str | None) -> dict[ArmName, RunOfRow]:
    """Picks a run for each arm: a pass from the arm that did better, and otherwise a failure.

    With a `check`, it is a run that failed that, wherever there is one.
    """
    examples, arms = {}, list(row.runs)
    better = None
    if row.net:
        better = arms[-1] if row.net > 0 else arms[0]
    for arm in arms:
        wanted: Outcome = "pass" if arm == better else "fail"
        failing = row.fails(arm, check) if check else []
        if run := failing[0] if failing else row.example(arm, wanted):
            outcome = next(outcome for each, outcome in row.runs[arm] if each is run)
            failed = failed_checks(store, row, run) if run.passes(row.row.case) else {}
            said = {x: failure_said(failed[x]) for x in sorted(failed, key=lambda x: x != check)}
            made = list(checks_of(store, run.id, row.row.case).values())
            given, reply = (
                made[0].given if len(made) == 1 else None,
                search.start_of_reply(store, run.id),
            )
            examples[arm] = RunOfRow(run.id, outcome, reply, said, given)
    return examples


def _checks(rows: RowResults, case: CaseResult) -> Tab:
    """A group for each check, of the rows that fail it. Those that the change broke come first."""
    first, tested, groups = rows.arms[0], rows.arms[-1], []
    for name, counts in case.checks.items():
        failing = [row for row in rows.rows if row.fails(tested, name)]
        failing.sort(key=lambda row: len(row.fails(first, name)) - len(row.fails(tested, name)))
        figures = tuple(check_figure(each, case.size_known) for each in counts.values())
        groups.append(Group(one_line(name, 60), failing, figures, check=name))
    note = "The rows that fail each check, the worst check first."
    if rows.held_back:
        note += " Held-back rows count in the figures, but are not listed."
    return Tab("Checks", note, groups)


def _outcomes(rows: RowResults) -> Tab:
    groups = []
    if len(rows.arms) > 1:
        groups.append(Group("Got worse", rows.worsened, tone="worse"))
        groups.append(Group("Got better", rows.improved, tone="better"))
    if rows.metric:
        by = METRICS[rows.metric].noun
        groups += [Group(f"By {by} in {arm}", rows.worst_by_metric(arm)) for arm in rows.arms[::-1]]
        return Tab("Outcomes", "The worst rows come first.", groups)
    groups += [Group(f"Fail in {arm}", rows.failing(arm)) for arm in rows.arms[::-1]]
    chances = {arm: rows.all_pass(arm) for arm in rows.arms}
    if any(each.count(arm)[1] > 1 for each in rows.rows for arm in rows.arms):
        groups += [Group(f"Flicker in {arm}", rows.flickering(arm)) for arm in rows.arms[::-1]]
    groups.append(Group("Every row", rows.rows))
    notes = [_all_pass(arm, chances[arm]) for arm in rows.arms if len(chances[arm]) > 1]
    return Tab("Outcomes", "\n".join(notes), groups)


def _all_pass(arm: ArmName, chances: dict[int, float]) -> str:
    tries = sorted({*list(chances)[: _MOST_TRIES - 1], max(chances)})
    # `percent` says 0% or 100% only if that is exact.
    said = [f"{k}: {percent((round(chances[k] * 1e9), 10**9))}" for k in tries]
    return f"All of k tries pass in {arm}  {'  '.join(said)}"


def _slices(rows: RowResults, columns: list[str], as_rates: bool) -> Tab:
    groups = [group for column in columns for group in _slices_by(rows, column, as_rates)]
    note = _LEADS if groups else "No column has only a few values. Press C to choose one."
    return Tab("By column", *_cut(note, groups))


def _slices_by(rows: RowResults, column: str, as_rates: bool) -> Iterator[Group]:
    having = defaultdict(list)
    for row in rows.rows:
        having[value_in(row.row, column)].append(row)
    tested = rows.arms[-1]
    for each in rows.by_column(column):
        label, counted = f"{column} = {one_line(each.value, 60) or _BLANK}", each.counts[tested]
        if rows.metric:
            written = METRICS[rows.metric].written
            means = tuple("–" if mean is None else written(mean) for mean in each.means.values())
            yield Group(label, having[each.value], means, where=(column, each.value))
            continue
        yield Group(
            label,
            sorted(having[each.value], key=lambda x: x.count(tested)[0] - x.count(tested)[1]),
            tuple(
                _rate(n, each.rows) if as_rates else "{}/{}".format(*n)
                for n in each.counts.values()
            ),
            where=(column, each.value),
            rate=(counted, rate_ends(counted, each.rows)) if counted[1] and as_rates else None,
        )


def _rate(counted: Count, rows: int) -> str:
    """Such as " 61% (45–75%)"."""
    if not counted[1]:
        return "   –"
    return f"{percent(counted):>4} ({interval_text(*rate_ends(counted, rows))})"


def _answers(store: Store, rows: RowResults, check: str | None) -> Tab:
    """A group for each expected answer and each answer given to it, the commonest mistake first."""
    given: dict[tuple[str, str], dict[ArmName, list[RowResult]]] = {}
    for arm in rows.arms:
        for row, expected, answer in each_answer(store, rows, arm, check):
            key = (expected, answer)
            given.setdefault(key, {each: [] for each in rows.arms})[arm].append(row)

    def is_right(key: tuple[str, str]) -> bool:
        return key[0].casefold() == key[1].casefold()

    groups = []
    for key in sorted(given, key=lambda x: (is_right(x), -len(given[x][rows.arms[-1]]), x)):
        by_arm = given[key]
        distinct = {id(row): row for arm in rows.arms[::-1] for row in by_arm[arm]}
        tone = "pass" if is_right(key) else "fail"
        label = f"{one_line(key[0], 30)} → {one_line(key[1], 60)}"
        figures = tuple(f"{len(each):>6,}×" if each else "" for each in by_arm.values())
        groups.append(Group(label, list(distinct.values()), figures, tone, check=check))
    of = f" for {one_line(check, 30)}" if check else ""
    return Tab("Answers", *_cut(f"Expected → given{of}, the commonest mistake first.", groups))


def _cut(note: str, groups: list[Group]) -> tuple[str, list[Group]]:
    if len(groups) > _MOST_GROUPS:
        note += f" The first {_MOST_GROUPS} of {len(groups):,} are listed."
    return note, groups[:_MOST_GROUPS]
