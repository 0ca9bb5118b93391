"""Commands that run, plan, stop or regrade a batch."""

from typing import Annotated, Literal

import typer

from workbench.cli.commands.options import (
    BatchName,
    Budget,
    By,
    Cases,
    Concurrency,
    Fast,
    FastOrAsBefore,
    File,
    Json,
    Queue,
    Quiet,
    Receipts,
    Reuse,
    Rule,
    Runs,
)
from workbench.common.errors import InputError

app = typer.Typer()


@app.command()
def test(
    names: Annotated[list[str], typer.Argument(metavar="HYPOTHESIS...", help="Such as H1.")],
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    fast: Fast = False,
    rule: Rule = None,
    budget_usd: Budget = None,
    reuse_baseline: Reuse = False,
    receipts: Receipts = None,
    queue: Queue = False,
    by: By = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run hypotheses to a verdict, in turn, and record the findings."""
    from workbench.cli import experiments

    options = experiments.options(
        runs, cases, concurrency, rule, budget_usd, reuse_baseline, fast=fast
    )
    order = experiments.to_test(names, options, receipts)
    raise typer.Exit(experiments.run(order, as_json, quiet, queue=queue, by=by))


@app.command()
def race(
    names: Annotated[list[str], typer.Argument(metavar="HYPOTHESIS...", help="Such as H1 H2 H3.")],
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    fast: Fast = False,
    budget_usd: Annotated[
        str | None,
        typer.Option(metavar="USD", help="A cap on each rival. Its scenario's cap still holds."),
    ] = None,
    queue: Queue = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Test rival fixes on shared baseline runs, and name the best."""
    from workbench.cli import experiments

    options = experiments.options(runs, cases, concurrency, budget_usd=budget_usd, fast=fast)
    order = experiments.to_race(names, options)
    raise typer.Exit(experiments.run(order, as_json, quiet, queue=queue))


@app.command()
def measure(
    file: File,
    arm: Annotated[Literal["baseline", "proposed"], typer.Option(help="Which arm.")] = "baseline",
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    budget_usd: Budget = None,
    receipts: Receipts = None,
    by: By = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run one arm a fixed number of times, with no verdict."""
    from workbench.cli import experiments

    options = experiments.options(runs, cases, concurrency, budget_usd=budget_usd)
    order = experiments.to_measure(file, arm, options, receipts)
    raise typer.Exit(experiments.run(order, as_json, quiet, by=by))


@app.command()
def compare(
    file: File,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    fast: Fast = False,
    rule: Rule = None,
    budget_usd: Budget = None,
    reuse_baseline: Reuse = False,
    receipts: Receipts = None,
    by: By = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run two arms to a verdict on each case."""
    from workbench.cli import experiments

    options = experiments.options(
        runs, cases, concurrency, rule, budget_usd, reuse_baseline, fast=fast
    )
    order = experiments.to_compare(file, options, receipts)
    raise typer.Exit(experiments.run(order, as_json, quiet, by=by))


@app.command()
def plan(
    file: File,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    fast: Fast = False,
    rule: Rule = None,
    budget_usd: Budget = None,
    as_json: Json = False,
) -> None:
    """Check a scenario, and say what it will cost and can find. Spends nothing."""
    from workbench.cli import experiments, reading

    options = experiments.options(runs, cases, concurrency, rule, budget_usd, fast=fast)
    reading.show_plan(file, options, as_json)


@app.command()
def resume(
    batch: BatchName = None,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    fast: FastOrAsBefore = None,
    budget_usd: Budget = None,
    by: By = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Continue the latest unfinished batch. No stored run is paid for again."""
    from workbench.cli import experiments

    if cases:
        raise InputError("A batch keeps the cases that it began with. Leave out `--case`.")
    order = experiments.to_resume(batch, runs, concurrency, budget_usd, fast=fast)
    raise typer.Exit(experiments.run(order, as_json, quiet, by=by))


@app.command()
def stop(
    batch: BatchName = None,
    wait: Annotated[bool, typer.Option("--wait", help="Let the runs in flight finish.")] = False,
    as_json: Json = False,
) -> None:
    """Stop the running batches. `resume` continues them."""
    from workbench.cli import experiments

    experiments.stop(batch, wait, as_json)


@app.command()
def regrade(
    file: File,
    batch: Annotated[str | None, typer.Option(help="Which batch. By default the latest.")] = None,
    concurrency: Concurrency = None,
    by: By = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Grade the stored runs with today's graders. No new run is paid for."""
    from workbench.cli import experiments

    order = experiments.to_regrade(file, batch, concurrency)
    raise typer.Exit(experiments.run(order, as_json, quiet, by=by))


@app.command()
def calibrate(
    file: File,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    budget_usd: Budget = None,
    labels: Annotated[
        str | None,
        typer.Option(metavar="JUDGE", help="First add the labelled replies to its examples."),
    ] = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Check graders on examples, and cases for stability."""
    from workbench.cli import experiments

    options = experiments.options(runs, cases, concurrency, budget_usd=budget_usd)
    if labels is not None:
        experiments.labels_as_examples(file, labels)
    raise typer.Exit(experiments.run(experiments.to_calibrate(file, options), as_json, quiet))
