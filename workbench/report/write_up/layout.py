"""The report as Markdown, and as one HTML page with no script and no request to anywhere."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from workbench.common.text import count, printable
from workbench.pages.glyphs import GLYPHS
from workbench.pages.markdown import NAME, block, inline, of_part, table
from workbench.pages.parts import Heading, Quoted, Rows, as_text, flattened
from workbench.report.write_up.cases import Rate
from workbench.report.write_up.contents import BatchSection, Section, WriteUp
from workbench.report.write_up.overview import HEADINGS

_OF_AN_ARM = ("arm", "passed", "95% interval", "failed on")
_CHART_POINTS = 200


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
        rows = [(rate.case.name, rate.verdict, *_of_an_arm(rate)) for rate in section.rates]
        yield table(("case", "verdict", *_OF_AN_ARM), rows)
    yield from map(inline, section.remarks)


def as_html(report: WriteUp) -> str:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    pages.filters["with_names"] = _with_names
    pages.filters |= {"flattened": flattened, "as_text": as_text}
    pages.tests["heading"] = lambda part: isinstance(part, Heading)
    pages.tests["quoted"] = lambda part: isinstance(part, Quoted)
    pages.tests["rows"] = lambda part: isinstance(part, Rows)
    curve = report.curve
    return pages.get_template("report.html").render(
        report=report,
        headings=HEADINGS,
        glyphs=GLYPHS,
        spend=curve.sampled(_CHART_POINTS) if curve.totals else [],
        times=[
            f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}"
            for at in curve.times[:1] + curve.times[-1:]
        ],
        count=count,
    )


def _with_names(sentence: str) -> Markup:
    """A plain `name` in backticks becomes code. All of it is escaped."""
    parts = NAME.split(printable(sentence))
    parts[1::2] = [Markup("<code>{}</code>").format(name[1:-1]) for name in parts[1::2]]
    return Markup().join(parts)
