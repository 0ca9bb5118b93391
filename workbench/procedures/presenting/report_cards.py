"""A judge's report card, as parts of a page, as lines for the app, and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict

from workbench.common.text import one_line
from workbench.evidence.design import Outcome
from workbench.evidence.figures import interval
from workbench.graders.report_card import Mistake, ReportCard
from workbench.pages.parts import Heading, Paragraph, Part, Rows, Toned, quoted
from workbench.procedures.presenting.as_json import Json

_KINDS = {"pass": "good", "fail": "bad"}
_MISTAKES_SHOWN = 10
_REPLY_CHARS = 400


def card_parts(card: ReportCard) -> Iterator[Part]:
    rows = [(f"should {kind}", *_figures(card, kind)) for kind in card.counts]
    table = Rows(("examples", "right", "accuracy", "95% interval"), rows)
    yield Paragraph(
        [Heading(f"Report card: {one_line(card.judge)}", one_line(card.model))], [table]
    )
    for each in card.mistakes[:_MISTAKES_SHOWN]:
        under: list[Part] = [quoted(each.reply, _REPLY_CHARS), _why(each)]
        yield Paragraph([Toned(_what(each), "worse")], under)
    if more := _more(card):
        yield Paragraph([more])


def accuracy_lines(card: ReportCard) -> Iterator[Toned]:
    yield Toned(f"Report card: {one_line(card.judge)} ({one_line(card.model)})", "heading")
    for kind in card.counts:
        right, _, between = _figures(card, kind)
        yield Toned(f"should {kind}: {right} right ({between})")


def mistake_lines(card: ReportCard) -> Iterator[Toned]:
    for each in card.mistakes[:_MISTAKES_SHOWN]:
        yield Toned(_what(each), "worse")
        yield Toned(f"“{one_line(each.reply, _REPLY_CHARS)}”")
        yield Toned(_why(each), "quiet")
    if more := _more(card):
        yield Toned(more, "quiet")


def card_json(card: ReportCard) -> Json:
    kinds = {
        f"should_{kind}": {
            "right": right,
            "examples": examples,
            "accuracy": right / examples,
            "interval": list(interval(right, examples)),
        }
        for kind, (right, examples) in card.counts.items()
    }
    wrong = [asdict(each) for each in card.mistakes]
    return {"judge": card.judge, "model": card.model, **kinds, "wrong": wrong}


def _figures(card: ReportCard, kind: Outcome) -> tuple[str, str, str]:
    right, examples = card.counts[kind]
    between = "{:.0%} to {:.0%}".format(*interval(right, examples))
    return f"{right:,}/{examples:,}", f"{100 * right // examples}%", between


def _what(mistake: Mistake) -> str:
    did = {"pass": "passed", "fail": "failed"}.get(mistake.got, "gave no verdict on")
    if mistake.from_a_label:
        return f"It {did} a reply that you labelled {_KINDS[mistake.expected]}:"
    return f"It {did} a {_KINDS[mistake.expected]} reply, {one_line(mistake.file, 200)}:"


def _why(mistake: Mistake) -> str:
    said = f"Its reason: {one_line(mistake.reason, _REPLY_CHARS) or 'none given'}"
    if mistake.values_from:
        said += (
            f" (with the values of `{one_line(mistake.values_from)}`; a .vars.toml file beside "
            "the example gives it its own)"
        )
    return said


def _more(card: ReportCard) -> str:
    more = len(card.mistakes) - _MISTAKES_SHOWN
    return f"It got {more:,} more wrong. `--json` lists them all." if more > 0 else ""
