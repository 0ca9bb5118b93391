"""What `gate` and `merge` do."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from workbench.cli.jobs import get_ready, run_jobs
from workbench.cli.output import confirm, print_json, print_lines, say
from workbench.common.errors import Exit, InputError
from workbench.common.places import find_root
from workbench.common.text import explained
from workbench.engine.job import started
from workbench.engine.setup import Options, Setup
from workbench.procedures.gate import comment, merging
from workbench.procedures.gate.git import Repository
from workbench.procedures.gate.github import GitHub, Method
from workbench.procedures.gate.prepare import prepare, scenario_files
from workbench.report.gate import Change, GateResult, gate_exit, gate_json, read_gate
from workbench.report.gate_junit import gate_junit
from workbench.report.gate_pages import gate_lines, gate_markdown
from workbench.report.result import BatchResult
from workbench.store.database import Store

# A step summary may have 1 MiB, and a character takes up to four bytes.
_SUMMARY_CHARS = 250_000


def gate(
    files: Sequence[Path], asked: Change, options: Options, as_json: bool, quiet: bool
) -> Exit:
    repository = Repository.holding(files[0])
    asked = _with_commits(asked, repository)
    prepared = prepare(scenario_files(files, repository, asked.base), asked, options)
    setups = [setup for _, setup in prepared if setup]
    for setup in setups:
        get_ready(setup, quiet)
    if asked.junit:
        _write(Path(asked.junit), "")  # Refused now, if at all, and no older result is left.
    ran = iter(_run(setups, quiet))
    results = [next(ran) if setup else GateResult(change) for change, setup in prepared]
    _publish(results)
    return _show(results, as_json)


def show_again(store: Store, result: BatchResult, as_json: bool) -> Exit:
    """For `resume` and `regrade`."""
    results = [read_gate(store, result)]
    # One file's result must not take the place of a report on several.
    if results[0].change.files == 1:
        _publish(results)
    return _show(results, as_json)


def merge(number: int, repository: str | None, method: Method, as_json: bool) -> Exit:
    review = merging.review(find_root(Path.cwd()) or Path.cwd(), repository, number)
    for line, _ in review.lines:
        say(line)
    if not sys.stdin.isatty():
        raise InputError("Merging needs a person's confirmation. Run this at a terminal.")
    say(f"Type yes to merge it{'' if review.passed else ' all the same'}:")
    if sys.stdin.readline().strip().lower() != "yes":
        confirm("Not merged.", {"pull_request": number, "decision": None}, as_json)
        return Exit.NO_ANSWER
    entry = review.approve(method)
    confirm(f"Merged pull request {number}, and noted that.", entry.model_dump(), as_json)
    return Exit.DONE


def _with_commits(asked: Change, repository: Repository) -> Change:
    if not asked.pull_request:
        base = repository.merge_base(asked.base, asked.head or "HEAD")
        return replace(asked, base=base, head=asked.head and repository.commit(asked.head))
    github = GitHub(asked.repository, repository.top)
    pull = github.pull_request(asked.pull_request)
    base = github.merge_base(pull)
    repository.fetch(base, pull.head)
    return replace(asked, base=base, head=pull.head, repository=github.repository)


def _run(setups: Sequence[Setup], quiet: bool) -> list[GateResult]:
    """Every batch exists from the start, so that each can be resumed."""
    with ExitStack() as held:
        jobs = [held.enter_context(started(Store(x.scenario.root), x, "gate")) for x in setups]
        results = run_jobs(jobs, quiet) if jobs else []
    return [read_gate(job.store, result) for job, result in zip(jobs, results, strict=True)]


def _publish(results: Sequence[GateResult]) -> None:
    change = results[0].change
    if change.junit:
        _attempt("The JUnit file", partial(_write, Path(change.junit), gate_junit(results)))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        page = gate_markdown(results, _SUMMARY_CHARS)
        _attempt("The step summary", partial(_write, Path(summary), page, "a"))
    if change.pull_request:
        _attempt("The comment", partial(comment.publish, results))


def _attempt(what: str, write: Callable[[], None]) -> None:
    """The runs are paid for, so a report that fails changes neither the rest nor the exit code."""
    try:
        write()
    except (InputError, OSError) as error:
        say(f"Warning: {what} was not written. {explained(error)}")


def _write(file: Path, text: str, mode: str = "w") -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open(mode, encoding="utf-8") as stream:
        stream.write(text)


def _show(results: Sequence[GateResult], as_json: bool) -> Exit:
    if as_json:
        each = [gate_json(result) for result in results]
        print_json(each[0] if len(each) == 1 else each)
    else:
        print_lines(gate_lines(results))
    return gate_exit(results)
