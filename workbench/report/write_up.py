"""An investigation as a reader needs it, for the Markdown and HTML reports to lay out."""

from contextlib import closing
from dataclasses import dataclass, field

from workbench.common.text import count
from workbench.evidence.design import BASELINE
from workbench.investigation.hypothesis_status import Standing, counts_of
from workbench.investigation.state import Investigation
from workbench.notebook.entries import CaseFinding, Finding
from workbench.procedures.cases import CaseResult
from workbench.procedures.finding import CASES_LISTED
from workbench.procedures.result import BatchResult
from workbench.procedures.sentences import change_between, percent, words
from workbench.procedures.table import read_result
from workbench.report.breakdown import Asked, read_breakdowns
from workbench.report.breakdown_parts import PAGE, breakdown_parts, not_counted
from workbench.report.comparison import caption, comparison
from workbench.report.figures import fired, rate_ends, rate_interval
from workbench.report.listing import DOUBTFUL, FEW_ROWS, urgency
from workbench.report.parts import Part
from workbench.report.spending import Curve, spend_curve, spending_lines
from workbench.report.standings import adoption_lines, attempt_lines, warning_lines, why_stale
from workbench.scenario.difference import Line, arm_difference, toned
from workbench.store import runs, search
from workbench.store.database import Store
from workbench.store.search import Filter

_CASES, _REPLY_CHARS, _DIFFERENCE_LINES = 30, 1500, 60


@dataclass(frozen=True)
class Rate:
    case: str
    kind: str
    verdict: str
    arm: str
    passes: int
    graded: int
    dropped: int
    fired: str
    rows: int | None = None  # For a dataset or a total: how many rows the runs were on.

    @property
    def interval(self) -> tuple[float, float]:
        return rate_ends((self.passes, self.graded), self.rows)

    @property
    def interval_text(self) -> str:
        return rate_interval((self.passes, self.graded), self.rows)

    @property
    def passed(self) -> str:
        passed = f"{self.passes}/{self.graded}"
        if self.rows and self.graded:
            passed = f"{percent((self.passes, self.graded))} ({passed})"
        return f"{passed}, {self.dropped} not graded" if self.dropped else passed


@dataclass(frozen=True)
class Dataset:
    """A dataset or a total. The notebook has its figures, and only a store has its `parts`."""

    case: CaseFinding
    rates: list[Rate]
    parts: list[Part]

    @property
    def title(self) -> str:
        case = self.case
        verdict = f": {words(case.verdict)}" if case.verdict else ""
        return f"{case.name} ({case.kind}, {count(case.rows or 0, 'row')}){verdict}"

    @property
    def change(self) -> str:
        """The gain and the rows better and worse, if the arms were compared on any rows."""
        case = self.case
        if not (case.gain_interval and case.rows_seen):
            return ""
        return (
            f"{round((case.gain or 0) * 100):+} points ({change_between(*case.gain_interval)}). "
            f"Of {count(case.rows_seen, 'row')} compared, {case.improved or 0:,} got better and "
            f"{case.worsened or 0:,} worse."
        )


@dataclass(frozen=True)
class Section:
    standing: Standing
    remarks: list[str]
    datasets: list[Dataset] = field(default_factory=list)
    rates: list[Rate] = field(default_factory=list)
    difference: list[Line] = field(default_factory=list)
    replies: list[tuple[str, str]] = field(default_factory=list)  # A label and a reply each.


@dataclass(frozen=True)
class WriteUp:
    title: str
    totals: list[str]
    table: list[tuple[str, ...]]
    caption: str
    sections: list[Section]
    still_open: list[str]
    investigation: Investigation
    curve: Curve


def write_up(investigation: Investigation) -> WriteUp:
    with closing(Store(investigation.root, create=False)) as store:
        return WriteUp(
            investigation.notebook.question or investigation.root.name,
            spending_lines(investigation),
            comparison(investigation),
            caption(investigation),
            [_section(store, standing) for standing in investigation.standings],
            [line for standing in investigation.standings if (line := _still_open(standing))],
            investigation,
            spend_curve(store, investigation),
        )


def _section(store: Store, standing: Standing) -> Section:
    remarks = [why_stale(standing)] if standing.stale else adoption_lines(standing)
    remarks += warning_lines(standing)
    remarks += attempt_lines(standing) if len(standing.attempts) > 1 else []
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
    cases = _listed(finding)
    stored = {case.name: case for case in result.cases} if result else {}
    datasets = _datasets(store, finding, result)
    return Section(
        standing,
        [*_left_out(finding, cases), f"{finding.batch}: {finding.why_stopped}", *remarks],
        datasets,
        [rate for case in cases for rate in _rates(case, stored.get(case.name))],
        difference,
        _replies(store, batch) if batch and cases else [],
    )


def _listed(finding: Finding) -> list[CaseFinding]:
    """The cases of one input, those that decide first. Of a long `cases_file`, just a few."""
    written = {case.name for case in finding.as_written}
    alone = [case for case in finding.cases if not case.rows and case.name in written]
    rows = [case for case in finding.cases if case.name not in written]
    if len(rows) > FEW_ROWS:
        doubtful = [row for row in rows if row.verdict in (*DOUBTFUL, "reproduced")]
        rows = sorted(doubtful, key=_deciding_first)[:FEW_ROWS]
    return (sorted(alone, key=_deciding_first) + sorted(rows, key=_deciding_first))[:_CASES]


def _deciding_first(case: CaseFinding) -> tuple[bool, bool, int]:
    return case.verdict != "worse", case.kind == "regression", urgency(case.verdict)


def _left_out(finding: Finding, listed: list[CaseFinding]) -> list[str]:
    rows = sum(total.rows or 0 for total in finding.totals)
    more = rows + sum(not case.rows for case in finding.as_written) - len(listed)
    if more <= 0:
        return []
    # The notebook keeps only so many cases, so it may not know how many there were.
    least = "at least " if len(finding.cases) >= CASES_LISTED and not rows else ""
    where = f"workbench rows {finding.batch} --all" if rows else "workbench report -o runs.csv"
    return [f"Left out: {least}{count(more, 'more case')}. See `{where}` where the batch ran."]


def _datasets(store: Store, finding: Finding, result: BatchResult | None) -> list[Dataset]:
    # A batch that was regraded since no longer shows what this finding did.
    current = result is not None and result.batch.exploratory == finding.exploratory
    breakdowns = read_breakdowns(store, result, Asked()) if result and current else {}
    datasets = []
    for case in sorted((x for x in finding.as_written if x.rows), key=_deciding_first):
        if breakdown := breakdowns.get(case.name):
            parts = [*not_counted(breakdown), *breakdown_parts(breakdown, PAGE)]
            datasets.append(Dataset(case, _rates(case, breakdown.case), parts))
        else:
            datasets.append(Dataset(case, _rates(case, None), []))
    return datasets


def _rates(case: CaseFinding, stored: CaseResult | None) -> list[Rate]:
    """A row per arm. The notebook has the counts, and the store the rules that fired."""
    rates, verdict = [], words(case.verdict or "")
    for arm, counts in counts_of(case).items():
        dropped = sum((case.baseline if arm == BASELINE else case.proposed or [])[2:])
        tally = stored.arms.get(arm) if stored else None
        rules = fired(tally) if tally and tally.count == counts else ""
        rows = case.rows_seen or case.rows
        rates.append(Rate(case.name, case.kind, verdict, arm, *counts, dropped, rules, rows))
    return rates


def _replies(store: Store, batch: int) -> list[tuple[str, str]]:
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
