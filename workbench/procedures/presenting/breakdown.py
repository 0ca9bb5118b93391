"""Where a dataset or a `cases_file` passes and fails, as tables for any view to show."""

import statistics
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.common.errors import InputError, suggest
from workbench.common.text import count, one_line
from workbench.evidence.design import ArmName, Metric
from workbench.pages.parts import Heading, Part, Quoted, Rows, cut, quoted
from workbench.procedures.cases import CaseResult
from workbench.procedures.phrases import percent, whole_percent
from workbench.procedures.presenting.arms import rate_interval
from workbench.procedures.presenting.checks import failure_said
from workbench.procedures.result import BatchResult
from workbench.procedures.rows import (
    RowResult,
    RowResults,
    Slice,
    answers_given,
    check_with_answers,
    failed_checks,
    in_time,
    paired,
    read_rows,
    telling_columns,
    with_screened_rows,
)
from workbench.scenario.keys.metrics import METRICS
from workbench.scenario.rows.reading import column_name
from workbench.store import runs
from workbench.store.database import Store
from workbench.store.runs import Check

_QUOTED_ROWS = 100
_SHORT_REPLY, _CELL_CHARS, _ANSWERS = 20, 40, 4
_TRIES = (2, 3, 5, 10)


@dataclass(frozen=True)
class RowsAsked:
    """What a person asked to see of the rows."""

    by: Sequence[str] = ()  # Columns to give pass rates by, in place of the categories.
    everything: bool = False
    arm: ArmName | None = None  # Whose failures to list, in place of the rows that got worse.

    def check(self, columns: Iterable[str]) -> None:
        """Raises InputError if `by` names a column that is not among these."""
        known = dict.fromkeys(columns)
        for name in self.by:
            if not known:
                raise InputError(
                    "`--by` needs a case with a `dataset` or a `cases_file`, run on more than one "
                    "row. Leave it out."
                )
            if column_name(name) not in known:
                hint = suggest(column_name(name), [one_line(x, 40) for x in known], "columns")
                raise InputError(f"The rows have no column `{name}`, which `--by` names. {hint}")


USUAL_ROWS = RowsAsked()


@dataclass(frozen=True)
class Example:
    """A row, with a reply of each arm."""

    result: RowResult
    runs: dict[ArmName, int]
    replies: dict[ArmName, str]
    failed: dict[str, Check]  # By name, in the run of the arm under test.


@dataclass(frozen=True)
class Breakdown:
    """Where one dataset or `cases_file` passes and fails.

    Every figure here is of the runs that the verdict rests on, so that all of them agree. Only
    after a confirmation on held-back rows are the tables of the screening's rows.
    """

    batch: str
    asked: RowsAsked
    case: CaseResult
    rows: RowResults
    rows_graded: int
    later: int  # Runs that are not counted because they came after the verdict.
    unpaired: int  # Graded runs that are not counted because the other arm's was not graded.
    slices: dict[str, list[Slice]]  # By column.
    telling: list[str]  # The columns among those that are shown unasked.
    answers: dict[ArmName, dict[str, Counter[str]]]  # By the expected answer.
    answers_of: str | None  # The check that those are of, if there are several.
    # The first few rows that got worse, and that failed in the arm under test.
    worsened: list[Example]
    failing: list[Example]
    worst: list[Example]  # By the metric, in the arm under test.

    @property
    def tested(self) -> ArmName:
        return self.asked.arm or self.rows.arms[-1]

    def telling_answers(self, arm: ArmName) -> dict[str, Counter[str]]:
        """The answers that are worth a table.

        Where nearly every row expects its own answer, the failing rows show those. The table then
        has only the answers that many rows expect, and that were sometimes missed.
        """
        answers = self.answers[arm]
        if self.asked.everything or len(answers) <= max(PAGE.values, len(self.rows.rows) / 2):
            return answers
        usual = statistics.median(given.total() for given in answers.values())
        return {k: x for k, x in answers.items() if set(x) != {k} and x.total() > 2 * usual}

    @property
    def repeated(self) -> bool:
        return any(each.count(self.tested)[1] > 1 for each in self.rows.in_totals)


Breakdowns = dict[str, Breakdown]  # By the name of the case or total.


def read_breakdowns(store: Store, result: BatchResult, asked: RowsAsked) -> Breakdowns:
    with_rows = (case for case in result.as_written if case.design.rows)
    return {case.name: _breakdown(store, result, case, asked) for case in with_rows}


def _breakdown(store: Store, result: BatchResult, case: CaseResult, asked: RowsAsked) -> Breakdown:
    rows, later, unpaired = read_rows(store, result, case), 0, 0
    if case.counted:
        timely = in_time(result, case, rows)
        rows = paired(timely)
        later = sum(tally.outcomes.total() for tally in case.arms.values()) - _runs_in(timely)
        unpaired = _runs_in(timely) - _runs_in(rows)
        case = replace(case, arms={arm: rows.tally(arm) for arm in rows.arms})
    graded = sum(each.count(rows.arms[-1])[1] > 0 for each in rows.in_totals)
    rows = with_screened_rows(store, result, case, rows)
    columns = rows.categories
    if asked.by:
        columns = [each for each in map(column_name, asked.by) if each in rows.columns]
    most = None if asked.everything else _QUOTED_ROWS
    tested = asked.arm or rows.arms[-1]
    failing = sorted(rows.failing(tested), key=lambda x: x.count(tested)[0])
    if worst := next(iter(case.checks), None):
        failing.sort(key=lambda x: not x.fails(tested, worst))
    answers_of = check_with_answers(store, rows, case)
    return Breakdown(
        result.batch.as_arguments + f" --arm {asked.arm}" * (tested != rows.arms[-1]),
        asked,
        case,
        rows,
        graded,
        later,
        unpaired,
        {column: rows.by_column(column) for column in columns},
        columns if asked.by or asked.everything else telling_columns(store, rows),
        {arm: answers_given(store, rows, arm, answers_of) for arm in rows.arms},
        answers_of,
        [_example(store, each, rows.arms[-1]) for each in rows.worsened[:most]],
        [_example(store, each, tested) for each in failing[:most]],
        [_example(store, each, tested) for each in rows.worst_by_metric(tested)[:most]],
    )


def _runs_in(rows: RowResults) -> int:
    return sum(len(series) for row in rows.in_totals for series in row.runs.values())


def _example(store: Store, row: RowResult, tested: ArmName) -> Example:
    """A failure of the arm under test, and a pass of the other if it has one."""
    chosen = {arm: row.example(arm, "fail" if arm == tested else "pass") for arm in row.runs}
    numbers = {arm: run.id for arm, run in chosen.items() if run}
    replies = {arm: runs.get(store, number).reply for arm, number in numbers.items()}
    failed = failed_checks(store, row, run) if (run := chosen[tested]) else {}
    return Example(row, numbers, replies, failed)


@dataclass(frozen=True)
class Room:
    """The most that is shown of each thing."""

    rows: int
    columns: int
    values: int
    chars: int


SCREEN = Room(rows=3, columns=2, values=5, chars=140)
PAGE = Room(rows=10, columns=4, values=12, chars=600)
EVERYTHING = Room(sys.maxsize, sys.maxsize, sys.maxsize, chars=20_000)


def not_counted(breakdown: Breakdown) -> list[str]:
    """Explains why the batch paid for more runs than the counts hold."""
    causes = []
    if breakdown.later:
        whose = " on the whole file" if breakdown.case.is_total else ""
        causes.append(f"{count(breakdown.later, 'run')} that the verdict{whose} did not wait for")
    if breakdown.unpaired:
        causes.append(f"{count(breakdown.unpaired, 'run')} paired with one that has no grade")
    return [f"Stored, but not counted here: {' and '.join(causes)}."] if causes else []


def held_back_in_words(rows: int) -> str:
    are = "row is" if rows == 1 else "rows are"
    return f"{rows:,} {are} held back, and not shown here. Totals count any that were run."


def breakdown_parts(breakdown: Breakdown, room: Room) -> list[Part]:
    """The tables, and then what was left out of them."""
    page = _Page(breakdown, room)
    parts = list(page.parts())
    if held_back := breakdown.case.design.rows_held_back:
        parts.insert(0, held_back_in_words(held_back))
    if page.left_out:
        command = f"workbench rows {breakdown.batch} --all"
        if breakdown.asked.by:
            command += " --by COLUMN"
        parts.append(f"Left out: {', '.join(page.left_out)}. `{command}` shows all.")
    return parts


class _Page:
    def __init__(self, breakdown: Breakdown, room: Room) -> None:
        self._breakdown, self._room = breakdown, room
        self._rows, self._tested = breakdown.rows, breakdown.tested
        self._of_arm = f" in the {self._tested} arm" if len(self._rows.arms) > 1 else ""
        self._metric = breakdown.case.design.metric
        self._checks = list(breakdown.case.checks)
        self.left_out: list[str] = []

    def parts(self) -> Iterator[Part]:
        # The rows of a `cases_file` are cases, which are listed with their own verdicts.
        if not self._breakdown.case.is_total:
            yield from self._rows_to_read()
        yield from self._slices()
        yield from self._answers()
        is_listed = self._rows.rows and not (self._breakdown.case.is_total or self._metric)
        if self._breakdown.repeated and is_listed:
            yield from self._repeats()

    def _leave_out(self, number: int, noun: str, rest: str = "") -> None:
        if number > 0:
            self.left_out.append(f"{count(number, noun)} {rest}".strip())

    def _rows_to_read(self) -> Iterator[Part]:
        breakdown = self._breakdown
        compared = len(self._rows.arms) > 1 and not breakdown.asked.arm
        if compared:
            yield from self._examples("got worse", breakdown.worsened, len(self._rows.worsened))
        failing = len(self._rows.failing(self._tested))
        if self._metric:
            if not compared or breakdown.asked.everything:
                what = f"by {METRICS[self._metric].noun}{self._of_arm}"
                total = len(self._rows.worst_by_metric(self._tested))
                yield from self._examples(what, breakdown.worst, total, "the worst first")
        elif not compared or breakdown.asked.everything:
            yield from self._examples(f"failed{self._of_arm}", breakdown.failing, failing)
        else:
            self._leave_out(failing, "row", f"that failed{self._of_arm}")

    def _examples(
        self, what: str, examples: list[Example], total: int, order: str = ""
    ) -> Iterator[Part]:
        if not (shown := examples[: self._room.rows]):
            return
        self._leave_out(total - len(shown), "more row", what if order else f"that {what}")
        yield Heading(f"{count(total, 'row')} {what}", order)
        replies = [reply.strip() for each in shown for reply in each.replies.values()]
        short = all(len(reply) <= _SHORT_REPLY and reply.isprintable() for reply in replies)
        if short and not (self._checks or self._breakdown.asked.everything):
            yield self._example_table(shown)
        else:
            yield from map(self._example_block, shown)

    def _example_table(self, examples: list[Example]) -> Rows:
        arms = self._rows.arms
        headings = ["input", *(arms if len(arms) > 1 else ["reply"])]
        expects = any(each.result.row.expected for each in examples)
        if expects:
            headings.insert(1, "expected")
        table = []
        for each in examples:
            cells = [one_line(each.result.row.text, self._room.chars)]
            if expects:
                cells.append(one_line(each.result.row.expected or "", _CELL_CHARS))
            for arm in arms:
                reply = each.replies.get(arm, "–").strip() or "(empty)"
                cells.append(f"{reply}{_figure(each.result, arm)}")
            table.append(tuple(cells))
        return Rows(tuple(headings), table)

    def _example_block(self, example: Example) -> Quoted:
        row = example.result.row
        texts, failed = {"input": row.text}, example.failed
        if self._checks:
            for name in sorted(failed, key=lambda x: x not in self._checks[:1]):
                texts[f"failed {one_line(name, _CELL_CHARS)}"] = failure_said(failed[name])
        elif row.expected:
            texts["expected"] = row.expected
            reply = example.replies.get(self._tested, "").strip()
            for check in (x for x in failed.values() if x.expected and x.given != reply):
                texts["read as"] = "no clear answer" if check.given is None else check.given
        for arm, reply in example.replies.items():
            name = arm if len(self._rows.arms) > 1 else "reply"
            texts[f"{name} R{example.runs[arm]}{_figure(example.result, arm)}"] = reply
        lines = [(one_line(f"{row.case}/{row.name}"), "heading")]
        for label, text in texts.items():
            shown = cut(text, self._room.chars)
            if not self._breakdown.asked.everything:
                shown = " ".join(shown.split())
            first, *rest = (line for line, _ in quoted(shown, len(shown)).lines)
            lines += [(f"  {label}: {first}", ""), *((f"    {line}", "") for line in rest)]
        return Quoted(lines)

    def _slices(self) -> Iterator[Part]:
        slices = [(x, self._breakdown.slices[x]) for x in self._breakdown.telling]
        shown = slices if self._breakdown.asked.by else slices[: self._room.columns]
        metric, as_rates = self._metric, self._breakdown.case.size_known
        if shown and metric:
            yield Heading(f"Mean {METRICS[metric].noun} by column", "leads, not verdicts")
        elif shown and not as_rates:
            yield Heading("Passes by column", "leads, not verdicts")
        elif shown:
            yield Heading("Pass rates by column", "95% intervals; leads, not verdicts")
        most = self._room.values
        if self._breakdown.asked.by:
            most = max(most, PAGE.values)
        arms = self._rows.arms if len(self._rows.arms) > 1 else ("mean" if metric else "passed",)
        for column, values in shown:
            name = one_line(column, _CELL_CHARS)
            yield Rows(
                (name, "rows", *arms),
                [_slice_row(each, metric, as_rates) for each in values[:most]],
            )
            self._leave_out(len(values) - most, "more value", f"of {name}")
        self._leave_out(len(slices) - len(shown), "more column")

    def _answers(self) -> Iterator[Part]:
        answers = self._breakdown.telling_answers(self._tested)
        wrong = [each for each in answers.items() if set(each[1]) != {each[0]}]
        wrong.sort(key=lambda each: -_mistakes(*each))
        if not (wrong and self._breakdown.case.arms[self._tested].outcomes["fail"]):
            return
        most, check = self._room.values, self._breakdown.answers_of
        if check and _mistakes(*wrong[0]) == 1:
            return  # No mistake recurs, so the failing rows say as much.
        of = f" for {one_line(check, _CELL_CHARS)}" if check else ""
        yield Heading(f"Expected against given{of}{self._of_arm}", "most mistakes first")
        rows = [(one_line(name, _CELL_CHARS), self._given(given)) for name, given in wrong[:most]]
        yield Rows(("expected", "given"), rows)
        self._leave_out(len(wrong) - most, "more expected answer")

    def _given(self, given: Counter[str]) -> str:
        shown = given.most_common(max(self._room.rows, _ANSWERS))
        said = [f"{one_line(answer, _CELL_CHARS)} ×{times:,}" for answer, times in shown]
        if len(given) > len(shown):
            said.append(f"and {len(given) - len(shown):,} more")
        return ", ".join(said)

    def _repeats(self) -> Iterator[Part]:
        flickering = self._rows.flickering(self._tested)
        verb = "flickers" if len(flickering) == 1 else "flicker"
        yield Heading(
            f"{count(len(flickering), 'row')} {verb}{self._of_arm}",
            "the same request both passed and failed",
        )
        if shown := flickering[: self._room.rows]:
            rows = [
                (one_line(x.row.text, self._room.chars), "{}/{}".format(*x.count(self._tested)))
                for x in shown
            ]
            yield Rows(("input", "passed"), rows)
            self._leave_out(len(flickering) - len(shown), "more flickering row")
        chances = self._rows.all_pass(self._tested)
        tries = [k for k in chances if k > 1 and (k in _TRIES or k == max(chances))]
        if tries:
            said = ", ".join(f"{whole_percent(chances[k])} for {k}" for k in tries)
            yield f"The chance that all of k tries on a row pass: {said}."


def _figure(row: RowResult, arm: ArmName) -> str:
    """What a reply alone does not show: the row's value, or its passes if it was repeated."""
    counted = row.count(arm)
    if row.metric and (mean := row.mean(arm)) is not None:
        over = f", the mean of {counted[1]}" if counted[1] > 1 else ""
        return f" ({METRICS[row.metric].written(mean)}{over})"
    return " (passed {}/{})".format(*counted) if counted[1] > 1 else ""


def _slice_row(part: Slice, metric: Metric | None, as_rates: bool) -> tuple[str, ...]:
    if metric:
        cells = ["–" if x is None else METRICS[metric].written(x) for x in part.means.values()]
    elif not as_rates:
        cells = ["{}/{}".format(*counted) for counted in part.counts.values()]
    else:
        cells = [
            f"{percent(counted)} ({rate_interval(counted, part.rows)})" if counted[1] else "–"
            for counted in part.counts.values()
        ]
    return one_line(part.value, _CELL_CHARS) or "(empty)", f"{part.rows:,}", *cells


def _mistakes(expected: str, given: Counter[str]) -> int:
    return sum(n for answer, n in given.items() if answer.casefold() != expected.casefold())
