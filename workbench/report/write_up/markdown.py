"""The report as Markdown."""

from collections.abc import Iterator

from workbench.common.text import count
from workbench.pages.markdown import block, inline, of_part, table
from workbench.report.write_up.cases import Rate
from workbench.report.write_up.comparison import HEADINGS
from workbench.report.write_up.contents import BatchSection, Section, WriteUp

_OF_AN_ARM = ("arm", "passed", "95% interval", "failed on")


def as_markdown(report: WriteUp) -> str:
    return "\n\n".join(_paragraphs(report)) + "\n"


def _paragraphs(report: WriteUp) -> Iterator[str]:
    investigation = report.investigation
    yield f"# {inline(report.title)}"
    yield from map(inline, report.totals)
    if report.table:
        yield table(HEADINGS, report.table)
        yield report.caption
    yield from map(of_part, report.races)
    yield "## Still open"
    yield "\n".join(f"- {inline(line)}" for line in report.still_open) or "Nothing."
    for section in report.sections:
        yield from _section(section)
    for each in report.measured:
        yield f"## {inline(each.title)}"
        yield f"**{inline(each.finding.summary)}**"
        yield from _figures(each)
        yield from map(of_part, each.usage)
    if report.older:
        yield report.older
    if notes := investigation.notebook.loose_notes:
        yield "## Notes"
        yield from (inline(note.text) for note in notes)
    yield "## Ledger"
    rows = [
        (a.scenario, f"{a.spend.runs:,}", str(a.spend), str(a.cap)) for a in investigation.accounts
    ]
    yield table(("scenario", "runs", "cost", "cap"), rows)


def _of_an_arm(rate: Rate) -> tuple[str, ...]:
    return rate.arm, rate.passed, rate.interval_text, rate.fired


def _section(section: Section) -> Iterator[str]:
    standing, spend = section.standing, section.standing.spend
    yield f"## {inline(standing.hypothesis.id)}: {inline(standing.hypothesis.claim)}"
    yield f"**{inline(standing.summary or 'Not tested yet.')}**"
    yield from _figures(section)
    yield inline(f"{standing.hypothesis.scenario}: {count(spend.runs, 'run')}, {spend}.")
    yield from map(of_part, section.usage)
    if section.difference:
        yield block("\n".join(line for line, _ in section.difference), "diff")
    for label, reply in section.replies:
        yield f"{inline(label)}:"
        yield block(reply)
    for note in standing.notes:
        yield f"Note: {inline(note.text)}" + (f" (run {inline(note.run)})" if note.run else "")
        if note.quote:
            yield block(note.quote)


def _figures(section: Section | BatchSection) -> Iterator[str]:
    for each in section.blocks:
        yield f"### {inline(each.title)}"
        if each.change:
            yield inline(each.change)
        if each.rates:
            yield table(_OF_AN_ARM, map(_of_an_arm, each.rates))
        yield from map(of_part, each.parts)
    if section.rates:
        rows = [(rate.case, rate.verdict, *_of_an_arm(rate)) for rate in section.rates]
        yield table(("case", "verdict", *_OF_AN_ARM), rows)
    yield from map(inline, section.remarks)
