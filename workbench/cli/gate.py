"""What `gate` and `merge` do."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from workbench.cli.output import confirm, print_json, print_lines, say
from workbench.cli.watch import run_watched
from workbench.common.errors import Exit, InputError
from workbench.common.places import find_root
from workbench.common.text import explained
from workbench.engine.specification import Options
from workbench.investigation.running.exports import Exports, writable
from workbench.investigation.running.pending import NewBatch
from workbench.procedures.gate import comment, merging
from workbench.procedures.gate.change import Change
from workbench.procedures.gate.github import Method
from workbench.procedures.gate.prepare import prepare
from workbench.procedures.gate.result import GateResult, gate_exit, with_replies
from workbench.procedures.presenting.breakdown.tables import Asked, read_breakdowns
from workbench.procedures.result import BatchResult
from workbench.report.gate_json import gate_json
from workbench.report.gate_junit import gate_junit
from workbench.report.gate_pages import GateReport, gate_lines, gate_markdown
from workbench.store.database import Store

# A step summary may have 1 MiB, and a character takes up to four bytes.
_SUMMARY_CHARS = 250_000


def run_gate(
    files: Sequence[Path],
    asked: Change,
    options: Options,
    receipts: Path | None,
    as_json: bool,
    quiet: bool,
) -> Exit:
    exports, prepared = Exports(writable(receipts)), prepare(files, asked, options)
    pending = [NewBatch(gate, setup, exports) for gate, setup in prepared if setup]

    def empty_junit() -> None:
        if asked.junit:
            _write(Path(asked.junit), "")  # Refused now, if at all, and no older result is left.

    results = iter(run_watched(pending, quiet, once_checked=empty_junit))
    gated = [
        _gated(setup.scenario.root, next(results), Asked()) if setup else GateReport(gate.change)
        for gate, setup in prepared
    ]
    _publish(gated)
    return _show(gated, as_json)


def show_again(root: Path, result: GateResult, as_json: bool, asked: Asked) -> Exit:
    """Reports on one file of a gate, after `resume` or `regrade`."""
    gated = [_gated(root, result, asked)]
    # One file's result must not take the place of a report on several.
    if result.change.files == 1:
        _publish(gated)
    return _show(gated, as_json)


def review_and_merge(number: int, repository: str | None, method: Method, as_json: bool) -> Exit:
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


def _gated(root: Path, result: BatchResult, asked: Asked) -> GateReport:
    assert isinstance(result, GateResult)
    with closing(Store(root, create=False)) as store:
        replies = with_replies(store, result).replies
        return GateReport(result.change, result, replies, read_breakdowns(store, result, asked))


def _publish(results: Sequence[GateReport]) -> None:
    change = results[0].change
    if change.junit:
        _attempt("The JUnit file", partial(_write, Path(change.junit), gate_junit(results)))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        page = gate_markdown(results, _SUMMARY_CHARS)
        _attempt("The step summary", partial(_write, Path(summary), page, "a"))
    if change.pull_request:
        _attempt("The comment", partial(comment.publish, results, partial(gate_markdown, results)))


def _attempt(what: str, write: Callable[[], None]) -> None:
    """Writes one report. If that fails, the others and the exit code stay as they are."""
    try:
        write()
    except (InputError, OSError) as error:
        say(f"Warning: {what} was not written. {explained(error)}")


def _write(file: Path, text: str, mode: str = "w") -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open(mode, encoding="utf-8") as stream:
        stream.write(text)


def _show(results: Sequence[GateReport], as_json: bool) -> Exit:
    if as_json:
        each = [gate_json(result) for result in results]
        print_json(each[0] if len(each) == 1 else each)
    else:
        print_lines(gate_lines(results))
    return gate_exit(results)
