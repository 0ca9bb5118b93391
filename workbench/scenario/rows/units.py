"""Finds the rows of a file that count as one, and which of them are held back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from workbench.common.fingerprints import digest, digest_of_texts
from workbench.scenario.rows.recurring import (
    Cells,
    plain,
    recurring_questions,
    without_greetings,
    without_headers,
)


class RowUnit(NamedTuple):
    name: str  # A digest, which the rows that count as one share.
    held_back: bool


def units_of(
    rows: Sequence[Mapping[str, str]],
    inputs: Sequence[str],
    cluster: str | None,
    share: float,
    expected: Sequence[Cells],
) -> list[RowUnit]:
    """Each row's unit, given the columns of its input and its cluster, and the share to hold back.

    A row's side depends on that row alone, so it stays as the file grows. Two things can move one.
    A question that recurs takes the side of its long lines, without any greeting. An input that is
    in two clusters joins them, and they are shown if either was.
    """
    sent = [tuple([cells.get(column, "") for column in inputs]) for cells in rows]
    if not cluster:
        sent = without_greetings(without_headers(sent, expected), expected)
        questions = recurring_questions(sent, expected)
        keys = [_input_key(questions.get(number, own)) for number, own in enumerate(sent)]
        return [RowUnit(key, _draw(key) < share) for key in keys]
    links: dict[str, set[str]] = defaultdict(set)  # Between inputs and their clusters.
    keys = []
    for cells, own in zip(rows, sent, strict=True):
        input_ = _input_key(tuple(map(plain, own)))
        value = plain(cells.get(cluster, ""))
        keys.append(key := digest({"cluster": value}) if value else input_)
        links[input_].add(key)
        links[key].add(input_)
    deciding = set(keys)
    units: dict[str, RowUnit] = {}
    for key in keys:
        if key not in units:
            joined = deciding.intersection(_linked(key, links))
            unit = RowUnit(min(joined), all(_draw(each) < share for each in joined))
            units |= dict.fromkeys(joined, unit)
    return [units[key] for key in keys]


def _input_key(cells: Cells) -> str:
    return digest_of_texts(sorted(cells))


def _draw(key: str) -> float:
    """A digest as a number from 0 to 1."""
    return int(key, 16) / (1 << 4 * len(key))


def _linked(start: str, links: Mapping[str, set[str]]) -> Iterator[str]:
    seen, waiting = {start}, [start]
    while waiting:
        yield (key := waiting.pop())
        waiting += links[key] - seen
        seen |= links[key]
