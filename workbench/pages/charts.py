"""Charts as inline SVG that needs no script. Their colours come from the page's style sheet."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup

from workbench.common.text import one_line, printable
from workbench.pages.placing import Box, boxes_along, places_for

# Text in a scaled picture gets too small to read, so each chart is drawn at two widths.
_SIZES = {"roomy": (860, 380), "narrow": (340, 340)}
_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 10, 42, 44
_INSET = 26  # Between an axis's end and the nearest dot.
_LABEL_CHARS, _TICK_ROOM = 32, 58
_FURTHEST_LABEL = 0.07  # As a share of the width. In a small picture, long leaders tangle.
_ALL_LABELLED = 16  # Of more dots, only those that are joined or have a tone get a label.
_LOG_FROM = 8  # The ratio of the largest value to the smallest.


class Span(NamedTuple):
    """A rate and its interval, as shares."""

    rate: float
    low: float
    high: float


@dataclass(frozen=True)
class Dot:
    name: str
    span: Span
    x: float = 0
    joined: bool = False  # The line runs through it. In a trend, it comes from the dot before.
    tone: str = ""  # "choice" or "today".
    said: str = ""  # What a pointer that rests on it shows.


@dataclass(frozen=True)
class Scatter:
    """Pass rates against an amount, with a line through the dots that are joined."""

    dots: Sequence[Dot]  # Those that most need a label first.
    axis: str
    unit: str  # How a tick is written, such as "${}".


@dataclass(frozen=True)
class Trend:
    """Pass rates in their order."""

    dots: Sequence[Dot]


@dataclass(frozen=True)
class GainBar:
    """The interval of a change in a pass rate, and the change itself if it is known."""

    low: float
    high: float
    mean: float | None


@dataclass(frozen=True)
class Area:
    """A running total at evenly spaced moments."""

    title: str
    totals: Sequence[float]
    ends: tuple[str, str]


Chart = Scatter | Trend | GainBar | Area


def svg_of(chart: Chart) -> Markup:
    if isinstance(chart, GainBar):
        return _gain(chart)
    if isinstance(chart, Area):
        return _area(chart)
    pictures = []
    for name, (width, height) in _SIZES.items():
        if isinstance(chart, Scatter):
            label, shapes = f"Pass rate against: {chart.axis}", _scatter(chart, width, height)
        else:
            height = 240
            label, shapes = "Pass rate of each version", _trend(chart, width, height)
        size = f"0 0 {width} {height}"
        pictures.append(_svg(f"chart {name}", label, *shapes, viewBox=size))
    return Markup("\n").join(pictures)


def bar(span: Span) -> Markup:
    """A rate in its interval, on a track from 0 to 100%."""
    rate, low, high = (f"{share:.1%}" for share in span)
    shapes = (
        _shape("line", "track", x1=0, x2="100%", y1=8, y2=8),
        _shape("line", "span", x1=low, x2=high, y1=8, y2=8),
        _shape("circle", "mark", cx=rate, cy=8, r=4),
    )
    return Markup('<svg class="bar" aria-hidden="true">{}</svg>').format(Markup().join(shapes))


def _shape(tag: str, style: str, *inside: str, **attributes: float | str) -> Markup:
    """An element. Whatever is not already `Markup` is escaped."""
    written = Markup().join(
        Markup(' {}="{}"').format(
            name.replace("_", "-"), printable(x) if isinstance(x, str) else f"{x:.1f}"
        )
        for name, x in attributes.items()
    )
    return Markup('<{0} class="{1}"{2}>{3}</{0}>').format(tag, style, written, escaped(inside))


def escaped(parts: Iterable[str]) -> Markup:
    """The parts joined. Whatever is not already `Markup` is made printable, and escaped."""
    return Markup().join(x if isinstance(x, Markup) else printable(x) for x in parts)


def _svg(style: str, label: str, *shapes: Markup, **size: str) -> Markup:
    return _shape("svg", style, *shapes, role="img", aria_label=label, **size)


def _text(text: str, x: float | str, y: float, anchor: str = "start", style: str = "") -> Markup:
    return _shape("text", style, text, x=x, y=y, text_anchor=anchor)


def _line_through(points: Sequence[tuple[float, float]]) -> Markup:
    return _shape("polyline", "joined", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points))


def _rate_axis(
    dots: Sequence[Dot], width: int, height: int
) -> tuple[Callable[[float], float], list[Markup]]:
    """The height of each rate, and the grid lines. It spans just the tenths that the dots need."""
    low = min(math.floor(min(dot.span.low for dot in dots) * 10), 9)
    high = max(math.ceil(max(dot.span.high for dot in dots) * 10), low + 1)

    def y_of(rate: float) -> float:
        return _TOP + (high - rate * 10) / (high - low) * (height - _TOP - _BOTTOM)

    shapes = [_text("Pass rate", 0, 12, style="axis")]
    for tenth in range(high, low - 1, -2 if high - low > 7 else -1):
        y = y_of(tenth / 10)
        shapes.append(_shape("line", "rule", x1=_LEFT, x2=width - _RIGHT, y1=y, y2=y))
        shapes.append(_text(f"{tenth * 10}%", _LEFT - 7, y + 4, "end"))
    return y_of, shapes


def _amount_axis(
    values: Sequence[float], left: float, right: float
) -> tuple[Callable[[float], float], list[float], bool]:
    """The place of each amount, the ticks, and whether the scale is logarithmic.

    Zero has no place on such a scale, so there it gets one of its own at the left.
    """
    positive = [value for value in values if value > 0] or [1]
    least, most = min(positive), max(positive)
    powers = range(math.floor(math.log10(least)) - 2, math.ceil(math.log10(most)) + 1)
    rounds = [float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5)]
    if most < _LOG_FROM * least:
        step = next(each for each in rounds if each * 5 >= most)
        ticks = [step * number for number in range(math.ceil(most / step - 1e-9) + 1)]
        return lambda value: left + value / ticks[-1] * (right - left), ticks, False
    has_zero = min(values) <= 0
    start = left + _TICK_ROOM * has_zero

    def x_of(value: float) -> float:
        share = math.log(value / least) / math.log(most / least) if value > 0 else None
        return left if share is None else start + share * (right - start)

    ticks = [each for each in rounds if start - _INSET <= x_of(each) <= right + _INSET / 2]
    return x_of, [0.0] * has_zero + ticks, True


def _dot(dot: Dot, x: float, y_of: Callable[[float], float], style: str) -> tuple[Markup, Markup]:
    """Its interval and its circle, apart so that no interval is drawn over a circle."""
    low, high, hint = y_of(dot.span.low), y_of(dot.span.high), dot.said or dot.name
    radius = 7 if dot.tone == "choice" else 5
    circle = _shape(
        "circle", f"dot {style}", _shape("title", "", hint), cx=x, cy=y_of(dot.span.rate), r=radius
    )
    return _shape("line", f"whisker {style}", x1=x, x2=x, y1=low, y2=high), circle


def _scatter(chart: Scatter, width: int, height: int) -> Iterator[Markup]:
    dots, floor = chart.dots, height - _BOTTOM
    y_of, grid = _rate_axis(dots, width, height)
    x_of, ticks, is_log = _amount_axis(
        [dot.x for dot in dots], _LEFT + _INSET, width - _RIGHT - _INSET
    )
    yield from grid
    last = -math.inf
    for tick in ticks:
        if (x := x_of(tick)) - last >= _TICK_ROOM * 0.75:
            amount = f"{tick:,.10f}".rstrip("0").rstrip(".")
            amount += "0" * (len(amount.partition(".")[2]) == 1)
            yield _shape("line", "rule", x1=x, x2=x, y1=floor, y2=floor + 5)
            yield _text(chart.unit.format(amount), x, floor + 19, "middle")
            last = x
    axis = chart.axis + " (log scale)" * is_log
    yield _text(axis, width - _RIGHT, height - 4, "end", "axis")

    centres = [(x_of(dot.x), y_of(dot.span.rate)) for dot in dots]
    steps = sorted(centre for centre, dot in zip(centres, dots, strict=True) if dot.joined)
    yield _line_through(steps)
    styles = [f"{'on' if dot.joined else 'off'} {dot.tone}".strip() for dot in dots]
    drawn = [_dot(x, at[0], y_of, y) for x, at, y in zip(dots, centres, styles, strict=True)]
    yield from (whisker for whisker, _ in drawn)

    names = [one_line(dot.name, _LABEL_CHARS) for dot in dots]
    lines = [box for a, b in pairwise(steps) for box in boxes_along(a, b)] + [
        Box.around((x, y_of(dot.span.high)), (x, y_of(dot.span.low)))
        for dot, (x, _) in zip(dots, centres, strict=True)
    ]
    frame = Box(_LEFT, _TOP - 25, width, floor)
    places = places_for(names, centres, lines, frame, _FURTHEST_LABEL * width)
    for name, centre, dot, style, box in zip(names, centres, dots, styles, places, strict=True):
        if box and (len(dots) <= _ALL_LABELLED or dot.joined or dot.tone):
            yield from _label(name, centre, style, box)
    yield from (circle for _, circle in reversed(drawn))


def _label(name: str, centre: tuple[float, float], style: str, box: Box) -> Iterator[Markup]:
    """The name, against the side of its box that faces its dot, with a line to it if it is far."""
    x, y = box.nearest_to(centre)
    if math.dist(centre, (x, y)) > 14:
        yield _shape("line", "leader", x1=centre[0], y1=centre[1], x2=x, y2=y)
    anchor = "start" if x == box.left else "end" if x == box.right else "middle"
    at = (box.left + box.right) / 2 if anchor == "middle" else x
    yield _text(name, at, box.bottom - 4, anchor, f"label {style}")


def _trend(chart: Trend, width: int, height: int) -> Iterator[Markup]:
    room = width - _LEFT - _RIGHT
    dots = chart.dots[-(room // 36) :]
    y_of, grid = _rate_axis(dots, width, height)
    yield from grid
    step = room / len(dots)
    centres = [(_LEFT + step * (at + 0.5), y_of(dot.span.rate)) for at, dot in enumerate(dots)]
    for dot, (before, after) in zip(dots[1:], pairwise(centres), strict=True):
        if dot.joined:
            yield _line_through([before, after])
        else:
            x = after[0] - step / 2
            yield _shape("line", "break", x1=x, x2=x, y1=_TOP, y2=height - _BOTTOM)
    for dot, (x, _) in zip(dots, centres, strict=True):
        yield from _dot(dot, x, y_of, "on")
        yield _text(dot.name, x, height - _BOTTOM + 19, "middle")


def _gain(gain: GainBar) -> Markup:
    reach = next((x for x in (0.25, 0.5) if max(-gain.low, gain.high) <= x), 1)

    def at(change: float) -> str:
        return f"{0.5 + change / reach / 2:.1%}"

    shapes = [
        _shape("line", "track", x1=0, x2="100%", y1=16, y2=16),
        _shape("line", "zero", x1="50%", x2="50%", y1=2, y2=30),
        _shape("line", "span", x1=at(gain.low), x2=at(gain.high), y1=16, y2=16),
        _text(f"−{reach * 100:.0f} points", 0, 46),
        _text("no change", "50%", 46, "middle"),
        _text(f"+{reach * 100:.0f} points", "100%", 46, "end"),
    ]
    if gain.mean is not None:
        shapes.append(_shape("circle", "mark", cx=at(gain.mean), cy=16, r=7))
    way = "up" if gain.low > 0 else "down" if gain.high < 0 else ""
    return _svg(f"gain {way}", "The gain and its interval", *shapes, height="52")


def _area(area: Area) -> Markup:
    totals, last = area.totals, len(area.totals) - 1
    outline = " ".join(f"{at},{100 - 100 * x / totals[-1]:.1f}" for at, x in enumerate(totals))
    stretched = _shape(
        "svg",
        "",
        _shape("polygon", "area", points=f"0,100 {outline} {last},100"),
        y=24,
        height=100,
        viewBox=f"0 0 {last} 100",
        preserveAspectRatio="none",
    )
    ends = _text(area.ends[0], 0, 142), _text(area.ends[1], "100%", 142, "end")
    return _svg("spend", area.title, _text(area.title, 0, 13), stretched, *ends, height="148")
