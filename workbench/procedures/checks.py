"""What a comparison did to each check of its cases, as doubts about the verdicts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from workbench.common.doubts import Doubt
from workbench.common.text import count, one_line
from workbench.evidence.checks import (
    SHARE_BESIDE_A_VERDICT,
    ChecksOfGuard,
    CheckTest,
    drop_ruled_out,
)
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.verdicts import FAILED
from workbench.procedures.cases import CaseResult
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.guarded_checks import (
    Pair,
    first_pass,
    gains_in,
    guarded_checks,
    pairs_of_stage,
)
from workbench.procedures.phrases import points
from workbench.store.batch_runs import BatchRuns

# On rows, the drop in one check that has to be ruled out beside a gain.
_MARGIN_ON_ROWS = 0.1
_NAMED = 3


def check_doubts(design: Design, runs: BatchRuns, conclusion: Conclusion) -> Iterator[Doubt]:
    """Names the checks that got worse, and says where a verdict leaves that open."""
    cases = [case for case in conclusion.as_written if len(case.checks) > 1 and not case.voided_by]
    tests = sum(len(case.checks) for case in cases)
    several, unsure = len(conclusion.as_written) > 1, {}
    guards = guarded_checks(
        design,
        runs,
        {case.name: case.decision for case in conclusion.cases},
        {total.name: total.decision for total in conclusion.totals},
        {case.name: len(case.checks) for case in cases},
    )
    for case in cases:
        if guard := guards.get(case.name):
            noun = _noun(guard.read_on())
            if worse := guard.tests.worse:
                yield Doubt("check_worse", _worse_said(case, noun, worse, several), case=case.name)
            elif guard.held and guard.tests.open and not conclusion.has_failed:
                said = _not_held_said(case, noun, guard.tests, several)
                yield Doubt("check_not_held", said, case=case.name)
            continue
        pairs = list(_pairs(design, runs, conclusion, case))
        gains, noun = _gains(pairs), _noun(pairs)
        margin = margin_for_checks(design, case.design)
        share = (SHARE_BESIDE_A_VERDICT if design.gives_verdicts else 1) / tests
        tested = {x: CheckTest(margin, design.alpha, share).fed(its) for x, its in gains.items()}
        leaning = {name: test for name, test in tested.items() if test.leans_clearly}
        if worse := {name: test for name, test in tested.items() if test.got_worse}:
            yield Doubt("check_worse", _worse_said(case, noun, worse, several), case=case.name)
        elif leaning and design.gives_verdicts and case.verdict not in FAILED:
            yield Doubt("check_leans", _worse_said(case, noun, leaning, several), case=case.name)
        elif _may_hide_harm(design, case, list(gains.values())):
            unsure[case.name] = noun
    if unsure:
        names, noun = list(unsure), "check" if "check" in unsure.values() else "field"
        where = f" in {_listed(names)}" if several else ""
        said = f"Harm to single {noun}s was not ruled out{where}."
        yield Doubt("checks_open", said, case=names[0] if len(names) == 1 else None)


def margin_for_checks(design: Design, case: CaseDesign) -> float:
    """The drop in one check that must be ruled out, once it leans worse."""
    own = case.effect if case.kind == "regression" and not case.metric else None
    return own or (_MARGIN_ON_ROWS if case.rows else design.max_drop)


def _noun(pairs: Iterable[Pair]) -> str:
    """What to call the checks of these runs."""
    grades = (run.grades[case] for case, pair in pairs for run in pair if run.passes(case))
    return "field" if all(each.of_fields for each in grades) else "check"


def _worse_said(case: CaseResult, noun: str, worse: dict[str, CheckTest], names_case: bool) -> str:
    """Tells of checks that all got worse, or that all lean that way."""
    first, *others = sorted(worse, key=lambda name: worse[name].mended - worse[name].broke)
    test, where = worse[first], f" in `{case.name}`" if names_case else ""
    how, also = f"got worse{where}, more than chance explains", "did"
    if not test.got_worse:
        how, also = f"may have got worse{where}, though chance could explain it", "may"
    said = f"The {noun} `{one_line(first, 60)}` {how}: {_changes(case, test)}."
    return f"{said} So {also} {_listed(others)}." if others else said


def _not_held_said(case: CaseResult, noun: str, tests: ChecksOfGuard, names_case: bool) -> str:
    first, *others = sorted(tests.open, key=lambda x: tests.open[x].mended - tests.open[x].broke)
    where = f" of `{case.name}`" if names_case else ""
    said = (
        f"A drop of {points(tests.margin)} in the {noun} `{one_line(first, 60)}`{where} was not "
        f"ruled out: {_changes(case, tests.open[first])}."
    )
    return f"{said} Nor was one in {_listed(others)}." if others else said


def _changes(case: CaseResult, test: CheckTest) -> str:
    each_row_once = case.design.rows and test.pairs <= len(case.design.rows_run)
    of = count(test.pairs, "row" if each_row_once else "pair")
    return f"it broke on {test.broke:,} of {of}, and was mended on {test.mended:,}"


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(f"`{one_line(name, 60)}`" for name in names[:_NAMED]) + more


def _may_hide_harm(design: Design, case: CaseResult, gains: Sequence[list[int]]) -> bool:
    """Whether its verdict speaks for the change, though one check may have fallen far."""
    if case.verdict not in ("better", "held", "same"):
        return False
    if not (case.design.rows or case.tested.outcomes["fail"]):
        return False  # On one input, no check failed at all.
    margin = _MARGIN_ON_ROWS if case.design.rows else design.max_drop
    if case.verdict != "better":
        margin = max(margin, case.margin or 0) if not case.design.metric else margin
        passes, graded = next(iter(case.counts.values()))
        # A check that breaks fails its run, so only runs that failed already can hide it.
        if graded - passes <= margin * graded:
            return False
        # If no check changed, the runs that ruled out a drop in the total did so for each check.
        if gains and not (case.design.metric or any(map(any, gains))):
            return False

    def is_cleared(its: list[int]) -> bool:
        whole_pass = case.design.rows and len(its) >= case.design.rows
        return bool(whole_pass and -1 not in its) or drop_ruled_out(its, margin, design.alpha)

    # Every check has to be cleared, so this needs no correction for their number.
    return not (gains and all(map(is_cleared, gains)))


def _gains(pairs: Iterable[Pair]) -> dict[str, list[int]]:
    """Each check's gain on each pair in which both runs passed or failed."""
    gains = defaultdict(list)
    for pair in pairs:
        for name, gain in gains_in(pair).items():
            gains[name].append(gain)
    return gains


def _pairs(
    design: Design, runs: BatchRuns, conclusion: Conclusion, case: CaseResult
) -> Iterator[Pair]:
    """Pairs that are independent of each other, in an order that was fixed before they ran."""
    planned = {each.name: each for each in design.cases}
    if not case.design.rows:
        yield from _of_input(design, runs, planned[case.name])
        return
    if case.is_total:
        members = [planned[row.name] for row in conclusion.rows_of(case)]
        for row, turn in first_pass(design, case.design, members):
            if not row.in_a_prompt:
                yield from islice(_of_input(design, runs, row), turn, turn + 1)
        return
    seen: set[int | None] = set(case.design.pasted)  # A gain on these must not offset harm.
    for pair in _of_input(design, runs, planned[case.name]):
        if (number := pair[1][0].row) not in seen:
            seen.add(number)
            yield pair


def _of_input(design: Design, runs: BatchRuns, case: CaseDesign) -> Iterator[Pair]:
    for stage in case.stages:
        yield from pairs_of_stage(design, runs, stage)
