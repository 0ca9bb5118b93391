"""Carries out `capture`, and prints what it found or wrote."""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from decimal import Decimal
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from workbench.cli.output import confirm, print_text, say
from workbench.cli.paging import Paging, page_of_lines
from workbench.common.errors import InputError
from workbench.common.places import current_root, root_for
from workbench.common.text import count, one_line, shown
from workbench.importers.logs.conversation import conversation_in
from workbench.importers.logs.listing import Condition, Summary, summaries
from workbench.importers.logs.log import Log, LoggedCall
from workbench.importers.logs.sampling import sample_of
from workbench.investigation.actions import parse_usd
from workbench.investigation.capture.agent import as_agent, program_of
from workbench.investigation.capture.case import Captured, Wanted, as_case, as_scenario, sent_to
from workbench.investigation.capture.dataset import (
    CapturedRows,
    DatasetPlace,
    as_dataset,
    check_destination,
)
from workbench.investigation.capture.recording import as_recording, as_replayed_case, case_from_step
from workbench.investigation.run_record import read_run, run_named
from workbench.scenario.loading.load import load_scenario
from workbench.store.database import Store

_LISTED = 10
# A flag, and those that do not go with it.
_CLASHES = {
    "into": ("output", "base_url", "budget_usd"),
    "run": ("record", "trace", "where", "list", "dataset", "recording", "base_url", "budget_usd"),
    "list": ("dataset", "recording"),
    "dataset": ("record", "recording"),
    "recording": ("base_url",),
}


@dataclass(frozen=True)
class CaptureFlags:
    """What `capture` was given, each under its name on the command line."""

    logs: Sequence[Path]
    run: str | None
    record: int | None
    trace: str | None
    step: int | None
    where: Sequence[str]
    list: bool
    dataset: Path | None
    sample: int | None
    seed: int | None
    recording: bool
    output: Path | None
    into: Path | None
    base_url: str | None
    budget_usd: str | None
    paging: Paging

    @property
    def cap(self) -> Decimal:
        return parse_usd(self.budget_usd or "1.00")


def capture(
    flags: CaptureFlags, name: str, rules: dict[str, Any], good: bool, as_json: bool
) -> None:
    wanted = Wanted(name, rules, good)
    _check(flags, wanted)
    if flags.run:
        return _report(_from_run(flags.run, flags, wanted), as_json)
    where = list(map(Condition.parsed, flags.where))
    to = None
    if flags.dataset:
        to = DatasetPlace(flags.dataset, flags.output, flags.into, flags.cap, flags.base_url)
        check_destination(to)
    with Log(flags.logs) as log:
        if log.skipped:
            say(f"Warning: {count(log.skipped, 'entry', 'entries')} of {log.name} held no request.")
        if log.copies:
            say(f"Left out {count(log.copies, 'call')} that another library logged too.")
        found = summaries(log, _calls(log, flags), where)
        if flags.list:
            return (_print_json_list if as_json else _print_list)(found, log, flags.paging)
        if to:
            sample = sample_of(log, found, flags.sample, flags.seed or 0)
            return _report_rows(as_dataset(log, sample, wanted, to), as_json)
        if flags.recording:
            return _record(log, found, flags, wanted, as_json)
        said = conversation_in(log, _only(log, found, flags))
    if flags.into:
        return _report(as_case(said, wanted, load_scenario(flags.into)), as_json)
    made = as_scenario(sent_to(flags.base_url, said), wanted, flags.output, flags.cap)
    return _report(made, as_json)


def _check(flags: CaptureFlags, wanted: Wanted) -> None:
    for flag, others in _CLASHES.items():
        for other in others:
            if getattr(flags, flag) and getattr(flags, other):
                raise InputError(f"`--{other.replace('_', '-')}` does not go with `--{flag}`.")
    if bool(flags.logs) == bool(flags.run):
        raise InputError("Give a log to read, or a stored run and its step: `--run R12 --step 3`.")
    if (flags.sample and not flags.dataset) or (flags.seed is not None and not flags.sample):
        raise InputError("`--sample` is for a `--dataset`, and `--seed` for a `--sample`.")
    if flags.paging != Paging() and not flags.list:
        raise InputError("`--page` and `--all` are for a `--list`.")


def _calls(log: Log, flags: CaptureFlags) -> Iterator[LoggedCall]:
    """The calls that the flags choose by their place."""
    calls: Iterable[LoggedCall] = log.calls()
    if flags.trace is not None:
        calls = log.trace_named(flags.trace)
    elif flags.record and not flags.list:
        calls = log.calls(flags.record, flags.record)
    for call in calls:
        if flags.step in (None, call.step) and (flags.list or flags.record in (None, call.number)):
            yield call


def _only(log: Log, found: Iterator[Summary], flags: CaptureFlags) -> LoggedCall:
    """The one call that the flags choose. Raises InputError."""
    some = list(islice(found, _LISTED))
    if len(some) == 1:
        return some[0].call
    holds = f"{log.name} holds {count(log.size, 'request')}"
    if flags.record or flags.trace or flags.step or flags.where:
        holds += f", and {'several are' if some else 'none is'} as you ask"
    some = some or list(summaries(log, log.calls(1, _LISTED)))
    lines = "\n".join(_lines(some, log))
    how = "`--step N` or `--record N`" if flags.trace else "`--record N`"
    raise InputError(f"{holds}. Choose one with {how}; `--list` shows them all.\n{lines}")


def _record(
    log: Log, found: Iterator[Summary], flags: CaptureFlags, wanted: Wanted, as_json: bool
) -> None:
    if flags.into:
        live = _only(log, found, flags)
        made = as_replayed_case(log, live, wanted, load_scenario(flags.into))
        return _report(made, as_json)
    one_each = (next(steps) for _, steps in groupby(found, lambda each: each.call.trace))
    call = _only(log, one_each, flags)
    root, is_for_a_recording = root_for(Path.cwd()), flags.output and flags.output.suffix != ".toml"
    if not is_for_a_recording and program_of(log, call, root):
        return _report(as_agent(log, call, wanted, root, flags.output, flags.cap), as_json)
    if wanted != Wanted() or flags.budget_usd:
        raise InputError(
            "A name, a rule or a cap is for a case. Add `--into` and your agent's scenario."
        )
    file = shown(as_recording(log, call, flags.output, Path.cwd()))
    step = (
        f'In a case of your agent\'s scenario, set recording = "{file}", and `live_from` to the '
        "first step that is to be live. `--into FILE --step N` writes such a case."
    )
    data = {"recording": file, "steps": call.steps, "files": [file], "next": [step]}
    said = f"Recorded {count(call.steps, 'step')} in {file}."
    return confirm(_with_notes(said, [], [step]), data, as_json)


def _from_run(name: str, flags: CaptureFlags, wanted: Wanted) -> Captured:
    if not flags.step:
        raise InputError(
            f"Add `--step N`: the first to be live. `workbench show {name}` lists them."
        )
    with closing(Store(current_root(), create=False)) as store:
        record = read_run(store, run_named(store, name))
        return case_from_step(store.root, record, flags.step, wanted, flags.output, flags.into)


def _report(made: Captured, as_json: bool) -> None:
    said = f"Captured the case `{made.case}`. Wrote {', '.join(map(shown, made.files))}."
    _print_made(said, made, as_json)


def _report_rows(made: CapturedRows, as_json: bool) -> None:
    said = made.headline
    if others := [shown(file) for file in made.files if file != made.dataset]:
        said += f" Wrote {', '.join(others)}."
    _print_made(said, made, as_json)


def _print_made(said: str, made: Captured | CapturedRows, as_json: bool) -> None:
    steps = list(made.next)
    if made.scenario and made.case:
        command = shlex.join(["workbench", "measure", shown(made.scenario), "--case", made.case])
        steps.append(f"Run `{command}`.")
    data = {key: shown(x) if isinstance(x, Path) else x for key, x in asdict(made).items()}
    data |= {"files": list(map(shown, made.files)), "next": steps}
    confirm(_with_notes(said, made.not_carried, steps), data, as_json)


def _with_notes(said: str, not_carried: list[str], steps: list[str]) -> str:
    lines = [said]
    for title, items in (("Not carried over:", not_carried), ("Next:", steps)):
        if items:
            lines += ["", title, *(f"  {one_line(each, 500)}" for each in items)]
    return "\n".join(lines)


def _print_list(found: Iterator[Summary], log: Log, paging: Paging) -> None:
    if first := next(found, None):
        print_text((f"{line}\n" for line in _lines(chain([first], found), log)), paging)
    else:
        say(f"{log.name} holds {count(log.size, 'request')}, and none is as you ask.")


def _print_json_list(found: Iterator[Summary], log: Log, paging: Paging) -> None:
    """Prints the calls as JSON, each as it is read, since there may be millions."""
    page, has_more = page_of_lines((json.dumps(each.brief) for each in found), paging)
    start, is_empty = '{"records": [', True
    if has_more is not None:
        more = paging.how_to_go_on(has_more)
        omitted = {"page": paging.page, "is_last": not has_more, "in_log": log.size, "more": more}
        start = f'{{"omitted": {json.dumps(omitted)}, "records": ['
    for record in page:
        print(f"{start if is_empty else ','}\n  {record}", end="")
        is_empty = False
    print('{"records": []}' if is_empty else "\n]}")


def _lines(found: Iterable[Summary], log: Log) -> Iterator[str]:
    """A line for each call, under a heading for each trace if any has several steps."""
    trace = 0
    for summary in found:
        call, brief = summary.call, summary.brief
        step = ""
        if log.traces < log.size:
            step = f"step {call.step}  "
            if call.trace != trace:
                trace, name = call.trace, one_line(call.trace_id, 60)
                yield f"Trace {trace}, {count(call.steps, 'step')}  {name}".rstrip()
        scores = "".join(f"  {name}={value}" for name, value in summary.scores.items())
        said = "{model}  {input}  →  {reply}".format(**brief)
        yield f"{call.number:>4}  {step}{said}{scores}"
