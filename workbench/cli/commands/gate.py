"""Commands that guard a change, and merge it."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from workbench.cli.commands.options import (
    Budget,
    Cases,
    Concurrency,
    Fast,
    Json,
    Quiet,
    Receipts,
    Rule,
    Runs,
)
from workbench.common.errors import InputError

app = typer.Typer()
Repo = Annotated[
    str | None,
    typer.Option(metavar="OWNER/NAME", help="By default $GITHUB_REPOSITORY, or else the origin."),
]


@app.command()
def gate(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Scenarios, or patterns in quotes.")
    ],
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="What the change will be merged into.")
    ] = None,
    head: Annotated[
        str | None, typer.Option(metavar="REF", help="The change. By default the working tree.")
    ] = None,
    pr: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Test this pull request, and comment.")
    ] = None,
    repo: Repo = None,
    allow_unclear: Annotated[
        bool, typer.Option("--allow-unclear", help="Exit 0 even if a case stays unclear.")
    ] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    receipts: Receipts = None,
    runs: Runs = None,
    cases: Cases = None,
    concurrency: Concurrency = None,
    fast: Fast = False,
    rule: Rule = None,
    budget_usd: Budget = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Show what a change to the prompts made worse. It never merges."""
    from workbench.cli import experiments
    from workbench.cli.gate import run_gate
    from workbench.procedures.gate.sides import Change

    if bool(pr) == bool(base) or (pr and head):
        raise InputError("Give either `--base REF`, as in `--base main`, or `--pr N` alone.")
    options = experiments.options(runs, cases, concurrency, rule, budget_usd, fast=fast)
    report = str(junit.absolute()) if junit else None
    asked = Change(base or "", head, allow_unclear, repo, pr, report)
    raise typer.Exit(run_gate(files, asked, options, receipts, as_json, quiet))


@app.command()
def merge(
    pr: Annotated[int, typer.Option(metavar="N", min=1, help="The pull request.")],
    repo: Repo = None,
    method: Annotated[
        Literal["merge", "squash", "rebase"], typer.Option(help="How to merge.")
    ] = "merge",
    as_json: Json = False,
) -> None:
    """Show a pull request's verdict, and merge it if you confirm."""
    from workbench.cli.gate import review_and_merge

    raise typer.Exit(review_and_merge(pr, repo, method, as_json))
