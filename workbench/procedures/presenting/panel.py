"""What a presenter gives the app besides lines of text. The app's first frame imports this."""

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.common.next_steps import Action, NextStep

_ADD = NextStep.to("add", "add a hypothesis")
READ_THE_RUNS = NextStep.to("read_runs", "read the runs")
TRY_A_FIX = NextStep.to("branch", "try a fix")


@dataclass(frozen=True)
class Offers:
    """What a batch gives a person to act on."""

    # What to do once it has ended. With none, that depends on where its hypothesis stands.
    next_step: NextStep | None = None
    without_hypothesis: NextStep = _ADD
    likely: tuple[Action, ...] = ()  # What else is often done next.
    datasets: tuple[str, ...] = ()  # The cases whose rows can be read.
    search: bool = False  # It found failures, on enough rows to look for a fix and confirm it.
    hypothesis: str | None = None  # One that it added, and that goes with it on the screen.
    rare: bool = False  # The defect is too rare for its runs to settle anything.
    ungraded: bool = False  # Runs that gave no grade stand in a verdict's way.
    worse: tuple[str, ...] = ()  # The cases of which a hypothesis can be made.
    difference: Sequence[tuple[str, str]] = ()  # Between its arms, if it stored that.
    pull_request: int | None = None  # The one that awaits a decision.
    savable: bool = False  # It found a prompt or an input to save.


@dataclass(frozen=True)
class Ranked:
    """One of several candidates, with the chance that it is what is looked for."""

    number: int
    chance: float
    sign: str
    tone: str  # Of the sign.
    text: str
