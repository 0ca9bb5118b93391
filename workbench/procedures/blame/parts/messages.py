"""The messages in which two arms differ: earlier turns whole, and the last one line by line."""

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

from workbench.common.errors import InputError
from workbench.evidence.blame.lines import Difference
from workbench.procedures.blame.answer import Part, Piece
from workbench.scenario.model import Arm, Case, join_prompts
from workbench.scenario.templates.filling import PLACEHOLDER
from workbench.wire.model import Turn

Turns = tuple[Turn, ...]


class MessagesDifference:
    def __init__(self, old: Turns, new: Turns) -> None:
        (*before, old_last), (*after, new_last) = exchanges(old), exchanges(new)
        # Only a user's last message can be cut into lines. A tool's result goes with its call.
        self._cuts_last = old_last[0]["role"] == new_last[0]["role"] == "user"
        self._lines = Difference("", "")
        if self._cuts_last:
            self._lines = Difference(old_last[0]["content"], new_last[0]["content"])
        self._pairs = _aligned(before, after) + ([] if self._cuts_last else [(old_last, new_last)])
        self._changed = [place for place, (a, b) in enumerate(self._pairs) if a != b]
        self.pieces = [turn_piece(*self._pairs[place]) for place in self._changed]
        self.pieces += line_pieces(self._lines, "prompt")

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


def line_pieces(difference: Difference, part: Part) -> list[Piece]:
    return [Piece(change=x.change, text=x.text, was=x.was, part=part) for x in difference.pieces]


def turn_piece(old: Turns, new: Turns) -> Piece:
    was, text = ("\n".join(map(_said, turns)) for turns in (old, new))
    if old and new:
        return Piece(change="changed", text=text, was=was, part="turn")
    return Piece(change="added" if new else "removed", text=text or was, part="turn")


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
