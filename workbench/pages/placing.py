"""Finds each dot of a chart a place for its label, clear of the dots and the other labels."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

Point = tuple[float, float]

_LINE_HEIGHT, _DOT_ROOM, _PIECE = 15, 7, 25
_DISTANCES = (10, 16, 26, 40, 58)
# Beside a dot first, then at its corners, then above and below it.
_DIRECTIONS = ((1, 0), (-1, 0), (-1, -1), (1, -1), (1, 1), (-1, 1), (0, -1), (0, 1))
_CROSSING = 20  # A label goes this much further from its dot to avoid lying on a line.


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, a: Point, b: Point, margin: float = 1) -> Self:
        (left, right), (top, bottom) = sorted((a[0], b[0])), sorted((a[1], b[1]))
        return cls(left - margin, top - margin, right + margin, bottom + margin)

    def meets(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom

    def holds(self, other: "Box") -> bool:
        across = self.left <= other.left and other.right <= self.right
        return across and self.top <= other.top and other.bottom <= self.bottom

    def nearest_to(self, point: Point) -> Point:
        x, y = point
        return min(max(x, self.left), self.right), min(max(y, self.top), self.bottom)


def boxes_along(start: Point, end: Point) -> list[Box]:
    """Short boxes that cover a line, since one box around a slope would cover much else."""
    pieces = math.ceil(math.dist(start, end) / _PIECE) or 1
    (x, y), across, down = start, (end[0] - start[0]) / pieces, (end[1] - start[1]) / pieces
    points = [(x + across * at, y + down * at) for at in range(pieces + 1)]
    return [Box.around(a, b) for a, b in pairwise(points)]


def places_for(
    names: Sequence[str], centres: Sequence[Point], lines: Sequence[Box], frame: Box, reach: float
) -> list[Box | None]:
    """A box for each name, or None where there is no room. Earlier names get the better places."""
    dots = [Box.around(centre, centre, _DOT_ROOM) for centre in centres]
    taken: list[Box] = []
    places: list[Box | None] = []
    for name, centre in zip(names, centres, strict=True):
        others = [dot for dot, at in zip(dots, centres, strict=True) if math.dist(at, centre) > 12]
        free = [
            (distance + _CROSSING * sum(map(box.meets, lines)), box)
            for distance, box in _candidates(centre, _width_of(name))
            if distance <= reach and frame.holds(box) and not any(map(box.meets, (*dots, *taken)))
            if not any(map(_way_to(box, centre).meets, (*others, *taken)))
        ]
        place = min(free, key=lambda each: each[0])[1] if free else None
        places.append(place)
        if place:
            taken.append(place)
            lines = [*lines, _way_to(place, centre)]
    return places


def _way_to(box: Box, centre: Point) -> Box:
    """What lies between a dot and its label. Anything there would seem to own the label."""
    return Box.around(centre, box.nearest_to(centre), 0)


def _candidates(centre: Point, width: float) -> Iterator[tuple[int, Box]]:
    for distance in _DISTANCES:
        for across, down in _DIRECTIONS:
            reach = distance * (0.8 if across and down else 1)
            left = centre[0] + across * reach + (across - 1) * width / 2
            top = centre[1] + down * reach + (down - 1) * _LINE_HEIGHT / 2
            yield distance, Box(left, top, left + width, top + _LINE_HEIGHT)


def _width_of(text: str) -> float:
    """A generous guess at 12 pixels high, since the reader's font is not known."""
    return sum(
        13 if unicodedata.east_asian_width(x) in "WF" or x in "mwMW@%"
        else 9.5 if x.isupper()
        else 4.5 if x in " .,:;ijl"
        else 7.6
        for x in text
    )  # fmt: skip
