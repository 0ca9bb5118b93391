"""The gate's report, at the length of a screen or of a page on GitHub."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workbench.common import limits
from workbench.common.errors import Exit
from workbench.common.money import Spend
from workbench.common.text import count, one_line, words
from workbench.engine.specification import Options
from workbench.pages import markdown
from workbench.pages.parts import Heading, Paragraph, Part, Quoted, Rows, cut, quoted
from workbench.procedures import phrases, sentences
from workbench.procedures.cases import CaseResult, as_counted
from workbench.procedures.gate.result import (
    GatedFile,
    GateResult,
    gate_exit,
    headline,
    why_nothing_ran,
)
from workbench.procedures.presenting import listing
from workbench.procedures.presenting.arms import (
    arm_parts,
    fired,
    mean_of,
    usage_parts,
)
from workbench.procedures.presenting.breakdown import (
    PAGE,
    SCREEN,
    Room,
    breakdown_parts,
    not_counted,
)
from workbench.procedures.presenting.checks import check_parts
from workbench.procedures.result import BatchResult, dropped_together
from workbench.scenario.keys.metrics import METRICS
from workbench.store.batch_runs import Tally

_REPLY_CHARS, _LINE_CHARS, _LINES_PER_CASE = 1200, 1000, 20
_COLUMNS = ("test", "verdict", "passed before", "passed after")
_WITH_METRICS = ("test", "verdict", "before", "after")
TONES = {Exit.DONE: "held", Exit.FAILED: "worse"}
_EXPLAINED = ("worse", "unclear")
# Reasons for a verdict that the pass rates beside it would seem to contradict.
_UNGRADED = {"silent": "more replies with nothing to grade", "errors": "more errors"}


@dataclass(frozen=True)
class _Size:
    """How much a report tells."""

    entries: int  # The most in any list.
    room: Room
    # Of a long `cases_file`, only the worst few rows. A page on GitHub has all that fit, because
    # its reader has no store to ask for the rest.
    few_rows: bool = False


def gate_parts(results: Sequence[GatedFile]) -> Iterator[Part]:
    yield Heading(headline(results), tone=TONES.get(gate_exit(results), "unclear"))
    paragraphs: list[list[Part]] = []
    for part in _parts(results, _Size(limits.CASES, SCREEN, few_rows=True)):
        if isinstance(part, Heading):
            paragraphs.append([])
        paragraphs[-1].append(part)
    yield from (Paragraph([heading], under) for heading, *under in paragraphs)


def gate_markdown(results: Sequence[GatedFile], limit: int) -> str:
    """The report within `limit` characters. It tells of fewer cases rather than cut a block."""
    title, most = f"## {markdown.inline(headline(results))}", limits.CASES
    while most:
        parts = _parts(results, _Size(most, PAGE if most > PAGE.rows else SCREEN))
        page = "\n\n".join([title, *map(markdown.of_part, parts)]) + "\n"
        if len(page) <= limit:
            return page
        most //= 2
    return f"{title}\n\nThe details do not fit here. The command's output has them.\n"


def case_parts(gate: GatedFile, case: CaseResult, room: Room) -> Iterator[Part]:
    assert gate.result
    case = _as_counted(gate, case)
    yield sentences.sentence(sentences.case_sentence(gate.result.batch, case))
    if case.design.metric:
        yield from arm_parts(gate.result, case)
    yield from check_parts(case)
    if case.tested.fired and (not case.checks or any(each.line for each in case.tested.fired)):
        yield f"Failed on: {fired(case.tested)}"
    if case.design.rows:
        yield from not_counted(gate.breakdowns[case.name])
        yield from breakdown_parts(gate.breakdowns[case.name], room)
        if gate.breakdowns[case.name].worsened:
            return
    for name, reply in gate.replies.get(case.name, {}).items():
        when = "before" if name == "passing" else "after"
        kind = "typical" if case.design.metric and case.decision.reason != "silent" else name
        yield f"A {kind} reply, {when} the change{', cut at `max_tokens`' if reply.cut else ''}:"
        yield quoted(reply.text, _REPLY_CHARS)
        for check in reply.fired:
            yield one_line(": ".join(filter(None, [f"Rule {check.grader}", check.detail])), 300)


def broad_drop_parts(result: BatchResult) -> Iterator[Part]:
    """What fell, when no case fell far enough to be worse by itself."""
    guards = dropped_together(result.batch, result.cases)
    fell = sum(listing.gain_of(case) < 0 for case in guards)
    rose = sum(listing.gain_of(case) > 0 for case in guards)
    moved = f"the pass rate fell in {fell:,} and rose in {rose:,}"
    if metric := guards[0].design.metric:
        moved = f"the {METRICS[metric].noun} got worse in {fell:,} and better in {rose:,}"
    yield f"No one test fell far enough to be worse by itself, but of {len(guards):,}, {moved}."
    if (after := Tally.of_all(case.tested for case in guards)).fired:
        yield f"Failed on: {fired(after)}"


def _parts(results: Sequence[GatedFile], size: _Size) -> Iterator[Part]:
    for gate in results:
        change = gate.change
        head = change.head[:7] if change.head else "the working tree"
        yield Heading(f"{change.title}, from {change.base[:7]} to {head}")
        yield from change.notes
        # A page on GitHub is read away from the folder in which the gate was run.
        if command := _blame(gate, gate.path if size.few_rows else change.file):
            yield f"To find the cause, run `{command}`."
        if gate.result:
            yield from _batch_parts(gate, gate.result, size)
        elif change.same_as:
            yield why_nothing_ran([change])
        elif len(results) > 1:
            yield headline([gate])
    spend = sum((gate.spend for gate in results), Spend())
    yield Heading(f"Cost: {spend}, for {count(spend.runs, 'run')}")
    for gate in results:
        if gate.result:
            yield f"{gate.result.batch.name}: {gate.result.batch.result.why_stopped}"
            yield from usage_parts(gate.result)


def _blame(gate: GatedFile, file: str) -> str | None:
    """The command that searches the first worse case, if there is one that can be searched."""
    worse = (x for x in gate.cases if x.verdict == "worse" and not x.design.metric)
    if not (gate.result and (case := next(worse, None))):
        return None
    change = gate.change
    command = ["workbench", "blame", file, "--base", change.base[:7]]
    command += ["--head", change.head[:7]] if change.head else []
    command += ["--commits"] if change.program_files else []  # Code cannot be mixed line by line.
    if len(gate.cases) > 1 or gate.result.batch.read("options", Options).cases:
        command += ["--case", case.name]
    return shlex.join(command)


def _batch_parts(gate: GatedFile, result: GateResult, size: _Size) -> Iterator[Part]:
    batch, most = result.batch, size.entries
    if batch.exploratory:
        yield sentences.EXPLORATORY
    yield from (f"Warning: {each}" for each in result.warnings)
    listed = _listed(result, size)
    yield from _table(gate, result, listed, most)
    if result.broad_drop:
        yield Heading("Worse as a whole")
        yield from broad_drop_parts(result)
    # A mean can hide harm, so a dataset is explained even if it held, unless others need the room.
    named = {each.case for each in result.conclusion.harm}
    if gate.change.batches == 1:
        named |= {each.name for each in listed if each.design.rows}
    explained = [x for x in listed if x.verdict in _EXPLAINED or x.name in named]
    for total in (each for each in result.totals if each.checks):
        yield Heading(f"Checks: {one_line(total.name)}")
        yield from check_parts(_as_counted(gate, total))
    explained = [x for x in explained if not sentences.left_beside_worse(batch, x)]
    skipped = _rows_not_to_explain(result, explained) if size.few_rows else set()
    for case in [x for x in explained if x.name not in skipped][:most]:
        yield Heading(f"{words(case.verdict or '').capitalize()}: {one_line(case.name)}")
        yield from case_parts(gate, case, size.room)
    if skipped:
        yield Heading(
            f"Left out: the details of {count(len(skipped), 'more row')}",
            f"`workbench show {batch.name}` lists every run and its reply",
        )
    is_unclear = result.conclusion.rates_open or any(x.verdict == "unclear" for x in gate.cases)
    if gate.exit == Exit.DONE and is_unclear:
        yield "`--allow-unclear` lets this pass."
    lines, length = gate.change.difference, most * _LINES_PER_CASE
    if lines:
        yield Heading("What changed")
        yield Quoted([(cut(line, _LINE_CHARS), tone) for line, tone in lines[:length]], "diff")
        if len(lines) > length:
            yield f"… and {count(len(lines) - length, 'more line')}, in the command's output."


def _rows_not_to_explain(result: BatchResult, cases: Sequence[CaseResult]) -> set[str]:
    """Names the rows of long files, but for a few: worse ones, or if there are none, unclear."""
    long_files = _long_files(result)
    rows = [case for case in cases if case.design.group in long_files]
    worse = [row for row in rows if row.verdict == "worse"]
    # The section on the broad drop explains the rows that only fell together.
    unexplained = [row for row in rows if row.decision.reason != "fell_together"]
    kept = worse[: SCREEN.rows] or unexplained[: listing.FEW_ROWS]
    return {row.name for row in rows} - {row.name for row in kept}


def _table(
    gate: GatedFile, result: BatchResult, cases: Sequence[CaseResult], most: int
) -> Iterator[Part]:
    rows = [_row(_as_counted(gate, case)) for case in (*result.totals, *cases[:most])]
    metrics = any(case.design.metric for case in result.cases)
    yield Rows(_WITH_METRICS if metrics else _COLUMNS, rows, verdict_column=1)
    if gate.exit != Exit.DONE and (held := sentences.ruled_out(result.cases)):
        yield f"Here `held` rules out only {held}."
    if len(cases) > most:
        yield f"… and {count(len(cases) - most, 'more test')}, in the command's JSON output."
    shown = {case.name for case in cases[:most]}
    for name, members in _long_files(result).items():
        yield (
            f"{one_line(name)} has {listing.rows_told(members)}. {_rows_left_out(members, shown)}: "
            f"`workbench rows {result.batch.name} --all` shows all."
        )


def _long_files(result: BatchResult) -> dict[str, list[CaseResult]]:
    """The rows of each long `cases_file`, by its case's name."""
    files = {total.name: result.conclusion.rows_of(total) for total in result.totals}
    return {name: rows for name, rows in files.items() if len(rows) > listing.FEW_ROWS}


def _rows_left_out(rows: Sequence[CaseResult], shown: set[str]) -> str:
    hidden = [row for row in rows if row.name not in shown]
    doubtful = [row for row in hidden if row.verdict in listing.DOUBTFUL]
    if not all(map(_was_cut_off, doubtful)):
        return f"The table leaves out {len(hidden):,}, {len(doubtful):,} of them worse or unclear"
    which = "held or were cut off" if any(map(_was_cut_off, rows)) else "held"
    return f"Rows that {which} may be left out"


def _listed(result: BatchResult, size: _Size) -> list[CaseResult]:
    """The cases, worst first, but of a long `cases_file` only rows that need a look."""
    cases = []
    for case in result.as_written:
        rows = result.conclusion.rows_of(case) if case.is_total else [case]
        if len(rows) > listing.FEW_ROWS:
            # A stop leaves every open row unclear, which says nothing about any one of them.
            cut_off = [row for row in rows if _was_cut_off(row) and row.tested.outcomes["fail"]]
            rows = [row for row in rows if not _was_cut_off(row)]
            rows += sorted(cut_off, key=listing.gain_of)[: listing.FEW_ROWS]
            rows = listing.needing_a_look(result.conclusion, rows)
            # In a broad drop many rows that held have fallen, and a few are enough to show it.
            doubtful = sum(row.verdict in listing.DOUBTFUL for row in rows)
            rows = rows[: listing.FEW_ROWS if size.few_rows else max(doubtful, listing.FEW_ROWS)]
        cases += rows
    return sorted(cases, key=lambda case: listing.urgency(case.verdict))


def _was_cut_off(case: CaseResult) -> bool:
    """Whether it is unclear only because the batch stopped."""
    return case.verdict == "unclear" and not case.decision.verdict


def _as_counted(gate: GatedFile, case: CaseResult) -> CaseResult:
    assert gate.result
    if case.design.rows:
        return gate.breakdowns[case.name].case
    return as_counted(gate.result.runs, case)


def _row(case: CaseResult) -> tuple[str, ...]:
    name = one_line(case.name) + (" (all rows)" if case.is_total else "")
    if metric := case.design.metric:
        means = (mean_of(metric, tally) for tally in case.arms.values())
        return f"{name} (mean {METRICS[metric].noun})", case.verdict or "", *means
    if case.decision.reason in _UNGRADED:
        name += f" ({_UNGRADED[case.decision.reason]})"
    return name, case.verdict or "", *map(phrases.rate, case.arms.values())
