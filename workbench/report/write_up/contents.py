"""An investigation as a reader needs it, for the Markdown and HTML reports to lay out."""

from contextlib import closing
from dataclasses import dataclass, field

from workbench.common.text import count
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.labels import Labelled, count_labels, read_labelled
from workbench.investigation.state import Investigation
from workbench.notebook.entries import Finding
from workbench.pages.parts import Heading, Part
from workbench.procedures.cases import CaseResult
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.finding import CASES_LISTED, conclusion_of, finding_of
from workbench.procedures.presenting.arms import usage_parts
from workbench.procedures.presenting.listing import DOUBTFUL, FEW_ROWS
from workbench.procedures.private_text import PrivateText
from workbench.procedures.table import read_result, runs_as_written, scoreboard_of
from workbench.report.labels import label_totals, labelled_lines
from workbench.report.standings import adoption_lines, attempt_lines, warning_lines, why_stale
from workbench.report.write_up.cases import (
    Block,
    Rate,
    blocks_of,
    deciding_first,
    rates_of,
    stored_cases,
)
from workbench.report.write_up.overview import (
    Curve,
    caption,
    comparison,
    spend_curve,
    spending_lines,
)
from workbench.scenario.difference import Line, arm_difference, toned
from workbench.store import batches, runs, search
from workbench.store.database import Store
from workbench.store.search import Filter

_CASES, _MEASUREMENTS, _REPLY_CHARS, _DIFFERENCE_LINES = 30, 10, 1500, 60


@dataclass(frozen=True)
class Section:
    standing: Standing
    remarks: list[str]
    blocks: list[Block] = field(default_factory=list)
    rates: list[Rate] = field(default_factory=list)
    difference: list[Line] = field(default_factory=list)
    replies: list[tuple[str, str]] = field(default_factory=list)  # A label and a reply each.
    usage: list[Part] = field(default_factory=list)


@dataclass(frozen=True)
class BatchSection:
    """A batch that tested no hypothesis: a measurement or a comparison."""

    finding: Finding
    remarks: list[str]
    blocks: list[Block]
    rates: list[Rate]
    usage: list[Part]

    @property
    def title(self) -> str:
        return f"{self.finding.batch}: {self.finding.command} {self.finding.scenario}"


@dataclass(frozen=True)
class WriteUp:
    title: str
    totals: list[str]
    table: list[tuple[str, ...]]
    caption: str
    races: list[Part]
    sections: list[Section]
    measured: list[BatchSection]
    older: str  # How many earlier measurements were left out, if any.
    still_open: list[str]
    investigation: Investigation
    curve: Curve


def write_up(investigation: Investigation) -> WriteUp:
    with closing(Store(investigation.root, create=False)) as store:
        measurements = _measurements(store, investigation)
        older = len(measurements) - _MEASUREMENTS
        return WriteUp(
            investigation.notebook.question or investigation.root.name,
            spending_lines(investigation) + _label_totals(investigation),
            comparison(investigation),
            caption(investigation),
            _races(store, investigation),
            [_section(store, standing) for standing in investigation.standings],
            [_measured(store, investigation, each) for each in measurements[:_MEASUREMENTS]],
            f"Left out: {count(older, 'earlier batch', 'earlier batches')}." if older > 0 else "",
            [line for standing in investigation.standings if (line := _still_open(standing))],
            investigation,
            spend_curve(store, investigation),
        )


def _label_totals(investigation: Investigation) -> list[str]:
    labels = investigation.notebook.labels
    return [label_totals(count_labels(labels.values()))] if labels else []


def _races(store: Store, investigation: Investigation) -> list[Part]:
    """Each race that a hypothesis's status comes from. Only a store can say who beat whom."""
    stored = {batch.race for batch in investigation.batches}
    findings = (each.finding for each in investigation.standings)
    races = dict.fromkeys(x.race for x in findings if x and x.race and x.race in stored)
    stale = {x.hypothesis.id for x in investigation.standings if x.stale}
    parts: list[Part] = []
    for race in races:
        board = scoreboard_of([read_result(store, x.id) for x in batches.of_race(store, race)])
        names = [line.name for line in board.table.lines]
        parts.append(Heading(f"The {board.batches[0].command} of {', '.join(names)}"))
        parts += [board.summary, board.table.rows(), board.table.caption]
        if changed := [name for name in names if name in stale]:
            parts.append(f"Stale since then: {', '.join(changed)}.")
    return parts


def _section(store: Store, standing: Standing) -> Section:
    remarks = [why_stale(standing)] if standing.stale else adoption_lines(standing)
    remarks += warning_lines(standing)
    if len(standing.attempts) > 1:
        remarks += attempt_lines(standing)
    scenario = None if standing.stale else standing.current.scenario
    difference = arm_difference(scenario) if scenario and len(scenario.arms) == 2 else []
    if standing.adoption and standing.adopted:  # The arms no longer show what was tested.
        difference = toned(standing.adoption.difference)
    if len(difference) > _DIFFERENCE_LINES:
        difference[_DIFFERENCE_LINES:] = [("  … and more", "quiet")]
    if not (finding := standing.finding):
        return Section(standing, remarks, difference=difference)
    batch = next((each.id for each in standing.batches if each.uid == finding.uid), None)
    result = read_result(store, batch) if batch else None
    labelled = read_labelled(store, batch) if batch else Labelled()
    remarks += labelled_lines(labelled)
    conclusion = conclusion_of(finding, standing.alpha)
    cases, stored = _listed(conclusion), stored_cases(result)
    # A search's runs are of its own mixes, and not of the arms of the hypothesis that it added.
    has_replies = result and result.cases and any(not case.design.metric for case in cases)
    return Section(
        standing,
        [
            *_left_out(finding.batch, conclusion, cases),
            f"{finding.batch}: {finding.why_stopped}",
            *remarks,
        ],
        blocks_of(store, conclusion, result, [case for case in cases if case.design.metric]),
        [rate for case in cases for rate in rates_of(case, stored.get(case.name), None)],
        difference,
        _replies(store, batch, labelled) if batch and has_replies else [],
        usage_parts(result) if result else [],
    )


def _measurements(store: Store, investigation: Investigation) -> list[Finding]:
    """Measurements and comparisons, newest first. With no notebook, only the store has them."""
    book = investigation.notebook
    findings = [x for x in book.findings if not x.status and runs_as_written(x.command)]
    for batch in investigation.batches:
        unrecorded = batch.uid not in book.finding_of and batch.spend.runs and not batch.alive
        if unrecorded and not batch.hypothesis and runs_as_written(batch.command):
            finding = finding_of(read_result(store, batch.id))
            findings.append(PrivateText(batch).put_back_in(finding))
    return findings[::-1]


def _measured(store: Store, investigation: Investigation, finding: Finding) -> BatchSection:
    batch = next((each.id for each in investigation.batches if each.uid == finding.uid), None)
    result = read_result(store, batch) if batch else None
    conclusion = conclusion_of(finding)
    cases, stored = _listed(conclusion), stored_cases(result)
    remarks = [f"Warning: {each}" for each in conclusion.doubts] + _left_out(
        finding.batch, conclusion, cases
    )
    if batch:
        remarks += labelled_lines(read_labelled(store, batch))
    rates = [rate for case in cases for rate in rates_of(case, stored.get(case.name), finding.arm)]
    return BatchSection(
        finding,
        [*remarks, f"{finding.why_stopped} It cost {finding.spend}."],
        blocks_of(store, conclusion, result, [case for case in cases if case.design.metric]),
        [rate for rate in rates if rate.count[1] or rate.verdict],
        usage_parts(result) if result else [],
    )


def _listed(conclusion: Conclusion) -> list[CaseResult]:
    """The cases of one input, those that decide first. Of a long `cases_file`, just a few."""
    alone = [case for case in conclusion.as_written if not case.design.rows]
    rows = [row for total in conclusion.totals for row in conclusion.rows_of(total)]
    if len(rows) > FEW_ROWS:
        doubtful = [row for row in rows if row.verdict in (*DOUBTFUL, "reproduced")]
        rows = sorted(doubtful, key=deciding_first)[:FEW_ROWS]
    return (sorted(alone, key=deciding_first) + sorted(rows, key=deciding_first))[:_CASES]


def _left_out(batch: str, conclusion: Conclusion, listed: list[CaseResult]) -> list[str]:
    rows = sum(total.design.rows or 0 for total in conclusion.totals)
    more = rows + sum(not case.design.rows for case in conclusion.as_written) - len(listed)
    if more <= 0:
        return []
    # The notebook keeps only so many cases, so it may not know how many there were.
    least = "at least " if len(conclusion.cases) >= CASES_LISTED and not rows else ""
    where = f"workbench rows {batch} --all" if rows else "workbench report -o runs.csv"
    return [f"Left out: {least}{count(more, 'more case')}. See `{where}` where the batch ran."]


def _replies(store: Store, batch: int, labelled: Labelled) -> list[tuple[str, str]]:
    """The first failure and the first pass, so that none is picked for effect."""
    replies = []
    for outcome, label in (
        ("fail", "The first failing reply"),
        ("pass", "The first passing reply"),
    ):
        for found in search.find(store, Filter(batch, outcome=outcome), 1):
            reply = runs.get(store, found.id).reply
            marks = [found.arm, f"R{found.id}"]
            if found.refused:
                marks.append("a refusal")
            if found.cut:
                marks.append("cut short")
            if own := labelled.of_run.get(found.id):
                marks.append(f"labelled {own.label}")
            name = f"{label} ({', '.join(marks)})"
            replies.append(
                (name, reply if len(reply) <= _REPLY_CHARS else f"{reply[:_REPLY_CHARS]}…")
            )
    return replies


def _still_open(standing: Standing) -> str:
    why = {"open": "is not tested yet", "inconclusive": "is inconclusive"}.get(standing.status)
    if standing.stale and standing.status != "set_aside":
        why = "must be tested again, because its files have changed"
    return f"{standing.hypothesis.id} {why}: {standing.hypothesis.claim}" if why else ""
