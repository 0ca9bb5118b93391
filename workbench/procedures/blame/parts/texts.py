"""Cuts the difference between two prompts or chats into pieces, and builds any mix of the two."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise, zip_longest

from workbench.common.errors import InputError
from workbench.evidence.blame.suspicion import Mix
from workbench.procedures.blame.answer import Part, Piece
from workbench.scenario.model import Arm, Case, join_prompts
from workbench.scenario.templates.filling import PLACEHOLDER
from workbench.wire.model import Turn

# The search weighs every pair of pieces. Beyond this many, neighbours are grouped.
MOST_PIECES = 128
# A removed line is taken to be reworded if one of the next few added lines is this much like it.
_REWORDED_RATIO, _LINES_AHEAD = 0.6, 8
_LIST_ITEM = re.compile(r"\s*([-*+•]|\d+[.)])\s")
Turns = tuple[Turn, ...]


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
    def text(self) -> str:
        """The lines to show: the new ones, or for a removal the old ones."""
        return _text(self.new) or _text(self.old)

    def piece(self, part: Part) -> Piece:
        # Blank lines count as a side only if there is nothing else.
        was, now = (_text(x) or (None if self.text or not x else "") for x in (self.old, self.new))
        return Piece.between(was, now, part)


class Difference:
    """The difference between two prompts, as pieces that can be applied one by one."""

    def __init__(self, baseline: str, proposed: str, part: Part = "system") -> None:
        self._lines, new = (text.split("\n") if text else [] for text in (baseline, proposed))
        pieces = []
        for tag, a, b, c, d in SequenceMatcher(None, self._lines, new).get_opcodes():
            if tag != "equal":
                pieces += self._whole_items(list(_piece_per_line(a, self._lines[a:b], new[c:d])))
        self._edits = [self._joined(pieces[x.start : x.stop]) for x in groups_of(len(pieces))]
        self.pieces = [edit.piece(part) for edit in self._edits]

    def text(self, mix: Mix) -> str:
        """The baseline with these pieces applied."""
        chosen = [self._edits[number] for number in sorted(mix)]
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
            if not last.text or not line.text or (wrapped and not _LIST_ITEM.match(line.text)):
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


def _text(lines: Sequence[str]) -> str:
    """Joins the lines that are not blank."""
    return "\n".join(line for line in lines if line.strip())


class MessagesDifference:
    """The messages in which two arms differ: earlier turns whole, and the last one line by line."""

    def __init__(self, old: Turns, new: Turns) -> None:
        (*before, old_last), (*after, new_last) = exchanges(old), exchanges(new)
        # Only a user's last message can be cut into lines. A tool's result goes with its call.
        self._cuts_last = old_last[0]["role"] == new_last[0]["role"] == "user"
        self._lines = Difference("", "")
        if self._cuts_last:
            self._lines = Difference(old_last[0]["content"], new_last[0]["content"], "prompt")
        self._pairs = _aligned(before, after) + ([] if self._cuts_last else [(old_last, new_last)])
        self._changed = [place for place, (a, b) in enumerate(self._pairs) if a != b]
        self.pieces = [turn_piece(*self._pairs[place]) for place in self._changed]
        self.pieces += self._lines.pieces

    def mixed(self, chosen: Collection[int]) -> Turns:
        whole = len(self._changed)
        taken = {self._changed[number] for number in chosen if number < whole}
        turns: list[Turn] = []
        for place, (old, new) in enumerate(self._pairs):
            turns += new if place in taken else old
        if not self._cuts_last:
            return tuple(turns)
        prompt = self._lines.text(frozenset(x - whole for x in chosen if x >= whole))
        if not prompt.strip():
            raise InputError("The last message would be empty.")
        return (*turns, {"role": "user", "content": prompt})


def system_and_turns(arm: Arm, case: Case) -> tuple[str, Turns]:
    """All that the arm sends for the case, unfilled. A chat's system message joins the arm's."""
    asked = arm.prompt_turns(case)
    added = [turn["content"] for turn in asked if turn["role"] == "system"]
    system = join_prompts([arm.system, *added] if arm.system else added)
    return system, (*arm.worded(case).turns, *asked[len(added) :])


def has_jinja_code(arm: Arm, text: str) -> bool:
    """Whether the text holds more than plain {{names}}, which cutting could break."""
    rest = PLACEHOLDER.sub("", text)
    return arm.settings.templates == "jinja" and any(mark in rest for mark in ("{{", "{%", "{#"))


def exchanges(turns: Sequence[Turn]) -> list[Turns]:
    """Each turn by itself, but a tool's results with the turn that called it."""
    groups: list[Turns] = []
    for turn in turns:
        if turn["role"] == "tool" and groups:
            groups[-1] += (turn,)
        else:
            groups.append((turn,))
    return groups


def turn_piece(old: Turns, new: Turns) -> Piece:
    was, now = ("\n".join(map(_said, turns)) or None for turns in (old, new))
    return Piece.between(was, now, "turn")


def _said(turn: Turn) -> str:
    calls = [f"(calls {call['name']})" for call in turn.get("tool_calls", ())]
    return " ".join(filter(None, [f"{turn['role']}:", turn["content"], *calls]))


def _aligned(old: list[Turns], new: list[Turns]) -> list[tuple[Turns, Turns]]:
    """Pairs each exchange with what the other arm has in its place, which may be nothing."""
    matcher = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)), autojunk=False)
    return [
        pair
        for _, a, b, c, d in matcher.get_opcodes()
        for pair in zip_longest(old[a:b], new[c:d], fillvalue=())
    ]
