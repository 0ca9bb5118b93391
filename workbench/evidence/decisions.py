"""What a stopping rule is shown of the runs, and the decision that it gives for a case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

from workbench.evidence.design import ArmName, CaseDesign, Outcome, SpeaksFor

Verdict = Literal[
    "better",
    "no_gain",
    "worse",
    "held",
    "same",
    "reproduced",
    "not_reproduced",
    "met",
    "missed",
    "unclear",
]
# Why a verdict is not simply what the pass rates say.
Reason = Literal[
    "silent",
    "errors",
    "dropped",
    "retest",
    "unconfirmed",
    "every_row",
    "rare_defect",
    "too_few_clean",
    "guards_nothing",
    "few_graded",
    "near_ceiling",
    "mean_drop",
    "fell_together",
    "graders",
    "totals",
    "pasted",
    "copies",
]


@dataclass(frozen=True)
class Observation:
    """One run as one case graded it. The scores, from 0 to 1, are for the noise-floor rule."""

    outcome: Outcome
    score: float = 0.0
    judged: float | None = None
    value: float | None = None  # Of the case's `metric`.
    retried: bool = False  # It was an error, and `resume` made another run in its place.

    @cached_property
    def dropped(self) -> bool:
        """Whether it stays out of the pass rate."""
        return self.outcome in ("no_signal", "error")


# Per arm, in the order in which the runs were started.
Observed = Mapping[ArmName, Sequence[Observation]]


@dataclass(frozen=True)
class RowChanges:
    """What the pairs of runs so far say about a dataset. The figures hold at any stop."""

    rows_seen: int
    improved: int  # Rows on which the proposed arm has done better. Copies count as one.
    worsened: int
    gain: float  # The mean over the graded pairs, from -1 to 1; or else as in `Measured`.
    interval: tuple[float, float]
    repeated: bool  # Whether some row was run twice.
    speaks_for: SpeaksFor = "these_rows"
    # The rows lean to a gain that they are too few to show, however often they are run.
    needs_rows: bool = False


@dataclass(frozen=True)
class Measured:
    """What the graded pairs so far say about a `metric`. The interval holds at any stop."""

    pairs: int
    means: dict[ArmName, float]
    # For a score, the mean gain. Otherwise the share that the typical run saves, so -1 is double.
    gain: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Decision:
    """Where one case stands. The verdict is None while it is open, or if the case gets none."""

    verdict: Verdict | None = None
    reason: Reason | None = None
    # Per arm, the passes and the graded runs that the verdict rests on.
    counts: dict[ArmName, tuple[int, int]] = field(default_factory=dict)
    # Runs per arm: those looked at, the fewest more that could bring a verdict, and the most.
    seen: int = 0
    soonest: int = 0
    room: int = 0
    # False when a fixed rule gave a verdict that noise could explain.
    justified: bool = True
    # Runs per arm that were passed over as an outage or a warm-up, and are not among those seen.
    skipped: int = 0
    # On a retest, what this attempt has multiplied the carried wealth by.
    wealth: float | None = None
    # Further pairs that a verdict will very likely need, and so are worth starting now.
    likely: int = 0
    rows: RowChanges | None = None
    measured: Measured | None = None
    # The case's `drop_in_passes`, once that is ruled out.
    drop_ruled_out: float | None = None
    # How the first of two stages ended, once the second has begun. All else is then the second's.
    screening: "Decision | None" = None

    def stage_of(self, case: CaseDesign) -> CaseDesign:
        """The case in the stage that this decision is about."""
        return case.stages[-1 if self.screening else 0]


class StoppingRule(Protocol):
    """Decides one case from its runs."""

    def decide(self, observed: Observed) -> Decision:
        """`observed` holds each arm's finished runs, up to the first that is still in flight.

        A rule may remember what it has seen, so a later call must start with the same runs.
        """
