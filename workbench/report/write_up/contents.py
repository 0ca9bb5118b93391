"""The report's parts in their order: the decisions, their charts, the evidence and the ledger."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime

from workbench.common.text import count
from workbench.investigation.history.recording import finding_with_versions
from workbench.investigation.history.versions import PastBatches, read_history
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.labels import count_labels
from workbench.investigation.limiting import limited_to
from workbench.investigation.state import Investigation
from workbench.investigation.subjects import Subject, subjects_of
from workbench.notebook.entries import Finding
from workbench.pages.charts import Area
from workbench.pages.document import DocumentPart, Folded, Title
from workbench.pages.parts import Rows, Toned
from workbench.procedures.presenting.presenter import Scoreboard
from workbench.procedures.private_text import PrivateText
from workbench.procedures.table import read_result, runs_as_written, scoreboard_of
from workbench.report.arm_lines import hypothesis_line, hypothesis_table
from workbench.report.labels import label_totals
from workbench.report.spending import notional_remark, spend_curve, spending_lines
from workbench.report.write_up import evidence
from workbench.report.write_up.decision import decision, decisions, name_of
from workbench.report.write_up.frontier import frontier_parts, rated_rows
from workbench.store import batches
from workbench.store.database import Store

# Older batches are told from the notebook alone, without the tables that take all their runs.
_READ_IN_FULL = 10
_CHART_POINTS = 200


def title_of(investigation: Investigation) -> str:
    return investigation.notebook.question or investigation.root.name


def write_up(whole: Investigation, names: Sequence[str] = ()) -> list[DocumentPart]:
    """The report on the hypotheses and batches with these names, or else on everything."""
    chosen = limited_to(whole, names)
    with closing(Store(whole.root, create=False)) as store:
        findings, races = _findings(store, chosen, are_named=bool(names)), _races(store, chosen)
        subjects = subjects_of(chosen, findings)
        parts: list[DocumentPart] = [*_left_out(store, whole, subjects, races)] if names else []
        if subjects or not findings:  # A blame, gate or calibration has evidence and no decision.
            parts += decisions(store, subjects, races)
        for subject in subjects:
            parts += frontier_parts(subject, f": {name_of(subject)}" * (len(subjects) > 1))
        parts += _evidence(store, chosen, subjects, findings, races)
        if notes := chosen.notebook.loose_notes:
            parts += [Title("Notes"), *(note.text for note in notes)]
        return [*parts, *_ledger(store, whole)]


def _findings(
    store: Store, investigation: Investigation, *, are_named: bool = False
) -> list[Finding]:
    """The findings to report, oldest first.

    Some are only in the store: a gate's, or all if there is no notebook. Of those, it gives the
    ones that were asked for by name, and else the measurements.
    """
    book = investigation.notebook
    findings = book.findings
    for batch in investigation.batches:
        unrecorded = batch.uid not in book.finding_of and batch.has_runs and not batch.alive
        if unrecorded and not batch.hypothesis and (are_named or runs_as_written(batch.command)):
            finding = finding_with_versions(store, read_result(store, batch.id))
            ended = datetime.fromtimestamp(batch.ended or batch.created).astimezone()
            findings.append(
                PrivateText(batch).put_back_in(finding).model_copy(update={"at": ended})
            )
    return findings


def _races(store: Store, investigation: Investigation) -> list[Scoreboard]:
    """Each race that a hypothesis's status comes from. Only a store can say who beat whom."""
    stored = {batch.race for batch in investigation.batches}
    findings = (each.finding for each in investigation.standings)
    races = dict.fromkeys(x.race for x in findings if x and x.race and x.race in stored)
    entered = (batches.of_race(store, race) for race in races)
    return [scoreboard_of([read_result(store, x.id) for x in each]) for each in entered]


def _left_out(
    store: Store, whole: Investigation, chosen: Sequence[Subject], races: Sequence[Scoreboard]
) -> Iterator[Toned]:
    """Says that the report is limited, and where the rest would lead to another decision."""
    yield Toned("Limited to chosen hypotheses and batches. The ledger covers everything.", "quiet")
    all_races = _races(store, whole)
    for subject in subjects_of(whole, _findings(store, whole)):
        if parts := [each for each in chosen if each.files.keys() & subject.files.keys()]:
            answer = decision(store, subject, all_races).answer
            if any(decision(store, each, races).answer != answer for each in parts):
                yield Toned(f"With what is left out, the decision is: {answer.text}.", "unclear")


def _evidence(
    store: Store,
    investigation: Investigation,
    subjects: Sequence[Subject],
    findings: Sequence[Finding],
    races: Sequence[Scoreboard],
) -> Iterator[DocumentPart]:
    standings = investigation.standings
    if standings:
        table = hypothesis_table([hypothesis_line(store, each) for each in standings])
        caption = f"{table.caption} {notional_remark(investigation.spend)}"
        yield Title("Hypotheses")
        yield from (rated_rows(table, with_notes=True), Toned(caption, "quiet"))
    if still_open := list(filter(None, map(_still_open, standings))):
        yield Folded("Still open", Toned(f"{len(still_open)} of {len(standings)}"), still_open)
    told = {x.uid for standing in standings for x in standing.attempts if x.status}
    others = [finding for finding in reversed(findings) if finding.uid not in told]
    if standings or others:
        yield Title("Evidence")
    yield from _histories(store, subjects)
    stale = {each.hypothesis.id for each in standings if each.stale}
    yield from (evidence.of_race(board, stale) for board in races)
    labels = investigation.notebook.labels
    yield from (evidence.of_hypothesis(store, standing, labels) for standing in standings)
    stored = {batch.uid: batch.id for batch in investigation.batches}
    outdated = {x.finding.uid for each in subjects for x in each.found if not x.is_current}
    for age, finding in enumerate(others):
        batch = stored.get(finding.uid) if age < _READ_IN_FULL else None
        yield evidence.of_batch(store, finding, batch, is_stale=finding.uid in outdated)


def _histories(store: Store, subjects: Sequence[Subject]) -> Iterator[Folded]:
    """Each subject's longest history, as far as all of its batches are in the report."""
    past = PastBatches(store, store.root)
    for subject in subjects:
        listed = {each.finding.uid for each in subject.found}
        listed |= {each.adoption.finding for each in subject.fates}
        ran = {each.file: each.current.scenario for each in subject.found}
        found = {file: read_history(store, x, past) for file, x in ran.items() if x}
        if file := max(found, key=lambda name: len(found[name]), default=None):
            at = [at for at, each in enumerate(found[file]) if each.finding.uid in listed]
            versions = found[file][at[0] : at[-1] + 1] if at else []
            if len(versions) == len(at) and len({each.digest for each in versions}) > 1:
                yield evidence.of_history(file, [replace(versions[0], changed=[]), *versions[1:]])


def _still_open(standing: Standing) -> str:
    if standing.is_merged:
        return ""
    why = {"open": "is not tested yet", "inconclusive": "is inconclusive"}.get(standing.status)
    if standing.stale and standing.status != "set_aside":
        why = "must be tested again, because its files have changed"
    return f"{standing.hypothesis.id} {why}: {standing.hypothesis.claim}" if why else ""


def _ledger(store: Store, investigation: Investigation) -> Iterator[DocumentPart]:
    yield Title("Ledger")
    yield from spending_lines(investigation)
    if labels := investigation.notebook.labels:
        yield label_totals(count_labels(labels.values()))
    accounts = investigation.accounts
    rows = [(x.scenario, f"{x.spend.runs:,}", str(x.spend), str(x.cap)) for x in accounts]
    parts: list[DocumentPart] = [Rows(("scenario", "runs", "cost", "cap"), rows, right=(1, 2, 3))]
    if (curve := spend_curve(store, investigation)).totals:
        first, last = (
            f"{datetime.fromtimestamp(curve.times[end]):%Y-%m-%d %H:%M}" for end in (0, -1)
        )
        title = f"Spend over time, up to {investigation.spend}"
        parts.append(Area(title, curve.sampled(_CHART_POINTS), (first, last)))
    yield Folded("Spend and caps", Toned(count(len(accounts), "scenario")), parts)
