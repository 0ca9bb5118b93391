"""The `show`, `rows`, `report` and `receipts` commands."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from workbench.cli.commands.options import BatchName, By, Everything, Json

app = typer.Typer()


@app.command()
def show(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[BATCH|RUN]", help="Such as B3 or R12.", show_default=False),
    ] = None,
    everything: Everything = False,
    as_json: Json = False,
) -> None:
    """List a batch's runs, or print one run with its steps."""
    from workbench.cli.show import show

    show(name, everything, as_json)


@app.command()
def rows(
    batch: BatchName = None,
    by: By = None,
    everything: Everything = False,
    as_json: Json = False,
) -> None:
    """Show where a stored batch's dataset fails. Spends nothing."""
    from workbench.cli.results import show_rows

    show_rows(batch, by or [], everything, as_json)


@app.command()
def report(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Where to write it, in place of stdout."
        ),
    ] = None,
    kind: Annotated[
        Literal["markdown", "html", "csv", "jsonl"] | None,
        typer.Option("--format", help="By default that of the file's name, or else markdown."),
    ] = None,
    table: Annotated[
        Literal["runs", "ledger"], typer.Option(help="Which rows csv and jsonl hold.")
    ] = "runs",
    as_json: Json = False,
) -> None:
    """Write a report, or export the runs or the ledger."""
    from workbench.cli.output import confirm, print_json
    from workbench.common.places import current_root
    from workbench.investigation.state import read_investigation
    from workbench.report import files
    from workbench.report.as_json import ledger_json, notebook_json

    investigation = read_investigation(current_root())
    if output:
        files.save(investigation, output, kind, table)
        confirm(f"Wrote {output}.", {"file": output}, as_json)
    elif as_json:
        print_json({**notebook_json(investigation), "ledger": ledger_json(investigation)})
    else:
        files.write(investigation, sys.stdout, kind or "markdown", table)


@app.command()
def receipts(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PROMPT...", help="Prompt files, folders of them, or scenarios."),
    ],
    folder: Annotated[
        Path, typer.Option("--receipts", metavar="DIR", help="Where the receipts are.")
    ] = Path("receipts"),
    as_json: Json = False,
) -> None:
    """Check that each prompt has a current, passing receipt."""
    from workbench.cli.output import confirm
    from workbench.common.errors import Exit
    from workbench.receipts.check import check
    from workbench.report.receipts import as_json as checked_json
    from workbench.report.receipts import as_text

    checked = check(paths, folder)
    confirm(as_text(checked), checked_json(checked), as_json)
    raise typer.Exit(Exit.DONE if all(each.passed for each in checked) else Exit.FAILED)
