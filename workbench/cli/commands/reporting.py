"""Commands that read, label and report on stored runs, or check receipts."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from workbench.cli.commands.options import BatchName, By, Everything, File, Json, Page
from workbench.cli.output import confirm, print_json, print_parts
from workbench.cli.paging import Paging
from workbench.common.errors import Exit, InputError
from workbench.common.places import current_root

app = typer.Typer()


@app.command()
def show(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[BATCH|RUN]", help="Such as B3 or R12.", show_default=False),
    ] = None,
    step: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only this step of the run.")
    ] = None,
    arm: Annotated[str | None, typer.Option(metavar="NAME", help="Only this arm or cell.")] = None,
    page: Page = 1,
    everything: Everything = False,
    as_json: Json = False,
) -> None:
    """List a batch's runs, or print one run with its steps."""
    from workbench.cli.show import show

    show(name, step, Paging(page, everything), as_json, arm)


@app.command()
def rows(
    batch: BatchName = None,
    by: By = None,
    arm: Annotated[
        str | None, typer.Option(metavar="NAME", help="An arm or a grid's cell.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="BATCH", help="Compare row by row with this one, such as B3 or B3:baseline."
        ),
    ] = None,
    page: Page = 1,
    everything: Everything = False,
    as_json: Json = False,
) -> None:
    """Show where a stored batch's dataset fails. Spends nothing."""
    if against:
        from workbench.cli.history import show_against

        if by:
            raise InputError("`--by` does not go with `--against`. Leave one out.")
        show_against(batch, arm, against, Paging(page, everything), as_json)
        return
    from workbench.cli.results import show_rows

    show_rows(batch, by or [], Paging(page, everything), as_json, arm)


@app.command()
def history(
    file: File, page: Page = 1, everything: Everything = False, as_json: Json = False
) -> None:
    """List the measured versions of a scenario's arm. Spends nothing."""
    from workbench.cli.history import show_history

    show_history(file, Paging(page, everything), as_json)


@app.command()
def report(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[HYPOTHESIS|BATCH]...", help="Only these, such as H1 B3.", show_default=False
        ),
    ] = None,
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
    page: Page = 1,
    everything: Everything = False,
    as_json: Json = False,
) -> None:
    """Write a report, or export the runs or the ledger."""
    from workbench.investigation.limiting import limited_to
    from workbench.investigation.state import read_investigation
    from workbench.report import files
    from workbench.report.notebook import ledger_json, notebook_json

    investigation = read_investigation(current_root())
    if output:
        files.save(investigation, output, kind, table, names or ())
        confirm(f"Wrote {output}.", {"file": output}, as_json)
    elif as_json:
        chosen = limited_to(investigation, names or ())
        whole = {**notebook_json(chosen), "ledger": ledger_json(investigation)}
        print_json(whole, Paging(page, everything))
    else:
        files.write(investigation, sys.stdout, kind or "markdown", table, names or ())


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
    from workbench.receipts.check import check, checked_json, checked_text

    checked = check(paths, folder)
    confirm(checked_text(checked), checked_json(checked), as_json)
    raise typer.Exit(Exit.DONE if all(each.passed for each in checked) else Exit.FAILED)


@app.command()
def label(
    run: Annotated[str, typer.Argument(metavar="RUN", help="Such as R12.")],
    judgement: Annotated[Literal["good", "bad"], typer.Argument(metavar="good|bad")],
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
    as_json: Json = False,
) -> None:
    """Label a run's reply as good or bad. It copies the input and reply into the notebook."""
    from workbench.investigation.labels import COPIED, add_label
    from workbench.investigation.run_record import run_named
    from workbench.store.database import Store

    with closing(Store(current_root(), create=False)) as store:
        added = add_label(store, run_named(store, run), judgement, note)
    confirm(f"{added.run} is labelled {added.label}. {COPIED}", added.model_dump(), as_json)


@app.command()
def patterns(
    batch: BatchName = None,
    by: Annotated[
        Literal["labels", "graders"] | None,
        typer.Option(help="What tells bad from good. By default labels, if there are enough."),
    ] = None,
    arm: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="An arm or a cell. By default the one that fails most."),
    ] = None,
    case: Annotated[str | None, typer.Option(metavar="NAME", help="Only this case.")] = None,
    check: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A field or grader, or `any`. By default the worst."),
    ] = None,
    page: Page = 1,
    everything: Everything = False,
    as_json: Json = False,
) -> None:
    """Say what a batch's failing runs have in common. Spends nothing."""
    from workbench.investigation.patterns.samples import Asked
    from workbench.investigation.patterns.search import read_patterns
    from workbench.investigation.run_record import batch_named
    from workbench.report.patterns import patterns_json, patterns_parts
    from workbench.store import batches
    from workbench.store.database import Store

    with closing(Store(current_root(), create=False)) as store:
        if batch:
            chosen = batch_named(store, batch)
        elif with_runs := [each for each in batches.select(store) if each.spend.runs]:
            chosen = with_runs[-1]
        else:
            raise InputError("Nothing has been run here. Start with `workbench measure`.")
        found = read_patterns(store, chosen, Asked(by, arm, case, check))
    if as_json:
        print_json(patterns_json(found), Paging(page, everything))
    else:
        print_parts(patterns_parts(found, everything), Paging(page, everything))
