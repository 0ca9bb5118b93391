"""Turns hypotheses, a batch and the accounts into the rows that the panels draw."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from workbench.common.doubts import Doubt, of_checks
from workbench.common.errors import InputError
from workbench.common.money import usd
from workbench.common.next_steps import Advice, NextStep
from workbench.common.text import count
from workbench.evidence.design import BASELINE
from workbench.investigation.history.last_edit import last_edit
from workbench.investigation.history.versions import read_history
from workbench.investigation.hypothesis_status import Standing, changed_files
from workbench.investigation.scenarios import Current
from workbench.investigation.state import Account, Investigation
from workbench.procedures import phrases, sentences
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.finding import conclusion_of
from workbench.procedures.presenting.arms import whole_arms
from workbench.procedures.presenting.lead import lead
from workbench.procedures.presenting.presenter import Presenter
from workbench.procedures.result import BatchResult
from workbench.procedures.table import is_measurement
from workbench.report.standings import (
    disagreements,
    mark_of,
    spent_on,
    standing_lines,
    status_in_words,
)
from workbench.scenario.difference import arm_difference
from workbench.scenario.keys.metrics import seconds
from workbench.store import printed
from workbench.store.batch_runs import BatchRuns, Run, Tally
from workbench.store.batches import RECORD, Batch
from workbench.store.database import Store
from workbench.tui.case_rows import case_rows
from workbench.tui.commands import in_keys
from workbench.tui.snapshot import (
    BudgetRow,
    Evidence,
    HypothesisRow,
    Ledger,
    Line,
    ReplyRow,
    ScenarioRow,
)
from workbench.tui.theme import outcome_now

_DIFFERENCE_LINES = 20
_KILLED = "Its process ended before the batch did."
_EXPLORATORY = "Exploratory: the graders changed after these replies could be read."
_REUSED = "The baseline's runs are older, so drift could explain a difference."
_THESE_ROWS = "It holds only for these rows."
_SIZE_UNKNOWN = in_keys(Advice("Size not known.", NextStep.to("measure", "measure it")))
_CASES_IN_DETAIL = 40
_NEWEST_RUNS = 300  # How far back to look for a run that is still streaming.
_MOST_BUDGETS = 40
_BUDGETS_IN_VIEW = 3  # With more, the one on show moves to the top.


def measures_its_change(standing: Standing, batch: Batch) -> bool:
    """Whether the batch measures both arms of a hypothesis that has been tested."""
    is_own = bool(standing.attempts) and batch.file == standing.hypothesis.scenario
    return is_own and is_measurement(batch) and len(batch.design.arms) == 2


def hypothesis_row(standing: Standing, batches: Sequence[Batch]) -> HypothesisRow:
    """A hypothesis in the notebook panel, less what the runs panel and `i` say of it."""
    hypothesis, live, finding = standing.hypothesis, standing.live, standing.finding
    status = ("running" if live.started else "queued") if live else standing.status
    lines = standing_lines(standing, partial(in_keys, on_show=[hypothesis.id, hypothesis.scenario]))
    doubts = list(islice(disagreements(standing), 1)) if len(standing.counted) > 1 else []
    if standing.disputed:
        doubts.insert(0, standing.summary)
    details: list[Line] = [
        *((line, _flag(standing)) for line in lines.problems + lines.adoption),
        *((line, "unclear") for line in doubts),
        *((line, "unclear") for line in lines.warnings),
        *([(standing.summary, "")] if standing.status == "set_aside" else []),
        *((line, "") for line in lines.notes[::-1]),
        (" · ".join(spent_on(standing, batches)), "quiet"),
    ]
    if len(standing.attempts) > 1:
        details.append((f"{len(standing.attempts)} attempts; i lists them.", "quiet"))
    return HypothesisRow(
        hypothesis.id,
        hypothesis.claim,
        status,
        _flag(standing),
        tuple(details),
        status if live else status_in_words(standing),
        finding.uid if finding else "",
        f"{finding.batch}: {lead(standing.conclusion)}" if finding and standing.conclusion else "",
    )


def history(standing: Standing, batches: Sequence[Batch], on_show: Batch | None) -> list[Line]:
    """All that is known of a hypothesis, for the page of details."""
    names = [standing.hypothesis.id, standing.hypothesis.scenario]
    names += [on_show.name] if on_show else []
    lines = standing_lines(standing, partial(in_keys, on_show=names))
    return [
        *((line, "") for line in lines.finding),
        *((line, _flag(standing)) for line in lines.problems + lines.adoption),
        *((line, "unclear") for line in lines.warnings),
        *((line, "") for line in lines.history),
        *((line, "") for line in lines.notes),
        (" · ".join(spent_on(standing, batches)), "quiet"),
    ]


def _flag(standing: Standing) -> str:
    return "broken" if standing.current.error else mark_of(standing)


def difference(standing: Standing | None) -> tuple[Line, ...]:
    # Once it is adopted, its arms no longer show what was tested.
    if not standing or standing.adopted:
        return ()
    if not ((scenario := standing.current.scenario) and len(scenario.arms) == 2):
        return ()
    lines = arm_difference(scenario)
    more = [("  … press d for the rest", "quiet")] if len(lines) > _DIFFERENCE_LINES else []
    return (*((line[:500], tone) for line, tone in lines[:_DIFFERENCE_LINES]), *more)


def batch_evidence(presenter: Presenter, standing: Standing | None) -> Evidence:
    result = presenter.result
    batch, (cases, more) = result.batch, case_rows(result.conclusion, result)
    caveats: list[Line] = []
    if result.broad_drop and batch.alive:  # Once it has ended, its headline says so.
        caveats.append((sentences.sentence(result.broad_drop), "worse"))
    headline, known = tuple(_headline(presenter)), result.conclusion
    is_its_test = standing and standing.finding and standing.finding.uid == batch.uid
    if standing and is_its_test and standing.sizes and standing.conclusion and not batch.alive:
        known = standing.conclusion  # It has what a later measurement found.
        if known.harm:
            headline = ((lead(known), "worse"), *headline[1:])
    told = [] if batch.alive else presenter.doubts_in_headline()
    caveats += _caveats(replace(known, doubts=[x for x in known.doubts if x not in told]))
    if result.conclusion.unsized and not (batch.hypothesis or batch.alive or batch.own_budget):
        caveats.append((_SIZE_UNKNOWN, "quiet"))
    remarks = [(f"{count(more, 'more case')}. Press o for every run.", "quiet")] if more else []
    return Evidence(
        f"{batch.name} {batch.command} {presenter.subject}",
        headline,
        cases,
        (*presenter.remarks(), *remarks),
        tuple(presenter.ranking()),
        table=presenter.table(),
        usage=_arm_usage(result),
        caveats=tuple(caveats),
        warnings=_warnings(result.conclusion.doubts, [batch.name]),
        details=tuple(_details(result)),
        finding=batch.uid,
        rows_to_read=() if batch.alive else tuple(presenter.rows_to_read()),
    )


def last_edit_lines(store: Store, current: Current, batch: Batch) -> list[Line]:
    """How a measurement did against the version before it."""
    if batch.alive or not (is_measurement(batch) and current.scenario):
        return []
    try:
        versions = read_history(store, current.scenario)
    except InputError:  # A file has gone since the scenario was read.
        return []
    edit = last_edit(store, versions)
    if not (edit and edit.after.finding.uid == batch.uid):
        return []
    return [(f"{edit.summary} Press c, then d.", "worse" if edit.did_harm else "")]


def file_caveats(standing: Standing | None, batch: Batch | None) -> tuple[Line, ...]:
    """What has happened to the hypothesis's files since its batch."""
    if not standing or (batch and batch.alive):
        return ()
    if batch and batch.exploratory and not standing.current.error:
        return ()  # Its own caveat says what has changed.
    if changed := _changed_since(batch, standing.current):
        return (_stale(changed),)
    names = [standing.hypothesis.id, standing.hypothesis.scenario]
    lines = standing_lines(standing, partial(in_keys, on_show=names))
    changes = [(line, _flag(standing)) for line in lines.problems + lines.adoption]
    is_its_test = not batch or (standing.finding and batch.uid == standing.finding.uid)
    return (*changes, *(_size_lines(standing) if is_its_test else ()))


def _changed_since(batch: Batch | None, current: Current) -> tuple[str, ...]:
    """The files that have changed since the batch, if it is a measurement that has ended."""
    if not (batch and is_measurement(batch) and not batch.alive and current.fingerprint):
        return ()
    # A scenario's own file also changes with its cap, which has no bearing on a measurement.
    same_runs = batch.fingerprint.runs == current.fingerprint.runs
    then = {x: each for x, each in batch.files.items() if not (same_runs and x.endswith(".toml"))}
    return tuple(changed_files(then, {x: each for x, each in current.files.items() if x in then}))


def _stale(changed: Sequence[str]) -> Line:
    return f"Stale: {', '.join(changed)} changed since.", "unclear"


def scenario_row(file: str, current: Current, newest: Batch | None) -> ScenarioRow:
    about: list[Line] = []
    if current.scenario:
        arm = current.scenario.arms[BASELINE]
        about += [("", ""), (arm.settings.model_keys.model or arm.settings.runner, "heading")]
        lines = arm.system.splitlines()
        about += [(line[:500], "") for line in lines[:_DIFFERENCE_LINES]]
        about += [("…", "quiet")] * (len(lines) > _DIFFERENCE_LINES)
    return ScenarioRow(file, current, newest, _changed_since(newest, current), tuple(about))


def scenario_caveats(row: ScenarioRow, batch: Batch | None) -> tuple[Line, ...]:
    """What has happened to the files of a scenario with no hypothesis since this batch."""
    if row.current.error:
        return ((row.current.error, "broken"),)
    changed = _changed_since(batch, row.current)
    return (_stale(changed),) if changed else ()


def scenario_evidence(row: ScenarioRow) -> Evidence:
    """What stands in the runs panel for a scenario that has no batch in this store."""
    headline = ((f"No runs of {row.file} are stored.", "quiet"),)
    return Evidence(row.file, headline, caveats=scenario_caveats(row, None))


def _size_lines(standing: Standing) -> Iterator[Line]:
    """What a full measurement of its arms found, or else the offer of one."""
    for name, size in islice(standing.sizes.items(), sentences.NAMED):
        where = f" in {name}" if len(standing.sizes) > 1 else ""
        said = sentences.size_in_words(size.case)
        yield f"Measured in full by {' and '.join(size.batches)}{where}: {said}.", ""
    if standing.to_find_the_size:
        yield _SIZE_UNKNOWN, "quiet"


def notebook_evidence(standing: Standing | None) -> Evidence:
    """What the notebook says of a hypothesis that has no batch in this store."""
    if not standing:
        return Evidence(headline=(("Runs appear here as they land.", "quiet"),))
    name, changes = standing.hypothesis.id, file_caveats(standing, None)
    if standing.current.error:
        return Evidence(name, caveats=changes)
    if (scenario := standing.current.scenario) and any(x.only_gathers for x in scenario.cases):
        return Evidence(name, ((f"{name} has no rule yet.", "quiet"),))
    if not standing.attempts:
        return Evidence(name, ((f"{name} is not tested yet.", "quiet"),))
    finding = standing.attempts[-1]
    conclusion = conclusion_of(finding, standing.alpha)
    if standing.conclusion and finding is standing.finding:
        conclusion = standing.conclusion
    return Evidence(
        f"{finding.batch} {finding.command} {name}",
        ((lead(conclusion), conclusion.status or ""),),
        case_rows(conclusion)[0],
        (("From the notebook: no replies are here.", "quiet"),),
        caveats=(*changes, *_caveats(conclusion)),
        warnings=_warnings(conclusion.doubts, [name]),
        details=((finding.summary, ""), (f"{finding.batch}: {finding.why_stopped}", "")),
        finding=finding.uid,
    )


def _caveats(conclusion: Conclusion) -> list[Line]:
    caveats = {
        _EXPLORATORY: conclusion.exploratory,
        _REUSED: conclusion.reused,
        _THESE_ROWS: conclusion.only_these_rows,
    }
    for said in filter(None, [conclusion.of_its_judges, conclusion.of_its_repeats]):
        caveats[said] = True
    harm = [
        (x.text, "worse" if x.kind == "check_worse" else "unclear")
        for x in of_checks(conclusion.doubts)
    ]
    return harm + [(caveat, "unclear") for caveat, applies in caveats.items() if applies]


def _warnings(doubts: Sequence[Doubt], on_show: Sequence[str]) -> tuple[Line, ...]:
    others = (each for each in doubts if each not in of_checks(doubts))  # Those are caveats.
    return tuple((f"Warning: {in_keys(each, on_show)}", "unclear") for each in others)


def _why_stopped(batch: Batch) -> str:
    return in_keys(batch.result.stop_advice, [batch.name])


def _details(result: BatchResult) -> Iterator[Line]:
    """The full finding, why it stopped, and the figures of all runs, with those after a verdict."""
    batch = result.batch
    if batch.alive:
        return
    yield result.summary, ""
    yield f"{batch.name}: {_why_stopped(batch) or _KILLED}", ""
    for case in result.as_written[:_CASES_IN_DETAIL]:
        if case.verdict and not result.status:
            yield f"{case.name}: {sentences.case_sentence(batch, case)}.", ""
        if case.verdict and not case.design.metric:
            rates = ", ".join(f"{arm} {phrases.rate(x)}" for arm, x in case.arms.items())
            p = "" if case.fisher_p is None else f"; Fisher's {phrases.p_value(case.fisher_p)}"
            yield f"All stored runs of {case.name}: {rates}{p}.", "quiet"
    if not batch.design.fixed_size and any(case.fisher_p is not None for case in result.cases):
        yield "Fisher's p only describes those counts. The verdict does not rest on it.", "quiet"


def clock(batch: Batch, runs: BatchRuns) -> str:
    parts = [runs_and_time([batch])]
    first = next(iter(runs.runs.values()), None)
    fewest, most = batch.result.runs_left
    if batch.alive and batch.started and first and first.state != "running" and most:
        each = batch.seconds / max(batch.spend.runs, 1)
        ends = dict.fromkeys(_minutes(each * runs_left) for runs_left in (fewest, most))
        parts.append(f"{'–'.join(ends)} left")
    return " · ".join(parts)


def runs_and_time(batches: Sequence[Batch]) -> str:
    """The runs and the time so far, of batches that run side by side."""
    runs = count(sum(batch.spend.runs for batch in batches), "run")
    longest = max((batch.seconds for batch in batches), default=0)
    return f"{runs} · {_minutes(longest)}" if longest else runs


def reply_rows(store: Store, batch: Batch, runs: BatchRuns) -> tuple[ReplyRow, ...]:
    """Per arm, the run that has been streaming longest, or else the latest."""
    chosen: dict[str, Run] = {}
    for run in islice(reversed(runs.runs.values()), _NEWEST_RUNS):
        if run.arm not in chosen or run.state == "running":
            chosen[run.arm] = run
    rows = []
    for arm, run in sorted(list(chosen.items())[:2]):
        reply = printed.reply_end(store, run.id)
        outcome = outcome_now(run.outcome, batch.alive)
        rows.append(
            ReplyRow(
                run.id, batch.design.true_arm(arm), outcome, reply.cut, reply.text, reply.refused
            )
        )
    return tuple(rows)


def waiting_line(batch: Batch) -> Line | None:
    """What a live batch is doing in place of starting runs, if anything."""
    if batch.stop_requested and batch.alive:
        if batch.stop_requested == "wait":
            return "Stopping. Runs in flight finish first; s again cuts them.", "unclear"
        return "Stopping.", "unclear"
    return (batch.progress, "running") if batch.alive and batch.progress else None


def _headline(presenter: Presenter) -> Iterator[Line]:
    batch = presenter.batch
    if waiting := waiting_line(batch):
        yield waiting
    elif batch.alive:
        yield presenter.doing(), "running"
    else:
        yield from (presenter.headline(), *presenter.notes())
        # The user has to mend these, or to know that a cap with no top-up was reached.
        if batch.stop == "errors" or (batch.stop == "budget" and batch.own_budget):
            yield _why_stopped(batch), "quiet"


def _minutes(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


def _arm_usage(result: BatchResult) -> dict[str, tuple[str, ...]]:
    arms = whole_arms(result).items()
    return {
        result.batch.design.true_arm(arm): _usage_figures(x)
        for arm, x in arms
        if x.outcomes.total()
    }


def _usage_figures(tally: Tally) -> tuple[str, str, str]:
    """The cost, tokens and time of an average run. Tokens and time may be unknown, and empty."""
    cost, tokens, time = tally.cost_per_run, tally.mean_tokens, tally.mean_seconds
    return (
        f"{usd(cost)}/run" if cost else "free",
        "{:,.0f}→{:,.0f} tokens".format(*tokens) if tokens else "",
        "" if time is None else seconds(round(time, 3)),
    )


def ledger(investigation: Investigation, batch: Batch | None, standing: Standing | None) -> Ledger:
    spend, total = investigation.spend, len(investigation.standings)
    shown = standing.hypothesis.scenario if standing else None
    if batch:
        shown = batch.file
    accounts = investigation.accounts
    if len(accounts) > _BUDGETS_IN_VIEW:
        accounts = sorted(accounts, key=lambda account: account.file != shown)
    counts = count(spend.runs, "run")
    if total:
        ruled_out, clean = len(investigation.ruled_out), len(investigation.not_seen)
        # The border has room for only one of the two.
        told = (
            f"{clean}/{total} not seen" if clean > ruled_out else f"{ruled_out}/{total} eliminated"
        )
        counts += f" · {told}"
    limit, rows = investigation.limit, tuple(map(_budget_row, accounts[:_MOST_BUDGETS]))
    if limit.cap.usd is not None:
        return Ledger(f"{limit.spend} of {limit.cap}", counts, rows)
    may_spend = any(account.cap.usd for account in accounts)
    return Ledger(str(spend), counts, rows, "^p sets a cap" if may_spend else "")


def _budget_row(account: Account) -> BudgetRow:
    """An account's spend against whichever of its caps is nearer."""
    cap, spend = account.cap, account.spend
    why = "no cap" if account.read else "cap ?"
    if account.per_batch:
        why = "per batch"
    elif account.scenario == RECORD:
        why = "per use"
    rows = [BudgetRow(account.scenario, usd(spend.cost), None, 0, why)]
    if cap.usd is not None:
        used, reserved = (
            float(x / cap.usd) if cap.usd else 0 for x in (spend.cost, spend.reserved)
        )
        rows.append(
            BudgetRow(account.scenario, f"{usd(spend.cost)}/{usd(cap.usd)}", used, reserved)
        )
    if cap.runs is not None:
        used = spend.runs / cap.runs if cap.runs else 1
        rows.append(BudgetRow(account.scenario, f"{spend.runs}/{cap.runs} runs", used, 0))
    return max(rows, key=lambda row: -1 if row.used is None else row.used)
