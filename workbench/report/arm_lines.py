"""A hypothesis or a batch as one line of a table of arms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from workbench.common.money import usd
from workbench.common.text import count, words
from workbench.evidence.design import ArmName
from workbench.evidence.figures import Count
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation
from workbench.procedures.arm_table import NOTHING, ArmLine, ArmTable, StoredArm, settings_in_words
from workbench.procedures.cases import CaseResult, added_up
from workbench.procedures.phrases import interval_in_words, percent
from workbench.procedures.presenting.arms import rate_ends
from workbench.procedures.result import BatchResult
from workbench.procedures.table import read_result, runs_as_written
from workbench.report.standings import batch_in_words, mark_of, status_in_words
from workbench.scenario.keys.metrics import METRICS
from workbench.scenario.writing.new_files import NewFiles
from workbench.store import versions
from workbench.store.batch_runs import Tally
from workbench.store.batches import Batch
from workbench.store.database import Store

_HOW_TO_READ = (
    "Figures are the tested arm's, over all targets. After an early stop there is no rate, only "
    "the counts, from baseline to proposed."
)


def hypothesis_table(lines: Sequence[ArmLine]) -> ArmTable:
    return ArmTable(lines, "", "Status", note_noun="Claim", caption=_HOW_TO_READ)


def batch_table(lines: Sequence[ArmLine]) -> ArmTable:
    return ArmTable(lines, "", "Status", note_noun="Batch", caption=_HOW_TO_READ)


def hypothesis_line(store: Store, standing: Standing) -> ArmLine:
    claimed = _claimed(standing.cases)
    names = {case.name for case in claimed}
    counts = [arms for name, arms in standing.pooled_as_written.items() if name in names]
    if claimed and names <= standing.sizes.keys():
        claimed = [standing.sizes[case.name].case for case in claimed]
        counts = [case.counts for case in claimed]
    counted = {attempt.uid for attempt in standing.counted}
    stored = [each for each in standing.batches if each.uid in counted]
    if live := standing.live:
        line, stored = _of_result(read_result(store, live.id)), [live]
    else:  # Only a store has the cost and time of one arm, not the notebook.
        cases = (case for x in stored for case in read_result(store, x.id).as_written)
        line = _line(claimed, counts, Tally.of_all(x.tested for x in cases if x.name in names))
    runs = _tested_arm(stored[-1]) if stored else None
    spent = f"It has spent {standing.spend} on {count(standing.spend.runs, 'run')}."
    return replace(
        line,
        name=standing.hypothesis.id,
        settings=settings_of(store, runs) or _settings_now(standing),
        standing="running" if live else standing.status,
        standing_said="" if live else status_in_words(standing),
        marks=[words(mark)] if (mark := mark_of(standing)) else [],
        runs=runs,
        hypothesis=standing.hypothesis.id,
        note=standing.hypothesis.claim,
        detail=f"{line.detail} {spent}".strip(),
    )


def batch_line(store: Store, investigation: Investigation, batch: Batch) -> ArmLine:
    line, arm = ArmLine(""), _tested_arm(batch)
    if batch.design.grid:
        line = ArmLine("", figure=count(len(batch.design.grid), "cell"))
    elif runs_as_written(batch.command):
        line = replace(_of_result(read_result(store, batch.id)), runs=arm)
    when = datetime.fromtimestamp(batch.created).strftime("%b %d %H:%M")
    spent = f"It spent {batch.spend} on {count(batch.spend.runs, 'run')}, from {when}."
    return replace(
        line,
        name=batch.name,
        settings=settings_of(store, line.runs),
        standing="running" if batch.alive else batch.status or batch.stop or "",
        standing_said="" if batch.alive else batch_in_words(investigation, batch),
        note=f"{batch.command} {batch.hypothesis or batch.file}",
        detail=f"{line.detail} {spent}".strip(),
    )


def _tested_arm(batch: Batch) -> StoredArm:
    return StoredArm(batch.id, batch.design.arms[-1])


def settings_of(store: Store, arm: StoredArm | None) -> dict[str, str]:
    """An arm's keys when it ran. It is empty for a batch of an earlier release."""
    version = versions.get(store, *arm) if arm else None
    return version.settings if version else {}


def _settings_now(standing: Standing) -> dict[str, str]:
    """Its tested arm's keys, unless the files have changed since its figures were found."""
    if standing.stale or not (scenario := standing.current.scenario):
        return {}
    return settings_in_words(NewFiles(scenario.file).table(scenario.tested.settings))


def _claimed(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """The cases that a line adds up. Where the claim is only "no worse", those are all."""
    claimed = [case for case in cases if case.design.kind != "regression"] or list(cases)
    if claimed and claimed[0].design.metric:
        return claimed[:1]
    return [case for case in claimed if not case.design.metric]


def _of_result(result: BatchResult) -> ArmLine:
    claimed = _claimed(result.as_written)
    paid = Tally.of_all({case.design.input: case.tested for case in claimed}.values())
    graded = [case for case in claimed if not case.design.only_gathers]
    return _line(graded, [case.counts for case in graded], paid)


def _line(
    cases: Sequence[CaseResult], counts: Sequence[Mapping[ArmName, Count]], paid: Tally
) -> ArmLine:
    """The figures of the last arm. `counts` has each case's, and `paid` that arm's runs."""
    arms = dict.fromkeys(arm for each in counts for arm in each)
    totals = [added_up([each[arm] for each in counts if arm in each]) for arm in arms]
    if not totals or not totals[-1][1]:
        return ArmLine.of("", paid, passes=0, graded=0, interval=None)
    first, (passes, graded) = cases[0], totals[-1]
    line = ArmLine.of("", paid, passes=passes, graded=graded, interval=None)
    known = all(case.size_known for case in cases)
    if metric := first.design.metric:
        if first.gain_range and not known:
            return replace(line, figure=interval_in_words(metric, first.gain_range, brief=True))
        means = (first.means.get(arm) for arm in arms)
        figure = " → ".join(NOTHING if x is None else METRICS[metric].written(x) for x in means)
        return replace(line, figure=figure, detail=f"The figure is the mean {metric}.")
    said = [f"A pass costs {usd(paid.cost_per_pass)}."] if paid.cost_per_pass else []
    if not known:
        figure = " → ".join("{}/{}".format(*each) for each in totals)
        return replace(line, figure=figure, detail=" ".join(said))
    if len(totals) > 1:
        said.insert(0, f"The baseline passed {percent(totals[0])}.")
    rows = sum(case.design.rows or case.counts[[*arms][-1]][1] for case in cases)
    independent = rows if any(case.design.rows for case in cases) else None
    return replace(line, interval=rate_ends(totals[-1], independent), detail=" ".join(said))
