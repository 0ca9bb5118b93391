"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from workbench.common import limits

File = Annotated[Path, Argument(metavar="FILE", help="A scenario file.", show_default=False)]
Name = Annotated[str, Argument(metavar="HYPOTHESIS", help="Its id, such as H1.")]
BatchName = Annotated[
    str | None, Argument(metavar="[BATCH]", help="Such as B3.", show_default=False)
]
Json = Annotated[bool, Option("--json", help="Print the result, or the error, as JSON.")]
Quiet = Annotated[
    bool, Option("--quiet", "-q", help="Show only the result: no progress or stderr.")
]
Queue = Annotated[bool, Option("--queue", help="Wait for running batches.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask before replays run an agent's tools.")]
Everything = Annotated[bool, Option("--all", help="Leave nothing out.")]
Page = Annotated[
    int, Option(min=1, metavar="N", help="Which page of a long output.", show_default=False)
]
Runs = Annotated[
    int | None,
    Option(min=1, max=limits.RUNS, help="Runs per arm: exact to measure, the most for a verdict."),
]
Cases = Annotated[
    list[str] | None, Option("--case", metavar="NAME", help="Only this case. Can be repeated.")
]
By = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Give pass rates by this column of the rows. Can be repeated."),
]
Concurrency = Annotated[
    int | None, Option(min=1, max=limits.CONCURRENCY, help="The most runs in flight at once.")
]
_FAST = "Keep `concurrency` runs in flight. A verdict comes sooner, and may leave some unused."
Fast = Annotated[bool, Option("--fast", help=_FAST)]
FastOrAsBefore = Annotated[
    bool | None,
    Option("--fast/--no-fast", help=f"{_FAST} By default as before.", show_default=False),
]
Rule = Annotated[
    Literal["sequential", "contracts", "noise-floor"] | None,
    Option(help="How verdicts are reached, in place of the scenario's rule."),
]
Budget = Annotated[
    str | None,
    Option(metavar="USD", help="A cap on all that this command runs. The other caps still hold."),
]
Reuse = Annotated[
    bool,
    Option("--reuse-baseline", help="Screen on stored baseline runs of any age."),
]
Receipts = Annotated[
    Path | None, Option(metavar="DIR", help="Write a receipt for each case in this folder.")
]
