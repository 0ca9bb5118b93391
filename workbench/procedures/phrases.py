"""Figures as short phrases: counts of runs, pass rates, margins and intervals."""

import math

from workbench.common.text import count
from workbench.evidence.design import Kind, Metric
from workbench.evidence.figures import Count
from workbench.store.batch_runs import Tally
from workbench.store.runs import NO_CLEAR_ANSWER

_MANY_UNCLEAR = 3
_SAVINGS = {"target": "a saving", "regression": "a rise", "compare": "a difference"}
_SCORES = {"target": "a gain", "regression": "a drop", "compare": "a difference"}


def rate(tally: Tally) -> str:
    """A pass rate, such as "4/4, 1 no signal". Only passes and failures enter it."""
    passed = "{}/{}".format(*tally.count)
    if tally.outcomes["error"]:
        passed += f" graded of {tally.outcomes.total()}"
    return ", ".join([passed, *irregular_runs(tally)])


def gathered(tally: Tally) -> str:
    """In place of the pass rate of a case with no grader, such as "30 replies to read"."""
    replies = count(tally.outcomes["no_signal"], "reply", "replies")
    return ", ".join([f"{replies} to read", *_mishaps(tally)])


def irregular_runs(tally: Tally) -> list[str]:
    """Phrases for the runs that gave no grade, were refusals or were cut short."""
    silent = tally.outcomes["no_signal"]
    return [f"{silent} no signal", *_mishaps(tally)] if silent else _mishaps(tally)


def with_irregular_runs(tally: Tally) -> str:
    """The same to end a sentence, such as ", with 2 errors and 26 replies cut short"."""
    silent, errors = tally.outcomes["no_signal"], tally.outcomes["error"]
    unclear = sum(runs for fired, runs in tally.fired.items() if fired.line == NO_CLEAR_ANSWER)
    is_many = unclear >= max(_MANY_UNCLEAR, tally.outcomes["fail"] / 5)
    phrases = {
        f"{unclear:,} failed for giving {NO_CLEAR_ANSWER}": unclear * is_many,
        f"{count(silent, 'run')} that gave nothing to grade": silent,
        count(errors, "error"): errors,
        count(tally.refused, "refusal"): tally.refused,
        f"{count(tally.cut, 'reply', 'replies')} cut short": tally.cut,
    }
    said = [phrase for phrase, runs in phrases.items() if runs]
    return f", with {' and '.join(said)}" if said else ""


def _mishaps(tally: Tally) -> list[str]:
    phrases = []
    if errors := tally.outcomes["error"]:
        phrases.append(count(errors, "error"))
    if tally.refused:
        phrases.append(count(tally.refused, "refusal"))
    if tally.cut:
        phrases.append(f"{tally.cut} cut short")
    return phrases


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def change_between(low: float, high: float) -> str:
    """An interval for a gain, such as "a gain of 4 to 27 points"."""
    least, most = (math.ceil(round(abs(end) * 100, 6)) for end in (low, high))
    if low > 0:
        return f"a gain of {max(math.floor(low * 100), 1)} to {most} points"
    if high < 0:
        return f"a drop of {max(math.floor(-high * 100), 1)} to {least} points"
    return f"a change of {-least} to {'+' * (most > 0)}{most} points"


def as_percent(share: float) -> str:
    return f"{share * 100:g}%"


def whole_percent(share: float) -> str:
    """A share in whole percent, which is 0% or 100% only if that is exact."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def percent(counted: Count) -> str:
    """A pass rate in whole percent, or a dash if no run was graded."""
    passes, graded = counted
    return whole_percent(passes / graded) if graded else "–"


def points(share: float) -> str:
    return count(max(round(share * 100), 1), "point")


def margin_in_words(metric: Metric, kind: Kind, effect: float) -> tuple[str, str]:
    """The change that a case looks for and its size, such as "a saving" and "20%"."""
    if metric == "score":
        return _SCORES[kind], f"{effect:g}"
    return _SAVINGS[kind], f"{effect * 100:g}%"


def gain_in_words(metric: Metric, gain: float) -> str:
    """Such as "+0.12" for a score, or "35% lower" for a cost."""
    if metric == "score":
        return f"{gain:+.2f}"
    if gain <= -1:
        return f"{1 - gain:,.1f} times as high"
    percent = min(round(abs(gain) * 100), 99)
    return f"{percent}% {'lower' if gain > 0 else 'higher'}" if percent else "the same"


def interval_in_words(metric: Metric, interval: tuple[float, float], *, brief: bool = False) -> str:
    """The interval of a gain in words. It is rounded outwards, but never across zero."""
    low, high = math.floor(round(interval[0] * 100, 6)), math.ceil(round(interval[1] * 100, 6))
    if interval[0] > 0:
        low = max(low, 1)
    if interval[1] < 0:
        high = min(high, -1)
    if metric == "score":
        ends = f"{low / 100:+.2f} to {high / 100:+.2f}"
        return ends if brief else f"a change of {ends}"
    if low >= 99:
        return "99% lower or more"
    if low > 0:
        return f"{low}% to {min(high, 99)}% lower"
    return "between {} and {}".format(*(gain_in_words(metric, end / 100) for end in (high, low)))
