"""`workbench promptdiff`: promptdiff's own commands and flags, so that an alias replaces it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Context, Option

from workbench.cli.commands import options

app = typer.Typer(
    name="promptdiff", help="promptdiff's own commands and flags.", no_args_is_help=True
)


def _path(flag: str, about: str, what: str = "FILE", *, exists: bool = True) -> Any:
    kinds: dict[str, Any] = {"file_okay": what != "DIR", "dir_okay": what != "FILE"}
    return Option(flag, help=about, metavar=what, exists=exists, resolve_path=True, **kinds)


RunnerName = Literal["claude-p", "openai"]
Scenario = Annotated[Path, _path("--scenario", "The scenario's JSON file.")]
Agent = Annotated[Path | None, _path("--agent", "The agent's prompt.")]
Skill = Annotated[list[Path] | None, _path("--skill", "A skill. Can be repeated.", "PATH")]
Model = Annotated[str | None, Option(metavar="NAME", help="The model.")]
Runner = Annotated[RunnerName | None, Option(help="What runs the model.")]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="Else $OPENAI_BASE_URL.")]
Mode = Annotated[Literal["text", "artifact"] | None, Option(help="Without tools, or with them.")]
Tools = Annotated[str | None, Option(metavar="LIST", help='Such as Read,Write; default; or "".')]
Delivery = Annotated[Literal["inline", "install"] | None, Option(help="How skills are given.")]
Seed = Annotated[Path | None, _path("--seed", "Copied fresh for each run.", "DIR")]
Sandbox = Annotated[Path | None, _path("--sandbox", "Where kept runs go.", "DIR", exists=False)]
Keep = Annotated[bool, Option("--keep-sandbox", help="Keep a copy of each run's folder.")]
AddDir = Annotated[list[Path] | None, _path("--add-dir", "Also open to the agent.", "DIR")]
Timeout = Annotated[int | None, Option(min=1, metavar="MS", help="The limit for one run.")]
MaxTurns = Annotated[int | None, Option(min=1, metavar="N", help="The steps of a claude-p run.")]
RunBudget = Annotated[str | None, Option(metavar="USD", help="The limit for one claude-p run.")]
Budget = Annotated[str | None, Option(metavar="USD", help="The cap on the whole batch.")]
Receipts = Annotated[Path | None, _path("--receipts", "A receipt per case.", "DIR", exists=False)]
RawOut = Annotated[Path | None, _path("--raw-out", "Each run's result.", "DIR", exists=False)]
TranscriptOut = Annotated[
    Path | None, _path("--transcript-out", "Each run's transcript.", "DIR", exists=False)
]


@app.command()
def compare(
    context: Context,
    scenario: Scenario,
    baseline: Annotated[list[Path] | None, _path("--baseline", "Its skills.", "PATH")] = None,
    proposed: Annotated[list[Path] | None, _path("--proposed", "Its skills.", "PATH")] = None,
    baseline_model: Model = None,
    proposed_model: Model = None,
    baseline_runner: Runner = None,
    proposed_runner: Runner = None,
    cache: Annotated[bool, Option("--cache", help="Use the baseline's stored runs.")] = False,
    cache_dir: Annotated[str | None, Option(metavar="DIR", help="Accepted, and unused.")] = None,
    report: Annotated[Literal["ndjson"] | None, Option(help="The report's format.")] = None,
    report_out: Annotated[
        Path | None, _path("--report-out", "Gets a line per case.", exists=False)
    ] = None,
    runs: options.Runs = None,
    agent: Agent = None,
    model: Model = None,
    runner: Runner = None,
    base_url: BaseUrl = None,
    mode: Mode = None,
    tools: Tools = None,
    delivery: Delivery = None,
    seed: Seed = None,
    sandbox: Sandbox = None,
    keep_sandbox: Keep = False,
    add_dir: AddDir = None,
    max_turns: MaxTurns = None,
    timeout_ms: Timeout = None,
    max_budget_usd: RunBudget = None,
    receipts: Receipts = None,
    raw_out: RawOut = None,
    transcript_out: TranscriptOut = None,
    rule: options.Rule = None,
    budget_usd: Budget = None,
    cases: options.Cases = None,
    concurrency: options.Concurrency = None,
    fast: options.Fast = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Run both arms. Exits 1 if a contract fails."""
    from workbench.cli import promptdiff

    raise typer.Exit(promptdiff.compare(context.params))


@app.command()
def measure(
    context: Context,
    scenario: Scenario,
    skill: Skill = None,
    runs: options.Runs = None,
    agent: Agent = None,
    model: Model = None,
    runner: Runner = None,
    base_url: BaseUrl = None,
    mode: Mode = None,
    tools: Tools = None,
    delivery: Delivery = None,
    seed: Seed = None,
    sandbox: Sandbox = None,
    keep_sandbox: Keep = False,
    add_dir: AddDir = None,
    max_turns: MaxTurns = None,
    timeout_ms: Timeout = None,
    max_budget_usd: RunBudget = None,
    receipts: Receipts = None,
    raw_out: RawOut = None,
    transcript_out: TranscriptOut = None,
    budget_usd: Budget = None,
    cases: options.Cases = None,
    concurrency: options.Concurrency = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Run one arm, with no verdict."""
    from workbench.cli import promptdiff

    raise typer.Exit(promptdiff.measure(context.params))


Price = Annotated[str | None, Option(metavar="IN,OUT", help="USD per million tokens.")]


@app.command()
def run(
    context: Context,
    agent: Agent,
    model: Model,
    prompt: Annotated[str | None, Option(metavar="TEXT", help="The input.")] = None,
    prompt_file: Annotated[Path | None, _path("--prompt-file", "The input.")] = None,
    skill: Skill = None,
    image: Annotated[list[Path] | None, _path("--image", "An image. Can be repeated.")] = None,
    var: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Fills {{NAME}}.")] = None,
    price: Price = None,
    runner: Runner = None,
    base_url: BaseUrl = None,
    mode: Mode = None,
    tools: Tools = None,
    delivery: Delivery = None,
    seed: Seed = None,
    sandbox: Sandbox = None,
    keep_sandbox: Keep = False,
    add_dir: AddDir = None,
    max_turns: MaxTurns = None,
    timeout_ms: Timeout = None,
    max_budget_usd: RunBudget = None,
    budget_usd: Budget = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Make one run, and print its reply."""
    from workbench.cli import promptdiff

    raise typer.Exit(promptdiff.run_once(context.params))


@app.command()
def calibrate(
    context: Context,
    rubric: Annotated[Path, _path("--rubric", "Its examples lie in <stem>.fixtures/.")],
    model: Model,
    runner: Runner = None,
    base_url: BaseUrl = None,
    price: Price = None,
    timeout_ms: Timeout = None,
    max_budget_usd: RunBudget = None,
    budget_usd: Budget = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Try a judge on its labelled examples, and write its record."""
    from workbench.cli import promptdiff

    raise typer.Exit(promptdiff.calibrate(context.params))


@app.command()
def grade(
    file: Annotated[Path, _path("--file", "A TypeScript file of graders.")],
    name: Annotated[str, Option(help="Which of them.")],
) -> None:
    """Run a TypeScript grader. Needs promptdiff itself on PATH."""
    from workbench.cli import promptdiff

    raise typer.Exit(promptdiff.grade(file, name))
