"""Finds the rows that ask one question, though an id, a header or a greeting tells them apart."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

# An id, a date, a name or a channel fits in these. Bytes count for scripts that have no spaces.
_SHORT_WORDS, _SHORT_BYTES = 3, 40
_NEARLY_ALL = 0.9
# Rows agree on an answer if this share of them expect it, or all but one: labels have mistakes.
_AGREEING = 0.8
# A greeting or thanks has up to this many words, and the question between them twice as many.
GREETING_WORDS = 4
_PUNCTUATION = " .,;:!?"
_ID_OR_ADDRESS = re.compile(r"(?<!\S)[!-~]*?[0-9@][!-~]*")

Cells = tuple[str, ...]


def recurring_questions(inputs: Sequence[Cells], expected: Sequence[Cells]) -> dict[int, Cells]:
    """By row number, the question of each row that shares one with a row that is not its copy.

    The inputs are `plain`. A question is what settles the answer of the rows that share it: all
    their long cells, or one of those if the other rows expect something else. Long cells are only
    a passage or a template if their rows disagree, or if they expect nothing and fill the file.
    """
    sharing: dict[tuple[Cells, bool], list[int]] = defaultdict(list)  # And whether that is all.
    times = Counter(cell for cells in inputs if len(cells) > 1 for cell in cells)
    recurring = {cell for cell, rows in times.items() if rows > 1 and is_long(cell)}
    for number, cells in enumerate(inputs if recurring else ()):
        if len(cells) > 1 and (its := recurring.intersection(cells)):
            for cell in its:
                sharing[(cell,), False].append(number)
            if its.issuperset(long := tuple(filter(is_long, cells))):
                sharing[long, True].append(number)
    shared = [x for x in sharing.items() if len({inputs[row] for row in x[1]}) > 1]
    answers = [tuple(map(plain, each)) for each in expected] if shared else []
    in_file = Counter(answers)
    found: dict[int, Cells] = {}
    # A row that has several takes the one that recurs most.
    for (question, is_all), rows in sorted(shared, key=lambda x: (len(x[1]), x[0])):
        ((answer, agreeing),) = Counter(answers[row] for row in rows).most_common(1)
        if agreeing < min(_AGREEING * len(rows), len(rows) - 1):
            continue
        if is_all:
            settles = any(answer) or len(rows) < _NEARLY_ALL * len(inputs)
        else:
            settles = in_file[answer] - agreeing < _AGREEING * (len(inputs) - len(rows))
        if settles:
            found |= dict.fromkeys(rows, question)
    return found


def without_headers(cells_of: Sequence[Cells], expected: Sequence[Cells]) -> list[Cells]:
    """The rows' cells as `plain` inputs, with only the long lines where those are one question.

    The rows must share all their long lines, and expect one answer that most others do not.
    Otherwise what they share may be a template, a passage or a stock sentence.
    """
    inputs = [tuple(map(plain, cells)) for cells in cells_of]
    if not any("\n" in cell for cells in cells_of for cell in cells):
        return inputs
    bodies = [tuple(map(_body, cells)) for cells in cells_of]
    answers = [tuple(map(plain, each)) for each in expected]
    in_file = Counter(answers)
    sharing: dict[Cells, list[int]] = defaultdict(list)
    for number, cells in enumerate(bodies):
        sharing[tuple(filter(is_long, cells))].append(number)
    for question, rows in sharing.items():
        if not question or len({tuple(filter(is_long, inputs[row])) for row in rows}) == 1:
            continue
        ((answer, agreeing),) = Counter(answers[row] for row in rows).most_common(1)
        is_their_own = in_file[answer] - agreeing < _AGREEING * (len(inputs) - len(rows))
        if is_their_own and agreeing >= min(_AGREEING * len(rows), max(len(rows) - 1, 2)):
            for row in rows:
                inputs[row] = bodies[row]
    return inputs


def _body(cell: str) -> str:
    """A cell's lines that are long or ask something, if they are most of it, or else all of it."""
    lines = list(map(plain, cell.splitlines()))
    body = " ".join(x for x in lines if "?" in x or is_long(plain(_ID_OR_ADDRESS.sub("", x))))
    whole = plain(cell)
    is_most = 2 * len(body.split()) > len(whole.split()) or 2 * len(body) > len(whole)
    return body if is_most else whole


def without_greetings(inputs: Sequence[Cells], expected: Sequence[Cells]) -> list[Cells]:
    """The `plain` inputs, where each that only adds a few words around another's has that text.

    The two must expect the same, and agree in any other long cells.
    """
    groups: dict[tuple[Cells, Cells], list[tuple[str, int]]] = defaultdict(list)
    for number, cells in enumerate(inputs):
        if len(text := max(cells, key=len, default="")) > _SHORT_BYTES:
            others = tuple(x for x in cells if x is not text and is_long(x)) if cells[1:] else ()
            groups[expected[number], others].append((text, number))
    found = list(inputs)
    for rows in (each for each in groups.values() if len(each) > 1):
        bare: dict[str, str] = {}  # By a text without its last marks, the question in it.
        openings: set[str] = set()
        for text, number in sorted(rows, key=lambda x: (len(x[0]), x[0])):
            question = next((bare[x] for x in _trimmed(text, openings) if x in bare), text)
            bare.setdefault(text.rstrip(_PUNCTUATION), question)
            openings.add(text[:_SHORT_BYTES])
            if question != text:
                found[number] = tuple(question if x == text else x for x in inputs[number])
    return found


def _trimmed(text: str, openings: Collection[str]) -> Iterator[str]:
    """The text without a few words at either end, wherever it then has one of these openings."""
    start = 0
    for _ in range(GREETING_WORDS + 1):
        if text[start : start + _SHORT_BYTES] in openings:
            end = len(text)
            for _ in range(GREETING_WORDS + 1):
                if (
                    end - start < len(text)
                    and text.count(" ", start, end) >= 2 * GREETING_WORDS - 1
                ):
                    yield text[start:end].rstrip(_PUNCTUATION)
                end = max(text.rfind(" ", start, end), start)
        if not (start := text.find(" ", start) + 1):
            return


def is_long(cell: str) -> bool:
    """Whether a `plain` cell is long enough to be a question."""
    return cell.count(" ") >= _SHORT_WORDS or len(cell.encode(errors="replace")) > _SHORT_BYTES


def plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).casefold().split())
