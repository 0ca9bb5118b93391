"""Draws a document as one HTML page, with no script and no request to anywhere."""

from collections.abc import Iterable
from importlib.resources import files

from markupsafe import Markup

from workbench.common.text import printable, words
from workbench.pages.charts import Chart, bar, escaped, svg_of
from workbench.pages.document import Card, DocumentPart, Folded, RatedRows, Title
from workbench.pages.markdown import NAME
from workbench.pages.parts import Heading, Paragraph, Part, Quoted, Rows, Toned, flattened

_PAGE = Markup("""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
<main>
<h1>{title}</h1>
{body}
</main>
</html>
""")
_LONG_CELL = 30  # A longer one wraps.


def page(title: str, parts: Iterable[DocumentPart]) -> str:
    style = Markup(files("workbench.pages").joinpath("page.css").read_text("utf-8"))
    return str(_PAGE.format(title=printable(title), style=style, body=_all(parts)))


def _all(parts: Iterable[DocumentPart]) -> Markup:
    return Markup("\n").join(map(_drawn, parts))


def _tag(name: str, *inside: str, style: str = "") -> Markup:
    """An element. Whatever is not already `Markup` is escaped."""
    styled = Markup(' class="{}"').format(style) if style else ""
    return Markup("<{0}{1}>{2}</{0}>").format(name, styled, escaped(inside))


def _sentence(text: str) -> Markup:
    """A plain `name` in backticks becomes code."""
    parts = NAME.split(printable(text))
    parts[1::2] = [_tag("code", name[1:-1]) for name in parts[1::2]]
    return Markup().join(parts)


def _drawn(part: DocumentPart) -> Markup:
    if isinstance(part, Title):
        return _tag(f"h{part.level}", part.text)
    if isinstance(part, Card):
        return _card(part)
    if isinstance(part, Folded):
        status = _tag("span", part.status.text, style=f"status {part.status.tone}")
        summary = _tag("summary", _tag("span", part.title), " ", status)
        return _tag("details", summary, _tag("div", _all(part.parts)))
    if isinstance(part, RatedRows):
        return _table(part)
    return svg_of(part) if isinstance(part, Chart) else _of_part(part)


def _of_part(part: Part) -> Markup:
    if isinstance(part, Paragraph):
        return _all(flattened([part]))
    if isinstance(part, Heading):
        rest = (_tag("span", text, style=tone) for text, tone in part.then)
        return _tag("h5", part.text, " ", _tag("span", part.aside, style="quiet"), " ", *rest)
    if isinstance(part, Quoted):
        return _tag("pre", *(_tag("span", f"{text}\n", style=tone) for text, tone in part.lines))
    if isinstance(part, Rows):
        return _table(RatedRows(part, 0, ()))
    text, tone = part if isinstance(part, Toned) else (part, "")
    return _tag("p", _sentence(text), style=tone)


def _card(card: Card) -> Markup:
    inside = [
        _tag("p", card.subject, style="subject"),
        _tag("h2", card.answer.text, style=card.answer.tone),
    ]
    if card.detail:
        inside.append(_tag("p", card.detail, style="detail"))
    if card.figures:
        figures = (
            _tag("div", _tag("dt", label), _tag("dd", _tag("strong", value), " ", note))
            for label, value, note in card.figures
        )
        inside.append(_tag("dl", *figures, style="figures"))
    points = (_tag("dt", label) + _tag("dd", _sentence(text)) for label, text in card.points)
    return _tag("section", *inside, _tag("dl", *points, style="points"), style="card")


def _table(rated: RatedRows) -> Markup:
    rows, column, spans = rated.rows, rated.column, rated.spans
    sides = [
        f"{'right' * (at in rows.right)} {'minor' * (heading in rated.minor)}".strip()
        for at, heading in enumerate(rows.headings)
    ]
    lines = [[_tag("th", x, style=side) for x, side in zip(rows.headings, sides, strict=False)]]
    for number, row in enumerate(rows.rows):
        cells, styles = list(row), ["prose" if len(x) > _LONG_CELL else "" for x in row]
        if (at := rows.verdict_column) is not None:
            cells[at], styles[at] = words(row[at]), row[at]
        if rows.tones:
            styles[-1] += f" {rows.tones[number]}"
        styled = zip(cells, styles, sides, strict=False)
        lines.append([_tag("td", x, style=f"{y} {side}".strip()) for x, y, side in styled])
    if any(spans):
        lines[0].insert(column + 1, _tag("th", style="minor"))
        for line, span in zip(lines[1:], spans, strict=True):
            line.insert(column + 1, _tag("td", bar(span) if span else "", style="minor"))
    table = _tag("table", Markup("\n").join(_tag("tr", *line) for line in lines))
    return _tag("div", table, style="scrolls")
