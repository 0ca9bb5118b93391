"""The `capture` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from workbench.cli.commands.options import Json
from workbench.common.errors import InputError

if TYPE_CHECKING:
    from workbench.importers.logs.log import Record
    from workbench.investigation.capture import Captured, Wanted

app = typer.Typer()
Texts = list[str] | None
_LISTED = 10


@app.command()
def capture(
    log: Annotated[
        Path | None,
        typer.Argument(
            metavar="[LOG]", help="Requests, as JSON or JSON Lines.", show_default=False
        ),
    ] = None,
    run: Annotated[
        str | None, Option(metavar="R12", help="A stored run, in place of a log.")
    ] = None,
    step: Annotated[
        int | None, Option(min=1, metavar="N", help="Replay the run up to here; this step is live.")
    ] = None,
    record: Annotated[int | None, Option(min=1, metavar="N", help="Which request.")] = None,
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
    as_json: Json = False,
) -> None:
    """Turn a logged request, or a step of a stored run, into a case. Spends nothing."""
    from workbench.cli.output import confirm, say
    from workbench.common.text import count, shown
    from workbench.importers.logs.conversation import conversation_in
    from workbench.importers.logs.log import read_log
    from workbench.investigation import capture as writing
    from workbench.investigation.actions import parse_usd
    from workbench.scenario.load import load_scenario

    if into and (output or base_url or budget_usd):
        raise InputError("`--output`, `--base-url` and `--budget-usd` do not go with `--into`.")
    rules = {
        "contains": contains,
        "not_contains": not_contains,
        "max_length": max_length,
        "matches": matches,
        "not_matches": not_matches,
    }
    wanted = writing.Wanted(name, {key: value for key, value in rules.items() if value}, good)
    if run:
        if log or record or listing or base_url or budget_usd:
            raise InputError("`--run` takes all but `--step`, the name and the rules from the run.")
        return _report(_from_run(run, step, wanted, output, into), as_json)
    if not log or step:
        raise InputError("Give a log to read, or a stored run and its step: `--run R12 --step 3`.")
    records, skipped = read_log(log)
    if skipped:
        say(f"Warning: {count(skipped, 'entry', 'entries')} of {shown(log)} held no request.")
    if listing:
        rows = [_row(each) for each in records]
        return confirm(_table(rows), {"records": rows}, as_json)
    if (record or 1) > len(records) or (not record and len(records) > 1):
        raise InputError(
            f"{shown(log)} holds {count(len(records), 'request')}. Choose one with `--record N`; "
            f"`--list` shows them all.\n{_table([_row(each) for each in records[:_LISTED]])}"
        )
    chosen = records[(record or 1) - 1]
    said = conversation_in(chosen, f"{shown(log)}, record {chosen.number}")
    if into:
        made = writing.as_case(said, wanted, load_scenario(into))
    else:
        said.settings["base_url"] = base_url or said.settings["base_url"]
        made = writing.as_scenario(said, wanted, output, parse_usd(budget_usd or "1.00"))
    return _report(made, as_json)


def _from_run(
    name: str, step: int | None, wanted: "Wanted", output: Path | None, into: Path | None
) -> "Captured":
    from contextlib import closing

    from workbench.common.places import current_root
    from workbench.investigation.case_from_step import case_from_step
    from workbench.investigation.run_record import read_run, run_named
    from workbench.store.database import Store

    if not step:
        raise InputError(
            f"Add `--step N`: the first to be live. `workbench show {name}` lists them."
        )
    with closing(Store(current_root(), create=False)) as store:
        return case_from_step(
            store.root, read_run(store, run_named(store, name)), step, wanted, output, into
        )


def _report(made: "Captured", as_json: bool) -> None:
    from dataclasses import asdict

    from workbench.cli.output import confirm
    from workbench.common.text import one_line, shown

    lines = [f"Captured the case `{made.case}`. Wrote {', '.join(map(shown, made.files))}."]
    for title, items in (("Not carried over:", made.not_carried), ("Next:", made.next)):
        lines += ["", title, *(f"  {one_line(each, 500)}" for each in items)] if items else []
    paths = {"scenario": shown(made.scenario), "example": made.example and shown(made.example)}
    paths_json = {**paths, "files": list(map(shown, made.files))}
    return confirm("\n".join(lines), asdict(made) | paths_json, as_json)


def _row(record: "Record") -> dict[str, object]:
    from workbench.common.text import one_line
    from workbench.importers.logs.conversation import conversation_in

    try:
        said = conversation_in(record, "It cannot be captured")
        texts = str(said.settings["model"] or ""), said.turns[-1]["content"], said.reply
    except InputError as error:
        texts = "", str(error), ""
    short = (one_line(text, 80) for text in texts)
    return {"record": record.number, **dict(zip(("model", "input", "reply"), short, strict=True))}


def _table(rows: list[dict[str, object]]) -> str:
    return "\n".join("{record:>4}  {model}  {input}  →  {reply}".format(**row) for row in rows)
