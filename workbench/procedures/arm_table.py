"""A table of arms: one line for each, with its settings, passes, cost and time.

A grid, a race, a prompt's history and the hypotheses all fill this type, and every view draws it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from workbench.common.money import usd_per_thousand
from workbench.common.text import at_least, at_most, one_line, words
from workbench.evidence import figures
from workbench.evidence.design import ArmName
from workbench.pages.parts import Rows
from workbench.procedures.phrases import percent
from workbench.scenario.difference import Line
from workbench.store.batch_runs import Tally

NOTHING = "–"
_SETTING_WIDTH = 40
# A grid's standings, in the colours of the verdicts that are most like them.
_TONES = {"best": "better", "as_good": "held"}


class StoredArm(NamedTuple):
    """Where an arm's runs are: the batch's id in the store, and the `arm` of those runs."""

    batch: int
    arm: ArmName


@dataclass(frozen=True)
class ArmLine:
    name: str
    settings: Mapping[str, str] = field(default_factory=dict)  # See `settings_in_words`.
    passes: int = 0
    graded: int = 0
    interval: tuple[float, float] | None = None  # 95%, of its pass rate.
    cost_per_run: Decimal | None = None
    seconds_per_run: float | None = None
    standing: str = ""  # Or a hypothesis's status.
    marks: Sequence[str] = ()  # What is said after its standing, such as "choice".
    runs: StoredArm | None = None  # None if they are not in this store, as after a clone.
    comparable: bool = True  # False if its rows or graders are not those of the line before.
    # Shown in place of a pass rate that would mislead: after an early stop, or with a metric.
    figure: str | None = None
    hypothesis: str | None = None  # The one whose proposed arm it is.
    note: str = ""  # Such as its claim, or what changed since the line before.
    standing_said: str = ""  # Its standing in other words, such as "reproduced" for "supported".
    detail: str = ""  # Sentences for a view that has room for more about one line.
    difference: Sequence[Line] = ()  # In a history: how its arm differs from the line before.
    ungraded: int = 0  # Runs with no grade that `graded` counts as failures.

    @classmethod
    def of(cls, name: str, tally: Tally, **more: Any) -> Self:
        """The line of an arm with these runs. `more` adds fields, or replaces them."""
        passes, graded = tally.count
        counted: dict[str, Any] = {
            "passes": passes,
            "graded": graded,
            "interval": figures.interval(passes, graded) if graded else None,
            "cost_per_run": tally.cost_per_run,
            "seconds_per_run": tally.mean_seconds,
        }
        return cls(name, **counted | more)

    def failing(self, ungraded: int) -> Self:
        """The line with so many ungraded runs as failures, so that they cannot flatter it."""
        if not (ungraded and self.graded):
            return self
        runs, interval = self.graded + ungraded, self.interval
        if interval:  # Repeats of a row may have widened it, and that width is kept.
            low, high = (end * self.graded / runs for end in interval)
            least, most = figures.interval(self.passes, runs)
            interval = min(low, least), max(high, most)
        return replace(self, graded=runs, interval=interval, ungraded=ungraded)

    @property
    def rate(self) -> float | None:
        """Its pass rate, if that is known and may be shown."""
        return self.passes / self.graded if self.graded and self.figure is None else None

    @property
    def tone(self) -> str:
        return _TONES.get(self.standing, self.standing)

    @property
    def rate_in_words(self) -> str:
        if self.figure is not None:
            return self.figure
        passed = percent((self.passes, self.graded))
        if not self.interval:
            return passed
        low, high = at_least(self.interval[0]), at_most(self.interval[1])
        return f"{passed} ({low.removesuffix('%')}–{high.removesuffix('%')})"

    @property
    def cost_in_words(self) -> str:
        """The cost of 1,000 runs."""
        return NOTHING if self.cost_per_run is None else usd_per_thousand(self.cost_per_run)

    @property
    def time_in_words(self) -> str:
        if (seconds := self.seconds_per_run) is None:
            return NOTHING
        return f"{seconds:.2f}s" if seconds < 1 else f"{seconds:,.1f}s"

    @property
    def standing_in_words(self) -> str:
        return ", ".join(filter(None, [self.standing_said or words(self.standing), *self.marks]))


@dataclass(frozen=True)
class ArmTable:
    lines: Sequence[ArmLine]
    noun: str = "Arm"  # What a line is, as the heading of its name.
    standing_noun: str = "Standing"
    figure_noun: str = "Passed (95%)"
    choice: str | None = None  # The name of the line to ship, if one can be recommended.
    caption: str = ""  # How to read it.
    note_noun: str = ""
    named_by_settings: bool = False  # So a view that is short of room need not repeat them.

    @cached_property
    def differing(self) -> list[str]:
        """The keys of the settings that are not the same on every line that has any."""
        known = [line.settings for line in self.lines if line.settings]
        keys = dict.fromkeys(key for settings in known for key in settings)
        return [key for key in keys if len({settings.get(key) for settings in known}) > 1]

    @property
    def differing_but_for_price(self) -> list[str]:
        """For a view that gives each line's cost, which says all that its price would."""
        return [key for key in self.differing if not is_a_price(key)]

    def line(self, name: str | None) -> ArmLine | None:
        return next((line for line in self.lines if line.name == name), None)

    def rows(self, settings: Sequence[str] | None = None) -> Rows:
        """The table for a page, with a column for these settings, or else for all that differ."""
        keys = self.differing if settings is None else settings
        headings = (self.noun, *keys, self.figure_noun, "Runs", "$/1,000", "Time")
        rows = [
            (
                line.name,
                *(one_line(line.settings.get(key, NOTHING), _SETTING_WIDTH) for key in keys),
                line.rate_in_words,
                f"{line.graded:,}",
                line.cost_in_words,
                line.time_in_words,
                line.standing_in_words,
            )
            for line in self.lines
        ]
        return Rows(
            (*headings, self.standing_noun),
            rows,
            right=tuple(range(len(keys) + 1, len(headings))),
            tones=[line.tone for line in self.lines],
        )


def settings_in_words(settings: Mapping[str, Any]) -> dict[str, str]:
    """An arm's keys as a table shows them. Those of an inner table get dotted names."""
    said: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            said |= {f"{key}.{inner}": each for inner, each in settings_in_words(value).items()}
        else:
            said[key] = _worded(value)
    return said


def is_a_price(key: str) -> bool:
    """Whether a dotted key, such as `gateway.price.input`, is part of a model's price."""
    return "price" in key.split(".")


def _worded(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_worded, value)) or "none"
    if isinstance(value, Path):
        return value.name
    return str(value) if isinstance(value, str | Decimal) else json.dumps(value, default=str)
