"""Finds the full measurements that give the size of a change that a test only showed to exist."""

from dataclasses import dataclass, replace
from statistics import fmean

from workbench.common.doubts import Doubt
from workbench.common.next_steps import NextStep
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.notebook.entries import Finding, Notebook
from workbench.procedures.cases import CaseResult
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.finding import conclusion_of
from workbench.procedures.sentences import size_in_words
from workbench.procedures.table import runs_as_written


@dataclass(frozen=True)
class Size:
    """One case, with both arms measured in full."""

    batches: tuple[str, ...]
    case: CaseResult
    harm: tuple[Doubt, ...] = ()  # The checks of it that got worse.


def sizes_of(tested: Finding, notebook: Notebook) -> dict[str, Size]:
    """By case, the newest measurement of the arms and graders that this finding tested."""
    together: dict[str, Size] = {}
    alone: dict[tuple[str, str], Size] = {}
    pasted = {doubt.case for doubt in tested.doubts if doubt.kind == "rows_left_out"}
    # Runs that brought a verdict were lucky.
    for finding in filter(_ran_in_full, notebook.without_verdicts.get(tested.fingerprint, [])):
        conclusion = conclusion_of(finding)
        if finding.stop != "finished" or finding.exploratory or conclusion.voided_by:
            continue
        for case in conclusion.as_written:
            if case.is_biased or not all(graded for _, graded in case.counts.values()):
                continue
            if case.is_total and case.name in pasted:  # Each of its rows is run, as a case.
                continue
            if len(case.arms) == 2:
                harm = (x for x in finding.doubts if (x.kind, x.case) == ("check_worse", case.name))
                together[case.name] = Size((finding.batch,), case, tuple(harm))
            elif case.design.rows:
                alone[case.name, finding.arm or BASELINE] = Size((finding.batch,), case)
    # A measurement of one arm also runs the rows that a prompt holds.
    if pasted:
        return together
    both = (name for name, arm in alone if arm == PROPOSED and (name, BASELINE) in alone)
    return {name: _joined(alone[name, BASELINE], alone[name, PROPOSED]) for name in both} | together


def answered(tested: Conclusion, sizes: dict[str, Size]) -> list[Doubt]:
    """The doubts about harm to single checks that a measurement of both arms has looked into."""
    paired = {name for name, size in sizes.items() if len(size.batches) == 1}
    with_checks = {case.name for case in tested.as_written if len(case.checks) > 1}
    still_open = (each for each in tested.doubts if each.kind in ("check_leans", "checks_open"))
    return [x for x in still_open if paired and paired >= ({x.case} if x.case else with_checks)]


def harm_measured(sizes: dict[str, Size]) -> list[Doubt]:
    """Harm to a check, which the test may have stopped too soon to see."""
    return [
        replace(each, text=f"{size.batches[0]}: {each.text}")
        for size in sizes.values()
        for each in size.harm
    ]


def drops_measured(sizes: dict[str, Size]) -> list[Doubt]:
    """For a supported finding, the cases whose full measurement shows a drop beyond chance."""
    return [
        Doubt(
            "measured_drop",
            f"The change made `{name}` worse when {' and '.join(size.batches)} measured it in "
            f"full: {size_in_words(size.case)}.",
            case=name,
        )
        for name, size in sizes.items()
        if (gain := size.case.gain_range) and gain[1] < 0
    ]


def gains_measured(hypothesis: str, tested: Conclusion, sizes: dict[str, Size]) -> list[Doubt]:
    """For an eliminated finding, the cases whose full measurement has the gain that it denied."""
    denied = (x for x in tested.as_written if x.verdict in ("no_gain", "worse") and x.name in sizes)
    return [
        Doubt(
            "measured_gain",
            f"The test was probably unlucky: when {' and '.join(sizes[case.name].batches)} "
            f"measured `{case.name}` in full, {size_in_words(sizes[case.name].case)}.",
            case=case.name,
            next_step=NextStep("test", "{Do} to test it again.", hypothesis),
        )
        for case in denied
        if (gain := sizes[case.name].case.gain_range) and gain[0] > 0
        if case.verdict == "worse" or fmean(gain) >= (case.margin or 0)
    ]


def _ran_in_full(finding: Finding) -> bool:
    """Whether it made its runs whatever they showed."""
    in_full = any(case.ran_in_full or not case.proposed for case in finding.cases)
    return in_full and runs_as_written(finding.command)


def _joined(baseline: Size, proposed: Size) -> Size:
    """Two measurements of one arm each, as one of both."""
    cases = {BASELINE: baseline.case, PROPOSED: proposed.case}
    case = replace(
        baseline.case,
        arms={arm: each.tested for arm, each in cases.items()},
        means={arm: mean for arm, each in cases.items() for mean in each.means.values()},
        ran_in_full=True,
    )
    return Size(baseline.batches + proposed.batches, case)
