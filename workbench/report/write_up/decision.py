"""What to ship, why, how sure and at what cost. It says only what a current result has shown."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import PurePath

from workbench.common.doubts import Doubt
from workbench.common.money import usd
from workbench.common.next_steps import NextStep
from workbench.common.text import at_least, at_most, count, one_line
from workbench.evidence.design import BASELINE, PROPOSED, ArmName, Design
from workbench.investigation.history.last_edit import last_edit
from workbench.investigation.history.versions import Version, read_history
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.scenarios import Current
from workbench.investigation.subjects import FileFinding, Subject, cell_like, fullest, has_a_fix
from workbench.notebook.entries import Adoption, Finding
from workbench.pages.document import Card, KeyFigure
from workbench.pages.parts import Toned
from workbench.procedures.arm_table import ArmLine
from workbench.procedures.cases import showing
from workbench.procedures.finding import conclusion_of
from workbench.procedures.grid.recorded import table_of_cells
from workbench.procedures.presenting.presenter import Scoreboard
from workbench.procedures.sentences import SIZE_UNKNOWN, change_between, percent, points
from workbench.report.standings import adoption_lines, status_in_words, why_stale
from workbench.report.write_up.changes import ChangeInWords
from workbench.scenario.difference import Line, arm_difference, text_difference, toned
from workbench.store.database import Store

KEEP, NOT_SHOWN = "Keep what you have", "Nothing is shown yet"
_ONLY_THESE = "It is shown for the inputs that were tested, and no others."
_TO_ADOPT = "{Do} to make it the baseline."
_NAMED, _NEXT_STEPS = 4, 3
_BY_TONE = ("supported", "eliminated", "unclear", "", "quiet")


@dataclass(frozen=True)
class Recommendation:
    """One answer that a subject's results support."""

    answer: Toned
    why: str
    detail: str = ""
    sure: str = ""
    doubts: Sequence[Doubt] = ()
    next_step: str = ""
    # The arm that it is about, and the one that this would replace. A `note` names the source.
    arm: ArmLine | None = None
    today: ArmLine | None = None
    today_is: str = "today"
    change: str = ""  # What would be shipped, in words.
    # What a run of each costs on the same inputs, if those two lines are not of the same.
    costs: tuple[Decimal | None, Decimal | None] | None = None
    gain: str = ""  # What is known of the change, if the arm's rate is not.
    in_brief: str = ""  # What is said of it where another answer comes first.
    place: int | None = None  # Of its finding in the notebook, if it is a change still to make.


def decisions(store: Store, subjects: Sequence[Subject], races: Sequence[Scoreboard]) -> list[Card]:
    """A card for each subject. Those with something to ship come first."""
    cards = [decision(store, subject, races) for subject in subjects]
    return sorted(cards, key=lambda card: _BY_TONE.index(card.answer.tone)) or [
        Card("", Toned(NOT_SHOWN, "quiet"), "", (), [("Next", "Run `workbench measure`.")])
    ]


def decision(store: Store, subject: Subject, races: Sequence[Scoreboard]) -> Card:
    first, *others = list(_recommendations(store, subject, races)) or [_nothing_shown(subject)]
    warnings = (x.text for x in first.doubts if x.text not in first.why)
    also = (each.in_brief for each in others)
    is_rivalled = first.place is not None and any(each.place is not None for each in others)
    told = {
        "The change": first.change,
        "Why": first.why,
        "How sure": first.sure,
        "Warning": " ".join(dict.fromkeys(warnings)),
        "Also shown": " ".join(also)
        + " No batch compared it with the answer above." * bool(is_rivalled),
        "So far": _so_far(subject, first),
        "Next": first.next_step,
    }
    figures = _figures(first, _are_notional(subject))
    said = [(label, text) for label, text in told.items() if text]
    return Card(name_of(subject), first.answer, first.detail, figures, said)


def name_of(subject: Subject) -> str:
    """Its cases and its first files, such as "case triage, in base.toml"."""
    loaded = (each.scenario for each in subject.files.values() if each.scenario)
    cases = dict.fromkeys(name for scenario in loaded for name in scenario.written_cases)
    files = dict.fromkeys([*(each.file for each in subject.found), *subject.files])
    named = f"{'cases' if len(cases) > 1 else 'case'} {_some(cases, 2)}" if cases else ""
    return ", in ".join(filter(None, [named, _some(files, 2)]))


def line_of(version: Version | None) -> ArmLine | None:
    """An arm's figures. It has a rate only if it ran in full."""
    if not version:
        return None
    return ArmLine(
        version.finding.batch,
        version.settings,
        *version.passed,
        interval=version.interval,
        cost_per_run=version.cost_per_run,
        seconds_per_run=version.written.seconds_per_run if version.written else None,
        figure=None if version.interval else "",
        note=version.finding.batch,
    ).failing(version.written.ungraded if version.written else 0)


def _recommendations(
    store: Store, subject: Subject, races: Sequence[Scoreboard]
) -> Iterator[Recommendation]:
    """The one to act on first: a change to make, then a missed mark, then reasons to stay."""
    grid, marks = _of_grid(subject), list(_of_pass_marks(subject))
    fixes = _of_fixes(subject, races)
    compared = _of_comparison(subject)
    changes = [each for each in (fixes, grid, compared) if each and each.place is not None]
    yield from sorted(changes, key=lambda x: (x.answer.tone != "supported", -(x.place or 0)))
    yield from (each for each in marks if each.answer.tone == "eliminated")
    if adopted := _of_adopted(subject):
        yield adopted
    yield from (each for each in marks if each.answer.tone != "eliminated")
    if changes or adopted:
        return
    edit, keep = _of_last_edit(store, subject), grid or compared or _of_eliminated(subject)
    did_harm = edit and edit.answer.tone == "eliminated"
    yield from filter(None, [edit, keep] if did_harm else [keep, edit])


def _of_adopted(subject: Subject) -> Recommendation | None:
    """The fix or the cell that the baseline now is."""
    if fixes := [each for each in subject.standings if each.adopted and each.adoption]:
        return _of_fix(subject, max(fixes, key=lambda each: each.counted[-1].place))
    if not subject.adopted_cell:
        return None
    grid, adoption = subject.adopted_cell
    finding, name = grid.finding, adoption.cell or ""
    is_safe = any(cell.safe and cell.name == name for cell in finding.grid)
    if finding.exploratory or not is_safe:
        return None
    before = _replaced(subject, grid, adoption)
    found = _of_cell(grid, name, before, toned(adoption.difference))
    return replace(
        found,
        answer=Toned(f"{found.answer.text}, as adopted", "supported"),
        why=found.why
        + (f" The setup before {_how_it_did(before)}." if before and before.standing else ""),
        arm=_todays_line(subject, grid.current, found.arm),
        today=before,
        today_is="before",
        costs=(found.arm.cost_per_run, before.cost_per_run) if found.arm and before else None,
        in_brief=f"`{name}` of the grid {finding.batch} is adopted.",
        next_step=_to_release(adoption),
        place=None,
    )


def _replaced(subject: Subject, grid: FileFinding, adoption: Adoption) -> ArmLine | None:
    """The baseline until a cell was adopted: its own cell, or else its last measurement."""
    if line := table_of_cells(grid.finding.grid, None).line(adoption.replaced):
        return replace(line, note=grid.finding.batch)
    files = grid.finding.files.items()
    earlier = [x for x in subject.found if x.finding.at < adoption.at and x.finding.cases]
    if not earlier or not earlier[-1].finding.files.items() <= files:
        return None
    return line_of(fullest(earlier[-1:], BASELINE))


def _baselines_file(subject: Subject, standing: Standing) -> str:
    """The file of its baseline alone, which has the history, or else its own."""
    same = (
        file
        for file, x in subject.files.items()
        if x.fingerprint and x.fingerprint == standing.current.baseline_fingerprint
    )
    own = {each.hypothesis.scenario for each in subject.standings}
    return next((file for file in same if file not in own), standing.hypothesis.scenario)


def _to_release(adoption: Adoption) -> str:
    return f"Release it: the change is in {_some(adoption.wrote) or 'the baseline'}."


def _so_far(subject: Subject, first: Recommendation) -> str:
    """Every adoption, and where things stood before the first, if the figures do not say."""
    if not subject.adoptions:
        return ""
    adopted = {x.subject: f"{x.subject} on {x.at:%Y-%m-%d}" for x in subject.adoptions}
    said = f"Adopted: {'; '.join(list(adopted.values())[-_NAMED:])}."
    scores = [x for each in subject.found if (x := fullest([each], BASELINE)) and x.written]
    alike = [x for x in scores if _basis(x) == _basis(scores[-1])]
    start = min(alike, key=lambda version: version.at, default=None)
    if not (start and start.at < subject.adoptions[0].at and (line := line_of(start))):
        return said
    if first.today and (first.today.passes, first.today.graded) == start.score:
        return said
    model = ChangeInWords({}, start.settings).model or "it"
    cost = f", at {line.cost_in_words} per 1,000 runs" if line.cost_per_run else ""
    return f"At the start, {model} passed {percent(start.score)}{cost}. {said}"


def _basis(version: Version) -> object:
    return version.written and (version.written.rows, version.written.graders)


def _of_fixes(subject: Subject, races: Sequence[Scoreboard]) -> Recommendation | None:
    fixes = {x.hypothesis.id: x for x in subject.standings if _works(x) and not x.adopted}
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
        found = _of_fix(subject, standing)
        is_its_race = race and race.leader and race.leader.hypothesis in fixes
        return replace(found, why=f"{race.summary} {found.why}") if race and is_its_race else found
    if not fixes:
        return None
    first = next(iter(fixes.values()))
    return Recommendation(
        Toned(f"{_some(fixes)} each work, and none is shown to be best", "unclear"),
        " ".join(f"{name}: {each.summary}" for name, each in list(fixes.items())[:_NAMED]),
        sure="Each was tested against today's setup. No result here ranks them.",
        doubts=[doubt for each in fixes.values() for doubt in each.doubts],
        next_step=f"Run `workbench race {' '.join(fixes)}` to tell them apart.",
        today=line_of(subject.baseline(first.current)),
        in_brief=f"{_some(fixes)} are supported.",
        place=max(each.counted[-1].place for each in fixes.values()),
    )


def _works(standing: Standing) -> bool:
    """Whether it is a change to the baseline that is supported as its files now stand."""
    shown = standing.conclusion
    if standing.status != "supported" or standing.stale or not (shown and has_a_fix(standing)):
        return False
    return not (shown.exploratory or shown.voided_by or shown.reproduced)


def _of_fix(subject: Subject, standing: Standing) -> Recommendation:
    name, shown, finding = standing.hypothesis.id, standing.conclusion, standing.finding
    assert shown and finding
    tested, gains = subject.tested(standing), showing(shown.as_written, "better")
    own = FileFinding(finding, standing.hypothesis.scenario, standing.current)
    new, old = fullest(tested, PROPOSED), subject.baseline(standing.current)
    steps = [NextStep("adopt", _TO_ADOPT, name), standing.to_find_the_size]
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
    if shown.harm:
        answer, steps = Toned(f"{name} helps, but it does harm too", "unclear"), steps[1:]
    sure = [_where_it_holds(standing)]
    if gains and all(case.margin for case in gains):  # The fixed rules promise no error rate.
        sure.insert(0, f"A change that does not help is supported {_rarely(standing.alpha)}.")
    state = ("adopted" if standing.adopted else "supported") + ", but does harm" * bool(shown.harm)
    sized = [x.gain_range for x in gains if x.gain_range and not x.design.metric]
    next_step = " ".join(adoption_lines(standing) or map(str, filter(None, steps)))
    if adoption:
        measure = NextStep(
            "measure", " {Do} for its pass rate.", _baselines_file(subject, standing)
        )
        next_step = _to_release(adoption) + ("" if new else str(measure))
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
    """Its range, without an upper end for which the rate before leaves no room."""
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


def _of_comparison(subject: Subject) -> Recommendation | None:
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
        sure=_ONLY_THESE,
        doubts=finding.doubts,
        next_step=to_adopt if answer.tone == "supported" else "",
        arm=line_of(new or found.version(PROPOSED)) if gains else None,
        today=line_of(old or found.version(BASELINE)),
        costs=None if (new and old) or not gains else _costs_in(found),
        gain=_gain(sized[0], old) if len(sized) == len(gains) == 1 else "",
        in_brief=f"{finding.batch}: {finding.summary}",
        place=finding.place if gains else None,
    )


def _of_last_edit(store: Store, subject: Subject) -> Recommendation | None:
    """Today's measured baseline against the version before. Only harm is a reason to act."""
    measured = (x for x in reversed(subject.current) if fullest([x], BASELINE))
    if not ((found := next(measured, None)) and (scenario := found.current.scenario)):
        return None
    listed = {each.finding.uid for each in subject.found}
    versions = read_history(store, scenario)
    edit = last_edit(store, versions)
    if not (edit and edit.after.finding.uid == found.finding.uid):
        return None
    before, after, best = edit.before, edit.after, edit.best
    if before.finding.uid not in listed:
        return None
    rates = f"from {percent(before.score)} to {percent(after.score)}"
    answer, steps = Toned(f"The last edit took the pass rate {rates}"), _what_would_show(subject)
    sure = "These are measurements. To confirm a gain, test the edit as a hypothesis."
    why = edit.summary
    if best.score[0] / best.score[1] > after.score[0] / after.score[1]:
        why += f" The best score was {percent(best.score)}, in {best.name}."
    if edit.did_harm:
        answer = Toned(f"Undo the last edit: it took the pass rate {rates}", "eliminated")
        sure = f"Both versions ran the same inputs. {_ONLY_THESE}"
        steps = [f"`workbench rows {after.name} --against {before.name}` lists what broke."]
    edited = next(x for x in reversed(versions) if not x.repeats)
    return Recommendation(
        answer,
        why,
        change=ChangeInWords(before.settings, after.settings, edited.difference).told,
        sure=sure,
        doubts=found.finding.doubts,
        next_step=" ".join(steps[:_NEXT_STEPS]),
        arm=line_of(after),
        today=line_of(before),
        today_is="before",
        in_brief=f"The last edit took the pass rate {rates}.",
    )


def _where_it_holds(standing: Standing) -> str:
    assert standing.conclusion
    rows = [case.decision.rows for case in standing.conclusion.as_written if case.decision.rows]
    if rows and not standing.conclusion.only_these_rows:
        return "It holds for new inputs like the ones tested."
    return _ONLY_THESE


def _of_grid(subject: Subject) -> Recommendation | None:
    """Its choice, weighed against today's setup."""
    grid = subject.grid
    if not (grid and (scenario := grid.current.scenario) and (choice := grid.finding.choice)):
        return None
    name = cell_like(scenario, scenario, BASELINE)
    stay = _of_cell(grid, name) if name else None
    now = stay.arm if stay else None
    today, old, new = (
        _todays_line(subject, grid.current, now),
        scenario.arms[BASELINE],
        scenario.grid[choice].arm,
    )
    difference = [
        *text_difference(old.system, new.system),
        *text_difference(old.template or "", new.template or ""),
    ]
    found = replace(_of_cell(grid, choice, now or today, difference), today=today)
    if now and found.arm:
        found = replace(found, costs=(found.arm.cost_per_run, now.cost_per_run))
    saves = bool(now and found.arm and (found.arm.cost_per_run or 0) < (now.cost_per_run or 0))
    if _choice_was_tested(subject, grid, saves=saves):
        return None
    if not (stay and now):
        if not (found.today or _of_adopted(subject)):
            return replace(found, sure=f"{found.sure} Today's setup was not among the cells.")
        return replace(
            found,
            answer=Toned(f"{choice} leads the grid, which lacks today's setup", "unclear"),
            next_step="Add today's setup to the grid, and measure it again. Only new cells cost.",
            place=None,
        )
    if not saves and any(cell.safe and cell.name == name for cell in grid.finding.grid):
        why = f"Today's setup, `{name}`, is as good as any, and none as good costs less."
        return replace(
            stay,
            answer=Toned(KEEP),
            why=f"{why} {found.why}" if name == choice else why,
            change="",
            next_step="",
            arm=None,
            today=found.today,
            place=None,
        )
    return replace(found, why=f"{found.why} Today's setup {_how_it_did(now)}.")


def _how_it_did(cell: ArmLine) -> str:
    return "did worse, beyond noise" if cell.standing == "worse" else "was not shown to be worse"


def _of_cell(
    grid: FileFinding, name: str, old: ArmLine | None = None, difference: Sequence[Line] = ()
) -> Recommendation:
    """`old` is the arm that it replaces, and `difference` that of their prompts."""
    finding, scenario = grid.finding, grid.current.scenario
    table = table_of_cells(finding.grid, None)
    line = table.line(name)
    assert line
    wrong = _rarely(scenario.experiment.alpha if scenario else Design.alpha)
    model = scenario.arms[BASELINE].settings.model_keys.model if scenario else None
    shared = {"model": model} if model else {}
    # A cell names only the keys that the grid sets, and a measurement only the plain ones.
    both = line.settings.keys() & old.settings.keys() if old else set()
    is_a_cell = old and table.line(old.name)
    then = {key: x for key, x in old.settings.items() if is_a_cell or key in both} if old else {}
    file = line.settings.get("system") or line.settings.get("template")
    prompt = f"the prompt {one_line(PurePath(file).name, 40)}" if file else "a changed prompt"
    now = {key: x for key, x in line.settings.items() if is_a_cell or key in both or key == "model"}
    change = ChangeInWords(shared | then if old else {}, shared | now, difference, prompt)
    return Recommendation(
        Toned(f"Ship {change.title if change.told else name}", "supported"),
        finding.summary + _cheaper(line, table.lines),
        detail=f"Chosen from {len(table.lines):,} setups: {_settings(line, table.differing)}",
        change=change.told,
        sure=(
            f"Each setup, or cell, ran the same inputs. One that truly trails the best by more "
            f"than the margin is chosen {wrong}. {_ONLY_THESE}"
        ),
        doubts=finding.doubts,
        next_step=str(NextStep("adopt", _TO_ADOPT, finding.batch)),
        arm=replace(line, note=finding.batch),
        in_brief=f"The grid {finding.batch} chose `{finding.choice}`.",
        place=finding.place,
    )


def _cheaper(chosen: ArmLine, lines: Sequence[ArmLine]) -> str:
    """Of the cells that cost less and were not shown to be worse, the one that passed most."""
    cost = chosen.cost_per_run or 0
    rivals = [x for x in lines if x.standing == "unclear" and (x.cost_per_run or cost) < cost]
    if not (rival := max(rivals, key=lambda x: x.rate or 0, default=None)):
        return ""
    passed = percent((rival.passes, rival.graded))
    return f" `{rival.name}` passed {passed} at {rival.cost_in_words}, but a drop is not ruled out."


def _todays_line(subject: Subject, of: Current, cell: ArmLine | None) -> ArmLine | None:
    """The baseline's one figure: its cell in a grid, unless a measurement is fuller."""
    lines = filter(None, [cell, line_of(subject.baseline(of))])
    return max(lines, key=lambda line: line.graded, default=None)


def _choice_was_tested(subject: Subject, grid: FileFinding, *, saves: bool) -> bool:
    """Whether a test of the grid's choice speaks in its place: for it, or against it.

    A choice that saves money needs no gain, so only harm speaks against it.
    """
    for standing in subject.standings:
        tested, shown = standing.current.scenario, standing.conclusion
        if standing.stale or not (tested and shown and grid.current.scenario):
            continue
        harms = shown.harm or shown.broad_drop or showing(shown.as_written, "worse")
        speaks = harms or _works(standing) or (standing.status == "eliminated" and not saves)
        cell = speaks and has_a_fix(standing) and cell_like(grid.current.scenario, tested, PROPOSED)
        if cell == grid.finding.choice:
            return True
    return False


def _settings(line: ArmLine, keys: Sequence[str]) -> str:
    """Those that set it apart. Its price is told as its cost."""
    told = [key for key in keys if key in line.settings and not key.startswith("price.")]
    return ", ".join(f"{key} = {one_line(line.settings[key], 60)}" for key in told)


def _of_pass_marks(subject: Subject) -> Iterator[Recommendation]:
    """For each arm, the newest batch that settled its `min_pass`."""
    settled: dict[tuple[str, ArmName], Recommendation] = {}
    for each in subject.current:
        finding, scenario = each.finding, each.current.scenario
        if not scenario or finding.exploratory or not any(x.min_pass for x in finding.cases):
            continue
        shown, arm = conclusion_of(finding), finding.arm or BASELINE
        asked = {name for name, case in scenario.written_cases.items() if case.min_pass}
        marked = [case for case in shown.cases if case.design.min_pass]
        what = "what you have" if arm == BASELINE else f"the {arm} arm"
        if showing(marked, "missed"):
            answer = Toned(f"Do not ship {what}: it misses the mark", "eliminated")
        elif showing(marked, "met") == marked and asked <= {x.name for x in shown.as_written}:
            answer = Toned(f"Ship {what}: it meets the mark", "supported")
        else:
            continue
        full = subject.baseline(each.current) if arm == BASELINE else fullest([each], arm)
        settled[each.file, arm] = Recommendation(
            answer,
            finding.summary,
            sure="The verdict is beyond noise, for the inputs that were tested.",
            doubts=finding.doubts,
            arm=line_of(full or each.version(arm)),
            in_brief=f"{finding.batch}: {finding.summary}",
        )
    return iter(settled.values())


def _of_eliminated(subject: Subject) -> Recommendation | None:
    lost = [x for x in subject.standings if x.status == "eliminated" and not x.stale]
    if not (lost := [each for each in lost if has_a_fix(each)]):
        return None
    return Recommendation(
        Toned(KEEP),
        " ".join(f"{each.hypothesis.id}: {each.summary}" for each in lost[-2:]),
        f"Of {count(len(subject.standings), 'hypothesis', 'hypotheses')}, no change is supported.",
        "This speaks only of the changes that were tested.",
        [doubt for each in lost[-2:] for doubt in each.doubts],
        " ".join(_what_would_show(subject)[:_NEXT_STEPS]),
        today=line_of(subject.baseline(lost[-1].current)),
        in_brief=f"Eliminated: {_some(each.hypothesis.id for each in lost)}.",
    )


def _nothing_shown(subject: Subject) -> Recommendation:
    why = [_why_open(each) for each in subject.standings[-_NAMED:] if not each.is_merged]
    steps, doubts = _what_would_show(subject), list[Doubt]()
    if loose := [each for each in subject.found if not each.finding.status]:
        last = next((each for each in reversed(loose) if each.is_current), loose[-1])
        why.insert(0, _why_no_answer(last))
        doubts += last.finding.doubts if last.is_current else []
        steps += _after(last)
    if merged := [x for x in subject.standings if x.is_merged and not subject.baseline(x.current)]:
        again = NextStep(
            "measure", "{Do} to measure it as it is now.", _baselines_file(subject, merged[-1])
        )
        steps = steps if any(not x.is_current for x in loose[-1:]) else [str(again), *steps]
    steps = steps or ["Test a change with `workbench branch`, or compare several in a [grid]."]
    measured = (subject.baseline(each) for each in subject.files.values() if each.scenario)
    moved_on = subject.adoptions and not any(x.left_to_do for x in subject.standings)
    return Recommendation(
        Toned(
            "Today's setup is not the one that was adopted"
            if moved_on and not _is_as_adopted(subject)
            else NOT_SHOWN,
            "quiet",
        ),
        " ".join(why),
        doubts=doubts,
        next_step=" ".join(steps[:_NEXT_STEPS]),
        today=line_of(max(filter(None, measured), key=lambda x: x.passed[1], default=None)),
    )


def _is_as_adopted(subject: Subject) -> bool:
    return bool(subject.adopted_cell) or any(each.adopted for each in subject.standings)


def _why_open(standing: Standing) -> str:
    name = standing.hypothesis.id
    if standing.current.error:
        return f"{name}'s scenario cannot be read."
    if standing.stale:
        return f"{name}: {why_stale(standing)}"
    if standing.status == "open":
        return f"{name} is not tested yet."
    if standing.reproduced:
        return f"{name} reproduced the defect, and tests no fix."
    return f"{name} is {status_in_words(standing)}."


def _why_no_answer(last: FileFinding) -> str:
    finding = last.finding
    if not last.is_current:
        return f"{finding.batch} is stale: its files have changed since it ran."
    if finding.exploratory:
        return f"{finding.batch} was graded again after its replies could be read."
    if finding.choice:
        return f"A test did not bear out the choice of {finding.batch}."
    if finding.grid or _has_verdicts(finding):
        return f"{finding.batch}: {finding.summary}"
    return f"{finding.batch} is a measurement, which gives no verdict."


def _has_verdicts(finding: Finding) -> bool:
    return any(case.verdict for case in finding.cases)


def _after(last: FileFinding) -> list[str]:
    """What would turn a batch with no answer into one."""
    finding = last.finding
    if any(case.proposed for case in finding.cases):
        return ["To decide on its change, add it as a hypothesis with `workbench add`."]
    if not last.is_current:
        return [str(NextStep("measure", "{Do} to measure it as it is now.", last.file))]
    if finding.stop not in ("finished", "decided"):
        return [str(NextStep("resume", "{Do} to finish it.", finding.batch))]
    if finding.exploratory or any(doubt.voids for doubt in finding.doubts):
        return ["Mend what was wrong, and measure it again with fresh runs."]
    if finding.grid or _has_verdicts(finding):
        return ["Add rows or raise `runs`, and measure it again."]
    return []


def _what_would_show(subject: Subject) -> list[str]:
    return [
        str(x.to_test)
        for x in subject.standings
        if not x.is_merged
        if x.status != "set_aside" and (x.stale or x.status in ("open", "inconclusive"))
    ]


def _figures(found: Recommendation, notional: bool) -> list[KeyFigure]:
    arm, today, figures = found.arm, found.today, []
    if arm and arm.rate is not None:
        figures.append(_rate("Pass rate", arm))
    elif found.gain:
        figures.append(KeyFigure("Pass rate", "Higher", found.gain))
    if today and today.rate is not None:
        figures.append(_rate(f"Pass rate {found.today_is}", today))
    priced = arm or today
    cost, before = found.costs or (
        priced.cost_per_run if priced else None,
        today.cost_per_run if arm and today else None,
    )
    if cost is not None:
        notes = ["notional"] * (notional and cost > 0)
        if before is not None:
            notes.insert(0, _against(cost, before, found.today_is))
        value = usd(1000 * cost) if cost else "Free"
        figures.append(KeyFigure("Cost per 1,000 runs", value, "; ".join(notes)))
    return figures


def _rate(label: str, line: ArmLine) -> KeyFigure:
    note = f"{count(line.graded, 'run')} in batch {line.note}"
    if line.ungraded:
        note += f", with {line.ungraded:,} ungraded as failures"
    if line.interval:
        note = f"likely {at_least(line.interval[0])} to {at_most(line.interval[1])}; {note}"
    return KeyFigure(label, percent((line.passes, line.graded)), note)


def _against(cost: Decimal, before: Decimal, when: str) -> str:
    if usd(1000 * cost) == usd(1000 * before):
        return f"the same as {when}"
    share = abs(cost - before) / before if before else 0
    amount = f"{share:.0%}" if 0 < share < 0.99 else usd(1000 * abs(cost - before))
    if 0 < share < 0.01:
        amount = "under 1%"
    change = f"{amount} {'more' if cost > before else 'less'}"
    return f"{change} than {when} ({usd(1000 * before)})"


def _are_notional(subject: Subject) -> bool:
    return any(each.finding.notional_usd for each in subject.found)


def _rarely(alpha: float) -> str:
    return f"at most 1 time in {math.floor(round(1 / alpha, 6)):,}"


def _some(names: Iterable[str], most: int = _NAMED) -> str:
    """Such as "H1, H2 and 3 more"."""
    listed = [one_line(name, 40) for name in names]
    if len(listed) > most:
        listed[most - 1 :] = [f"{len(listed) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))
