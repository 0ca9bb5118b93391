"""Commands that run, plan, stop or regrade a batch."""

from typing import Annotated, Literal

import typer

from workbench.cli.commands.options import (
    Budget,
    Cases,
    Concurrency,
    File,
    Json,
    Quiet,
    Receipts,
    Reuse,
    Rule,
    Runs,
)
from workbench.common.errors import InputError

app = typer.Typer()
BatchName = Annotated[
    str | None, typer.Argument(metavar="[BATCH]", help="Such as B3.", show_default=False)
]


@app.command()
def test(
    names: Annotated[list[str], typer.Argument(metavar="HYPOTHESIS...", help="Such as H1.")],
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    rule: Rule = None,
    budget_usd: Budget = None,
    reuse_baseline: Reuse = False,
    receipts: Receipts = None,
    queue: Annotated[bool, typer.Option("--queue", help="Wait for running batches.")] = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run hypotheses to a verdict, in turn, and record the findings."""
    from workbench.cli import jobs, running
    from workbench.common.places import current_root

    options = running.options(
        runs, cases, concurrency, rule, budget_usd, reuse_baseline, receipts=receipts
    )
    results = running.test(current_root(), names, options, quiet, queue)
    raise typer.Exit(jobs.show(results, as_json, quiet))


@app.command()
def measure(
    file: File,
    arm: Annotated[Literal["baseline", "proposed"], typer.Option(help="Which arm.")] = "baseline",
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    budget_usd: Budget = None,
    receipts: Receipts = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run one arm a fixed number of times, with no verdict."""
    from workbench.cli import running

    options = running.options(
        runs, cases, concurrency, budget_usd=budget_usd, arm=arm, receipts=receipts
    )
    raise typer.Exit(running.run_file("measure", file, options, as_json, quiet))


@app.command()
def compare(
    file: File,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    rule: Rule = None,
    budget_usd: Budget = None,
    reuse_baseline: Reuse = False,
    receipts: Receipts = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run two arms to a verdict on each case."""
    from workbench.cli import running

    options = running.options(
        runs, cases, concurrency, rule, budget_usd, reuse_baseline, receipts=receipts
    )
    raise typer.Exit(running.run_file("compare", file, options, as_json, quiet))


@app.command()
def plan(
    file: File,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    rule: Rule = None,
    budget_usd: Budget = None,
    as_json: Json = False,
) -> None:
    """Check a scenario, and say what it will cost and can find. Spends nothing."""
    from workbench.cli import running

    running.plan(file, running.options(runs, cases, concurrency, rule, budget_usd), as_json)


@app.command()
def resume(
    batch: BatchName = None,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    budget_usd: Budget = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Continue the latest unfinished batch. No stored run is paid for again."""
    from workbench.cli import resuming, running
    from workbench.common.places import current_root

    if cases:
        raise InputError("A batch keeps the cases that it began with. Leave out `--case`.")
    asked = running.options(runs, None, concurrency, budget_usd=budget_usd)
    changes = {"runs": runs, "concurrency": concurrency, "budget_usd": asked.budget_usd}
    raise typer.Exit(resuming.resume(current_root(), batch, as_json, quiet, None, **changes))


@app.command()
def stop(
    batch: BatchName = None,
    wait: Annotated[bool, typer.Option("--wait", help="Let the runs in flight finish.")] = False,
    as_json: Json = False,
) -> None:
    """Stop the running batches. `resume` continues them."""
    import time

    from workbench.cli.output import confirm
    from workbench.common.places import current_root
    from workbench.investigation.actions import request_stop
    from workbench.store import batches
    from workbench.store.database import Store

    store = Store(current_root(), create=False)
    chosen = [batches.named(store, batch)] if batch else batches.running(store)
    live = [each for each in chosen if each.alive]
    for each in live:
        request_stop(store, each, "wait" if wait else "now")
    while any(batches.get(store, each.id).alive for each in live):
        time.sleep(0.05)
    names = [each.name for each in live]
    message = f"{chosen[0].name} is not running." if chosen else "No batch is running."
    if names:
        message = f"Stopped {', '.join(names)}. `workbench resume` continues."
    confirm(message, {"stopped": names}, as_json)


@app.command()
def regrade(
    file: File,
    batch: Annotated[str | None, typer.Option(help="Which batch. By default the latest.")] = None,
    concurrency: Concurrency = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Grade the stored runs with today's graders. No new run is paid for."""
    from workbench.cli import resuming

    raise typer.Exit(resuming.regrade(file, batch, concurrency, as_json, quiet))


@app.command()
def calibrate(
    file: File,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    budget_usd: Budget = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Check graders on examples, and cases for stability."""
    from workbench.cli import running

    options = running.options(runs, cases, concurrency, budget_usd=budget_usd)
    raise typer.Exit(running.run_file("calibrate", file, options, as_json, quiet))
