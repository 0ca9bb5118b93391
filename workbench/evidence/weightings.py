"""Other ways to weigh a file's rows, under each of which "no worse" must hold as well.

With every row weighing the same, harm can hide behind rows that a prompt holds, or behind one input
that fills the file. Rows are run in random order, so a bet on each pair's value times its row's
weight, from 0 to 1, tests the weighted mean. An ordinary file has no other weighting.
"""

from collections.abc import Collection, Mapping, Sequence

Weighting = Mapping[int, float]  # By row. One that is missing weighs nothing.

# A file is lopsided if counting each unit once would move more than this share of its weight.
_MOST_MOVED = 0.1


def weightings(units: Sequence[Sequence[int]], pasted: Collection[int]) -> list[Weighting]:
    """The rows that no prompt holds by themselves, and then those with their copies evened out."""
    others = [unit for unit in units if unit[0] not in pasted]
    found: list[Weighting] = []
    if len(others) < len(units):
        found.append({row: 1 for unit in others for row in unit})
    return [*found, even] if (even := evened(others)) else found


def evened(units: Sequence[Sequence[int]]) -> Weighting | None:
    """Weights under which each unit counts once, or None unless the file is lopsided.

    The smallest quarter may count for less, or one stray row would make every other bet tiny.
    """
    sizes = sorted(map(len, units))
    rows = sum(sizes)
    if sum(abs(size / rows - 1 / len(sizes)) for size in sizes) / 2 <= _MOST_MOVED:
        return None
    usual = sizes[len(sizes) // 4]
    return {row: min(usual / len(unit), 1) for unit in units for row in unit}


def effective_rows(units: Sequence[Sequence[int]]) -> int:
    """How many independent rows would give as exact a pass rate, if copies always agree."""
    return round(sum(map(len, units)) ** 2 / sum(len(unit) ** 2 for unit in units))
