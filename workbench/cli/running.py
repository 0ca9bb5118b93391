"""What the commands that start or plan a batch do."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from workbench.cli.exports import refuse_unwritable
from workbench.cli.jobs import get_ready, run_jobs, run_setup, show
from workbench.cli.output import print_json, print_lines
from workbench.common.errors import Exit
from workbench.engine.examples import refuse_wrong_examples
from workbench.engine.job import started
from workbench.engine.setup import Options, Setup, setup_to_test
from workbench.evidence.design import ArmName, Rule
from workbench.investigation.actions import parse_usd
from workbench.notebook import file as notebook
from workbench.report.result import BatchResult
from workbench.scenario.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store.database import Store


def options(
    runs: int | None,
    cases: list[str] | None,
    concurrency: int | None,
    rule: Rule | None = None,
    budget_usd: str | None = None,
    reuse_baseline: bool = False,
    arm: ArmName = "baseline",
    receipts: Path | None = None,
) -> Options:
    budget = None if budget_usd is None else str(parse_usd(budget_usd))
    source = {}
    if receipts:
        refuse_unwritable({"receipts": receipts})
        source = {"exports": {"receipts": str(receipts.absolute())}}
    return Options(runs, cases or [], concurrency, rule, budget, arm, reuse_baseline, source=source)


def run_file(
    command: Literal["measure", "compare", "calibrate"],
    file: Path,
    options: Options,
    as_json: bool,
    quiet: bool,
) -> Exit:
    return show([run_scenario(command, load_scenario(file), options, quiet)], as_json, quiet)


def run_scenario(command: str, scenario: Scenario, options: Options, quiet: bool) -> BatchResult:
    setup = Setup(
        scenario, "measure" if command in ("measure", "calibrate") else "compare", options
    )
    return run_setup(command, setup, quiet)


def test(
    root: Path, names: Sequence[str], options: Options, quiet: bool, queue: bool = False
) -> list[BatchResult]:
    book = notebook.read(root)
    hypotheses = {each.id: each for each in map(book.find, names)}
    setups = {name: setup_to_test(root, each, options) for name, each in hypotheses.items()}
    for setup in setups.values():
        get_ready(setup, quiet)
    store = Store(root)
    with ExitStack() as held:
        jobs = [held.enter_context(started(store, x, "test", name)) for name, x in setups.items()]
        return run_jobs(jobs, quiet, queue=queue)


def plan(file: Path, options: Options, as_json: bool) -> None:
    from workbench.engine.plan import likely_mode, make_plan
    from workbench.report.plan import plan_json
    from workbench.report.terminal import plan_lines

    scenario = load_scenario(file)
    setup = Setup(scenario, likely_mode(scenario), options)
    made = make_plan(setup)
    asyncio.run(refuse_wrong_examples(setup))
    return print_json(plan_json(made)) if as_json else print_lines(plan_lines(made))


def run_demo(root: Path, as_json: bool) -> Exit:
    from workbench.cli.showing import show_ledger, show_notebook
    from workbench.investigation.state import read_investigation

    names = [each.hypothesis.id for each in read_investigation(root).unsettled]
    results = test(root, names, Options(), quiet=False) if names else []
    show_notebook(root, as_json)
    if not as_json:
        print()
        show_ledger(root, as_json)
    return Exit.worst(result.exit for result in results)
