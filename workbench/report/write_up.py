"""An investigation as a reader needs it, for the Markdown and HTML reports to lay out."""

from contextlib import closing
from dataclasses import dataclass, field

from workbench.evidence.design import BASELINE, PROPOSED
from workbench.evidence.figures import interval
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation
from workbench.notebook.entries import Finding
from workbench.procedures.sentences import words
from workbench.procedures.table import read_result
from workbench.report.comparison import caption, comparison
from workbench.report.figures import fired
from workbench.report.spending import Curve, spend_curve, spending_lines
from workbench.report.standings import attempt_lines, warning_lines
from workbench.scenario.difference import Line, arm_difference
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

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.passes, self.graded)

    @property
    def passed(self) -> str:
        passed = f"{self.passes}/{self.graded}"
        return f"{passed}, {self.dropped} not graded" if self.dropped else passed


@dataclass(frozen=True)
class Section:
    standing: Standing
    remarks: list[str]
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
    remarks = [f"Stale: {', '.join(standing.changed)} changed since."] if standing.stale else []
    remarks += warning_lines(standing)
    remarks += attempt_lines(standing) if len(standing.attempts) > 1 else []
    scenario = None if standing.stale else standing.current.scenario
    difference = arm_difference(scenario) if scenario and len(scenario.arms) == 2 else []
    if len(difference) > _DIFFERENCE_LINES:
        difference[_DIFFERENCE_LINES:] = [("  … and more", "quiet")]
    if not (finding := standing.finding):
        return Section(standing, remarks, difference=difference)
    batch = next((each.id for each in standing.batches if each.uid == finding.uid), None)
    return Section(
        standing,
        [f"{finding.batch}: {finding.why_stopped}", *remarks],
        _rates(store, finding, batch),
        difference,
        _replies(store, batch) if batch else [],
    )


def _rates(store: Store, finding: Finding, batch: int | None) -> list[Rate]:
    """A row per case and arm. The notebook has the counts, and the store the rules that fired."""
    cases = read_result(store, batch).cases if batch else []
    tallies = {(case.name, str(arm)): tally for case in cases for arm, tally in case.arms.items()}
    rates = []
    for case in finding.cases[:_CASES]:
        for arm, outcomes in ((BASELINE, case.baseline), (PROPOSED, case.proposed)):
            if outcomes:
                counts = (outcomes[0], outcomes[0] + outcomes[1])
                tally = tallies.get((case.name, arm))
                rules = fired(tally) if tally and tally.count == counts else ""
                verdict = words(case.verdict or "")
                rates.append(
                    Rate(case.name, case.kind, verdict, arm, *counts, sum(outcomes[2:]), rules)
                )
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
