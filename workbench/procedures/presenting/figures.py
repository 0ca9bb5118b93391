"""How every view writes a rate, its interval, and the rules that fired."""

from collections import defaultdict

from workbench.common.text import at_least, at_most, one_line
from workbench.evidence.figures import Count, interval
from workbench.procedures.sentences import percent, rate
from workbench.store.batch_runs import Tally

_FIRED_SHOWN = 6


def rate_ends(
    counted: Count, rows: int | None = None, defect_under: float | None = None
) -> tuple[float, float]:
    """A pass rate's 95% interval. Repeats of a row are alike, so only `rows` are independent.

    Where no defect was seen, it is the one-sided bound that the finding gives.
    """
    passes, graded = counted
    if defect_under and passes == graded and not rows:
        return 1 - defect_under, 1
    if rows and rows < graded:
        return interval(passes * rows / graded, rows)
    return interval(passes, graded)


def rate_interval(
    counted: Count, rows: int | None = None, defect_under: float | None = None
) -> str:
    if not counted[1]:
        return ""
    low, high = rate_ends(counted, rows, defect_under)
    return f"{at_least(low)}–{at_most(high)}"


def rate_on_rows(tally: Tally) -> str:
    """Such as "61% (51/83)"."""
    return f"{percent(tally.count)} ({rate(tally)})" if tally.count[1] else rate(tally)


def fired(tally: Tally) -> str:
    """Each grader that failed, with the lines that it printed: `tells ×6 (em-dash ×6)`."""
    graders: dict[str, int] = {}
    lines: dict[str, list[str]] = defaultdict(list)
    for rule, times in sorted(tally.fired.items(), key=lambda each: (-each[1], len(str(each[0])))):
        if rule.line is None:
            graders[rule.grader] = times
        else:
            lines[rule.grader].append(f"{one_line(rule.line, 70)} ×{times}")
    return _some(
        [
            f"{one_line(name, 70)} ×{times}" + (f" ({_some(lines[name])})" if lines[name] else "")
            for name, times in graders.items()
        ]
    )


def _some(parts: list[str]) -> str:
    shown = ", ".join(parts[:_FIRED_SHOWN])
    return f"{shown}, and {len(parts) - _FIRED_SHOWN} more" if len(parts) > _FIRED_SHOWN else shown
