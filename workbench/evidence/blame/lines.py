"""Cuts the difference between two prompts into pieces, and builds any mix of the two."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Literal

from workbench.evidence.blame.suspicion import Mix

PieceChange = Literal["added", "removed", "changed"]

# The search weighs every pair of pieces. Beyond this many, neighbours are grouped.
MOST_PIECES = 128
# A removed line is taken to be reworded if one of the next few added lines is this much like it.
_REWORDED_RATIO, _LINES_AHEAD = 0.6, 8
_LIST_ITEM = re.compile(r"\s*([-*+•]|\d+[.)])\s")


@dataclass(frozen=True)
class Edit:
    """One edit: from line `start`, the baseline has `old` where the proposed prompt has `new`."""

    start: int
    old: tuple[str, ...]
    new: tuple[str, ...]

    @property
    def end(self) -> int:
        return self.start + len(self.old)

    @property
    def change(self) -> PieceChange:
        old, new = (self.old, self.new) if _is_blank(self) else (_text(self.old), _text(self.new))
        if old and new:
            return "changed"
        return "added" if new else "removed"

    @property
    def text(self) -> str:
        """The lines to show: the new ones, or for a removal the old ones."""
        return _text(self.old if self.change == "removed" else self.new)

    @property
    def was(self) -> str | None:
        """The old lines of a piece that was reworded, and otherwise None."""
        return _text(self.old) if self.change == "changed" else None


class Difference:
    """The difference between two prompts, as pieces that can be applied one by one."""

    def __init__(self, baseline: str, proposed: str) -> None:
        self._lines, new = (text.split("\n") if text else [] for text in (baseline, proposed))
        pieces = []
        for tag, a, b, c, d in SequenceMatcher(None, self._lines, new).get_opcodes():
            if tag != "equal":
                pieces += self._whole_items(list(_piece_per_line(a, self._lines[a:b], new[c:d])))
        self.pieces = [self._joined(pieces[x.start : x.stop]) for x in groups_of(len(pieces))]

    def text(self, mix: Mix) -> str:
        """The baseline with these pieces applied."""
        chosen = [self.pieces[number] for number in sorted(mix)]
        return "\n".join(self._applied(chosen, 0, len(self._lines)))

    def prompt(self, mix: Mix) -> str:
        """The same, trimmed as a system prompt's file is, so that a saved mix sends that text."""
        text = self.text(mix)
        return text.strip("\n") if text.strip() else ""

    def _whole_items(self, lines: list[Edit]) -> list[Edit]:
        """Joins each blank line to its neighbour, and each list item to its indented lines."""
        pieces = lines[:1]
        for line in lines[1:]:
            last = pieces[-1]
            wrapped = _LIST_ITEM.match(last.text) and line.text[:1].isspace()
            if _is_blank(last) or _is_blank(line) or (wrapped and not _LIST_ITEM.match(line.text)):
                pieces[-1] = self._joined([last, line])
            else:
                pieces.append(line)
        return pieces

    def _joined(self, pieces: Sequence[Edit]) -> Edit:
        """One piece that covers all of these, and the lines between them."""
        start, end = pieces[0].start, pieces[-1].end
        old, new = self._lines[start:end], self._applied(pieces, start, end)
        return Edit(start, tuple(old), tuple(new))

    def _applied(self, pieces: Sequence[Edit], start: int, end: int) -> list[str]:
        """The baseline's lines from `start` to `end`, with these pieces applied."""
        lines: list[str] = []
        for piece in pieces:
            lines += [*self._lines[start : piece.start], *piece.new]
            start = piece.end
        return lines + self._lines[start:end]


def groups_of(pieces: int) -> list[range]:
    """Each piece by itself or, if there are too many, in even groups of neighbours."""
    groups = min(pieces, MOST_PIECES)
    return [
        range(a, b) for a, b in pairwise(pieces * n // (groups or 1) for n in range(groups + 1))
    ]


def _piece_per_line(start: int, old: list[str], new: list[str]) -> Iterator[Edit]:
    """Cuts a changed block into one piece per line, pairing each line with its rewording."""
    placed = 0
    for at, line in enumerate(old, start):
        near = range(placed, min(placed + _LINES_AHEAD, len(new)))
        likeness = {n: SequenceMatcher(None, line.split(), new[n].split()).ratio() for n in near}
        best = max(near, key=likeness.__getitem__, default=None)
        if best is None or likeness[best] < _REWORDED_RATIO or not line.strip():
            yield Edit(at, (line,), ())
            continue
        yield from (Edit(at, (), (added,)) for added in new[placed:best])
        yield Edit(at, (line,), (new[best],))
        placed = best + 1
    yield from (Edit(start + len(old), (), (added,)) for added in new[placed:])


def _is_blank(piece: Edit) -> bool:
    return not _text(piece.old + piece.new)


def _text(lines: Sequence[str]) -> str:
    """Joins the lines that are not blank."""
    return "\n".join(line for line in lines if line.strip())
