"""Commands that run, plan, stop or regrade a batch."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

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
    Yes,
)
from workbench.cli.output import confirm, say
from workbench.common import limits
from workbench.common.errors import InputError
from workbench.common.places import current_root

app = typer.Typer()
Try = Annotated[
    list[Path] | None,
    Option("--try", metavar="FILE", help="Try only this system prompt. Can be repeated."),
]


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
    yes: Yes = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run hypotheses to a verdict, in turn, and record the findings."""
    from workbench.cli import experiments
    from workbench.investigation.running.exports import Exports, writable
    from workbench.investigation.running.orders import RunHypotheses

    options = experiments.options(
        runs, cases, concurrency, rule, budget_usd, reuse_baseline, fast=fast
    )
    order = RunHypotheses(current_root(), names, options, Exports(writable(receipts)))
    raise typer.Exit(experiments.run(order, as_json, quiet, queue=queue, by=by, ask=not yes))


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
    yes: Yes = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Test rival fixes on shared baseline runs, and name the best."""
    from workbench.cli import experiments
    from workbench.investigation.running.orders import RunRace

    options = experiments.options(runs, cases, concurrency, budget_usd=budget_usd, fast=fast)
    order = RunRace(current_root(), names, options)
    raise typer.Exit(experiments.run(order, as_json, quiet, queue=queue, ask=not yes))


@app.command()
def improve(
    file: File,
    prompts: Try = None,
    case: Annotated[
        str | None, Option(metavar="NAME", help="The case to mend, if there are several.")
    ] = None,
    runs: Annotated[
        int | None, Option(min=1, max=limits.RUNS, help="The runs to plan the whole search for.")
    ] = None,
    concurrency: Concurrency = None,
    budget_usd: Budget = None,
    yes: Yes = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Look for a fix, and confirm it on rows that nothing has seen.

    Exits 0 if a fix is confirmed, and otherwise 3.
    """
    from workbench.cli import experiments, improve

    options = experiments.options(runs, [], concurrency, budget_usd=budget_usd)
    order = improve.SearchOrder(file, prompts or [], case, options, says_outlook=not quiet)
    raise typer.Exit(experiments.run(order, as_json, quiet, ask=not yes))


@app.command()
def measure(
    file: File,
    arm: Annotated[
        Literal["baseline", "proposed", "both"],
        typer.Option(help="Which arm. With both, it finds the size of a change."),
    ] = "baseline",
    fresh: Annotated[bool, typer.Option("--fresh", help="In a grid, reuse no stored run.")] = False,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    budget_usd: Budget = None,
    receipts: Receipts = None,
    by: By = None,
    yes: Yes = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find how often an arm passes, from a fixed number of runs.

    A case with `min_pass` stops at a verdict: met (exit 0), missed (1) or unclear (3).
    """
    from workbench.cli import experiments
    from workbench.investigation.running.exports import Exports, writable
    from workbench.investigation.running.orders import RunFile
    from workbench.procedures.measure import Measure

    options = experiments.options(runs, cases, concurrency, budget_usd=budget_usd)
    order = RunFile(Measure(arm), file, replace(options, fresh=fresh), Exports(writable(receipts)))
    raise typer.Exit(experiments.run(order, as_json, quiet, by=by, ask=not yes))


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
    yes: Yes = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run two arms to a verdict on each case."""
    from workbench.cli import experiments
    from workbench.investigation.running.exports import Exports, writable
    from workbench.investigation.running.orders import RunFile
    from workbench.procedures.compare import Compare

    options = experiments.options(
        runs, cases, concurrency, rule, budget_usd, reuse_baseline, fast=fast
    )
    order = RunFile(Compare(), file, options, Exports(writable(receipts)))
    raise typer.Exit(experiments.run(order, as_json, quiet, by=by, ask=not yes))


@app.command()
def plan(
    file: File,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    fast: Fast = False,
    rule: Rule = None,
    budget_usd: Budget = None,
    search: Annotated[bool, Option("--improve", help="Plan a search for a fix.")] = False,
    prompts: Try = None,
    as_json: Json = False,
) -> None:
    """Check a scenario, and say what it will cost and can find. Spends nothing."""
    from workbench.cli import experiments, reading

    options = experiments.options(runs, cases, concurrency, rule, budget_usd, fast=fast)
    if search or prompts:
        from workbench.cli import improve

        _refuse_beside("--improve", {"--fast": fast, "--rule": rule})
        improve.show_plan(file, prompts or [], options, as_json)
    else:
        reading.show_plan(file, options, as_json)


@app.command()
def resume(
    batch: BatchName = None,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    fast: FastOrAsBefore = None,
    budget_usd: Annotated[
        str | None,
        typer.Option(metavar="USD", help="A new total for the command, with what it has spent."),
    ] = None,
    by: By = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Continue what the latest command left. No stored run is paid for again."""
    from workbench.cli import experiments
    from workbench.investigation.running.resuming import Resume

    if cases:
        raise InputError("A batch keeps the cases that it began with. Leave out `--case`.")
    order = Resume(
        current_root(), batch, runs, concurrency, experiments.amount_of(budget_usd), fast
    )
    raise typer.Exit(experiments.run(order, as_json, quiet, by=by))


@app.command()
def stop(
    batch: BatchName = None,
    wait: Annotated[bool, typer.Option("--wait", help="Let the runs in flight finish.")] = False,
    as_json: Json = False,
) -> None:
    """Stop the running batches. `resume` continues them."""
    import asyncio

    from workbench.investigation.actions import stop_batches

    chosen = asyncio.run(stop_batches(current_root(), batch, "wait" if wait else "now"))
    stopped = [each.name for each in chosen if each.alive]
    message = f"{chosen[0].name} is not running." if chosen else "No batch is running."
    if stopped:
        message = f"Stopped {', '.join(stopped)}. `workbench resume` continues."
    confirm(message, {"stopped": stopped}, as_json)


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
    from workbench.investigation.running.regrading import Regrade

    order = Regrade(file, batch, concurrency)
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
    yes: Yes = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Check graders on examples, and cases for stability."""
    from workbench.cli import experiments
    from workbench.investigation.authoring.label_examples import write_examples
    from workbench.investigation.running.orders import RunFile
    from workbench.procedures.calibrate import Calibrate
    from workbench.report.labels import examples_said
    from workbench.scenario.loading.load import load_scenario

    options = experiments.options(runs, cases, concurrency, budget_usd=budget_usd)
    if labels is not None:
        say(examples_said(write_examples(load_scenario(file), labels)))
    raise typer.Exit(
        experiments.run(RunFile(Calibrate(), file, options), as_json, quiet, ask=not yes)
    )


@app.command()
def blame(
    file: Annotated[Path | None, Argument(help="The scenario. `--run` needs none.")] = None,
    case: Annotated[
        str | None, Option(metavar="NAME", help="The case to search on, if there are several.")
    ] = None,
    in_input: Annotated[
        bool, Option("--input", help="Find the part of the case's input that triggers the defect.")
    ] = False,
    arm: Annotated[
        Literal["baseline", "proposed"] | None,
        Option(help="The arm that `--input` runs, if not the baseline."),
    ] = None,
    base: Annotated[
        str | None, Option(metavar="REF", help="Search the gate's arms: from REF to the change.")
    ] = None,
    head: Annotated[
        str | None, Option(metavar="REF", help="The change, if it is not the working tree.")
    ] = None,
    commits: Annotated[
        bool, Option("--commits", help="Find the commit since `--base` that brought it.")
    ] = False,
    run: Annotated[
        str | None, Option("--run", metavar="RUN", help="Find the step at which a run went wrong.")
    ] = None,
    save: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the smallest prompt or input that keeps the effect."),
    ] = None,
    add: Annotated[
        bool, Option("--add", help="Add the answer to the notebook as a hypothesis.")
    ] = False,
    runs: Annotated[
        int | None,
        Option(
            min=1, max=limits.RUNS, help="The most runs per mix, or passes over rows, per test."
        ),
    ] = None,
    concurrency: Concurrency = None,
    budget_usd: Budget = None,
    yes: Yes = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find the line, setting, commit or step that brings a defect."""
    from workbench.cli import experiments
    from workbench.investigation.planning.blame_size import size_of_blame
    from workbench.investigation.running.blame_order import search_of_file, search_of_run
    from workbench.report.plan import blame_size_said

    options = experiments.options(runs, [case] if case else [], concurrency, budget_usd=budget_usd)
    if run is not None:
        others = {"FILE": file, "--input": in_input, "--arm": arm, "--base": base, "--head": head}
        _refuse_beside("--run", others | {"--commits": commits, "--save": save})
        order = search_of_run(current_root(), run, options, add=add)
    elif file:
        if commits:
            _refuse_beside("--commits", {"--input": in_input, "--save": save})
        order = search_of_file(
            file,
            _kind(commits, in_input),
            options,
            base=base,
            head=head,
            arm=arm,
            save=save,
            add=add,
        )
    else:
        raise InputError("Name a scenario's file, or a run as in `--run R12`.")
    code = experiments.run(
        order,
        as_json,
        quiet,
        ask=not yes,
        forecast=lambda setup: " ".join(blame_size_said(size_of_blame(setup))),
    )
    raise typer.Exit(code)


def _kind(commits: bool, in_input: bool) -> Literal["commits", "input", "differences"]:
    if commits:
        return "commits"
    return "input" if in_input else "differences"


def _refuse_beside(flag: str, others: dict[str, object]) -> None:
    if given := [name for name, value in others.items() if value]:
        raise InputError(f"`{given[0]}` does not go with `{flag}`. Leave one out.")
