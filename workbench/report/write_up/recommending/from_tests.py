"""What tests of hypotheses, races and comparisons recommend."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from workbench.common.next_steps import NextStep
from workbench.common.text import count, one_line
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.history.versions import Version
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.subjects import FileFinding, Subject, fullest, has_a_fix
from workbench.pages.parts import Toned
from workbench.procedures.cases import showing
from workbench.procedures.finding import conclusion_of
from workbench.procedures.phrases import change_between, points
from workbench.procedures.presenting.presenter import Scoreboard
from workbench.procedures.sentences import SIZE_UNKNOWN
from workbench.report.standings import adoption_lines
from workbench.report.write_up.changes import ChangeInWords
from workbench.report.write_up.recommending.recommendation import (
    KEEP,
    NAMED,
    NEXT_STEPS,
    ONLY_THESE,
    TO_ADOPT,
    Recommendation,
    baselines_file,
    line_of,
    rarely,
    some_of,
    to_release,
    what_would_show,
)
from workbench.scenario.difference import Line, arm_difference, toned


def of_fixes(subject: Subject, races: Sequence[Scoreboard]) -> Recommendation | None:
    fixes = {x.hypothesis.id: x for x in subject.standings if works(x) and not x.adopted}
    sound = {name: x for name, x in fixes.items() if x.conclusion and not x.conclusion.harm}
    fixes, race = sound or fixes, None
    for board in races:
        entered = {batch.uid for batch in board.batches}
        rivals = [x for x, each in fixes.items() if each.finding and each.finding.uid in entered]
        if board.leader and board.leader.hypothesis in rivals:
            beaten, race = set(rivals) - {board.leader.hypothesis}, board
            fixes = {name: each for name, each in fixes.items() if name not in beaten}
    if len(fixes) == 1:
        (standing,) = fixes.values()
        found = of_fix(subject, standing)
        is_its_race = race and race.leader and race.leader.hypothesis in fixes
        return replace(found, why=f"{race.summary} {found.why}") if race and is_its_race else found
    if not fixes:
        return None
    first = next(iter(fixes.values()))
    return Recommendation(
        Toned(f"{some_of(fixes)} each work, and none is shown to be best", "unclear"),
        " ".join(f"{name}: {each.summary}" for name, each in list(fixes.items())[:NAMED]),
        sure="Each was tested against today's setup. No result here ranks them.",
        doubts=[doubt for each in fixes.values() for doubt in each.doubts],
        next_step=f"Run `workbench race {' '.join(fixes)}` to tell them apart.",
        today=line_of(subject.baseline(first.current)),
        in_brief=f"{some_of(fixes)} are supported.",
        place=max(each.counted[-1].place for each in fixes.values()),
    )


def works(standing: Standing) -> bool:
    """Whether it is a change to the baseline that is supported as its files now stand."""
    shown = standing.conclusion
    if standing.status != "supported" or standing.stale or not (shown and has_a_fix(standing)):
        return False
    return not (shown.exploratory or shown.voided_by or shown.reproduced)


def of_fix(subject: Subject, standing: Standing) -> Recommendation:
    name, shown, finding = standing.hypothesis.id, standing.conclusion, standing.finding
    assert shown and finding
    tested, gains = subject.tested(standing), showing(shown.as_written, "better")
    own = FileFinding(finding, standing.hypothesis.scenario, standing.current)
    new, old = fullest(tested, PROPOSED), subject.baseline(standing.in_use)
    steps = [NextStep("adopt", TO_ADOPT, name), standing.to_find_the_size]
    if adoption := standing.adoption if standing.adopted else None:
        # The baseline may have more than this fix by now, and is what ships.
        new = max(filter(None, (old, new)), key=lambda each: each.passed[1], default=None)
        old = subject.measured(own.version(BASELINE)) or fullest(tested, BASELINE)
        difference = toned(adoption.difference)
    else:
        difference = arm_difference(scenario) if (scenario := standing.current.scenario) else []
    change = _change_in(own, difference)
    answer = Toned(f"Ship {change.title} ({name}){', as adopted' * bool(adoption)}", "supported")
    if not (gains or adoption):
        answer = Toned(f"{name} is safe to ship: {change.title}", "supported")
    if shown.rates_missed or shown.rates_open:
        how = "misses" if shown.rates_missed else "was not shown to meet"
        answer = Toned(f"{name} is supported, but {how} the required pass rate", "unclear")
    if shown.harm:
        answer, steps = Toned(f"{name} helps, but it does harm too", "unclear"), steps[1:]
    sure = [_where_it_holds(standing)]
    if gains and all(case.margin for case in gains):  # The fixed rules promise no error rate.
        sure.insert(0, f"A change that does not help is supported {rarely(standing.alpha)}.")
    state = ("adopted" if standing.adopted else "supported") + ", but does harm" * bool(shown.harm)
    sized = [x.gain_range for x in gains if x.gain_range and not x.design.metric]
    next_step = " ".join(adoption_lines(standing) or map(str, filter(None, steps)))
    if adoption:
        measure = NextStep("measure", " {Do} for its pass rate.", baselines_file(subject, standing))
        next_step = to_release(adoption) + ("" if new else str(measure))
    why = standing.summary
    if old and gains and not (shown.harm or standing.sizes or standing.doubts):
        # The range of a test that stopped early says less than the rates beside it.
        why = f"The test {finding.batch} found it better, beyond noise."
        why += " No other case was found worse." * (len(gains) < len(shown.as_written))
    return Recommendation(
        answer,
        why.replace(f" {SIZE_UNKNOWN}", "") if new and old else why,
        detail=standing.hypothesis.claim,
        change=change.told,
        sure=" ".join(sure),
        doubts=standing.doubts,
        next_step=next_step,
        arm=line_of(new or own.version(PROPOSED)),
        today=line_of(old or own.version(BASELINE)),
        costs=None if new and old else _costs_in(own),
        today_is="before" if standing.adopted else "today",
        gain=_gain(sized[0], old) if len(sized) == len(gains) == 1 else "",
        in_brief=f"{name} (“{one_line(standing.hypothesis.claim, 90)}”) is {state}.",
        place=None if standing.adopted else finding.place,
    )


def _gain(between: tuple[float, float], old: Version | None) -> str:
    """A gain's range in words, without its upper end if that would pass 100%."""
    low, high = between
    if old and low > 0 and high > 1 - old.score[0] / old.score[1]:
        return f"a gain of at least {points(math.floor(low * 100) / 100)}"
    return change_between(low, high)


def _change_in(found: FileFinding, difference: Sequence[Line]) -> ChangeInWords:
    old, new = (found.version(arm) for arm in (BASELINE, PROPOSED))
    return ChangeInWords(old.settings if old else {}, new.settings if new else {}, difference)


def _costs_in(found: FileFinding) -> tuple[Decimal | None, Decimal | None]:
    new, old = (found.version(arm) for arm in (PROPOSED, BASELINE))
    return new.cost_per_run if new else None, old.cost_per_run if old else None


def of_comparison(subject: Subject) -> Recommendation | None:
    """What the newest `compare` of today's arms settled, unless a hypothesis speaks for them."""
    tested = {x.hypothesis.scenario for x in subject.standings if x.attempts and not x.stale}
    compared = (
        x
        for x in reversed(subject.current)
        if x.file not in tested and not x.finding.status
        if any(case.proposed and case.verdict for case in x.finding.cases)
    )
    if not ((found := next(compared, None)) and (scenario := found.current.scenario)):
        return None
    finding, shown = found.finding, conclusion_of(found.finding)
    gains, cases = showing(shown.as_written, "better"), shown.as_written
    harms = shown.harm or shown.broad_drop or showing(shown.cases + shown.totals, "worse")
    if shown.exploratory or shown.voided_by or not (gains or harms):
        return None
    change = _change_in(found, arm_difference(scenario))
    is_open = any(
        case.verdict in (None, "unclear") for case in cases if case.design.kind != "target"
    )
    is_partial = scenario.written_cases.keys() - {case.name for case in cases}
    if not gains:
        answer = Toned(KEEP)
    elif harms:
        answer = Toned("The change helps, but it does harm too", "unclear")
    elif is_open or is_partial:
        answer = Toned("The change helps, but harm to other cases is not ruled out", "unclear")
    else:
        answer = Toned(f"Ship {change.title}", "supported")
    same = [x for x in subject.current if x.finding.fingerprint == finding.fingerprint]
    new, old = fullest(same, PROPOSED), subject.baseline(found.current)
    sized = [x.gain_range for x in gains if x.gain_range and not x.design.metric]
    to_adopt = "To adopt it, add it as a hypothesis with `workbench add`, and test it."
    return Recommendation(
        answer,
        finding.summary,
        change=change.told if gains else "",
        sure=ONLY_THESE,
        doubts=finding.doubts,
        next_step=to_adopt if answer.tone == "supported" else "",
        arm=line_of(new or found.version(PROPOSED)) if gains else None,
        today=line_of(old or found.version(BASELINE)),
        costs=None if (new and old) or not gains else _costs_in(found),
        gain=_gain(sized[0], old) if len(sized) == len(gains) == 1 else "",
        in_brief=f"{finding.batch}: {finding.summary}",
        place=finding.place if gains else None,
    )


def _where_it_holds(standing: Standing) -> str:
    assert standing.conclusion
    rows = [case.decision.rows for case in standing.conclusion.as_written if case.decision.rows]
    if rows and not standing.conclusion.only_these_rows:
        return "It holds for new inputs like the ones tested."
    return ONLY_THESE


def of_eliminated(subject: Subject) -> Recommendation | None:
    lost = [x for x in subject.standings if x.status == "eliminated" and not x.stale]
    if not (lost := [each for each in lost if has_a_fix(each)]):
        return None
    none = "no change is supported"
    if any(each.name not in ("dropped", "waiting") for each in subject.fates):
        none = "no further change is supported"
    elif any(each.status == "supported" and not each.reproduced for each in subject.standings):
        none += " for today's setup"
    return Recommendation(
        Toned(KEEP),
        " ".join(f"{each.hypothesis.id}: {each.summary}" for each in lost[-2:]),
        f"Of {count(len(subject.standings), 'hypothesis', 'hypotheses')}, {none}.",
        "This speaks only of the changes that were tested.",
        [doubt for each in lost[-2:] for doubt in each.doubts],
        " ".join(what_would_show(subject)[:NEXT_STEPS]),
        today=line_of(subject.baseline(lost[-1].current)),
        in_brief=f"Eliminated: {some_of(each.hypothesis.id for each in lost)}.",
    )
