"""What to ship, why, how sure and at what cost. It says only what a current result has shown."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from workbench.common.money import usd_per_thousand
from workbench.common.text import at_least, at_most, count
from workbench.evidence.design import BASELINE
from workbench.investigation.adoptions import FateName
from workbench.investigation.history.versions import Version
from workbench.investigation.subjects import Subject, fullest
from workbench.pages.document import Card, KeyFigure
from workbench.pages.parts import Toned
from workbench.procedures.arm_table import ArmLine
from workbench.procedures.phrases import percent
from workbench.procedures.presenting.presenter import Scoreboard
from workbench.report.write_up.changes import ChangeInWords
from workbench.report.write_up.recommending.from_grids import of_adopted, of_grid
from workbench.report.write_up.recommending.from_measurements import of_last_edit, of_pass_marks
from workbench.report.write_up.recommending.from_tests import of_comparison, of_eliminated, of_fixes
from workbench.report.write_up.recommending.no_answer import nothing_shown
from workbench.report.write_up.recommending.recommendation import (
    NOT_SHOWN,
    Recommendation,
    line_of,
    some_of,
)
from workbench.store.database import Store

_BY_TONE = ("supported", "eliminated", "unclear", "", "quiet")
_SINCE: dict[FateName, str] = {
    "waiting": " (its edits by hand are not made yet)",
    "edited": " (the baseline was edited since)",
    "dropped": " (since dropped)",
}


def decisions(store: Store, subjects: Sequence[Subject], races: Sequence[Scoreboard]) -> list[Card]:
    """A card for each subject. Those with something to ship come first."""
    cards = [decision(store, subject, races) for subject in subjects]
    return sorted(cards, key=lambda card: _BY_TONE.index(card.answer.tone)) or [
        Card("", Toned(NOT_SHOWN, "quiet"), "", (), [("Next", "Run `workbench measure`.")])
    ]


def decision(store: Store, subject: Subject, races: Sequence[Scoreboard]) -> Card:
    first, *others = list(_recommendations(store, subject, races)) or [nothing_shown(subject)]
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
    figures = _figures(first, _are_notional(subject), _with_pasted_rows(subject))
    said = [(label, text) for label, text in told.items() if text]
    return Card(name_of(subject), first.answer, first.detail, figures, said)


def name_of(subject: Subject) -> str:
    """Its cases and its first files, such as "case triage, in base.toml"."""
    loaded = (each.scenario for each in subject.files.values() if each.scenario)
    cases = dict.fromkeys(name for scenario in loaded for name in scenario.written_cases)
    files = dict.fromkeys([*(each.file for each in subject.found), *subject.files])
    named = f"{'cases' if len(cases) > 1 else 'case'} {some_of(cases, 2)}" if cases else ""
    return ", in ".join(filter(None, [named, some_of(files, 2)]))


def _recommendations(
    store: Store, subject: Subject, races: Sequence[Scoreboard]
) -> Iterator[Recommendation]:
    """The answers in order: a change to make, a missed `min_pass`, then reasons to stay."""
    grid, marks = of_grid(subject), list(of_pass_marks(subject))
    fixes = of_fixes(subject, races)
    compared = of_comparison(subject)
    changes = [each for each in (fixes, grid, compared) if each and each.place is not None]
    yield from sorted(changes, key=lambda x: (x.answer.tone != "supported", -(x.place or 0)))
    yield from (each for each in marks if each.answer.tone == "eliminated")
    if adopted := of_adopted(subject):
        yield adopted
    yield from (each for each in marks if each.answer.tone != "eliminated")
    if changes or adopted:
        return
    edit, keep = of_last_edit(store, subject), grid or compared or of_eliminated(subject)
    did_harm = edit and edit.answer.tone == "eliminated"
    yield from filter(None, [edit, keep] if did_harm else [keep, edit])


def _so_far(subject: Subject, first: Recommendation) -> str:
    """Every adoption, and where things stood before the first, if the figures do not say."""
    if not subject.fates:
        return ""
    adopted = (
        f"{x.adoption.subject} on {x.adoption.at:%Y-%m-%d}{_SINCE.get(x.name, '')}"
        for x in subject.fates
    )
    said = f"Adopted: {'; '.join(adopted)}."
    scores = [x for each in subject.found if (x := fullest([each], BASELINE)) and x.written]
    alike = [x for x in scores if _basis(x) == _basis(scores[-1])]
    start = min(alike, key=lambda version: version.at, default=None)
    if not (start and start.at < subject.fates[0].adoption.at and (line := line_of(start))):
        return said
    if first.today and (first.today.passes, first.today.graded) == start.score:
        return said
    model = ChangeInWords({}, start.settings).model or "it"
    cost = f", at {line.cost_in_words} per 1,000 runs" if line.cost_per_run else ""
    return f"At the start, {model} passed {percent(start.score)}{cost}. {said}"


def _basis(version: Version) -> object:
    return version.written and (version.written.rows, version.written.graders)


def _with_pasted_rows(subject: Subject) -> set[str]:
    """The batches whose pass rates count inputs that a prompt holds."""
    batches = set()
    for finding in (each.finding for each in subject.found):
        left_out = {case.name for case in finding.cases if case.pasted}
        if any(
            x.kind == "rows_pasted" or (x.kind == "rows_left_out" and x.case not in left_out)
            for x in finding.doubts
        ):
            batches.add(finding.batch)
    return batches


def _figures(found: Recommendation, notional: bool, pasted: set[str]) -> list[KeyFigure]:
    arm, today, figures = found.arm, found.today, []
    if arm and arm.rate is not None:
        figures.append(_rate("Pass rate", arm, pasted))
    elif found.gain:
        figures.append(KeyFigure("Pass rate", "Higher", found.gain))
    if today and today.rate is not None:
        figures.append(_rate(f"Pass rate {found.today_is}", today, pasted))
    priced = arm or today
    cost, before = found.costs or (
        priced.cost_per_run if priced else None,
        today.cost_per_run if arm and today else None,
    )
    if cost is not None:
        notes = ["notional"] * (notional and cost > 0)
        if before is not None:
            notes.insert(0, _against(cost, before, found.today_is))
        value = usd_per_thousand(cost) if cost else "Free"
        figures.append(KeyFigure("Cost per 1,000 runs", value, "; ".join(notes)))
    return figures


def _rate(label: str, line: ArmLine, pasted: set[str]) -> KeyFigure:
    note = f"{count(line.graded, 'run')} in batch {line.note}"
    if line.ungraded:
        note += f", with {line.ungraded:,} ungraded as failures"
    if line.note in pasted:
        note += ", counting inputs that the prompt holds"
    if line.interval:
        note = f"likely {at_least(line.interval[0])} to {at_most(line.interval[1])}; {note}"
    return KeyFigure(label, percent((line.passes, line.graded)), note)


def _against(cost: Decimal, before: Decimal, when: str) -> str:
    if usd_per_thousand(cost) == usd_per_thousand(before):
        return f"the same as {when}"
    share = abs(cost - before) / before if before else 0
    amount = f"{share:.0%}" if 0 < share < 0.99 else usd_per_thousand(abs(cost - before))
    if 0 < share < 0.01:
        amount = "under 1%"
    change = f"{amount} {'more' if cost > before else 'less'}"
    return f"{change} than {when} ({usd_per_thousand(before)})"


def _are_notional(subject: Subject) -> bool:
    return any(each.finding.notional_usd for each in subject.found)
