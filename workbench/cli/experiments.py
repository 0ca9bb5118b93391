"""What the commands that plan, start, stop, resume or regrade a batch do."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from workbench.cli.output import confirm, say
from workbench.cli.results import show_results
from workbench.cli.watch import run_watched
from workbench.common.errors import Exit
from workbench.common.places import current_root
from workbench.engine.specification import Options
from workbench.evidence.design import ArmName, Rule
from workbench.investigation import actions
from workbench.investigation.authoring.label_examples import write_examples
from workbench.investigation.running.exports import Exports, writable
from workbench.investigation.running.orders import Order, RunFile, RunHypotheses, RunRace
from workbench.investigation.running.reopening import Regrade, Resume, unfinished_batch_of
from workbench.procedures.calibrate import Calibrate
from workbench.procedures.compare import Compare
from workbench.procedures.measure import Measure
from workbench.procedures.presenting.breakdown.tables import USUAL_ROWS, RowsAsked
from workbench.report.labels import examples_said
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario


def options(
    runs: int | None,
    cases: list[str] | None,
    concurrency: int | None,
    rule: Rule | None = None,
    budget_usd: str | None = None,
    reuse_baseline: bool = False,
    *,
    fast: bool = False,
) -> Options:
    return Options(
        runs, cases or [], concurrency, rule, _amount(budget_usd), reuse_baseline, fast=fast
    )


def run(
    order: Order, as_json: bool, quiet: bool, *, queue: bool = False, by: list[str] | None = None
) -> Exit:
    """Carries out any order, and prints its results as the command that began them would."""
    pending, asked = order.prepare(), RowsAsked(by or [])
    scenarios = [each.setup.scenario for each in pending]
    asked.check(column for scenario in scenarios for column in _columns_of(scenario))
    results = run_watched(pending, quiet, queue=queue)
    return show_results(pending[0], results, asked, as_json, quiet)


def to_measure(file: Path, arm: ArmName, asked: Options, receipts: Path | None) -> Order:
    return RunFile(Measure(arm), file, asked, Exports(writable(receipts)))


def to_compare(file: Path, asked: Options, receipts: Path | None) -> Order:
    return RunFile(Compare(), file, asked, Exports(writable(receipts)))


def labels_as_examples(file: Path, judge: str) -> None:
    say(examples_said(write_examples(load_scenario(file), judge)))


def to_calibrate(file: Path, asked: Options) -> Order:
    return RunFile(Calibrate(), file, asked)


def to_test(names: list[str], asked: Options, receipts: Path | None) -> Order:
    return RunHypotheses(current_root(), names, asked, Exports(writable(receipts)))


def to_race(names: list[str], asked: Options) -> Order:
    return RunRace(current_root(), names, asked)


def to_resume(
    batch: str | None,
    runs: int | None,
    concurrency: int | None,
    budget_usd: str | None,
    *,
    fast: bool | None,
) -> Order:
    return Resume(current_root(), batch, runs, concurrency, _amount(budget_usd), fast)


def to_regrade(file: Path, batch: str | None, concurrency: int | None) -> Order:
    return Regrade(file, batch, concurrency)


def stop(name: str | None, wait: bool, as_json: bool) -> None:
    chosen = asyncio.run(actions.stop_batches(current_root(), name, "wait" if wait else "now"))
    stopped = [each.name for each in chosen if each.alive]
    message = f"{chosen[0].name} is not running." if chosen else "No batch is running."
    if stopped:
        message = f"Stopped {', '.join(stopped)}. `workbench resume` continues."
    confirm(message, {"stopped": stopped}, as_json)


def top_up(file: Path, amount: str, runs: int, as_json: bool) -> None:
    scenario = load_scenario(file)
    entry = actions.top_up(scenario, actions.parse_usd(amount), runs)
    cap = actions.cap_after(entry, scenario)
    data = {**entry.model_dump(), "cap_usd": cap.usd, "cap_runs": cap.runs}
    confirm(f"The cap of {entry.scenario} is now {cap}.", data, as_json)


def top_up_and_resume(file: Path, amount: str, runs: int, as_json: bool, quiet: bool) -> Exit:
    scenario = load_scenario(file)
    batch = unfinished_batch_of(scenario)
    pending = Resume(scenario.root, batch.name).prepare()

    def raise_cap() -> None:
        entry = actions.top_up(scenario, actions.parse_usd(amount), runs, batch.account)
        if not quiet:
            say(f"The cap of {entry.scenario} is now {actions.cap_after(entry, scenario)}.")

    # Every refusal comes before the top-up, so that the command can safely be run again.
    results = run_watched(pending, quiet, once_checked=raise_cap)
    return show_results(pending[0], results, USUAL_ROWS, as_json, quiet)


def _columns_of(scenario: Scenario) -> Iterator[str]:
    """The columns of its files of rows. A row that is run by itself has nothing to be split by."""
    sizes = Counter(case.group for case in scenario.cases)
    for case in scenario.cases:
        if case.row and (case.in_dataset or sizes[case.group] > 1):
            yield from case.row.cells


def _amount(usd: str | None) -> str | None:
    return None if usd is None else str(actions.parse_usd(usd))
