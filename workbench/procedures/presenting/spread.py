"""Draws how each arm's values of a metric are spread, as lines of text over one shared axis."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from workbench.evidence.design import ArmName, Metric
from workbench.scenario.keys.metrics import METRICS

_BARS, _EMPTY = "▁▂▃▄▅▆▇█", "·"
_LEAST_COLUMNS = 8
# Beyond this ratio of largest to smallest, one runaway run would squeeze the rest into a corner.
_LOG_SCALE_FROM = 20


def spread_lines(
    metric: Metric, values: Mapping[ArmName, Sequence[float]], width: int
) -> list[str]:
    """A histogram for each arm and then the axis, or no lines if there are no values.

    baseline  ··········▂▅█▃▁·▁
    proposed  ▃█▄▁·············
              $0.02       $0.11

    The lines fit in `width`, unless that leaves no room for the names and the axis's two ends.
    """
    every = [value for each in values.values() for value in each]
    if not every:
        return []
    low, high = (0.0, 1.0) if metric == "score" else (min(every), max(every))
    logarithmic = low > 0 and high > _LOG_SCALE_FROM * low
    written, indent = METRICS[metric].written, max(map(len, values)) + 2
    left, right = written(low), written(high)
    columns = max(width - indent, _LEAST_COLUMNS, len(left) + len(right) + 1)
    scaled = math.log if logarithmic else float

    def column(value: float) -> int:
        if low == high:
            return columns // 2
        share = (scaled(value) - scaled(low)) / (scaled(high) - scaled(low))
        return round(share * (columns - 1))

    lines = [
        arm.ljust(indent) + _histogram(Counter(map(column, its)), columns)
        for arm, its in values.items()
    ]
    axis = (
        left.center(columns).rstrip() if low == high else _axis(left, right, columns, logarithmic)
    )
    return [*lines, " " * indent + axis]


def _histogram(runs: Counter[int], columns: int) -> str:
    """The fullest column has the tallest bar, and a single run still shows."""
    most = max(runs.values(), default=1)
    return "".join(
        _BARS[math.ceil(runs[column] * len(_BARS) / most) - 1] if runs[column] else _EMPTY
        for column in range(columns)
    )


def _axis(left: str, right: str, columns: int, logarithmic: bool) -> str:
    room = columns - len(left) - len(right)
    notes = ("log scale", "log") if logarithmic else ()
    note = next((each for each in notes if len(each) + 2 <= room), "")
    return left + note.center(room) + right
