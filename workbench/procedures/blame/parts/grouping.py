"""Lists the pieces of several parts as one series, short enough to search."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.common.text import count
from workbench.evidence.blame.lines import groups_of
from workbench.evidence.blame.suspicion import Mix
from workbench.procedures.blame.answer import Piece


class Grouping:
    def __init__(self, parts: Sequence[Sequence[Piece]]) -> None:
        self._parts = len(parts)
        places = [(part, number) for part, each in enumerate(parts) for number in range(len(each))]
        self._groups = [places[each.start : each.stop] for each in groups_of(len(places))]
        self.pieces = [_joined([parts[part][n] for part, n in group]) for group in self._groups]

    def by_part(self, mix: Mix) -> list[Mix]:
        """For each part, those of its own pieces that the mix has."""
        places = [place for piece in mix for place in self._groups[piece]]
        return [frozenset(n for at, n in places if at == part) for part in range(self._parts)]


def _joined(pieces: list[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    texts = [piece.text for piece in pieces]
    if len(texts) > 20:
        texts[10:-1] = [f"… {count(len(texts) - 11, 'more piece')} …"]
    changes = {piece.change for piece in pieces}
    change = changes.pop() if len(changes) == 1 else "changed"
    return replace(pieces[0], change=change, text="\n".join(texts), was=None)
