"""What `gate` and `merge` do."""

import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import cast

from workbench.cli.output import confirm, say
from workbench.cli.results import show
from workbench.cli.watch import run_watched
from workbench.common.errors import Exit, InputError
from workbench.common.places import find_root
from workbench.engine.specification import Options
from workbench.investigation.running.exports import Exports, writable
from workbench.investigation.running.pending import NewBatch
from workbench.procedures.gate import merging
from workbench.procedures.gate.github import Method
from workbench.procedures.gate.prepare import prepare
from workbench.procedures.gate.presenter import GatePrintout
from workbench.procedures.gate.publishing import write_report
from workbench.procedures.gate.result import GatedFile, GateResult, gated_file, taken_together
from workbench.procedures.gate.sides import Change
from workbench.procedures.presenting.breakdown import USUAL_ROWS
from workbench.store.database import Store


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
            # Refused now, if at all, and no older result is left.
            write_report(Path(asked.junit), "")

    ended = run_watched(pending, quiet, warns=as_json, once_checked=empty_junit)
    ran = [(x.setup.scenario.root, result.batch) for x, result in zip(pending, ended, strict=True)]
    results = iter(ended)
    gated = []
    for gate, setup in prepared:
        if setup:
            with closing(Store(setup.scenario.root, create=False)) as store:
                gated.append(gated_file(store, cast(GateResult, next(results)), USUAL_ROWS))
        else:
            gated.append(GatedFile(gate.change))
    return show(GatePrintout(taken_together(gated)), as_json, quiet, ran)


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
