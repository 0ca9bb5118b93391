"""What the commands that run a batch do."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Literal

from workbench.cli.output import print_json, print_lines, say
from workbench.cli.promptdiff_exports import Exports, refuse_unwritable
from workbench.cli.watch import watched
from workbench.engine import again, warnings
from workbench.engine.calibration import Calibration
from workbench.engine.examples import refuse_unsound_graders, refuse_wrong_examples
from workbench.engine.experiment import Experiment
from workbench.engine.job import Job, check_ready, started
from workbench.engine.setup import Options, Setup, setup_to_test
from workbench.engine.strategy import Strategy
from workbench.errors import Exit
from workbench.evidence.design import ArmName, Rule
from workbench.gate.scenarios import scenario_of
from workbench.investigation.actions import parse_usd
from workbench.notebook import file as notebook
from workbench.places import find_root
from workbench.report.as_json import batch_json
from workbench.report.result import BatchResult
from workbench.scenario.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store import batches
from workbench.store.database import Store
from workbench.text import shown

_WORST_FIRST = (Exit.INTERRUPTED, Exit.FAILED, Exit.NO_ANSWER, Exit.DONE)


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


def run_setup(command: str, setup: Setup, quiet: bool) -> BatchResult:
    get_ready(setup, quiet, examples=command != "calibrate")
    with started(Store(setup.scenario.root), setup, command) as job:
        return run_job(job, quiet)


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

        def my_turn(job: Job) -> bool:
            ahead = {each.id for each in batches.running(store) if each.id < job.batch.id}
            return not (ahead if queue else ahead & {each.batch.id for each in jobs})

        exports = [Exports(job) for job in jobs]
        turns = [job.run(strategy_for(job), my_turn=partial(my_turn, job)) for job in jobs]
        results = run_watched(jobs, turns, quiet)
        for each, result in zip(exports, results, strict=True):
            each.write(result)
        return results


def resume(
    root: Path,
    name: str | None,
    as_json: bool,
    quiet: bool,
    account: str | None = None,
    **changes: Any,
) -> Exit:
    store = Store(root, create=False)
    batch = again.batch_to_resume(store, name, account)
    setup = again.setup_to_resume(batch, scenario_of(root, batch), **changes)
    get_ready(setup, quiet, examples=batch.command != "calibrate")
    with again.continued(store, batch, setup, retry=True) as job:
        return _show_again(store, run_job(job, quiet), as_json, quiet)


def check_resumable(scenario: Scenario) -> None:
    """Refuses what `resume` would, so that a refused `topup --resume` can safely be run again."""
    batch = again.batch_to_resume(Store(scenario.root, create=False), None, scenario.id)
    check_ready(again.setup_to_resume(batch, scenario_of(scenario.root, batch)))


def regrade(
    file: Path, name: str | None, concurrency: int | None, as_json: bool, quiet: bool
) -> Exit:
    scenario = load_scenario(file)
    store = Store(scenario.root, create=False)
    batch = again.batch_to_regrade(store, scenario, name)
    if batch.command == "gate":
        scenario = scenario_of(store.root, batch, to_run=False)
    elif source := batch.options["source"]:
        scenario = load_scenario(file, source)
    setup, skipped = again.setup_to_regrade(batch, scenario)
    setup.concurrency = concurrency or setup.concurrency
    setup.check_budget()
    setup.check_access(setup.judges)
    asyncio.run(refuse_unsound_graders(setup))
    warn([f"{batch.name} has no runs for the case `{each}`." for each in skipped], quiet)
    with again.continued(store, batch, setup, retry=False) as job:
        work = job.run(Experiment(store, batch.id, setup, regrade=True), new_runs=False)
        return _show_again(store, run_watched([job], [work], quiet)[0], as_json, quiet)


def _show_again(store: Store, result: BatchResult, as_json: bool, quiet: bool) -> Exit:
    if result.batch.command != "gate":
        return show([result], as_json, quiet)
    from workbench.cli.gating import show_again

    return show_again(store, result, as_json)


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
    return worst_exit(results)


def get_ready(setup: Setup, quiet: bool, *, examples: bool = True) -> None:
    check_ready(setup)
    if examples:
        asyncio.run(refuse_unsound_graders(setup))
    warn(warnings.before(setup), quiet)


def strategy_for(job: Job) -> Strategy:
    if job.batch.command == "blame":
        from workbench.engine.blame import Blame  # NumPy is slow to import.

        return Blame(job.store, job.batch.id, job.setup)
    kind = Calibration if job.batch.command == "calibrate" else Experiment
    return kind(job.store, job.batch.id, job.setup)


def run_job(job: Job, quiet: bool) -> BatchResult:
    exports = Exports(job)
    (result,) = run_watched([job], [job.run(strategy_for(job))], quiet)
    exports.write(result)
    if job.batch.command == "blame":
        from workbench.cli.blaming import keep_answer

        return keep_answer(job, result)
    return result


def run_watched(
    jobs: Sequence[Job], work: Sequence[Awaitable[BatchResult]], quiet: bool
) -> list[BatchResult]:
    results = asyncio.run(watched(jobs, work, quiet))
    for job, result in zip(jobs, results, strict=True):
        said = warnings.before(job.setup)
        warn([each for each in result.batch.result.warnings if each not in said], quiet)
        if result.batch.unfinished and not quiet and find_root(Path.cwd()) != job.store.root:
            say(f"To resume {result.batch.name}, change to {shown(job.store.root)} first.")
    return results


def show(results: Sequence[BatchResult], as_json: bool, quiet: bool) -> Exit:
    for result in results:
        if as_json and not quiet and result.batch.stop not in ("finished", "decided"):
            say(result.batch.result.why_stopped)
    if as_json:
        each = [batch_json(result) for result in results]
        print_json(each[0] if len(each) == 1 else each)
    else:
        from workbench.report.terminal import batch_lines

        print_lines([line for result in results for line in ("", *batch_lines(result))][1:])
    return worst_exit(results)


def worst_exit(results: Sequence[BatchResult]) -> Exit:
    return min((result.exit for result in results), key=_WORST_FIRST.index, default=Exit.DONE)


def warn(messages: Sequence[str], quiet: bool) -> None:
    for message in () if quiet else messages:
        say(f"Warning: {message}")
