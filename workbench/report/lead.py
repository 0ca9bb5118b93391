"""A finding in a few words, to be read at a glance. Its full sentence gives the statistics."""

from collections import Counter
from collections.abc import Sequence

from workbench.common.text import at_most, count, words
from workbench.evidence.design import Verdict
from workbench.evidence.figures import Count
from workbench.investigation.hypothesis_status import counts_of, rate_left_open
from workbench.notebook.entries import CaseFinding, Finding
from workbench.procedures.metric_sentences import gain_in_words
from workbench.procedures.race.result import RaceResult
from workbench.procedures.sentences import STOPPED, percent
from workbench.report.listing import urgency
from workbench.scenario.keys.metrics import METRICS

BROAD_DROP = "The change does harm over all cases"


def lead(finding: Finding, alpha: float) -> str:
    """Such as "The fix works: 40% → 87% pass"."""
    cases = finding.as_written
    if finding.command == "measure":
        return _measured(finding)
    if finding.stop in STOPPED and finding.status not in ("supported", "eliminated"):
        return f"{STOPPED[finding.stop].capitalize()} after {count(finding.runs, 'run')}"
    if bound := rate_left_open(finding, alpha):
        return f"Defect not seen: under {at_most(bound)} of runs"
    if finding.reproduced:
        passes, graded = _total(_having(finding.cases, "reproduced"))
        return f"Defect reproduced: {graded - passes:,} of {count(graded, 'run')} failed"
    if finding.status == "supported":
        return _supported(cases)
    if finding.status == "eliminated":
        return _eliminated(cases)
    if finding.status:
        return _with_figures("No clear answer", _having(cases, "unclear"))
    return _compared(cases)


def race_lead(race: RaceResult) -> str:
    if race.running:
        return "The race is running."
    if race.best:
        return f"Best: {race.best.hypothesis}"
    if race.tied:
        return f"No best: {', '.join(rival.hypothesis for rival in race.tied)} are tied"
    return "No best: no rival is supported"


def _supported(cases: list[CaseFinding]) -> str:
    claims = [case for case in cases if case.kind != "regression"]
    if not claims:
        return _with_figures("No worse", cases)
    is_a_fix = any(case.kind == "target" for case in claims)
    shown = [x for x in _having(claims, "better") if x.kind == "target" or not is_a_fix]
    return _with_figures("The fix works" if is_a_fix else "The change is better", shown)


def _eliminated(cases: list[CaseFinding]) -> str:
    if harmed := _having(cases, "worse"):
        return _with_figures("The change does harm", harmed)
    if short := _having(cases, "no_gain"):
        return _with_figures("The fix falls short", short)
    if alike := _having(cases, "same"):
        return _with_figures("No large difference", alike)
    return BROAD_DROP


def _compared(cases: list[CaseFinding]) -> str:
    verdicts = Counter(case.verdict for case in sorted(cases, key=lambda x: urgency(x.verdict)))
    if any(case.within_noise for case in cases):
        return "Compared, but noise could explain a verdict"
    if len(cases) == 1:
        return _with_figures(words(cases[0].verdict or "compared").capitalize(), cases)
    told = [f"{times:,} {words(verdict)}" for verdict, times in verdicts.items() if verdict]
    return f"Compared: {', '.join(told)}" if told else "Compared"


def _measured(finding: Finding) -> str:
    cases, arm = finding.as_written, f" {finding.arm}" if finding.arm else ""
    opening = STOPPED[finding.stop].capitalize() if finding.stop in STOPPED else "Measured"
    passes, graded = _total([case for case in cases if not case.metric])
    if graded:
        return f"{opening}{arm}: {percent((passes, graded))} pass ({passes:,}/{graded:,})"
    for case in cases:
        if case.metric and case.means:
            metric, (mean,) = METRICS[case.metric], case.means.values()
            return f"{opening}{arm}: mean {metric.noun} {metric.written(mean)}"
    return f"{opening}{arm}: no run was graded"


def _with_figures(opening: str, cases: Sequence[CaseFinding]) -> str:
    """Adds the figures of the one case that decided, if they are what its verdict rests on."""
    if len(cases) != 1:
        return f"{opening} in {count(len(cases), 'case')}" if cases else opening
    (case,) = cases
    if case.metric and case.gain is not None and case.means and case.verdict != "unclear":
        if case.metric == "score":
            scores = map(METRICS["score"].written, case.means.values())
            return f"{opening}: score {' → '.join(scores)}"
        if case.verdict == "worse" and case.gain >= 0:  # It gave too many empty replies.
            return opening
        return f"{opening}: {METRICS[case.metric].noun} {gain_in_words(case.metric, case.gain)}"
    counts = list(counts_of(case).values())
    # Without `counted`, ungraded runs may be what decided.
    all_graded = not any([*case.baseline[2:], *(case.proposed or [])[2:]])
    if case.metric or not (case.counted or all_graded) or not all(n for _, n in counts):
        return opening
    return f"{opening}: {' → '.join(map(percent, counts))} pass"


def _having(cases: Sequence[CaseFinding], verdict: Verdict) -> list[CaseFinding]:
    return [case for case in cases if case.verdict == verdict and not case.within_noise]


def _total(cases: Sequence[CaseFinding]) -> Count:
    """The passes and graded runs of the arm under test, over all these cases."""
    counts = [list(counts_of(case).values())[-1] for case in cases]
    return sum(passes for passes, _ in counts), sum(graded for _, graded in counts)
