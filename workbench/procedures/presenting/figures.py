"""How every view writes a rate, its interval, and the rules that fired."""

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
    lines: dict[str, list[str]] = {}
    for name, times in sorted(tally.fired.items(), key=lambda each: (-each[1], len(each[0]))):
        grader = next((each for each in lines if name.startswith(f"{each}: ")), name)
        if grader == name:
            lines[name] = []
        else:
            lines[grader].append(f"{one_line(name.removeprefix(f'{grader}: '), 70)} ×{times}")
    return _some(
        [
            f"{one_line(name, 70)} ×{tally.fired[name]}" + (f" ({_some(said)})" if said else "")
            for name, said in lines.items()
        ]
    )


def _some(parts: list[str]) -> str:
    shown = ", ".join(parts[:_FIRED_SHOWN])
    return f"{shown}, and {len(parts) - _FIRED_SHOWN} more" if len(parts) > _FIRED_SHOWN else shown
