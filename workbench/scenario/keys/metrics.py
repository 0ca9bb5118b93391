"""The numbers that a case can be judged by in place of passes, and how each is written."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from workbench.common.money import usd
from workbench.evidence.design import Metric


@dataclass(frozen=True)
class MetricWords:
    noun: str
    written: Callable[[float], str]  # One value, with its unit.


def seconds(value: float) -> str:
    return f"{value:,.0f} s" if value >= 100 else f"{value:.{2 if value < 1 else 3}g} s"


def _counted(unit: str) -> Callable[[float], str]:
    def written(value: float) -> str:
        number = f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
        return f"{number} {unit}" if number == "1" else f"{number} {unit}s"

    return written


METRICS: dict[Metric, MetricWords] = {
    "cost": MetricWords("cost", lambda value: usd(Decimal(repr(value)))),
    "seconds": MetricWords("time", seconds),
    "output_tokens": MetricWords("output", _counted("token")),
    "length": MetricWords("length", _counted("character")),
    "steps": MetricWords("number of steps", _counted("step")),
    "score": MetricWords("score", "{:.2f}".format),
}
