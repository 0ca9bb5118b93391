"""Finds the rows that ask one question, though a short cell such as an id tells them apart."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

# An id, a date, a name or a channel fits in these. Bytes count for scripts that have no spaces.
_SHORT_WORDS, _SHORT_BYTES = 3, 40
NEARLY_ALL = 0.9

Cells = tuple[str, ...]


def recurring_questions(inputs: Sequence[Cells], expected: Sequence[Cells]) -> dict[int, Cells]:
    """By row number, the long cells of each row that differs from others only in short ones.

    The inputs are `plain`. Long cells are a passage or a template, and no question, if their rows
    expect different answers, or if they expect none and are nearly all the rows.
    """
    sharing: dict[Cells, list[int]] = defaultdict(list)
    for number, cells in enumerate(inputs):
        if len(cells) > 1 and (question := tuple(filter(is_long, cells))):
            sharing[question].append(number)
    found: dict[int, Cells] = {}
    for question, rows in sharing.items():
        if len(rows) > 1 and len({inputs[row] for row in rows}) > 1:
            answer = one_answer({expected[row] for row in rows})
            if answer is not None and (any(answer) or len(rows) < NEARLY_ALL * len(inputs)):
                found |= dict.fromkeys(rows, question)
    return found


def one_answer(expected: Collection[Cells]) -> Cells | None:
    """What these rows all expect, or None if they differ."""
    answers = {tuple(map(plain, each)) for each in expected}
    return answers.pop() if len(answers) == 1 else None


def is_long(cell: str) -> bool:
    """Whether a `plain` cell is long enough to be a question."""
    return cell.count(" ") >= _SHORT_WORDS or len(cell.encode(errors="replace")) > _SHORT_BYTES


def plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).casefold().split())
