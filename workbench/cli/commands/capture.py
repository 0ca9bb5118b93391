"""The commands for real traffic: `record` and `capture`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from workbench.cli.commands.options import Everything, Json, Page
from workbench.cli.paging import Paging

app = typer.Typer()
Texts = list[str] | None


@app.command(context_settings={"allow_interspersed_args": False})
def record(
    command: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="After --, as in: -- python app.py")
    ],
    budget_usd: Annotated[
        str,
        Option(
            metavar="USD", help="The most that it may spend. The investigation's cap holds too."
        ),
    ] = "1.00",
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The log. An earlier one is added to."),
    ] = None,
    scenario: Annotated[
        Path | None, Option(metavar="FILE", help="Take the [gateway] from this scenario.")
    ] = None,
) -> None:
    """Run your program under a cap, and log its model calls."""
    from workbench.cli.record import record

    raise typer.Exit(record(command, budget_usd, output, scenario))


@app.command()
def capture(
    logs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[LOG]...",
            help="Requests or traces, as JSON or JSON Lines.",
            show_default=False,
        ),
    ] = None,
    run: Annotated[
        str | None, Option(metavar="R12", help="A stored run, in place of a log.")
    ] = None,
    step: Annotated[
        int | None, Option(min=1, metavar="N", help="Which step. A replay is live from it.")
    ] = None,
    record: Annotated[int | None, Option(min=1, metavar="N", help="Which request.")] = None,
    trace: Annotated[str | None, Option(metavar="N", help="Which trace, by number or id.")] = None,
    where: Annotated[
        Texts, Option(metavar="TEST", help="Only such requests, as in 'reply~sorry' or 'score<3'.")
    ] = None,
    dataset: Annotated[
        Path | None, Option(metavar="FILE", help="Add the requests to this .jsonl file, as rows.")
    ] = None,
    sample: Annotated[
        int | None, Option(min=1, metavar="N", help="For a dataset: this many, at random.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Of the sample. By default 0.")] = None,
    recording: Annotated[
        bool, Option("--recording", help="Write the whole trace, for an agent to replay.")
    ] = False,
    listing: Annotated[bool, Option("--list", help="List the requests; write nothing.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The new scenario.")
    ] = None,
    into: Annotated[
        Path | None, Option(metavar="FILE", help="Add a case to this scenario instead.")
    ] = None,
    name: Annotated[str, Option(metavar="TEXT", help="The case's name.")] = "",
    contains: Annotated[Texts, Option(metavar="TEXT", help="A good reply has this.")] = None,
    not_contains: Annotated[Texts, Option(metavar="TEXT", help="A good reply lacks this.")] = None,
    matches: Annotated[Texts, Option(metavar="PATTERN", help="A good reply matches.")] = None,
    not_matches: Annotated[Texts, Option(metavar="PATTERN", help="A good reply does not.")] = None,
    max_length: Annotated[int | None, Option(min=1, help="Its most characters.")] = None,
    good: Annotated[bool, Option("--good", help="The logged reply is right; guard it.")] = False,
    base_url: Annotated[str | None, Option(metavar="URL", help="Where to replay it.")] = None,
    budget_usd: Annotated[
        str | None, Option(metavar="USD", help="The new scenario's cap. By default 1.00.")
    ] = None,
    page: Page = 1,
    everything: Everything = False,
    as_json: Json = False,
) -> None:
    """Make a case, a dataset or a recording from a log or a run. Spends nothing."""
    from workbench.cli.capture import CaptureFlags, capture

    rules = {
        "contains": contains,
        "not_contains": not_contains,
        "max_length": max_length,
        "matches": matches,
        "not_matches": not_matches,
    }
    flags = CaptureFlags(
        logs=logs or [],
        run=run,
        record=record,
        trace=trace,
        step=step,
        where=where or [],
        list=listing,
        dataset=dataset,
        sample=sample,
        seed=seed,
        recording=recording,
        output=output,
        into=into,
        base_url=base_url,
        budget_usd=budget_usd,
        paging=Paging(page, everything),
    )
    capture(flags, name, {key: value for key, value in rules.items() if value}, good, as_json)
