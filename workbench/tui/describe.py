"""Turns hypotheses and a batch into the rows that the panels draw."""

import time
from collections.abc import Iterator, Sequence

from workbench.common.errors import Exit
from workbench.common.text import count
from workbench.investigation.hypothesis_status import Standing
from workbench.procedures import sentences
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.calibrate import Calibration
from workbench.procedures.gate.result import GateResult
from workbench.procedures.result import BatchResult
from workbench.report.standings import (
    adoption_lines,
    mark_of,
    standing_lines,
    status_in_words,
    why_stale,
)
from workbench.scenario.difference import arm_difference
from workbench.store import printed
from workbench.store.batch_runs import BatchRuns, Run
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.tui.case_rows import batch_cases, finding_cases
from workbench.tui.snapshot import Evidence, HypothesisRow, Leads, Line, ReplyRow
from workbench.tui.theme import outcome_now
from workbench.tui.usage import arm_usage

_DIFFERENCE_LINES = 20
_KILLED = "Its process ended before the batch did."
NEXT_KEY = {
    "budget": "Press u to top up and go on.",
    "errors": "Press r to resume once that is mended.",
    "interrupted": "Press r to resume.",
}


def hypothesis_row(standing: Standing) -> HypothesisRow:
    hypothesis, live = standing.hypothesis, standing.live
    status = ("running" if live.started else "queued") if live else standing.status
    flag = "broken" if standing.current.error else mark_of(standing)
    spent = f"{hypothesis.scenario} · {count(standing.spend.runs, 'run')} · {standing.spend}"
    lines = standing_lines(standing)
    # The finding comes last, because the runs panel beside this one shows it too.
    details: list[Line] = [
        *((line, flag) for line in lines.problems + lines.adoption),
        *((line, "unclear") for line in lines.warnings),
        *((line, "") for line in lines.notes[::-1]),
        (spent, "quiet"),
        *((line, "") for line in lines.finding + lines.history),
    ]
    in_words = status if live else status_in_words(standing)
    return HypothesisRow(hypothesis.id, hypothesis.claim, status, flag, tuple(details), in_words)


def difference(standing: Standing | None) -> tuple[Line, ...]:
    # Once it is adopted, its arms no longer show what was tested.
    if not standing or standing.adopted:
        return ()
    if not ((scenario := standing.current.scenario) and len(scenario.arms) == 2):
        return ()
    lines = arm_difference(scenario)
    more = [("  … press d for the rest", "quiet")] if len(lines) > _DIFFERENCE_LINES else []
    return (*((line[:500], tone) for line, tone in lines[:_DIFFERENCE_LINES]), *more)


def leads(result: BatchResult) -> Leads:
    if isinstance(result, BlameResult):
        culprit = result.answer if result.answer.text_to_save is not None else None
        return Leads(commits=result.commits, culprit=culprit)
    graded = [case for case in result.as_written if not case.design.only_gathers]
    datasets = tuple(case.name for case in graded if case.design.rows)
    if isinstance(result, GateResult):
        decisions = result.batch.result.decisions
        worse = tuple(name for name, each in decisions.items() if each.verdict == "worse")
        return Leads(result.change, result.change, worse, datasets=datasets)
    return Leads(datasets=datasets)


def batch_evidence(result: BatchResult) -> Evidence:
    if isinstance(result, BlameResult):
        return _blame_evidence(result)
    batch, headline = result.batch, list(_headline(result))
    cases, more = batch_cases(result)
    remarks: list[Line] = [(f"Warning: {each}", "unclear") for each in batch.result.warnings]
    if batch.alive and result.broad_drop:  # Once it has ended, its summary says so.
        headline.append((sentences.sentence(result.broad_drop), "worse"))
    if more:
        remarks.append((f"{count(more, 'more case')}. Press o for every run.", "quiet"))
    if any(case.dataset for case in cases):
        remarks.append(("Press v for the rows.", "running"))
    if any(case.design.only_gathers for case in result.cases):
        remarks.append(("Press o to read and label them, and P for patterns.", "running"))
    elif batch.command == "measure" and any(x.tested.outcomes["fail"] for x in result.cases):
        remarks.append(("Press P for what the failures have in common.", "running"))
    title = f"{batch.name} {batch.command} {batch.hypothesis or batch.file}"
    brief: list[Line] = []
    if any(case.dataset or case.numbers for case in cases) and batch.ran_to_its_end:
        # Such a finding is long, and on a small screen its figures need the room.
        if (why := (batch.result.why_stopped, "quiet")) in headline:
            headline.remove(why)
            remarks.append(why)
        if not result.broad_drop and result.summary == result.headline():  # It has no caveat.
            brief = _brief(result.status)
    return Evidence(
        title, tuple(headline), cases, tuple(remarks), usage=arm_usage(result), brief=tuple(brief)
    )


def _brief(status: str | None) -> list[Line]:
    return [(f"{status.capitalize()}. The full finding is below.", status)] if status else []


def caveats(standing: Standing | None, batch: Batch) -> tuple[Line, ...]:
    """What has happened to the hypothesis's files since its batch."""
    if not standing or batch.alive:
        return ()
    if standing.current.error:
        return (standing.current.error, "error"), ("Press e to edit it.", "running")
    if lines := adoption_lines(standing):
        return tuple((line, mark_of(standing)) for line in lines)
    if standing.overtaken_by:
        return ((f"{why_stale(standing)} Press t to test it again.", "stale"),)
    if standing.defect_under and not standing.stale:
        return (("It may be rarer than that. Press L to look harder.", "running"),)
    stale = ("Stale: its files have changed. Press t to test it again.", "stale")
    return (stale,) if standing.stale and not batch.exploratory else ()


def notebook_evidence(standing: Standing | None) -> Evidence:
    """What the notebook says of a hypothesis that has no batch in this store."""
    if not standing:
        return Evidence(headline=(("Runs appear here as they land.", "quiet"),))
    name = standing.hypothesis.id
    if standing.current.error:
        return Evidence(name, ((standing.current.error, "error"), ("Press e to edit it.", "quiet")))
    if (scenario := standing.current.scenario) and any(x.only_gathers for x in scenario.cases):
        return Evidence(name, ((f"{name} has no rule yet. Press M to gather replies.", "quiet"),))
    if not standing.attempts:
        return Evidence(name, ((f"{name} is not tested yet. Press t to test it.", "quiet"),))
    finding = standing.attempts[-1]
    cases = finding_cases(finding)
    headline: list[Line] = [(finding.summary, finding.status or "")]
    remarks: list[Line] = [(f"Warning: {each}", "unclear") for each in finding.warnings]
    remarks.append(("From the notebook: the replies are not stored here.", "quiet"))
    (remarks if any(x.dataset or x.numbers for x in cases) else headline).append(
        (finding.why_stopped, "quiet")
    )
    title = f"{finding.batch} {finding.command} {name}"
    # The caveats of a finding end its summary, and must stay in sight.
    is_plain = not (finding.exploratory or any(case.reused for case in finding.cases))
    is_long = any(case.dataset or case.numbers for case in cases)
    brief = _brief(finding.status) if is_plain and is_long else []
    return Evidence(title, tuple(headline), cases, tuple(remarks), brief=tuple(brief))


def clock(batch: Batch, runs: BatchRuns) -> str:
    parts = [count(batch.spend.runs, "run")]
    if batch.started and (batch.alive or batch.ended):
        parts.append(_minutes((batch.ended or time.time()) - batch.started))
    first = next(iter(runs.runs.values()), None)
    fewest, most = batch.result.runs_left
    if batch.alive and batch.started and first and first.state != "running" and most:
        each = (time.time() - batch.started) / max(batch.spend.runs, 1)
        ends = dict.fromkeys(_minutes(each * runs_left) for runs_left in (fewest, most))
        parts.append(f"{'–'.join(ends)} left")
    return " · ".join(parts)


def race_clock(rivals: Sequence[Batch]) -> str:
    parts = [count(sum(batch.spend.runs for batch in rivals), "run")]
    starts = [batch.started for batch in rivals if batch.started]
    ends = [time.time() if batch.alive else batch.ended or 0 for batch in rivals]
    if starts and max(ends) >= min(starts):
        parts.append(_minutes(max(ends) - min(starts)))
    return " · ".join(parts)


def reply_rows(store: Store, batch: Batch, runs: BatchRuns) -> tuple[ReplyRow, ...]:
    """Per arm, the run that has been streaming longest, or else the latest."""
    chosen: dict[str, Run] = {}
    for _, run in zip(range(300), reversed(runs.runs.values()), strict=False):
        if run.arm not in chosen or run.state == "running":
            chosen[run.arm] = run
    rows = []
    for arm, run in sorted(list(chosen.items())[:2]):
        reply = printed.reply_end(store, run.id)
        outcome = outcome_now(run.outcome, batch.alive)
        rows.append(ReplyRow(run.id, arm, outcome, reply.cut, reply.text, reply.refused))
    return tuple(rows)


def _blame_evidence(result: BlameResult) -> Evidence:
    batch, found, wording = result.batch, result.answer, result.wording
    headline = list(_headline(result))
    if found.confirmed and not batch.alive:
        kept = f"It is {batch.hypothesis}. " if batch.hypothesis else ""
        if found.text_to_save is not None:
            kept += f"Press W to save the {'input' if found.smallest else 'prompt'}."
        headline = [(wording.confirmation, "supported"), *([(kept, "running")] if kept else [])]
    elif not (batch.stop or batch.stop_requested or batch.progress):
        headline = [(wording.doing, "running")]
    remarks = [(f"Fresh runs: {line}.", "") for line in wording.trial_lines()]
    if found.confirmed and found.smallest:
        remarks.append((wording.smallest, ""))
    if batch.exploratory:
        remarks.append((sentences.EXPLORATORY, "unclear"))
    remarks += [(f"Warning: {each}", "unclear") for each in batch.result.warnings]
    title = f"{batch.name} blame {batch.design.cases[0].name}"
    return Evidence(title, tuple(headline), (), tuple(remarks), tuple(found.suspects))


def waiting_line(batch: Batch) -> Line | None:
    """What a live batch is doing in place of starting runs, if anything."""
    if batch.stop_requested and batch.alive:
        waiting = "Stopping. Runs in flight finish first; s again cuts them."
        return waiting if batch.stop_requested == "wait" else "Stopping.", "unclear"
    return (batch.progress, "running") if batch.alive and batch.progress else None


def _headline(result: BatchResult) -> Iterator[Line]:
    batch = result.batch
    if waiting := waiting_line(batch):
        yield waiting
    elif batch.alive:
        fewest, most = batch.result.runs_left
        goal = "Finished in" if batch.design.fixed_size else "A verdict in"
        runs = count(most, "more run") if fewest == most else f"{fewest:,} to {most:,} more runs"
        yield (f"{goal} {runs}." if most else "The last runs are landing."), "running"
    elif isinstance(result, GateResult):
        yield from _gate_headline(result)
    else:
        tone = batch.result.status or {Exit.DONE: "", Exit.FAILED: "worse"}.get(
            result.exit, "unclear"
        )
        yield result.summary, tone
        if isinstance(result, Calibration):
            yield from ((each.message, "worse") for each in result.checked.problems)
        yield batch.result.why_stopped or _KILLED, "quiet"
        if advice := NEXT_KEY.get(batch.stop or ""):
            yield advice, "running"


def _gate_headline(gate: GateResult) -> Iterator[Line]:
    batch = gate.batch
    yield gate.headline(), {Exit.DONE: "held", Exit.FAILED: "worse"}.get(gate.exit, "unclear")
    yield from ((note, "unclear") for note in gate.change.notes)
    if batch.unfinished:
        yield batch.result.why_stopped or _KILLED, "quiet"
    if batch.stop in ("errors", "interrupted"):
        yield NEXT_KEY[batch.stop], "running"


def _minutes(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))
