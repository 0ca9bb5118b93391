"""The numbers that a case can be judged by in place of passes, and how each is written."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from workbench.common.money import usd
from workbench.evidence.design import Metric


@dataclass(frozen=True)
class MetricWords:
    noun: str
    figure: Callable[[float], str]  # One value, without its unit.
    units: tuple[str, str] = ("", "")  # For one, and for any other number.

    def written(self, value: float) -> str:
        figure = self.figure(value)
        return f"{figure} {self.units[figure != '1']}".rstrip()


def seconds(value: float) -> str:
    return METRICS["seconds"].written(value)


def _time(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.{2 if value < 1 else 3}g}"


def _count(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


METRICS: dict[Metric, MetricWords] = {
    "cost": MetricWords("cost", lambda value: usd(Decimal(repr(value)))),
    "seconds": MetricWords("time", _time, ("s", "s")),
    "output_tokens": MetricWords("output", _count, ("token", "tokens")),
    "length": MetricWords("length", _count, ("character", "characters")),
    "steps": MetricWords("number of steps", _count, ("step", "steps")),
    "score": MetricWords("score", "{:.2f}".format),
}
