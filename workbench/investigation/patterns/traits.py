"""The things that a run or its input may have, which `patterns` tests one by one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from workbench.investigation.patterns.samples import MOST_CHARS, SampledRun
from workbench.investigation.patterns.words import phrases_in

# In this order, the first is preferred among traits that mark the very same runs.
Kind = Literal["case", "value", "tool", "cut", "phrase", "above", "longer"]
_CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)
_SHORT_VALUE = 60


class Trait(NamedTuple):
    kind: Kind
    value: str | float = ""
    of_input: bool = False  # Or else of the reply.
    column: str | None = None


class Traits:
    """Finds the traits of each run. Limits on length and size come from all the runs together."""

    def __init__(self, samples: Sequence[SampledRun]) -> None:
        self._reply_lengths = _limits(sample.length for sample in samples)
        cells: dict[str | None, list[str]] = defaultdict(list)
        for sample in {sample.request: sample for sample in samples}.values():
            for column, cell in _cells(sample).items():
                cells[column].append(cell)
        self._sizes: dict[str | None, list[float]] = {}
        self._lengths: dict[str | None, list[float]] = {}  # Only for columns of free text.
        for column, values in cells.items():
            numbers = [_number(each) for each in values if each]
            is_category = len(set(values)) <= len(values) // 2
            if None not in numbers:
                self._sizes[column] = _limits(x for x in numbers if x is not None)
            elif not is_category or any(len(each) > _SHORT_VALUE for each in values):
                self._lengths[column] = _limits(map(len, values))

    def of_reply(self, sample: SampledRun) -> set[Trait]:
        traits = {Trait("phrase", phrase) for phrase in phrases_in(sample.reply)}
        traits.update(Trait("tool", name) for name in sample.tools)
        traits.update(Trait("longer", x) for x in self._reply_lengths if sample.length > x)
        if sample.cut:
            traits.add(Trait("cut"))
        return traits

    def of_input(self, sample: SampledRun) -> set[Trait]:
        cells = _cells(sample).items()
        traits = {each for column, cell in cells for each in self.of_cell(column, cell)}
        return traits | {Trait("case", sample.case, of_input=True)}

    def of_cell(self, column: str | None, cell: str) -> Iterator[Trait]:
        cell = cell.strip()
        if column and len(cell) <= _SHORT_VALUE:
            yield Trait("value", cell, True, column)
        if column in self._lengths:
            yield from (Trait("phrase", x, True, column) for x in phrases_in(cell[:MOST_CHARS]))
            longer = (limit for limit in self._lengths[column] if len(cell) > limit)
            yield from (Trait("longer", limit, True, column) for limit in longer)
        elif column in self._sizes and (number := _number(cell)) is not None:
            above = (limit for limit in self._sizes[column] if number > limit)
            yield from (Trait("above", limit, True, column) for limit in above)


def _cells(sample: SampledRun) -> dict[str | None, str]:
    """A row's cells by column. An input that is no row is one cell with no column."""
    if not sample.row:
        return {None: sample.input.strip()}
    return {column: cell.strip() for column, cell in sample.row.cells.items()}


def _limits(numbers: Iterable[float]) -> list[float]:
    ordered = sorted(numbers)
    return sorted({ordered[int(share * (len(ordered) - 1))] for share in _CUTS if ordered})


def _number(cell: str) -> float | None:
    try:
        return number if math.isfinite(number := float(cell)) else None
    except ValueError:
        return None
