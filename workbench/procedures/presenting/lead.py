"""A finding in a few words, to be read at a glance. Its full sentence gives the statistics."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from workbench.common.text import at_most, count, words
from workbench.evidence.figures import Count
from workbench.procedures.cases import CaseResult, added_up, showing
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.phrases import (
    as_percent,
    change_between,
    interval_in_words,
    percent,
    points,
)
from workbench.procedures.presenting.listing import urgency
from workbench.procedures.sentences import STOPPED
from workbench.scenario.keys.metrics import METRICS

_BROAD_DROP = "The change does harm over all cases"


def lead(conclusion: Conclusion) -> str:
    """The finding in brief, such as "The fix works: a gain of 12 to 68 points"."""
    cases = [_with_its_size(conclusion, case) for case in conclusion.as_written]
    checked = [case for case in conclusion.cases if case.design.min_pass]
    if all(len(case.arms) == 1 for case in cases) and not (conclusion.status or checked):
        return _measured(conclusion)
    if conclusion.voided_by:
        return "No answer: the test is void"
    if conclusion.broad_drop:
        return _BROAD_DROP
    if conclusion.stop in STOPPED and not conclusion.is_settled:
        return f"{STOPPED[conclusion.stop].capitalize()} after {count(conclusion.runs, 'run')}"
    if checked:
        return _of_min_pass(checked, conclusion.arm)
    if bound := conclusion.defect_under:
        return f"Defect not seen: under {at_most(bound)} of runs"
    if conclusion.reproduced:
        passes, graded = _total(showing(conclusion.cases, "reproduced"))
        return f"Defect reproduced: {graded - passes:,} of {count(graded, 'run')} failed"
    said = _hidden_harm(conclusion, cases) or _of_verdicts(conclusion, cases)
    if conclusion.rates_missed and not conclusion.has_failed:
        return f"{said}, but `min_pass` is missed"
    return f"{said}, but `min_pass` is not shown" if conclusion.rates_open else said


def _of_min_pass(cases: list[CaseResult], arm: str | None) -> str:
    worst = min(cases, key=lambda case: urgency(case.verdict))
    least, by = as_percent(worst.design.min_pass or 0), f" by {arm}" if arm else ""
    opening, found = {
        "met": (f"Met{by}", f"at least {least} pass"),
        "missed": (f"Missed{by}", f"under {least} pass"),
    }.get(worst.verdict or "", ("No clear answer", f"{least} may or may not pass"))
    if len(cases) == 1:
        return f"{opening}: {found}"
    alike = sum(case.verdict == worst.verdict for case in cases)
    return f"{opening}: `min_pass` in {alike:,} of {len(cases):,} cases"


def _hidden_harm(conclusion: Conclusion, cases: list[CaseResult]) -> str | None:
    """The lead if something got worse, and no verdict says so."""
    if any(each.kind == "measured_drop" for each in conclusion.harm):
        return "The change passed its test, but a full measurement shows a drop"
    if not conclusion.harm or showing(cases, "worse") or not any(x.verdict for x in cases):
        return None
    if showing(cases, "better"):
        return "The change gains overall, but does harm too"
    return "The change does harm that its total hides"


def _of_verdicts(conclusion: Conclusion, cases: list[CaseResult]) -> str:
    if conclusion.status == "supported":
        return _supported(cases)
    if conclusion.status == "eliminated":
        return _eliminated(cases)
    if conclusion.status:
        return _with_figures("No clear answer", showing(cases, "unclear"))
    if not any(case.verdict for case in cases) and any(case.is_biased for case in cases):
        return "Measured, but pasted rows hide the size"
    if not any(case.verdict for case in cases) and any(x.rests_on_ungraded for x in cases):
        return "Measured, but ungraded runs hide the size"
    if not any(case.verdict for case in cases) and all(case.size_known for case in cases):
        return _with_figures("Measured", cases)
    return _compared(cases)


def _with_its_size(conclusion: Conclusion, case: CaseResult) -> CaseResult:
    """The case's verdict, with the figures of a full measurement if there is one."""
    measured = conclusion.measured.get(case.name)
    return replace(measured, verdict=case.verdict) if measured and case.decision.justified else case


def _supported(cases: list[CaseResult]) -> str:
    claims = [case for case in cases if case.design.kind != "regression"]
    if not claims:
        return _with_figures("No worse", cases)
    is_a_fix = any(case.design.kind == "target" for case in claims)
    shown = [x for x in showing(claims, "better") if x.design.kind == "target" or not is_a_fix]
    return _with_figures("The fix works" if is_a_fix else "The change is better", shown)


def _eliminated(cases: list[CaseResult]) -> str:
    if harmed := showing(cases, "worse"):
        return _with_figures("The change does harm", harmed)
    if short := showing(cases, "no_gain"):
        return _with_figures("The fix falls short", short)
    if alike := showing(cases, "same"):
        return _with_figures("No large difference", alike)
    return _BROAD_DROP


def _compared(cases: list[CaseResult]) -> str:
    verdicts = Counter(case.verdict for case in sorted(cases, key=lambda x: urgency(x.verdict)))
    if any(not case.decision.justified for case in cases):
        return "Compared, but noise could explain a verdict"
    if len(cases) == 1:
        return _with_figures(words(cases[0].verdict or "compared").capitalize(), cases)
    told = [f"{times:,} {words(verdict)}" for verdict, times in verdicts.items() if verdict]
    return f"Compared: {', '.join(told)}" if told else "Compared"


def _measured(conclusion: Conclusion) -> str:
    cases, arm = conclusion.as_written, f" {conclusion.arm}" if conclusion.arm else ""
    opening = STOPPED[conclusion.stop].capitalize() if conclusion.stop in STOPPED else "Measured"
    passes, graded = _total([case for case in cases if not case.design.metric])
    if graded:
        return f"{opening}{arm}: {percent((passes, graded))} pass ({passes:,}/{graded:,})"
    for case in cases:
        if case.design.metric and case.means:
            metric, (mean,) = METRICS[case.design.metric], case.means.values()
            return f"{opening}{arm}: mean {metric.noun} {metric.written(mean)}"
    return f"{opening}{arm}: no run was graded"


def _with_figures(opening: str, cases: Sequence[CaseResult]) -> str:
    """Adds the figures of the one case that decided, if they are what its verdict rests on."""
    if len(cases) != 1:
        return f"{opening} in {count(len(cases), 'case')}" if cases else opening
    (case,) = cases
    metric, counts, interval = case.design.metric, case.counts.values(), case.gain_range
    if metric and case.size_known and len(case.means) == 2:
        means = map(METRICS[metric].written, case.means.values())
        return f"{opening}: {METRICS[metric].noun} {' → '.join(means)}"
    if metric and interval and case.verdict != "unclear":
        if case.verdict == "worse" and interval[1] >= 0:  # Something else than its metric fell.
            return opening
        return (
            f"{opening}: {METRICS[metric].noun} {interval_in_words(metric, interval, brief=True)}"
        )
    # Without `counted`, ungraded runs may be what decided.
    all_graded = not any(tally.dropped for tally in case.arms.values())
    if metric or not interval or not (case.counted or all_graded or case.size_known):
        return opening
    if case.size_known:
        return f"{opening}: {' → '.join(map(percent, counts))} pass"
    if case.verdict == "no_gain" and case.margin:
        return f"{opening}: any gain is under {points(case.margin)}"
    return f"{opening}: {change_between(*interval)}"


def _total(cases: Sequence[CaseResult]) -> Count:
    """The passes and graded runs of the arm under test, over all these cases."""
    return added_up(list(case.counts.values())[-1] for case in cases)
