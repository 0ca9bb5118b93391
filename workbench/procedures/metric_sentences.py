"""The verdict on a case with a `metric`, in plain words."""

import math

from workbench.common.doubts import Doubt
from workbench.common.text import count
from workbench.evidence.design import CaseDesign, Decision, Design, Kind, Metric
from workbench.evidence.numbers import totals_disagree
from workbench.scenario.keys.metrics import METRICS

_SAVINGS = {"target": "a saving", "regression": "a rise", "compare": "a difference"}
_SCORES = {"target": "a gain", "regression": "a drop", "compare": "a difference"}


def what_was_measured(metric: Metric, case: CaseDesign, decision: Decision) -> str:
    """Such as "the typical cost was 51% lower over 9 pairs of runs (…), and the mean went …"."""
    measured, words = decision.measured, METRICS[metric]
    assert measured
    before, after = map(words.written, measured.means.values())
    where = f"over {count(measured.pairs, 'pair')} of runs"
    if decision.rows:
        where = f"on {decision.rows.rows_seen:,} of {count(case.rows or 0, 'row')}"
    interval = interval_in_words(metric, measured.interval)
    if metric == "score":
        return f"the mean score went from {before} to {after} {where} ({interval})"
    return (
        f"the typical {words.noun} was {gain_in_words(metric, measured.gain)} {where} "
        f"({interval}), and the mean went from {before} to {after}"
    )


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


def disagreement(design: Design, case: CaseDesign, decision: Decision) -> Doubt | None:
    """A doubt if the verdict, which is on the typical run, is not borne out by the totals."""
    measured = decision.measured
    if not (measured and case.metric) or case.metric == "score":
        return None
    if not totals_disagree(decision.verdict, measured, design.for_case(case).effect(case.kind)):
        return None
    words = METRICS[case.metric]
    before, after = (words.written(mean * measured.pairs) for mean in measured.means.values())
    return Doubt(
        "totals_disagree",
        f"The verdict on `{case.name}` is about the typical run, but the total {words.noun} went "
        f"from {before} to {after}. A few unusual runs make the difference, so read them.",
        case=case.name,
    )
