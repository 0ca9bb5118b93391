"""The gate's report, told once and drawn for a terminal or as Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import RenderableType

from workbench.common import limits
from workbench.common.errors import Exit
from workbench.common.money import Spend
from workbench.common.text import count, one_line, printable
from workbench.procedures import sentences
from workbench.procedures.cases import CaseResult
from workbench.procedures.gate.result import UNCHANGED, GatedFile, QuotedReply, gate_exit, headline
from workbench.procedures.result import BatchResult
from workbench.report import markup, terminal
from workbench.report.figures import fired
from workbench.scenario.difference import Line

_REPLY_CHARS, _LINE_CHARS, _LINES_PER_CASE = 1200, 1000, 20
_COLUMNS = ("test", "verdict", "passed before", "passed after")
_ORDER = {"worse": 0, "unclear": 1}
_STYLES = {"added": "green", "removed": "red", "heading": "bold", "quiet": "dim"}
_HEADLINE_STYLES = {Exit.DONE: "bold green", Exit.FAILED: "bold red"}


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Quoted:
    lines: list[Line]
    language: str = "text"


@dataclass(frozen=True)
class Rows:
    rows: list[tuple[str, ...]]


Part = str | Heading | Quoted | Rows


def gate_lines(results: Sequence[GatedFile]) -> Iterator[RenderableType]:
    yield terminal.text(headline(results), _HEADLINE_STYLES.get(gate_exit(results), "bold yellow"))
    for part in _parts(results, limits.CASES):
        if isinstance(part, Heading):
            yield from ("", terminal.text(part.text, "bold"))
        elif isinstance(part, Quoted):
            for line, tone in part.lines:
                yield terminal.text("  │ ", "dim") + terminal.text(line, _STYLES.get(tone, ""))
        elif isinstance(part, Rows):
            table = terminal.table(*_COLUMNS)
            for name, verdict, *rates in part.rows:
                table.add_row(terminal.text(name), terminal.term(verdict), *rates)
            yield terminal.indented(table)
        else:
            yield terminal.indented(terminal.text(part))


def gate_markdown(results: Sequence[GatedFile], limit: int) -> str:
    """The report within `limit` characters. It tells of fewer cases rather than cut a block."""
    title, most = f"## {markup.inline(headline(results))}", limits.CASES
    while most:
        page = "\n\n".join([title, *map(_markdown, _parts(results, most))]) + "\n"
        if len(page) <= limit:
            return page
        most //= 2
    return f"{title}\n\nThe details do not fit here. The command's output has them.\n"


def case_parts(gate: GatedFile, case: CaseResult) -> Iterator[Part]:
    assert gate.result
    yield sentences.sentence(sentences.case_sentence(gate.result.batch, case))
    if case.tested.fired:
        yield f"Failed on: {fired(case.tested)}"
    for name, reply in gate.replies.get(case.name, {}).items():
        when = "before" if name == "passing" else "after"
        yield f"A {name} reply, {when} the change{', cut at `max_tokens`' if reply.cut else ''}:"
        yield _quoted(reply)
        for check in reply.fired:
            yield one_line(": ".join(filter(None, [f"Rule {check.grader}", check.detail])), 300)


def _parts(results: Sequence[GatedFile], most: int) -> Iterator[Part]:
    """The report's parts in order, with at most `most` entries in any list."""
    for gate in results:
        change = gate.change
        head = change.head[:7] if change.head else "the working tree"
        yield Heading(f"{change.file}, from {change.base[:7]} to {head}")
        yield from change.notes
        if gate.result:
            yield from _batch_parts(gate, gate.result, most)
        elif len(results) > 1:
            yield UNCHANGED
    spend = sum((gate.spend for gate in results), Spend())
    yield Heading(f"Cost: {spend}, for {count(spend.runs, 'run')}")
    for gate in results:
        if gate.result:
            yield f"{gate.result.batch.name}: {gate.result.batch.result.why_stopped}"


def _batch_parts(gate: GatedFile, result: BatchResult, most: int) -> Iterator[Part]:
    batch = result.batch
    if batch.exploratory:
        yield sentences.EXPLORATORY
    yield from (f"Warning: {each}" for each in batch.result.warnings)
    cases = sorted(result.cases, key=lambda case: _ORDER.get(case.verdict or "", len(_ORDER)))
    yield Rows([_row(case) for case in cases[:most]])
    yield from _left_out(len(cases) - most, "test")
    doubtful = [case for case in cases if case.verdict in _ORDER]
    for case in doubtful[:most]:
        yield Heading(f"{(case.verdict or '').capitalize()}: {one_line(case.name)}")
        yield from case_parts(gate, case)
    if gate.having("unclear") and gate.exit == Exit.DONE:
        yield "`--allow-unclear` lets this pass."
    lines, room = gate.change.difference, most * _LINES_PER_CASE
    if lines:
        yield Heading("What changed")
        yield Quoted([(_cut(line, _LINE_CHARS), tone) for line, tone in lines[:room]], "diff")
        yield from _left_out(len(lines) - room, "line")


def _row(case: CaseResult) -> tuple[str, ...]:
    return one_line(case.name), case.verdict or "", *map(sentences.rate, case.arms.values())


def _quoted(reply: QuotedReply) -> Quoted:
    text = printable(_cut(reply.text, _REPLY_CHARS)).strip("\n") or "(empty)"
    return Quoted([(line, "") for line in text.split("\n")])


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def _left_out(number: int, noun: str) -> list[str]:
    return (
        [f"… and {count(number, f'more {noun}')}, in the command's output."] if number > 0 else []
    )


def _markdown(part: Part) -> str:
    if isinstance(part, Heading):
        return f"#### {markup.inline(part.text)}"
    if isinstance(part, Quoted):
        return markup.block("\n".join(line for line, _ in part.lines), part.language)
    return markup.table(_COLUMNS, part.rows) if isinstance(part, Rows) else markup.inline(part)
