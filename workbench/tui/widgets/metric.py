"""Draws a case that is judged by a number: each arm's spread and mean, and the change."""

from collections.abc import Iterator

from textual.content import Content

from workbench.procedures.metric_sentences import gain_in_words, interval_in_words
from workbench.report.spread import spread_lines
from workbench.scenario.keys.metrics import METRICS
from workbench.tui.snapshot import Numbers
from workbench.tui.theme import text


def metric_lines(numbers: Numbers, width: int, tone: str) -> Iterator[Content]:
    if any(numbers.values.values()):
        yield from _spread(numbers, width)
    elif numbers.means:  # The notebook keeps the means, but not each run's value.
        yield from _means(numbers)
    else:
        yield text(f"No run has given its {METRICS[numbers.metric].noun}.", "quiet")
    if numbers.change:
        gain, interval = numbers.change
        said = gain_in_words(numbers.metric, gain)
        said = f"Score {said}" if numbers.metric == "score" else f"Typically {said}"
        between = interval_in_words(numbers.metric, interval).removeprefix("a change of ")
        yield text(said, tone) + text(f" ({between})", "quiet")


def _spread(numbers: Numbers, width: int) -> Iterator[Content]:
    """The means stand beside the plot, or under it if its axis needs the room."""
    written = METRICS[numbers.metric].written
    # The axis has the unit.
    means = {arm: written(mean).split()[0] for arm, mean in numbers.means.items()}
    column = 1 + max(map(len, [*means.values(), "mean"]))
    plot = spread_lines(numbers.metric, numbers.values, width - column)
    if not (beside := len(plot[0]) + column <= width):
        plot = spread_lines(numbers.metric, numbers.values, width)
    *histograms, axis = plot
    for arm, line in zip(numbers.values, histograms, strict=True):
        bars = text(line[len(arm) :], "running").highlight_regex("·+", style="dim")
        yield Content.assemble(arm, bars, means.get(arm, "–").rjust(column) if beside else "")
    yield text(axis.ljust(len(plot[0])) + ("mean".rjust(column) if beside else ""), "quiet")
    if not beside:
        yield from _means(numbers)


def _means(numbers: Numbers) -> Iterator[Content]:
    written = METRICS[numbers.metric].written
    return (text(f"{arm} mean {written(mean)}") for arm, mean in numbers.means.items())
